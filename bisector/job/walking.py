"""Listing the files under a folder, without what merely lies there."""

import glob
import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

# What runs leave behind. They would change a key with every run.
_LEFTOVERS = ("*.log", "*report*.html", "nohup.out", "*.pyc", ".DS_Store", "*.swp", "*~")
_CACHES = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules"}
# A checkout, a bare repository, a Python environment, and bisector's own home.
_NOT_INPUT_MARKS = (".git", "objects/pack", "pyvenv.cfg", "bisector.db")


def matches(folder: Path, pattern: str) -> list[Path]:
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (keeps "**" to bash's)
    return [Path(os.path.normpath(folder / each)) for each in found]


def is_leftover(path: Path) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in _LEFTOVERS)


def holds_no_input(folder: Path) -> bool:
    return folder.name in _CACHES or any(
        os.path.lexists(folder / mark) for mark in _NOT_INPUT_MARKS
    )


def files_under(path: Path, *, whole: bool = False) -> Iterator[Path]:
    """The file itself, or a folder's files. `whole`, for artifacts, drops only `.git`."""
    if path.is_file():
        yield path
    seen = set()
    for parent, folders, files in os.walk(path, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen or (here.name == ".git" if whole else holds_no_input(here)):
            folders.clear()
            continue
        seen.add(here.resolve())
        for file in (here / name for name in files):
            if file.is_file() and (whole or not is_leftover(file)):
                yield file
