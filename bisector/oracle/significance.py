"""Exact tests on counts, and their correction for being tried many at once."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import accumulate
from math import comb
from typing import NamedTuple


class Test(NamedTuple):
    p_value: float
    attainable: tuple[float, ...]
    """Every p-value that the test could have given, ascending."""
    identity: Hashable
    """Equal for tests that must come out the same, which then count as one."""


def sign_test(worse: frozenset[Hashable], better: frozenset[Hashable]) -> Test:
    """Whether more prompts got worse than tosses of a coin would explain (McNemar, exact)."""
    tails = _binomial_tails(len(worse) + len(better))
    return Test(tails[len(better)], tails, (worse, better))


def fisher_test(good_shown: int, good_total: int, bad_shown: int, bad_total: int) -> Test:
    """Whether the bad end has more than its share of the observations that show a symptom."""
    shown = good_shown + bad_shown
    tails = _hypergeometric_tails(shown, good_total, bad_total)
    p_value = tails[min(shown, bad_total) - bad_shown]
    return Test(p_value, tails, (good_shown, good_total, bad_shown, bad_total))


def corrected(p_value: float, family: Iterable[Test]) -> float:
    """A bound on the chance that any test of the family would give so small a p-value.

    Bonferroni's, but each test adds only what it can attain: three flipped prompts can never give
    less than 1/8, so the many symptoms that hardly occur cost nothing.
    """
    total = 0.0
    for test in {test.identity: test for test in family}.values():
        place = bisect_left(test.attainable, p_value * (1 + 1e-9))
        total += test.attainable[place - 1] if place else 0.0
    return min(1.0, max(total, p_value))


def fewest_to_show(better: int, alpha: float) -> int:
    """How many prompts must get worse to be significant, when `better` got better."""
    worse = better + 1
    while _binomial_tails(worse + better)[better] > alpha:
        worse += 1 + worse // 50
    return worse


@lru_cache(512)
def _binomial_tails(tosses: int) -> tuple[float, ...]:
    ways = accumulate(range(tosses), lambda way, k: way * (tosses - k) // (k + 1), initial=1)
    outcomes = 2**tosses
    return tuple(total / outcomes for total in accumulate(ways))


@lru_cache(512)
def _hypergeometric_tails(shown: int, good_total: int, bad_total: int) -> tuple[float, ...]:
    at_bad = range(min(shown, bad_total), max(0, shown - good_total) - 1, -1)
    ways = (comb(bad_total, count) * comb(good_total, shown - count) for count in at_bad)
    outcomes = comb(good_total + bad_total, shown)
    return tuple(total / outcomes for total in accumulate(ways))
