"""Places a symptom's rates along the history, in percent of the chart's width and height.

A search crowds its trials around the culprit, so the tried versions get columns of equal width,
and a ruler below them shows where each lies in the history.
"""

from dataclasses import dataclass
from itertools import groupby

from bisector.oracle.intervals import interval
from bisector.records.finding import Evidence, Point
from bisector.records.symptom import Tally
from bisector.report import wording

# So that a fault in one reply of twenty is still a visible step.
TOPS = (0.2, 0.5)


@dataclass(frozen=True)
class Rate:
    tally: Tally
    low: float
    high: float

    @property
    def interval(self) -> str:
        return f"{wording.percent(self.low)} to {wording.percent(self.high)}"


@dataclass(frozen=True)
class Column:
    point: Point
    x: float
    on_ruler: float
    rate: Rate | None
    """None for a version that could not be judged."""
    affected: bool
    """Whether it is on the side of the change that has the symptom."""


@dataclass(frozen=True)
class Band:
    x: float
    width: float


@dataclass(frozen=True)
class Chart:
    columns: tuple[Column, ...]
    skipped: tuple[Band, ...]
    answer: Band
    answer_on_ruler: Band
    length: int
    top: float
    """The rate at the top edge."""


def rate_of(tally: Tally) -> Rate | None:
    return Rate(tally, *interval(tally)) if tally.total else None


def chart_of(evidence: Evidence, *, find_fix: bool) -> Chart | None:
    points = sorted(evidence.points, key=lambda point: point.position)
    if len(points) < 2:
        return None
    first, last = evidence.span
    length = max(evidence.length, points[-1].position, 1)
    width = 100 / len(points)
    columns = tuple(
        Column(
            point=point,
            x=(index + 0.5) * width,
            on_ruler=100 * point.position / length,
            rate=rate_of(point.tally) if point.skipped is None else None,
            affected=(point.position >= first) != find_fix,
        )
        for index, point in enumerate(points)
    )
    highest = max((column.rate.high for column in columns if column.rate), default=1)
    runs = [list(run) for unjudged, run in groupby(columns, _unjudged) if unjudged]
    before = sum(point.position < first for point in points)
    inside = sum(first <= point.position <= last for point in points)
    return Chart(
        columns=columns,
        skipped=tuple(Band(run[0].x - width / 2, len(run) * width) for run in runs),
        answer=Band(before * width, inside * width),
        answer_on_ruler=Band(100 * first / length, 100 * (last - first) / length),
        length=length,
        top=next((top for top in TOPS if highest <= top), 1.0),
    )


def _unjudged(column: Column) -> bool:
    return column.rate is None
