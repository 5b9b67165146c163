"""Phase 4: clean builds of both sides of a change, on one machine, with prompts not used before."""

import math
from dataclasses import dataclass, replace
from functools import partial

from bisector.investigation.gauge import WHOLE_START, Gauge, shown_in
from bisector.investigation.lab import Lab, Order
from bisector.investigation.memo import remembered
from bisector.investigation.narrow import Span
from bisector.investigation.prompting import joined, prompt_plan, take
from bisector.investigation.signals import Broken, together
from bisector.investigation.survey import Survey
from bisector.oracle.judging import with_references
from bisector.records.action import Phase
from bisector.records.fact import Tried
from bisector.records.finding import Proof
from bisector.records.sample import Prompt
from bisector.records.stack import Stack

# With fewer starts a side, a fault decided at start could pass for a steady one and convict a later
# commit. Three faulty starts beside three healthy ones come by chance once in 64 times at most.
FEWEST_ROUNDS, MOST_ROUNDS = 3, 60
FEWEST_PROMPTS, MOST_PROMPTS = 4, 96
# Verification gives up when its own trials put the change below this chance.
REFUTED = 0.03
# After so many rounds of the very same replies to the same prompts, more would teach nothing.
MOST_SAME_ROUNDS = 20


@dataclass(frozen=True)
class Verification:
    confidence: float
    survey: Survey
    """With the verification's trials."""
    witness: Gauge
    """Counts those trials without the prompts that were picked for showing the symptom."""
    good: tuple[Tried, ...] = ()
    bad: tuple[Tried, ...] = ()
    proof: Proof | None = None
    """Set once it has passed."""

    def points_elsewhere(self, span: Span) -> bool:
        """Whether its trials moved the probability to other candidates, as when `paths` hid one."""
        return self.survey.posterior.confidence(span.good, span.bad) < 0.5


def verify(lab: Lab, span: Span, series: str) -> Verification:
    lab.enter(Phase.VERIFY)
    gauge, line = span.survey.gauge, span.survey.line
    good, bad = line.stack(span.good).cleaned(), line.stack(span.bad).cleaned()
    state = Verification(0.0, span.survey, _witness(lab, gauge))
    try:
        together(partial(lab.build, good), partial(lab.build, bad))
        for number in range(MOST_ROUNDS):
            state = _round(lab, span, series, state, (good, bad), number)
            if _is_over(lab, span, state):
                break
    except Broken:
        return state
    if state.confidence < lab.job.search.confidence:
        return state
    return replace(state, proof=_proof(state.witness, state.good, state.bad))


def _round(
    lab: Lab, span: Span, series: str, state: Verification, pair: tuple[Stack, Stack], number: int
) -> Verification:
    gauge, witness = span.survey.gauge, state.witness
    worker = state.bad[-1].worker if state.bad else None
    bad = lab.trial(
        series, pair[1], lambda: replace(_order(lab, gauge, number), worker=worker), number
    )
    same = Order(bad.action.prompts, bad.action.score_runs, worker=bad.worker)
    good = lab.trial(series, pair[0], lambda: same, number)
    if good.worker != bad.worker:
        return state
    if gauge.criterion.paired and gauge.has_text_prompts and _fresh(gauge, bad):
        good_end = gauge.good[0].action.stack
        reference = lab.trial(f"{series}/reference/{number}", good_end, lambda: same)
        witness = _with_reference(witness, reference)
    goods, bads = (*state.good, good), (*state.bad, bad)
    survey = state.survey.plus([good, bad])
    # Narrowing may lean on prompts that were picked, or asked at many versions. This does not.
    counter = gauge if gauge.plain else witness
    rates = counter.rates.with_starts_of(span.survey.posterior.rates)
    step = rates.chance_of_step(counter.observations(goods), counter.observations(bads))
    confidence = min(survey.posterior.confidence(span.good, span.bad), step)
    if _lacks_fresh_prompts(lab, gauge):
        confidence = min(confidence, 1 - gauge.p_value)
    return Verification(confidence, survey, witness, goods, bads)


