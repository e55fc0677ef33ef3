"""The paths that only many small tensors take, or a large file that is not in the page cache."""

import os

import numpy as np
import pytest
from cases import digests

import paddleio
from paddleio._model import contents_of


def random_tensors(sizes):
    random = np.random.default_rng(0)
    return {f"w{number:04}": random.random(size, "f4") for number, size in enumerate(sizes)}


def test_small_arrays_that_lie_together_are_each_the_callers_own(tmp_path):
    tensors = random_tensors([0, 1, 3, 1000, 16384, 16385] * 100)
    paddleio.save(path := tmp_path / "m.safetensors", tensors, durable=False)
    handler = np._core.multiarray.get_handler_name
    usual, arrays = handler(), paddleio.load(path)
    assert handler() == usual == handler(arrays["w0005"]) != handler(arrays["w0004"])
    assert digests(arrays) == digests(tensors)
    assert all(array.flags.owndata and not array.ctypes.data % 16 for array in arrays.values())
    for name in list(arrays)[::5]:
        for array in (arrays[name], tensors[name]):
            array.resize(20_000, refcheck=False)
    for name in list(arrays)[1::7]:
        del arrays[name], tensors[name]
    paddleio.load(path, dtype="float16")
    assert digests(arrays) == digests(tensors)


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="the file cannot be evicted")
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_file_that_is_not_in_the_page_cache(tmp_path, dtype):
    tensors = random_tensors([5, 3_000_001, 0, 70_000, 9, 1_500_000])
    paddleio.save(path := tmp_path / "m.safetensors", tensors)
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    expected = {name: array.astype(dtype) for name, array in tensors.items()}
    assert digests(paddleio.load(path, dtype=dtype)) == digests(expected)


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="the system takes no hints")
@pytest.mark.parametrize("file", ["m.pdiparams", "m.pdparams"])
def test_only_a_whole_load_asks_for_headers_ahead(tmp_path, monkeypatch, file):
    tensors = random_tensors([100_000, 40_000, 7, 200_000] * 30)
    paddleio.save(path := tmp_path / file, tensors, durable=False)
    asked = []
    monkeypatch.setattr(os, "posix_fadvise", lambda _, offset, size, advice: asked.append(range(offset, offset + size)))
    with paddleio.open(path) as model:
        paddleio.load(path, names=list(model)[:1])
        starts = [contents_of(model).index[name].offset for name in model if model.info(name).nbytes > 1000]
    assert not asked
    assert list(digests(paddleio.load(path)).values()) == list(digests(tensors).values())
    assert all(any(start in pages for pages in asked) for start in starts[30:])
    assert len(asked) < len(starts) + 16
