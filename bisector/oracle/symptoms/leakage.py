"""Another request's content in a reply."""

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
from bisector.oracle.masking import is_unreadable
from bisector.records.sample import Replies
from bisector.records.symptom import Symptom

MARKER = 1.0


def _observe(replies: Replies, _references: References | None) -> Iterator[Observation]:
    samples = replies.samples
    markers = {s.prompt.marker: i for i, s in enumerate(samples) if s.prompt.marker}
    for index, sample in enumerate(samples):
        if len(samples) < 2 or not is_text_reply(sample) or is_unreadable(sample):
            continue
        sign = CLEAN
        for marker, source in markers.items():
            at = sample.text.find(marker)
            if at >= 0 and marker not in sample.prompt.text:
                span = (at, at + len(marker))
                sign = Sign(MARKER, span, f'holds "{marker}"', source=source, plain=True)
        yield index, sign


DETECTOR = Detector(Symptom.LEAKAGE, _observe, fixed(Level(0.95)), broken_above=0.95)
