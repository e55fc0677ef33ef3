"""Faults of oneDNN's kernels, which Paddle 3's predictor uses by default and a program cannot opt out of."""

from __future__ import annotations

from collections.abc import Callable, Container
from itertools import compress, zip_longest

from ...._dtypes import HALVES, Shape, VarType
from ...._ir.editor import Editor
from ...._ir.graph import Op
from ...._ir.rewriting import Replacement, computed_in, results_of, rewrite
from ...._ir.schemas import SCHEMAS
from ..forms import FORMS
from .by_form import by_form, result_of
from .differences import PART_OF, is_alike, is_fixed, respells
from .encoding import tensor_type
from .writer import Writer, writes

_ITS_TYPES = (VarType.FP32, VarType.BF16)
_FUSED = ("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div", "matmul_v2")
_AFTERWARDS = ("activations", "elementwise", "shaping")  # the families of what they are fused with
_LAYERS = ("convolution", "linear", "normalisation", "pooling", "control", "arrays")
_OF_TENSORS = (*_AFTERWARDS, "linear", "reductions", "slicing")  # families whose operands give the dtype
_KEEPING_EMPTY = "assign gather reshape2 scale slice squeeze2 tile transpose2 unsqueeze2".split()


def _of_families(*families: str) -> set[str]:
    return {name for name, schema in SCHEMAS.items() if schema.family in families}


def gets_wrong(e: Editor, op: Op) -> bool:
    """Whether it must be decomposed, which may give the same operator more plainly."""
    attrs = op.attrs
    # One operator with its channels last makes Paddle take those of all others to be last too.
    if (attrs.get("data_format") or attrs.get("data_layout") or "").endswith("C"):
        return True
    match op.type:
        case "transpose2":
            return bool(min(attrs["axis"], default=0) < 0)
        case "flatten_contiguous_range":
            return _shape(e, op) == ()
        case "split":  # it does not work out the section that is -1
            return _suits_onednn(e, op) and (-1 in attrs["sections"] or "SectionsTensorList" in op.inputs)
        case "pool2d" if not (attrs["global_pooling"] or attrs["adaptive"]):
            return _pads_oddly(op)
    return has_faulty_kernel(e, op)


def has_faulty_kernel(e: Editor, op: Op) -> bool:
    """Whether no other spelling of the same operator would help."""
    match op.type:
        case "layer_norm":
            return op.attrs["begin_norm_axis"] != len(_shape(e, op) or ()) - 1 or len(op.inputs) < 3
        case "mish":
            return bool(op.attrs["threshold"] < 20)
        case "pad":  # it takes any tensor for an image
            return _suits_onednn(e, op)
        case "pad3d":
            return is_fixed(op, "paddings") and min(op.attrs["paddings"], default=0) < 0
        # They disregard align_corners and align_mode, and Paddle 3.3 cannot even read their attribute `scale`.
        case "nearest_interp_v2" | "bilinear_interp_v2":
            return e.value(op.inputs["X"][0]).data_type in (VarType.FP32, *HALVES)
    return False


def _suits_onednn(e: Editor, op: Op) -> bool:
    operands = op.inputs.get("X", []) + op.inputs.get("Input", [])
    return any(e.value(name).data_type in _ITS_TYPES for name in operands)


def _shape(e: Editor, op: Op, slot: str = "X") -> Shape | None:
    return e.value(op.inputs[slot][0]).shape


