"""Noticing that the files of an earlier build misled the search."""

from bisector.investigation.lab import Lab
from bisector.investigation.narrow import Span
from bisector.investigation.verify import Verification


def misled_by_leftovers(lab: Lab, span: Span, verification: Verification) -> bool:
    """Whether a side behaves otherwise, or does not run, now that its build is clean."""
    line, gauge = span.survey.line, span.survey.gauge
    if line.base.clean:
        return False
    sides = [(span.good, verification.good, False), (span.bad, verification.bad, True)]
    for position, trials, expected in sides:
        stack = line.stack(position)
        incremental, clean = lab.ledger.built(stack), lab.ledger.built(stack.cleaned())
        if incremental and lab.obstacle(stack.cleaned()):
            return True
        if not (incremental and clean and trials):
            continue
        differs = clean.outcome.fingerprint != incremental.outcome.fingerprint
        if differs and (gauge.rates.chance_of_bad(gauge.observations(trials)) > 0.5) != expected:
            return True
    return False
