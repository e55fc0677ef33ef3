"""A Graph as a protobuf program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._dtypes import VarType
from ..._errors import UnsupportedError, listing
from ..._ir.graph import AttrType, Block, Graph, Op, Var, attr_type_of
from .declarations import type_of
from .reader import VALUE_FIELDS
from .schema import ProgramDesc

HOLDER_KINDS = {"feed": VarType.FEED_MINIBATCH, "fetch": VarType.FETCH_LIST}


def encode_program(graph: Graph, *, keep_callstack: bool = True) -> bytes:
    """`op_callstack` is most of a program, and holds the paths of the machine that exported it."""
    if kept := untranslated(graph):
        problem = f"a protobuf program cannot express {listing(kept, len(kept))}; keep the model as JSON"
        raise UnsupportedError(problem, graph.name)
    blocks, retired, versions = ProgramDesc(), ProgramDesc.FromString(graph.stored), ProgramDesc()
    _Writer(graph, blocks, keep_callstack).write()
    # The fields that Paddle has retired lie between the blocks and the versions, but the library would put them last.
    for field, value in retired.ListFields():
        getattr(versions, field.name).CopyFrom(value)
        retired.ClearField(field.name)
    if versions.version.version != graph.version:
        versions.version.version = graph.version
    return b"".join(part.SerializeToString() for part in (blocks, retired, versions))


def untranslated(graph: Graph) -> list[str]:
    """The JSON operators that have no protobuf form, each with the reason where its type alone is not it."""
    ops = (op for op in graph.main.walk() if "." in op.type and op.type != "cf.yield")
    return sorted({f"{op.type} with {op.obstacle}" if op.obstacle else op.type for op in ops})


def _set_scalar(scalar: Any, value: Any) -> None:
    if isinstance(value, bool):
        scalar.type, scalar.b = 1, value
    elif isinstance(value, int):
        scalar.type, scalar.i = 2, value
    elif isinstance(value, complex):
        scalar.type, scalar.c.r, scalar.c.i = 4, value.real, value.imag
    else:
        scalar.type, scalar.r = 3, value


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class _Writer:
    def __init__(self, graph: Graph, program: Any, keep_callstack: bool) -> None:
        self._graph = graph
        self._program = program
        self._keep_callstack = keep_callstack
        self._persistable = {name for name, var in graph.main.vars.items() if var.persistable}
        self._blocks = _in_stored_order(graph)
        self._index = {block: index for index, block in enumerate(self._blocks)}
        self._encoders: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("i", "ints", "l", "longs"), int),
            **dict.fromkeys(("f", "floats", "float64", "float64s"), float),
            **dict.fromkeys(("b", "bools"), bool),
            **dict.fromkeys(("s", "strings"), _encoded),
            **dict.fromkeys(("var_name", "vars_name"), str),
            **dict.fromkeys(("block_idx", "blocks_idx"), self._index.__getitem__),
        }

    def write(self) -> None:
        parents = {inner: block for block in self._blocks for op in block.ops for inner in op.blocks}
        inputs = set(self._graph.inputs)
        for index, block in enumerate(self._blocks):
            desc = self._program.blocks.add()
            desc.MergeFromString(block.stored)
            desc.idx, desc.parent_idx = index, self._index[parents[block]] if index else -1
            for var in [*block.vars.values(), *(() if index else self._undeclared())]:
                _write_var(desc.vars.add(), var, var.name in inputs)
            for op in block.ops:
                self._write_op(desc.ops.add(), op)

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

    def _write_op(self, desc: Any, op: Op) -> None:
        desc.type = op.type
        for slots, side in ((op.inputs, desc.inputs), (op.outputs, desc.outputs)):
            for slot, names in slots.items():
                if (op.type, slot) == ("conditional_block", "Input") and not op.blocks[0].stored:
                    # Every block sees the weights anyway, and OpenVINO fails on a branch that lists one.
                    names = [name for name in names if name not in self._persistable]
                side.add(parameter=slot, arguments=names)
        for name, value in op.attrs.items():
            if self._keep_callstack or name != "op_callstack":
                try:
                    attr_type = op.attr_types[name] if name in op.attr_types else attr_type_of(value)
                    self._write_attr(desc.attrs.add(name=name, type=attr_type), attr_type, value)
                except (TypeError, ValueError, OverflowError) as error:
                    problem = f"a protobuf program cannot hold attribute {name} of {op.type} ({error})"
                    raise UnsupportedError(problem, self._graph.name) from error
        if op.is_target is not None:
            desc.is_target = op.is_target

    def _write_attr(self, desc: Any, attr_type: AttrType, value: Any) -> None:
        field = VALUE_FIELDS[attr_type]
        if attr_type is AttrType.SCALAR:
            _set_scalar(desc.scalar, value)
        elif attr_type is AttrType.SCALARS:
            for item in value:
                _set_scalar(desc.scalars.add(), item)
        elif attr_type.is_list:
            getattr(desc, field).extend(map(self._encoders[field], value))
        else:
            setattr(desc, field, self._encoders[field](value))


def _in_stored_order(graph: Graph) -> list[Block]:
    """Blocks keep the order that they were read in, unless some are new. A parent always comes first."""
    blocks = graph.blocks()
    if not all(block.stored for block in blocks):
        return blocks
    descs = ProgramDesc().blocks
    for block in blocks:
        descs.add().MergeFromString(block.stored)
    numbers = {block: desc.idx for block, desc in zip(blocks, descs, strict=True)}
    return [graph.main, *sorted(blocks[1:], key=numbers.__getitem__)]


def _write_var(desc: Any, var: Var, is_input: bool) -> None:
    """Start from the declaration that was read, and touch only what has changed since."""
    desc.MergeFromString(var.stored)
    desc.name = var.name
    if var.persistable != desc.persistable:
        desc.persistable = var.persistable
    if not var.stored and is_input:
        desc.need_check_feed = True
    if not var.stored or type_of(desc)[:3] != (var.data_type, var.shape, var.kind):
        desc.ClearField("type")
        desc.type.type = var.kind
        if var.kind in (VarType.DENSE_TENSOR, VarType.DENSE_TENSOR_ARRAY, VarType.SELECTED_ROWS):
            tensor = desc.type.selected_rows if var.kind is VarType.SELECTED_ROWS else _lod_desc(desc).tensor
            tensor.data_type = VarType.FP32 if var.data_type is None else var.data_type
            tensor.dims.extend(var.shape or ())
    if var.kind in (VarType.DENSE_TENSOR, VarType.DENSE_TENSOR_ARRAY) and _lod_desc(desc).lod_level != var.lod_level:
        _lod_desc(desc).lod_level = var.lod_level


def _lod_desc(desc: Any) -> Any:
    return desc.type.tensor_array if desc.type.type == VarType.DENSE_TENSOR_ARRAY else desc.type.dense_tensor
