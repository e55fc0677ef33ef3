"""Paddle-Lite's enums and places, and the device that a list of places comes to."""

from __future__ import annotations

import enum
import platform
from collections.abc import Sequence

from .._errors import UnsupportedError, warn
from .._running.session import providers_for


class _Enum(enum.Enum):
    """Like Lite's, a member converts to its number but does not equal it."""

    def __index__(self) -> int:
        return int(self.value)


class _IntEnum(_Enum):
    """One whose members do equal their numbers in Lite."""

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, int) and other == int(self))

    def __hash__(self) -> int:
        return hash(self._value_)


class TargetType(_Enum):
    Unk = 0
    Host = 1
    X86 = 2
    CUDA = 3
    ARM = 4
    OpenCL = 5
    Any = 6
    FPGA = 7
    NPU = 8
    XPU = 9
    BM = 10
    MLU = 11
    RKNPU = 12
    APU = 13
    HUAWEI_ASCEND_NPU = 14
    IMAGINATION_NNA = 15
    INTEL_FPGA = 16
    Metal = 17
    NNAdapter = 18


class PrecisionType(_Enum):
    Unk = 0
    FP32 = 1
    INT8 = 2
    INT32 = 3
    Any = 4
    FP16 = 5
    BOOL = 6
    INT64 = 7
    INT16 = 8
    UINT8 = 9
    FP64 = 10


class DataLayoutType(_Enum):
    Unk = 0
    NCHW = 1
    Any = 2
    NHWC = 3
    ImageDefault = 4
    ImageFolder = 5
    ImageNW = 6
    MetalTexture2DArray = 7
    MetalTexture2D = 8


class PowerMode(_IntEnum):
    LITE_POWER_HIGH = 0
    LITE_POWER_LOW = 1
    LITE_POWER_FULL = 2
    LITE_POWER_NO_BIND = 3
    LITE_POWER_RAND_HIGH = 4
    LITE_POWER_RAND_LOW = 5


class CLTuneMode(_IntEnum):
    CL_TUNE_NONE = 0
    CL_TUNE_RAPID = 1
    CL_TUNE_NORMAL = 2
    CL_TUNE_EXHAUSTIVE = 3


class CLPrecisionType(_IntEnum):
    CL_PRECISION_AUTO = 0
    CL_PRECISION_FP32 = 1
    CL_PRECISION_FP16 = 2


class Place:
    """Where to compute. Only `target` and `device` have an effect. Lite spells the second keyword `percision`."""

    def __init__(
        self,
        target: TargetType,
        percision: PrecisionType = PrecisionType.FP32,
        layout: DataLayoutType = DataLayoutType.NCHW,
        device: int = 0,
        *,
        precision: PrecisionType | None = None,
    ) -> None:
        self.target = TargetType(target)
        self.precision = PrecisionType(precision or percision)
        self.layout = DataLayoutType(layout)
        self.device = device

    def is_valid(self) -> bool:
        return "Unk" not in (self.target.name, self.precision.name, self.layout.name)

    def __repr__(self) -> str:
        return f"Place({self.target}, {self.precision}, {self.layout}, {self.device})"


def native_target() -> TargetType:
    return TargetType.ARM if platform.machine().lower().startswith(("arm", "aarch")) else TargetType.X86


def _device_of(place: Place) -> str | None:
    if place.target is TargetType.CUDA:
        try:
            providers_for(device := f"cuda:{place.device}")
        except UnsupportedError:
            return None
        return device
    return "cpu" if place.target in (TargetType.Host, TargetType.Any, native_target()) else None


def choose_device(places: Sequence[Place]) -> str:
    """That of the first place that is available, else the CPU."""
    passed_over: dict[str, None] = {}
    device = None
    for place in places:
        if device := _device_of(place):
            break
        passed_over[place.target.name] = None
    if passed_over:
        warn(f"{' and '.join(passed_over)}: not available here, so the model runs on the {(device or 'cpu').upper()}")
    return device or "cpu"
