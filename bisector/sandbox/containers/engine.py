"""Reaching the Docker engine, and what is said when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from bisector.records.errors import BisectorError
from bisector.records.text import without_credentials

# The SDK passes on the errors of requests, which are OSErrors, and within a stream urllib3's.
FAILURES = (DockerException, OSError, HTTPError)


def connect() -> docker.APIClient:
    try:
        return docker.from_env().api
    except FAILURES as error:
        raise BisectorError(
            "[sandbox] needs a Docker engine, and none answers. Start Docker, set DOCKER_HOST, or"
            f" take `image` and `dockerfile` out to run on this machine. ({_said(error)})"
        ) from error


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """An engine's failure is never evidence against a version."""
    try:
        yield
    except FAILURES as error:
        raise BisectorError(f"Docker could not {doing}: {_said(error)}") from error


def _said(error: Exception) -> str:
    explanation = error.explanation if isinstance(error, APIError) else None
    return without_credentials(str(explanation or error))
