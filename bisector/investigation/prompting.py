"""Which prompts a job has to work with, and cutting them into trials."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from bisector.investigation.memo import remembered
from bisector.job.job import Job
from bisector.job.models import ProtocolName
from bisector.oracle.grouping import groups
from bisector.oracle.plan import PromptPlan, plan_prompts
from bisector.records.sample import Prompt, PromptKind
from bisector.records.symptom import Symptom

# A script can take minutes, and a steady fault shows in two runs.
RUNS_PER_LOOK = (2, 6, 24, 64, 160)
# Where the prompts are not ours to choose, a look is one more start of each end.
LOOKS_WITHOUT_PROMPTS = 3


@remembered(256)
def prompt_plan(job: Job) -> PromptPlan:
    protocol = job.serve.protocol
    if protocol is ProtocolName.TRANSCRIPT or job.oracle.symptoms == (Symptom.SCORE,):
        return PromptPlan(looks=((),) * LOOKS_WITHOUT_PROMPTS, held_back=())
    if protocol is ProtocolName.EXIT_CODE:
        looks = tuple(
            tuple(Prompt(id=f"run-{number}", kind=PromptKind.RUN) for number in range(first, end))
            for first, end in pairwise(accumulate(RUNS_PER_LOOK, initial=0))
        )
        return PromptPlan(looks=looks, held_back=())
    chat = protocol is ProtocolName.OPENAI_CHAT or "template" in job.probe
    return plan_prompts(job.prompts, chat=chat, symptoms=job.oracle.symptoms)


def take(prompts: Sequence[Prompt], count: int, after: int = 0) -> tuple[Prompt, ...]:
    """At least `count` prompts in whole groups, passing over `after` and going round if need be."""
    units = groups(prompts)
    after %= max(len(prompts), 1)
    first = sum(end <= after for end in accumulate(map(len, units)))
    taken: list[Prompt] = []
    for unit in [*units[first:], *units[:first]]:
        if len(taken) >= count:
            break
        taken += unit
    return tuple(taken)


def joined(*parts: Sequence[Prompt]) -> tuple[Prompt, ...]:
    """A trial asks no prompt twice, and a group that overlaps an earlier part is left out whole."""
    prompts: dict[str, Prompt] = {}
    for unit in (unit for part in parts for unit in groups(part)):
        if not any(prompt.id in prompts for prompt in unit):
            prompts |= {prompt.id: prompt for prompt in unit}
    return tuple(prompts.values())
