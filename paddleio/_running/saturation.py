"""Asking ONNX Runtime whether its products of uint8 and int8 saturate on this CPU, as on x86 without VNNI."""

from __future__ import annotations

import functools

import numpy as np

from .._ir.primitives.value import INT32, Body, Node, Value
from .._onnx.messages import OnnxModel
from .runtime import new_session, session_options

_SIZE = 16


@functools.cache
def products_saturate() -> bool:
    feeds = {"a": np.full((_SIZE, _SIZE), 255, np.uint8), "b": np.full((_SIZE, _SIZE), 127, np.int8)}
    a, b = (Value(name, array.dtype, array.shape) for name, array in feeds.items())
    y = Value("y", INT32, a.shape)
    probe = OnnxModel(Body([a, b], [y], [Node("MatMulInteger", [a, b], [y], {})]), 18).encode()
    (sums,) = new_session(probe, session_options(1, {}), ["CPUExecutionProvider"]).run(None, feeds)
    return bool((sums != _SIZE * 255 * 127).any())
