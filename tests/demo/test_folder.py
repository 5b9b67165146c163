import os
import subprocess
import sys
from pathlib import Path

import pytest

from bisector.demo.folder import write_demo
from bisector.demo.history import snapshots
from bisector.demo.repository import git
from bisector.job.loading import load_job
from bisector.records.errors import InputError


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo") / "a folder é")


def test_hashes_do_not_depend_on_the_users_git_setup(demo, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgsign = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")

    assert write_demo(tmp_path / "again").planted == demo.planted
    assert not (tmp_path / "elsewhere").exists()


def test_the_fault_is_one_of_over_a_hundred_commits_between_the_jobs_ends(demo):
    compiler = load_job(demo.job_file).components["compiler"]
    between = git(demo.job_file.parent / "compiler", "rev-list", f"{compiler.good}..{compiler.bad}")

    assert len(between.split()) >= 100
    assert demo.planted in between.split()


def test_a_second_run_keeps_edits_and_restores_what_is_missing(tmp_path):
    first = write_demo(tmp_path)
    first.job_file.write_text("# mine")
    (tmp_path / "prompts.txt").unlink()

    assert write_demo(tmp_path) == first
    assert first.job_file.read_text() == "# mine"
    assert "Italy" in (tmp_path / "prompts.txt").read_text()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "job.toml").write_text("# mine")

    with pytest.raises(InputError, match=r"holds other files.*--folder"):
        write_demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]
    with pytest.raises(InputError, match="Cannot write the demo"):
        write_demo(tmp_path / "job.toml")


def test_the_compiler_builds_exactly_where_its_history_says(tmp_path):
    history = snapshots("compiler")
    # Those in and beside the broken stretches, and a sample of the rest.
    chosen = [
        snapshot
        for index, snapshot in enumerate(history)
        if index % 8 == 0
        or any(s.change.broken or s.change.planted for s in history[index - 1 :][:3])
    ]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for number, snapshot in enumerate(chosen):
        source = tmp_path / str(number)
        for name, text in snapshot.files.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_text(text)
        built = subprocess.run(["sh", "build.sh", "out"], cwd=source, env=env, capture_output=True)
        assert bool(built.returncode) == snapshot.change.broken, snapshot.change.subject
