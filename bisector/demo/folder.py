"""The demo's folder: two repositories, and a job file that knows nothing of the fault."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bisector.demo.history import SOURCES, snapshots
from bisector.demo.repository import git, write_repository
from bisector.records.errors import InputError

MARKER = ".bisector-demo"
REPOSITORIES = ("compiler", "runtime")
JOB_FILES = ("job.toml", "prompts.txt", "weights.py")


@dataclass(frozen=True)
class Demo:
    job_file: Path
    commits: int
    """Between the ends, in both repositories."""
    planted: str


def write_demo(folder: Path) -> Demo:
    """Write what is missing. What is there already may hold the user's edits, and is kept."""
    histories = {name: snapshots(name) for name in REPOSITORIES}
    try:
        _claim(folder)
        # Each part is moved in whole, so that Ctrl-C leaves no half of one.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            for name in (*REPOSITORIES, *JOB_FILES):
                if (folder / name).exists():
                    continue
                part = Path(staging, name)
                if name in histories:
                    write_repository(part, histories[name])
                else:
                    shutil.copyfile(SOURCES / "job-folder" / name, part)
                part.rename(folder / name)
    except OSError as error:
        raise InputError(
            f"Cannot write the demo to {folder}: {error.strerror}. Name another with --folder."
        ) from error
    subject = next(s.change.subject for s in histories["compiler"] if s.change.planted)
    planted = git(folder / "compiler", "rev-list", "--fixed-strings", f"--grep={subject}", "main")
    commits = sum(len(history) - 1 for history in histories.values())
    # The oldest match, since a revert of the user's quotes the subject.
    return Demo(folder / "job.toml", commits, planted.rpartition("\n")[2])


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / MARKER).exists():
        return
    if any(folder.iterdir()):
        raise InputError(
            f"The demo needs a new or empty folder, and {folder} holds other files. "
            "Name another with --folder."
        )
    (folder / MARKER).write_text("`bisector demo` wrote this folder. It can be deleted.\n")
