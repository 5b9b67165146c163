"""Asking both ends again on fresh starts, to learn what kind of fault separates them."""

import math
from dataclasses import dataclass, replace
from functools import partial

from bisector.investigation.gauge import WHOLE_START, Gauge, Shown, agree, shown_in
from bisector.investigation.lab import Lab, Order
from bisector.investigation.memo import remembered
from bisector.investigation.prompting import joined, take
from bisector.investigation.question import Question
from bisector.investigation.signals import together
from bisector.oracle.calibration import Separation
from bisector.oracle.plan import PromptPlan
from bisector.records.fact import Tried
from bisector.records.sample import PromptKind
from bisector.search.rates import Rates

# Enough for a symptom that sticks to its prompts to stand out from one that strikes at random.
FIRST_PROMPTS = 8
MOST_FOCUS, MORE_PROMPTS = 48, 32
# Chances that the ends differ, at which the symptom is kept or dismissed. Verification is still to
# come, so keeping need not be sure.
KEEP, DISMISS = 0.95, 0.2
# A fault in 3 starts of 10 stays away for 18 once in 600 times.
MOST_STARTS, MOST_QUIET_STARTS = 40, 18
# How unlikely it must be, for a fault that strikes at random, to hit the same prompts again.
STICKS = 0.005


@dataclass(frozen=True, eq=False)
class Sighting:
    """A symptom that separated the ends in the looks so far."""

    name: str
    separation: Separation
    plan: PromptPlan
    good: tuple[Tried, ...]
    bad: tuple[Tried, ...]


def repeated(lab: Lab, question: Question, sighting: Sighting) -> Gauge | None:
    """None if the symptom does not come back, or the good end turns out to have it too."""
    good: tuple[Tried, ...] = ()
    bad: tuple[Tried, ...] = ()
    gauge, _ = _gauge(sighting, good, bad)
    for number in range(MOST_STARTS):
        order = partial(_order, sighting, gauge, number)
        again = partial(lab.trial, f"repeat/{sighting.name}", order=order, number=number)
        pair = together(partial(again, question.good), partial(again, question.bad))
        good, bad = (*good, pair[0]), (*bad, pair[1])
        gauge, chance = _gauge(sighting, good, bad)
        came_back = gauge.tally(bad).shown > 0
        if chance >= KEEP and came_back:
            return gauge
        if chance < DISMISS or (len(bad) >= MOST_QUIET_STARTS and not came_back):
            break
    return None


def _order(sighting: Sighting, gauge: Gauge, number: int) -> Order:
    if gauge.symptom in WHOLE_START or not gauge.pool:
        return Order(gauge.pool, gauge.score_runs)
    if not gauge.has_text_prompts:
        return Order(take(gauge.pool, min(2 << number, MORE_PROMPTS)))
    best = take(sighting.separation.prompts, FIRST_PROMPTS)
    if number == 0 or gauge.focus:
        return Order(best)
    enough = math.ceil(min(3 / gauge.rates.faulty, MORE_PROMPTS))
    return Order(joined(best, take(gauge.pool, enough, after=number * enough)))


@remembered(1024)
def _gauge(
    sighting: Sighting, good: tuple[Tried, ...], bad: tuple[Tried, ...]
) -> tuple[Gauge, float]:
    """With the chance that the ends differ, counted by starts as well as by samples."""
    separation, looks = sighting.separation, _from_looks(sighting)
    gauge = replace(looks, good=looks.good + good, bad=looks.bad + bad)
    if looks.symptom not in WHOLE_START and (looks.has_text_prompts or not looks.pool):
        first: Shown = {}
        for trial in looks.bad:
            first |= {
                key: shown or first.get(key, False) for key, shown in looks.shown(trial).items()
            }
        repeats = [looks.shown(trial) for trial in bad]
        same = [agree(first, shown) and any(shown.values()) for shown in repeats]
        # A plain fact is proved by happening again, so its repeats all count.
        deterministic = any(same) and not separation.plain
        gauge = replace(gauge, deterministic=deterministic)
        if separation.plain:
            sticks = bool(same) and all(same)
        else:
            sticks = any(same) or any(_sticks(first, shown) for shown in repeats)
        if sticks and looks.pool:
            unfocused = replace(looks, name=f"{looks.name}/any", deterministic=deterministic)
            gauge = replace(gauge, focus=take(separation.prompts, MOST_FOCUS), unfocused=unfocused)
    return gauge, Rates.learned().chance_of_step(*gauge.ends)


@remembered(256)
def _from_looks(sighting: Sighting) -> Gauge:
    separation, plan = sighting.separation, sighting.plan
    criterion = separation.criterion
    asked = {prompt.id: prompt for trial in sighting.bad for prompt in trial.action.prompts}
    showed = {key for t in sighting.bad for key, shown in shown_in(criterion, t).items() if shown}
    kinds = {prompt.kind for prompt in asked.values() if prompt.id in showed}
    # Without the good end's reply, a paired criterion has nothing to judge by.
    spare = () if criterion.paired else [prompt for look in plan.looks for prompt in look]
    if PromptKind.RUN not in kinds and not all(_writes_text(trial) for trial in sighting.good):
        spare = ()
    pool = tuple(p for p in joined(list(asked.values()), spare) if p.kind in kinds)
    return Gauge(
        name=sighting.name,
        criterion=criterion,
        plain=separation.plain,
        p_value=separation.p_value,
        good=sighting.good,
        bad=sighting.bad,
        pool=separation.prompts if asked and criterion.symptom in WHOLE_START else pool,
        held_back=tuple(p for p in plan.held_back if p.kind in kinds and p.id not in asked),
        left_out=frozenset(p.id for p in (*asked.values(), *plan.held_back) if p.kind not in kinds),
    )


def _writes_text(trial: Tried) -> bool:
    return any(sample.text for sample in trial.outcome.replies.samples)


def _sticks(first: Shown, repeat: Shown) -> bool:
    """Whether the prompts that showed the symptom do so again more often than the rest did."""
    again = [shown for key, shown in repeat.items() if first.get(key)]
    rate, count = sum(first.values()) / max(len(first), 1), len(again)
    tail = sum(
        math.comb(count, hits) * rate**hits * (1 - rate) ** (count - hits)
        for hits in range(sum(again), count + 1)
    )
    return tail < STICKS
