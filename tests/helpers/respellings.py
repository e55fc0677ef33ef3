"""Small graphs of primitives that some runtime gets wrong as they stand, with what NumPy gives for them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from onnx_graphs import chain

from paddleio._ir.lowering.builder import Builder
from paddleio._ir.operators.activations import softplus
from paddleio._ir.primitives.pruning import drop_unused
from paddleio._ir.primitives.value import BOOL, END, INT64
from paddleio._onnx.messages import OnnxModel
from paddleio._onnx.opsets import compose, respell
from paddleio._onnx.plain import make_plain, state_defaults


class Case(NamedTuple):
    make: Callable
    inputs: list
    expected: np.ndarray
    spelling: dict  # how many nodes of these types the file has
    runtime: str  # the one that needs it, and so has to load it
    free: bool = False  # whether the sizes of the inputs are

    def written(self, path, opset=17):
        """The nodes of the file, and its inputs."""
        g = Builder(chain(), opset, ())
        given = [g.parameter(x.dtype, (None,) * x.ndim if self.free else x.shape) for x in self.inputs]
        g.main.outputs = [g.named(self.make(g, *given), "y")]
        for step in (make_plain, compose, state_defaults):
            step(g)
        drop_unused(g.main)
        respell(g)
        model = OnnxModel(g.main, opset)
        for name, entry in model.large.items():
            model.graph["initializer"].append(model.header(name) | {"raw_data": entry.read(name).tobytes()})
        path.write_bytes(model.encode())
        onnx.checker.check_model(path, full_check=True)
        return onnx.load(path).graph.node, dict(zip(model.input_names, self.inputs, strict=True))


def _noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


BLOCK, LONG, VOLUME, VECTOR = _noise(2, 4, 3), _noise(2, 40), _noise(2, 3, 4, 2, 3), _noise(3)
ODD = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, -2, -3, 3e38, -3e38])
HALVES = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, -0.50000006, 0.7, 4194304.5, 8388609, -3e38])
INTEGERS, PLACES = np.int32([7, -7, 300, -2, 7]), np.int64([1, 2, 0, 1, 1])
BOUNDS = [(1, 3), (3, 1), (2, 2), (-1, -1), (2, -9), (7, 9), (-3, 9), (9, -9)]


def _slices():
    for bounds in [(start, end, step) for start, end in BOUNDS for step in (1, 2, -1, -2)]:
        expected, forwards = BLOCK[:, slice(*bounds)], bounds[2] > 0

        def cut(g, x, *given, bounds=bounds):
            return g.slice(x, 1, *([each.typed([1]) for each in given] or bounds))

        parts = {"Slice": 1 if forwards else max(expected.shape[1], 1), "Gather": 0}
        yield f"slice {bounds}", Case(cut, [BLOCK], expected, parts, "opencv4" if expected.size else "mnn")
        yield f"free slice {bounds}", Case(cut, [BLOCK], expected, {"Slice": int(bounds[2] == 1)}, "mnn", free=True)
        computed = [BLOCK, *(np.int64([each]) for each in bounds)]
        yield f"computed slice {bounds}", Case(cut, computed, expected, {"Slice": 0}, "mnn", free=True)


def _counting(g, x):
    """A loop whose first state is read afterwards."""
    start = g.Neg(x)
    with g.body() as body:
        _, going, state = g.parameter(INT64, ()), g.parameter(BOOL, ()), g.parameter(x.dtype, x.shape)
        body.outputs = [going, g.Add(state, 1)]
    return g.Sub(g.Loop(3, True, start, body=body), start)


def _scattered(x, updates):
    np.add.at(y := x.copy(), PLACES, updates)
    return y


def _scatter(g, x, places, updates):
    return g.ScatterElements(x, places, updates, reduction="add")


def _stretched(x, axis, size):
    places = np.linspace(0, x.shape[axis] - 1, size)
    return np.apply_along_axis(lambda line: np.interp(places, range(len(line)), line), axis, x)


def _from_origins(x, *sizes):
    for axis, size in enumerate(sizes, 2):
        places, known = np.arange(size) * x.shape[axis] / size, range(x.shape[axis])
        x = np.apply_along_axis(lambda line, places=places, known=known: np.interp(places, known, line), axis, x)
    return x


def _gathered(indices, axis, spelling, runtime="ncnn"):
    """After a convolution, from which ncnn's converter learns that the first axis is the batch."""
    identity = np.eye(PICTURES.shape[1], dtype=np.float32)[..., None, None]

    def gather(g, x):
        return g.Gather(g.Conv(x, identity), np.int64(indices), axis=axis)

    return Case(gather, [PICTURES], PICTURES.take(indices, axis), spelling, runtime)


