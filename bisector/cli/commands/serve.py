"""`bisector serve`: the API, the dashboard and Slack."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 lets other machines in; put TLS in front.")
    ] = "127.0.0.1",
) -> None:
    """Run the service. With no BISECTOR_BROKER_URL it also runs the jobs."""
    from bisector.settings import Settings
    from bisector_web.server import run_server

    run_server(Settings(), host, port)
