"""Any program as one that Paddle 2.6 runs with the same results."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._dtypes import HALVES, MAX_AXES, VarType
from ..._errors import UnsupportedError
from ..._ir.attributes import BEYOND_PADDLE
from ..._ir.editor import Editor
from ..._ir.graph import Graph, Op
from ..._ir.literals import LIST_OF, literal
from ..._ir.names import copy_of, only, set_attrs
from ..._ir.normal import infer_types, untyped_editor
from ..._ir.normal.checking import check, objection
from ..._ir.normal.flattening import flatten
from ..._ir.normal.lite_marks import CONVS, TRANSPOSED_CONVS
from ..._ir.normal.quantised import scaled_weights
from ..._ir.normal.sweeping import drop_unused
from ..._ir.normal.versions import settle_versions
from ..._ir.passes.inputs import adapt_to_any_size, with_input_ranks
from ..._ir.passes.stored_types import is_int8_of_onednn
from ..._ir.rewriting import Replacement, computed_in, results_of, rewrite
from .kernels import DROPPED, has_kernel, kernel_type
from .meanings import ignored_settings, is_misread
from .spelling import spell_in_full

_PADDLE_3 = 3_000_000
_LOWEST = float(np.finfo(np.float32).min)  # the maximum of a window with no element


def suits_paddle_2(graph: Graph) -> bool:
    """Whether a protobuf program, as read, can go to it as it is. Its declarations are believed, as Paddle does."""
    if any(op.type in DROPPED or (graph.version >= _PADDLE_3 and ignored_settings(op)) for op in graph.main.walk()):
        return False
    if any(scaled_weights(graph, op) for op in graph.main.walk()):
        return False
    e = Editor(copy_of(graph))
    for block in e.graph.blocks():  # only `structure` would bring these to their schema
        block.ops = [op for op in block.ops if op.type != "write_to_array"]
    settle_versions(e)
    check(e.graph)

    def is_for_a_gpu(op: Op) -> bool:
        return graph.version < _PADDLE_3 and kernel_type(e, op) in HALVES and not is_misread(e, op)

    return all(_is_native(e, op) or is_for_a_gpu(op) for op in e.graph.main.walk())


def for_paddle_2(graph: Graph) -> Graph:
    """Operators that paddleio does not know stay as they are, since Paddle may."""
    e = untyped_editor(with_input_ranks(graph), in_place=True)
    graph, needs_no_change = e.graph, _suits_as_declared(e)
    if not (needs_no_change or graph.is_typed):
        e = Editor(infer_types(e))
    unknown = {op for op in graph.main.walk() if op.obstacle and BEYOND_PADDLE not in op.notes}
    rewrite(e, _PLAINER)
    if not (needs_no_change or all(_is_native(e, op) for op in graph.main.walk())):
        adapt_to_any_size(e, lambda e: rewrite(e, _natively_or_decomposed))
    if graph.outputs and not needs_no_change:
        drop_unused(graph)
    refused = {objection(op) for op in graph.main.walk() if op.obstacle and op not in unknown}
    refused |= {f"{op.type} with {setting}" for op in graph.main.walk() for setting in ignored_settings(op)}
    if refused:
        problem = f"Paddle 2.6 cannot run {'; '.join(sorted(refused))}; keep the model as it is"
        raise UnsupportedError(problem, graph.name)
    graph = replace(flatten(graph, in_place=True), is_normal=False)
    spell_in_full(graph)
    return graph


def _suits_as_declared(e: Editor) -> bool:
    """Inference would take a third of the time. It is needed to narrow float64, and for values that have no type."""
    types = (e.value(name).data_type for op in e.graph.main.walk() if op.type != "fetch" for name in op.writes())
    is_known = e.graph.is_declared and {None, VarType.FP64}.isdisjoint(types)
    return is_known and all(_is_native(e, op) for op in e.graph.main.walk())


def _is_native(e: Editor, op: Op) -> bool:
    return bool(op.obstacle) or (has_kernel(op.type, kernel_type(e, op)) and not is_misread(e, op))


def _natively_or_decomposed(e: Editor, op: Op) -> Replacement | None:
    from ..._ir.decomposing import decompose
    from ..._ir.operators.slicing import BY_FLIPPING

    if _is_native(e, op):
        return None
    is_half = kernel_type(e, op) in HALVES and "dtype" not in op.attrs
    if is_half and has_kernel(op.type, VarType.FP32) and not is_misread(e, op):
        return computed_in(e, op, VarType.FP32, HALVES)
    op.notes[BY_FLIPPING] = True  # a gather from an empty tensor gets the wrong shape
    return decompose(e, op, has_kernel)


def _bias_apart(e: Editor, op: Op) -> Replacement | None:
    """Only oneDNN's kernels add it."""
    if not (bias := only(op.inputs, "Bias")) or is_int8_of_onednn(op):
        return None
    is_last = op.attrs.get("data_format", "").endswith("C")
    flat = bias if len(e.value(bias).shape or ()) == 1 else e.add("reshape2", bias, shape=[-1])
    return e.add("elementwise_add", results_of(e.again(op, Bias=None))[0], flat, axis=-1 if is_last else 1)


