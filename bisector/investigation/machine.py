"""Machine faults in the logs: which trials they spoil, and when they persist."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from bisector.investigation.memo import remembered
from bisector.investigation.signals import Stop
from bisector.records.fact import Built, TrialOutcome, Tried
from bisector.records.result import Verdict
from bisector.records.sample import Replies
from bisector.records.symptom import LogCause, LogMatch

# Starts in a row. A fault that hits 3 starts in 10 goes on for three more once in 37 times; once it
# has been seen to go away, it gets twice as long.
PERSISTS, PERSISTS_IF_SEEN_TO_GO = 4, 8


def machine_fault(fact: Built | Tried) -> LogMatch | None:
    return next((match for match in fact.log_matches if match.cause is LogCause.MACHINE), None)


def patience(trials: Sequence[Tried]) -> int:
    """How many starts in a row must show a fault for it to persist."""
    if not any(trial.log_matches for trial in trials):
        return PERSISTS
    by_stack = sorted(trials, key=lambda trial: trial.action.stack.key)
    went = any(
        machine_fault(first) and not machine_fault(second)
        for first, second in pairwise(by_stack)
        if first.action.stack.key == second.action.stack.key
    )
    return PERSISTS_IF_SEEN_TO_GO if went else PERSISTS


def persistent_fault(trials: Sequence[Tried], starts: int) -> LogMatch | None:
    """`trials` are one stack's, in order."""
    for is_faulty, run in groupby(map(machine_fault, trials), key=bool):
        if is_faulty and len(faults := list(run)) >= starts:
            return faults[-1]
    return None


@remembered(1024)
def as_crash(trial: Tried) -> Tried:
    """A start that failed of a fault which only the bad end has is evidence, and no skip."""
    fault = machine_fault(trial)
    if fault is None or trial.outcome.failure is None:
        return trial
    return trial.model_copy(update={"outcome": TrialOutcome(replies=Replies(crash=fault.line))})


def environment(summary: str, lines: Iterable[str]) -> Stop:
    return Stop(
        Verdict.ENVIRONMENT,
        summary,
        lines,
        "Free the device or the disk, or use a larger one, and run the job again.",
        "If that line is harmless on this machine, keep it out of the command's output.",
    )
