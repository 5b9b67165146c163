"""Finding a good end for the components that say `good = "auto"`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from bisector.investigation.confirm import confirm
from bisector.investigation.lab import Lab
from bisector.investigation.question import Question
from bisector.investigation.signals import Broken, together
from bisector.records.stack import Version


def with_good_end(lab: Lab, question: Question) -> Question:
    """The first version that is clearly better, in steps that double; else the oldest that runs."""
    names = [name for name, component in lab.job.components.items() if component.good == "auto"]
    if not names:
        return question
    lab.build(question.bad)
    bad = question.bad.versions
    histories = together(*(partial(lab.history, n, bad[n].kind, None, bad[n].id) for n in names))
    oldest, step = question, 1
    while step < 2 * max(len(history.ids) - 1 for history in histories):
        versions = {
            name: Version(kind=bad[name].kind, id=history.ids[-min(step + 1, len(history.ids))])
            for name, history in zip(names, histories, strict=True)
        }
        candidate = replace(question, good=question.good.moved(versions))
        skipped = any(v.id in lab.resolved(name).skip for name, v in versions.items())
        with suppress(Broken):
            if not skipped and confirm(lab, candidate, thorough=False).gauge:
                return candidate
            oldest = oldest if skipped else candidate
        step *= 2
    return oldest
