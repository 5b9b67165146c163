"""Naming a full disk."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bisector.records.errors import BisectorError

_MESSAGES = ("No space left on device", "Disk quota exceeded")


class DiskFull(BisectorError):
    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"the disk is full: {evidence}\nFree some space (`bisector cache` shows what bisector "
            "keeps) or move BISECTOR_HOME or BISECTOR_BUILD_ROOT, then run the same command again."
        )


def says_full(output: str) -> bool:
    return any(message in output for message in _MESSAGES)


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"cannot write {error.filename or folder}") from error
        raise
