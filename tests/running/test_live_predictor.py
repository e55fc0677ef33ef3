"""A Predictor that lives on while its file is overwritten, its process forks, or its user presses Ctrl-C."""

import gc
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import tracemalloc

import numpy as np
import pytest
from cases import Case, assert_close, samples
from graphs import Net, compare, nest

import paddleio
from paddleio import lite
from paddleio._dtypes import VarType
from paddleio._running import background
from paddleio._tensor import threads

CONVNET = Case("paddle/v2_convnet")
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and fork")


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def spoil(folder):
    for path in folder.iterdir():
        with path.open("r+b") as file:  # in place, as cp and downloads write
            file.write(bytes(path.stat().st_size))


@pytest.mark.parametrize("name", ["lite/conv_arm_v2_6_meta0", "paddle/v1_convnet_separate", "paddle/v2_convnet"])
@pytest.mark.parametrize("opened", [False, True])
def test_overwritten_files_change_nothing(tmp_path, name, opened):
    case = Case(name)
    case.copy_to(tmp_path)
    inputs, outputs = samples(case)
    with paddleio.open(tmp_path) as model:
        predictor = paddleio.Predictor(model if opened else tmp_path)
        weight, values = next((key, array.copy()) for key, array in model.items())
    spoil(tmp_path)
    assert_close(predictor.run(*inputs), outputs)
    assert_close(
        [each.data for each in predictor._fetch([weight, *predictor.output_names], *inputs)], [values, *outputs]
    )


@pytest.fixture
def large(tmp_path):
    """x @ w, with a weight that a Predictor keeps no copy of."""
    net = Net()
    x, w = net.input(2, 1100), net.weight(1100, 1100)
    net.fetch(net.op("matmul_v2", X=x, Y=w))
    (tmp_path / "m").mkdir()
    net.path, net.x = net.save(tmp_path / "m"), net.feeds[x].data
    net.expected, net.with_lod = [net.x @ net.graph.weights[w].array], paddleio.DenseTensor(net.x, [[0, 2]])
    return net


@posix_only
@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("fate", ["removed", "replaced", "touched", "overwritten", "cut"])
def test_large_weights_are_read_again_for_another_session_and_have_to_be_the_same(large, tmp_path, fate, cached):
    options, weights = {"cache": tmp_path / "cache"} if cached else {}, large.path.with_suffix(".pdiparams")
    predictor = [paddleio.Predictor(large.path, **options) for _ in range(2)][1]
    before = weights.stat()
    if fate == "removed":
        shutil.rmtree(weights.parent)
    elif fate == "replaced":
        paddleio.save(weights, {"v1": np.zeros((1100, 1100), "f4")})
    elif fate == "touched":
        os.utime(weights, (0, 0))
    else:
        weights.write_bytes(bytes(before.st_size if fate == "overwritten" else 9))
        os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_close(predictor.run(large.x[:1]), [large.expected[0][:1]])
    with pytest.raises(paddleio.FormatError, match=r"failed on v0 \[2, 3\]: (?!.*overwritten)"):
        predictor.run(np.ones((2, 3), "f4"))
    if fate in ("overwritten", "cut"):
        with pytest.raises(paddleio.FormatError, match=r"net.pdiparams: the file has been overwritten"):
            predictor.run(large.with_lod)
    else:
        assert_close(predictor.run(large.with_lod), large.expected)


@pytest.mark.parametrize("cached", [False, True])
def test_a_large_table_beside_a_product(tmp_path, cached):
    net = Net()
    ids, table, w = net.given(np.int64([[1099, 0, 7]]), (-1, -1)), net.weight(1100, 1000), net.weight(1000, 1200)
    net.fetch(net.op("matmul_v2", X=net.op("lookup_table_v2", W=table, Ids=ids), Y=w))
    predictor = paddleio.Predictor(net.save(tmp_path), cache=tmp_path / "cache" if cached else None)
    (session,), weights = predictor._sessions.values(), net.graph.weights
    assert len(session._tables) == (not cached) and predictor.input_names == [ids]
    for _ in range(2):
        assert_close(predictor.run(net.feeds[ids].data), [weights[table].array[None, [1099, 0, 7]] @ weights[w].array])
    with pytest.raises(paddleio.FormatError, match=r"failed on v0 \[1, 1\]: .*out of"):
        predictor.run([[1100]])


def test_no_copy_of_large_weights_stays_beside_those_of_the_runtime(large):
    paddleio.Predictor(CONVNET.folder)  # for the imports
    tracemalloc.start()
    predictor = paddleio.Predictor(large.path)
    held, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_close(predictor.run(large.x), large.expected)
    assert most > 4 << 20 and (held < 1 << 20 or os.name == "nt") and gc.isenabled()


