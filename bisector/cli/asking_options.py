"""The options that `check` and `compare` share."""

from pathlib import Path
from typing import Annotated

import typer

_ASKING = "What to ask"

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Protocol = Annotated[
    str | None,
    typer.Option(
        metavar="P",
        help="openai-chat, openai-completions, shortfin, triton or, for a file, transcript. "
        "Default: the first of the OpenAI two that answers.",
    ),
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: the first that the server lists.")
]
Key = Annotated[
    str | None,
    typer.Option(
        "--key", "--api-key", metavar="KEY", envvar="BISECTOR_API_KEY", help="A bearer token."
    ),
]
Symptoms = Annotated[
    list[str] | None,
    typer.Option("--symptom", metavar="NAME", help="Look only for this. Can be repeated."),
]
Prompts = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Default: the built-in suite.", rich_help_panel=_ASKING),
]
Sampling = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="Sent with every request. Can be repeated. Default: temperature=0.",
        rich_help_panel=_ASKING,
    ),
]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="Default: 64.", rich_help_panel=_ASKING)]
Concurrency = Annotated[
    int | None, typer.Option(min=1, help="Requests in flight. Default: 1.", rich_help_panel=_ASKING)
]
Timeout = Annotated[
    float | None,
    typer.Option(min=0.001, help="Seconds for one reply. Default: 120.", rich_help_panel=_ASKING),
]
Template = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Wraps each prompt at {prompt}.", rich_help_panel=_ASKING),
]
Looks = Annotated[
    int,
    typer.Option(
        min=1,
        help="How many ever larger sets of prompts to ask while nothing is found.",
        rich_help_panel=_ASKING,
    ),
]
