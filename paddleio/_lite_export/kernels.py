"""Which kernel of Paddle-Lite 2.12 serves an operator, by the dtype of its first operand.

A row is a dtype (`*` for any), `alias/target/precision/layout` and operators. Host kernels run on every processor.
"""

from __future__ import annotations

from .._dtypes import VarType

DTYPES = {"f": VarType.FP32, "i": VarType.INT32, "l": VarType.INT64, "b": VarType.BOOL}

_HOST = """
* def/1/4/2 feed fetch assign shape reshape2 squeeze2 unsqueeze2 flatten2 flatten_contiguous_range while
* def/1/4/2 conditional_block read_from_array write_to_array lod_array_length
* def/1/4/1 cast fill_constant fill_constant_batch_size_like fill_any_like select_input lod_reset
a def_tensor_array/1/4/2 assign
b def/1/4/2 logical_and logical_or logical_xor logical_not where_index
f def/1/4/2 where gather_nd expand
i def/1/4/2 where gather_nd expand
l def/1/4/2 where gather_nd expand one_hot one_hot_v2
f def/1/4/1 increment tensor_array_to_tensor
i def/1/4/1 increment tensor_array_to_tensor
l def/1/4/1 increment tensor_array_to_tensor
f def/1/1/1 abs exp log sin cos floor elu softplus swish prelu hard_sigmoid reciprocal thresholded_relu log_softmax
f def/1/1/1 split strided_slice pad2d pad3d pixel_shuffle shuffle_channel top_k_v2 norm crf_decoding
f def/1/1/1 anchor_generator box_coder prior_box density_prior_box yolo_box roi_align matrix_nms multiclass_nms
f def/1/1/1 multiclass_nms2 multiclass_nms3 generate_proposals_v2 distribute_fpn_proposals deformable_conv
f def/1/1/1 sequence_expand sequence_pad sequence_softmax
f def/1/1/2 stack expand_v2 range roll equal not_equal less_than less_equal greater_than greater_equal
i int32/1/1/2 equal not_equal less_than less_equal range cumsum
l int64/1/1/2 equal not_equal less_than less_equal range cumsum sequence_unpad
i def_int32/1/1/2 greater_than greater_equal expand_v2
l def_int64/1/1/2 greater_than greater_equal expand_v2
f float32/1/1/2 cumsum linspace sequence_unpad
i int32/1/1/1 split sequence_expand sequence_pad
l int64/1/1/1 split sequence_expand sequence_pad sequence_mask
i int32_def/1/1/2 stack
l int64_def/1/1/2 stack
f def_float/1/1/1 tile
i def_int32/1/1/1 tile strided_slice
l def_int64/1/1/1 tile strided_slice
f int64int64/1/1/1 gather
i int64int64/1/1/1 gather
l int64int64/1/1/1 gather
f fp32/1/4/1 arg_max
i int32/1/4/1 arg_max
l int64/1/4/1 arg_max
f argsort_fp32/1/1/2 argsort
i argsort_int32/1/1/2 argsort
l argsort_int64/1/1/2 argsort
f flip_fp32/1/4/1 flip
l flip_i64/1/4/1 flip
f float32/1/4/1 tril_triu
f float32_int64/1/1/1 scatter_nd_add
i int32_int64/1/1/1 scatter_nd_add
l int64_int64/1/1/1 scatter_nd_add
"""
_ON_BOTH = """conv2d depthwise_conv2d conv2d_transpose batch_norm layer_norm group_norm instance_norm pool2d fc mul
    matmul_v2 elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min
    elementwise_pow fusion_elementwise_add_activation fusion_elementwise_sub_activation
    fusion_elementwise_mul_activation scale clip sqrt rsqrt square relu relu6 leaky_relu sigmoid tanh gelu mish
    hard_swish softmax reduce_sum reduce_mean reduce_max reduce_min reduce_prod slice nearest_interp bilinear_interp
    nearest_interp_v2 bilinear_interp_v2 grid_sampler rnn gru sequence_conv sequence_pool sequence_expand_as"""
_X86_INTEGERS = """elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min
    elementwise_pow elementwise_mod elementwise_floordiv scale concat slice reduce_sum reduce_max reduce_min reduce_prod
    sequence_reverse sequence_expand_as"""
_X86 = f"""
f def/2/1/1 {" ".join(_ON_BOTH.split())}
f def/2/1/1 concat transpose2 lookup_table lookup_table_v2 sequence_reverse
i int32/2/1/1 {" ".join(_X86_INTEGERS.split())}
l int64/2/1/1 {" ".join(_X86_INTEGERS.split())} transpose2
"""
_ARM = f"""
f def/4/1/1 {" ".join(_ON_BOTH.split())}
f def/4/1/1 abs exp log floor elu softplus swish prelu hard_sigmoid reciprocal thresholded_relu pad2d pixel_shuffle
f def/4/1/1 box_coder deformable_conv erf lrn lstm
f def/4/4/1 concat transpose2 lookup_table lookup_table_v2
i def/4/4/1 concat transpose2
l def/4/4/1 concat transpose2
f fp32/4/4/1 arg_max
i int32/4/4/1 arg_max
l int64/4/4/1 arg_max
i int32/4/1/1 elementwise_add elementwise_sub elementwise_mul scale reduce_prod sequence_expand_as
l int64/4/1/1 elementwise_add elementwise_sub elementwise_mul elementwise_mod elementwise_floordiv scale
l int64/4/1/1 sequence_expand_as
i def/4/3/1 elementwise_div elementwise_pow elementwise_floordiv
l def/4/7/1 elementwise_div
i int32_mod/4/1/1 elementwise_mod
i def_int32/4/1/1 reduce_sum
l i64/4/1/1 reduce_max
l reduce_prod_i64/4/1/1 reduce_prod
i int32_slice/4/1/1 slice
l def_int64/4/1/1 slice
"""


def _parsed(table: str) -> dict[str, dict[str, str]]:
    kernels: dict[str, dict[str, str]] = {}
    for dtype, kernel, *op_types in filter(None, map(str.split, table.splitlines())):
        for op_type in op_types:
            kernels.setdefault(op_type, {})[dtype] = f"{op_type}/{kernel}"
    return kernels


KERNELS = {"x86": _parsed(_HOST + _X86), "arm": _parsed(_HOST + _ARM)}