@pytest.mark.parametrize(("pad", "growth"), [(2, 1), (1, 2)], ids=["plain filters", "Winograd's, of twice the size"])
def test_weights_that_are_folded_and_laid_out_anew_are_never_all_there_twice(pad, growth, tmp_path):
    net = Net()
    x = net.input(1, 128, 4, 4)
    for _ in range(16):
        x = net.batch_norm(net.conv(x, 128, 128, pad=pad), 128)
    net.fetch(x)
    path, weights = net.save(tmp_path), sum(entry.nbytes for entry in net.graph.weights.values())
    paddleio.Predictor(path)  # for the imports
    tracemalloc.start()
    paddleio.Predictor(path)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert weights < most < (growth + 0.5) * weights


@pytest.mark.parametrize("collects", [True, False])
def test_the_callers_garbage_is_not_finalised_on_another_thread(large, monkeypatch, collects):
    class Garbage:
        def __del__(self):
            finalisers.append(threading.current_thread())

    def collecting_first(own, other):
        helper = threading.Thread(target=other)
        helper.start()
        helper.join()
        return own()

    finalisers = []
    monkeypatch.setattr(background, "alongside", collecting_first)
    gc.collect()
    garbage = Garbage()
    garbage.itself = garbage
    del garbage
    try:
        if not collects:
            gc.disable()
        paddleio.Predictor(large.path)
        assert gc.isenabled() is collects
    finally:
        gc.enable()
    gc.collect()
    assert finalisers == [threading.current_thread()]


