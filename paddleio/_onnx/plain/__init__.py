"""Respelling an exported graph in the forms that runtimes other than ONNX Runtime agree on.

Each rule says which runtime needs it. `tests/oracle/test_runtimes.py` runs the results there.
"""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rules, bodies
from ..._ir.primitives.shapes import REDUCTIONS
from . import arithmetic, broadcasting, indexing, layers, pooling, recurrent, resizing, shaping, slicing
from .attributes import state_attributes
from .division import replace_divisions
from .fencing import fence_off
from .sequences import pack_sequences
from .sizes import SizeTracker

__all__ = ["make_plain", "state_defaults"]

_COMPARISONS = "Equal Greater GreaterOrEqual Less LessOrEqual"
# These replace an operator by others, and so run once.
_OPERATORS: Rules = (
    (" ".join(ELEMENTWISE), arithmetic.computed_weight),
    ("Log Pow", arithmetic.function_of_number),
    ("Cast", arithmetic.truth),
    ("Cast", arithmetic.filled_flags),
    ("Cast", arithmetic.whole_part),
    ("Cast", arithmetic.wrapping_cast),
    ("Div", arithmetic.whole_quotient),
    (_COMPARISONS, arithmetic.crossed_comparison),
    ("IsNaN", arithmetic.is_nan),
    ("IsInf", arithmetic.is_infinite),
    ("Einsum", arithmetic.diagonal_product),
    ("Add", arithmetic.sum_of_fillings),
    ("MatMul", arithmetic.product_of_matrices),
    ("MatMul", arithmetic.product_of_two_batches),
    ("Round", arithmetic.round_to_even),
    ("ReduceSum", arithmetic.count_of_selection),
    ("Mul", layers.hard_swish),
    ("Where", layers.softplus_with_threshold),
    ("Gelu", layers.gelu),
    ("LayerNormalization", layers.layer_norm),
    ("Conv", layers.predicted_filters),
    ("ConvTranspose", layers.spread_filters),
    ("Resize", resizing.as_images),
    ("LRN", layers.response_without_bias),
    ("PRelu", layers.prelu),
    ("AveragePool MaxPool", pooling.rounding_up),
    ("AveragePool MaxPool", pooling.padding_apart),
    ("GlobalAveragePool", pooling.global_pool),
    ("GridSample", layers.reflecting_grid),
    ("SpaceToDepth", layers.space_to_depth),
    ("RNN", recurrent.with_relu),
    ("RNN GRU LSTM", recurrent.without_lengths),
    ("Compress", indexing.compress),
    ("ScatterElements", indexing.sum_of_integers),
    ("Unique", indexing.in_order_of_appearance),
    ("Trilu", indexing.triangle_of_integers),
    ("ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", shaping.two_axes_at_a_time),
    ("ReduceSum", shaping.sum_of_two_axes),
    ("Size", shaping.size),
    ("Slice", slicing.slice_from_inside),
    ("Tile", broadcasting.tile),
    ("Max", arithmetic.sign_of_many_bits),
    ("Max Min", arithmetic.extreme_of_integers),
    ("Max Min", broadcasting.extreme_of_one_shape),
)
# These run once too, and on what those have made.
_LAYOUTS: Rules = (
    ("Slice", slicing.slice_in_steps),
    ("Resize", resizing.between_corners),
    ("Concat", shaping.join_of_nothing),
    ("Gather", slicing.gather_by_constants),
    ("Gather", broadcasting.gather_by_vector),
    ("Pad", shaping.padding_by_value),
    ("Pad", shaping.padding_of_two_axes),
    ("AveragePool MaxPool", pooling.volumes_and_places),
    ("ScatterElements", indexing.scatter_of_many),
    ("ScatterElements", broadcasting.scatter_into_column),
    ("Add Div Expand Max Min Mod Mul Pow Sub Where", broadcasting.vectors_as_rows),
    (_COMPARISONS, broadcasting.vectors_as_rows),
)
# These also apply to what any other rule has made.
_SPELLINGS: Rules = (
    ("Reshape", shaping.reshape_by_constant),
    ("Reshape", shaping.without_allowzero),
    ("Expand", broadcasting.expand_to_whole_shape),
    ("Unsqueeze", shaping.one_axis_at_a_time),
    (REDUCTIONS, shaping.reduction_of_named_axes),
    ("Where", indexing.where_of_one_shape),
    ("Pow", arithmetic.whole_power),
    ("Abs", arithmetic.distance_of_sizes),
    ("Abs", arithmetic.magnitude_of_parts),
    ("Equal", arithmetic.equal_floats),
    ("TopK", shaping.top_k),
    ("Gather", indexing.gather_by_range),
    ("ScatterElements", indexing.reducing_scatter),
    ("Concat Gather GatherElements Identity Loop ScatterElements Slice Transpose Where", shaping.empty_constants),
)


def make_plain(g: Builder) -> None:
    drop_unused(g.main)  # the rules count readers, and look for operators anywhere in the graph
    if pack_sequences(g):
        drop_unused(g.main)
    fence_off(g)
    replace_divisions(g)
    SizeTracker(g).rewrite(_OPERATORS)
    SizeTracker(g).rewrite(_LAYOUTS)
    SizeTracker(g).rewrite(_SPELLINGS)


def state_defaults(g: Builder) -> None:
    """The last step, for the nodes that stand in for what an opset lacks too."""
    SizeTracker(g).rewrite([*_SPELLINGS, ("Less", arithmetic.less_of_floats), ("Loop", shaping.own_states)])
    shaping.own_shapes(g)
    for body in bodies(g.main):
        for node in body.nodes:
            state_attributes(node)
