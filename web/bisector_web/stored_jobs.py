"""Answers about the jobs in a store: for the API, and for the commands when no service is set."""

import io
import json
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from bisector.records.text import without_credentials
from bisector.report.document import result_document
from bisector.report.html import render_html
from bisector.report.markdown import render_markdown
from bisector.report.stored import load_subject
from bisector.report.terminal import print_result
from bisector.runner.ending import cancel_job
from bisector.store.rows import JobState, LogPart, StoredJob
from bisector.store.store import Store
from bisector_web.status import JobBrief, JobStatus, NotEnded, ReportFormat

TEXT_REPORT_COLUMNS = 100


class StoredJobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def latest(self, limit: int) -> list[JobBrief]:
        return self.page(limit=limit)[0]

    def page(
        self, *, limit: int, offset: int = 0, search: str = "", states: Sequence[JobState] = ()
    ) -> tuple[list[JobBrief], int]:
        """Also how many match, on all pages."""
        page = self._store.jobs.page(search=search, states=states, limit=limit, offset=offset)
        return [JobBrief(**_shown(job)) for job in page.jobs], page.total

    def status(self, job_id: str) -> JobStatus:
        job = self._store.jobs.get(job_id)
        result = self._store.jobs.result(job_id) if job.state.ended else None
        activities = self._store.actions.activities(job_id)
        return JobStatus(
            **_shown(job),
            activities=_scrubbed([activity.model_dump() for activity in activities]),
            result=_scrubbed(result and result_document(job_id, result)),
        )

    def cancel(self, job_id: str) -> JobStatus:
        cancel_job(self._store, job_id)
        return self.status(job_id)

    def log_sizes(self, job_id: str) -> dict[str, int]:
        return self._store.logs.sizes(self._store.jobs.get(job_id).id)

    def log(self, job_id: str, action_id: str, offset: int) -> LogPart:
        return self._store.logs.read(self._store.jobs.get(job_id).id, action_id, offset)

    def report(self, job_id: str, form: ReportFormat) -> str:
        status = self.status(job_id)
        if status.result is None:
            raise NotEnded(
                f"Job {job_id} is {status.state} and has no report yet. Wait for it, or get what "
                f"it has narrowed down so far with `bisector cancel {job_id}`."
            )
        if form is ReportFormat.JSON:
            return json.dumps(status.result, indent=2) + "\n"
        subject = load_subject(self._store, job_id)
        if form is ReportFormat.TEXT:
            text = io.StringIO()
            console = Console(file=text, width=TEXT_REPORT_COLUMNS, color_system=None)
            print_result(console, subject, None)
            return text.getvalue()
        return render_html(subject) if form is ReportFormat.HTML else render_markdown(subject)


def _shown(job: StoredJob) -> Any:
    return _scrubbed(job.model_dump())


def _scrubbed(value: Any) -> Any:
    """Without credentials, and without the half surrogates that UTF-8 cannot hold."""
    match value:
        case str():
            return without_credentials(value).encode(errors="replace").decode()
        case dict():
            return {key: _scrubbed(item) for key, item in value.items()}
        case list() | tuple():
            return [_scrubbed(item) for item in value]
    return value