def _is_over(lab: Lab, span: Span, state: Verification) -> bool:
    if not state.bad:
        return False
    if state.confidence >= lab.job.search.confidence:
        return len(state.bad) >= FEWEST_ROUNDS
    stalled = any(seen.starts >= MOST_SAME_ROUNDS for seen in state.witness.observations(state.bad))
    return stalled or state.confidence < REFUTED or state.points_elsewhere(span)


def _order(lab: Lab, gauge: Gauge, number: int) -> Order:
    if gauge.symptom in WHOLE_START or not gauge.pool:
        return Order(gauge.pool, gauge.score_runs)
    focus = take(gauge.focus, _batch(lab, gauge), after=number * _batch(lab, gauge))
    batch = _batch(lab, gauge if gauge.plain else gauge.unfocused or gauge)
    asked = lab.ledger.asked()
    fresh = take([prompt for prompt in gauge.held_back if prompt.id not in asked], batch)
    if _lacks_fresh_prompts(lab, gauge):
        # All of the pool, so that none is picked, and the suite in case it shows the symptom too.
        suite = [p for p in prompt_plan(lab.job).held_back if p.id not in asked and not p.group]
        pool = take(gauge.pool, MOST_PROMPTS, after=number * MOST_PROMPTS)
        return Order(joined(focus, pool, fresh, take(suite, 2 * FEWEST_PROMPTS)))
    spare = () if gauge.focus else take(gauge.pool, batch - len(fresh), after=number * batch)
    return Order(joined(focus, fresh, spare))


def _batch(lab: Lab, gauge: Gauge) -> int:
    """So many that the fewest rounds are likely to be enough."""
    confidence = lab.job.search.confidence
    nats = math.log(confidence / (1 - confidence)) + 2
    wanted = math.ceil(nats / gauge.rates.nats_per_sample / FEWEST_ROUNDS)
    return min(max(wanted, FEWEST_PROMPTS if gauge.has_text_prompts else 1), MOST_PROMPTS)


def _lacks_fresh_prompts(lab: Lab, gauge: Gauge) -> bool:
    """Whether replies are deterministic, and too few prompts of the right kind were held back."""
    if gauge.plain or not (gauge.deterministic or gauge.focus):
        return False
    return len(gauge.held_back) < FEWEST_ROUNDS * _batch(lab, gauge.unfocused or gauge)


def _witness(lab: Lab, gauge: Gauge) -> Gauge:
    if gauge.unfocused is None:
        return gauge
    return (
        gauge.unfocused
        if _lacks_fresh_prompts(lab, gauge)
        else _without_focus(gauge.unfocused, gauge)
    )


@remembered(256)
def _without_focus(unfocused: Gauge, focused: Gauge) -> Gauge:
    """The rates stay those of all prompts: only later trials were given picked ones."""
    return replace(unfocused, picked=frozenset(prompt.id for prompt in focused.focus))


def _fresh(gauge: Gauge, trial: Tried) -> list[Prompt]:
    known = {prompt.id for prompt in (*gauge.pool, *gauge.focus)}
    return [prompt for prompt in trial.action.prompts if prompt.id not in known]


def _proof(witness: Gauge, good: tuple[Tried, ...], bad: tuple[Tried, ...]) -> Proof:
    if not witness.has_text_prompts:
        return Proof.FRESH_START
    fresh = {prompt.id for trial in bad for prompt in _fresh(witness, trial)}
    before, after = (
        sum(
            shown
            for t in side
            for key, shown in shown_in(witness.criterion, t).items()
            if key in fresh
        )
        for side in (good, bad)
    )
    return Proof.FRESH_PROMPTS if after > before else Proof.FRESH_START


@remembered(256)
def _with_reference(witness: Gauge, reference: Tried) -> Gauge:
    return replace(
        witness, criterion=with_references(witness.criterion, [reference.outcome.replies])
    )
