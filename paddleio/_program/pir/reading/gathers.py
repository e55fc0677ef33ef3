"""Gathers and scatters. Paddle 3 counts a negative index from the end; Paddle 2 refuses it, or reads out of bounds."""

from __future__ import annotations

from ...._dtypes import VarType
from .document import Node
from .rules import by_form, peek, translates
from .translator import Translator
from .values import Value, flattened

# Operators whose results from this position on are never negative.
_POSITIONS = dict.fromkeys(("argmax", "argmin", "nonzero", "nms", "shape", "shape64", "numel"), 0) | dict.fromkeys(
    ("argsort", "topk", "kthvalue", "unique", "multiclass_nms3", "matrix_nms", "distribute_fpn_proposals"), 1
)
_REARRANGING = frozenset(
    "assign cast concat expand flatten gather gather_nd index_select reshape slice squeeze stack tile transpose "
    "unsqueeze".split()
)
_ARITHMETIC = frozenset({"add", "multiply", "floor_divide", "remainder"})


def note_signs(node: Node) -> None:
    """Mark the results that cannot be negative, which spares most indices the conversion."""
    name, first = node.name, 0
    operands: list[Value] = []
    if name in _POSITIONS:
        first = _POSITIONS[name]
    elif name in ("full", "full_int_array", "assign_value"):
        numbers = node.attrs.get("values", node.attrs.get("value"))
        if not all(
            isinstance(n, int | float) and n >= 0 for n in (numbers if isinstance(numbers, list) else [numbers])
        ):
            return
    elif name in _REARRANGING or name in _ARITHMETIC or name == "arange":
        operands = node.inputs[:1] if name in _REARRANGING else node.inputs
    else:
        return
    if all(value.is_natural for operand in operands for value in flattened(operand)):
        for result in node.outputs[first:]:
            result.is_natural = result.is_final


def _sizes(b: Translator, node: Node, name: str) -> Value | None:
    """Those of the axes that the index runs along, if it is known which they are."""
    x, index = node.inputs[:2]
    if not x.dims:
        return None
    if "_nd" in name:
        axes = list(range(min(index.dims[-1], len(x.dims))))
    else:
        given = node.inputs[2].constant if name == "gather" else [0 if name == "scatter" else peek(node, "axis", int)]
        axes = [range(len(x.dims))[int(given[0])]] if given else []
    return b.cast(b.items(b.shape_of(x), axes[0], axes[-1] + 1), index.data_type) if axes else None


@translates(
    "gather gather_nd index_select index_add take_along_axis put_along_axis scatter scatter_nd_add",
    takes="x index others*",
)
def _indexed(b: Translator, node: Node) -> None:
    name, index = node.name, node.inputs[1]
    if not index.is_natural and (sizes := _sizes(b, node, name)):
        sizes = sizes if index.dims else b.reshape(sizes, ())
        is_negative = b.cast(b.binary("less_than", index, 0), index.data_type or VarType.INT64)
        node.inputs[1] = b.binary("elementwise_add", index, b.binary("elementwise_mul", is_negative, sizes))
    if name == "gather" and (axes := node.inputs[2].constant) and axes[0] < 0:  # which Paddle 2 does not check
        node.inputs[2] = b.full(range(len(node.inputs[0].dims))[int(axes[0])], VarType.INT32)
    by_form(b, node)
