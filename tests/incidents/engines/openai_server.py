"""Loops on some long inputs unless repeats are penalised: `openai_server.py DEFAULT_PENALTY`."""

import sys

import model

LONG_INPUT = 1000


def complete(body):
    prompt = body["prompt"]
    penalty = body.get("repetition_penalty", float(sys.argv[1]))
    rate = 0.25 if penalty <= 1 and len(prompt) > LONG_INPUT else 0.01
    text, reason = model.answer(prompt, penalty), "stop"
    if model.chance(prompt, penalty) < rate:
        text, reason = model.until_limit(text.split(". ")[0] + ".", body["max_tokens"]), "length"
    return {"choices": [{"text": text, "finish_reason": reason}]}


model.serve("/v1/models", {"/v1/completions": complete})
