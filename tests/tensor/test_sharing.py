"""`load(copy=False)`."""

import contextlib
import json
import mmap
import os
import pickle
import re
import shutil
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
from cases import DATA, cases, digests

import paddleio
from paddleio._tensor import sharing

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


def overwrite_each(arrays):
    """Fails if writing to one array shows in a later one."""
    before = digests(arrays)
    for name, array in arrays.items():
        assert array.flags.aligned and array.flags.c_contiguous and digests({name: array})[name] == before[name]
        array.reshape(-1).view("u1")[:] ^= 0xFF


@pytest.mark.filterwarnings("ignore::paddleio.PaddleIOWarning")
def test_every_format_gives_writable_arrays_that_never_change_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "LEAST_SHARED_BYTES", 1)
    data = shutil.copytree(DATA, tmp_path / "data", ignore=shutil.ignore_patterns("*.xz"))
    found = [case for family in ("paddle", "lite", "mobile") for case in cases(family) if "seek" not in case.options]
    sources = [(case.paths, case.options) for case in found] + [([path], {}) for path in DATA.glob("pytorch/*.pt*")]
    shared_count = 0
    for paths, options in sources:
        loaded = paddleio.load(*(data / path.relative_to(DATA) for path in paths), **options, copy=False)
        arrays = {name: getattr(value, "value", value) for name, value in loaded.items()}
        copied = paddleio.load(*paths, **options)
        assert digests(arrays) == digests({name: getattr(value, "value", value) for name, value in copied.items()})
        overwrite_each(arrays)
        shared_count += len(shared(arrays))
    assert shared_count > len(sources)
    for path in filter(Path.is_file, data.rglob("*")):
        assert path.read_bytes() == (DATA / path.relative_to(data)).read_bytes()


def sparse_file(folder, size):
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    (path := folder / "sparse").write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(path, 8 + len(header) + size)
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="others reserve room for every page that may be written")
def test_a_file_larger_than_the_memory_is_shared(tmp_path):
    path = sparse_file(tmp_path, 4 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    array = paddleio.load(path, copy=False)["w"]
    array[-1] = 1
    assert array[-2:].tolist() == [0, 1]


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


def can_map_ahead():
    """Linux has MADV_POPULATE_READ from 5.14 on."""
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and mmap.mmap(-1, 1).madvise(22) is None
    return False


def mapped_once_loaded(path, **options):
    """The arrays, and the KiB of each kind in their mapping once the thread that maps ahead has ended."""
    threads = set(os.listdir("/proc/self/task"))
    arrays = paddleio.load(path, copy=False, **options)
    started = set(os.listdir("/proc/self/task")) - threads
    while started.intersection(os.listdir("/proc/self/task")):
        time.sleep(0.01)
    lines = Path("/proc/self/smaps").read_text().partition(f"{path.resolve()}\n")[2].partition("VmFlags")[0]
    return arrays, {kind: int(size) for kind, size in re.findall(r"(\w+): +(\d+) kB", lines)}


@pytest.mark.skipif(not can_map_ahead(), reason="the system cannot map ahead")
@pytest.mark.parametrize(("threads", "names", "mebibytes"), [(2, None, 24), (2, ["b"], 8), (1, None, 0)])
def test_cached_pages_are_mapped_ahead_and_stay_shared(tmp_path, monkeypatch, threads, names, mebibytes):
    monkeypatch.setenv("PADDLEIO_NUM_THREADS", str(threads))
    paddleio.save(path := tmp_path / "m.safetensors", dict.fromkeys("abc", np.ones(8 << 20, "u1")), durable=False)
    _, kinds = mapped_once_loaded(path, names=names)
    assert mebibytes - 1 <= kinds["Rss"] >> 10 <= mebibytes + 4 and not kinds["Anonymous"]


@pytest.mark.skipif(not can_map_ahead(), reason="the system cannot map ahead")
def test_what_is_not_cached_is_not_read_ahead(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLEIO_NUM_THREADS", "2")
    _, kinds = mapped_once_loaded(sparse_file(tmp_path, 1 << 30))
    assert kinds["Rss"] < 8 << 10


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_arrays_may_be_dropped_at_once_also_by_a_fork(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLEIO_NUM_THREADS", "2")
    paddleio.save(path := tmp_path / "m.safetensors", {"w": np.ones(16 << 20, "u1")}, durable=False)
    assert all(paddleio.load(path, copy=False)["w"][0] for _ in range(20))
    arrays = paddleio.load(path, copy=False)
    if not (child := os.fork()):
        os._exit(int(arrays.pop("w").min()) + 6)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
