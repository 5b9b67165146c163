import pytest

from tests.scenarios.builder import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)
