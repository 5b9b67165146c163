"""Eight users' slots on a device that keeps state: `tt_device.py demo PROMPTS` or `serve`."""

import json
import sys
import threading
from pathlib import Path

import model

USERS = 8
RESETS_CACHE = True
RESETS_POSITIONS = True


class Device:
    def __init__(self):
        self.caches = [[] for _ in range(USERS)]
        self.requests = 0
        self.lock = threading.Lock()

    def generate(self, prompt):
        with self.lock:
            batch, user = divmod(self.requests, USERS)
            self.requests += 1
            stale = [] if RESETS_CACHE else self.caches[user]
            self.caches[user] = model.keywords(prompt)
            words = " ".join(model.sentences(self.caches[user] + stale, prompt)).split()
        if batch and not RESETS_POSITIONS:
            # The later the batch, the sooner the reply gets stuck.
            sound = max(2, 12 - 3 * batch)
            words = words[:sound] + words[sound - 2 : sound] * 12
        return words


def demo(device, prompts):
    print("2024-03-05 10:00:00.000 | INFO     | demo:run:40 - Loading weights")
    for number, prompt in enumerate(prompts):
        batch, user = divmod(number, USERS)
        text = " ".join(device.generate(prompt))
        print(f"\nbatch: {batch} user: {user}\nprompt: {prompt} \noutput:\n{text}")
    print("2024-03-05 10:00:09.000 | INFO     | demo:run:95 - Done")


def complete(device, body):
    tokens = [f" {word}" for word in device.generate(body["prompt"])]
    logprobs = {
        "tokens": tokens,
        "token_logprobs": [-0.4] * len(tokens),
        "top_logprobs": [{" perhaps": -1.6, " indeed": -2.3, token: -0.4} for token in tokens],
    }
    return {"choices": [{"text": "".join(tokens), "logprobs": logprobs, "finish_reason": "stop"}]}


device = Device()
if sys.argv[1] == "demo":
    demo(device, json.loads(Path(sys.argv[2]).read_text()))
else:
    model.serve("/v1/models", {"/v1/completions": lambda body: complete(device, body)})
