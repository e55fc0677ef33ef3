"""The defaults of ONNX's attributes, which other runtimes do not all know or share."""

from __future__ import annotations

from typing import Any

from ..._ir.primitives.shapes import REDUCTIONS
from ..._ir.primitives.value import Node
from ..._ir.tables import by_type

_ROWS: dict[str, dict[str, Any]] = {
    "ArgMax ArgMin": {"axis": 0, "keepdims": 1},
    "BatchNormalization InstanceNormalization": {"epsilon": 1e-5},
    "Celu Elu ThresholdedRelu": {"alpha": 1.0},
    "DepthToSpace": {"mode": "DCR"},
    "Flatten": {"axis": 1},
    "Gather GatherElements Split": {"axis": 0},
    "Gemm": {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0},
    "GridSample": {"mode": "bilinear", "padding_mode": "zeros", "align_corners": 0},
    "LayerNormalization": {"axis": -1, "epsilon": 1e-5},
    "LogSoftmax Softmax": {"axis": -1},
    "Mod": {"fmod": 0},
    "NonMaxSuppression": {"center_point_box": 0},
    "Pad": {"mode": "constant"},
    "TopK": {"axis": -1, "largest": 1, "sorted": 1},
    "Trilu": {"upper": 1},
    REDUCTIONS: {"keepdims": 1},
}
_DEFAULTS = by_type(_ROWS)
_CONVOLUTIONS, _POOLS = ("Conv", "ConvTranspose"), ("AveragePool", "MaxPool")
_AXIS_OF_FIRST_OPERAND = """ArgMax ArgMin Concat Gather GatherElements LayerNormalization LogSoftmax
Softmax Split TopK""".split()


def _window(node: Node) -> dict[str, Any]:
    is_pool = node.type in _POOLS
    kernel = node.attrs["kernel_shape"] if is_pool else node.inputs[1] and node.inputs[1].dims[2:]
    ones = [1] * len(kernel or ())
    defaults: dict[str, Any] = {"strides": ones, **({"ceil_mode": 0} if is_pool else {"dilations": ones, "group": 1})}
    if kernel and None not in kernel:
        defaults["kernel_shape"] = list(kernel)
    if "auto_pad" not in node.attrs:
        defaults["pads"] = [0, 0] * len(ones)
    return defaults


def state_attributes(node: Node) -> None:
    """Writes out the defaults, and counts axes from the front."""
    defaults = _window(node) if node.type in (*_CONVOLUTIONS, *_POOLS) else _DEFAULTS.get(node.type, {})
    node.attrs = defaults | node.attrs
    x = node.inputs[0] if node.inputs else None
    if x and x.shape and node.type in _AXIS_OF_FIRST_OPERAND:
        node.attrs["axis"] = x.axis(node.attrs["axis"])
