"""Ctrl-C, SIGTERM and a closed terminal, as a request to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Shells give this plus the signal's number to a command that a signal ended.
SIGNALLED = 128


@contextmanager
def on_signals(stop: Callable[[], None]) -> Iterator[list[int]]:
    """No KeyboardInterrupt, which could land between starting a server and remembering it."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        stop()

    # `nohup` ignores SIGHUP so that the run outlives its terminal.
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    before = {one: signal.signal(one, handle) for one in (signal.SIGINT, signal.SIGTERM, *hangup)}
    try:
        yield received
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)
