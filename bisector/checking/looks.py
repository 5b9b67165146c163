"""Which prompts an endpoint is asked, and in how many goes."""

from bisector.checking.targets import Asking
from bisector.oracle.plan import plan_prompts
from bisector.records.sample import Prompt, PromptKind

Look = tuple[Prompt, ...]


def looks_for(asking: Asking, *, chat: bool, top_up: bool) -> tuple[Look, ...]:
    """All of the user's prompts at once, since nothing has to be held back; then the suite."""
    if asking.prompts and not top_up:
        return (asking.prompts,)
    plan = plan_prompts(asking.prompts, chat=chat, symptoms=asking.symptoms)
    suite = [look for look in plan.looks if look[0].kind is not PromptKind.OWN]
    return tuple(filter(None, (asking.prompts, *suite)))[: asking.looks]
