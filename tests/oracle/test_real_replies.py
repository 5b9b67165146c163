"""An excerpt of the SmolLM2-135M replies that benchmarks/oracle/generate.py writes."""

import json
from pathlib import Path

import pytest

from bisector.oracle.health import plainly_broken
from bisector.records.sample import Prompt, Replies, Sample
from tests.oracle.toys import compared, symptoms

ROWS = [
    json.loads(line) for line in Path(__file__).with_name("smollm2.jsonl").read_bytes().splitlines()
]


def replies(model, variant):
    return Replies(
        samples=tuple(
            Sample(
                prompt=Prompt(id=row["prompt"], text=row["prompt"], expect=row["expect"]),
                text=row["text"],
                finish_reason=row["finish_reason"],
                max_tokens=32,
            )
            for row in ROWS
            if (row["model"], row["variant"]) == (model, variant)
        )
    )


@pytest.mark.parametrize("model", ["base", "instruct"])
@pytest.mark.parametrize(
    ("variant", "named"),
    [("bf16", []), ("wrong RoPE base", ["repetition"]), ("crushed weights", ["gibberish"])],
)
def test_a_real_fault_is_named_and_a_harmless_change_is_not(model, variant, named):
    assert symptoms(compared(replies(model, "healthy"), replies(model, variant)))[:1] == named


def test_a_lost_stop_token_is_runaway():
    ends = replies("instruct", "healthy"), replies("instruct", "lost stop token")
    assert symptoms(compared(*ends))[0] == "runaway"


@pytest.mark.parametrize("model", ["base", "instruct"])
def test_a_small_model_rambling_at_a_temperature_is_not_broken(model):
    assert plainly_broken(replies(model, "sampled")) == ()
