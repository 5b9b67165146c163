"""Against the engine that DOCKER_HOST names. Without that variable, nothing is contacted."""

import os

import pytest

from bisector.records.errors import BisectorError
from bisector.sandbox.containers.engine import connect
from tests.sandbox.owner import run_in, sandbox_of
from tests.trial.trials import job_of, program, texts, trial

IMAGE = {"image": "python:3.12-slim"}
SERVER = """
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"text": "fine"}]}')
        do_POST = do_GET

    HTTPServer((sys.argv[1], int(os.environ["BISECT_PORT"])), Handler).serve_forever()
"""


@pytest.fixture(autouse=True)
def leaves_no_container():
    if "DOCKER_HOST" not in os.environ:
        pytest.skip("set DOCKER_HOST to test against a real engine")
    try:
        api = connect()
    except BisectorError:
        pytest.skip("no Docker engine answers")
    yield
    assert api.containers(all=True, filters={"label": f"bisector.pid={os.getpid()}"}) == []


def test_a_command_is_isolated_and_its_files_are_the_users(tmp_path):
    script = f"touch made; test ! -e {__file__} && exit 3"
    assert run_in(sandbox_of(tmp_path, **IMAGE), tmp_path, script).exit_code == 3
    assert (tmp_path / "made").stat().st_uid == os.getuid()


def test_a_command_that_ignores_sigterm_times_out(tmp_path):
    sandbox = sandbox_of(tmp_path, **IMAGE)
    assert run_in(sandbox, tmp_path, "trap '' TERM; sleep 600", timeout=1).timed_out


def test_a_program_reads_to_the_end_of_its_input(tmp_path):
    program(tmp_path, "for x in sys.stdin.readlines(): print(x.replace('prompt', 'text'))")
    assert len(texts(trial(job_of(tmp_path, "python program.py", "command", sandbox=IMAGE)))) == 3


def test_a_detached_server_is_reached_from_outside_and_by_the_scorer(tmp_path):
    program(tmp_path, SERVER)
    fetch = "import os, urllib.request as r; print(r.urlopen(os.environ['BISECT_URL']).status)"
    job = job_of(
        tmp_path,
        'python program.py "$BISECT_HOST" & echo $! > /tmp/pid',
        serve={"stop": "kill $(cat /tmp/pid) && touch stopped"},
        oracle={"command": f'python -c "{fetch}"'},
        sandbox=IMAGE,
    )
    outcome = trial(job, score_runs=1)
    assert (texts(outcome), outcome.replies.scores) == (["fine"] * 3, (200,))
    assert (tmp_path / "stopped").exists()


def test_a_detached_server_that_dies_is_noticed(tmp_path):
    outcome = trial(job_of(tmp_path, "sleep 1 &", serve={"stop": "true"}, sandbox=IMAGE))
    assert "nothing that the launcher started is running" in outcome.failure


def test_a_server_on_loopback_is_told_where_to_listen(tmp_path):
    program(tmp_path, SERVER)
    outcome = trial(job_of(tmp_path, "python program.py 127.0.0.1", sandbox=IMAGE))
    assert "$BISECT_HOST" in outcome.failure
