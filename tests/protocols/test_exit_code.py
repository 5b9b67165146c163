import pytest

from bisector.job.models import Probe, Serve
from bisector.protocols.exit_code import time_limit
from tests.trial.trials import job_of, rule, runs, trial


def codes(outcome):
    return [sample.exit_code for sample in outcome.replies.samples]


def test_each_run_is_one_sample_after_its_own_reset(tmp_path):
    script = "exit $(( $(wc -l < resets) - 1 ))"
    job = job_of(tmp_path, script, "exit-code", serve={"reset": "echo >> resets"})
    assert codes(trial(job, runs(3))) == [0, 1, 2]


@pytest.mark.parametrize(("script", "code"), [("exit 124", 124), ("kill -SEGV $$", 139)])
def test_every_other_code_is_a_sample(tmp_path, script, code):
    assert codes(trial(job_of(tmp_path, script, "exit-code"), runs(1))) == [code]


@pytest.mark.parametrize(
    ("script", "code"), [("exit 125", 125), ("/dev/null", 126), ("no-such-program", 127)]
)
def test_125_to_127_skip_the_version(tmp_path, script, code):
    outcome = trial(job_of(tmp_path, script, "exit-code"), runs(2))
    assert f"exited with code {code}" in outcome.failure
    assert codes(outcome) == []


def test_a_script_that_hangs_has_crashed(tmp_path):
    outcome = trial(job_of(tmp_path, "sleep 60", "exit-code", probe={"timeout": 0.2}), runs(2))
    assert outcome.replies.crash == "the command did not end within 0.2 s"


def test_runs_stop_once_decided(tmp_path):
    job = job_of(tmp_path, "echo >> ran; false", "exit-code")
    assert codes(trial(job, runs(50), stop=rule())) == [1, 1, 1]
    assert (tmp_path / "ran").read_text() == "\n" * 3


@pytest.mark.parametrize(
    ("start", "reply", "limit"), [(600, 120, 720), (5, 120, 5), (600, 7, 7), (1800, 60, 1860)]
)
def test_a_run_gets_the_time_that_the_job_sets(start, reply, limit):
    serve = Serve(command="true", protocol="exit-code", start_timeout=start)
    assert time_limit(serve, Probe(timeout=reply)) == limit
