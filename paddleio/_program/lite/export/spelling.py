"""A flat program as Lite's file has it: each operator names its kernel, and has just what that reads."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...._dtypes import VarType, type_name
from ...._errors import UnsupportedError
from ...._ir.attributes import KERNEL_ATTRIBUTE
from ...._ir.graph import AttrType, Graph, Op, Var
from ...._ir.normal.lite_marks import LITE_SEMANTICS
from ...._ir.normal.sweeping import drop_unnamed
from ...._ir.schemas import SCHEMAS
from ..tables import GENERAL_CONV_DILATIONS
from .editor import LiteEditor, operand
from .fitting import STORABLE, kernels_dtype
from .rules.control import announce_arrays
from .rules.convolutions import may_keep_first_size
from .rules.shorthands import END
from .signatures import FP32, FURTHER_OUTPUTS, INT64, LAYOUTS, LISTED_INPUTS, SIGNATURES

_HOLDERS = {"feed": VarType.FEED_MINIBATCH, "fetch": VarType.FETCH_LIST}
_WITHOUT_SCHEMA = ("col", "sub_block", "is_scalar_condition", "scale")  # the attributes of such operators


def spelt(e: LiteEditor) -> Graph:
    graph = e.graph
    announce_arrays(e)
    for op in graph.main.walk():
        _spell(e, op)
    with e.at_the_start() as barrier:
        _bar_old_releases(e)
    for op in barrier:
        _spell(e, op)
    drop_unnamed(graph)
    _declare(e)
    return replace(graph, version=LITE_SEMANTICS)


def _spell(e: LiteEditor, op: Op) -> None:
    plain = op.type.removeprefix("fusion_").removesuffix("_activation")
    if plain in SIGNATURES:
        code = kernels_dtype(e, op, SIGNATURES[plain])
        _spell_attributes(e, op, plain)
        _spell_outputs(e, op, plain)
    else:
        code, op.attrs = FP32, {name: op.attrs[name] for name in _WITHOUT_SCHEMA if name in op.attrs}
    for slot in LISTED_INPUTS.get(op.type, ()):
        op.inputs.setdefault(slot, [])
    if chosen := op.notes.get(KERNEL_ATTRIBUTE):
        op.attrs[KERNEL_ATTRIBUTE] = chosen
        return
    is_array_copy = op.type == "assign" and e.value(operand(op)).kind is VarType.DENSE_TENSOR_ARRAY
    kernel = e.kernel(op.type, VarType.DENSE_TENSOR_ARRAY if is_array_copy else code)
    if kernel is None:
        raise UnsupportedError(f"Paddle-Lite has no kernel for {op.type} with {type_name(code)} data", e.graph.name)
    op.attrs[KERNEL_ATTRIBUTE] = kernel.name
    e.releases.count_on(kernel.since)


def _spell_attributes(e: LiteEditor, op: Op, op_type: str) -> None:
    """Lite aborts on a missing attribute and on a wrong type. Those that the schema lacks are a fusion's."""
    signature, schema = SIGNATURES[op_type], SCHEMAS[op_type]
    schema.fill_defaults(op)
    attrs = {name: value for name, value in op.attrs.items() if name not in (*schema.attrs, *LAYOUTS, *schema.unused)}
    op.attr_types = {
        name: op.attr_types.get(name, AttrType.FLOAT) for name, value in attrs.items() if type(value) is int
    }
    for name in signature.attrs:
        op.attr_types[name] = schema.attrs[name].type
        attrs[name] = _limited(op.attrs[name]) if op.attr_types[name] is AttrType.INTS else op.attrs[name]
    first = e.value(operand(op, signature.shared[0])) if signature.shared else Var("")
    attrs |= {name: value(op, first) if callable(value) else value for name, value in signature.stated.items()}
    if attrs.get("shape") == [] and op_type != "expand_v2":  # Lite has no rank 0
        attrs["shape"] = [1]
    if op_type == "slice":  # Lite compares their lengths even where tensors replace them
        attrs |= {name: [0] * len(attrs["axes"]) for name in ("starts", "ends") if not attrs[name]}
    if op_type in ("conv2d", "depthwise_conv2d") and may_keep_first_size(e, op):
        attrs["dilations"] = GENERAL_CONV_DILATIONS
    op.attrs = {name: value for name, value in attrs.items() if value != [] or not name.startswith("output_")}


def _limited(numbers: Any) -> list[int]:
    """Bounds may mean "to the end"."""
    return [max(-END, min(int(number), END)) for number in numbers]


def _spell_outputs(e: LiteEditor, op: Op, op_type: str) -> None:
    """Lite wants a variable for each, and would overwrite the statistics that share a name with a weight."""
    slots, outputs = SCHEMAS[op_type].outputs, dict[str, list[str]]()
    for slot in (*slots, *FURTHER_OUTPUTS.get(op_type, ())):
        names = op.outputs.get(slot, [])
        is_result = slot in slots and not slots[slot].unused
        if is_result and (names or slots[slot].many):
            outputs |= {slot: names} if names else {}
        else:
            outputs[slot] = [name for name in names if name not in op.reads()] or [e.fresh(slot)]
    op.outputs = outputs


def _bar_old_releases(e: LiteEditor) -> None:
    """Adds an operator whose kernel came with the first release that is right for the file.

    Those for 2.11 and for x86 are in every build. That for Arm is among the extra kernels, as are all that need it.
    """
    needed = e.releases.needed
    if needed == "2.10":
        return
    op_type, code, attrs = "transpose2", INT64, dict[str, Any](axis=[1, 0])
    if needed == "2.11":
        op_type, attrs = "unbind", {"results": 2}
    elif e.on_arm:
        op_type, code, attrs = "roll", FP32, {"axis": [0], "shifts": [1]}
    x = e.add("fill_constant", dtype=int(code), shape=[2, 1])
    e.value(x).data_type = code
    barrier = e.add_op(op_type, x, **attrs)
    barrier.outputs["Out"] = [e.fresh(f"needs_lite_{needed}") for _ in barrier.outputs["Out"]]


def _declare(e: LiteEditor) -> None:
    """Lite keeps the variables of all blocks in one scope."""
    graph = e.graph
    for block in graph.blocks():
        for name in (name for op in block.ops for name in (*op.reads(), *op.writes())):
            if name not in block.vars and name not in graph.main.vars:
                graph.main.vars[name] = e.value(name)
    for block in graph.blocks():
        for name, var in block.vars.items():
            stored = name in graph.weights or name in _HOLDERS
            shape = (1,) if var.shape == () else var.shape
            code = var.data_type if var.data_type in STORABLE else None
            block.vars[name] = Var(name, code, shape, _HOLDERS.get(name, var.kind), stored, var.lod_level)
