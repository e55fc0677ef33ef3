"""Respelling an exported graph in the forms that runtimes other than ONNX Runtime agree on.

Each rule says which runtime needs it. `tests/oracle/test_runtimes.py` runs the results there.
"""

from __future__ import annotations

from ..._ir.lowering.builder import Builder
from ..._ir.primitives.folding import ELEMENTWISE
from ..._ir.primitives.pruning import drop_unused
from ..._ir.primitives.rewriting import Rules, bodies
from ..._ir.primitives.shapes import REDUCTIONS
from . import arithmetic, indexing, layers, pooling, recurrent, shaping
from .attributes import state_attributes
from .division import replace_divisions
from .sequences import pack_sequences
from .sizes import SizeTracker

__all__ = ["make_plain", "state_defaults"]


# These replace an operator by others, and so run once.
_OPERATORS: Rules = (
    (" ".join(ELEMENTWISE), arithmetic.computed_weight),
    ("Cast", arithmetic.truth),
    ("Cast", arithmetic.filled_flags),
    ("Add", arithmetic.sum_of_fillings),
    ("MatMul", arithmetic.product_of_matrices),
    ("MatMul", arithmetic.product_of_two_batches),
    ("Round", arithmetic.round_to_even),
    ("ReduceSum", arithmetic.count_of_selection),
    ("Mul", layers.hard_swish),
    ("Gelu", layers.gelu),
    ("LayerNormalization", layers.layer_norm),
    ("Conv", layers.predicted_filters),
    ("PRelu", layers.prelu),
    ("AveragePool MaxPool", pooling.rounding_up),
    ("AveragePool MaxPool", pooling.padding_apart),
    ("GlobalAveragePool", pooling.global_pool),
    ("GridSample", layers.reflecting_grid),
    ("SpaceToDepth", layers.space_to_depth),
    ("RNN GRU LSTM", recurrent.without_lengths),
    ("Compress", indexing.compress),
    ("Trilu", indexing.triangle_of_integers),
    ("ReduceSum", shaping.sum_of_two_axes),
    ("Size", shaping.size),
    ("Slice", shaping.slice_from_inside),
)
# These also apply to what any other rule has made.
_SPELLINGS: Rules = (
    ("Reshape", shaping.reshape_by_constant),
    ("Reshape", shaping.without_allowzero),
    ("Unsqueeze", shaping.one_axis_at_a_time),
    (REDUCTIONS, shaping.reduction_of_named_axes),
    ("Where", indexing.where_of_one_shape),
    ("Pow", arithmetic.whole_power),
    ("Abs", arithmetic.distance_of_sizes),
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
    replace_divisions(g)
    SizeTracker(g).rewrite(_OPERATORS)
    SizeTracker(g).rewrite(_SPELLINGS)


def state_defaults(g: Builder) -> None:
    """The last step, for the nodes that stand in for what an opset lacks too."""
    SizeTracker(g).rewrite(_SPELLINGS)
    for body in bodies(g.main):
        for node in body.nodes:
            state_attributes(node)
