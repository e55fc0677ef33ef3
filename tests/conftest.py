import os

import pytest
from hypothesis import settings
from servers import ftp_server, web_server

import paddleio
from paddleio import _core
from paddleio._bytes.remote import requests

# Or ONNX Runtime and OpenVINO report to their makers, and S3 clients look for a cloud's metadata service.
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true", AWS_EC2_METADATA_DISABLED="true")
os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")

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


@pytest.fixture
def server(tmp_path):
    with web_server(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def bucket():
    import fsspec
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    endpoint = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    # With keys and a region given, botocore looks nowhere else for them.
    settings = {
        "key": "test",
        "secret": "test",
        "endpoint_url": endpoint,
        "client_kwargs": {"region_name": "eu-west-1"},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(fsspec.config.conf, "s3", settings)
        fsspec.filesystem("s3").mkdir("models")
        yield "s3://models"
    moto.stop()


@pytest.fixture
def ftp(tmp_path):
    with ftp_server(tmp_path) as url:
        yield url


@pytest.fixture
def waits(monkeypatch):
    """The pauses between the tries of a request, which are noted and not made."""
    monkeypatch.setattr(requests, "pause", (clock := []).append)
    return clock
