"""Where Paddle 3 takes less than the normal form allows, or means something else by it."""

from __future__ import annotations

from collections.abc import Callable

from ...._dtypes import FLOATS, VarType
from ...._ir.editor import Editor
from ...._ir.graph import Op, VarRef
from ...._ir.names import only, references
from ...._ir.operators.slicing import BY_FLIPPING
from ...._ir.rewriting import Replacement, Rule, results_of
from ...._ir.tables import Registering, by_type
from ..form import Promoted
from ..forms import COMPARISONS, FORMS

_Check = Callable[[Editor, Op], bool]
_CHECKS: dict[str, _Check] = {}
RESPELLINGS: dict[str, Rule] = {}
alike_if, respells = Registering(_CHECKS), Registering(RESPELLINGS)

PART_OF = "part_of"  # the note of an operator that a decomposition made: the type of the whole
COMPLEX, _BYTES = (VarType.COMPLEX64, VarType.COMPLEX128), (VarType.INT8, VarType.UINT8)
_INTEGERS = (*_BYTES, VarType.INT16, VarType.INT32, VarType.INT64)
# The types of its operands for which Paddle 3.0 has no kernel, though programs have them.
_MISSING_KERNELS = by_type(
    {
        "where where_index elementwise_pow frobenius_norm": COMPLEX,
        "cumsum": (*COMPLEX, *_BYTES),
        "round": (*COMPLEX, *_INTEGERS),
        "floor ceil": _INTEGERS,
        "tile argsort take_along_axis put_along_axis": (*_BYTES, VarType.INT16),
        "index_select": (VarType.BOOL, *_BYTES, VarType.INT16),
        "shape": (VarType.INT16,),
    }
)


def is_alike(e: Editor, op: Op) -> bool:
    """Whether its JSON form computes the same. If not, it is decomposed."""
    if any(e.value(name).data_type in _MISSING_KERNELS.get(op.type, ()) for name in op.reads()):
        return False
    return op.type not in _CHECKS or _CHECKS[op.type](e, op)


def is_fixed(op: Op, *names: str) -> bool:
    """Whether these attributes are numbers, which no variable overrides."""
    slots = [f"{name.title()}Tensor{ending}" for name in names for ending in ("", "List")]
    return not any(references(op.attrs[name]) for name in names) and op.inputs.keys().isdisjoint(slots)


_PROMOTING = {form.op for form in FORMS.values() if sum(isinstance(each, Promoted) for each in form.operands) > 1}


@alike_if(" ".join((*_PROMOTING, COMPARISONS, "concat stack")))
def _has_one_type(e: Editor, op: Op) -> bool:
    """Paddle 2 casts to the type of the first operand, and Paddle 3 to the wider."""
    return len({e.value(name).data_type for slot in ("X", "Y") for name in op.inputs.get(slot, ())}) <= 1


@respells("equal not_equal")
def _equality(e: Editor, op: Op) -> Replacement | None:
    """Paddle 3.0 takes floats within 1e-8 of each other for equal, and later releases do not."""
    (x,), (y,), axis = op.inputs["X"], op.inputs["Y"], op.attrs["axis"]
    if e.value(x).data_type not in FLOATS:
        return e.again(op, exact=False) if op.attrs["exact"] else None
    same = e.add("logical_and", *(e.add(name, x, y, axis=axis) for name in ("less_equal", "greater_equal")))
    if not op.attrs["exact"]:
        distance = e.add("abs", e.add("elementwise_sub", x, y, axis=axis))
        same = e.add("logical_or", same, e.add("less_than", distance, 1e-8))
    return same if op.type == "equal" else e.add("logical_not", same)


@respells("scale")
def _no_scaling(e: Editor, op: Op) -> Replacement | None:
    """Paddle 2 ends each output in one that changes nothing, and on which Paddle 3's predictor often trips."""
    is_idle = len(op.reads()) == 1 and (op.attrs["scale"], op.attrs["bias"]) == (1, 0)
    return op.inputs["X"][0] if is_idle else None


@alike_if("equal_all")
def _compares_integers(e: Editor, op: Op) -> bool:
    return e.value(op.inputs["X"][0]).data_type not in FLOATS


@alike_if("einsum")
def _is_complex(e: Editor, op: Op) -> bool:
    """Real ones are decomposed into products, which a complex one cannot be."""
    return all(e.value(name).data_type in COMPLEX for name in op.reads())


@respells("split")
def _axis_from_the_front(e: Editor, op: Op) -> Replacement | None:
    """The kernel for equal parts takes no negative axis."""
    shape, axis = e.value(op.inputs["X"][0]).shape, op.attrs["axis"]
    return e.again(op, axis=axis + len(shape)) if shape and is_fixed(op, "axis") and axis < 0 else None


@alike_if("one_hot_v2")
def _stays_in_range(e: Editor, op: Op) -> bool:
    return not op.notes.get("allow_out_of_range")


@alike_if("grid_sampler")
def _has_no_ties(e: Editor, op: Op) -> bool:
    """Halfway between two pixels, releases differ on which is nearest."""
    return bool(op.attrs["mode"] != "nearest")


