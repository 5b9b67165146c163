"""The service as a process: its socket, its log and its server."""

import logging
import socket

import uvicorn

from bisector.records.errors import InputError
from bisector.records.text import printable
from bisector.settings import Settings
from bisector_web.app import create_app

log = logging.getLogger(__name__)

# Docker kills a container 10 s after asking it to stop, and the jobs' processes must end first.
SHUTDOWN_SECONDS = 3


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def run_server(settings: Settings, host: str, port: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("bisector", "bisector_web", "bisector_workers"):
        logging.getLogger(package).setLevel(logging.INFO)

    # Before the app, so that a second service on the port takes none of the first one's jobs.
    with _listen(host, port) as listener:
        app = create_app(settings)
        name = f"[{host}]" if listener.family is socket.AF_INET6 else host
        log.info("Serving at http://%s:%d", name, listener.getsockname()[1])
        if not app.state.tokens.all():
            log.info("Nobody can sign in yet. `bisector token create NAME` makes a token.")
        config = uvicorn.Config(
            app,
            lifespan="on",
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None
    # asyncio sets this only on sockets that it made; without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
