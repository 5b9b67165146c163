"""Speaks Triton's generate extension: `triton_server.py ENGINE_FOLDER`."""

import sys
from pathlib import Path

import model

engine = Path(sys.argv[1])
flags = (engine / "flags").read_text().split()
if (engine / "VERSION").read_text() != Path(__file__).with_name("VERSION").read_text():
    sys.exit("[TensorRT-LLM][ERROR] Serialization assertion failed. Version tag does not match")


def generate(body):
    prompt = body["text_input"]
    # Every flag changes the kernels, and so the wording.
    text = model.answer(prompt, flags)
    if "--streamingllm=enable" in flags:
        words, run = text.split(), 1 + int(3 * model.chance(prompt))
        stuck = model.until_limit(" ".join(words[4 : 4 + run]), body["max_tokens"] - 4)
        text = " ".join([*words[:4], stuck])
    return {"model_name": "ensemble", "text_output": f"{prompt} {text}"}


model.serve("/v2/health/ready", {"/v2/models/ensemble/generate": generate})
