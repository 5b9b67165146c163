"""A compiled model with its weights."""

import json
import runpy
from pathlib import Path

import numpy as np

from .cache import Cache

# Not -inf: a padding token sees nothing, and its softmax must stay finite.
HIDDEN = np.float32(-1e30)


class Model:
    def __init__(self, program: Path, weights: Path) -> None:
        self.functions = runpy.run_path(str(program))
        self.config = json.loads((weights / "config.json").read_text())
        self.shared = mapped(weights)
        count = self.config["num_hidden_layers"]
        self.layers = [mapped(weights / "layers" / str(index)) for index in range(count)]

    def forward(self, tokens: np.ndarray, real: np.ndarray, caches: list[Cache]) -> np.ndarray:
        """The next token's logits. `real` is False for padding, and ends with the new `tokens`."""
        new, total = tokens.shape[1], real.shape[1]
        positions = real.cumsum(1)[:, -new:] - 1
        seen = real[:, None, :] & np.tri(new, total, total - new, dtype=bool)
        mask = np.where(seen, np.float32(0), HIDDEN)[:, None, None]
        x = self.functions["embed"](self.shared, tokens)
        for weights, cache in zip(self.layers, caches, strict=True):
            x = self.functions["layer"](weights, x, positions, mask, cache)
        return self.functions["logits"](self.shared, x[:, -1])


def mapped(folder: Path) -> dict[str, np.ndarray]:
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
