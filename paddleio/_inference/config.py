"""What a predictor is made from. A setting is honoured, or accepted if it only tunes Paddle, or refused."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from .._bytes.sources import PathLike, Source
from .._errors import FormatError, UnsupportedError, warn
from .._lite.configs import buffer_of
from .build import is_compiled_with_cuda
from .enums import PrecisionType

_PRECISION = "models run in their own precision; paddleio.convert has dtype='float16' and quantize='int8'"
_DEVICE = "models run on the CPU or on CUDA; paddleio.convert writes ONNX for other devices"
_INNARDS = "it belongs to a part of Paddle that is not here"


def _ignore(*_: object, **__: object) -> None:
    """Tunes a part of Paddle that is not used here, so it has no effect."""


def _refusal(what: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"paddleio.inference cannot honour {what}: {reason}")


def _refuses(what: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise _refusal(what, reason)

    return refuse


def _require_float32(precision: PrecisionType) -> None:
    if precision != PrecisionType.Float32:
        raise _refusal(str(PrecisionType(precision)), _PRECISION)


def _gets(setting: str, default: object = False) -> Callable[[Config], Any]:
    return lambda self: self._settings.get(setting, default)


def _sets(setting: str, value: bool = True) -> Callable[..., None]:
    """Its arguments only tune Paddle."""
    return lambda self, *_, **__: self._settings.update({setting: value})


def _switches(setting: str) -> Callable[..., None]:
    return lambda self, x=True: self._settings.update({setting: bool(x)})


class _PassBuilder:
    """None of Paddle's passes runs here, so its list stays empty."""

    def all_passes(self) -> list[str]:
        return []

    def debug_string(self) -> str:
        return ""

    analysis_passes = all_passes
    append_analysis_pass = append_pass = delete_pass = insert_pass = set_passes = turn_on_debug = _ignore


