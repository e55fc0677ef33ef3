"""Faults of oneDNN's kernels, which Paddle 3's predictor uses by default and a program cannot opt out of."""

from __future__ import annotations

from ...._ir.editor import Editor
from ...._ir.graph import Op
from ...._ir.rewriting import Replacement
from .differences import respells


def gets_wrong(e: Editor, op: Op) -> bool:
    """One operator with its channels last makes Paddle take those of all others to be last too."""
    layout = op.attrs.get("data_format") or op.attrs.get("data_layout") or ""
    return layout.endswith("C") or has_faulty_kernel(e, op)


def has_faulty_kernel(e: Editor, op: Op) -> bool:
    """Whether no other spelling of the same operator would help."""
    match op.type:
        case "layer_norm":
            return op.attrs["begin_norm_axis"] != len(e.value(op.inputs["X"][0]).shape or ()) - 1
        case "nearest_interp_v2" | "bilinear_interp_v2":
            return not _resizes_by_centres(op)
    return False


def _resizes_by_centres(op: Op) -> bool:
    """It aligns the centres of pixels, by the ratio of the sizes, whatever the attributes say."""
    attrs, is_sized = op.attrs, not op.inputs.keys().isdisjoint(("OutSize", "SizeTensor"))
    if attrs["align_corners"] or "Scale" in op.inputs:
        return False
    is_whole = (
        bool(attrs["scale"]) and not is_sized and all(factor >= 1 and factor % 1 == 0 for factor in attrs["scale"])
    )
    if attrs["interp_method"] == "nearest":
        return is_whole
    return attrs["align_mode"] == 0 and (is_whole or not (attrs["scale"] or 1 in (attrs["out_h"], attrs["out_w"])))


@respells("matmul_v2")
def _of_matrices(e: Editor, op: Op) -> Replacement | None:
    (x,), (y,) = op.inputs["X"], op.inputs["Y"]
    is_row, is_column = (len(e.value(name).shape or ()) == 1 for name in (x, y))
    if not (is_row or is_column):
        return None
    x, y = e.add("unsqueeze2", x, axes=[0]) if is_row else x, e.add("unsqueeze2", y, axes=[1]) if is_column else y
    turned = {"trans_x": op.attrs["trans_x"] and not is_row, "trans_y": op.attrs["trans_y"] and not is_column}
    return e.add("squeeze2", e.add("matmul_v2", x, y, **turned), axes=[-2] * is_row + [-1] * is_column)
