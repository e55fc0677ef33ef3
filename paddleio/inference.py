"""Stands in for `paddle.inference`, on ONNX Runtime. After `install()`, programs that import Paddle get this."""

from ._inference.build import get_trt_compile_version, get_trt_runtime_version, get_version
from ._inference.config import Config, InternalUtils, XpuConfig, convert_to_mixed_precision
from ._inference.enums import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from ._inference.installing import install
from ._inference.predictors import Predictor, PredictorPool, create_predictor
from ._inference.tensors import Tensor

__all__ = [
    "Config",
    "DataType",
    "InternalUtils",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "XpuConfig",
    "convert_to_mixed_precision",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
    "install",
]

if __name__ == "__main__":
    from ._inference.launching import main

    main()
