"""The types for which Paddle 2.6.2 has a kernel on a processor. tests/oracle/test_kernel_table.py prints the table."""

from __future__ import annotations

import re

from ..._dtypes import VarType
from ..._ir.editor import Editor
from ..._ir.graph import Op
from ..._ir.schemas import SCHEMAS

LETTERS = {
    "?": VarType.BOOL,
    "b": VarType.INT8,
    "B": VarType.UINT8,
    "h": VarType.INT16,
    "i": VarType.INT32,
    "l": VarType.INT64,
    "e": VarType.FP16,
    "E": VarType.BF16,
    "f": VarType.FP32,
    "d": VarType.FP64,
    "F": VarType.COMPLEX64,
    "D": VarType.COMPLEX128,
}
_TABLE = """
f: clip_by_norm fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max fake_quantize_abs_max
    fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max
    fake_quantize_moving_average_abs_max fake_quantize_range_abs_max hinge_loss im2sequence l1_norm log_loss lrn minus
    moving_average_abs_max_scale quantize_linear rank_loss row_conv
FD: as_real fft_c2c fft_c2r imag real
b: dequantize_log
bh: dequantize_abs_max
fd: accuracy add_position_encoding addmm affine_channel affine_grid allclose anchor_generator as_complex batch_norm
    bce_loss bernoulli bicubic_interp bilinear_tensor_product bmm box_clip box_coder brelu ceil celu channel_shuffle
    cholesky cholesky_solve collect_fpn_proposals complex conv2d conv2d_transpose conv3d conv3d_transpose crf_decoding
    crop cross_entropy cross_entropy2 deformable_conv deformable_conv_v1 density_prior_box depthwise_conv2d
    depthwise_conv2d_transpose determinant digamma dirichlet dist distribute_fpn_proposals dropout_nd elu erfinv
    exponential fake_channel_wise_dequantize_max_abs fake_dequantize_max_abs fc fft_r2c floor frobenius_norm
    gaussian_random gelu generate_proposals generate_proposals_v2 grid_sampler group_norm gru gru_unit gumbel_softmax
    hard_shrink hard_sigmoid hierarchical_sigmoid huber_loss i0 i0e i1 i1e identity_loss instance_norm inverse
    iou_similarity kldiv_loss label_smooth layer_norm leaky_relu lerp lgamma log_softmax logcumsumexp logit logsumexp
    lstm lu lu_unpack matmul matrix_nms matrix_power max_pool2d_with_index max_pool3d_with_index maxout mish mul
    multi_dot multiclass_nms multiclass_nms2 multiclass_nms3 multinomial mv nextafter nll_loss nms norm p_norm
    pixel_shuffle pixel_unshuffle poisson polygamma pool2d pool3d prelu prior_box psroi_pool qr reciprocal relu relu6
    renorm rnn round rsqrt selu sequence_conv sequence_pool sequence_softmax shuffle_channel
    sigmoid_cross_entropy_with_logits slogdeterminant soft_relu softmax softmax_with_cross_entropy softshrink solve
    spectral_norm sqrt squared_l2_norm stft swish tanh_shrink temporal_shift thresholded_relu triangular_solve unfold
    unpool unpool3d viterbi_decode warpctc warprnnt yolo_box yolov3_loss
il: ctc_align gather_tree graph_reindex one_hot_v2 randint sequence_enumerate sequence_erase shard_index tril_indices
    triu_indices
Bfd: bilinear_interp linear_interp nearest_interp trilinear_interp
Efd: dropout uniform_random uniform_random_batch_size_like
bfd: dequantize_linear
efd: erf rrelu
ifd: roi_align roi_pool
eEfd: bicubic_interp_v2
fdFD: acos acosh angle asin asinh atan atanh cos cosh einsum fold hard_swish isclose logsigmoid sigmoid silu sin sinh
    softplus softsign stanh tan tanh
ilfd: argsort bincount clip crop_tensor cross cummax cummin diag_embed elementwise_fmax elementwise_fmin
    elementwise_heaviside elementwise_mod graph_send_recv graph_send_ue_recv graph_send_uv histogram increment is_empty
    isinf isnan kthvalue linspace logspace masked_select meshgrid mode nanmedian partial_sum pow randperm range
    reduce_amax reduce_amin reduce_max reduce_min reduce_prod scatter searchsorted sequence_concat sequence_expand
    sequence_expand_as sequence_mask sequence_pad sequence_reshape sequence_slice sequence_unpad square top_k_v2 trunc
    unique unique_consecutive unique_with_counts where
?ilfd: equal_all expand expand_as_v2 fill_constant_batch_size_like reduce_all reduce_any
BeEfd: bilinear_interp_v2 linear_interp_v2 trilinear_interp_v2
Bilfd: put_along_axis scatter_nd_add sequence_reverse take_along_axis
EfdFD: mean
beEfd: lookup_table_v2
bhEfd: lookup_table
hilfd: cumsum
ilEfd: elementwise_max elementwise_min elementwise_pow repeat_interleave
ilefd: atan2 diag_v2 eye index_add lod_reset segment_pool
?bBhil: bitwise_and bitwise_not bitwise_or bitwise_xor
?bilfd: assign_value
?ilefd: fill_diagonal
Bhilfd: arg_max arg_min
BilEfd: gather
bBilfd: flatten2
ileEfd: isfinite_v2 isinf_v2 isnan_v2 log log10 log1p log2
ilfdFD: abs conj cumprod dot frame index_sample matmul_v2 multiplex overlap_add pad3d partial_concat roll unstack
?hilEfd: where_index
?ilfdFD: diagonal fill_zeros_like fill_zeros_like2 flip reduce_mean tile
BileEfd: nearest_interp_v2
bBhilfd: sign
hilfdFD: elementwise_add
ilEfdFD: index_select pad
ilefdFD: exp expm1 kron trace
?ilEfdFD: elementwise_mul
?ilefdFD: broadcast_tensors tril_triu
bBhilEfd: flatten_contiguous_range
hilEfdFD: elementwise_sub
ileEfdFD: sum
?bBilfdFD: shape
?bhilfdFD: logical_and logical_not logical_or logical_xor
?ileEfdFD: unbind
bBhileEfd: elementwise_floordiv
?bBhileEfd: equal greater_equal greater_than less_equal less_than not_equal
?bBhilfdFD: elementwise_div gather_nd
?BhileEfdFD: fill_any_like size
?bBhilEfdFD: unsqueeze2
?bBhilefdFD: fill_diagonal_tensor
?bBhileEfdFD: assign concat empty expand_v2 fill_any fill_constant index_put reduce_sum reshape2 scale set_value slice
    split squeeze2 stack strided_slice transpose2
"""
KERNELS = {name: letters for letters, names in re.findall(r"(?m)^(\S+):((?:.|\n )*)", _TABLE) for name in names.split()}
_TYPES = {name: frozenset(map(LETTERS.get, letters)) for name, letters in KERNELS.items()}
_TYPES["reduce_sum"] -= {VarType.FP16}  # it has the kernel, but asks for a GPU
_OF_STRUCTURE = ("control", "arrays", "rank_tables")
FOR_ANY_TYPE = frozenset({"cast", *(name for name, schema in SCHEMAS.items() if schema.family in _OF_STRUCTURE)})
DROPPED = frozenset({"flatten", "squeeze", "unsqueeze", "sync_batch_norm", "rnn_memory_helper"})  # for other names
_CHOOSING_SLOT = {"lookup_table": "W", "lookup_table_v2": "W"}
_CHOSEN_BY_RESULT = ("creation", "randomness", "diagonals")  # where they have the attribute `dtype`


def has_kernel(op_type: str, dtype: VarType | None) -> bool:
    """Of an operator or a type that is not known, the best is assumed."""
    if op_type in FOR_ANY_TYPE or op_type not in SCHEMAS:
        return True
    return op_type in _TYPES and (dtype is None or dtype in _TYPES[op_type])


def kernel_type(e: Editor, op: Op) -> VarType | None:
    """The type by which Paddle picks the operator's kernel."""
    if not (schema := SCHEMAS.get(op.type)):
        return None
    by_result = schema.family in _CHOSEN_BY_RESULT and "dtype" in schema.attrs and not op.type.startswith("one_hot")
    slot = _CHOOSING_SLOT.get(op.type) or next(iter(schema.inputs), "")
    names = op.writes() if by_result else op.inputs.get(slot)
    var = e.value(names[0]) if names else None
    return var.data_type if var and var.kind is VarType.DENSE_TENSOR else None
