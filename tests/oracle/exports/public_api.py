"""One export for each function of Paddle 3's public API. tests/oracle/sweep.py runs them and counts the operators.

Each table gives a list of arguments, as Python source, and the functions that are called with it.
"""

import inspect

import building
import numpy as np
import paddle
from building import api, between, booleans, feed, flatten, floats, int32, int64, integers, normal

BOXES = [[0, 0, 4, 4], [1, 1, 5, 4], [2, 0, 6, 5]]
OPERANDS = {
    "x": lambda: floats(3, 4),
    "unit": lambda: between(0.1, 0.9, 3, 4),
    "n": lambda: integers(1, 9, 3, 4),
    "flags": lambda: booleans(3, 4),
    "signs": lambda: feed(np.sign(normal(3, 4))),
    "z": lambda: paddle.complex(floats(3, 4), floats(3, 4)),
    "vector": lambda: floats(4),
    "square": lambda: feed(np.cov(normal(4, 9)) + np.eye(4), "f4"),
    "line": lambda: floats(2, 4, 6),
    "image": lambda: floats(2, 4, 6, 6),
    "volume": lambda: floats(2, 4, 4, 4, 4),
    "index": lambda: int64(2, 0, 1),
    "places": lambda: integers(0, 3, 3, 4),
    "boxes": lambda: feed(BOXES, "f4"),
    "edges": lambda: int32(0, 1, 2, 0),
}

