"""What a report is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bisector.job.job import Job
from bisector.records.fact import Fact
from bisector.records.result import Result


@dataclass(frozen=True)
class Subject:
    id: str
    job: Job
    result: Result
    facts: Sequence[Fact]
    log: Callable[[str], str]
    """Gives an action's log, or "" if there is none."""
    samples: Mapping[str, int] = field(default_factory=dict)
    """By action id, for trials that were loaded without their samples: how many they had."""
