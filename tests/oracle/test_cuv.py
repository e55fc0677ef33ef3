"""Real Boost.Serialization reads each kind and layout that we write. Needs g++ and libboost-serialization-dev."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from paddleio import TensorDesc, cuv

TENSORS = [
    ("float32", "C"),
    ("float32", "F"),
    ("float64", "C"),
    ("int32", "C"),
    ("uint32", "F"),
    ("int8", "F"),
    ("uint8", "C"),
]


@pytest.fixture(scope="module")
def boost(tmp_path_factory):
    program = tmp_path_factory.mktemp("boost") / "relay"
    source = Path(__file__).with_suffix(".cpp")
    subprocess.run(
        ["g++", "-std=c++17", "-Wall", "-Wextra", source, "-o", program, "-lboost_serialization"], check=True
    )
    return program


@pytest.fixture(params=["archive.bin", "archive.txt"])
def path(request, tmp_path):
    return tmp_path / request.param


def sample(dtype, shape):
    rng = np.random.default_rng(len(shape))
    if np.dtype(dtype).kind == "f":
        return (rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape)).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def printed(value):
    return (list(value.dims), []) if isinstance(value, TensorDesc) else (list(value.shape), value.ravel().tolist())


def relay(boost, path, values, orders, kind="tensor"):
    """Boost must see the values, and what Boost saves of them must read the same."""
    cuv.save(path, values, order=orders, kind=kind, text=path.suffix == ".txt")
    classes = [f"{kind}:{value.dtype}:{order}" for value, order in zip(values, orders, strict=True)]
    again = path.with_stem("again")
    output = subprocess.run([boost, path, again, *classes], check=True, stdout=subprocess.PIPE, text=True).stdout
    seen = [tuple([float(word) for word in part.split()] for part in line.split("|")) for line in output.splitlines()]
    assert seen == list(map(printed, values))
    assert list(map(printed, cuv.load(again, [value.dtype for value in values], order=orders, kind=kind))) == seen
    return again


@pytest.mark.parametrize(("dtype", "order"), TENSORS)
def test_tensors_of_one_type(boost, path, dtype, order):
    values = [sample(dtype, shape) for shape in [(3, 4, 2), (5,), (3, 1, 4), (0, 3), (70, 90)]]
    values += [TensorDesc(dtype, (2, 3)), TensorDesc(dtype, ()), values[0].T]
    relay(boost, path, values, [order] * len(values))


@pytest.mark.parametrize("shift", range(len(TENSORS)))
def test_mixed_archives_equal_boosts_own(boost, path, shift):
    """Every other class first comes with a null pointer, which uses up a class id."""
    types = (TENSORS[shift:] + TENSORS[:shift]) * 2
    values = [sample(dtype, (2, 3)) if i % 2 else TensorDesc(dtype, (4,)) for i, (dtype, _) in enumerate(types)]
    again = relay(boost, path, values, [order for _, order in types])
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("kind", "shape"), [("memory", (7,)), ("linear_memory", (7,)), ("pitched_memory", (3, 5))])
def test_memories_equal_boosts_own(boost, path, kind, shape):
    values = [sample(dtype, shape) for dtype in ("float32", "int32", "float32")]
    assert relay(boost, path, values, ["C"] * 3, kind).read_bytes() == path.read_bytes()
