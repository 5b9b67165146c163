"""Telling a full disk from a broken version, and keeping room to record what is finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bisector.history.disk import DiskFull
from bisector.settings import Settings

# With less than this free, not even a checkout or a log can be relied on.
FULL_BYTES = 256 * 1024
# Room for a trial of a few thousand samples, twice, as SQLite writes it first to its journal.
RESERVE_BYTES = 4 * 1024 * 1024


def refuse_full_disk(settings: Settings) -> None:
    """Call after a failure, which on a full disk must not be held against the version."""
    for folder in (settings.home, settings.build_root):
        if folder.exists() and shutil.disk_usage(folder).free < FULL_BYTES:
            raise DiskFull(f"no room is left in {folder}")


@contextmanager
def reserve(folder: Path) -> Iterator[Path]:
    """A file to delete when the disk has filled up before a fact could be recorded."""
    path = folder / "reserve"
    try:
        path.write_bytes(bytes(RESERVE_BYTES))
        yield path
    finally:
        path.unlink(missing_ok=True)
