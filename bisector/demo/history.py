"""The commits of a demo repository, worked out backwards from its last state.

`NAME-repo/` holds the files at the last commit, and `NAME-history.toml` says what each commit did.
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from bisector.records.record import Record

SOURCES = Path(__file__).parent
SUFFIXES = {".py", ".md", ".sh", ".txt"}


class Change(Record):
    subject: str
    body: str = ""
    adds: tuple[str, ...] = ()
    """How each added line starts. `def NAME` adds a whole function, `## TITLE` a whole section."""
    changes: tuple[tuple[str, str], ...] = ()
    """Text before and after, wherever it occurs."""
    tag: str | None = None
    broken: bool = False
    """The commit does not build."""
    planted: bool = False


@dataclass(frozen=True)
class Snapshot:
    change: Change
    files: dict[str, str]


def snapshots(name: str) -> list[Snapshot]:
    """Oldest first."""
    root = SOURCES / f"{name}-repo"
    files = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(root.rglob("*"))
        if path.suffix in SUFFIXES
    }
    listed = tomllib.loads((SOURCES / f"{name}-history.toml").read_text(encoding="utf-8"))
    newest_first = []
    for change in map(Change.model_validate, reversed(listed["commits"])):
        newest_first.append(Snapshot(change, files))
        for before, after in change.changes:
            files = _replaced(files, re.escape(after), before)
        for start in change.adds:
            files = _replaced(files, _added_text(start), "")
    return newest_first[::-1]


def _added_text(start: str) -> str:
    if start.startswith("def "):
        return rf"(?s)\n\n\n(@\w+\n)?{re.escape(start)}\(.*?(?=\n\n\n|\n\Z)"
    if start.startswith("## "):
        return rf"(?s)\n\n{re.escape(start)}\n.*?(?=\n\n## |\n\Z)"
    return rf"(?m)^ *{re.escape(start)}.*\n"


def _replaced(files: dict[str, str], pattern: str, text: str) -> dict[str, str]:
    changed = {path: re.sub(pattern, lambda _: text, old) for path, old in files.items()}
    if changed == files:
        raise LookupError(f"the demo's history edits {pattern!r}, which is in none of its files")
    return changed
