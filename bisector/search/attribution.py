"""Which suspects must change for the outcome to change."""

from collections.abc import Callable, Sequence
from itertools import combinations

Group = frozenset[int]
Test = Callable[[Group], bool | None]
"""Whether changing just these suspects changes the outcome; None if that stack does not run."""


def carriers(groups: Sequence[Group], test: Test) -> tuple[Group, list[Group]]:
    """A least set of suspects that carries the change, and the groups in it that are to blame.

    Suspects in the set but in no blamed group are only there because the stack needs them to run.
    Whole halves are put back at once, so one carrier among n takes about 1.5 log2(n) swaps.
    """
    changed = _union(groups)
    needed: list[Group] = []
    stuck: list[Group] = []

    def put_back(chunk: Sequence[Group]) -> bool | None:
        nonlocal changed
        rest = changed - _union(chunk)
        outcome = test(rest) if rest else False
        if outcome:
            changed = rest
        return outcome

    def sift(chunk: Sequence[Group]) -> None:
        outcome = put_back(chunk)
        if outcome:
            return
        if len(chunk) > 1:
            sift(chunk[: len(chunk) // 2])
            sift(chunk[len(chunk) // 2 :])
        else:
            (stuck if outcome is None else needed).extend(chunk)

    sift(groups)
    # What could not be put back alone may go back with a partner, or now that others have gone.
    for size in sorted({1, 2, len(stuck)} - {0}):
        for chunk in combinations(list(stuck), size):
            if all(group in stuck for group in chunk) and (outcome := put_back(chunk)) is not None:
                stuck = [group for group in stuck if group not in chunk]
                needed += [] if outcome else [_union(chunk)]
    return changed, needed or [changed]


def _union(groups: Sequence[Group]) -> Group:
    return frozenset().union(*groups)
