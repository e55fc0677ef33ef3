"""`load(copy=False)`."""

import os
import pickle
import tarfile

import numpy as np
import pytest
from cases import digests

import paddleio

TENSORS = {
    "large": np.arange(1 << 16, dtype="f4").reshape(256, 256),
    "small": np.arange(4, dtype="f4"),
    "ids": np.arange(1 << 14),
}
SAVES = {
    "m.safetensors": {},
    "m.npz": {},
    "folder/": {"align": 64},
    "shards/m.safetensors": {"max_shard_size": 1 << 17},
}


def shared(arrays):
    return {name for name, array in arrays.items() if not array.flags.owndata}


@pytest.mark.parametrize("target", SAVES)
def test_writing_to_a_shared_array_changes_nothing_else(tmp_path, target):
    paddleio.save(f"{tmp_path}/{target}", TENSORS, **SAVES[target])
    source = tmp_path / target.partition("/")[0]
    first, second = (paddleio.load(source, copy=False) for _ in range(2))
    assert shared(first) == {"large", "ids"} and list(first) == list(paddleio.load(source))
    assert digests(first) == digests(TENSORS)
    for array in first.values():
        assert array.flags.aligned and array.flags.c_contiguous
        array[...] = -1
    assert digests(second) == digests(paddleio.load(source)) == digests(TENSORS)


def test_the_members_of_a_tar_file_are_shared(tmp_path):
    paddleio.save(f"{tmp_path}/m/", TENSORS, align=64)
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        archive.add(tmp_path / "m", "m")
    arrays = paddleio.load(tmp_path / "m.tar", copy=False)
    assert shared(arrays) == {"m/large", "m/ids"}
    assert digests(arrays) == digests({f"m/{name}": array for name, array in TENSORS.items()})


def test_what_is_converted_unaligned_or_in_memory_is_copied(tmp_path):
    paddleio.save(path := tmp_path / "m.safetensors", TENSORS)
    halves = paddleio.load(path, copy=False, dtype="float16", names=["ids"])
    assert list(halves) == ["ids"] and shared(halves) == {"ids"}
    paddleio.save(path, {"w": np.ones(1 << 16, "f4")})
    assert not shared(paddleio.load(path, copy=False, dtype="float16"))
    assert not shared(paddleio.load(bytearray(path.read_bytes()), copy=False))
    paddleio.save(path := tmp_path / "odd.pdiparams", {"0": np.ones(1 << 16, "f4")})
    assert os.path.getsize(path) % 4 and not shared(paddleio.load(path, copy=False))


def test_tied_weights_do_not_share_memory(tmp_path):
    weight = np.ones(1 << 16, "u1")
    (tmp_path / "m").write_bytes(pickle.dumps({"a": weight, "b": weight}))
    arrays = paddleio.load(tmp_path / "m", copy=False)
    arrays["a"][:] = 0
    assert shared(arrays) == {"a"} and arrays["b"].all()


@pytest.mark.skipif(os.name == "nt", reason="Windows replaces no mapped file")
def test_the_arrays_can_be_saved_over_their_file(tmp_path):
    paddleio.save(path := tmp_path / "m.safetensors", TENSORS)
    arrays = paddleio.load(path, copy=False)
    arrays["ids"][0] = 7
    paddleio.save(path, arrays)
    assert digests(paddleio.load(path)) == digests(arrays) != digests(TENSORS)
