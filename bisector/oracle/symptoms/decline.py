"""A prompt that gets a worse reply later in a server's life than it got at first."""

from collections.abc import Iterator

from bisector.oracle.detector import (
    CLEAN,
    Detector,
    Level,
    Observation,
    References,
    Sign,
    fixed,
    is_text_reply,
)
from bisector.oracle.symptoms import accuracy, encoding, gibberish, repetition, runaway, truncation
from bisector.records.sample import Replies, Sample
from bisector.records.symptom import Symptom

_FAULTS = (
    gibberish.sign_of,
    encoding.sign_of,
    repetition.sign_of,
    truncation.sign_of,
    accuracy.sign_of,
    runaway.sign_of,
)
# A wrong answer or a long one can be the luck of sampling, so they count for less than the rest.
_WEIGHTS = (1.0, 1.0, 1.0, 1.0, 0.5, 0.5)


def _worsening(sample: Sample, first: Sample) -> Sign:
    if sample.text == first.text and sample.reasoning == first.reasoning:
        return CLEAN
    worst = truncation.sign_beside(sample, first)
    worst = worst._replace(note="cut short") if worst.score else CLEAN
    for sign_of, weight in zip(_FAULTS, _WEIGHTS, strict=True):
        now, then = sign_of(sample), sign_of(first)
        if now is not None and then is not None and not then.masked:
            rise = weight * (now.score - then.score)
            if rise > worst.score:
                worst = now._replace(score=rise, masked=False)
    return worst


def _observe(replies: Replies, _references: References | None) -> Iterator[Observation]:
    samples = replies.samples
    firsts: dict[tuple[str, int | None], int] = {}
    for index, sample in enumerate(samples):
        if not sample.prompt.text or not is_text_reply(sample):
            continue
        first = firsts.setdefault((sample.prompt.text, sample.max_tokens), index)
        if first == index or (sample.batch is not None and sample.batch == samples[first].batch):
            continue
        sign = _worsening(sample, samples[first])
        if sign.score:
            note = f"worse than {index - first} requests earlier: {sign.note}"
            sign = sign._replace(note=note)
        yield index, sign._replace(source=first)


DETECTOR = Detector(Symptom.DECLINE, _observe, fixed(Level(0.65), Level(0.3)))