PADDLE = {
    "x": """abs amax amin angle argmax argmin argsort argwhere asinh assign atan atleast_1d atleast_2d atleast_3d ceil
        clone conj cos cosh count_nonzero cummax cummin cumsum deg2rad diag diag_embed diagflat diagonal diff empty_like
        erf exp expm1 flatten floor frac frexp histogram histogram_bin_edges histogramdd i0 i0e i1 i1e is_empty isfinite
        isinf isnan isneginf isposinf isreal logcumsumexp logsumexp matrix_transpose max mean median min mode msort
        nan_to_num nanmean nanmedian nansum neg negative nonzero numel ones_like pdist positive prod rad2deg rand_like
        randn_like rank ravel reciprocal rot90 round sgn shape sign signbit sin sinc sinh softmax sort square squeeze
        stanh std sum t tan tanh trace tril triu trunc unbind unstack var zeros_like""",
    "unit": """acos asin atanh bernoulli digamma erfinv gammaln lgamma log log10 log1p log2 logit multinomial poisson
        rsqrt sqrt standard_gamma""",
    "unit + 1": "acosh",
    "n": "bitwise_invert bitwise_not unique unique_consecutive",
    "flags": "all any logical_not",
    "z": "as_real imag real view_as_real",
    "floats(3, 2)": "as_complex view_as_complex",
    "vector": "combinations vander",
    "index": "bincount",
    "floats(1)": "increment",
    "x, x": """add allclose atan2 cdist complex copysign dist dot eq equal equal_all expand_as fmax fmin ge greater
        greater_equal greater_than gt heaviside hypot inner isclose kron le less less_equal less_than logaddexp lt
        maximum minimum mul multiply ne nextafter not_equal sub subtract tensordot vecdot view_as""",
    "unit, unit": "div divide gammainc gammaincc polar pow true_divide",
    "n, n": """bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor floor_divide floor_mod gcd isin
        lcm mod remainder""",
    "flags, flags": "logical_and logical_or logical_xor",
    "x, n": "ldexp",
    "vector, vector": "ger meshgrid outer",
    "x, square": "matmul mm",
    "x, vector": "mv reduce_as",
    "line, floats(2, 6, 3)": "bmm",
    "floats(2, 3), floats(2, 3)": "cross",
    "square, vector": "diagonal_scatter",
    "x, x, square": "addmm",
    "floats(2, 4, 3), line, floats(2, 6, 3)": "baddbmm",
    "[x, x]": """add_n block_diag broadcast_tensors cat column_stack concat concatenate dstack hstack row_stack stack
        vstack""",
    "[vector, vector]": "cartesian_prod",
    "x, -0.5, 0.5": "clamp clip",
    "x, 1": "cumprod flip reverse roll unsqueeze",
    "x, 2": "full_like kthvalue repeat_interleave scale topk",
    "unit + 2, 2": "multigammaln polygamma",
    "line, 2": "chunk dsplit hsplit split tensor_split vsplit",
    "x, 0.3": "nanquantile quantile",
    "x, [2, 3, 4]": "broadcast_to expand",
    "x, [2, 6]": "reshape view",
    "x, [2, 2]": "crop tile",
    "x, [1, 0]": "permute transpose",
    "x, 1, 0": "moveaxis swapaxes swapdims",
    "x, 'int32'": "cast",
    "x, [2, 3], [4, 1]": "as_strided",
    "x, 1, 2, 1": "narrow unfold",
    "x, 1, [2, 2]": "unflatten",
    "x, 2.0, 1, 1.0": "renorm",
    "x, [1], [1], [3]": "slice",
    "x, [1], [0], [4], [2]": "strided_slice",
    "x, floats(3, 2), [1], [0], [4], [2]": "slice_scatter",
    "x, vector, 0, 1": "select_scatter",
    "x, index": "gather index_select take",
    "x, integers(0, 3, 3, 2)": "gather_nd index_sample",
    "x, places, 0": "take_along_axis take_along_dim",
    "x, places, x, 0": "put_along_axis",
    "x, 0, places, x": "scatter_add",
    "x, 0, places, x, 'sum'": "scatter_reduce",
    "x, index, x": "scatter",
    "x, index.unsqueeze(1), x": "scatter_nd_add",
    "index.unsqueeze(1), x, [3, 4]": "scatter_nd",
    "x, index, 0, x": "index_add",
    "x, index, 0, 1.5": "index_fill",
    "x, (index,), x": "index_put",
    "x, flags": "masked_select",
    "x, flags, 1.5": "masked_fill",
    "x, flags, x": "masked_scatter",
    "flags, x, x": "where",
    "x, x, 0.3": "lerp",
    "[x, x, x], edges[:3].unsqueeze(1)": "multiplex",
    "x, vector.sort()": "bucketize",
    "vector.sort(), x": "searchsorted",
    "x, None, 0.5": "cumulative_trapezoid trapezoid",
    "index.unsqueeze(1), 4, 2, 0": "shard_index",
    "'ij,kj->ik', x, x": "einsum",
    "n, unit": "binomial",
    "x, 0, 5": "randint_like",
    "x, unit": "log_normal normal",
    "[2, 3]": "empty ones rand randn standard_normal uniform zeros",
    "[2, 3], 1.5": "full",
    "0, 5, [3]": "randint",
    "4": "arange eye randperm",
    "0, 4": "range",
    "3, 4": "tril_indices triu_indices",
    "0, 2, 5": "linspace logspace",
    "[1.5, 2]": "as_tensor asarray to_tensor",
}
FUNCTIONAL = {
    "x": """celu elu gelu glu gumbel_softmax hardshrink hardsigmoid hardswish hardtanh label_smooth leaky_relu
        log_sigmoid log_softmax mish normalize relu relu6 selu sigmoid silu softmax softplus softshrink softsign swiglu
        swish tanh tanhshrink thresholded_relu""",
    "x, training=False": "alpha_dropout dropout dropout1d feature_alpha_dropout rrelu",
    "image, training=False": "dropout2d",
    "volume, training=False": "dropout3d",
    "image": "instance_norm",
    "line, 2": "adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d max_pool1d",
    "image, 2": """adaptive_avg_pool2d adaptive_max_pool2d avg_pool2d channel_shuffle group_norm max_pool2d maxout
        pixel_shuffle pixel_unshuffle temporal_shift unfold""",
    "image, 3": "local_response_norm",
    "volume, 2": "adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d max_pool3d",
    "image, 4, random_u=0.3": "fractional_max_pool2d",
    "volume, 3, random_u=0.3": "fractional_max_pool3d",
    "line, 2, 2": "lp_pool1d",
    "image, 2, 2": "lp_pool2d",
    "*F.max_pool1d(line, 2, return_mask=True), 2": "max_unpool1d",
    "*F.max_pool2d(image, 2, return_mask=True), 2": "max_unpool2d",
    "*F.max_pool3d(volume, 2, return_mask=True), 2": "max_unpool3d",
    "line, weight(4, 4, 2)": "conv1d conv1d_transpose",
    "image, weight(4, 4, 2, 2)": "conv2d conv2d_transpose",
    "volume, weight(4, 4, 2, 2, 2)": "conv3d conv3d_transpose",
    "x, weight(4, 2), weight(2)": "linear",
    "places, weight(3, 2)": "embedding",
    "image, weight(4)": "prelu",
    "image, vector, vector.abs(), vector, vector": "batch_norm",
    "x, [4], vector": "layer_norm rms_norm",
    "x, x, weight(2, 4, 4)": "bilinear",
    "image, [3, 4], mode='bilinear', antialias=True": "interpolate",
    "image, [3, 4]": "upsample",
    "image, [1, 0, 2, 1]": "pad zeropad2d",
    "line, [3, 4], 2": "fold",
    "floats(2, 2, 3), [2, 1, 3, 3]": "affine_grid",
    "image, floats(2, 3, 3, 2)": "grid_sample",
    "index, 4": "one_hot sequence_mask",
    "integers(0, 9, 3, 2, 2), integers(0, 2, 3, 2, 2)": "gather_tree",
    "image, image, image, training=False": "scaled_dot_product_attention",
    "x, x": """cosine_similarity l1_loss mse_loss pairwise_distance smooth_l1_loss square_error_cost""",
    "x, unit": """binary_cross_entropy_with_logits kl_div multi_label_soft_margin_loss poisson_nll_loss
        sigmoid_focal_loss""",
    "unit, unit": "binary_cross_entropy",
    "between(0.1, 0.9, 3, 1), between(0, 1, 3, 1)": "log_loss",
    "x, index": "cross_entropy multi_margin_loss nll_loss",
    "unit, index.unsqueeze(1)": "dice_loss margin_cross_entropy softmax_with_cross_entropy",
    "x, signs": "hinge_embedding_loss soft_margin_loss",
    "x, places": "multi_label_margin_loss",
    "x, x, signs": "margin_ranking_loss",
    "x, x, signs[:, 0]": "cosine_embedding_loss",
    "x, x, unit": "gaussian_nll_loss",
    "x, x, x": "triplet_margin_loss triplet_margin_with_distance_loss",
    "x, x, floats(3)": "npair_loss",
    "x, index, 5, weight(4, 4)": "hsigmoid_loss",
    "x, index, weight(4, 3), [[weight(4, 2), weight(2, 2)]], [2, 4]": "adaptive_log_softmax_with_loss",
    "floats(5, 2, 4), integers(1, 4, 2, 2, dtype='int32'), int64(5, 4), int64(2, 1)": "ctc_loss",
    "floats(2, 4, 3, 5), integers(1, 4, 2, 2, dtype='int32'), int32(4, 3), int32(2, 1)": "rnnt_loss",
    "index, 9, 4": "class_center_sample",
}
LINALG = {
    "square": """cholesky cholesky_inverse cond corrcoef cov det eig eigh eigvals eigvalsh inv lu matrix_exp matrix_norm
        matrix_rank norm pinv qr slogdet svd svdvals vector_norm""",
    "square, 2": "matrix_power pca_lowrank svd_lowrank",
    "square, square": "cholesky_solve lstsq solve triangular_solve",
    "[x, square, square]": "multi_dot",
    "square, vector": "householder_product",
    "square, vector, square": "ormqr",
    "square, int32(2, 2, 4, 4)": "lu_unpack",
    "square, square, int32(2, 2, 4, 4)": "lu_solve",
}
FFT = {
    "z": "fft fft2 fftn hfft hfft2 hfftn ifft ifft2 ifftn irfft irfft2 irfftn",
    "x": "fftshift ifftshift ihfft ihfft2 ihfftn rfft rfft2 rfftn",
    "6": "fftfreq rfftfreq",
}
SIGNAL = {"floats(2, 32), 8": "stft", "z, 4": "istft"}
GEOMETRIC = {
    "x, int32(0, 0, 1)": "segment_max segment_mean segment_min segment_sum",
    "x, edges, edges.flip(0)": "send_u_recv",
    "x, square, edges, edges.flip(0)": "send_ue_recv",
    "x, x, edges, edges.flip(0)": "send_uv",
    "index, int64(8, 9, 0, 4), int32(1, 2, 1)": "reindex_graph",
    "index, [int64(8, 9, 0, 4)], [int32(1, 2, 1)]": "reindex_heter_graph",
    "int64(1, 2, 0, 1), int64(0, 2, 3, 4), index, 1": "sample_neighbors",
    "int64(1, 2, 0, 1), int64(0, 2, 3, 4), vector.abs(), index, 1": "weighted_sample_neighbors",
}
VISION = {
    "boxes, unit, boxes": "box_coder",
    "image, floats(2, 8, 5, 5), weight(3, 4, 2, 2)": "deform_conv2d",
    "boxes * 50, 2, 4, 4, 224, rois_num=int32(3)": "distribute_fpn_proposals",
    "floats(1, 1, 3, 1), floats(1, 4, 3, 1), feed([[9, 9]], 'f4'), boxes, unit, return_rois_num=True": (
        "generate_proposals"
    ),
    "boxes.unsqueeze(0), between(0, 1, 1, 2, 3), 0.1, 0.1, 5, 5": "matrix_nms",
    "boxes": "nms",
    "image, image, [2.0]": "prior_box",
    "floats(2, 8, 6, 6), boxes, int32(2, 1), 2": "psroi_pool roi_align roi_pool",
    "floats(1, 6, 2, 2), feed([[64, 64]], 'i4'), [9, 9], 1, 0.1, 32": "yolo_box",
    "floats(1, 6, 2, 2), between(0.2, 0.5, 1, 2, 4), feed([[0, 0]], 'i4'), [9, 9], [0], 1, 0.7, 32": "yolo_loss",
}
TEXT = {"floats(3, 5, 4), square, int64(5, 2, 3)": "viterbi_decode"}
TABLES = {
    paddle: PADDLE,
    paddle.nn.functional: FUNCTIONAL,
    paddle.linalg: LINALG,
    paddle.fft: FFT,
    paddle.signal: SIGNAL,
    paddle.geometric: GEOMETRIC,
    paddle.vision.ops: VISION,
    paddle.text: TEXT,
}

