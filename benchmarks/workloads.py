"""Seeded weights, and the plain I/O that paddleio is measured against."""

from __future__ import annotations

import itertools
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import paddleio


def weights(count: int, nbytes: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {f"layer_{i:05}.w_0": rng.random((nbytes // 32, 8), np.float32) for i in range(count)}


def bare_read(path: Path, sizes: list[int]) -> list[np.ndarray]:
    """Two threads of preadv into new arrays of these sizes, with nothing parsed."""
    arrays = [np.empty(size, np.uint8) for size in sizes]
    pieces = list(zip(arrays, itertools.accumulate(sizes, initial=0), strict=False))
    with path.open("rb") as file, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda half: [os.preadv(file.fileno(), [a], at) for a, at in half], (pieces[::2], pieces[1::2])))
    return arrays


def evict(path: Path) -> None:
    """From the page cache. The file has been synced."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cache_in_small_pages(path: Path) -> None:
    """As a download leaves a file. One that is written in large pieces gets huge pages, while there are free ones."""
    with path.open("rb") as source, open(copy := path.with_suffix(".copy"), "wb", buffering=0) as target:
        shutil.copyfileobj(source, target, 64 << 10)
    copy.replace(path)


def unpickled(path: Path) -> object:
    with path.open("rb") as file:
        return pickle.load(file)


def write_state_dict(path: Path, tensors: dict[str, np.ndarray]) -> None:
    """As `paddle.save` does: protocol 4, with a table of internal names."""
    table = {name: f"param_{number}" for number, name in enumerate(tensors)}
    path.write_bytes(pickle.dumps({**tensors, "StructuredToParameterName@@": table}, 4))


class _PaddleTensor(tuple):
    def __reduce__(self) -> tuple:
        return tuple, (tuple(self),)


def write_nested(path: Path, tensors: dict[str, np.ndarray], protocol: int) -> None:
    """As `paddle.save` does with a state dict under a key: each tensor is its internal name and its array."""
    state = {name: _PaddleTensor((f"param_{at}", array)) for at, (name, array) in enumerate(tensors.items())}
    path.write_bytes(pickle.dumps({"model": state, "epoch": 1}, protocol))


def plain_write(path: Path, tensors: dict[str, np.ndarray]) -> None:
    with path.open("wb") as file:
        for array in tensors.values():
            file.write(array.data)


def open_and_list(path: Path) -> list[str]:
    with paddleio.open(path) as model:
        return list(model)
