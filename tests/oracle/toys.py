"""Toy servers: functions from a prompt to a reply, asked the built-in prompts."""

import random

from bisector.job.models import Oracle
from bisector.oracle.calibration import compare_ends
from bisector.oracle.health import plainly_broken
from bisector.oracle.plan import plan_prompts
from bisector.records.sample import Prompt, Replies, Sample

SENTENCES = (
    "The river runs past the old mill and into the sea.",
    "A small dog was sleeping under the kitchen table.",
    "We walked to the station because the bus was late.",
    "She keeps her letters in a box on the top shelf.",
    "It is often colder in the hills than on the coast.",
    "The children planted a row of beans in the garden.",
    "He has been learning to play the violin for a year.",
    "They closed the road while the bridge was repaired.",
)
LOOKS = plan_prompts((), chat=True).looks
ALPHA = 0.01 / 6


def canned(prompt, salt=""):
    """Ignores what the prompt means."""
    return " ".join(random.Random(salt + prompt.text).sample(SENTENCES, 2))


def knowing(prompt):
    return f"I believe that the answer is {prompt.expect[0]}." if prompt.expect else canned(prompt)


def sample(prompt, reply):
    """`reply` is the text, or the fields of the sample."""
    fields = {"text": reply} if isinstance(reply, str) else reply
    return Sample(**{"prompt": prompt, "finish_reason": "stop", "max_tokens": 64, **fields})


def ask(server, prompts):
    return Replies(samples=tuple(sample(prompt, server(prompt)) for prompt in prompts))


def numbered(count, **fields):
    return [Prompt(id=f"p{n}", text=f"Prompt number {n}.", **fields) for n in range(count)]


def compared(good, bad, alpha=ALPHA, **oracle):
    starts = ([end] if isinstance(end, Replies) else end for end in (good, bad))
    return compare_ends(*starts, Oracle(**oracle), alpha)


def symptoms(comparison):
    return [separation.criterion.symptom for separation in comparison.separations]


def confirm(start_good, start_bad, **oracle):
    """Look by look, on a fresh server each time, until something separates the ends."""
    good, bad = [], []
    for look in LOOKS:
        good.append(ask(start_good(), look))
        bad.append(ask(start_bad(), look))
        comparison = compared(good, bad, **oracle)
        if comparison.separations:
            break
    return comparison


def broken_in(reply, prompt="Tell me something."):
    replies = Replies(samples=(sample(Prompt(id="only", text=prompt), reply),))
    return [found.symptom for found in plainly_broken(replies)]
