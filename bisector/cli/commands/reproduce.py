"""`bisector reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from bisector.records.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(reproduce)


def reproduce(
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="A job's id in this home, or a job file.")
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ACTION | NAME=VERSION...]",
            help="After an id: a build or a trial. After a file: what differs from the bad end.",
        ),
    ] = None,
    cherry_pick: Annotated[
        list[str] | None, typer.Option(metavar="NAME=COMMIT", help="Apply this commit too.")
    ] = None,
    revert: Annotated[
        list[str] | None, typer.Option(metavar="NAME=COMMIT", help="Take this commit out.")
    ] = None,
    find_fix: Annotated[
        bool, typer.Option("--find-fix", help="The job's `bad` is its older end.")
    ] = False,
) -> None:
    """Build and serve one stack again, and leave it up. A report gives the command for each."""
    from bisector.checking.bench import open_bench
    from bisector.checking.reproduce import past_action, reproduce_stack
    from bisector.checking.versions import named_stack
    from bisector.cli.interrupts import cancelled_by_signals
    from bisector.cli.streams import say
    from bisector.job.loading import load_job

    words, past = words or [], None
    if not job.lower().endswith(".toml") and not Path(job).is_file():
        if len(words) != 1 or cherry_pick or revert:
            raise InputError(
                "Needed a job's id and one action, or a job file and versions, as in: "
                "bisector reproduce job.toml runtime=v1.2.0"
            )
        past = past_action(job, words[0])
    loaded = past.job if past else load_job(Path(job), find_fix=find_fix)
    with cancelled_by_signals() as cancel, open_bench(loaded, cancel, echo=say) as bench:
        stack = past.stack if past else named_stack(bench, words, cherry_pick or (), revert or ())
        reproduce_stack(bench, stack, past.prompts if past else (), say)
