"""Paddle-Lite's fused forms as plain Paddle 2.6 operators."""

from __future__ import annotations

import functools
from typing import Any

from ..._dtypes import MAX_AXES, VarType
from ..._errors import UnsupportedError
from ..attributes import keeps_leading_axes
from ..graph import Graph, Op
from ..names import only
from .old_cleaning import CALIBS, is_lite_move
from .old_editor import Editor
from .old_fusing import CONV_ACTIVATIONS
from .ranks import CONVS, TRANSPOSED_CONVS, infer_ranks
from .spelling import Speller, spelt_out

_FIRST_WITH_MATMUL_V2 = 2_000_000
_KERNEL = "__@kernel_type_attr@__"
_PRECISIONS = {"fp16": VarType.FP32, "fp32": VarType.FP32, "int32": VarType.INT32, "int64": VarType.INT64}
_ON_CONVS = (
    *("with_act", "act_type", "fuse_relu", "prelu_mode", "fuse_elementwise_op_type", "scale_activation_type"),
    *(fused for settings in CONV_ACTIVATIONS.values() for fused, _ in settings.values()),
)


class _Chain:
    """An operator, and those that are appended to work on its result. The last one writes the original name."""

    def __init__(self, op: Op, slot: str, s: Speller) -> None:
        self.ops, self._slot, self._speller = [op], slot, s

    def append(self, op_type: str, inputs: dict[str, str] | None = None, **attrs: Any) -> None:
        last = self.ops[-1]
        result = only(last.outputs, self._slot)
        between = self._speller.another(result, f"{result}.before_{op_type}")
        last.outputs[self._slot], self._slot = [between], "Out"
        slots = {"X": [between], **{slot: [name] for slot, name in (inputs or {}).items()}}
        self.ops.append(Op(op_type, slots, {"Out": [result]}, attrs))

    def activate(self, kind: str, settings: dict[str, Any], slopes: str = "", layout: str = "NCHW") -> None:
        """`settings` are spelt as on a convolution."""
        if kind == "prelu" and slopes:
            self.append("prelu", {"Alpha": slopes}, mode=settings.get("prelu_mode", "channel"), data_format=layout)
            return
        if kind not in (*CONV_ACTIVATIONS, "", "gelu", "exp", "sqrt"):
            problem = f"{self.ops[0].type} has the unknown fused activation {kind}"
            raise UnsupportedError(problem, self._speller.graph.name)
        attrs = {name: settings.get(*fused) for name, fused in CONV_ACTIVATIONS.get(kind, {}).items()}
        if kind:
            self.append(kind, **attrs)


def _take(op: Op, *names: str) -> dict[str, Any]:
    return {name: op.attrs.pop(name) for name in names if name in op.attrs}


def _take_input(op: Op, slot: str) -> str:
    return next(iter(op.inputs.pop(slot, ())), "")


def _with_alpha(settings: dict[str, Any]) -> dict[str, Any]:
    alpha = settings.get("alpha", 6.0)
    return {**settings, "fuse_brelu_threshold": alpha, "leaky_relu_alpha": alpha}


def _conv(op: Op, chain: _Chain, from_lite: bool) -> None:
    layout = "NHWC" if op.attrs.get("data_format") in ("NHWC", "NDHWC") else "NCHW"
    bias, addend, slopes = (only(op.inputs, slot) for slot in ("Bias", "SecondInput", "Prelu_alpha"))
    if not (from_lite or bias or addend or op.attrs.get("with_act")):
        return
    settings = _take(op, *_ON_CONVS)
    op.inputs = {slot: names for slot, names in op.inputs.items() if slot not in ("Bias", "SecondInput", "Prelu_alpha")}
    if bias:
        chain.append("elementwise_add", {"Y": bias}, axis=-1 if layout == "NHWC" else 1)
    if addend:
        chain.append("elementwise_add", {"Y": addend}, axis=-1)
    relu = settings.get("fuse_relu") and (from_lite or op.attrs.get("use_mkldnn"))
    kind = settings.get("act_type", "") if settings.get("with_act") else "relu" if relu else ""
    chain.activate(kind, settings, slopes, layout)


