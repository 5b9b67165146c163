"""Reading a long history, and what a build costs beyond its command, beside plain git.

python benchmarks/history.py [COMMITS...]
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from bisector.build.stack import build_stack
from bisector.history.histories import Histories
from bisector.job.job import Job
from bisector.records.action import LoadHistory, Resolve
from bisector.records.fact import BuildStatus
from bisector.records.stack import Kind, Stack, Version
from bisector.sandbox.local import LocalSandbox
from bisector.sandbox.log import Log
from bisector.settings import Settings

FOLDERS = ("compiler", "runtime", "docs", "tests")
FILES_PER_FOLDER = 50
REPEATS = 3
BUILDS = 30
BUILD = 'cp -R compiler "$BISECT_OUT"'


def git(repo, *arguments):
    return subprocess.run(["git", "-C", repo, *arguments], capture_output=True, check=True).stdout


def make_repo(repo, commits):
    """Each commit changes one file, in each of the folders in turn."""
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    with subprocess.Popen(["git", "-C", repo, "fast-import", "--quiet"], stdin=-1) as importer:
        for number in range(commits + 1):
            file = f"{FOLDERS[number % len(FOLDERS)]}/{number // len(FOLDERS) % FILES_PER_FOLDER}"
            importer.stdin.write(
                f"commit refs/heads/main\n"
                f"committer Test <test@example.invalid> {1_600_000_000 + number * 60} +0000\n"
                f"data 6\nChange\nM 100644 inline {file}\ndata 8\n{number:08}\n".encode()
            )
    git(repo, "tag", "first", f"main~{commits}")


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(runs):
    """The median time, and in brackets the CPU time, which a busy machine changes less."""
    walls, cpus = [], []
    for run in runs:
        wall, cpu = time.perf_counter(), cpu_seconds()
        run()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    return f"{statistics.median(walls):.3f} s ({statistics.median(cpus):.3f})"


def job_of(repo, **keys):
    lib = {"repo": str(repo), "good": "first", "bad": "main", **keys}
    serve = {"command": "true", "protocol": "exit-code"}
    return Job(name="benchmark", folder=repo.parent, components={"lib": lib}, serve=serve)


def read_history(repo, commits, paths):
    """From an empty home: cloning, resolving both ends and listing."""
    settings = Settings(home=Path(tempfile.mkdtemp(dir=repo.parent)))
    histories = Histories(settings, job_of(repo, paths=paths), "benchmark")
    ends = histories.resolve(Resolve(id="ends", suspect="lib"))
    action = LoadHistory(id="h", suspect="lib", kind=Kind.COMMIT, old=ends.good.id, new=ends.bad.id)
    history = histories.load(action)
    assert len(history.ids) == commits + 1
    assert len(history.off_path) == (commits - commits // len(FOLDERS) if paths else 0)


def compare_histories(repo, commits):
    for paths in ((), ("compiler/",)):
        ours = partial(read_history, repo, commits, paths)
        plain = partial(git, repo, "rev-list", "--first-parent", "first..main", "--", *paths)
        times = [timed([work] * REPEATS) for work in (ours, plain)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        with_paths = "yes" if paths else "no"
        print(f"| {commits:,} | {with_paths} | {times[0]} | {times[1]} | {peak} MB |")


def compare_builds(repo):
    job, settings = job_of(repo, build=BUILD), Settings(home=repo.parent / "home")
    histories = Histories(settings, job, "benchmark")
    commits = git(repo, "rev-list", f"-{BUILDS}", "main").decode().split()

    def ours(commit):
        stack = Stack(versions={"lib": Version(kind=Kind.COMMIT, id=commit)})
        tools = {"histories": histories, "sandbox": LocalSandbox(), "cancel": threading.Event()}
        with (
            Log(settings.home / "log") as log,
            build_stack(job, stack, settings=settings, job_id="b", log=log, **tools) as built,
        ):
            assert built.outcome.status is BuildStatus.OK

    def by_hand(commit):
        git(repo, "checkout", "--force", commit)
        env = {"BISECT_OUT": tempfile.mkdtemp(dir=repo.parent), "PATH": LocalSandbox().path}
        subprocess.run(["bash", "-c", BUILD], cwd=repo, env=env, check=True)

    print("\n| one version | median |\n|---|---|")
    for name, work in (("built", ours), ("found in the cache", ours), ("by hand", by_hand)):
        print(f"| {name} | {timed(partial(work, commit) for commit in commits)} |")


def main():
    print("| commits | `paths` | bisector | `git rev-list` | peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for commits in [int(word) for word in sys.argv[1:]] or [10_000, 100_000]:
            repo = Path(folder, str(commits))
            make_repo(repo, commits)
            compare_histories(repo, commits)
        compare_builds(repo)


if __name__ == "__main__":
    main()
