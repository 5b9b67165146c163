"""Stopping a build or a server of `check` or `reproduce` on Ctrl-C."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from bisector.cli.signals import SIGNALLED, on_signals
from bisector.records.errors import Cancelled


@contextmanager
def cancelled_by_signals() -> Iterator[threading.Event]:
    cancel = threading.Event()
    with on_signals(cancel.set) as received:
        try:
            yield cancel
        except Cancelled:
            raise typer.Exit(SIGNALLED + received[0]) from None