def _product(e: Editor, op: Op) -> Replacement | None:
    """OpenVINO reads neither `fc` nor `mul`, but only `mul` is sure to pass LoD on."""
    if is_int8_of_onednn(op):
        return None
    (x,), kept = op.inputs["Input"], op.attrs["in_num_col_dims"]
    shape = e.value(x).shape
    may_have_lod = any(var.lod_level for var in e.values.values()) if shape is None else e.value(x).lod_level
    if may_have_lod or not 0 < kept < MAX_AXES:
        y = e.add("mul", x, op.inputs["W"], x_num_col_dims=kept)
    else:
        width = (e.value(op.inputs["W"][0]).shape or (-1,))[0]  # of an empty batch, -1 would not tell it
        rows = x if len(shape or ()) == kept + 1 else e.add("reshape2", x, shape=[0] * kept + [width])
        y = e.add("matmul_v2", rows, op.inputs["W"])
    return e.add("elementwise_add", y, op.inputs["Bias"]) if "Bias" in op.inputs else y


def _maxima_rounded_up(e: Editor, op: Op) -> Replacement | None:
    """Rounding down after more padding. The predictor is slow to load the 600 operators of its decomposition."""
    (x,), strides = op.inputs["X"], op.attrs["strides"]
    if not op.attrs["ceil_mode"] or op.attrs["adaptive"] or op.attrs["global_pooling"]:
        return None
    if e.value(x).data_type is not VarType.FP32 or len(e.value(x).shape or ()) != 2 + len(strides) or op.fault:
        return None
    paddings = [0, 0, 0, 0, *(side for stride in strides for side in (0, stride - 1))]
    y, places = results_of(e.again(op, X=e.add("pad", x, paddings=paddings, pad_value=_LOWEST), ceil_mode=False))
    sizes, (mask, step) = e.add("shape", x), (literal(e, np.array([first], np.int32)) for first in (0, 1))
    for axis, stride in reversed(list(enumerate(strides, 2))):  # from places in the padded image to those in `x`
        size = e.add("slice", sizes, axes=[0], starts=[axis], ends=[axis + 1])
        padded = e.add("scale", size, bias=stride - 1.0)
        mask = e.add("elementwise_add", e.add("elementwise_mul", e.add("elementwise_mod", places, padded), step), mask)
        places, step = e.add("elementwise_floordiv", places, padded), e.add("elementwise_mul", step, size)
    is_empty = e.add("less_equal", y, literal(e, np.array([_LOWEST], np.float32)))
    return [y, e.add("where", X=e.add("fill_any_like", mask, value=-1.0), Y=mask, Condition=is_empty)]


def _listed_by_type(e: Editor, op: Op) -> None:
    """Paddle 3 has one list for all types."""
    name = LIST_OF.get(op.attrs["dtype"])
    if name and op.attrs.get("values"):
        set_attrs(op, **{name: op.attrs.pop("values")})


def _range_as_bits(e: Editor, op: Op) -> None:
    """Paddle 3 takes the range from `qmax`, and Paddle 2 from the number of bits."""
    largest = op.attrs.get("qmax")
    if largest is not None and largest & (largest + 1) == 0:
        set_attrs(op, bit_length=op.attrs.pop("qmax").bit_length() + 1)


def _as_it_is(e: Editor, op: Op) -> Replacement:
    """Without a rank there is no telling, and Paddle 2.6 takes a number wherever it takes a vector of one."""
    return op.inputs["X"][0]


_PLAINER = {
    **dict.fromkeys((*CONVS, *TRANSPOSED_CONVS, "deformable_conv", "deformable_conv_v1"), _bias_apart),
    **dict.fromkeys(("quantize_linear", "dequantize_linear"), _range_as_bits),
    **dict.fromkeys(("max_pool2d_with_index", "max_pool3d_with_index"), _maxima_rounded_up),
    "assign_value": _listed_by_type,
    "atleast_1d": _as_it_is,
    "fc": _product,
}
