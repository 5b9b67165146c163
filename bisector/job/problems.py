"""What is wrong with a job file, key by key."""

import difflib
import json
from collections.abc import Iterable
from typing import NamedTuple

from bisector.records.errors import InputError

# Fills a terminal; later problems often follow from the first ones.
MOST_SHOWN = 20
LONGEST_QUOTE = 80


class Problem(NamedTuple):
    key: str
    """Dotted, as in `components.runtime.good`. Empty for the file as a whole."""
    message: str


class JobError(InputError):
    def __init__(self, file_name: str, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        lines = [": ".join(filter(None, (file_name, *each))) for each in self.problems[:MOST_SHOWN]]
        if len(self.problems) > MOST_SHOWN:
            lines.append(f"{file_name}: and {len(self.problems) - MOST_SHOWN} more problems.")
        super().__init__("\n".join(lines))


def quoted(value: object) -> str:
    """A value much as TOML writes it, cut to fit a line."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower()[:LONGEST_QUOTE], by_lower, 1, cutoff)
    return by_lower[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"Did you mean {quoted(match)}?"
    return otherwise or f"Choose from: {', '.join(choices)}."
