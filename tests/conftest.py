import os

import pytest
from hypothesis import settings

import paddleio
from paddleio import _core

# Or ONNX Runtime and OpenVINO report to their makers, and S3 clients look for a cloud's metadata service.
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true", AWS_EC2_METADATA_DISABLED="true")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(params=_core.SIMD_LEVELS)
def simd_level(request):
    """Runs a test once for each instruction set that this CPU has."""
    before = paddleio.get_simd_level()
    paddleio.set_simd_level(request.param)
    yield request.param
    paddleio.set_simd_level(before)


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def threads(request):
    paddleio.set_num_threads(request.param)
    yield request.param
    paddleio.set_num_threads(None)
