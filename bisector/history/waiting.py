"""Locks, and noticing that the action in hand was cancelled while it waits."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from bisector.records.errors import Cancelled

# Seconds between looks at `cancel`, which must be noticed within 0.2 s.
TICK = 0.05

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(cancel: threading.Event | None) -> Iterator[None]:
    """Inside, every git command, lock and long read gives up once `cancel` is set."""
    token = _cancel.set(cancel or _cancel.get())
    try:
        yield
    finally:
        _cancel.reset(token)


def check_cancelled() -> None:
    cancel = _cancel.get()
    if cancel is not None and cancel.is_set():
        raise Cancelled


def try_lock(path: Path, wait: float = 0) -> FileLock | None:
    """Excludes threads as well as processes, and is freed when its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=wait, poll_interval=TICK / 5)
    except Timeout:
        return None
    return lock


@contextmanager
def locked(path: Path) -> Iterator[None]:
    while (lock := try_lock(path, TICK)) is None:
        check_cancelled()
    try:
        yield
    finally:
        lock.release()
