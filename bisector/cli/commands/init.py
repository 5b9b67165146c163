"""`bisector init`."""

from pathlib import Path
from typing import Annotated

import typer

from bisector.records.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    recipe: Annotated[
        str | None, typer.Argument(help="A name from `bisector recipes`, or a recipe's path.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "job.toml"
    ),
) -> None:
    """Write a job file to start from. Never overwrites one."""
    import shlex

    from bisector.job.starter import starter_job
    from bisector.records.text import printable

    text = starter_job(recipe, output.parent)
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{output} already exists. Name another file with --output.") from None
    except OSError as error:
        raise InputError(f"{output}: cannot be written: {error.strerror}.") from None
    check = f"bisector validate {shlex.quote(str(output))}"
    typer.echo(printable(f"Wrote {output}. Put in your model and versions, then: {check}"))
