"""A Graph as a protobuf program."""

from __future__ import annotations

from typing import Any

from ..._dtypes import VarType
from ..._errors import UnsupportedError, listing
from ..._ir.graph import Block, Graph, Op, Var, attr_type_of
from .declarations import type_of
from .reader import VALUE_FIELDS
from .schema import ATTR, BLOCK, PROGRAM, TYPE, VAR

HOLDER_KINDS = {"feed": VarType.FEED_MINIBATCH, "fetch": VarType.FETCH_LIST}


def encode_program(graph: Graph, *, keep_callstack: bool = True) -> bytes:
    """`op_callstack` is most of a program, and holds the paths of the machine that exported it."""
    if kept := untranslated(graph):
        problem = f"a protobuf program cannot express {listing(kept, len(kept))}; keep the model as JSON"
        raise UnsupportedError(problem, graph.name)
    program = PROGRAM.decode(graph.stored)
    program.blocks = _Writer(graph, keep_callstack).blocks()
    if program.version.version != graph.version:
        program.version = {"version": graph.version}
    return PROGRAM.encode(program)


def untranslated(graph: Graph) -> list[str]:
    """The JSON operators that have no protobuf form, each with the reason where its type alone is not it."""
    ops = (op for op in graph.main.walk() if "." in op.type and op.type != "cf.yield")
    return sorted({f"{op.type} with {op.obstacle}" if op.obstacle else op.type for op in ops})


def _scalar(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"type": 1, "b": value}
    if isinstance(value, complex):
        return {"type": 4, "c": {"r": value.real, "i": value.imag}}
    return {"type": 2, "i": value} if isinstance(value, int) else {"type": 3, "r": value}


class _Writer:
    def __init__(self, graph: Graph, keep_callstack: bool) -> None:
        self._graph = graph
        self._keep_callstack = keep_callstack
        self._persistable = {name for name, var in graph.main.vars.items() if var.persistable}
        self._index = {block: index for index, block in enumerate(_in_stored_order(graph))}

    def blocks(self) -> list[dict[str, Any]]:
        parents = {inner: index for block, index in self._index.items() for op in block.ops for inner in op.blocks}
        inputs, descs = set(self._graph.inputs), []
        for block, index in self._index.items():
            declared = [*block.vars.values(), *(() if index else self._undeclared())]
            desc = vars(BLOCK.decode(block.stored)) if block.stored else {}
            desc |= {"idx": index, "parent_idx": parents.get(block, -1), "ops": map(self._op, block.ops)}
            descs.append(desc | {"vars": [_declaration(var, var.name in inputs) for var in declared]})
        return descs

    def _undeclared(self) -> list[Var]:
        graph = self._graph
        declared = graph.variables()
        missing = {
            name: Var(name, entry.code, entry.shape, persistable=True)
            for name, entry in graph.weights.items()
            if name not in declared
        }
        found: dict[str, Var] = {}
        for op in graph.main.walk():
            holders = {"feed": op.reads, "fetch": op.writes}.get(op.type, list)()
            for name in (*op.reads(), *op.writes()):
                if name in holders and name not in declared:
                    found[name] = Var(name, kind=HOLDER_KINDS[op.type], persistable=True)
                elif name not in declared and name != "@EMPTY@":
                    found.setdefault(name, missing.get(name) or Var(name))
        return list(found.values())

    def _op(self, op: Op) -> dict[str, Any]:
        desc: dict[str, Any] = {"type": op.type, "inputs": [], "outputs": [], "is_target": op.is_target}
        for slots, side in ((op.inputs, "inputs"), (op.outputs, "outputs")):
            for slot, names in slots.items():
                if (op.type, slot) == ("conditional_block", "Input") and not op.blocks[0].stored:
                    # Every block sees the weights anyway, and OpenVINO fails on a branch that lists one.
                    names = [name for name in names if name not in self._persistable]
                desc[side].append({"parameter": slot, "arguments": names})
        desc["attrs"] = [self._attr(op, name) for name in op.attrs if self._keep_callstack or name != "op_callstack"]
        return desc

    def _attr(self, op: Op, name: str) -> bytes:
        try:
            value = op.attrs[name]
            attr_type = op.attr_types[name] if name in op.attr_types else attr_type_of(value)
            if (field := VALUE_FIELDS[attr_type]).startswith(("block", "scalar")):
                encode: Any = _scalar if "scalar" in field else self._index.__getitem__
                value = list(map(encode, value)) if attr_type.is_list else encode(value)
            return ATTR.encode({"name": name, "type": attr_type, field: value})
        except (TypeError, ValueError, OverflowError) as error:
            problem = f"a protobuf program cannot hold attribute {name} of {op.type} ({error})"
            raise UnsupportedError(problem, self._graph.name) from error


def _in_stored_order(graph: Graph) -> list[Block]:
    """Blocks keep the order that they were read in, unless some are new. A parent always comes first."""
    blocks = graph.blocks()
    if not all(block.stored for block in blocks):
        return blocks
    return [graph.main, *sorted(blocks[1:], key=lambda block: BLOCK.decode(block.stored).idx)]


def _declaration(var: Var, is_input: bool) -> bytes:
    """Start from the one that was read, and touch only what has changed since."""
    old = VAR.decode(var.stored) if var.stored else None
    desc: dict[str, Any] = (vars(old) if old else {"need_check_feed": is_input or None}) | {"name": var.name}
    if var.persistable != desc.get("persistable", False):
        desc["persistable"] = var.persistable
    holder = {VarType.DENSE_TENSOR: "dense_tensor", VarType.DENSE_TENSOR_ARRAY: "tensor_array"}.get(var.kind)
    if not old or type_of(old.type)[:3] != (var.data_type, var.shape, var.kind):
        tensor = {"data_type": VarType.FP32 if var.data_type is None else var.data_type, "dims": var.shape}
        desc["type"] = {"type": var.kind, "selected_rows": tensor if var.kind is VarType.SELECTED_ROWS else None}
        if holder:
            desc["type"][holder] = {"tensor": tensor, "lod_level": var.lod_level or None}
    elif holder and (held := getattr(whole := TYPE.decode(old.type), holder)).lod_level != var.lod_level:
        desc["type"] = vars(whole) | {holder: vars(held) | {"lod_level": var.lod_level}}
    return VAR.encode(desc)
