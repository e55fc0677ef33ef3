"""Asking ONNX Runtime how many channels of an image its convolutions keep together on this CPU."""

from __future__ import annotations

import functools
import platform

import numpy as np

from .._ir.primitives.value import FLOAT32, Body, Node, Value
from .._onnx.messages import OnnxModel
from .._onnx.tuning.blocked.layout import DOMAIN
from .runtime import new_session, session_options


@functools.cache
def channel_block() -> int:
    """16 with AVX-512, 8 on other x86-64 CPUs, and 0 where there is no such layout."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return 0
    x, y = Value("x", FLOAT32, (1, 4, 1, 1)), Value("y", FLOAT32, None)
    probe = OnnxModel(Body([x], [y], [Node(DOMAIN + "ReorderInput", [x], [y], {})]), 18).message.SerializeToString()
    try:
        session = new_session(probe, session_options(1, {}), ["CPUExecutionProvider"])
        return int(session.run(None, {"x": np.zeros((1, 4, 1, 1), FLOAT32)})[0].shape[1])
    except Exception:  # a build without these kernels; the runtime's errors share no other base
        return 0
