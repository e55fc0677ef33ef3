"""Faults of oneDNN's kernels, which Paddle 3's predictor uses by default and a program cannot opt out of."""

from __future__ import annotations

from ...._dtypes import VarType
from ...._ir.editor import Editor
from ...._ir.graph import Op
from ...._ir.rewriting import Replacement
from ...._ir.schemas import SCHEMAS
from .differences import respells

_LAYERS = ("convolution", "linear", "normalisation", "pooling", "control", "arrays")


def gets_wrong(e: Editor, op: Op) -> bool:
    """One operator with its channels last makes Paddle take those of all others to be last too."""
    layout = op.attrs.get("data_format") or op.attrs.get("data_layout") or ""
    return layout.endswith("C") or has_faulty_kernel(e, op)


def has_faulty_kernel(e: Editor, op: Op) -> bool:
    """Whether no other spelling of the same operator would help."""
    if op.type == "layer_norm":
        last = len(e.value(op.inputs["X"][0]).shape or ()) - 1
        return op.attrs["begin_norm_axis"] != last or len(op.inputs) < 3
    # They disregard align_corners and align_mode, and Paddle 3.3 cannot even read their attribute `scale`.
    is_resizing = op.type in ("nearest_interp_v2", "bilinear_interp_v2")
    return is_resizing and e.value(op.inputs["X"][0]).data_type is VarType.FP32


@respells("matmul_v2")
def _of_matrices(e: Editor, op: Op) -> Replacement | None:
    (x,), (y,) = op.inputs["X"], op.inputs["Y"]
    is_row, is_column = (len(e.value(name).shape or ()) == 1 for name in (x, y))
    if not (is_row or is_column):
        return None
    x, y = e.add("unsqueeze2", x, axes=[0]) if is_row else x, e.add("unsqueeze2", y, axes=[1]) if is_column else y
    turned = {"trans_x": op.attrs["trans_x"] and not is_row, "trans_y": op.attrs["trans_y"] and not is_column}
    return e.add("squeeze2", e.add("matmul_v2", x, y, **turned), axes=[-2] * is_row + [-1] * is_column)


def forbid_overwriting(e: Editor) -> None:
    """Paddle lets a plain kernel overwrite a result of oneDNN's that others still need, if it knows their sizes."""
    for op in reversed(list(e.graph.main.walk())):
        if op.type in SCHEMAS and SCHEMAS[op.type].family not in _LAYERS:
            operands = [var.shape for var in map(e.value, op.reads()) if var.data_type is VarType.FP32 and var.producer]
            for var in map(e.value, op.writes()):
                if var.shape and var.shape in operands and var.data_type is VarType.FP32:
                    var.shape = (-1,) * len(var.shape)
