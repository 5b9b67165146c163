"""Whether one stack shows a symptom."""

from dataclasses import dataclass
from functools import partial

from bisector.investigation.gauge import Gauge
from bisector.investigation.lab import TRIES, Lab
from bisector.investigation.signals import Broken
from bisector.records.fact import Tried
from bisector.records.stack import Stack
from bisector.search.rates import Rates

# One start settles a steady fault at this doubt. A wrong call costs builds but gives no wrong name,
# since verification does not lean on it.
DOUBT = 0.02
MOST_STARTS = 30


@dataclass(frozen=True)
class Judgement:
    shown: bool | None
    """None if the stack cannot be judged."""
    trials: tuple[Tried, ...]


def judged(lab: Lab, gauge: Gauge, stack: Stack, rates: Rates | None = None) -> Judgement:
    """By the ends' rates, unless a search has learned better ones."""
    if lab.is_skipped(stack):
        return Judgement(None, ())
    rates = rates or gauge.rates
    series = f"judge/{gauge.name}"
    trials: tuple[Tried, ...] = ()
    chance = 0.5
    while DOUBT < chance < 1 - DOUBT and len(trials) < MOST_STARTS:
        order = partial(gauge.order, trials, rates, gauge.prices(lab), chance)
        try:
            trials = (*trials, lab.trial(series, stack, order, len(trials)))
        except Broken:
            return Judgement(None, trials)
        seen = gauge.observations(trials)
        if not seen and len(trials) >= TRIES:
            return Judgement(None, trials)
        before, chance = chance, rates.chance_of_bad(seen)
        if any(each.starts > TRIES for each in seen) and abs(chance - before) < DOUBT / 10:
            break  # The same replies again, which teach nothing.
    return Judgement(chance > 0.5, trials)


def is_like_new(lab: Lab, gauge: Gauge, stack: Stack) -> bool | None:
    """Whether a stack behaves as the newer end does: badly, or with `--find-fix` well."""
    shown = judged(lab, gauge, stack).shown
    return None if shown is None else shown != lab.job.find_fix
