"""An assessment as the JSON of `--json`."""

from typing import Any

from bisector.checking.assessment import Assessment, Seen, Side
from bisector.oracle.intervals import interval
from bisector.records.finding import Example
from bisector.records.sample import Sample
from bisector.records.symptom import Tally

Document = dict[str, Any]
SCHEMA = 1


def assessment_document(assessment: Assessment) -> Document:
    good, bad = assessment.good, assessment.bad
    document = {
        "schema": SCHEMA,
        "healthy": assessment.healthy,
        "symptoms": [_seen(seen) for seen in assessment.symptoms],
        "sampling": good.sampling if good and bad.sampling is None else bad.sampling,
    }
    if good is None:
        return document | {"target": _side(bad)}
    return document | {
        "good": _side(good),
        "bad": _side(bad),
        "shared_symptoms": [_seen(seen) for seen in assessment.shared],
        "detectable": assessment.detectable,
        "notes": assessment.notes,
    }


def failure_document(reason: str) -> Document:
    return {"schema": SCHEMA, "healthy": None, "symptoms": [], "error": reason}


def _side(side: Side) -> Document:
    return {
        "name": side.name,
        "protocol": side.protocol,
        "model": side.model,
        "max_tokens": side.max_tokens,
        "samples": side.samples,
        "refused": len(side.refused),
    }


def _seen(seen: Seen) -> Document:
    good = _rate(seen.good, "good_") if seen.good else {}
    shown = [_example(example) for example in seen.examples]
    return {"symptom": seen.symptom, **_rate(seen.bad, ""), **good, "examples": shown}


def _rate(tally: Tally, prefix: str) -> Document:
    fields = {"rate": tally.rate, "interval": interval(tally), **tally.model_dump()}
    return {prefix + name: value for name, value in fields.items()}


def _example(example: Example) -> Document:
    reading = example.reading
    samples = {"bad": example.bad, "good": example.good, "source": example.source}
    return {
        "note": reading.note,
        "span": reading.span,
        "span_in": "reasoning" if reading.in_reasoning else "text",
        **{name: _sample(sample) for name, sample in samples.items() if sample},
    }


def _sample(sample: Sample) -> Document:
    fields = {"reasoning", "finish_reason", "error", "batch", "user"}
    rest = sample.model_dump(include=fields, exclude_defaults=True)
    return {"prompt": sample.prompt.text, "text": sample.text, **rest}
