import os
import pickle
import shutil
import threading
import urllib.parse

import fsspec
import numpy as np
import pytest
from cases import Case, digests

import paddleio

CONVNET, SEPARATE = Case("paddle/v2_convnet"), Case("paddle/v1_names_separate")


def sparse_combined_file(path, count, size):
    header = paddleio.dumps(np.zeros(size, "u1"))[:-size]
    with path.open("wb") as file:
        for number in range(count):
            file.write(header)
            file.seek(size - 1, os.SEEK_CUR)
            file.write(bytes([number]))


@pytest.mark.parametrize("name", ["v2_convnet", "v1_names_separate", "v2_sharded_index", "v3_distcp_2rank"])
def test_folders_over_http(tmp_path, server, name):
    case = Case(f"paddle/{name}")
    case.copy_to(tmp_path / "模型")
    assert digests(paddleio.load(f"{server.url}/{urllib.parse.quote('模型')}")) == case.tensors


def test_a_server_without_listings(tmp_path, server):
    CONVNET.copy_to(tmp_path)
    server.lists_folders = False
    for name in ("inference.pdmodel", "inference.pdiparams", "inference"):
        assert digests(paddleio.load(f"{server.url}/{name}")) == CONVNET.tensors
    with pytest.raises(FileNotFoundError) as info:
        paddleio.open(f"{server.url}/nothing?signature=secret")
    assert "secret" not in str(info.value)


def test_an_archive_over_http(tmp_path, server):
    shutil.make_archive(tmp_path / "model", "tar", CONVNET.folder)
    assert digests(paddleio.load(f"{server.url}/model.tar")) == CONVNET.tensors


def test_one_tensor_of_a_gibibyte_moves_under_one_percent_of_the_rest(tmp_path, server):
    sparse_combined_file(tmp_path / "w", 256, 4 << 20)
    (array,) = paddleio.load(f"{server.url}/w", names=["77"]).values()
    assert array[-1] == 77
    assert server.sent - array.nbytes < 0.01 * 255 * array.nbytes


def test_reads_are_merged_and_parallel(tmp_path, server):
    sparse_combined_file(tmp_path / "w", 40, 1 << 20)
    paddleio.open(f"{server.url}/w").close()
    for_the_index, server.wants_company = server.requests, threading.Barrier(2)
    assert [array[-1] for array in paddleio.load(f"{server.url}/w").values()] == list(range(40))
    assert server.requests - 2 * for_the_index < 20 and server.had_company


def test_a_server_that_ignores_ranges_is_asked_once(tmp_path, server):
    sparse_combined_file(tmp_path / "w", 40, 1 << 20)
    server.honours_ranges = False
    assert [array[-1] for array in paddleio.load(f"{server.url}/w").values()] == list(range(40))
    assert server.requests == 1


def test_dropped_connections(tmp_path, server):
    CONVNET.copy_to(tmp_path)
    server.drops = lambda request: request % 3 == 1
    assert digests(paddleio.load(f"{server.url}/inference.pdmodel")) == CONVNET.tensors
    server.drops = lambda request: True
    with pytest.raises(OSError, match=r"inference\.pdmodel"):
        paddleio.open(f"{server.url}/inference.pdmodel")


@pytest.mark.parametrize("name", ["w.pdiparams", "w.safetensors", "w.pdparams", "separate/"])
def test_writing_to_s3(bucket, name):
    url = f"{bucket}/written/{name}"
    paddleio.save(url, paddleio.load(SEPARATE.folder))
    assert sorted(digests(paddleio.load(url)).values()) == sorted(SEPARATE.tensors.values())
    assert not [path for path in fsspec.filesystem("s3").find(bucket) if path.endswith(".tmp")]


def test_converting_a_model_between_remote_places(tmp_path, server, bucket):
    CONVNET.copy_to(tmp_path)
    paddleio.convert(f"{server.url}/inference.pdmodel", f"{bucket}/converted/m.pdmodel")
    assert digests(paddleio.load(f"{bucket}/converted")) == CONVNET.tensors
    with pytest.raises(paddleio.UnsupportedError, match="web server cannot be written"):
        paddleio.save(f"{server.url}/w", {"w": np.ones(1)})


def test_a_failed_remote_save_keeps_the_old_file(bucket):
    def tensors():
        yield "w", np.zeros(1)
        raise RuntimeError

    paddleio.save(f"{bucket}/kept/w", {"w": np.ones(1)})
    with pytest.raises(RuntimeError):
        paddleio.save(f"{bucket}/kept/w", tensors())
    assert paddleio.load(f"{bucket}/kept/w")["0"].tolist() == [1]


@pytest.mark.parametrize("remote", [False, True])
def test_a_model_pickles_as_its_address_and_notices_a_change(tmp_path, request, monkeypatch, remote):
    monkeypatch.chdir(tmp_path)
    address = f"{request.getfixturevalue('bucket')}/pickled/w" if remote else "w"
    paddleio.save(address, {"w": np.ones(100_000)})
    if not remote:
        os.utime(address, (0, 0))
    with paddleio.open(address) as model:
        pickled = pickle.dumps(model)
    monkeypatch.chdir(tmp_path.parent)
    assert len(pickled) < 1000 and pickle.loads(pickled)["0"].sum() == 100_000
    paddleio.save(address if remote else tmp_path / "w", {"w": np.zeros(100_000)})
    with pytest.raises(paddleio.FormatError, match="changed since"):
        pickle.loads(pickled)


def test_a_model_in_memory_has_no_address():
    with pytest.raises(TypeError, match="from a path or a URL"):
        pickle.dumps(paddleio.open(paddleio.dumps(np.ones(1))))
