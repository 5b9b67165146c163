"""`bisector cancel`: end a job."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(cancel)


def cancel(job_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """End a job, here or on the service. It keeps what it has narrowed down."""
    from bisector.cli.jobs import open_jobs
    from bisector.records.text import printable

    with open_jobs(job_id) as jobs:
        had_ended = jobs.status(job_id).state.ended
        status = jobs.cancel(job_id)
    print(f"Job {status.id} {'had ended already:' if had_ended else 'is'} {status.state}.")
    print(printable(status.summary))
    print(f"Report: bisector report {status.id}")
