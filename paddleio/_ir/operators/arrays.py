"""Tensor arrays, as ONNX sequences. The LoD of the elements is kept in further sequences, one for each level."""

from __future__ import annotations

from ..._dtypes import VarType
from ..lowering.builder import Builder
from ..lowering.flow import branch, covering, parts, repeat
from ..lowering.registry import lowers
from ..primitives.value import INT32, INT64, Value


def _stored(g: Builder, array: Value, x: Value, index: Value) -> Value:
    if array.empty:
        if index.items == [0]:
            return g.SequenceConstruct(x)
        array = g.SequenceEmpty(dtype=x.dtype)  # its declaration need not be true
    length = g.SequenceLength(array)

    def replaced() -> list[Value]:
        missing = g.Max(g.Sub(g.Add(index, 1), length), 0)
        (grown,) = repeat(g, missing, lambda _, items: [g.SequenceInsert(items, x)], [array])
        return [g.SequenceInsert(g.SequenceErase(grown, index), x, index)]

    appended = branch(g, lambda: [g.SequenceInsert(array, x)])
    result = g.If(g.Equal(index, length), then_branch=appended, else_branch=branch(g, replaced))
    return result.typed(covering(array, x).shape)


@lowers("create_array")
def create_array(g: Builder, *, dtype: int) -> Value:
    return g.SequenceEmpty(dtype=VarType(dtype).dtype)


@lowers("write_to_array", lod=False)
def write_to_array(g: Builder, x: Value, i: Value, array: Value) -> Value:
    index = g.scalar(i, INT64)
    if array.empty or not array.sequence:
        targets = [g.SequenceEmpty(dtype=part.dtype) for part in parts(x)]
    else:
        targets = parts(array) if len(array.lod) == len(x.lod) else [array]
    result, *lod = (_stored(g, target, part, index) for target, part in zip(targets, parts(x), strict=False))
    return result.with_lod(lod)


@lowers("read_from_array", lod=False)
def read_from_array(g: Builder, x: Value, i: Value) -> Value:
    item, *lod = (g.SequenceAt(part, g.scalar(i, INT64)) for part in parts(x))
    if x.empty and (shape := g.declared().declared_shape) is not None:
        return item.typed([None] * len(shape))  # only a later round of a loop gets here
    return item.with_lod(lod)


@lowers("lod_array_length", lod=False)
def array_length(g: Builder, x: Value, *, scalar: bool) -> Value:
    length = g.SequenceLength(x)
    return length if scalar else g.reshape(length, [1])


@lowers("tensor_array_to_tensor", lod=False)
def array_to_tensor(g: Builder, x: Value, *, axis: int, use_stack: bool) -> Value | tuple[Value, Value]:
    y = g.ConcatFromSequence(x, axis=axis, new_axis=int(use_stack))
    if not g.wants("OutIndex"):  # stacked elements need not have the axis
        return y
    (sizes,) = repeat(g, g.SequenceLength(x), lambda index: [g.dim(g.SequenceAt(x, index), axis)])
    return y, g.cast(sizes, INT32)
