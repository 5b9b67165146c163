"""`bisector compare`."""

from typing import Annotated

import typer

from bisector.cli import asking_options as options

# The user's own prompts, and all four looks of the built-in suite.
LOOKS = 5

_PANEL = "For one side only"
_Protocol = Annotated[str | None, typer.Option(metavar="P", rich_help_panel=_PANEL)]
_Model = Annotated[str | None, typer.Option(metavar="NAME", rich_help_panel=_PANEL)]


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    good: Annotated[str, typer.Argument(help="A URL, a file of samples or a transcript.")],
    bad: Annotated[str, typer.Argument(help="Another, which may be worse.")],
    as_json: options.Json = False,
    protocol: options.Protocol = None,
    model: options.Model = None,
    key: options.Key = None,
    good_protocol: _Protocol = None,
    bad_protocol: _Protocol = None,
    good_model: _Model = None,
    bad_model: _Model = None,
    good_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", envvar="BISECTOR_GOOD_API_KEY", rich_help_panel=_PANEL),
    ] = None,
    bad_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", envvar="BISECTOR_BAD_API_KEY", rich_help_panel=_PANEL),
    ] = None,
    symptoms: options.Symptoms = None,
    prompts: options.Prompts = None,
    sampling: options.Sampling = None,
    max_tokens: options.MaxTokens = None,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = None,
    template: options.Template = None,
    looks: options.Looks = LOOKS,
) -> None:
    """Say whether BAD's replies are worse than GOOD's, not merely different. Exits 1 if so."""
    from bisector.checking.compare import compare_targets
    from bisector.checking.targets import Target, asking_of
    from bisector.cli.assessing import conclude
    from bisector.cli.streams import say

    targets = (
        Target(good, good_protocol or protocol, good_model or model, good_key or key),
        Target(bad, bad_protocol or protocol, bad_model or model, bad_key or key),
    )
    asking = asking_of(
        prompts=prompts,
        sampling=sampling,
        symptoms=symptoms,
        looks=looks,
        max_tokens=max_tokens,
        concurrency=concurrency,
        timeout=timeout,
        template=template,
    )
    conclude(lambda: compare_targets(*targets, asking, say), as_json=as_json)
