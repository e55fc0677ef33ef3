"""Leaves only operators that Paddle 3.0 and its successors all have, and all compute as the program means them."""

from __future__ import annotations

from ...._dtypes import HALVES, VarType
from ...._errors import FormatError, UnsupportedError, listing
from ...._ir.decomposing import decompose
from ...._ir.editor import Editor
from ...._ir.graph import Graph, Op
from ...._ir.normal import normalise
from ...._ir.normal.checking import PORTS, objection
from ...._ir.normal.sharing import copy_shared_arrays
from ...._ir.normal.sweeping import drop_unused
from ...._ir.passes.inputs import adapt_to_any_size, with_input_ranks
from ...._ir.passes.merging import first_equals
from ...._ir.primitives.value import LodNeededError
from ...._ir.rewriting import Declined, Replacement, computed_in, results_of, rewrite
from ...._ir.schemas import SCHEMAS
from ...._ir.tables import by_type
from ...protobuf.kernels import has_kernel
from . import onednn
from .by_form import form_for, has_form
from .differences import COMPLEX, PART_OF, RESPELLINGS, is_alike
from .kept import is_kept
from .writer import WRITINGS

_ROUNDS = 6  # what one adds may need respelling or decomposing in turn
_NEVER_EQUAL = ("arrays", "control", "randomness")  # families
_NUMBERS = (VarType.FP32, VarType.FP64, VarType.INT32, VarType.INT64)
# The types that the CPU's kernels take, as far as decompositions ask. Any other operator takes float32 and float64.
_KERNELS = by_type(
    {
        """assign reshape2 squeeze2 unsqueeze2 transpose2 concat stack slice strided_slice expand_v2 split gather
        gather_nd fill_constant shape equal not_equal less_than less_equal greater_than greater_equal masked_select
        logical_and logical_or logical_xor logical_not where where_index flip roll tile tril_triu reduce_all reduce_any
        """: (*_NUMBERS, VarType.BOOL),
        """abs sign scale clip cumsum range pad pad3d matmul_v2 argsort arg_max arg_min top_k_v2 index_select scatter
        scatter_nd_add take_along_axis put_along_axis reduce_sum reduce_max reduce_min reduce_prod elementwise_add
        elementwise_sub elementwise_mul elementwise_div elementwise_mod elementwise_max elementwise_min elementwise_pow
        elementwise_floordiv unique""": _NUMBERS,
        "bitwise_and bitwise_or bitwise_xor bitwise_not": (VarType.BOOL, VarType.INT32, VarType.INT64),
        "real imag": COMPLEX,
    }
)


def adapt(graph: Graph) -> Editor:
    graph = with_input_ranks(graph)
    for var in (graph.main.vars[name] for name in graph.inputs):
        var.data_type = VarType.FP32 if var.data_type is None else var.data_type
    graph.is_typed = False  # nothing may have been worked out from a weight that is trainable now
    for name in graph.trainable & graph.main.vars.keys():
        graph.main.vars[name].traced = None
    e = Editor(normalise(graph))
    onednn.widen_empty_tensors(e)
    adapt_to_any_size(e, _adapt)
    _refuse_the_rest(e)
    _merge_equal_operators(Editor(e.graph), e.made)
    copy_shared_arrays(e.graph)
    return Editor(e.graph)


def _adapt(e: Editor) -> None:
    has_sizes = any(size >= 0 for name in e.graph.inputs for size in e.value(name).shape or ())
    if not has_sizes and (fault := next((op.fault for op in e.graph.main.walk() if op.fault), None)):
        raise FormatError(fault, e.graph.name)  # no input would mend it
    for _ in range(_ROUNDS):
        rewrite(e, _adapted)
    drop_unused(e.graph)


def _refuse_the_rest(e: Editor) -> None:
    ops = [op for op in e.graph.main.walk() if op not in e.final and not is_kept(op)]
    if refused := sorted({objection(op) or op.type for op in ops}):
        problem = f"Paddle 3's JSON cannot express {listing(refused, len(refused))}"
        is_for_lod = all(each.endswith("LoD") for each in refused)  # the other targets share most other reasons
        raise UnsupportedError(problem + "; write .pdmodel or .onnx instead" * is_for_lod, e.graph.name)


def _merge_equal_operators(e: Editor, made: set[str]) -> None:
    """Of several decompositions on the same operands. The predictor would take exponential time to merge them."""
    first_equal = first_equals(e, made.__contains__)

    def earlier(e: Editor, op: Op) -> Op | None:
        if op.type not in SCHEMAS or SCHEMAS[op.type].family in _NEVER_EQUAL or not made.issuperset(op.writes()):
            return None
        return first_equal(op)

    rewrite(e, earlier)


def _has(op_type: str, data_type: VarType) -> bool:
    return (op_type in WRITINGS or has_form(op_type)) and data_type in _KERNELS.get(op_type, _NUMBERS[:2])


def _lacks_halves(e: Editor, op: Op, names: list[str]) -> bool:
    """For these types every Paddle 3 has the CPU kernels of Paddle 2.6, and 3.0 has few others."""
    types = {e.value(name).data_type for name in names if name}
    return any(half in types and not has_kernel(op.type, half) for half in HALVES)


def _adapted(e: Editor, op: Op) -> Replacement | None:
    if objection(op):
        return None
    if _lacks_halves(e, op, op.reads()):
        return computed_in(e, op, VarType.FP32, HALVES)
    if op.type in RESPELLINGS and (found := RESPELLINGS[op.type](e, op)) is not None:
        return found
    is_written = form_for(op) if has_form(op.type) else op.type in WRITINGS
    is_written = is_written and (op.type == "assign_value" or not _lacks_halves(e, op, results_of(op)))
    if op.type in PORTS or (is_written and is_alike(e, op) and not onednn.gets_wrong(e, op)):
        e.final.add(op)
        return None
    faulty = op.type if onednn.has_faulty_kernel(e, op) else ""
    start = len(e.ops)
    try:
        results = decompose(e, op, lambda op_type, data_type: op_type != faulty and _has(op_type, data_type))
    except Declined as reason:
        if isinstance(reason.__cause__, LodNeededError) or any(e.value(name).lod_level for name in op.reads()):
            raise Declined("LoD") from None
        raise
    for part in e.ops[start:]:
        part.notes[PART_OF] = op.type
    return results
