"""Reading a report's subject from the store."""

from bisector.records.errors import InputError
from bisector.report.subject import Subject
from bisector.store.store import Store


def load_subject(store: Store, job_id: str) -> Subject:
    result = store.jobs.result(job_id)
    if result is None:
        state = store.jobs.get(job_id).state
        raise InputError(
            f"Job {job_id} is {state}, and has a report only once it has ended. "
            f"`bisector status {job_id}` shows how far it has come."
        )
    outlines = store.facts.outlines(job_id)
    return Subject(
        id=job_id,
        job=store.jobs.job(job_id),
        result=result,
        facts=[fact for fact, _ in outlines],
        log=lambda action_id: store.logs.text(job_id, action_id),
        samples={fact.action.id: samples for fact, samples in outlines},
    )