def _pads_oddly(op: Op) -> bool:
    """It counts all padding, even what Paddle leaves out, and takes no window that lies wholly in it."""
    attrs, paddings = op.attrs, op.attrs["paddings"]
    sides = paddings if len(paddings) == 4 else [size for size in paddings for _ in range(2)]
    is_uneven = attrs["ceil_mode"] or attrs["padding_algorithm"] == "SAME" or sides[::2] != sides[1::2]
    if is_uneven and attrs["pooling_type"] == "avg" and not attrs["exclusive"]:
        return True
    return is_fixed(op, "ksize") and any(
        size >= attrs["ksize"][at // 2 % len(attrs["ksize"])] for at, size in enumerate(sides)
    )


def guard(w: Writer, op: Op) -> None:
    """Follows the operator just written by one that changes nothing, where a pass would otherwise spoil it."""
    name = result_of(op)
    if _may_overwrite_a_number(w.e, op):
        vector = w.ops[-1]["O"][0]["TT"] = tensor_type(VarType.FP32, [-1])
        w.bind(name, w.reshape(w.read(name)._replace(type=vector), ()))
    elif any(_must_not_fuse(w, op, following) for following in w.e.value(name).uses):
        w.define(name, "assign", [w.read(name)])


@writes("leaky_relu")
def _leaky_relu(w: Writer, op: Op) -> None:
    """Paddle 3.3 crashes when it fuses one into what comes before, over the type of its attribute."""
    x = w.read(op.inputs["X"][0])
    by_form(w, op, FORMS[op.type], w.emit("assign", [x], [x.type]))


def _is_of_other_type(w: Writer, op: Op, following: Op) -> bool:
    return w.e.value(op.inputs["X"][0]).data_type not in (VarType.FP32, *HALVES)


def _starts_smaller(w: Writer, op: Op, following: Op) -> bool:
    return _may_be_smaller(w.e, op) and not _is_of_other_type(w, op, following)


def _adds_a_passing_bias(w: Writer, product: Op, following: Op) -> bool:
    others = [name for name in following.reads() if name != result_of(product) and not w.is_parameter(name)]
    return len(_shape(w.e, product, "Y") or ()) == 2 and any(len(w.e.value(name).shape or ()) <= 2 for name in others)


# What must not be fused: types of operators, the types that follow them or None for any, and when, if not always.
_BAD_FUSIONS: list[tuple[Container[str], Container[str] | None, Callable[[Writer, Op, Op], bool] | None]] = [
    (["elementwise_mul"], ["unsqueeze2"], None),  # the result would keep the product's rank
    (["softplus"], None, None),  # as for leaky_relu
    (_FUSED, _of_families(*_AFTERWARDS), _is_of_other_type),  # the fused kernels take few types
    (["elementwise_sub"], None, _starts_smaller),  # they would swap the operands
    # These become an `fc`, which goes on reading the bias of its first run after that is freed.
    (["matmul_v2"], ["elementwise_add"], _adds_a_passing_bias),
]


def _must_not_fuse(w: Writer, op: Op, following: Op) -> bool:
    return any(
        op.type in firsts and (seconds is None or following.type in seconds) and (not when or when(w, op, following))
        for firsts, seconds, when in _BAD_FUSIONS
    )


def _may_be_smaller(e: Editor, op: Op) -> bool:
    x, y = (_shape(e, op, slot) or () for slot in ("X", "Y"))
    return any(own == 1 != other for own, other in zip_longest(x[::-1], y[::-1], fillvalue=1))


@respells("elementwise_div")
def _with_full_dividend(e: Editor, op: Op) -> Replacement | None:
    """In Paddle 3.0 even the plain kernel swaps them."""
    (x,), (y,) = op.inputs["X"], op.inputs["Y"]
    are_floats = e.value(x).data_type is e.value(y).data_type is VarType.FP32
    if not (are_floats and op.attrs["axis"] == -1 and _may_be_smaller(e, op)):
        return None
    return e.again(op, X=e.add("elementwise_mul", x, e.add("fill_any_like", y, value=1.0)))


@respells("slice")
def _within_any_size(e: Editor, op: Op) -> Replacement | None:
    """It fails if the start of `x[-n:]` lies outside, or if nothing is left. The strided form has no such kernel."""
    if not _suits_onednn(e, op) or op.attrs["decrease_axis"]:
        return None
    may_fail = op.notes.get(PART_OF) == "strided_slice"
    if len(op.reads()) == 1:  # that form is slower, so other computed bounds keep this one
        shape = _shape(e, op, "Input") or ()
        sizes = dict(enumerate(shape * 2, -len(shape)))
        columns = zip(op.attrs["axes"], op.attrs["starts"], op.attrs["ends"], strict=False)
        may_fail |= any(at < -1 or (sizes.get(axis, -1) < 0 and not range(1)[at:end]) for axis, at, end in columns)
    strides = [1] * len(op.attrs["axes"])
    return e.add("strided_slice", **op.inputs, strides=strides, **op.attrs) if may_fail else None


@respells("index_put set_value")
def _to_places_that_may_be_none(e: Editor, op: Op) -> Replacement | None:
    """Paddle's own operator has no such kernel, but its parts have, and they fail if there is nothing to write."""
    is_decomposed = op.type == "index_put" or not is_alike(e, op)
    may_fail = is_decomposed and e.value(result_of(op)).data_type in _ITS_TYPES
    return computed_in(e, op, VarType.FP64, _ITS_TYPES) if may_fail else None


@respells("matmul_v2")
def _of_matrices(e: Editor, op: Op) -> Replacement | None:
    (x,), (y,) = op.inputs["X"], op.inputs["Y"]
    is_row, is_column = (len(e.value(name).shape or ()) == 1 for name in (x, y))
    if not (is_row or is_column):
        return None
    x, y = e.add("unsqueeze2", x, axes=[0]) if is_row else x, e.add("unsqueeze2", y, axes=[1]) if is_column else y
    turned = {"trans_x": op.attrs["trans_x"] and not is_row, "trans_y": op.attrs["trans_y"] and not is_column}
    return e.add("squeeze2", e.add("matmul_v2", x, y, **turned), axes=list(compress((-2, -1), (is_row, is_column))))


def widen_empty_tensors(e: Editor) -> None:
    """Its kernels fail on them, but there are none for float64."""
    empty = {name for name, var in e.values.items() if 0 in (var.shape or ()) and var.kind is VarType.DENSE_TENSOR}
    for op in e.graph.main.walk():
        if op.type == "loop":  # as a decoder's cache, which starts with no steps
            empty.update(compress(op.blocks[0].arguments, [start in empty for start in op.inputs["X"]]))
        elif op.type in _KEEPING_EMPTY and not empty.isdisjoint(op.reads()):
            empty.update(op.writes())

    def widened(e: Editor, op: Op) -> Replacement | None:
        meets_one = not empty.isdisjoint([*op.reads(), *results_of(op)])
        return computed_in(e, op, VarType.FP64, _ITS_TYPES) if meets_one and _suits_onednn(e, op) else None

    rewrite(e, dict.fromkeys(_of_families(*_OF_TENSORS) - {"concat"}, widened))


def forbid_overwriting(e: Editor) -> None:
    """Paddle lets a plain kernel overwrite a result of oneDNN's that others still need, if it knows their sizes."""
    for op in reversed(list(e.graph.main.walk())):
        if op.type in SCHEMAS and SCHEMAS[op.type].family not in _LAYERS:
            operands = [var.shape for var in map(e.value, op.reads()) if var.data_type is VarType.FP32 and var.producer]
            for var in map(e.value, op.writes()):
                # To fuse a reshape into a product, it divides by the sizes.
                is_needed = op.type in _FUSED and any(use.type == "reshape2" for use in var.uses)
                is_known = (
                    var.kind is VarType.DENSE_TENSOR and var.shape in operands and -1 not in (var.shape or ())[1:]
                )
                if var.shape and is_known and not is_needed:
                    var.shape = (var.shape[0], -1, *var.shape[2:]) if len(var.shape) > 1 else (-1,)


def _may_overwrite_a_number(e: Editor, op: Op) -> bool:
    """A tensor with no axes has no size to hide, so such a result is declared as a vector and then reshaped."""
    if op.type in ("scale", "cast", "reshape2"):  # these have kernels of oneDNN's, even for numbers
        return False
    operands, results = ([e.value(name) for name in names] for names in (op.reads(), op.writes()))
    is_number = [var.shape == () and var.data_type is VarType.FP32 and var.producer for var in (*operands, *results)]
    return len(results) == 1 and bool(is_number[-1]) and any(is_number[:-1])
