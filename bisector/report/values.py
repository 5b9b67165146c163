"""Replies that are numbers, side by side."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

# Enough to see a pattern, such as every negative input, and few enough to read at a glance.
MOST_ROWS = 8


@dataclass(frozen=True)
class ValueRow:
    index: int
    good: str
    bad: str
    difference: str


@dataclass(frozen=True)
class Values:
    rows: tuple[ValueRow, ...]
    caption: str


def values_of(good: Sequence[float], bad: Sequence[float]) -> Values | None:
    pairs = list(zip_longest(good, bad))
    if not pairs:
        return None
    differing = [i for i, (one, other) in enumerate(pairs) if repr(one) != repr(other)]
    among = differing if differing and len(pairs) > MOST_ROWS else range(len(pairs))
    worst = heapq.nlargest(MOST_ROWS, among, key=lambda i: _distance(*pairs[i]))
    rows = tuple(
        ValueRow(i, _number(pairs[i][0]), _number(pairs[i][1]), _difference(*pairs[i]))
        for i in sorted(worst)
    )
    caption = f"{len(differing):,} of {len(pairs):,} differ" if good else f"{len(pairs):,} values"
    return Values(rows, caption if len(rows) == len(among) else f"{caption}; the {len(rows)} worst")


def _distance(good: float | None, bad: float | None) -> tuple[bool, float]:
    """Values that stopped being finite come first, then missing ones, then the furthest off."""
    if good is None or bad is None:
        return bad is not None and not math.isfinite(bad), math.inf
    return (False, abs(bad - good)) if math.isfinite(bad - good) else (True, math.inf)


def _number(value: float | None) -> str:
    if value is None:
        return "none"
    return "NaN" if math.isnan(value) else f"{value:.6g}"


def _difference(good: float | None, bad: float | None) -> str:
    if good is None or bad is None or not math.isfinite(bad - good):
        return ""
    return f"{bad - good:+.3g}" if bad != good else "0"
