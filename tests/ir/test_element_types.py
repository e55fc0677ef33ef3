"""Operators on the element types that Paddle's CPU kernels, or ONNX Runtime's, do not cover."""

import numpy as np
import pytest
from graphs import session_of

import paddleio
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._onnx.lowering import InputType
from paddleio._tensor.entry import ArrayEntry

VarType = paddleio.VarType
X = np.array([[0.25, -1.5, 2], [1, 0.5, -0.75]], "f4")


def run(ops, inputs, weights=None, variables=()):
    block = Block(ops, {var.name: var for var in variables})
    graph = Graph("model", block, {name: ArrayEntry(array) for name, array in (weights or {}).items()}, 2006002)
    types = {name: InputType(array.dtype, (None,) * array.ndim) for name, array in inputs.items()}
    session = session_of(graph, types, ["out"])
    return session.run({name: paddleio.DenseTensor(array) for name, array in inputs.items()})[0].data


def cast(source, target, code):
    return Op("cast", {"X": [source]}, {"Out": [target]}, {"out_dtype": int(code)})


@pytest.mark.parametrize("code", [VarType.FP16, VarType.BF16, VarType.FP64])
@pytest.mark.parametrize(
    ("kind", "attrs", "expected"),
    [
        ("relu", {}, np.maximum(X, 0)),
        ("atan", {}, np.arctan(X)),
        ("softmax", {}, np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        ("scale", {"scale": 2.0, "bias": 1.0}, X * 2 + 1),
        ("clip", {"min": 0.0, "max": 1.0}, X.clip(0, 1)),
        ("cumsum", {}, X.cumsum(1)),
        ("reduce_mean", {"dim": [1]}, X.mean(1)),
        ("tile", {"repeat_times": [2]}, np.tile(X, 2)),
        ("tril_triu", {"lower": True}, np.tril(X)),
        ("argsort", {}, np.sort(X)),
        ("fill_any_like", {"value": 3.0}, np.full_like(X, 3)),
        ("set_value", {"axes": [0], "starts": [0], "ends": [1], "values": [7.0]}, np.array([[7] * 3, X[1]])),
        ("elementwise_mul", {}, X * X),
        ("not_equal", {}, X * 0),
        ("matmul_v2", {"trans_y": True}, X @ X.T),
    ],
)
def test_floats_of_other_widths(code, kind, attrs, expected):
    slots = ["Input"] if kind == "set_value" else ["X", "Y"] if kind.endswith(("mul", "equal", "v2")) else ["X"]
    op = Op(kind, {slot: ["narrow"] for slot in slots}, {"Out": ["y"]}, attrs)
    found = run([cast("x", "narrow", code), op, cast("y", "out", VarType.FP32)], {"x": X})
    np.testing.assert_allclose(found, expected, rtol=2**-7 if code is VarType.BF16 else 2**-10)


@pytest.mark.parametrize("code", [VarType.FP16, VarType.BF16])
@pytest.mark.parametrize("rows", [2, 40_000])
def test_weights_stored_narrower_than_declared(code, rows):
    table = np.resize(X, (rows, 3))
    op = Op("lookup_table_v2", {"Ids": ["ids"], "W": ["w"]}, {"Out": ["out"]})
    found = run([op], {"ids": np.array([1, 0])}, {"w": table.astype(code.dtype)}, [Var("w", VarType.FP32)])
    np.testing.assert_array_equal(found, X[::-1], strict=True)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("kind", ["div", "floordiv", "mod"])
def test_integer_division_never_stops_the_process(kind, dtype):
    op = Op(f"elementwise_{kind}", {"X": ["x"], "Y": ["y"]}, {"Out": ["out"]})
    x = np.array([np.iinfo(dtype).min, 6], dtype)
    assert run([op], {"x": x, "y": np.full(2, -1, dtype)}).tolist() == ([0, 0] if kind == "mod" else (-x).tolist())
    with pytest.raises(paddleio.FormatError, match="by zero"):
        run([op], {"x": x, "y": np.zeros(2, dtype)})


@pytest.mark.parametrize("code", [VarType.FP16, VarType.BF16])
@pytest.mark.parametrize("kind", ["round", "fake_quantize_abs_max"])
def test_narrow_floats_round_halves_away_from_zero(code, kind):
    x = np.append(np.arange(-31.75, 32, 0.25, "f4"), np.float32([1, 0.499, 0.4997])).astype(code.dtype).astype("f4")
    attrs = {} if kind == "round" else {"bit_length": 2, "round_type": 1}
    x = x if kind == "round" else x[abs(x) <= 1]  # which makes the factor 1
    op = Op(kind, {"X": ["narrow"]}, {"Out": ["y"], **({"OutScale": ["scale"]} if attrs else {})}, attrs)
    found = run([cast("x", "narrow", code), op, cast("y", "out", VarType.FP32)], {"x": x})
    np.testing.assert_array_equal(found, np.sign(x) * np.floor(abs(x) + 0.5))
