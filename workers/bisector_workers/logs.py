"""The log of a worker or of the web process."""

import logging

from bisector.records.text import printable


class _Harmless(logging.Formatter):
    """Also for the libraries' messages and tracebacks, which may quote a URL with its password."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Harmless("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("bisector", "bisector_web", "bisector_workers"):
        logging.getLogger(package).setLevel(logging.INFO)
