"""Finding a good end for the components that say `good = "auto"`."""

from dataclasses import replace
from functools import partial

from bisector.investigation.confirm import confirm
from bisector.investigation.lab import Lab
from bisector.investigation.question import Question
from bisector.investigation.signals import Broken, Stop, together
from bisector.records.result import Verdict
from bisector.records.stack import Version


def with_good_end(lab: Lab, question: Question) -> Question:
    """The first version that is clearly better, in steps that double; else the oldest that runs."""
    names = [name for name, component in lab.job.components.items() if component.good == "auto"]
    if not names:
        return question
    lab.build(question.bad)
    bad = question.bad.versions
    histories = together(*(partial(lab.history, n, bad[n].kind, None, bad[n].id) for n in names))
    furthest = max(len(history.ids) - 1 for history in histories)

    def back(step: int) -> Question:
        versions = {
            name: Version(kind=bad[name].kind, id=history.ids[-min(step + 1, len(history.ids))])
            for name, history in zip(names, histories, strict=True)
        }
        return replace(question, good=question.good.moved(versions))

    alike, broken, step = 0, furthest + 1, min(1, furthest)
    while alike < step < broken:
        is_better = _is_better(lab, back(step))
        if is_better:
            return back(step)
        if is_better is not None:
            alike = step
        elif step == furthest or broken <= furthest:
            broken = step
        # A history often opens with commits that do not build, so from there it is halved.
        step = min(2 * step, furthest) if broken > furthest else (alike + broken) // 2
    if not alike:
        summary = f"No version before the bad end ({question.bad}) runs, so there is no good end."
        raise Stop(Verdict.INCONCLUSIVE, summary, (), "Name a `good` revision that runs.")
    return back(alike)


def _is_better(lab: Lab, question: Question) -> bool | None:
    """None if the older stack cannot be tried."""
    if lab.is_skipped(question.good):
        return None
    try:
        return confirm(lab, question, thorough=False).gauge is not None
    except Broken as broken:
        if broken.stack == question.bad:
            raise
        return None
