"""The moves between devices, layouts and precisions that Paddle-Lite's optimiser inserts."""

from __future__ import annotations

from ..._errors import UnsupportedError
from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT32, INT64, Value

_PRECISIONS = {"fp16": FLOAT32, "fp32": FLOAT32, "int32": INT32, "int64": INT64}


# With process_type 1, OpenCL takes the input as interleaved 8-bit pixels.
@lowers("io_copy", "io_copy_once", "layout", "layout_once", only={"process_type": (0, 2)})
def move(g: Builder, input: Value) -> Value:
    return input


@lowers("calib", "calib_once", "calib_inplace", ignores="scale")
def calib(g: Builder, input: Value) -> Value:
    """The kernel's alias names the cast, as in calib/fp32_to_fp16/4/5/1. Half precision is run as float32."""
    alias = g.op.attrs.get("__@kernel_type_attr@__", "/").split("/")[1]
    dtype = _PRECISIONS.get(alias.partition("_to_")[2])
    if dtype is None:
        raise UnsupportedError(f"the kernel {alias!r:.40}")
    return g.cast(input, dtype)