def test_a_predictor_is_made_where_no_thread_can_be(large, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(threads, "_chosen", 2)
        patch.setattr(threading.Thread, "start", refuse)
        predictor = paddleio.Predictor(large.path)
    assert_close(predictor.run(large.x), large.expected)


@posix_only
@pytest.mark.parametrize("cached", [False, True])
def test_a_predictor_lets_go_of_its_files_with_its_last_reference(large, tmp_path, cached):
    options = {"cache": tmp_path / "cache"} if cached else {}
    paddleio.Predictor(large.path, **options).run(large.x)
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    predictor = paddleio.Predictor(large.path, **options)
    assert len(os.listdir("/dev/fd")) == before + 1
    del predictor
    assert len(os.listdir("/dev/fd")) == before


@posix_only
def test_a_forked_process_runs_a_large_model_whose_file_is_overwritten(large):
    code = """
    import os, signal, sys, numpy as np, paddleio
    x, predictor = np.ones((50, 1100), "f4"), paddleio.Predictor(sys.argv[1], threads=3)
    expected = predictor.run(x)[0]
    for _ in range(2):
        if not (child := os.fork()):
            signal.alarm(100)
            print(np.allclose(predictor.run(x)[0], expected, atol=1e-5), flush=True)
            sys.exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        open(sys.argv[1].replace("pdmodel", "pdiparams"), "wb").close()
    """
    assert python(code, large.path) == ["True", "0"] * 2


def test_an_overwritten_buffer_changes_nothing():
    case = Case("lite/conv_arm_v2_6_meta0")
    buffer = bytearray((case.folder / "model.nb").read_bytes())
    predictor = paddleio.Predictor(buffer)
    buffer[:] = bytes(len(buffer))
    inputs, outputs = samples(case)
    assert_close(predictor.run(*inputs), outputs)


def test_nor_does_it_for_the_predictors_of_lite(tmp_path):
    CONVNET.copy_to(tmp_path / "m")
    config = lite.CxxConfig()
    config.set_model_dir(tmp_path / "m")
    predictor = lite.create_paddle_predictor(config)
    spoil(tmp_path / "m")
    for name, values in paddleio.load(CONVNET.folder).items():
        assert np.array_equal(predictor.get_tensor(name).numpy(), values)
    predictor.save_optimized_model(tmp_path / "saved")
    inputs, outputs = samples(CONVNET)
    assert_close(paddleio.Predictor(tmp_path / "saved.nb").run(*inputs), outputs)


@posix_only
def test_forked_processes_run_and_end():
    code = """
    import os, signal, sys, numpy as np, paddleio
    x = np.load(sys.argv[1] + "/run.npz")["in_0"]
    predictors = [paddleio.Predictor(sys.argv[1], threads=count) for count in (1, 4)]
    expected = predictors[0].run(x)[0]
    for job in ("exit", "run", "drop"):
        predictors[1].run(x)
        predictors[1]._lock.acquire()  # as if another thread were making a session
        if not (child := os.fork()):
            signal.alarm(60)
            if job != "exit":
                assert all(np.allclose(each.run(x)[0], expected, atol=1e-5) for each in predictors)
            if job == "drop":
                predictors = [paddleio.Predictor(sys.argv[1], threads=4)]
            sys.exit(0)
        predictors[1]._lock.release()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    """
    assert python(code, CONVNET.folder) == ["0", "0", "0"]


@pytest.fixture
def counting(tmp_path):
    """Two loops count from its input to 1000, so from minus infinity they never end."""
    net, totals = Net(), []
    x = net.input(1, 1)
    for step in (1.0, 0.5):
        totals.append(total := net.op("assign", X=x))
        going, start = compare(net, "less_than", total, 1000), len(net.graph.main.ops)
        net.op("scale", total, X=total, bias=step)
        compare(net, "less_than", total, 1000, going)
        nest(net, start, "while", {"Condition": [going], "X": [total]}, {"Out": [total, going]})
    net.fetch(*totals)
    return net.save(tmp_path)


@posix_only
@pytest.mark.parametrize("parallel", ["", "yes"])
def test_ctrl_c_ends_a_run_and_leaves_the_predictor_and_an_event_loop_working(counting, parallel):
    code = """
    import os, signal, socket, sys, threading, numpy as np, paddleio
    predictor = paddleio.Predictor(sys.argv[1], threads=2, parallel_branches=bool(sys.argv[2]))
    loop_reads, loop_writes = socket.socketpair()
    loop_writes.setblocking(False)
    signal.set_wakeup_fd(loop_writes.fileno())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for _ in range(2):
        print(predictor.run(np.float32([[999]]))[0].item())
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            predictor.run(np.float32([[-np.inf]]))
        except KeyboardInterrupt:
            print("stopped", loop_reads.recv(9)[0] == signal.SIGINT)
    print(signal.set_wakeup_fd(-1) == loop_writes.fileno())
    """
    assert python(code, counting, parallel) == ["1000.0", "stopped", "True"] * 2 + ["True"]


@posix_only
def test_a_handler_that_lets_the_program_go_on_costs_no_result(counting):
    code = """
    import os, signal, sys, threading, paddleio
    predictor, handled = paddleio.Predictor(sys.argv[1]), []
    signal.signal(signal.SIGINT, lambda *_: handled.append(True))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    results = set()
    while not handled or not results:
        results.add(predictor.run([[-100_000.0]])[0].item())
    print(*results)
    """
    assert python(code, counting) == ["1000.0"]


def test_the_runtime_gets_the_threads_that_are_allowed(threads):
    (session,) = paddleio.Predictor(CONVNET.folder)._sessions.values()
    assert session._session.get_session_options().intra_op_num_threads == threads


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "50000 100000"}, 1),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "400", "cpu,cpuacct/a/cpu.cfs_period_us": "100"}, 4),
        ("3:memory:/m\n2:cpu:/docker/1f", {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
        ("", {}, None),
    ],
)
@posix_only
def test_the_quota_of_a_control_group(tmp_path, groups, files, cpus):
    for name, text in {"groups": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads._container_quota(f"{tmp_path}/groups", str(tmp_path)) == cpus


@pytest.mark.parametrize(
    ("dtype", "held", "too_large"),
    [("int8", -128, 200), ("uint8", 255, -1), ("int32", 7, 2**32 + 5), ("int64", 7, 2**63), ("float16", 2, 1e6)],
)
def test_a_list_is_converted_only_if_its_values_survive(tmp_path, dtype, held, too_large):
    net = Net()
    x = net.input(1, 1)
    net._declare(x, shape=(1, 1), data_type=VarType.from_dtype(dtype))
    net.fetch(net.op("assign", X=x))
    net.weight(1)
    predictor = paddleio.Predictor(net.save(tmp_path))
    np.testing.assert_array_equal(predictor.run([[held]])[0], np.array([[held]], dtype), strict=True)
    with pytest.raises(paddleio.FormatError, match=f"{dtype}, which cannot hold {too_large}"):
        predictor.run([[too_large]])


def test_what_is_read_later_from_a_rewritten_file_is_refused(tmp_path):
    CONVNET.copy_to(tmp_path)
    os.utime(tmp_path / "inference.pdiparams", (0, 0))
    first, second, *_ = paddleio.dask.arrays(tmp_path).values()
    first.compute()
    with paddleio.open(tmp_path) as model:
        spoil(tmp_path)
        for read in (second.compute, lambda: paddleio.Predictor(model)):
            with pytest.raises(paddleio.FormatError, match="has changed since"):
                read()
