"""The files that a command names, itself or through the scripts that it names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bisector.job.job import Job
from bisector.job.limits import MAX_SCRIPT_BYTES
from bisector.job.mentions import OWN_FOLDER, mentions_in
from bisector.job.values import as_text
from bisector.job.variables import job_variables, param_variable, variable
from bisector.job.walking import files_under, is_leftover, matches

_SCRIPT_SUFFIXES = {".sh", ".bash", ".py", ".js", ".mjs", ".html", ".cmake", ".mk", ".dockerfile"}
_SCRIPT_NAMES = {"Makefile", "Dockerfile", "CMakeLists.txt", "requirements.txt"}
_VARIABLE = re.compile(r"\$\w+|\$?\{[^{}]*\}")
# Longer words are text, and the system would refuse them as paths.
_LONGEST_PATH = 255


class NamedFiles:
    """Gathers what the commands given to `add` read and write."""

    def __init__(self, job: Job) -> None:
        self.read: set[Path] = set()
        self.written: set[Path] = set()
        self._job = job
        self._roots = {
            f"${name}": Path(value)
            for name, value in job_variables(job).items()
            if name in ("BISECT_JOB_DIR", "BISECT_RECIPE_DIR")
        }
        self._values = {
            param_variable(name): [as_text(value)] for name, value in job.params.items()
        }
        self._values |= {variable(name): list(each.values) for name, each in job.settings.items()}

    def add(self, command: str) -> None:
        # A build starts in its checkout, where a bare name is not one of the job's files.
        is_build = any(command == each.build for each in self._job.components.values())
        names_folder = re.search(r'BISECT_JOB_DIR(?!\}?"?/)', command)
        self._scan(command, None, starts_here=not is_build or bool(names_folder))

    def add_values(self) -> None:
        """A server may read any parameter or setting, and any of them may be a path."""
        self._scan(" ".join(self._values), None, starts_here=True)

    def _scan(self, text: str, script: Path | None, *, starts_here: bool) -> None:
        folder = self._job.folder
        mentions = mentions_in(self._rooted(text))
        roots = {**self._roots, OWN_FOLDER: script.parent if script else folder}
        bases = [script.parent, folder] if script else [folder] if starts_here else []
        stays_here = starts_here and not re.search(r"\b(cd|pushd)\s", text)
        for word in {each for target in mentions.written for each in self._expanded(target)}:
            if stays_here or word.startswith(tuple(roots)):
                self.written.update(_paths(word, roots, [folder], guess=False))
        found: set[Path] = set()
        for word in _plausible(mentions.read, bases):
            # In a script most bare words are code, and one that matches a folder is chance.
            with_folders = not script or "/" in word
            found.update(p for p in _paths(word, roots, bases) if with_folders or p.is_file())
        for name in self._values.keys() & set(re.findall(r"BISECT_\w+", text)):
            words = {
                w for each in self._expanded(f"${name}") for w in (each, *mentions_in(each).read)
            }
            found.update(path for word in words for path in _paths(word, roots, [folder]))
        found.update(path for module in mentions.modules for path in _module_paths(module, bases))
        for file in self._files(found):
            self.read.add(file)
            if is_script(file):
                self._scan(file.read_text(errors="replace"), file, starts_here=starts_here)

    def _rooted(self, text: str) -> str:
        folder = re.escape(str(self._job.folder))
        return re.sub(rf"(?<![\w/]){folder}(?=/)", "$BISECT_JOB_DIR", text)

    def _expanded(self, word: str) -> list[str]:
        """With each value of the parameter or setting that it starts with."""
        head, slash, tail = word.partition("/")
        return [self._rooted(each + slash + tail) for each in self._values.get(head[1:], [head])]

    def _files(self, found: set[Path]) -> Iterator[Path]:
        roots = self._roots.values()
        for path in sorted(found):
            inside = any(path.is_relative_to(root) for root in roots) and path not in roots
            if inside or path.is_file():
                for file in files_under(path):
                    if file not in self.read and not is_leftover(file):
                        yield file


def _paths(
    word: str, roots: dict[str, Path], bases: list[Path], *, guess: bool = True
) -> list[Path]:
    """What exists of the paths that a word may stand for."""
    head, _, tail = word.partition("/")
    root = next((path for name, path in roots.items() if head.endswith(name)), None)
    if root:
        word, bases = tail, [root]
    elif _VARIABLE.fullmatch(head) and guess and not head.startswith("$BISECT_"):
        word = tail
    elif "$" in head or word.startswith(("/", "~")):
        return []
    pattern = _VARIABLE.sub("*", word)
    if (
        not pattern.strip("*./")
        or len(pattern.encode(errors="replace")) > _LONGEST_PATH
        or "\0" in word
    ):
        return []
    if "*" in pattern:
        is_path = root or re.fullmatch(r"[\w./-]*\w[\w./-]*/[\w.*/-]*|[\w-]*\*\.\w+", pattern)
        return [path for base in bases for path in matches(base, pattern)] if is_path else []
    paths = (Path(os.path.normpath(base / word)) for base in bases)
    return [path for path in paths if os.path.lexists(path)]


def _plausible(words: frozenset[str], bases: list[Path]) -> list[str]:
    """A script has thousands of words, and one listing spares a system call for nearly all."""
    names = {entry.name for base in bases for entry in base.iterdir()}
    return [word for word in words if word in names or "/" in word or "*" in word or "$" in word]


def _module_paths(module: str, bases: list[Path]) -> list[Path]:
    packages = _paths(f"{module.partition('/')[0]}/__init__.py", {}, bases)
    return [*_paths(f"{module}.py", {}, bases), *(file.parent for file in packages)]


def is_script(file: Path) -> bool:
    if file.stat().st_size > MAX_SCRIPT_BYTES or not os.access(file, os.R_OK):
        return False
    if file.suffix.lower() in _SCRIPT_SUFFIXES or file.name in _SCRIPT_NAMES:
        return True
    with file.open("rb") as opened:
        return opened.read(2) == b"#!"
