"""`bisector cache`: show and trim the build cache."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bisector.settings import Settings

commands = typer.Typer(invoke_without_command=True)


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="cache")


@commands.callback()
def show(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print sizes in bytes, as JSON.")] = False,
) -> None:
    """Show or trim the build cache."""
    if context.invoked_subcommand is None:
        from bisector.settings import Settings

        _show(Settings(), as_json)


@commands.command()
def trim(
    to: Annotated[
        float | None,
        typer.Option(min=0, metavar="GB", help="The size to reach, in place of the limit."),
    ] = None,
) -> None:
    """Drop what has been unused longest, until the cache is within its limit."""
    from bisector.build import cache
    from bisector.settings import Settings

    settings = Settings()
    dropped = cache.trim(settings, to)
    print(f"Freed {_size(sum(item.size for item in dropped))}.")
    _show(settings, as_json=False)


@commands.command()
def clear() -> None:
    """Drop all that no running job uses."""
    trim(0)


def _show(settings: "Settings", as_json: bool) -> None:
    from bisector.build.cache import summary

    found = summary(settings)
    if as_json:
        print(json.dumps({"schema": 1, **found.model_dump(mode="json")}))
        return
    print(f"{_size(found.size)} of {_size(found.limit)} in {found.folder}")
    for name, part in found.parts.items():
        print(f"  {name:<10}{part.count:>6}{_size(part.size):>12}")
    if found.held:
        print(f"Unfinished jobs use {_size(found.held)} of it, which is never trimmed.")
    print(f"Clones, outside the limit: {_size(found.clones)} in {settings.clones}")


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
