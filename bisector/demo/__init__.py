"""`bisector demo`: a small inference stack with a planted fault, and the job that finds it."""
