"""Reading a report's subject from the store."""

from bisector.records.errors import InputError
from bisector.records.fact import Fact
from bisector.report.subject import Subject
from bisector.store.store import Store


class NotEnded(InputError):
    """A job has a report only once it has ended."""


def load_subject(store: Store, job_id: str) -> Subject:
    result = store.jobs.result(job_id)
    if result is None:
        state = store.jobs.get(job_id).state
        raise NotEnded(
            f"Job {job_id} is {state} and has no report yet. Wait for it, or get what "
            f"it has narrowed down so far with `bisector cancel {job_id}`."
        )
    facts, samples = load_outlines(store, job_id)
    return Subject(
        id=job_id,
        job=store.jobs.job(job_id),
        result=result,
        facts=facts,
        log=lambda action_id: store.logs.text(job_id, action_id),
        samples=samples,
    )


def load_outlines(store: Store, job_id: str) -> tuple[list[Fact], dict[str, int]]:
    """The facts without their samples, and by action id how many samples each had."""
    outlines = store.facts.outlines(job_id)
    return [fact for fact, _ in outlines], {fact.action.id: count for fact, count in outlines}