@alike_if("reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_amax reduce_amin reduce_all reduce_any")
def _has_fixed_axes(e: Editor, op: Op) -> bool:
    return len(op.reads()) == 1


@alike_if("unsqueeze2")
def _has_fixed_rank(e: Editor, op: Op) -> bool:
    return len(op.reads()) == 1


@alike_if("strided_slice")
def _goes_forwards(e: Editor, op: Op) -> bool:
    return is_fixed(op, "strides") and min(op.attrs["strides"], default=1) > 0 and not op.attrs["decrease_axis"]


@respells("strided_slice")
def _backwards_by_flipping(e: Editor, op: Op) -> None:
    """It would otherwise become a gather, which has the fault below."""
    op.notes[BY_FLIPPING] = True


@respells("gather")
def _from_what_may_be_empty(e: Editor, op: Op) -> Replacement | None:
    """If it has nothing to copy, the result has the shape for axis 0. `index_select` takes no empty index in 3.0."""
    x, index = (e.value(op.inputs[slot][0]) for slot in ("X", "Index"))
    lacks_kernel = x.data_type in _MISSING_KERNELS["index_select"]
    if len(index.shape or ()) != 1 or len(op.reads()) > 2 or not op.attrs["axis"] or lacks_kernel:
        return None
    has_indices = min(index.shape or ()) > 0 or "interp" in op.notes.get(PART_OF, "")
    may_be_empty = min(x.shape or [0]) <= 0
    return e.add("index_select", x.name, index.name, dim=op.attrs["axis"]) if has_indices and may_be_empty else None


@alike_if("set_value")
def _writes_forwards(e: Editor, op: Op) -> bool:
    is_indexed = op.attrs["decrease_axes"] and not is_fixed(op, "starts")  # the index may be -1
    return is_fixed(op, "steps") and min(op.attrs["steps"], default=1) > 0 and not is_indexed


@respells("deformable_conv_v1")
def _without_a_mask(e: Editor, op: Op) -> Replacement:
    return e.again(op, "deformable_conv")


@respells("multiclass_nms multiclass_nms2")
def _newest_nms(e: Editor, op: Op) -> Replacement | None:
    """The first version reports that it found nothing as [[-1]]."""
    found = e.add_op("multiclass_nms3", op.inputs["BBoxes"], op.inputs["Scores"], **op.attrs)
    if op.type != "multiclass_nms":
        return found
    (rows,) = found.outputs["Out"]
    count = e.add("slice", e.add("shape", rows), axes=[0], starts=[0], ends=[1])
    width = e.add("scale", e.add("elementwise_min", count, 1), scale=5.0, bias=1.0)
    padded = e.add("concat", [rows, e.const([[-1] * 6], e.value(rows).data_type)])
    ends = [e.add("elementwise_max", count, 1), width]
    return e.add("slice", padded, EndsTensorList=ends, axes=[0, 1], starts=[0, 0], ends=[-1, -1])


@respells("unique unique_with_counts")
def _in_order_of_appearance(e: Editor, op: Op) -> Replacement | None:
    """Paddle 3 always sorts."""
    if op.attrs.get("is_sorted") or op.attrs.get("axis"):
        return None
    values, firsts, inverse, counts = results_of(e.add_op("unique", op.inputs["X"], is_sorted=True))
    order = e.add_op("argsort", firsts).outputs["Indices"]
    places = e.add("gather", e.add_op("argsort", order).outputs["Indices"], inverse)
    indices = [e.add("gather", firsts, order), places, e.add("gather", counts, order)]
    indices = [e.add("cast", each, out_dtype=op.attrs["dtype"]) for each in indices]
    return [e.add("gather", values, order), *(indices if op.type == "unique" else indices[1:])]


@respells("fake_channel_wise_quantize_abs_max")
def _by_stored_scales(e: Editor, op: Op) -> Replacement | None:
    """With `is_test` it reads its output OutScale, which JSON cannot say."""
    if not op.attrs["is_test"]:
        return None
    if (scales := only(op.outputs, "OutScale")) not in e.graph.weights:
        return e.again(op, is_test=False)
    settings = {name: op.attrs[name] for name in ("bit_length", "round_type", "quant_axis")}
    return e.add("quantize_linear", op.inputs["X"], scales, **settings)


@respells("reshape2")
def _state_copied_sizes(e: Editor, op: Op) -> Replacement | None:
    """A size of 0 copies the operand's. Paddle 3.3 takes it as it is if the operand is empty, like a first cache."""
    tensors, sizes = op.inputs.get("ShapeTensor", []), op.attrs["shape"]
    if "Shape" in op.inputs or isinstance(sizes, VarRef):
        return None
    given = [None if size is None else size.flat[0] for size in map(e.constant, tensors)] or sizes
    known = enumerate(zip(given, e.value(op.inputs["X"][0]).shape or (), strict=False))
    if not (copied := {at: size for at, (wanted, size) in known if wanted == 0 and size > 0}):
        return None
    if not tensors:
        return e.again(op, shape=[copied.get(at, size) for at, size in enumerate(sizes)])
    stated = {at: e.const([size], VarType.INT32) for at, size in copied.items()}
    return e.again(op, ShapeTensor=[stated.get(at, name) for at, name in enumerate(tensors)])
