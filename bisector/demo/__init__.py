"""A small real inference stack with a planted fault."""
