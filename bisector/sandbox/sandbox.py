"""Where a command runs."""

from typing import Protocol

from bisector.records.errors import BisectorError
from bisector.sandbox.command import Command
from bisector.sandbox.log import Log
from bisector.sandbox.process import Process


class NoSuchImage(BisectorError):
    """The registry answered, and does not have it."""


class Sandbox(Protocol):
    @property
    def identity(self) -> str:
        """The platform, or the image's digest: part of every cache key."""

    @property
    def path(self) -> str:
        """The `PATH` that commands get unless they are given another."""

    @property
    def host(self) -> str:
        """The address on which a server must listen to be reached."""

    def start(self, command: Command, log: Log, *, piped: bool = False) -> Process:
        """Unless `piped`, the command has no input, and its stdout joins its stderr in the log."""
