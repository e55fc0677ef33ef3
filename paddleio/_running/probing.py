"""Asking ONNX Runtime how its kernels work on this CPU."""

from __future__ import annotations

import functools
import platform

import numpy as np

from .._ir.primitives.value import FLOAT32, INT32, Body, Node, Value
from .._onnx.messages import MODEL, OnnxModel
from .._tensor.entry import ArrayEntry
from .runtime import import_runtime, new_session, session_options

_PIXEL = (1, 1, 1, 1)
_SIZE = 16


@functools.cache
def channel_block() -> int:
    """How many channels of an image its convolutions keep together: 16 with AVX-512, 8 on other x86-64 CPUs, or 0.

    It is the number of filters to which the runtime's optimiser fills up a convolution that has one.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return 0
    x, y = (Value(name, FLOAT32, _PIXEL) for name in "xy")
    weight = Value("weight", FLOAT32, _PIXEL, ArrayEntry(np.ones(_PIXEL, FLOAT32)))
    probe = OnnxModel(Body([x], [y], [Node("Conv", [x, weight], [y], {})]), 18).encode()
    options = session_options(1, {})
    compiler = import_runtime().ModelCompiler(options, probe, graph_optimization_level=options.graph_optimization_level)
    filters: int = MODEL.decode(compiler.compile_to_bytes()).graph.initializer[0].dims[0]
    return filters if filters > 1 else 0


@functools.cache
def products_saturate() -> bool:
    """Those of uint8 and int8 do on x86 without VNNI."""
    feeds = {"a": np.full((_SIZE, _SIZE), 255, np.uint8), "b": np.full((_SIZE, _SIZE), 127, np.int8)}
    a, b = (Value(name, array.dtype, array.shape) for name, array in feeds.items())
    y = Value("y", INT32, a.shape)
    probe = OnnxModel(Body([a, b], [y], [Node("MatMulInteger", [a, b], [y], {})]), 18).encode()
    (sums,) = new_session(probe, session_options(1, {}), ["CPUExecutionProvider"]).run(None, feeds)
    return bool((sums != _SIZE * 255 * 127).any())
