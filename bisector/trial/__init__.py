"""Start a stack, sample it, stop it."""
