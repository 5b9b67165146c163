"""One layer's keys and values."""

import numpy as np


class Cache:
    def __init__(self) -> None:
        self.tensors: dict[str, np.ndarray] = {}

    def extend(self, name: str, new: np.ndarray) -> np.ndarray:
        old = self.tensors.get(name)
        self.tensors[name] = new if old is None else np.concatenate([old, new], -2)
        return self.tensors[name]

    def keep(self, rows: list[int]) -> None:
        self.tensors = {name: tensor[rows] for name, tensor in self.tensors.items()}
