"""`bisector check`."""

from typing import Annotated

import typer

from bisector.cli import asking_options as options

# By the third look the built-in suite has asked every kind of prompt.
LOOKS = 3


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    target: Annotated[
        str, typer.Argument(help="A URL, a file of samples, a transcript, or a job (its bad end).")
    ],
    as_json: options.Json = False,
    protocol: options.Protocol = None,
    model: options.Model = None,
    key: options.Key = None,
    symptoms: options.Symptoms = None,
    prompts: options.Prompts = None,
    sampling: options.Sampling = None,
    max_tokens: options.MaxTokens = None,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = None,
    template: options.Template = None,
    looks: options.Looks = LOOKS,
) -> None:
    """Say whether replies are plainly broken. Exits 0 if not, 1 if so, 125 if there are none."""
    from bisector.checking.assessment import Assessment
    from bisector.checking.check import check_target
    from bisector.checking.targets import Target, asking_of
    from bisector.cli.assessing import conclude
    from bisector.cli.streams import say

    named = Target(target, protocol, model, key)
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

    def assess() -> Assessment:
        if not named.is_job:
            return check_target(named, asking, say)

        from bisector.checking.bad_end import check_job
        from bisector.cli.interrupts import cancelled_by_signals

        with cancelled_by_signals() as cancel:
            return check_job(named, asking, say, cancel)

    conclude(assess, as_json=as_json)
