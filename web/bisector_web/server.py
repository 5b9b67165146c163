"""The service as a process: its socket, its log and its server."""

import gc
import logging
import signal
import socket
from contextlib import suppress

import uvicorn

from bisector.records.errors import InputError
from bisector.settings import Settings
from bisector_web.app import create_app, running
from bisector_workers.logs import log_to_stderr

log = logging.getLogger(__name__)

# Docker kills a container 10 s after asking it to stop, and the jobs' processes must end first.
SHUTDOWN_SECONDS = 3


def run_server(settings: Settings, host: str, port: int) -> None:
    log_to_stderr()
    # Uvicorn raises the signal again once it has stopped, and the jobs' processes must still end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The port first, so that a second service on it takes none of the first one's jobs.
    with suppress(KeyboardInterrupt), _listen(host, port) as listener:
        app = create_app(settings)
        # A full collection would walk every imported module, which delays an answer by 130 ms.
        gc.freeze()
        # Not as uvicorn's lifespan, which would turn a bad setting into a traceback.
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        with running(app):
            name = f"[{host}]" if listener.family is socket.AF_INET6 else host
            log.info("Serving at http://%s:%d", name, listener.getsockname()[1])
            if not app.state.tokens.all():
                log.info("Nobody can sign in yet. `bisector token create NAME` makes a token.")
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    # asyncio sets this only on sockets that it made; without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
