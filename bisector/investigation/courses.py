"""Laying histories out as lines: one suspect alone, or several that move together."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any

from packaging.version import Version as Release

from bisector.investigation.lab import Lab
from bisector.investigation.line import Course, Line, Slot
from bisector.investigation.memo import remembered
from bisector.job.job import Job
from bisector.records.fact import Ends, History
from bisector.records.stack import Kind, Stack


def history_of(lab: Lab, slot: Slot, old: str, new: str) -> History:
    if slot.kind in (Kind.COMMIT, Kind.RELEASE):
        return lab.history(slot.suspect, slot.kind, old, new, slot.repo)
    return _listed(lab.job, slot.suspect, old, new)


def line_of(
    lab: Lab, base: Stack, histories: dict[Slot, History], via: tuple[str, ...] = ()
) -> Line:
    job, slots = lab.job, tuple(histories)
    ends = tuple(lab.resolved(s.suspect) if s.suspect in job.components else None for s in slots)
    releases = all(slot.kind is Kind.RELEASE for slot in slots)
    course = _course(tuple(histories.values()), ends, releases, job.find_fix)
    return Line(base, slots, course, job.find_fix, via)


@remembered(256)
def extended(history: History, before: tuple[str, ...], after: tuple[str, ...]) -> History:
    """With more commits at either end."""
    dates = history.dates
    return History(
        ids=(*before, *history.ids, *after),
        dates=dates[:1] * len(before) + dates + dates[-1:] * len(after),
        off_path=frozenset(index + len(before) for index in history.off_path),
    )


@remembered(256)
def _listed(job: Job, suspect: str, old: str, new: str) -> History:
    ids = tuple(
        job.settings[suspect].values if suspect in job.settings else job.artifacts[suspect].paths
    )
    if ids.index(old) > ids.index(new):
        ids = ids[::-1]
    return History(ids=ids[ids.index(old) : ids.index(new) + 1])


@remembered(128)
def _course(
    histories: tuple[History, ...], ends: tuple[Ends | None, ...], releases: bool, find_fix: bool
) -> Course:
    if len(histories) == 1:
        columns: list[Sequence[str]] = [histories[0].ids]
        off_path = sorted(histories[0].off_path)
    else:
        columns, off_path = _interleaved(histories, releases)
    skipped = [
        index
        for column, resolved in zip(columns, ends, strict=True)
        if resolved and resolved.skip
        for index, id_ in enumerate(column)
        if id_ in resolved.skip
    ]
    return Course.of(columns, off_path, skipped, newest_first=find_fix)


def _interleaved(
    histories: Sequence[History], releases: bool
) -> tuple[list[Sequence[str]], list[int]]:
    """Versions that came out together are one step."""
    times = _times(histories, releases)
    moves = sorted(
        (time, which, index)
        for which, column in enumerate(times)
        for index, time in enumerate(column)
        if index
    )
    rows, off_path = [[history.ids[0] for history in histories]], []
    for _, group in groupby(moves, key=lambda move: move[0]):
        step = [(which, index) for _, which, index in group]
        if all(index in histories[which].off_path for which, index in step):
            off_path.append(len(rows))
        rows.append(rows[-1].copy())
        for which, index in step:
            rows[-1][which] = histories[which].ids[index]
    return list(zip(*rows, strict=True)), off_path


def _times(histories: Sequence[History], releases: bool) -> list[list[Any]]:
    """By number for packages that are numbered in step, else by date, else in proportion."""
    shared = set.intersection(*(set(history.ids) for history in histories))
    if releases and 2 * len(shared) > min(len(history.ids) for history in histories):
        return [[Release(id_) for id_ in history.ids] for history in histories]
    if all(history.dates and all(history.dates) for history in histories):
        return [_in_order(history.dates) for history in histories]
    return [[index / (len(h.ids) - 1) for index in range(len(h.ids))] for h in histories]


def _in_order(dates: Sequence[int]) -> list[tuple[int, int]]:
    """Dates made to rise strictly, which rebased commits' do not."""
    seen: Counter[int] = Counter()
    times = []
    for date in accumulate(dates, max):
        seen[date] += 1
        times.append((date, seen[date]))
    return times
