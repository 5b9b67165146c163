"""Output whose reader may go away, as `head` does, without failing the work or its exit code."""

import io
import os
import sys
from typing import Any, TextIO

from bisector.records.text import printable


class _Forgiving(io.FileIO):
    """Drops what it is given once a write has failed. A `forgiven` error is not even raised."""

    def __init__(self, descriptor: int, forgiven: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._forgiven = forgiven
        self.unread = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.unread else super().write(data)
        except OSError as error:
            self.unread = True
            if not isinstance(error, self._forgiven):
                raise
            return len(data)


def forgive_closed_streams() -> None:
    # A result that does not fit on the disk is still an error; lost progress never is.
    sys.stdout = _forgiving(sys.stdout, BrokenPipeError)
    sys.stderr = _forgiving(sys.stderr, OSError)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def nobody_reads_stdout() -> bool:
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return isinstance(raw, _Forgiving) and raw.unread


def _forgiving(stream: TextIO | None, forgiven: type[OSError]) -> TextIO:
    if stream is None:
        # Closed from the start. `print(file=None)` would write to stdout instead.
        return open(os.devnull, "w", errors="replace")  # noqa: PTH123
    if all(stream is not own for own in (sys.__stdout__, sys.__stderr__)):
        return stream  # Whoever called `main` is collecting the output.
    raw = _Forgiving(stream.fileno(), forgiven)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True
    )
