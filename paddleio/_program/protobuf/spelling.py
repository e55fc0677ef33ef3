"""What the normal form leaves out of an operator, and Paddle, Paddle-Lite or OpenVINO demands of a file."""

from __future__ import annotations

from dataclasses import replace

from ..._dtypes import VarType
from ..._ir.builder import GraphBuilder
from ..._ir.graph import Graph, Op, Var
from ..._ir.names import references
from ..._ir.schema import Schema
from ..._ir.schemas import SCHEMAS
from .writer import HOLDER_KINDS

_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal".split()
_DEMANDED = {"nanmedian": ("MedianIndex", VarType.INT64), "tensor_array_to_tensor": ("OutIndex", VarType.INT32)}


def spell_in_full(graph: Graph) -> None:
    b = GraphBuilder(graph)
    for block in graph.blocks():
        with b.adding_to(block):
            for op in block.ops:
                if (schema := SCHEMAS.get(op.type)) and not op.obstacle:
                    _state_attributes(b, op, schema)
                    _name_outputs(b, op, schema)
        block.ops = [each for op in block.ops for each in _in_place(op)]
    for op in graph.main.ops:
        if op.type in HOLDER_KINDS:
            for name in op.reads() if op.type == "feed" else op.writes():
                b.value(name).kind, b.value(name).persistable = HOLDER_KINDS[op.type], True


def _in_place(op: Op) -> list[Op]:
    """`index_put` copies its operand only while its result is still empty, which it is not in a second run."""
    if op.type != "index_put" or op.obstacle:
        return [op]
    copy = Op("assign", {"X": op.inputs["x"]}, {"Out": list(op.outputs["out"])})
    op.inputs["x"] = list(op.outputs["out"])
    return [copy, op]


def _state_attributes(b: GraphBuilder, op: Op, schema: Schema) -> None:
    for name, attribute in schema.attrs.items():
        if attribute.beyond_paddle_2:
            op.attrs.pop(name, None)
        elif not references(op.attrs.get(name)):
            op.attr_types.setdefault(name, attribute.type)
    op.attrs, op.notes = op.attrs | op.notes, {}
    if op.attrs.get("data_format") == "AnyLayout":
        op.attrs["data_format"] = "NCHW"
    if op.type in _COMPARISONS:
        op.attrs.setdefault("force_cpu", False)
    elif op.type == "assert":
        op.inputs.setdefault("Data", [])
    elif op.type == "cast" and (source := b.value(op.inputs["X"][0]).data_type) is not None:
        op.attrs["in_dtype"] = int(source)
    elif op.type in ("slice", "strided_slice"):
        op.attrs.setdefault("infer_flags", [1 if len(op.reads()) == 1 else -1] * len(op.attrs["axes"]))


def _name_outputs(b: GraphBuilder, op: Op, schema: Schema) -> None:
    """Those that nothing reads, but every runtime wants a place for."""
    slot, code = _DEMANDED.get(op.type, ("", None))
    if slot and not op.outputs.get(slot):
        op.outputs[slot] = [b.fresh(slot.lower(), Var("", code, (-1,)))]
    elif "XShape" in schema.outputs and "XShape" not in op.outputs and "X" in op.inputs:
        x = b.value(op.inputs["X"][0])
        op.outputs["XShape"] = [b.fresh("xshape", replace(x, shape=(0, *(x.shape or ()))))]
