"""The stacks between two ends, in order, for the search to work on by position."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bisector.records.stack import Kind, Patch, Stack, Version
from bisector.search.rates import Floats

# All the commits outside `paths` together get this weight against those inside. They are tried only
# once the trials point at them, which is how a `paths` that hid the culprit gets dropped.
WEIGHT_OFF_PATH = 0.002


@dataclass(frozen=True)
class Slot:
    """The place in a stack where versions are exchanged: a suspect, or a submodule of one."""

    suspect: str
    kind: Kind
    submodule: str = ""
    repo: str | None = None

    @property
    def name(self) -> str:
        return f"{self.suspect}/{self.submodule}" if self.submodule else self.suspect

    def short(self, id_: str) -> str:
        return Version(kind=self.kind, id=id_).short

    def get(self, stack: Stack) -> str | None:
        version = stack.versions.get(self.suspect)
        if version is None:
            return None
        return dict(version.submodules).get(self.submodule) if self.submodule else version.id

    def put(self, stack: Stack, id_: str) -> Stack:
        if not self.submodule:
            return stack.moved({self.suspect: Version(kind=self.kind, id=id_)})
        parent = stack.versions[self.suspect]
        moved = {**dict(parent.submodules), self.submodule: id_}
        version = Version(kind=parent.kind, id=parent.id, submodules=tuple(sorted(moved.items())))
        return stack.moved({self.suspect: version})


@dataclass(frozen=True, eq=False)
class Course:
    """For each slot, its version at each position. Position 0 is the good end."""

    columns: tuple[Sequence[str], ...]
    prior: Floats
    skipped: frozenset[int]
    stacks: dict[tuple[object, ...], Stack] = field(default_factory=dict)
    found: dict[tuple[object, ...], dict[str, int | None]] = field(default_factory=dict)
    """What lines have looked up, kept here because a course outlives a call of `decide`."""

    @classmethod
    def of(
        cls,
        columns: Sequence[Sequence[str]],
        off_path: Sequence[int],
        skipped: Sequence[int],
        *,
        newest_first: bool,
    ) -> "Course":
        """From versions and indices that run from old to new."""
        last = len(columns[0]) - 1
        weights = np.ones(last + 1)
        if off_path := [index for index in off_path if index]:
            weights[off_path] = WEIGHT_OFF_PATH * max(last - len(off_path), 1) / len(off_path)
            weights[off_path] = np.minimum(weights[off_path], WEIGHT_OFF_PATH)
        step = -1 if newest_first else 1
        return cls(
            tuple(column[::step] for column in columns),
            np.concatenate([[0], weights[1:][::step].cumsum()]),
            frozenset(last - index if newest_first else index for index in skipped),
        )

    @cached_property
    def positions(self) -> dict[tuple[str | None, ...], int]:
        return {row: position for position, row in enumerate(zip(*self.columns, strict=True))}


@dataclass(frozen=True)
class Line:
    base: Stack
    slots: tuple[Slot, ...]
    course: Course
    newest_first: bool
    via: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return len(self.course.prior) - 1

    @cached_property
    def name(self) -> str:
        return f"{self.stack(0).key}-{self.stack(self.length).key}"

    def cleaned(self) -> "Line":
        return replace(self, base=self.base.cleaned())

    def stack(self, position: int) -> Stack:
        key = self.base.key, self.slots, position
        if key not in self.course.stacks:
            patches = tuple(p for p in self.base.patches if not self._is_ahead(p, position))
            stack = Stack(versions=self.base.versions, patches=patches, clean=self.base.clean)
            for slot, column in zip(self.slots, self.course.columns, strict=True):
                stack = slot.put(stack, column[position])
            self.course.stacks[key] = stack
        return self.course.stacks[key]

    def _is_ahead(self, patch: Patch, position: int) -> bool:
        """There is nothing to revert before the commit, so earlier trials of the stack serve."""
        moves = [(slot.suspect, slot.submodule) for slot in self.slots]
        if not patch.revert or moves != [(patch.suspect, patch.submodule)]:
            return False
        index = self.course.positions.get((patch.commit,))
        return index is not None and self.from_old(position) < self.from_old(index)

    def position(self, stack: Stack) -> int | None:
        """Whether or not the stack is clean."""
        if stack.key not in self._positions:
            self._positions[stack.key] = self._find(stack)
        return self._positions[stack.key]

    @cached_property
    def _positions(self) -> dict[str, int | None]:
        return self.course.found.setdefault((self.base.key, self.slots), {})

    def _find(self, stack: Stack) -> int | None:
        position = self.course.positions.get(tuple(slot.get(stack) for slot in self.slots))
        if position is None:
            return None
        here = self.stack(position)
        same = here.key == stack.key or (here.versions, here.patches) == (
            stack.versions,
            stack.patches,
        )
        return position if same else None

    def from_old(self, position: int) -> int:
        """A position as people count: from the older end."""
        return self.length - position if self.newest_first else position

    def old_and_new(self, good: int, bad: int) -> tuple[Stack, Stack]:
        old, new = (bad, good) if self.newest_first else (good, bad)
        return self.stack(old), self.stack(new)

    def changes(self, good: int, bad: int) -> dict[Slot, list[str]]:
        """Each slot that moves between two positions, with its versions there from old to new."""
        step = -1 if self.newest_first else 1
        return {
            slot: list(dict.fromkeys(column[good : bad + 1][::step]))
            for slot, column in zip(self.slots, self.course.columns, strict=True)
            if column[good] != column[bad]
        }
