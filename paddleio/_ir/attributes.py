"""The attributes that any operator may have and that have no bearing on its result, and those that only seem so."""

from .graph import Op
from .schema import Unused

KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"  # Paddle-Lite's
BEYOND_PADDLE = "beyond_paddle"  # the note of an operator whose obstacle Paddle would not understand either
NEVER_EMPTY = "never_empty"  # the note of a target that has no use for a lowering's care of tensors that turn out empty
MOST_ROUNDS = "most_rounds"  # the note of a loop that stops after so many, whatever its condition says

_NAMES = {
    Unused.BOOKKEEPING: "op_role op_role_var op_namescope op_device op_callstack struct_name persistable name",
    # Paddle sets `is_test` whenever it saves a protobuf program for inference, and its predictor sets it again.
    Unused.TRAINING: "stop_gradient is_test",
    Unused.DEVICE: f"""{KERNEL_ATTRIBUTE} use_cudnn use_gpudnn use_mkldnn use_onednn use_quantizer use_addto
        mkldnn_data_type onednn_data_type force_cpu place place_type force_fp32_output exhaustive_search
        workspace_size_MB x_data_format y_data_format skip_eager_deletion_vars @ENABLE_CACHE_RUNTIME_CONTEXT@
        @ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@ fuse_brelu_threshold""",
    Unused.CALIBRATION: """with_quant_attr skip_quant out_threshold quantization_type quantize_weight_bits bit_length
        weight_bits activation_bits activation_quantize_type weight_quantize_type support_int8 enable_int8""",
}
UNUSED = {name: reason for reason, names in _NAMES.items() for name in names.split()}
_CALIBRATED_ENDINGS = ("_quant_scale", "_fp16", "0_threshold", "1_threshold", "0_scale", "1_scale")
# Only oneDNN's kernels act on these.
_ONEDNN_FUSIONS = frozenset(
    """fuse_activation fuse_alpha fuse_beta fuse_brelu fuse_relu fuse_residual_connection fuse_with_relu
    fused_reshape_Out fused_reshape_X fused_reshape_Y fused_transpose_Out fused_transpose_X fused_transpose_Y""".split()
)
_ONEDNN_SCALES = frozenset(
    "Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x Scale_y scale_x scale_y scale_out".split()
)


def is_in_onednn(op: Op) -> bool:
    return bool(op.attrs.get("use_mkldnn") or op.attrs.get("use_onednn"))


def is_harmless(op: Op, name: str) -> bool:
    if name in _ONEDNN_FUSIONS:
        return not (op.attrs[name] and is_in_onednn(op))
    if name in _ONEDNN_SCALES:
        return op.attrs[name] in (1, [1], []) or not is_in_onednn(op)
    return name in UNUSED or name.endswith(_CALIBRATED_ENDINGS)
