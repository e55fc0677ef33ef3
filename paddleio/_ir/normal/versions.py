"""Where versions of Paddle spell or compute an operator differently, the normal form says which is meant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from ..._dtypes import VarType
from ..editor import Editor
from ..graph import Op, Var
from ..names import only
from ..rewriting import Replacement, results_of, rewrite
from ..tables import by_type

NORMAL_VERSION = 2_006_002  # whose meaning the schemas' defaults have
_ZERO_D_VERSION = 2_005_000

ALIASES = {
    **{name: f"{name}2" for name in ("reshape", "transpose", "squeeze", "unsqueeze", "flatten")},
    **dict.fromkeys(("share_data", "memcpy"), "assign"),
    "reverse": "flip",
    "sync_batch_norm": "batch_norm",
    "top_k": "top_k_v2",
    "transfer_dtype": "cast",
}
_OLD_ATTRIBUTES = {"flip": {"dims": "axis"}, "roll": {"dims": "axis"}, "trace": {"dim1": "axis1", "dim2": "axis2"}}
_OLD_VALUES = {("padding_algorithm", ""): "EXPLICIT", ("groups", 0): 1}

# From the version, the operator and the declaration of its result, the attributes that hold a difference.
_Difference: TypeAlias = Callable[[int, Op, Var], dict[str, Any]]
_DIFFERENCES: dict[str, _Difference] = by_type(
    {
        "elementwise_mod": lambda version, *_: {"truncates": version < 2_000_000},
        "elementwise_floordiv": lambda version, *_: {"truncates": version < 2_006_000},
        "pool2d pool3d": lambda version, op, _: {"whole_window": version < 2_000_000 and _counts_padding(op)},
        "multiclass_nms3 matrix_nms": lambda version, *_: {"gives_lod": version < 2_004_000},
        "sigmoid_cross_entropy_with_logits": lambda version, *_: {"weighs_all": version >= 3_000_000},
        "lu": lambda version, *_: {"scalar_infos": version >= 3_000_000},
        "dot": lambda version, *_: {"keep_dim": version < _ZERO_D_VERSION},
        "lod_array_length": lambda version, _, result: {"scalar": version >= _ZERO_D_VERSION and result.shape == ()},
        "strided_slice set_value": lambda version, op, _: {"python_ends": version >= 3_000_000 and _ends_differ(op)},
        "equal not_equal equal_all": lambda version, *_: {"exact": version >= 3_001_000},
        "round": lambda version, *_: {"to_even": version >= 3_001_000},
        "grid_sampler": lambda version, op, _: {"to_even": version >= 3_002_000 and op.attrs.get("mode") == "nearest"},
        "reduce_sum": lambda _, op, result: {"keeps_int32": result.data_type is VarType.INT32 and _has_no_dtype(op)},
        "batch_norm": lambda _, op, __: {"by_batch": _disregards_statistics(op)},
    }
)

# Before 2.5 there was no rank 0, so these gave a vector instead.
_MAY_GIVE_RANK_0 = """accuracy allclose arg_max arg_min bmm determinant dist einsum equal_all frobenius_norm gather_nd
    is_empty isfinite isinf isnan kldiv_loss kthvalue l1_norm logsumexp matmul matmul_v2 mean mode multi_dot nanmedian
    nll_loss p_norm reduce_all reduce_amax reduce_amin reduce_any reduce_max reduce_mean reduce_min reduce_prod
    reduce_sum size slice strided_slice trace unbind unstack""".split()


def _counts_padding(op: Op) -> bool:
    return op.attrs.get("pooling_type") == "avg" and not op.attrs.get("exclusive", True)


def sets_alike_backwards(starts: Any, ends: Any) -> bool:
    """Whether Paddle 2 and 3 agree on a `set_value`: no start may lie before the front, nor an end at the back."""
    if not all(isinstance(bounds, list) and all(isinstance(at, int) for at in bounds) for bounds in (starts, ends)):
        return False
    return min(starts, default=0) >= -1 and -1 not in ends and max(ends, default=0) < 2**31 - 1


def _ends_differ(op: Op) -> bool:
    """Whether Paddle 2 and 3 may read its bounds differently, as they do going backwards."""
    steps, starts, ends = op.attrs.get("strides", op.attrs.get("steps")), op.attrs.get("starts"), op.attrs.get("ends")
    given = {slot.partition("Tensor")[0] for slot, names in op.inputs.items() if names}
    is_forwards = isinstance(steps, list) and all(isinstance(step, int) and step > 0 for step in steps)
    is_alike = op.type == "set_value" and given.isdisjoint(("Starts", "Ends")) and sets_alike_backwards(starts, ends)
    return not (is_alike or (is_forwards and given.isdisjoint(("Strides", "Steps"))))


def _has_no_dtype(op: Op) -> bool:
    return bool(op.attrs.get("out_dtype", -1) == -1)


def _disregards_statistics(op: Op) -> bool:
    """Even at inference."""
    return bool(op.attrs.get("trainable_statistics")) and not op.attrs.get("use_global_stats")


def settle_versions(e: Editor) -> None:
    for op in e.graph.main.walk():
        _respell(op)
        if difference := _DIFFERENCES.get(op.type):
            result = e.values.get(only(op.outputs, "Out")) or Var("")
            op.attrs = difference(e.graph.version, op, result) | op.attrs


def _respell(op: Op) -> None:
    if op.type == "memcpy":
        op.attrs.pop("dst_place_type", None)
    op.type = ALIASES.get(op.type, op.type)
    for old, new in _OLD_ATTRIBUTES.get(op.type, {}).items():
        if old in op.attrs:
            op.attrs[new] = op.attrs.pop(old)
            op.attr_types.pop(new, None)
    for (name, old_value), value in _OLD_VALUES.items():
        if op.attrs.get(name) == old_value and ("conv" in op.type or "pool" in op.type):
            op.attrs[name] = value


def guard_ranks(e: Editor) -> None:
    """Follow each result that an old program expects to have an axis by `atleast_1d`."""

    def guarded(e: Editor, op: Op) -> Replacement | None:
        results = [e.value(name) for name in results_of(op) if name]
        # Development builds of every age write the version 0.
        if not e.graph.version and results and results[0].stored and results[0].shape == ():
            return None
        weights = [e.graph.weights[name] for name in op.reads() if name in e.graph.weights]
        has_matrix = op.type.startswith("matmul") and any(len(weight.shape) > 1 for weight in weights)
        if has_matrix or op.attrs.get("keep_dim") or op.attrs.get("decrease_axis") == []:
            return None
        return [name and e.add("atleast_1d", name) for name in results_of(e.again(op))]

    if e.graph.version < _ZERO_D_VERSION:
        rewrite(e, dict.fromkeys(_MAY_GIVE_RANK_0, guarded))


def resolve_guard(e: Editor, op: Op) -> Replacement | None:
    """Once types are inferred, a guard stays only where the rank is still unknown."""
    (x,) = op.inputs["X"]
    traced = e.value(x).traced
    if traced and traced.shape is None and not traced.sequence:
        return None
    return e.add("reshape2", x, shape=[1]) if traced and traced.shape == () and not traced.sequence else x
