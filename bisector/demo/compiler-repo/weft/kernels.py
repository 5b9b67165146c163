"""Kernels that every compiled model starts with."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# Our own threads sleep while they wait. Those of BLAS spin, which crawls on a busy machine.
THREADS = min(os.cpu_count() or 1, 4)
POOL = ThreadPoolExecutor(THREADS)


def linear(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    columns = x.reshape(-1, x.shape[-1]).T
    size = -(-len(weight) // THREADS)
    first, *others = (weight[start : start + size] for start in range(0, len(weight), size))
    pending = [POOL.submit(np.matmul, part, columns) for part in others]
    parts = [first @ columns, *(future.result() for future in pending)]
    return np.ascontiguousarray(np.concatenate(parts).T).reshape(*x.shape[:-1], -1)


def rotate_half(x: np.ndarray) -> np.ndarray:
    half = x.shape[-1] // 2
    return np.concatenate([-x[..., half:], x[..., :half]], -1)


def angles(positions: np.ndarray, base: float, size: int) -> np.ndarray:
    frequencies = base ** (-np.arange(0, size, 2, dtype=np.float64) / size)
    turns = positions[:, None, None, :, None] * frequencies
    return np.concatenate([turns, turns], -1).astype(np.float32)