class Config:
    """`Config(program, params)`, `Config(folder)`, `Config(folder, prefix)` or a copy of another."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: Config | PathLike | None = None, params: PathLike | None = None, /) -> None:
        self._settings: dict[str, Any] = dict(model._settings) if isinstance(model, Config) else {}
        if model is not None and not isinstance(model, Config):
            self.set_model(model, params)

    def _sources(self) -> tuple[Source, Source | None]:
        """The arguments of `open`. As in Paddle, a folder's program comes before a named one."""
        buffers: tuple[bytes, bytes | None] | None = self._settings.get("buffers")
        if not (buffers or self.model_dir() or self.prog_file()):
            raise FormatError("the Config names no model; give it the program and its weights, or call set_model")
        return buffers or (self.model_dir() or self.prog_file(), self.params_file() or None)

    def _cache_folder(self) -> str | None:
        return self._settings.get("optim_cache_dir") or None

    def set_model(self, model: PathLike, params: PathLike | None = None, /) -> None:
        if params is None:
            self._settings["model_dir"] = os.fsdecode(model)
            return
        if os.path.isdir(model):
            prefix = os.path.join(os.fsdecode(model), os.fsdecode(params))
            model = prefix + (".json" if os.path.exists(prefix + ".json") else ".pdmodel")
            params = prefix + ".pdiparams"
        self.set_prog_file(model)
        self.set_params_file(params)

    def set_prog_file(self, path: PathLike) -> None:
        self._settings["prog_file"] = os.fsdecode(path)

    def set_params_file(self, path: PathLike) -> None:
        self._settings["params_file"] = os.fsdecode(path)

    def set_model_buffer(self, program: bytes, program_size: int, params: bytes, params_size: int) -> None:
        self._settings["buffers"] = buffer_of(program, program_size), buffer_of(params, params_size) or None

    def model_from_memory(self) -> bool:
        return "buffers" in self._settings

    def set_optim_cache_dir(self, folder: PathLike) -> None:
        """The prepared model is kept there for later starts."""
        self._settings["optim_cache_dir"] = os.fsdecode(folder)

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """One by default, as in Paddle. No more are used than `paddleio.get_num_threads()`."""
        self._settings["cpu_math_thread"] = operator.index(threads)

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: PrecisionType = PrecisionType.Float32
    ) -> None:
        """Without CUDA the model stays on the CPU, as in a Paddle that was built without it."""
        _require_float32(precision_mode)
        if is_compiled_with_cuda():
            self._settings.update(use_gpu=True, gpu_device_id=device_id, memory_pool=memory_pool_init_size_mb)
        else:
            warn("the model will run on the CPU; for a GPU, pip install onnxruntime-gpu in place of onnxruntime")

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: PrecisionType = PrecisionType.Float32,
        use_static: bool = False,
        use_calib_mode: bool = True,
        use_cuda_graph: bool = False,
    ) -> None:
        _require_float32(precision_mode)

    def enable_openvino_engine(self, inference_precision: PrecisionType = PrecisionType.Float32) -> None:
        _require_float32(inference_precision)
        self._settings["use_openvino"] = True

    def enable_lite_engine(self, precision_mode: PrecisionType = PrecisionType.Float32, *_: Any, **__: Any) -> None:
        _require_float32(precision_mode)

    def exp_specify_tensorrt_subgraph_precision(
        self, float16: Iterable[str], int8: Iterable[str], bfloat16: Iterable[str], /
    ) -> None:
        if [*float16, *int8, *bfloat16]:
            raise _refusal("subgraphs in lower precision", _PRECISION)

    def enable_low_precision_io(self, x: bool = True) -> None:
        if x:
            raise _refusal("inputs and outputs in lower precision", _PRECISION)

    def collect_shape_range_info(self, path: PathLike) -> None:
        """No file is written: only TensorRT would read it."""
        self._settings.update(collect_shape_range_info=True, shape_range_info_path=os.fsdecode(path))

    def set_tensorrt_optimization_level(self, level: int) -> None:
        self._settings["tensorrt_optimization_level"] = level

    def pass_builder(self) -> _PassBuilder:
        return _PassBuilder()

    def summary(self) -> str:
        rows = (f"{name}: {value}" for name, value in self._settings.items() if name != "buffers")
        return "\n".join(("paddleio.inference, on ONNX Runtime", *rows))

    model_dir, prog_file, params_file = _gets("model_dir", ""), _gets("prog_file", ""), _gets("params_file", "")
    cpu_math_library_num_threads = _gets("cpu_math_thread", 1)
    use_gpu, disable_gpu, gpu_device_id = _gets("use_gpu"), _sets("use_gpu", False), _gets("gpu_device_id", 0)
    ir_optim, switch_ir_optim = _gets("ir_optim", True), _switches("ir_optim")

    # These only tune Paddle, and are remembered for their getters.
    enable_mkldnn = enable_onednn = _sets("enable_mkldnn")
    disable_mkldnn = disable_onednn = _sets("enable_mkldnn", False)
    mkldnn_enabled = onednn_enabled = _gets("enable_mkldnn", True)
    glog_info_disabled, disable_glog_info = _gets("disable_glog_info"), _sets("disable_glog_info")
    new_ir_enabled, enable_new_ir = _gets("new_ir"), _switches("new_ir")
    specify_input_name, switch_specify_input_names = _gets("specify_input_name"), _switches("specify_input_name")
    shape_range_info_collected = _gets("collect_shape_range_info")
    shape_range_info_path = _gets("shape_range_info_path", "")
    openvino_engine_enabled = _gets("use_openvino")
    memory_pool_init_size_mb = _gets("memory_pool", 100)
    tensorrt_optimization_level = _gets("tensorrt_optimization_level", 3)

    # These only tune Paddle too, or engines that its build for CPUs also lacks.
    delete_pass = enable_custom_passes = set_optimization_level = switch_ir_debug = enable_profile = _ignore
    enable_memory_optim = enable_new_executor = enable_cinn = switch_use_feed_fetch_ops = _ignore
    enable_save_optim_model = use_optimized_model = exp_enable_use_cutlass = exp_sparse_conv_using_buffer = _ignore
    set_mkldnn_cache_capacity = set_mkldnn_op = disable_mkldnn_fc_passes = _ignore
    set_onednn_cache_capacity = set_onednn_op = disable_onednn_fc_passes = _ignore
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _ignore
    set_trt_dynamic_shape_info = enable_tuned_tensorrt_dynamic_shape = mark_trt_engine_outputs = _ignore
    enable_tensorrt_dla = enable_tensorrt_explicit_quantization = enable_tensorrt_inspector = _ignore
    enable_tensorrt_memory_optim = enable_tensorrt_varseqlen = _ignore
    exp_disable_tensorrt_dynamic_shape_ops = exp_disable_tensorrt_ops = exp_disable_tensorrt_subgraph = _ignore
    # These matter only together with a setting that is refused.
    exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = _ignore
    set_bfloat16_op = set_xpu_device_id = set_ipu_config = set_ipu_custom_info = _ignore

    use_xpu = use_opencl = onnxruntime_enabled = lite_engine_enabled = use_feed_fetch_ops_enabled = _gets("never")
    mkldnn_int8_enabled = onednn_int8_enabled = tensorrt_engine_enabled = tensorrt_dla_enabled = _gets("never")
    tensorrt_dynamic_shape_enabled = tuned_tensorrt_dynamic_shape = trt_allow_build_at_runtime = _gets("never")
    tensorrt_explicit_quantization_enabled = tensorrt_inspector_enabled = tensorrt_varseqlen_enabled = _gets("never")
    tensorrt_precision_mode = _gets("never", PrecisionType.Float32)
    xpu_device_id, fraction_of_gpu_memory_for_pool = _gets("never", 0), _gets("never", 0.0)

    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = _refuses("oneDNN's bfloat16", _PRECISION)
    enable_mkldnn_int8 = enable_onednn_int8 = _refuses("oneDNN's int8", _PRECISION)
    enable_quantizer = quantizer_config = _refuses("oneDNN's quantiser", _PRECISION)
    enable_xpu = set_xpu_config = xpu_config = _refuses("an XPU", _DEVICE)
    enable_ipu = load_ipu_config = _refuses("an IPU", _DEVICE)
    enable_custom_device = enable_dlnne = enable_opencl = nnadapter = _refuses("this device", _DEVICE)
    dist_config = set_dist_config = _refuses("distributed inference", _INNARDS)
    to_native_config = _refuses("a NativeConfig", _INNARDS)


class XpuConfig:
    """Only an XPU would read its attributes."""


class InternalUtils:
    disable_tensorrt_half_ops = set_transformer_maskid = set_transformer_posid = staticmethod(_ignore)


convert_to_mixed_precision = _refuses("convert_to_mixed_precision", _PRECISION)