def _softplus(g, x, beta, threshold):
    g.origin = "softplus"
    return softplus(g, x, beta=beta, threshold=threshold)


def _spread(x, filters):
    y = np.zeros((1, 1, 4, 6), np.float32)
    for (row, column), weight in np.ndenumerate(filters[0, 0]):
        y[..., 2 * row : 2 * row + 2, 2 * column : 2 * column + 4] += weight * x
    return y


def _recurrence(x, weights):
    states = [np.zeros_like(x[0])]
    for step in x:
        states.append(np.maximum((step + states[-1]) @ weights.T, 0))
    return np.stack(states[1:])[:, None]


IMAGE, FILTERS, SQUARE = _noise(1, 1, 2, 4), _noise(1, 1, 2, 2), _noise(3, 3)
WINDOW = {"kernel_shape": [3, 1, 1], "strides": [4, 1, 1], "pads": [1, 0, 0] * 2, "count_include_pad": 0}
CORNERS = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
ORIGINS = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
PICTURES, SOUND = _noise(2, 8, 5, 20), _noise(1, 1, 5001)
SQUARES = np.pad(VOLUME[..., 0] ** 2, [(0, 0), (1, 1), (0, 0), (0, 0)])

CASES = {
    **dict(_slices()),
    "long backward slice": Case(
        lambda g, x: g.slice(x, 1, END, -END, -2), [LONG], LONG[:, ::-2], {"Slice": 2, "Gather": 0}, "mnn"
    ),
    "flip of five axes": Case(
        lambda g, x: g.slice(x, 1, -1, -END, -1), [VOLUME], VOLUME[:, ::-1], {"Reshape": 2}, "mnn", free=True
    ),
    "greater, crossed": Case(
        lambda g, x, y: g.Greater(x, y), [LONG.T[:, :1], VECTOR], LONG.T[:, :1] > VECTOR, {"Expand": 1}, "mnn"
    ),
    "every other element": Case(
        lambda g, x: g.slice(x, 1, 0, END, 2), [LONG], LONG[:, ::2], {"Slice": 1, "Gather": 0}, "mnn", free=True
    ),
    "computed start before the front": Case(
        lambda g, x, start: g.slice(x, 1, start, 2), [BLOCK, np.int64([-9])], BLOCK[:, :2], {"Max": 1}, "mnn"
    ),
    "tile": Case(lambda g, x: g.Tile(x, [2, 1, 3]), [BLOCK], np.tile(BLOCK, [2, 1, 3]), {"Tile": 0}, "opencv4"),
    "tile often": Case(lambda g, x: g.Tile(x, [1, 20]), [LONG], np.tile(LONG, [1, 20]), {"Tile": 0}, "opencv4"),
    "tile the front": Case(lambda g, x: g.Tile(x, [3, 1]), [LONG], np.tile(LONG, [3, 1]), {"Tile": 1}, "opencv4"),
    "add a vector": Case(lambda g, x, y: g.Add(x, y), [BLOCK, VECTOR], BLOCK + VECTOR, {"Reshape": 1}, "opencv4"),
    "sums of vectors": Case(
        lambda g, x: g.Mul(g.Add(x, np.float32([1, 2, 3])), 2),
        [VECTOR],
        np.add(VECTOR, [1, 2, 3]) * 2,
        {"Reshape": 2},
        "opencv4",
    ),
    "expand a vector": Case(
        lambda g, x: g.Expand(x, [3, 3]), [VECTOR], np.tile(VECTOR, [3, 1]), {"Reshape": 1}, "opencv4"
    ),
    "gather by a vector": Case(
        lambda g, x, at: g.Add(g.Gather(x, at), x),
        [SQUARE, np.int64([2, 0, 1])],
        SQUARE[[2, 0, 1]] + SQUARE,
        {"Reshape": 1},
        "opencv4",
    ),
    "minimum along a middle axis": Case(
        lambda g, x, y: g.Min(x, y), [BLOCK, BLOCK[:, :1]], np.minimum(BLOCK, BLOCK[:, :1]), {"Expand": 1}, "opencv4"
    ),
    "minimum of three": Case(
        lambda g, *xs: g.Min(*xs), [LONG, -LONG, 2 * LONG], np.minimum(-LONG, 2 * LONG), {"Min": 2}, "mnn"
    ),
    "mean of three axes": Case(
        lambda g, x: g.reduce("Mean", x, [1, 3, 4]), [VOLUME], VOLUME.mean((1, 3, 4)), {"ReduceMean": 2}, "opencv4"
    ),
    "whole part": Case(
        lambda g, x: g.cast(g.cast(x, INT64), x.dtype), [3 * LONG], np.trunc(3 * LONG), {"Floor": 1}, "opencv4"
    ),
    "whole quotient": Case(
        lambda g, x: g.Mul(g.Div(x, 2), 2), [INTEGERS], np.int32([6, -6, 300, -2, 6]), {"Mod": 1}, "opencv4"
    ),
    "cast that wraps": Case(lambda g, x: g.cast(x, np.uint8), [INTEGERS], INTEGERS.astype("u1"), {"Mod": 1}, "opencv5"),
    "halves": Case(lambda g, x: g.Round(x), [HALVES], HALVES.round(), {"Round": 0}, "mnn"),
    "less": Case(lambda g, x, y: g.Less(x, y), [ODD[:, None], ODD], ODD[:, None] < ODD, {"Less": 0}, "mnn"),
    "less than a positive number": Case(lambda g, x: g.Less(x, 1), [LONG], LONG < 1, {"Less": 1}, "mnn"),
    "is NaN": Case(lambda g, x: g.IsNaN(x), [ODD], np.isnan(ODD), {"IsNaN": 0}, "mnn"),
    "is infinite": Case(lambda g, x: g.IsInf(x), [ODD], np.isinf(ODD), {"IsInf": 0}, "mnn"),
    "diagonal": Case(lambda g, x: g.Einsum(x, equation="ii->i"), [SQUARE], SQUARE.diagonal(), {"Einsum": 0}, "mnn"),
    "pad three axes": Case(
        lambda g, x: g.Pad(x, [0, 1, 1, 1, 0] * 2, mode="edge"),
        [VOLUME],
        np.pad(VOLUME, [(0, 0), *[(1, 1)] * 3, (0, 0)], "edge"),
        {"Pad": 2},
        "mnn",
    ),
    "pad nothing": Case(
        lambda g, x: g.Pad(x, [0, 0, 0, 1], 5), [LONG[:, :0]], np.full((2, 1), 5, "f4"), {"Pad": 0}, "mnn"
    ),
    "pool a volume": Case(
        lambda g, x: g.AveragePool(x, **WINDOW),
        [VOLUME],
        VOLUME[:, :, :2].mean(2, keepdims=True),
        {"AveragePool": 2},
        "mnn",
    ),
    "places of maxima": Case(
        lambda g, x: g.node("MaxPool", x, kernel_shape=[2, 4], strides=[2, 4], pads=[0] * 4, results=2)[1],
        [IMAGE],
        IMAGE.argmax(keepdims=True),
        {"MaxPool": 0},
        "mnn",
    ),
    "resize a volume": Case(
        lambda g, x: g.Resize(x, None, None, [2, 3, 7, 3, 2], **CORNERS),
        [VOLUME],
        _stretched(_stretched(_stretched(VOLUME, 2, 7), 3, 3), 4, 2),
        {"Resize": 2},
        "mnn",
    ),
    "dilated transposed convolution": Case(
        lambda g, x: g.ConvTranspose(x, FILTERS, dilations=[2, 2]), [IMAGE], _spread(IMAGE, FILTERS), {}, "opencv4"
    ),
    "local response": Case(
        lambda g, x: g.LRN(x, size=3, alpha=3.0, beta=0.5, bias=2.0),
        [VOLUME[..., 0]],
        VOLUME[..., 0] / np.sqrt(2 + SQUARES[:, :-2] + SQUARES[:, 1:-1] + SQUARES[:, 2:]),
        {"LRN": 1, "Mul": 1},
        "openvino",
    ),
    "recurrence with ReLU": Case(
        lambda g, x: g.node("RNN", x, SQUARE[None], SQUARE[None], hidden_size=3, activations=["Relu"], results=2)[0],
        [BLOCK],
        _recurrence(BLOCK, SQUARE),
        {"RNN": 0},
        "mnn",
    ),
    "scatter many": Case(_scatter, [VECTOR, PLACES, _noise(5)], _scattered(VECTOR, _noise(5)), {"Slice": 1}, "opencv5"),
    "scatter integers": Case(
        _scatter, [-INTEGERS, PLACES, INTEGERS], _scattered(-INTEGERS, INTEGERS), {"ScatterElements": 2}, "mnn"
    ),
    "unique as they appear": Case(
        lambda g, x: g.concat([g.cast(y, INT64) for y in g.node("Unique", x, sorted=0, results=4)], 0),
        [INTEGERS],
        np.int64([7, -7, 300, -2, *(0, 1, 2, 3), *(0, 1, 2, 3, 0), *(2, 1, 1, 1)]),
        {"TopK": 1},
        "mnn",
    ),
    "first state of a loop": Case(_counting, [LONG], np.full_like(LONG, 3), {"Identity": 2}, "opencv5"),
    "functions of numbers": Case(
        lambda g, x: g.Mul(x, g.Pow(g.Log(5.0), 2)), [LONG], LONG * np.log(5) ** 2, {"Log": 0, "Pow": 0}, "opencv5"
    ),
    "gather channels": _gathered([2, 3, 4, -1, 0, 0], 1, {"Gather": 0, "Slice": 4}),
    "gather one row": _gathered([3], 2, {"Gather": 0, "Slice": 1}),
    "gather from the batch": _gathered([1, 1, 0], 0, {"Gather": 0}, "opencv4"),
    "gather each column thrice": _gathered(np.arange(20).repeat(3), 3, {"Gather": 0, "Resize": 1}),
    "gather each row 41 times": _gathered(np.arange(5).repeat(41), 2, {"Resize": 0}, "opencv4"),
    "gather many columns": _gathered(np.arange(20) * 7 % 20, 3, {"Gather": 1, "Squeeze": 1}, "opencv4"),
    "steps through a vector": Case(
        lambda g, x: g.slice(x, 0, 1, END, 9), [LONG[0]], LONG[0, 1::9], {"Slice": 5}, "ncnn"
    ),
    "join an empty slice": Case(
        lambda g, x: g.concat([g.Neg(x), g.slice(x, 1, 0, 0)], 1), [LONG], -LONG, {"Concat": 0}, "ncnn"
    ),
    "resize from the origins": Case(
        lambda g, x: g.Resize(x, None, None, [2, 8, 13, 8], **ORIGINS),
        [PICTURES],
        _from_origins(PICTURES, 13, 8),
        {"Concat": 2, "Slice": 3},
        "ncnn",
    ),
    "scale one side from the origin": Case(
        lambda g, x: g.Resize(x, None, np.float32([1, 1, 1, 2]), **ORIGINS),
        [IMAGE],
        _from_origins(IMAGE, 2, 8),
        {"Concat": 1},
        "ncnn",
    ),
    "scale a long line from the origin": Case(
        lambda g, x: g.Resize(x, None, np.float32([1, 1, 4]), **ORIGINS),
        [SOUND],
        _from_origins(SOUND, 4 * SOUND.size),
        {"Concat": 0, "Where": 1},
        "mnn",
    ),
    "resize a line": Case(
        lambda g, x: g.Resize(x, None, None, [2, 4, 5], **CORNERS),
        [BLOCK],
        _stretched(BLOCK, 2, 5),
        {"Squeeze": 1},
        "ncnn",
    ),
    "expand by a short shape": Case(
        lambda g, x: g.Expand(x, [4, 1]), [BLOCK[:, :1]], BLOCK[:, :1].repeat(4, 1), {"Expand": 1}, "ncnn"
    ),
    "expand to four axes": Case(
        lambda g, x: g.Expand(x, [3, 1, 1, 1]), [BLOCK], np.stack([BLOCK] * 3), {"Unsqueeze": 1}, "ncnn"
    ),
    "softplus with a threshold": Case(
        lambda g, x: _softplus(g, x, 2, -0.5),
        [LONG],
        np.where(2 * LONG > -0.5, LONG, np.logaddexp(2 * LONG, 0) / 2),
        {"Where": 0},
        "ncnn",
    ),
    "larger integers": Case(lambda g, x, y: g.Max(x, y), [INTEGERS, -INTEGERS], abs(INTEGERS), {"Max": 0}, "mnn"),
    "arithmetic on integers": Case(
        lambda g, x: g.Add(g.Mul(x, 3), 1), [INTEGERS], INTEGERS * 3 + 1, {"Where": 1}, "opencv4"
    ),
    "integers that are cast": Case(
        lambda g, x: g.cast(g.Add(x, 1), np.float32), [INTEGERS], INTEGERS + 1, {"Where": 0}, "opencv4"
    ),
    "magnitude of a joined vector": Case(
        lambda g, x: g.Sub(g.Abs(y := g.concat([g.Neg(x), x], 0)), y),
        [np.float32([3])],
        np.float32([6, 0]),
        {"Neg": 2},
        "openvino",
    ),
    "integers as the output": Case(
        lambda g, x: g.Reshape(x, [1, 5]), [INTEGERS], INTEGERS[None], {"Where": 1}, "opencv4"
    ),
    "integers for an embedding": Case(
        lambda g, x: g.Gather(LONG.T.copy(), g.concat([x, x], 1)),
        [PLACES[None]],
        LONG.T[np.tile(PLACES, (1, 2))],
        {"Where": 0},
        "mnn",
    ),
    "pad integers": Case(lambda g, x: g.Pad(x, [0, 1], 9), [INTEGERS], np.append(INTEGERS, 9), {"Pad": 0}, "mnn"),
    "free integers": Case(lambda g, x: g.Add(x, 1), [INTEGERS], INTEGERS + 1, {"Where": 0}, "mnn", free=True),
    "constant doubles": Case(
        lambda g, x: g.Add(x, np.float64(VECTOR)), [np.float64(BLOCK)], BLOCK + VECTOR, {"Where": 1}, "mnn"
    ),
    "linear layer of doubles": Case(
        lambda g, x: g.MatMul(x, np.float64(SQUARE)), [np.float64(BLOCK)], BLOCK @ SQUARE, {"Where": 0}, "ncnn"
    ),
    "scatter into a computed vector": Case(
        lambda g, x: g.ScatterElements(g.Add(x, 1), [2], np.float32([5]), axis=0),
        [VECTOR],
        np.float32([*VECTOR[:2] + 1, 5]),
        {"ScatterElements": 1},
        "opencv4",
    ),
    "a shape that is also a factor": Case(
        lambda g, x: g.Reshape(g.Mul(x, [5]), [5]), [PLACES[None]], PLACES * 5, {"Reshape": 1}, "opencv4"
    ),
}
