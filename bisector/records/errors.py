"""Failures that reach the user as a message, never as a traceback."""


class BisectorError(Exception):
    """Says what was needed, what was found and what to do."""


class InputError(BisectorError):
    """A bad job file, prompts file or command line."""


class Cancelled(Exception):
    """The action was told to stop, and records no fact."""
