"""Removing what does nothing: dead code, unused weights, identities and dropout."""

from __future__ import annotations

from ..graph import Op

_LITE_MOVES = ("io_copy", "io_copy_once", "layout", "layout_once")
CALIBS = ("calib", "calib_once", "calib_inplace")
_OF_PIXELS = 1  # with this process_type, OpenCL takes the input as interleaved bytes
_FLOAT_CALIBS = ("fp32_to_fp16", "fp16_to_fp32")


def is_lite_move(op: Op) -> bool:
    """Whether it only takes a value to another device, layout or float width."""
    alias = str(op.attrs.get("__@kernel_type_attr@__", ""))
    if op.type in CALIBS:
        return any(cast in alias for cast in _FLOAT_CALIBS)
    return op.type in _LITE_MOVES and op.attrs.get("process_type") != _OF_PIXELS
