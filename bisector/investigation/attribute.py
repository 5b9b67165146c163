"""Phase 2: which suspects carry a symptom, alone or only together."""

from collections.abc import Iterable
from functools import partial

from bisector.investigation.courses import extended, history_of, line_of
from bisector.investigation.gauge import Gauge
from bisector.investigation.judging import is_like_new, judged
from bisector.investigation.lab import Lab
from bisector.investigation.line import Line, Slot
from bisector.investigation.question import Question
from bisector.investigation.signals import Untraceable, together
from bisector.records.action import Phase
from bisector.records.fact import History
from bisector.records.finding import Swap
from bisector.records.result import Progress
from bisector.records.stack import Stack
from bisector.records.symptom import Symptom
from bisector.search.attribution import Group, carriers


def attribute(lab: Lab, gauge: Gauge, question: Question, *, heed_moves_with: bool) -> list[Line]:
    """A line for each suspect, or group that cannot be mixed, that the symptom needs."""
    lab.progress = Progress(phase=Phase.ATTRIBUTE, symptom=gauge.symptom)
    names = question.suspects

    def mix(changed: Iterable[int]) -> Stack:
        """Patches belong to the bad end, and do nothing to a version that they are not for."""
        new = {names[index] for index in changed}
        ends = {name: question.new if name in new else question.old for name in names}
        return question.bad.cleaned(False).moved({n: end.versions[n] for n, end in ends.items()})

    def swap(changed: Group) -> bool | None:
        stack = mix(changed)
        judgement = judged(lab, gauge, stack)
        at_bad = tuple(n for n in names if stack.versions[n] == question.bad.versions[n])
        lab.swaps[stack.key] = Swap(
            at_bad=at_bad,
            at_good=tuple(name for name in names if name not in at_bad),
            shown=judgement.shown,
            tally=gauge.tally(judgement.trials),
            trials=tuple(trial.action.id for trial in judgement.trials),
        )
        # Versions that do not fit together crash too, and then both ways round.
        others = set(range(len(names))) - changed
        suspicious = gauge.symptom is Symptom.CRASH and judgement.shown
        if suspicious and judged(lab, gauge, mix(others)).shown:
            return None
        return is_like_new(lab, gauge, stack)

    changed, blamed = carriers(_groups(lab, names, heed_moves_with), swap)
    return [
        _line(lab, gauge, question, mix(changed), [names[index] for index in sorted(group)])
        for group in blamed
    ]


def _groups(lab: Lab, names: list[str], heed_moves_with: bool) -> list[Group]:
    groups = [{name} for name in names]
    for name, component in lab.job.components.items():
        if heed_moves_with and component.moves_with:
            pair = {name, component.moves_with}
            tied = pair.union(*(group for group in groups if group & pair))
            groups = [tied, *(group for group in groups if not group & pair)]
    indices = (frozenset(i for i, name in enumerate(names) if name in group) for group in groups)
    return sorted(filter(None, indices), key=min)


def _line(lab: Lab, gauge: Gauge, question: Question, base: Stack, names: list[str]) -> Line:
    slots = [Slot(name, question.new.versions[name].kind) for name in names]
    load = partial(_history, lab, gauge, question, base, alone=len(slots) == 1)
    histories = together(*(partial(load, slot) for slot in slots))
    return line_of(lab, base, dict(zip(slots, histories, strict=True)))


def _history(
    lab: Lab, gauge: Gauge, question: Question, base: Stack, slot: Slot, *, alone: bool
) -> History:
    old, new = (end.versions[slot.suspect] for end in (question.old, question.new))
    history = history_of(lab, slot, old.id, new.id)
    if history.failure or len(history.ids) < 2:
        summary = f"{slot.name} has no history that leads from {old.short} to {new.short}."
        raise Untraceable(summary, filter(None, [history.failure]))
    if history.ids[0] == old.id:
        return history
    # The older end is on a side branch, so the search starts where that branch left.
    at_fork = is_like_new(lab, gauge, slot.put(base, history.ids[0])) if alone else None
    if at_fork:
        raise differs_on_side_branch(slot, history.ids[0], old.id, question.find_fix)
    return history if at_fork is False else extended(history, (old.id,), ())


def differs_on_side_branch(slot: Slot, fork: str, old: str, find_fix: bool) -> Untraceable:
    how = "" if find_fix else ", as `bad` and `good`, with `--find-fix`"
    return Untraceable(
        f"{slot.name} already behaves like the newer end at the merge base {slot.short(fork)}:"
        f" what differs is a change on the branch that leads to {slot.short(old)}.",
        (),
        f"To find that change, run the job between `{fork}` and `{old}`{how}.",
    )
