"""Stands in for `paddlelite.lite`, on ONNX Runtime. Where Paddle-Lite aborts the process, this raises."""

from ._lite.configs import CxxConfig, MobileConfig
from ._lite.opt import Opt
from ._lite.places import CLPrecisionType, CLTuneMode, DataLayoutType, Place, PowerMode, PrecisionType, TargetType
from ._lite.predictors import CxxPredictor, LightPredictor, create_paddle_predictor
from ._lite.tensors import Tensor

__all__ = [
    "CLPrecisionType",
    "CLTuneMode",
    "CxxConfig",
    "CxxPredictor",
    "DataLayoutType",
    "LightPredictor",
    "MobileConfig",
    "Opt",
    "Place",
    "PowerMode",
    "PrecisionType",
    "TargetType",
    "Tensor",
    "create_paddle_predictor",
]
