"""Junk such as `!!!!`, or word salad."""

from bisector.oracle.detector import (
    Detector,
    Level,
    Sign,
    each_text_reply,
    fixed,
    in_text_or_reasoning,
)
from bisector.oracle.text.junk import junk
from bisector.records.sample import Sample
from bisector.records.symptom import Symptom


def sign_of(sample: Sample) -> Sign | None:
    if not sample.text.strip() and not sample.reasoning:
        return None
    return in_text_or_reasoning(junk, sample)


DETECTOR = Detector(
    Symptom.GIBBERISH, each_text_reply(sign_of), fixed(Level(0.95), Level(0.4)), broken_above=0.7
)
