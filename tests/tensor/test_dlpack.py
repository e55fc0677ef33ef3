import numpy as np
import pytest

import paddleio


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_dlpack_tensor_is_written(tmp_path):
    array = np.arange(6, dtype="f4").reshape(2, 3).T
    assert paddleio.dumps(OnlyDLPack(array)) == paddleio.dumps(array)
    paddleio.save(tmp_path / "w.safetensors", {"w": OnlyDLPack(array)})
    assert np.array_equal(paddleio.load(tmp_path / "w.safetensors")["w"], array)


class OnGpu:
    def __init__(self, can_copy):
        self.can_copy = can_copy

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, dl_device=None, **_):
        if dl_device != (1, 0) or not self.can_copy:
            raise BufferError("it is on CUDA")
        return np.arange(3.0).__dlpack__()


def test_a_tensor_on_a_gpu_is_asked_for_a_copy():
    assert paddleio.dumps(OnGpu(True)) == paddleio.dumps(np.arange(3.0))
    with pytest.raises(paddleio.UnsupportedError, match="copy it to the CPU first"):
        paddleio.dumps(OnGpu(False))


def test_framework_and_device_are_checked():
    with pytest.raises(ValueError, match="give framework='torch'"):
        paddleio.load(b"", device="cuda")
    with pytest.raises(ValueError, match="'numpy' or 'torch'"):
        paddleio.load(b"", framework="jax")
