"""A process's stdout, line by line, against a deadline."""

import threading
import time
from collections.abc import Iterator

from bisector.protocols.limits import REPLY_LIMIT
from bisector.records.errors import Cancelled
from bisector.sandbox.process import Process, how_it_ended
from bisector.sandbox.running import quoting

# After its last output, the time that a program gets to exit, and so to show that it can.
EXIT_WAIT = 2.0


class Lines:
    """Yields blocks of whole lines. A line past the limit of a reply comes in pieces."""

    def __init__(self, process: Process, timeout: float, cancel: threading.Event) -> None:
        self._process = process
        self._cancel = cancel
        self.timed_out = False
        self.allow(timeout)

    def allow(self, seconds: float) -> None:
        """Move the deadline to this long from now."""
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        unfinished = bytearray()
        while (data := self._process.read()) != b"":
            if self._cancel.is_set():
                raise Cancelled
            whole, newline, rest = (data or b"").rpartition(b"\n")
            if newline or len(unfinished) > REPLY_LIMIT:
                yield bytes(unfinished) + whole + newline
                unfinished.clear()
            unfinished += rest
            if time.monotonic() > self._deadline:
                self.timed_out = True
                break
        if unfinished:
            yield bytes(unfinished)

    def exit_code(self) -> int | None:
        """Of a program that has said all it had to; None if it does not exit."""
        self._process.exited.wait(0 if self.timed_out else EXIT_WAIT)
        return self._process.exit_code

    def ending(self, when: str) -> str:
        """How the output came to its end, with the program's last words."""
        if self.timed_out:
            how = f"gave no reply for {self._seconds:g} s"
        elif (code := self.exit_code()) is None:
            how = "closed its output"
        else:
            how = how_it_ended(code)
        self._process.end()
        return quoting(f"the command {how} {when}", self._process.tail())
