"""What the stand-in answers when it is asked which Paddle it is."""

from __future__ import annotations

import ctypes
import sys

from .._running.runtime import import_runtime

VERSION = "3.3.1"


def get_version() -> str:
    return f"version: {VERSION}\ncommit: paddleio\nbranch: paddleio\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version


def is_compiled_with_cuda() -> bool:
    return "CUDAExecutionProvider" in import_runtime().get_available_providers()


def device_count() -> int:
    """The GPUs that can be used. The toolkits choose one by themselves if there is any."""
    if not is_compiled_with_cuda():
        return 0
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def get_device() -> str:
    return "gpu:0" if device_count() else "cpu"
