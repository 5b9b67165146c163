"""Phase 1: which symptom, if any, separates two stacks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from bisector.investigation.gauge import Gauge
from bisector.investigation.lab import TRIES, Lab, Order
from bisector.investigation.ledger import measured_prices, replies_of
from bisector.investigation.memo import remembered
from bisector.investigation.prompting import prompt_plan, take
from bisector.investigation.question import Question
from bisector.investigation.repeat import Sighting, repeated
from bisector.investigation.signals import Broken, together
from bisector.job.job import Job
from bisector.oracle.calibration import Comparison, Separation, compare_ends
from bisector.records.fact import Tried
from bisector.records.sample import Prompt, PromptKind
from bisector.records.stack import Stack
from bisector.records.symptom import Symptom
from bisector.search.choice import Prices

# The fewest from which the noise of a score can be told.
SCORE_RUNS = 3
SCORED_LOOKS = 3
# Each further start of the bad end asks this many prompts: enough to be significant on their own.
PROMPTS_PER_START = 24
# A look that is not owed is still taken if it costs less than a build, or than this.
CHEAP_SECONDS = 10.0
# A script that has always passed is run at least this often at each end, however slow it is.
FEWEST_RUNS = 32


@dataclass(frozen=True)
class Confirmation:
    comparison: Comparison
    good: tuple[Tried, ...]
    bad: tuple[Tried, ...]
    gauge: Gauge | None = None
    dismissed: tuple[Symptom, ...] = ()
    """Separated the ends once, and not on fresh starts."""


def confirm(lab: Lab, question: Question, *, thorough: bool) -> Confirmation:
    """Widen while the ends look alike. Only a thorough search may end in `no-regression`."""
    dismissed: dict[tuple[Symptom, bool], None] = {}
    for look in _looks(lab, question, thorough):
        for separation in look.comparison.separations:
            kind = separation.criterion.symptom, separation.plain
            if kind in dismissed or kind[0] in question.ignoring:
                continue
            sighting = _sighting(question.key, separation, lab.job, look.good, look.bad)
            if gauge := repeated(lab, question, sighting):
                return replace(look, gauge=gauge)
            dismissed[kind] = None
    return replace(look, dismissed=tuple(dict.fromkeys(symptom for symptom, _ in dismissed)))


def _looks(lab: Lab, question: Question, thorough: bool) -> Iterator[Confirmation]:
    job, plan = lab.job, prompt_plan(lab.job)
    own = tuple(prompt for prompt in plan.held_back if prompt.kind is PromptKind.OWN)
    # The last look is for a fault that only one of the user's held-back prompts shows.
    looks = [*plan.looks, own] if own and thorough else plan.looks
    alpha = (1 - job.search.confidence) / (len(plan.looks) + 2)
    look = None
    for number, prompts in enumerate(looks):
        if look and not _is_worth(lab, question, look, prompts, thorough):
            continue
        order = Order(prompts, _score_runs(job) if number < SCORED_LOOKS else 0)
        sample = partial(_sampled, lab, f"look/{number}", order, is_first=look is None)
        good, bad = together(
            partial(sample, question.good, may_crash=False), partial(sample, question.bad)
        )
        goods, bads = ((*look.good, good), (*look.bad, bad)) if look else ((good,), (bad,))
        look = Confirmation(_compared(job, goods, bads, alpha), goods, bads)
        yield look
    if look and thorough and not _is_runs(looks[0]):
        yield from _more_starts(lab, question, look, alpha / (2 * job.search.min_starts))


def _more_starts(
    lab: Lab, question: Question, look: Confirmation, alpha: float
) -> Iterator[Confirmation]:
    """Some faults are decided once per start, so each start is compared on its own."""
    prompts = [prompt for trial in look.bad[:2] for prompt in trial.action.prompts]
    order = Order(take(prompts, PROMPTS_PER_START), 0 if prompts else _score_runs(lab.job))
    # Beyond `min_starts`, as many again while they cost less than one build: that is the cheapest
    # way to catch a fault that hides in most starts.
    prices, fewest = _first_prices(lab, question, look), lab.job.search.min_starts
    spare = min(fewest, int(prices.build / (prices.start + prices.sample * len(order.prompts))))
    for number in range(fewest + spare - len(look.bad)):
        trial = lab.trial("start", question.bad, lambda: order, number)
        look = replace(look, bad=(*look.bad, trial))
        alone = _compared(lab.job, look.good, (trial,), alpha)
        yield replace(look, comparison=alone) if alone.separations else look
    yield look


def _is_worth(
    lab: Lab, question: Question, look: Confirmation, prompts: tuple[Prompt, ...], thorough: bool
) -> bool:
    samples = [sample for trial in look.good for sample in trial.outcome.replies.samples]
    is_built_in = bool(prompts) and prompts[0].kind not in (PromptKind.OWN, PromptKind.RUN)
    if is_built_in and not any(sample.text or sample.reasoning for sample in samples):
        return False  # A model that writes no text has no use for the suite.
    if look.comparison.promising or len(look.good) < question.looks:
        return True
    prices = _first_prices(lab, question, look)
    seconds = 2 * (prices.start + prices.sample * len(prompts))
    is_cheap = seconds < max(prices.build, CHEAP_SECONDS)
    if not thorough:
        return is_cheap and len(look.good) == 1
    if not _is_runs(prompts) or any(sample.exit_code for sample in samples):
        return True
    return is_cheap or len(samples) < max(FEWEST_RUNS, lab.job.search.min_starts)


def _first_prices(lab: Lab, question: Question, look: Confirmation) -> Prices:
    """From the first look alone, so that a replay comes to the same choices."""
    return measured_prices(lab.ledger.builds_of(question.bad), [look.good[0], look.bad[0]])


def _sampled(
    lab: Lab, series: str, order: Order, stack: Stack, *, is_first: bool, may_crash: bool = True
) -> Tried:
    """An end that answers none of the first prompts does not run, unless that is its symptom."""
    for number in range(TRIES):
        trial = lab.trial(series, stack, lambda: order, number)
        replies = trial.outcome.replies
        answered = replies.scores or any(sample.error is None for sample in replies.samples)
        crashed = replies.crash or any(not sample.refused for sample in replies.samples)
        if answered or not is_first or (crashed and may_crash):
            return trial
    errors = (sample.error for sample in replies.samples)
    raise Broken(stack, replies.crash or next(errors, None) or "it gave no replies")


def _is_runs(prompts: tuple[Prompt, ...]) -> bool:
    return bool(prompts) and prompts[0].kind is PromptKind.RUN


def _score_runs(job: Job) -> int:
    wanted = Symptom.SCORE in job.oracle.symptoms or not job.oracle.symptoms
    return SCORE_RUNS if job.oracle.command and wanted else 0


@remembered(2048)
def _compared(
    job: Job, good: tuple[Tried, ...], bad: tuple[Tried, ...], alpha: float
) -> Comparison:
    return compare_ends(replies_of(good), replies_of(bad), job.oracle, alpha)


@remembered(256)
def _sighting(
    key: str, separation: Separation, job: Job, good: tuple[Tried, ...], bad: tuple[Tried, ...]
) -> Sighting:
    name = f"{key}/{separation.criterion.symptom}/{len(bad)}"
    return Sighting(name, separation, prompt_plan(job), good, bad)
