"""Finding the stretches of a text that repeat with a fixed period."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bisector.oracle.text.memo import per_text
from bisector.oracle.text.words import TOKEN, UNSPACED

_STRUCTURE = frozenset("|{}[]=;<>\\")
_LITERALS = frozenset({"null", "true", "false", "none"})
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Loop(NamedTuple):
    span: tuple[int, int]
    unit: str
    words: frozenset[str]
    period: int
    """In tokens."""
    surplus: int
    """The tokens after the first copy."""
    reaches_end: bool
    is_structured: bool
    """Code, JSON or a table."""
    is_bare_words: bool
    """No punctuation, in a script with spaces."""

    @property
    def copies(self) -> float:
        return 1 + self.surplus / self.period


@per_text
def loops(text: str) -> tuple[Loop, ...]:
    matches = list(TOKEN.finditer(text))
    tokens = [match[0].casefold() for match in matches]
    found = []
    for start, end, period in _periodic_stretches(tokens):
        unit = tokens[start : start + period]
        words = frozenset(token for token in unit if token[0].isalpha())
        if not words:
            continue
        first = matches[start].start()
        written = text[first : matches[start + period - 1].end()]
        # The token limit can cut the last word of a loop in two.
        rest = tokens[end : end + 2]
        found.append(
            Loop(
                span=(first, matches[end - 1].end()),
                unit=written,
                words=words,
                period=period,
                surplus=end - start - period,
                reaches_end=len(rest) < 2 and _STRUCTURE.isdisjoint(rest),
                is_structured=not _STRUCTURE.isdisjoint(unit) or words <= _LITERALS,
                is_bare_words=all(map(str.isalpha, unit)) and not _UNSPACED.search(written),
            )
        )
    return tuple(found)


def _periodic_stretches(tokens: list[str]) -> Iterator[tuple[int, int, int]]:
    """Start, end and period of stretches with two copies or more, in one pass.

    A period is followed for as long as it holds. Where it breaks, the next is the distance to the
    last place where the latest two tokens stood.
    """
    last_pair: dict[tuple[str, str], int] = {}
    period = matched = 0
    previous = ""
    for index, token in enumerate(tokens):
        pair = (previous, token)
        if period and token == tokens[index - period]:
            matched += 1
        else:
            if period and matched >= period:
                yield index - matched - period, index, period
            if token == previous:
                period, matched = 1, 1
            else:
                period, matched = index - last_pair.get(pair, index), 2
        last_pair[pair] = index
        previous = token
    if period and matched >= period:
        yield len(tokens) - matched - period, len(tokens), period
