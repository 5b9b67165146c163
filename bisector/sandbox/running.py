"""Running one command to its end."""

import math
import threading
import time
from dataclasses import dataclass

from bisector.records.errors import Cancelled
from bisector.sandbox.command import Command
from bisector.sandbox.log import Log
from bisector.sandbox.process import TICK, Process, how_it_ended
from bisector.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    timed_out: bool
    tail: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    def __str__(self) -> str:
        return quoting("timed out" if self.timed_out else how_it_ended(self.exit_code), self.tail)


def run(
    sandbox: Sandbox,
    command: Command,
    log: Log,
    *,
    timeout: float | None,
    cancel: threading.Event,
) -> Finished:
    """Nothing that the command started outlives this call."""
    if cancel.is_set():
        raise Cancelled
    return finish(sandbox.start(command, log), timeout=timeout, cancel=cancel)


def finish(process: Process, *, timeout: float | None, cancel: threading.Event) -> Finished:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    with process:
        while not (exited := process.exited.wait(TICK)) and time.monotonic() < deadline:
            if cancel.is_set():
                raise Cancelled
    return Finished(process.exit_code, not exited, process.tail())


def quoting(failure: str, tail: str) -> str:
    """A failure, followed by the last lines of output if there are any."""
    return f"{failure}:\n{tail}" if tail else failure
