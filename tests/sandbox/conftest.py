import tempfile
from pathlib import Path

import pytest

from tests.sandbox.stand_in import StandIn


@pytest.fixture
def engine_socket(monkeypatch):
    # Not tmp_path, which can be longer than a socket's address may be.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine")
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
            monkeypatch.delenv(name, raising=False)
        yield Path(folder, "engine")


@pytest.fixture
def engine(engine_socket):
    with StandIn(engine_socket) as engine:
        yield engine
