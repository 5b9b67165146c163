"""Whose a container is, and removing those whose bisector has died."""

import os
import socket
import time
from contextlib import suppress

import psutil
from docker import APIClient

from bisector.sandbox import tree
from bisector.sandbox.containers.engine import FAILURES

HOST, OWNER, SINCE = "bisector.host", "bisector.pid", "bisector.since"


def labels() -> dict[str, str]:
    return {HOST: _host(), OWNER: str(os.getpid()), SINCE: str(time.time())}


def remove_orphans(api: APIClient) -> None:
    for container in api.containers(all=True, filters={"label": f"{HOST}={_host()}"}):
        with suppress(KeyError, ValueError, psutil.Error, *FAILURES):
            its = container["Labels"]
            if its[HOST] == _host() and tree.has_died(int(its[OWNER]), before=float(its[SINCE])):
                api.remove_container(container["Id"], v=True, force=True)


def _host() -> str:
    """An engine may serve workers whose processes cannot be seen from here."""
    return f"{socket.gethostname()}/{tree.pid_space()}"
