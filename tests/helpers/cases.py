"""The files in tests/data, and the answers that the real programs gave for them."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[1] / "data"


class Case:
    def __init__(self, name):
        self.name = name
        self.folder = DATA / name
        self.expected = json.loads((self.folder / "expected.json").read_text(encoding="utf-8"))
        self.paths = [self.folder / path for path in self.expected["open"]]
        self.options = self.expected["options"]
        self.tensors = without_details(self.expected["tensors"])

    def __repr__(self):
        return self.name

    def copy_to(self, folder):
        return Path(shutil.copytree(self.folder, folder, dirs_exist_ok=True))


def cases(family, *kinds):
    found = [Case(f"{family}/{path.parent.name}") for path in sorted((DATA / family).glob("*/expected.json"))]
    return [case for case in found if not kinds or case.expected["kind"] in kinds]


def without_details(tensors):
    return {name: (tensor["dtype"], tensor["shape"], tensor["sha256"]) for name, tensor in tensors.items()}


def digest(array):
    return array.dtype.name, list(array.shape), hashlib.sha256(array.tobytes(order="C")).hexdigest()[:16]


def digests(arrays):
    """Compares with `Case.tensors`, or with the digests of other arrays."""
    return {name: digest(array) for name, array in arrays.items()}


def samples(case):
    run = case.expected["run"]
    with np.load(case.folder / run["file"]) as stored:
        inputs = [stored[f"in_{i}"] for i in range(len(run["inputs"]))]
        return inputs, [stored[f"out_{i}"] for i in range(run["n_outputs"])]


def assert_close(found, expected):
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
