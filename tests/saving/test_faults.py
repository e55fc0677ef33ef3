"""Saves that run out of room, threads, signals and leaks."""

import errno
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import Case, digest, without_details

import paddleio

TARGETS = ["w.pdiparams", "w.pdparams", "w.safetensors", "w.npz"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, rlimits or /proc")


def run(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@linux_only
@pytest.mark.parametrize("name", [*TARGETS, "separate/"])
def test_a_save_that_runs_out_of_room_changes_nothing(tmp_path, name):
    script = """
        import resource, sys, numpy as np, paddleio
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            paddleio.save(sys.argv[1], {"0": np.zeros(9), "1": np.zeros(100_000)})
        except OSError as error:
            print(error.errno, error.filename.startswith(sys.argv[1]))
    """
    paddleio.save(f"{tmp_path}/{name}", {"0": np.ones(2)})
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert run(script, f"{tmp_path}/{name}") == [str(errno.EFBIG), "True"]
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("name", ["paddle/v2_convnet", "paddle/v2_nested_protocol2", "lite/conv_x86_v2_12_int8"])
def test_many_threads_on_one_model(name, mmap):
    case = Case(name)
    expected = case.tensors | without_details(case.expected.get("dequantized", {}))
    with paddleio.open(*case.paths, mmap=mmap) as model, ThreadPoolExecutor(8) as pool:
        names = list(model) * 30
        assert list(pool.map(lambda name: digest(model[name]), names)) == [expected[name] for name in names]


def test_many_threads_on_one_compressed_file(tmp_path):
    arrays = {str(i): np.arange(200_000) * i for i in range(4)}
    np.savez_compressed(tmp_path / "w.npz", **arrays)
    with paddleio.open(tmp_path / "w.npz") as model, ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda name: np.array_equal(model[name], arrays[name]), sorted(list(arrays) * 8)))


@pytest.mark.parametrize("mmap", [True, False])
def test_closing_during_a_read_gives_the_values_or_an_error(tmp_path, mmap):
    paddleio.save(tmp_path / "ones", {"0": np.ones(1 << 20, "f4")})
    paddleio.save(tmp_path / "zeros", {"0": np.zeros(1 << 20, "f4")})

    def read_until_closed(model, started):
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert model.read("0", dtype="float16").all() and model["0"].all()
                started.set()

    with ThreadPoolExecutor(3) as pool:
        for _ in range(5):
            model, started = paddleio.open(tmp_path / "ones", mmap=mmap), threading.Event()
            readers = [pool.submit(read_until_closed, model, started) for _ in range(3)]
            started.wait(60)
            model.close()
            with paddleio.open(tmp_path / "zeros"):  # would take over a descriptor that was closed too soon
                for reader in readers:
                    reader.result()


@linux_only
def test_ctrl_c_stops_a_long_load(tmp_path):
    """Shown by how little of the file was read, not by a clock."""
    script = """
        import re, signal, sys, paddleio
        def bytes_read():
            return int(re.search(r"rchar: (\\d+)", open("/proc/self/io").read())[1])
        paddleio.set_num_threads(1)
        paddleio.open(sys.argv[1])
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, 0.02)  # of this process's own CPU time, however busy the machine is
        try:
            paddleio.load(sys.argv[1])
        except KeyboardInterrupt:
            print(bytes_read())
    """
    with (tmp_path / "sparse").open("wb") as file:
        file.write(bytes(16) + b"\x08\0\0\0\x08\x14\x10\x80\x80\x80\x80\x08")  # the header of uint8[2^31]
        file.truncate(file.tell() + (1 << 31))
    assert int(run(script, tmp_path / "sparse")[0]) < 1 << 30


@linux_only
def test_ten_thousand_opens_leak_nothing(tmp_path):
    arrays = {"0": np.ones(100), "1": np.ones(3)}
    for name in TARGETS[:3]:
        paddleio.save(tmp_path / name, arrays)
    (tmp_path / "cut").write_bytes((tmp_path / TARGETS[0]).read_bytes()[:-1])

    # In a process of its own: in pytest's, the memory of earlier tests still moves.
    script = """
        import gc, os, sys, paddleio
        folder, *names = sys.argv[1:]
        for rounds in (100, 2500):
            for _ in range(rounds):
                for name in names:
                    with paddleio.open(f"{folder}/{name}") as model:
                        model["0"], model.read("1", dtype="float16")
                try:
                    paddleio.open(f"{folder}/cut")
                except paddleio.TruncatedError:
                    continue
                sys.exit("the cut file opened")
            gc.collect()
            with open("/proc/self/maps") as maps, open("/proc/self/statm") as memory:
                mapped, pages = maps.read().count(folder), int(memory.read().split()[1])
            print(len(os.listdir("/proc/self/fd")), mapped, pages * os.sysconf("SC_PAGESIZE"))
    """
    before, after = np.array(run(script, tmp_path, *TARGETS[:3]), int).reshape(2, 3)
    assert after[0] <= before[0] and after[1] == 0 and after[2] - before[2] < 2 << 20
