"""Writes a history as a git repository whose hashes are the same everywhere."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bisector.demo.history import Snapshot
from bisector.records.errors import BisectorError

COMMITTER = "bisector demo <demo@example.invalid>"
# The commits are spread evenly over the first quarter of 2025.
FIRST_DATE = 1_735_722_000
PERIOD_SECONDS = 89 * 24 * 3600


def write_repository(path: Path, history: Sequence[Snapshot]) -> None:
    path.mkdir()
    git(path, "init", "--initial-branch=main", "--object-format=sha1")
    git(path, "fast-import", "--quiet", stdin="".join(_import_script(history)))
    git(path, "reset", "--hard")


def git(repository: Path, *arguments: str, stdin: str = "") -> str:
    """Run git, deaf to the user's own configuration and to a surrounding repository."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "--git-dir=.git", *arguments]
    try:
        done = subprocess.run(
            command, cwd=repository, env=env, input=stdin, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError as error:
        raise BisectorError("The demo needs git, which is not on PATH. Install it.") from error
    if done.returncode:
        raise BisectorError(f"git {arguments[0]} failed in {repository}: {done.stderr.strip()}")
    return done.stdout.strip()


def _import_script(history: Sequence[Snapshot]) -> Iterator[str]:
    before: dict[str, str] = {}
    for index, snapshot in enumerate(history):
        change = snapshot.change
        date = FIRST_DATE + PERIOD_SECONDS * index // (len(history) - 1)
        yield f"commit refs/heads/main\nmark :{index + 1}\ncommitter {COMMITTER} {date} +0000\n"
        yield _data(f"{change.subject}\n\n{change.body}".strip() + "\n")
        for name, text in snapshot.files.items():
            if text != before.get(name):
                yield f"M 100644 inline {name}\n{_data(text)}"
        if change.tag:
            yield f"reset refs/tags/{change.tag}\nfrom :{index + 1}\n"
        before = snapshot.files


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
