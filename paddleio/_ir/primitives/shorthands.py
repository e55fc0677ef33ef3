"""Shorthands for the node patterns that most lowerings need. Each adds nothing where nothing would change."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._dtypes import VarType
from .emitter import Emitter
from .value import END, INT64, Body, Ints, Node, Operand, ShapeNeededError, Value


class TensorOps(Emitter):
    @contextlib.contextmanager
    def adding_to(self, body: Body) -> Iterator[None]:
        outer, self._body = self._body, body
        try:
            yield
        finally:
            self._body = outer

    def unfolded(self, op_type: str, *inputs: Value | None, like: Value, **attrs: Any) -> Value:
        """A node that stays as it is given, with a result of the type of `like`."""
        result = Value(self.fresh_name(op_type), like.dtype, like.shape)
        self._body.nodes.append(Node(op_type, list(inputs), [result], attrs, self.origin))
        return result

    def cast(self, x: Operand, dtype: Any) -> Value:
        """`dtype` may be one of Paddle's type codes."""
        dtype = VarType(dtype).dtype if isinstance(dtype, int) else np.dtype(dtype)
        x = self.const(x, dtype)
        return x if x.dtype == dtype else self.Cast(x, to=dtype)

    def shape(self, x: Value, start: int = 0, end: int | None = None) -> Value:
        """The int64 vector `x.shape[start:end]`."""
        whole = self.Shape(x)
        return whole if (start, end) == (0, None) else self.slice(whole, 0, start, END if end is None else end)

    def dim(self, x: Value, axis: int) -> Value:
        """One size, as an int64 of rank 0."""
        return self.Gather(self.Shape(x), axis)

    def scalar(self, x: Operand, dtype: Any = None) -> Value:
        """A number or a tensor of one element, at rank 0."""
        return self.reshape(self.const(x) if dtype is None else self.cast(x, dtype), [])

    def ints(self, *choices: Ints | int | None) -> Value:
        """An int64 vector from the first choice that is given: a tensor, a number, or a list of tensors and numbers.

        List them in Paddle's order of priority, as in `g.ints(shape_tensor, shape_tensor_list, shape)`.
        """
        for choice in choices:
            if isinstance(choice, Value):
                vector = self.cast(choice, INT64)
                return vector if vector.shape and vector.rank == 1 else self.Reshape(vector, [vector.size or -1])
            if isinstance(choice, int | np.integer):
                return self.const([choice], INT64)
            if choice is not None and len(choice):
                if not any(isinstance(part, Value) for part in choice):
                    return self.const(np.array(choice, INT64))
                return self.concat([self.ints(part) for part in choice], 0)
        return self.const([], INT64)

    def one_each(self, tensors: Sequence[Value]) -> Sequence[Value]:
        """A slot that lists sizes, for `ints`. Where it has several tensors, Paddle takes one number from each."""
        if len(tensors) == 1:
            return tensors
        return [x if x.size is not None else self.Gather(self.Reshape(x, [-1]), [0]) for x in tensors]

    def known(self, x: Operand, what: str) -> Any:
        """The elements of an operand that has to be a constant, as a flat list."""
        array = x.const if isinstance(x, Value) else np.asarray(x)
        if array is None:
            raise ShapeNeededError(f"{what} computed at run time")
        return array.ravel().tolist()

    def reshape(self, x: Value, shape: Ints, *, allowzero: bool = False) -> Value:
        """As in Paddle, -1 is the rest and 0 copies a size. With `allowzero`, 0 is a size: use it for computed ones."""
        target = self.ints(shape)
        items = target.items
        if items is not None and None not in items and x.shape == tuple(items):
            return x
        if items and items.count(None) == 1 and all(item is None or item > 0 for item in items):
            target = self.const([-1 if item is None else item for item in items])
        return self.Reshape(x, target, allowzero=1 if allowzero and not (items and -1 in items) else None)

    def reshape_like(self, x: Value, other: Value) -> Value:
        return self.reshape(x, self.shape(other), allowzero=True).typed(other.shape)

    def flatten(self, x: Value, start: int = 0, stop: int = -1) -> Value:
        """Merge the axes from `start` to `stop`, both included."""
        if x.rank == 0:
            return self.reshape(x, [1])
        start, stop = x.axis(start), x.axis(stop)
        if start == stop:
            return x
        merged = self.ReduceProd(self.shape(x, start, stop + 1))
        shape = [self.shape(x, 0, start), merged, self.shape(x, stop + 1)]
        return self.reshape(x, shape, allowzero=True)

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        return self.Unsqueeze(x, axes) if axes else x

    def squeeze(self, x: Value, *axes: int) -> Value:
        return self.Squeeze(x, axes) if axes else x

    def transpose(self, x: Value, perm: Sequence[int]) -> Value:
        perm = [range(len(perm))[axis] for axis in perm]
        if sorted(perm) != list(range(len(perm) if x.shape is None else x.rank)):
            raise ValueError(f"{perm} is no order of the axes of {x.shape}")
        return x if perm == sorted(perm) else self.Transpose(x, perm=perm)

    def move_axis(self, x: Value, source: int, target: int) -> Value:
        perm = list(range(x.rank))
        perm.insert(x.axis(target), perm.pop(source))
        return self.transpose(x, perm)

    def channels_first(self, x: Value, layout: str) -> Value:
        """From a layout such as NHWC to ONNX's."""
        return self.move_axis(x, -1, 1) if layout.endswith("C") else x

    def channels_back(self, x: Value, layout: str) -> Value:
        return self.move_axis(x, 1, -1) if layout.endswith("C") else x

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        """A vector shaped to broadcast along `axis` of a tensor of this rank."""
        return self.reshape(vector, [-1, *[1] * (rank - 1 - axis % rank)])

    def concat(self, xs: Sequence[Value], axis: int) -> Value:
        xs = [x for x in xs if x.shape != (0,)] or xs[:1]
        return xs[0] if len(xs) == 1 else self.Concat(*xs, axis=axis)

    def stack(self, xs: Sequence[Value], axis: int) -> Value:
        return self.concat([self.unsqueeze(x, axis) for x in xs], axis)

    def split(self, x: Value, parts: int | Ints, axis: int) -> list[Value]:
        """Into a number of equal parts, or into parts of these sizes."""
        if isinstance(parts, int):
            return self.node("Split", x, axis=axis, results=parts)
        sizes = self.ints(parts)
        return self.node("Split", x, sizes, axis=axis, results=sizes.static(0))

    def slice(
        self, x: Value, axes: Ints | int, starts: Ints | int, ends: Ints | int = END, steps: Ints | int | None = None
    ) -> Value:
        return self.Slice(x, *map(self.ints, (starts, ends, axes)), None if steps is None else self.ints(steps))

    def full(self, shape: Ints, value: Operand, dtype: Any) -> Value:
        return self.Expand(self.scalar(value, dtype), self.ints(shape))

    def arange(self, count: Value | int) -> Value:
        return self.Range(0, self.scalar(count, INT64), 1)

    def atan2(self, y: Value, x: Value) -> Value:
        # The reciprocal tells the two zeros apart.
        below, behind = (self.Less(self.Add(each, self.Reciprocal(each)), 0) for each in (y, x))
        is_diagonal = self.Equal(self.Abs(y), self.Abs(x))
        angle = self.Atan(self.Where(is_diagonal, self.Abs(self.Sign(y)), self.Abs(self.Div(y, x))))
        angle = self.Where(behind, self.Sub(math.pi, angle), angle)
        return self.Where(below, self.Neg(angle), angle)

    def reduce(self, kind: str, x: Value, axes: Sequence[int] | None = None, *, keep: bool = False) -> Value:
        """`kind` is Sum, Mean, Max, Min, Prod, L2... No `axes` means all."""
        named = sorted(set(map(x.axis, axes))) if axes and x.shape != () else None
        return self.node(f"Reduce{kind}", x, axes=named, keepdims=int(keep))[0]

    def elements(self, vector: Value) -> list[Value | int]:
        """Each element of a short vector: a number if it is known, and if not a tensor of rank 0."""
        items = vector.items or [None] * vector.static(0)
        return [self.Gather(vector, at) if item is None else item for at, item in enumerate(items)]
