"""Ports and devices, locked against every bisector on this host, whatever its home or user."""

import fcntl
import hashlib
import os
import secrets
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self

from bisector.records.errors import BisectorError, Cancelled
from bisector.sandbox.log import Log

# Not $TMPDIR, which differs between users.
FOLDER = Path("/tmp/bisector-locks")
# Below the ranges from which Linux and macOS pick ports for outgoing connections, so that none is
# taken between here and the server's start, and clear of torch's 29500.
PORTS = range(20_000, 24_000)
_POLL = 0.02


class Locks:
    """Released on leaving, and by the kernel if this process dies."""

    def __init__(self) -> None:
        self.descriptors: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self.descriptors:
            self._release_last()

    def devices(self, names: Iterable[str], log: Log, cancel: threading.Event) -> None:
        # In one order everywhere, so that two trials never wait for each other.
        for name in sorted(set(names)):
            file = f"device-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
            if not self._take(file):
                log.write(f"[bisector: waiting for the device {name}]\n")
                while not self._take(file):
                    if cancel.wait(_POLL):
                        raise Cancelled

    def port(self) -> int:
        first = secrets.randbelow(len(PORTS))
        for port in chain(PORTS[first:], PORTS[:first]):
            if self._take(f"port-{port}"):
                if _is_free(port):
                    return port
                self._release_last()
        raise BisectorError(f"needed a free port from {PORTS[0]} to {PORTS[-1]}, and found none.")

    def _take(self, name: str) -> bool:
        try:
            descriptor = _open(FOLDER / name)
        except OSError as error:
            raise BisectorError(f"cannot lock ports and devices in {FOLDER}: {error}") from error
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self.descriptors.append(descriptor)
        return True

    def _release_last(self) -> None:
        descriptor = self.descriptors.pop()
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _open(path: Path) -> int:
    """Not filelock: it opens files to write, which Linux forbids for another user's in /tmp."""
    with suppress(FileExistsError):
        path.parent.mkdir()
        path.parent.chmod(0o1777)
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o444)
        os.fchmod(descriptor, 0o444)
        return descriptor
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def _is_free(port: int) -> bool:
    with socket.socket() as probe, suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False
