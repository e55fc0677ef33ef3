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


def test_framework_and_device_are_checked():
    with pytest.raises(ValueError, match="give framework='torch'"):
        paddleio.load(b"", device="cuda")
    with pytest.raises(ValueError, match="'numpy' or 'torch'"):
        paddleio.load(b"", framework="jax")
