"""An action's log: written to files here, and copied to the store while it grows."""

import codecs
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from bisector.sandbox.log import Log
from bisector.store.logs import Logs


class ActionLog:
    """Parts, one after the other: a trial's build and its server are judged apart."""

    def __init__(self, logs: Logs, folder: Path, job_id: str, action_id: str) -> None:
        self._logs = logs
        self._folder = folder
        self._job_id = job_id
        self._action_id = action_id
        self._readers: deque[BinaryIO] = deque()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unsent = ""
        self._lock = threading.Lock()

    def part(self, suffix: str = "") -> Log:
        """The part before must be closed."""
        path = self._folder / f"{self._action_id}{suffix}.log"
        # An attempt that lost its lease may still write to the old file.
        path.unlink(missing_ok=True)
        log = Log(path)
        with self._lock, suppress(FileNotFoundError):
            self._readers.append(path.open("rb"))
        return log

    def note(self, text: str) -> None:
        with self._lock:
            self._collect()
            self._unsent += f"[bisector: {text}]\n"

    def send(self) -> None:
        """If the store is unavailable, the next call sends what this one could not."""
        with self._lock:
            self._collect()
            self._logs.append(self._job_id, self._action_id, self._unsent)
            self._unsent = ""

    def close(self) -> None:
        with self._lock:
            while self._readers:
                self._readers.pop().close()

    def _collect(self) -> None:
        for reader in self._readers:
            self._unsent += self._decoder.decode(reader.read())
