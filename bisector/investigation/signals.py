"""How the phases, written as straight-line code, leave off early.

`decide` replays them from the start on every call. They run until they need a fact that is not
there yet, and say which actions would give it.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from bisector.records.action import Action
from bisector.records.result import Verdict
from bisector.records.stack import Stack

T = TypeVar("T")


class Waiting(Exception):
    def __init__(self, actions: Iterable[Action]) -> None:
        self.actions = list(actions)


class Broken(Exception):
    """A stack cannot be judged: it does not build or start, or fails in an unrelated way."""

    def __init__(self, stack: Stack, reason: str) -> None:
        self.stack, self.reason = stack, reason


class Stop(Exception):
    """The job ends without naming a change."""

    def __init__(
        self, verdict: Verdict, summary: str, quotes: Iterable[str] = (), *next_steps: str
    ) -> None:
        self.verdict, self.summary = verdict, summary
        self.quotes, self.next_steps = tuple(quotes), next_steps


class Untraceable(Stop):
    """One symptom leads to no change. Another still may."""

    def __init__(self, summary: str, quotes: Iterable[str] = (), *next_steps: str) -> None:
        super().__init__(Verdict.INCONCLUSIVE, summary, quotes, *next_steps)


def together(*steps: Callable[[], T]) -> list[T]:
    """Run steps that do not depend on each other, so that their actions can overlap."""
    results: list[T] = []
    wanted: list[Action] = []
    for step in steps:
        try:
            results.append(step())
        except Waiting as waiting:
            wanted += waiting.actions
    if len(results) < len(steps):
        raise Waiting(wanted)
    return results
