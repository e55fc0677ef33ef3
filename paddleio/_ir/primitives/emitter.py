"""Adding nodes and constants to an ONNX graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ..._tensor.entry import ArrayEntry, Entry
from .folding import MAX_FOLDED, fold
from .kernels import stand_in
from .typing_rules import SAME_DTYPE, result_types
from .value import FLOAT32, INT64, MAX_TRACKED, Body, Node, Operand, Value


class Operator(Protocol):
    def __call__(self, *inputs: Operand | None, **attrs: Any) -> Value: ...


class Emitter:
    """`g.Conv(x, w, strides=[2, 2])` adds a node in the spelling of opset 17 and gives its first result."""

    def __init__(self, opset: int, reserved: Iterable[str]) -> None:
        self.opset = opset  # what `opsets` will turn the finished graph into
        self.origin = ""  # of the nodes that are added now
        self.successors: dict[str, str] = {}  # the name of what has taken a value's place
        self.most_folded = MAX_FOLDED
        self.main = self._body = Body()
        self._taken = set(reserved)
        self._constants: dict[tuple[Any, ...], Value] = {}

    def __getattr__(self, op_type: str) -> Operator:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **attrs: self.node(op_type, *inputs, **attrs)[0]

    def fresh_name(self, stem: str) -> str:
        name, number = stem, len(self._taken)
        while not name or name in self._taken:
            name, number = f"{stem}.{number}", number + 1
        self._taken.add(name)
        return name

    def successor(self, name: str) -> str:
        """What the value of this name is called after all rewrites so far."""
        while self.successors.get(name, name) != name:
            name = self.successors[name]
        return name

    def weight(self, name: str, entry: Entry) -> Value:
        return Value(self.fresh_name(name), entry.code.dtype, entry.shape, entry)

    def const(self, data: Operand, dtype: Any = None) -> Value:
        """`data` as a Value. Without `dtype`, Python's integers become int64 and its floats float32."""
        if isinstance(data, Value):
            return data
        array = np.asarray(data)
        if dtype is None and not isinstance(data, np.ndarray | np.generic):
            dtype = INT64 if not array.size or array.dtype.kind == "i" else FLOAT32 if array.dtype.kind == "f" else None
        if dtype is not None and array.dtype != dtype:
            with np.errstate(all="ignore"):
                array = array.astype(dtype)
        if array.size > MAX_TRACKED:
            return self.weight("const", ArrayEntry(array))
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.weight("const", ArrayEntry(array.copy()))
        return self._constants[key]

    def node(self, op_type: str, *operands: Operand | None, results: int = 1, **attrs: Any) -> list[Value]:
        """All results of a node. If, Loop and Scan know their number. An attribute that is None is left out."""
        attrs = attrs and {name: value for name, value in attrs.items() if value is not None}
        inputs = self._values(op_type, operands)
        types = result_types(op_type, inputs, attrs, 2 if op_type == "TopK" else results)
        if (widened := self._in_other_type(op_type, inputs, attrs, results)) is not None:
            return [y if y.dtype == to else self.Cast(y, to=to) for y, (to, _, _) in zip(widened, types, strict=True)]
        outputs = [Value(self.fresh_name(op_type), dtype, shape, sequence=many) for dtype, shape, many in types]
        if op_type == "SequenceEmpty":
            outputs[0].empty = True
        elif len(outputs) == 1 and (known := fold(op_type, inputs, attrs, outputs[0], self.most_folded)) is not None:
            if known.dtype != object:
                return [self.const(known)]
            outputs[0].partial = known
        self._body.nodes.append(Node(op_type, inputs, outputs, attrs, self.origin))
        return outputs

    def _values(self, op_type: str, operands: Sequence[Operand | None]) -> list[Value | None]:
        shared = range(len(operands))[SAME_DTYPE.get(op_type, slice(0))]
        dtypes = [x.dtype for at in shared if isinstance(x := operands[at], Value)]
        if len(set(dtypes)) > 1 and op_type != "Pow":
            raise ValueError(f"{op_type} got operands of the types {', '.join(dtype.name for dtype in dtypes)}")
        inputs = [
            x if x is None or isinstance(x, Value) else self.const(x, dtypes[0] if dtypes and at in shared else None)
            for at, x in enumerate(operands)
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    def _in_other_type(self, op_type: str, inputs: list[Any], attrs: dict[str, Any], count: int) -> list[Value] | None:
        shared = range(len(inputs))[SAME_DTYPE.get(op_type, slice(1))]
        if not shared or not inputs[shared[0]] or (dtype := stand_in(op_type, inputs[shared[0]].dtype)) is None:
            return None
        operands = [self.Cast(x, to=dtype) if x and at in shared else x for at, x in enumerate(inputs)]
        return self.node(op_type, *operands, results=count, **attrs)
