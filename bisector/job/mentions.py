"""The words of a command or script that may be paths, told apart from the paths it writes.

This is no shell parser. It errs towards seeing a path, since a file too many costs a rebuild and a
file too few gives a stale build.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s;&|<>()"'\\])++"""
_PIECE = re.compile(r"""[^\s;&|<>()\[\]"'`=,:]+""")
_SHELL_WRITE = re.compile(
    rf"(?:(?<![-=<>])>[>|]?[ \t]*|\b(?:tee|touch|mkdir|rm)[ \t]+(?:-\w+[ \t]+)*)({_WORD})"
)
_ARGUMENT = r"(?:[^(),\n]|\((?:[^()\n]|\([^()\n]*+\))*+\))++"
_PYTHON_WRITE = re.compile(
    rf"""\bopen\(({_ARGUMENT}),\s*(?:mode\s*=\s*)?\\?["']([aw])"""
    r"""|\b(\w++)\.(?:open\(\s*["']([aw])|write_text|write_bytes|touch)"""
    r"""|(\((?:[^()\n]|\([^()\n]*+\))*+\))\.(?:open\(\s*["']([aw])|write_text|write_bytes|touch)"""
)
_STRING = re.compile(r"""["']([^"'\n]+)["']""")
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+([\w., ]+)|\s-m[ \t]+([\w.]+)", re.MULTILINE
)
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)""")
OWN_FOLDER = "$OWN_FOLDER"


@dataclass(frozen=True)
class Mentions:
    read: frozenset[str]
    written: frozenset[str]
    modules: frozenset[str]
    """Python modules, as paths without a suffix."""


# The same few scripts are looked at for every build and trial.
@lru_cache(maxsize=128)
def mentions_in(text: str) -> Mentions:
    text = re.sub(r"^[ \t]*#.*", "", text, flags=re.MULTILINE)
    text = re.sub(r"\$\{(\w+)(?::?\?[^}\n]{0,200})?\}", r"$\1", _OWN_FOLDER.sub(OWN_FOLDER, text))
    written = {_shell_target(word, text) for word in set(_SHELL_WRITE.findall(text))}
    for groups in _PYTHON_WRITE.findall(text):
        written |= _python_target("".join(groups[::2]).strip(), "a" in groups[1::2], text)
    rest = _SHELL_WRITE.sub(" ", text)
    words = {_unquoted(word) for word in re.findall(_WORD, rest)}
    pieces = {piece for part in (rest, *words) for piece in _PIECE.findall(part)}
    read = words | pieces | {word.partition("=")[2] for word in words} | set(_STRING.findall(rest))
    return Mentions(frozenset(read - {""}), frozenset(written), frozenset(_modules(text)))


def _unquoted(word: str) -> str:
    return re.sub(r"""\\(.)|["']""", r"\1", word)


def _shell_target(word: str, text: str) -> str:
    word = _unquoted(word)
    name = re.match(r"\$(\w+)", word)
    assigned = name and re.search(rf"\b{name[1]}=({_WORD})", text)
    return _unquoted(assigned[1]) + word[name.end() :] if name and assigned else word


def _python_target(expression: str, appends: bool, text: str) -> set[str]:
    if expression.isidentifier():
        assigned = re.search(rf"\b{expression}[ \t]*=(.*)", text)
        expression = assigned[1] if assigned else ""
    # An output may have the name of an input, so a write must be plainly beside the job.
    is_beside = re.search(r"BISECT_JOB_DIR|__file__", expression)
    if "BISECT_OUT" in expression or not (appends or is_beside):
        return set()
    pieces = [piece for string in _STRING.findall(expression) for piece in _PIECE.findall(string)]
    return {f"$BISECT_JOB_DIR/{piece.rpartition('/')[2]}" for piece in pieces[-1:]}


def _modules(text: str) -> set[str]:
    modules = set()
    for package, names, run in _IMPORT.findall(text):
        listed = [name.split()[0] for name in names.split(",") if name.strip()]
        modules |= {run, package, *(f"{package}.{name}" for name in listed)}
    return {module.strip(".").replace(".", "/") for module in modules} - {""}
