"""Something that a service process does over and over, whatever goes wrong."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from bisector.store.database import StoreUnavailable

logger = logging.getLogger(__name__)


class Chore:
    """Each has a thread, so that a slow one cannot hold up a heartbeat."""

    def __init__(self, call: Callable[[], None], seconds: float) -> None:
        self._call = call
        self._seconds = seconds
        self._due = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._repeat, name=call.__name__, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._due.set()
        self._thread.join()

    def hurry(self) -> None:
        self._due.set()

    def _repeat(self) -> None:
        failing = False
        while not self._stopped:
            try:
                self._call()
                failing = False
            except Exception as error:
                if not failing:
                    unexpected = not isinstance(error, StoreUnavailable)
                    logger.warning("%s: %s", self._thread.name, error, exc_info=unexpected)
                failing = True
            self._due.wait(self._seconds)
            self._due.clear()
