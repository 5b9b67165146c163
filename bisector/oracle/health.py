"""What is plainly broken, with no good end to compare with."""

from collections.abc import Sequence
from dataclasses import dataclass

from bisector.oracle.examples import examples
from bisector.oracle.judging import judge, tally
from bisector.oracle.symptoms.registry import DETECTORS
from bisector.records.finding import Example
from bisector.records.sample import Replies
from bisector.records.symptom import Criterion, Symptom, Tally


@dataclass(frozen=True)
class Broken:
    symptom: Symptom
    tally: Tally
    examples: tuple[Example, ...]


def plainly_broken(replies: Replies, symptoms: Sequence[Symptom] = ()) -> tuple[Broken, ...]:
    """The symptoms that at least one reply shows beyond doubt, the most telling first.

    A wrong answer is not broken, since every model gives some, unless `symptoms` asks for it.
    """
    found = []
    for symptom, detector in DETECTORS.items():
        limit = detector.broken_above
        if symptom is Symptom.ACCURACY and symptom in symptoms:
            limit = 0.0
        if limit is None or (symptoms and symptom not in symptoms):
            continue
        criterion = Criterion(symptom=symptom, limit=limit)
        counted = tally(judge(criterion, replies))
        if counted.shown and detector.is_credible((replies,)):
            found.append(Broken(symptom, counted, examples(criterion, (), (replies,))))
    return tuple(found)
