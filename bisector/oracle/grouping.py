"""Prompts that must be asked together."""

from collections.abc import Sequence

from bisector.records.sample import Prompt, PromptKind


def groups(prompts: Sequence[Prompt]) -> list[tuple[Prompt, ...]]:
    """The prompts in order, as units that must be asked whole."""
    units: list[list[Prompt]] = []
    for prompt in prompts:
        if prompt.group is not None and units and units[-1][0].group == prompt.group:
            units[-1].append(prompt)
        else:
            units.append([prompt])
    return [tuple(unit) for unit in units]


def regrouped(prompts: Sequence[Prompt], group: str) -> tuple[Prompt, ...]:
    """The prompts as one group that is asked one request after another."""
    return tuple(
        prompt.model_copy(
            update={
                "group": group,
                "kind": PromptKind.SHORT if prompt.kind is PromptKind.CONCURRENT else prompt.kind,
            }
        )
        for prompt in prompts
    )
