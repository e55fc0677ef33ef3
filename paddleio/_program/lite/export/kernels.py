"""Which kernel of Paddle-Lite serves an operator, by the dtype of its first operand, or of a result made from none.

A row is dtypes (`*` for any), `alias/target/precision/layout` and operators. Host kernels run on every processor. A
row that starts with `2.11-` holds from that release on, and one with `-2.10` up to it: the others lack the kernel, call
it otherwise or compute something else.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import NamedTuple

from ...._dtypes import VarType
from .releases import RELEASES

_DTYPES = {"f": VarType.FP32, "i": VarType.INT32, "l": VarType.INT64, "b": VarType.BOOL}
_DTYPES["a"] = VarType.DENSE_TENSOR_ARRAY

_HOST = """
* def/1/4/2 feed fetch assign shape reshape2 squeeze2 unsqueeze2 flatten2 flatten_contiguous_range while
* def/1/4/2 conditional_block read_from_array write_to_array lod_array_length
* def/1/4/1 cast select_input lod_reset
fil def/1/4/1 fill_constant fill_constant_batch_size_like fill_any_like increment tensor_array_to_tensor
a def_tensor_array/1/4/2 assign
b def/1/4/2 logical_and logical_or logical_xor logical_not where_index
fil def/1/4/2 where expand
fl def/1/4/2 gather_nd
f def/1/4/2 one_hot uniform_random
2.11- f def/1/4/2 one_hot_v2
2.11- i def/1/4/2 gather_nd
f def/1/1/1 abs exp log sin cos floor elu swish prelu hard_sigmoid reciprocal thresholded_relu
2.11- f def/1/1/1 softplus roi_align generate_proposals_v2
f def/1/1/1 split strided_slice pad2d pad3d pixel_shuffle shuffle_channel top_k_v2 norm crf_decoding
f def/1/1/1 anchor_generator box_coder prior_box density_prior_box yolo_box matrix_nms multiclass_nms
f def/1/1/1 multiclass_nms2 multiclass_nms3 distribute_fpn_proposals deformable_conv
f def/1/1/1 sequence_expand sequence_pad sequence_softmax
f def/1/1/2 stack expand_v2 range less_than less_equal greater_than greater_equal
2.12- f def/1/1/2 roll
i int32/1/1/2 equal not_equal less_than range cumsum
2.11- i int32/1/1/2 less_equal
l int64/1/1/2 equal not_equal less_than less_equal range cumsum sequence_unpad
2.11- i def_int32/1/1/2 greater_than greater_equal expand_v2
-2.10 i def/1/3/2 greater_than expand_v2
l def_int64/1/1/2 greater_equal expand_v2
2.11- l def_int64/1/1/2 greater_than
-2.10 l int64/1/1/2 greater_than
f float32/1/1/2 cumsum linspace sequence_unpad
i int32/1/1/1 split sequence_pad
l int64/1/1/1 split sequence_pad sequence_mask
2.11- i int32/1/1/1 sequence_expand
2.11- l int64/1/1/1 sequence_expand
i int32_def/1/1/2 stack
l int64_def/1/1/2 stack
f def_float/1/1/1 tile
2.11- i def_int32/1/1/1 tile strided_slice
2.11- l def_int64/1/1/1 tile strided_slice unbind
-2.10 i def_int32/1/3/1 tile
-2.10 l def_int64/1/7/1 tile
-2.10 i def/1/3/1 strided_slice
-2.10 l def/1/7/1 strided_slice
fil int64int64/1/1/1 gather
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
l int64/1/1/2 gather_tree
"""
_ON_BOTH = """conv2d depthwise_conv2d conv2d_transpose batch_norm layer_norm group_norm instance_norm pool2d fc mul
    elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min
    elementwise_pow fusion_elementwise_add_activation fusion_elementwise_sub_activation
    fusion_elementwise_mul_activation scale clip sqrt rsqrt square relu relu6 leaky_relu sigmoid tanh gelu mish
    softmax reduce_sum reduce_mean reduce_max reduce_min reduce_prod slice nearest_interp bilinear_interp
    nearest_interp_v2 bilinear_interp_v2 rnn sequence_expand_as"""
_X86_INTEGERS = """elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min
    elementwise_pow elementwise_mod elementwise_floordiv concat slice reduce_sum reduce_max reduce_min reduce_prod
    sequence_reverse"""
_X86 = f"""
f def/2/1/1 {" ".join(_ON_BOTH.split())}
f def/2/1/1 concat transpose2 lookup_table lookup_table_v2 sequence_reverse grid_sampler gru sequence_conv
2.11- f def/2/1/1 hard_swish sequence_pool
2.12- f def/2/1/1 matmul_v2
-2.11 f def/2/1/1 matmul
i int32/2/1/1 {" ".join(_X86_INTEGERS.split())}
l int64/2/1/1 {" ".join(_X86_INTEGERS.split())}
2.11- i int32/2/1/1 sequence_expand_as
2.11- l int64/2/1/1 sequence_expand_as
2.12- l int64/2/1/1 transpose2
"""
# Arm's own `exp` and `log` never give an infinity, so the host's serve.
_ARM = f"""
f def/4/1/1 {" ".join(_ON_BOTH.split())}
f def/4/1/1 abs floor elu swish prelu hard_sigmoid hard_swish reciprocal thresholded_relu pixel_shuffle
f def/4/1/1 matmul_v2 erf lrn
2.11- f def/4/1/1 pad2d grid_sampler gru lstm sequence_conv sequence_pool
fil def/4/4/1 concat transpose2
f def/4/4/1 lookup_table lookup_table_v2
f fp32/4/4/1 arg_max
i int32/4/4/1 arg_max
l int64/4/4/1 arg_max
i int32/4/1/1 elementwise_add elementwise_sub elementwise_mul
l int64/4/1/1 elementwise_add elementwise_sub elementwise_mul elementwise_mod elementwise_floordiv
2.11- i int32/4/1/1 sequence_expand_as
2.11- l int64/4/1/1 sequence_expand_as
l i64/4/1/1 reduce_max
i int32_slice/4/1/1 slice
l def_int64/4/1/1 slice
"""
_TABLES = {"x86": _HOST + _X86, "arm": _HOST + _ARM}
PROCESSORS = tuple(_TABLES)


class Kernel(NamedTuple):
    name: str
    since: str


def kernels_for(processor: str, releases: Collection[str]) -> dict[str, dict[VarType | None, Kernel]]:
    """Those that all these releases have."""
    kernels: dict[str, dict[VarType | None, Kernel]] = {}
    for row in filter(None, map(str.split, _TABLES[processor].splitlines())):
        first, _, last = (row.pop(0) if "-" in row[0] else "").partition("-")
        first, last, (dtypes, kernel, *op_types) = first or RELEASES[0], last or RELEASES[-1], row
        if all(first <= release <= last for release in releases):
            for op_type, dtype in itertools.product(op_types, dtypes):
                kernels.setdefault(op_type, {})[_DTYPES.get(dtype)] = Kernel(f"{op_type}/{kernel}", first)
    return kernels
