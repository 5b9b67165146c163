"""Which positions can be tried, and what is known of the ones that cannot."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

# After this many broken versions with no working one among them, all between count as broken.
# If every second version worked, so long a run would come once in 4,000 tries.
BROKEN_RUN = 12
# The chance that a version works, right beside a broken one and in the middle between two.
WORKS_BESIDE_BROKEN, WORKS_AMONG_BROKEN = 0.3, 0.1


@dataclass(frozen=True)
class Terrain:
    length: int
    built: frozenset[int] = frozenset()
    broken: frozenset[int] = frozenset()
    skipped: frozenset[int] = frozenset()
    """Never tried, at the user's wish."""
    spent: frozenset[int] = frozenset()
    """Working, but another trial would teach nothing."""
    busy: frozenset[int] = frozenset()

    @cached_property
    def _known(self) -> list[int]:
        return sorted({0, self.length} | self.built | self.broken)

    @cached_property
    def _usable(self) -> NDArray[np.intp]:
        usable = np.ones(self.length + 1, dtype=bool)
        usable[list(self.broken | self.skipped)] = False
        for is_broken, run in groupby(self._known, key=self.broken.__contains__):
            if is_broken and len(positions := list(run)) >= BROKEN_RUN:
                usable[positions[0] : positions[-1]] = False
        usable[[0, self.length]] = True
        return np.flatnonzero(usable)

    def around(self, candidate: int) -> tuple[int, int]:
        """The nearest usable positions: one before a candidate, and one at or after it."""
        index = max(int(self._usable.searchsorted(candidate)), 1)
        return int(self._usable[index - 1]), int(self._usable[index])

    def is_open(self, position: int) -> bool:
        return 0 < position < self.length and position not in self.spent | self.busy

    def detours(self) -> set[int]:
        """Positions at several distances from each broken one."""
        gaps = [gap for gap in pairwise(self._known) if not self.broken.isdisjoint(gap)]
        places = [a + round(part * (b - a)) for a, b in gaps for part in (0.1, 0.3, 0.5, 0.7, 0.9)]
        return {position for place in places for position in self.around(place)}

    def chance_to_work(self, position: int) -> float:
        """Breakage comes in stretches, so it is likelier near a version that is broken."""
        index = bisect_left(self._known, position)
        before, after = self._known[index - 1], self._known[index]
        if position == after:
            return 1.0
        distances = [abs(position - end) for end in (before, after) if end in self.broken]
        if not distances:
            return 1.0
        away = min(distances) / (after - before)
        if len(distances) == 2:
            return WORKS_AMONG_BROKEN * 2 * away
        return WORKS_BESIDE_BROKEN + (1 - WORKS_BESIDE_BROKEN) * away
