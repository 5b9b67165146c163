"""`bisector schema`."""

import json

import typer


def register(app: typer.Typer) -> None:
    app.command()(schema)


def schema() -> None:
    """Print the JSON Schema of job files, for an editor."""
    from bisector.job.schema import job_schema

    typer.echo(json.dumps(job_schema(), indent=2))
