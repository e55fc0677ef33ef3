"""The editor of programs as they were read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..._dtypes import Array, VarType
from ..._tensor.entry import ArrayEntry
from ..attributes import is_harmless
from ..graph import Graph, Op, Var, VarRef
from ..names import Names, assigned, only, with_nested

_GROWTH_BYTES = 64 << 20  # that one run of the passes may add to a model, in constants and copies of shared weights


def _is_fixed(value: Any) -> bool:
    return not isinstance(value[0] if isinstance(value, list) and value else value, VarRef)


def understood(op: Op, known: str) -> bool:
    """Whether nothing but the inputs and attributes in `known` bears on the result, and the attributes are fixed."""
    names = known.split()
    if op.obstacle or op.attrs.get("enable_int8") or "int8" in str(op.attrs.get("__@kernel_type_attr@__", "")):
        return False
    return all(not given or (slot in names and len(given) == 1) for slot, given in op.inputs.items()) and all(
        _is_fixed(value) if name in names else is_harmless(op, name) for name, value in op.attrs.items()
    )


class Editor:
    """Changes `graph` in place. Sub-blocks stay as they are, and so does every name that they use."""

    def __init__(self, graph: Graph, keep: Iterable[str] = ()) -> None:
        self.graph = graph
        self.names = Names(graph)
        self.pinned = {*keep, *graph.inputs, *graph.outputs}  # must keep their names and values
        self.volatile = {name for name, var in graph.main.vars.items() if var.kind is not VarType.DENSE_TENSOR}
        self.ranks: dict[str, int] = {}
        self.readers: defaultdict[str, Counter[Op]] = defaultdict(Counter)
        self.writers: dict[str, Op] = {}
        self._removed: set[Op] = set()
        self._room = _GROWTH_BYTES
        for op in graph.main.ops:
            for name in assigned(op):
                if name in self.writers or name in graph.weights or name in self.readers:
                    self.volatile.add(name)
                self.writers[name] = op
            self._link(op)
            if blocks := op.blocks:
                for each in with_nested(op, blocks):
                    self.pinned.update(each.reads(), each.writes())
                    self.volatile.update(assigned(each))

    def ops(self, *types: str) -> Iterator[Op]:
        """The operators of the main block, or those of some types. One that is removed meanwhile is skipped."""
        self.settle()
        for op in self.graph.main.ops:
            if (not types or op.type in types) and op not in self._removed:
                yield op

    def settle(self) -> None:
        if self._removed:
            self.graph.main.ops = [op for op in self.graph.main.ops if op not in self._removed]
            self._removed = set()

    def _link(self, op: Op) -> None:
        for name in op.reads():
            self.readers[name][op] += 1

    def _unlink(self, op: Op) -> None:
        for name in op.reads():
            self.readers[name].pop(op, None)

    def steady(self, name: str) -> bool:
        """Whether it is a tensor with one value for the whole run."""
        return name not in self.volatile and (name in self.writers or name in self.graph.weights)

    def free(self, name: str) -> bool:
        """Whether it may be renamed or done away with."""
        return self.steady(name) and name not in self.pinned

    def used(self, name: str) -> bool:
        return name in self.pinned or bool(self.readers.get(name))

    def writer(self, name: str) -> Op | None:
        return self.writers.get(name) if self.steady(name) else None

    def sole_reader(self, name: str) -> Op | None:
        readers = self.readers.get(name)
        if not readers or len(readers) > 1 or not self.free(name):
            return None
        ((op, count),) = readers.items()
        return op if count == 1 else None

    def result(self, op: Op, slot: str = "Out") -> str:
        """The steady name in an output slot, provided that nothing uses the other outputs. Else ""."""
        name = only(op.outputs, slot)
        others = (other for other in assigned(op) if other != name)
        return name if self.steady(name) and not any(map(self.used, others)) else ""

    def is_constant(self, name: str) -> bool:
        entry = self.graph.weights.get(name)
        return entry is not None and name not in self.volatile and not entry.lod and entry.rows is None

    def constant(self, name: str) -> Array | None:
        """The elements of a weight, which must not be written to."""
        if not self.is_constant(name):
            return None
        view = self.graph.weights[name].view()
        return self.graph.weights[name].read(name) if view is None else view

    def afford(self, nbytes: int) -> bool:
        if nbytes > self._room:
            return False
        self._room -= nbytes
        return True

    def remove(self, op: Op) -> None:
        self._unlink(op)
        self._removed.add(op)
        for name in assigned(op):
            if self.writers.get(name) is op:
                del self.writers[name]

    def set_input(self, op: Op, slot: str, name: str) -> None:
        self._unlink(op)
        op.inputs[slot] = [name]
        self._link(op)

    def redirect(self, old: str, new: str) -> None:
        """Count the readers of `old` as those of `new`. The caller renames their inputs, each operator's at once."""
        self.readers[new].update(self.readers.pop(old, ()))

    def rewrite(self, op: Op, op_type: str, inputs: dict[str, str], result: str, **attrs: Any) -> None:
        """Make `op` another operator, with the one output `Out`."""
        self._unlink(op)
        op.type, op.attrs, op.attr_types = op_type, attrs, {}
        op.inputs, op.outputs = {slot: [name] for slot, name in inputs.items()}, {"Out": [result]}
        self._link(op)

    def absorb(self, op: Op, name: str, follower: Op, result: str) -> None:
        """Remove `follower`, the sole reader of `op`'s output `name`, and let `op` write its `result`."""
        self.remove(follower)
        op.outputs = {slot: [result if each == name else each for each in names] for slot, names in op.outputs.items()}
        del self.writers[name]
        self.writers[result] = op

    def define(self, name: str, array: Array) -> None:
        entry = self.graph.weights[name] = ArrayEntry(array)
        self.graph.main.vars[name] = Var(name, entry.code, entry.shape, persistable=True)
        self.ranks[name] = array.ndim

    def set_weight(self, op: Op, slot: str, array: Array, stem: str) -> None:
        """Give `op` a new weight. It takes the name of the old one if nothing else needs that."""
        name = only(op.inputs, slot)
        for stale in [key for key in op.attrs if name and key in (f"{name}_quant_scale", f"{name}_fp16")]:
            del op.attrs[stale]
            op.attr_types.pop(stale, None)
        if self.sole_reader(name) is not op:
            name = self.names.fresh(self.graph.main, stem)
            self.set_input(op, slot, name)
        self.define(name, array)
