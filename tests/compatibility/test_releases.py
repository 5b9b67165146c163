"""Each folder here is what one release wrote or took. Add one for a release; never edit an old one.

`home/` is a stored home, `results/` what `status ID --json` printed for its jobs, `jobs/` job
files, and `surface.txt` the lines of `surface.surface()`.
"""

import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from bisector.cli.app import app
from bisector.job.loading import load_job
from bisector.settings import Settings
from bisector_web.app import create_app
from tests.compatibility.surface import surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
JOBS = [job for release in RELEASES for job in sorted(release.glob("jobs/*.toml"))]
RESULTS = [result for release in RELEASES for result in sorted(release.glob("results/*.json"))]


def name_of(path):
    return str(path.relative_to(Path(__file__).parent))


def holds(now, then):
    """Keys may be added. Nothing may go or change."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def printed(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_there_is_a_release_to_hold_to():
    assert RELEASES and JOBS and RESULTS


@pytest.mark.parametrize("release", RELEASES, ids=name_of)
def test_commands_flags_routes_keys_and_names_remain(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


@pytest.mark.parametrize("file", JOBS, ids=name_of)
def test_job_files_load(file):
    assert load_job(file).name == file.stem


@pytest.mark.parametrize("file", RESULTS, ids=name_of)
def test_stored_jobs_open_whole(file):
    shutil.copytree(file.parents[1] / "home", Settings().home, dirs_exist_ok=True)
    then = json.loads(file.read_text())
    assert holds(json.loads(printed("status", then["id"], "--json")), then)
    assert "runtime" in printed("logs", then["id"])

    headers = {"Authorization": f"Bearer {printed('token', 'create', 'test').strip()}"}
    client = TestClient(create_app(Settings()), headers=headers)
    with client:
        assert holds(client.get(f"/api/jobs/{then['id']}").json()["result"], then["result"])
        assert then["name"] in client.get(f"/jobs/{then['id']}").text