NOT_EXPORTED = {
    "they compute no tensor": """autocast batch broadcast_shape broadcast_shapes check_shape create_parameter
        disable_compat disable_signal_handler disable_static enable_compat enable_static finfo flops from_dlpack
        from_numpy get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype get_cuda_rng_state
        get_default_dtype get_flags get_rng_state grad iinfo in_dynamic_mode is_autocast_enabled is_complex
        is_floating_point is_grad_enabled is_integer is_tensor load manual_seed save seed set_cuda_rng_state
        set_default_dtype set_flags set_printoptions set_rng_state summary to_dlpack tolist read_file""",
    "they need a GPU": """decode_jpeg flash_attention_v3_varlen flash_attn_qkvpacked flash_attn_varlen_qkvpacked
        flashmask_attention fp8_fp8_half_gemm_fused moe_permute moe_unpermute sparse_attention""",
}


class Operands(dict):
    """Each mention of an operand is a new input."""

    def __missing__(self, name):
        return OPERANDS[name]()


def case(function, arguments):
    def build():
        names = {"function": function, "F": paddle.nn.functional, **vars(building)}
        results = flatten(eval(f"function({arguments})", names, Operands()))
        return [result for result in results if isinstance(result, paddle.pir.Value)]

    return build


def functions_without_a_call():
    """Other names of a function that has one, and in-place variants, need none."""
    called = [getattr(module, name) for module, table in TABLES.items() for name in " ".join(table.values()).split()]
    named = " ".join([*NOT_EXPORTED.values(), *(names for table in TABLES.values() for names in table.values())])
    public = ((name, getattr(module, name, None)) for module in TABLES for name in module.__all__)
    return [
        name
        for name, function in public
        if inspect.isroutine(function) and function not in called and name not in named.split() and name[-1] != "_"
    ]


assert not functions_without_a_call(), functions_without_a_call()
for module, table in TABLES.items():
    for arguments, names in table.items():
        for name in names.split():
            api("3.3")(case(getattr(module, name), arguments), f"{module.__name__}.{name}")