def _fc(op: Op, chain: _Chain, s: Speller, ranks: dict[str, int]) -> None:
    """A matmul where one will do, since OpenVINO has no `mul`. But only `mul` is sure to pass LoD on."""
    settings, bias, slopes = op.attrs, _take_input(op, "Bias"), _take_input(op, "Alpha")
    x, kept = only(op.inputs, "Input"), settings.get("in_num_col_dims", 1)
    is_flat = keeps_leading_axes(op) or ranks.get(x) == kept + 1
    if not keeps_leading_axes(op) and (s.has_lod or not 0 < kept < MAX_AXES):
        op.type, op.attrs = "mul", {"x_num_col_dims": kept, "y_num_col_dims": 1}
    else:
        x = x if is_flat else s.reshape(x, [0] * kept + [-1])
        op.type, op.attrs = "matmul_v2", {"trans_x": False, "trans_y": False}
        if s.graph.version < _FIRST_WITH_MATMUL_V2:
            op.type, op.attrs = "matmul", {"transpose_X": False, "transpose_Y": False, "alpha": 1.0}
    op.inputs, op.attr_types = {"X": [x], "Y": op.inputs.get("W", [])}, {}
    if bias:
        chain.append("elementwise_add", {"Y": bias}, axis=-1)
    chain.activate(settings.get("activation_type", ""), _with_alpha(settings), slopes)


def _calib(s: Speller, op: Op) -> None:
    """The kernel's alias names the cast, as in calib/int64_to_int32/4/7/1."""
    alias = next(iter(str(op.attrs.get(_KERNEL, "")).split("/")[1:]), "")
    before, _, after = map(_PRECISIONS.get, alias.partition("_to_"))
    if before is None or after is None:
        raise UnsupportedError(f"Paddle has no form for {op.type} with the kernel {alias!r:.40}", s.graph.name)
    s.add("cast", only(op.inputs, "Input"), out=only(op.outputs, "Out"), in_dtype=int(before), out_dtype=int(after))


def _expand(ranks: dict[str, int], s: Speller, op: Op) -> None:
    graph = s.graph
    if is_lite_move(op):
        s.ops.append(Op("assign", {"X": op.inputs.get("Input", [])}, {"Out": op.outputs.get("Out", [])}))
        return
    int8 = op.attrs.get("enable_int8") or "int8" in str(op.attrs.get(_KERNEL, ""))
    if _KERNEL in op.attrs and int8:
        raise UnsupportedError(f"Paddle has no int8 arithmetic for {op.type}, as this Lite program uses", graph.name)
    if op.type in CALIBS:
        _calib(s, op)
        return
    for unknown in ("process_type", "fuse_scale", "scale_activation_type", "padding_weights"):
        if op.attrs.get(unknown):
            raise UnsupportedError(f"Paddle has no form for {op.type} with {unknown}", graph.name)
    if from_lite := bool(_take(op, _KERNEL)):
        stale = [name for name in op.attrs if name.endswith(("_quant_scale", "_fp16"))]
        _take(op, "quantization_type", "quantize_weight_bits", *stale)
        _take(op, "trainable_statistics")  # Lite disregards it, and Paddle would not
    slot = next((slot for slot in ("Output", "Y") if slot in op.outputs), "Out")
    chain = _Chain(op, slot, s)
    if op.type in CONVS or op.type in TRANSPOSED_CONVS:
        _conv(op, chain, from_lite)
    elif op.type == "fc" and op.attrs.get("mkldnn_data_type") != "int8":  # only the whole has oneDNN's scales
        _fc(op, chain, s, ranks)
    elif op.type.startswith("fusion_elementwise_") and op.type.endswith("_activation"):
        op.type = op.type.removeprefix("fusion_").removesuffix("_activation")
        chain.activate(op.attrs.pop("act_type", ""), {})
    elif op.type in ("scale", "instance_norm"):
        settings = _take(op, "activation_type", "alpha", "fuse_relu", "fuse_scaleact", "scale1", "bias1")
        chain.activate(settings.get("activation_type", ""), _with_alpha(settings))
        if settings.get("fuse_scaleact"):
            factor, shift = settings.get("scale1", 1.0), settings.get("bias1", 0.0)
            chain.append("scale", scale=factor, bias=shift, bias_after_scale=True)
    elif op.type == "matmul_v2" and (alpha := op.attrs.pop("alpha", 1.0)) != 1:
        chain.append("scale", scale=alpha, bias=0.0, bias_after_scale=True)
    op.attr_types = {name: kind for name, kind in op.attr_types.items() if name in op.attrs}
    s.ops += chain.ops


def unfuse(graph: Graph) -> Graph:
    """A copy in which no block has an operator, an input or an attribute that only Paddle-Lite knows."""
    editor = Editor(graph)
    infer_ranks(editor)
    expand = functools.partial(_expand, editor.ranks)
    return spelt_out(graph, lambda *_: expand)
