"""Decodes the requests that arrive together as one batch, greedily."""

import queue
import threading
from dataclasses import dataclass, field

import numpy as np

from .cache import Cache
from .model import Model

MOST_REQUESTS = 16
GATHER_SECONDS = 0.03


@dataclass
class Request:
    prompt: list[int]
    max_tokens: int
    reply: list[int] = field(default_factory=list)
    finish_reason: str | None = None
    finished: threading.Event = field(default_factory=threading.Event)

    def take(self, token: int, end: int) -> None:
        self.reply.append(token)
        if token == end or len(self.reply) >= self.max_tokens:
            self.finish_reason = "stop" if token == end else "length"
            self.finished.set()


def next_batch(waiting: queue.Queue[Request]) -> list[Request]:
    batch = [waiting.get()]
    while len(batch) < MOST_REQUESTS:
        try:
            batch.append(waiting.get(timeout=GATHER_SECONDS))
        except queue.Empty:
            break
    return batch


def decode(model: Model, batch: list[Request]) -> None:
    longest = max(len(request.prompt) for request in batch)
    tokens = np.array([[0] * (longest - len(r.prompt)) + r.prompt for r in batch])
    real = np.array([np.arange(longest) >= longest - len(r.prompt) for r in batch])
    caches = [Cache() for _ in model.layers]
    while batch:
        chosen = model.forward(tokens, real, caches).argmax(-1)
        for request, token in zip(batch, chosen, strict=True):
            request.take(int(token), model.config["eos_token_id"])
        rows = [row for row, request in enumerate(batch) if not request.finish_reason]
        if len(rows) < len(batch):
            for cache in caches:
                cache.keep(rows)
        batch, tokens = [batch[row] for row in rows], chosen[rows, None]
        real = np.pad(real[rows], ((0, 0), (0, 1)), constant_values=True)
