"""The shapes of the results of ONNX operators, in the spelling of opset 17.

A rule takes the operator's inputs and attributes and gives one shape, or a list with one for each result. Reading the
`dims` of a value of unknown rank ends the rule, and the results are then of unknown rank too.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from ..tables import Registering
from .value import Dims, ShapeNeededError, Value, product

SHAPES: dict[str, Callable[..., Any]] = {}
rule = Registering(SHAPES)

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh
Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""
COMPARISONS = "Equal Greater GreaterOrEqual Less LessOrEqual"
BROADCASTING = f"""Add And BitwiseAnd BitwiseOr BitwiseXor Div Max Min Mod Mul Or Pow Sub Sum Where Xor
{COMPARISONS}"""
REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
_LIKE_FIRST = """BatchNormalization Cast Clip CumSum DequantizeLinear Hardmax InstanceNormalization LayerNormalization
LogSoftmax LRN PRelu QuantizeLinear RandomNormalLike RandomUniformLike ScatterElements ScatterND SequenceAt
SequenceErase Softmax Trilu"""


def broadcast(*shapes: Dims) -> Dims:
    result = []
    for dims in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        sizes = set(dims) - {1, None}
        if len(sizes) > 1:
            raise ValueError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        result.append(sizes.pop() if sizes else None if None in dims else 1)
    return tuple(reversed(result))


def _items(vector: Value) -> list[Any]:
    items = vector.items
    if items is None:
        raise ShapeNeededError("a vector of unknown length")
    return items


def _put(x: Value, axis: int, *dims: int | None) -> Dims:
    axis = x.axis(axis)
    return (*x.dims[:axis], *dims, *x.dims[axis + 1 :])


def _total(*sizes: Any) -> int | None:
    return None if None in sizes else sum(sizes)


def _share(size: int | None, parts: int | None) -> int | None:
    return None if size is None or not parts else size // parts


rule(f"{UNARY} {_LIKE_FIRST}")(lambda x, *_, **__: x.shape)
rule(BROADCASTING)(lambda *xs, **_: broadcast(*(x.dims for x in xs)))
rule("Size SequenceLength")(lambda x: ())
rule("Shape")(lambda x, start=0, end=None: (None if x.shape is None else len(x.shape[start:end]),))
rule("NonZero")(lambda x: (None if x.shape is None else x.rank, None))
rule("NonMaxSuppression")(lambda *_, **__: (None, 3))
rule("ConstantOfShape")(lambda shape, **_: tuple(_items(shape)))
rule("Multinomial")(lambda x, sample_size=1, **_: (x.dims[0], sample_size))
rule("Expand")(lambda x, shape: broadcast(x.dims, tuple(_items(shape))))
rule("Transpose")(lambda x, perm: tuple(x.dims[axis] if x.shape else None for axis in perm))
rule("Flatten")(lambda x, axis=1: (product(x.dims[:axis]), product(x.dims[axis:])) if x.shape else (None, None))
rule("Gather")(lambda x, indices, axis=0: _put(x, axis, *indices.dims))
rule("GatherElements")(lambda x, indices, **_: indices.shape)
rule("GatherND")(lambda x, at, batch_dims=0: (*at.dims[:-1], *x.dims[batch_dims + at.static(-1) :]))
rule("Compress")(lambda x, mask, axis=None: (None,) if axis is None else _put(x, axis, None))
rule("TopK")(lambda x, k, axis=-1, **_: _put(x, axis, _items(k)[0]))
rule("ArgMax ArgMin")(lambda x, axis=0, keepdims=1, **_: _put(x, axis, *[1] * keepdims))
rule("GlobalAveragePool GlobalMaxPool")(lambda x, **_: (*x.dims[:2], *[1] * (x.rank - 2)))
rule("GridSample")(lambda x, grid, **_: (*x.dims[:2], *grid.dims[1:-1]))
rule("MaxRoiPool")(lambda x, rois, pooled_shape, **_: (rois.dims[0], x.dims[1], *pooled_shape))
rule("Det")(lambda x: x.dims[:-2])
rule("Unique")(lambda x, axis=None, **_: [(None,) if axis is None else _put(x, axis, None), *[(None,)] * 3])
rule("Gemm")(lambda a, b, c=None, transA=0, transB=0, **_: (a.dims[transA], b.dims[1 - transB]))


@rule("RoiAlign")
def _roi_align(x: Value, rois: Value, _: Value, output_height: int = 1, output_width: int = 1, **__: Any) -> Dims:
    return (rois.dims[0], x.dims[1], output_height, output_width)


@rule(REDUCTIONS)
def _reduce(x: Value, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Dims | None:
    axes = _items(axes) if isinstance(axes, Value) else axes
    if not axes:
        return x.shape if noop_with_empty_axes else (1,) * x.rank if keepdims else ()
    if None in axes:
        return (None,) * (x.rank if keepdims else x.rank - len(axes))
    gone = set(map(x.axis, axes))
    return tuple(1 if axis in gone else dim for axis, dim in enumerate(x.dims) if keepdims or axis not in gone)


@rule("Reshape")
def _reshape(x: Value, shape: Value, allowzero: int = 0) -> Dims:
    items = _items(shape)
    copied = set() if allowzero else {axis for axis, dim in enumerate(items) if dim == 0}
    rest = None if x.shape is None else product([dim for axis, dim in enumerate(x.shape) if axis not in copied])
    given = product([dim for axis, dim in enumerate(items) if axis not in copied and dim != -1])
    if rest and given and x.size and (rest % given if -1 in items else rest != given):
        raise ValueError(f"the shape {list(x.dims)} cannot become {items}")
    return tuple(
        (x.shape[axis] if x.shape else None) if axis in copied else _share(rest, given) if dim == -1 else dim
        for axis, dim in enumerate(items)
    )


@rule("Squeeze")
def _squeeze(x: Value, axes: Value | None = None) -> Dims | None:
    if axes is None:
        return None if None in x.dims else tuple(dim for dim in x.dims if dim != 1)
    shape: Dims | None = _reduce(x, axes, keepdims=0)
    return shape


@rule("Unsqueeze")
def _unsqueeze(x: Value, axes: Value) -> Dims:
    items, dims = _items(axes), iter(x.dims)
    rank = x.rank + len(items)
    if None in items:
        return (None,) * rank
    new = {range(rank)[axis] for axis in items}
    return tuple(1 if axis in new else next(dims, None) for axis in range(rank))


@rule("Concat")
def _concat(*xs: Value, axis: int) -> Dims:
    axis, columns = xs[0].axis(axis), list(zip(*(x.dims for x in xs), strict=True))
    known = [[dim for dim in dims if dim is not None] for dims in columns]
    if all(x.size for x in xs) and any(len(set(dims)) > 1 for at, dims in enumerate(known) if at != axis):
        raise ValueError(f"the shapes {' and '.join(str(list(x.dims)) for x in xs)} cannot be joined on axis {axis}")
    return tuple(_total(*dims) if at == axis else next(iter(known[at]), None) for at, dims in enumerate(columns))


@rule("Split")
def _split(x: Value, split: Value | None = None, *, axis: int = 0, results: int) -> list[Dims]:
    sizes = (split.items or [None] * results) if split else [_share(x.dims[axis], results)] * results
    return [_put(x, axis, size) for size in sizes]


def onnx_slice(size: int, start: int, end: int, step: int) -> slice:
    """Unlike Python, ONNX moves a backward slice that starts before the front to the first element."""
    return slice(max(start, -size), end, step)


@rule("Slice")
def _slice(x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None) -> Dims:
    at = axes.items if axes else starts.items and list(range(len(starts.items)))
    if at is None or None in at:
        return (None,) * x.rank
    dims = list(x.dims)
    unknown: list[Any] = [None] * len(at)
    strides: list[Any] = (steps.items or unknown) if steps else [1] * len(at)
    for axis, *bounds in zip(at, starts.items or unknown, ends.items or unknown, strides, strict=True):
        size = dims[axis]
        dims[axis] = None if size is None or None in bounds else len(range(size)[onnx_slice(size, *bounds)])
    return tuple(dims)


@rule("Tile")
def _tile(x: Value, repeats: Value) -> Dims:
    return tuple(map(product, zip(x.dims, repeats.items or [None] * x.rank, strict=True)))


@rule("Pad")
def _pad(x: Value, pads: Value, *_: Any, **__: Any) -> Dims:
    items = pads.items or [None] * 2 * x.rank
    return tuple(_total(*sizes) for sizes in zip(x.dims, items[: x.rank], items[x.rank :], strict=True))


@rule("Resize")
def _resize(x: Value, roi: Any = None, scales: Any = None, sizes: Value | None = None, **_: Any) -> Dims:
    if sizes:
        return tuple(sizes.items or [None] * x.rank)
    factors = scales.items or [None] * x.rank  # a fractional one is left to the runtime's rounding
    return tuple(
        dim * int(factor) if dim and factor and factor == int(factor) else None
        for dim, factor in zip(x.dims, factors, strict=True)
    )


@rule("Range")
def _range(*bounds: Value) -> Dims:
    start, limit, delta = (_items(bound)[0] for bound in bounds)
    exact = all(isinstance(bound, int) for bound in (start, limit, delta))
    return (len(range(start, limit, delta)) if exact else None,)


@rule("MatMul MatMulInteger")
def _matmul(a: Value, b: Value, *_: Any) -> Dims:
    if len({a.dims[-1], b.dims[max(b.rank - 2, 0)]} - {None}) > 1:
        raise ValueError(f"the shapes {list(a.dims)} and {list(b.dims)} cannot be multiplied")
    return (*broadcast(a.dims[:-2], b.dims[:-2]), *a.dims[-2:-1], *(b.dims[-1:] if b.rank > 1 else ()))


def _windows(x: Value, kernel: Any, attrs: dict[str, Any], *, transposed: bool = False) -> Dims:
    count = len(kernel)
    pads, extra = attrs.get("pads", [0] * 2 * count), attrs.get("output_padding", [0] * count)
    strides, dilations = (attrs.get(name, [1] * count) for name in ("strides", "dilations"))
    dims: list[int | None] = []
    for axis, size in enumerate(x.shape[2:] if x.shape else [None] * count):
        stride = strides[axis]
        if size is None or kernel[axis] is None:
            dims.append(None)
            continue
        margin = (kernel[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[axis + count]
        if attrs.get("auto_pad", "").startswith("SAME"):
            dims.append(size * stride if transposed else math.ceil(size / stride))
        elif transposed:
            dims.append((size - 1) * stride + margin + extra[axis])
        else:
            steps = (size - margin + (stride - 1) * attrs.get("ceil_mode", 0)) // stride
            disputed = steps < 0 or (attrs.get("ceil_mode") and steps * stride >= size + pads[axis])
            dims.append(None if disputed else steps + 1)
    return tuple(dims)


def _check_channels(x: Value, channels: int | None) -> None:
    if x.shape and channels and x.dims[1] not in (None, channels):
        raise ValueError(f"it takes {channels} channels, but gets the shape {list(x.dims)}")


@rule("Conv ConvInteger")
def _conv(x: Value, w: Value, *_: Any, **attrs: Any) -> Dims:
    _check_channels(x, product((w.dims[1], attrs.get("group", 1))))
    spatial = _windows(x, w.dims[2:], attrs)
    if x.size and w.size and None in spatial:
        raise ValueError(f"the shape {list(x.dims)} is too small for its window {list(w.dims[2:])}")
    return (x.shape[0] if x.shape else None, w.dims[0], *spatial)


@rule("ConvTranspose")
def _conv_transpose(x: Value, w: Value, *_: Any, **attrs: Any) -> Dims:
    _check_channels(x, w.dims[0])
    spatial = attrs.get("output_shape") or _windows(x, w.dims[2:], attrs, transposed=True)
    return (x.shape[0] if x.shape else None, product((w.dims[1], attrs.get("group", 1))), *spatial)


@rule("AveragePool MaxPool")
def _pool(x: Value, **attrs: Any) -> Dims:
    return (*x.dims[:2], *_windows(x, attrs["kernel_shape"], attrs))


@rule("DepthToSpace")
def _depth_to_space(x: Value, blocksize: int, **_: Any) -> Dims:
    return (x.dims[0], _share(x.dims[1], blocksize**2), *(product((dim, blocksize)) for dim in x.dims[2:]))


@rule("SpaceToDepth")
def _space_to_depth(x: Value, blocksize: int) -> Dims:
    return (x.dims[0], product((x.dims[1], blocksize**2)), *(_share(dim, blocksize) for dim in x.dims[2:]))


@rule("RNN GRU LSTM")
def _recurrent(x: Value, *_: Any, hidden_size: int, direction: str = "forward", **__: Any) -> list[Dims]:
    state = (2 if direction == "bidirectional" else 1, x.dims[1], hidden_size)
    return [(x.dims[0], *state), state, state]


@rule("ConcatFromSequence")
def _concat_from_sequence(x: Value, axis: int, new_axis: int = 0) -> Dims:
    axis %= x.rank + new_axis
    return (*x.dims[:axis], None, *x.dims[axis + 1 - new_axis :])


@rule("Einsum")
def _einsum(*xs: Value, equation: str) -> Dims | None:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow or "." in equation:
        return None
    pairs = [pair for term, x in zip(terms.split(","), xs, strict=True) for pair in zip(term, x.dims, strict=True)]
    return tuple(broadcast(*((dim,) for name, dim in pairs if name == letter))[0] for letter in result)
