"""Independent recurrent layers and loops run side by side, each in a session of its own."""

import gc
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import Net, compare, nest

import paddleio
from paddleio._onnx.messages import MODEL
from paddleio._running import side_by_side
from paddleio._running.background import shared_out
from paddleio._running.side_by_side import FasterOfTwo


def gru(net, x):
    weights = [net.weight(*shape) for shape in [(12, 4), (12, 4), (12,), (12,)]]
    attrs = {"mode": "GRU", "input_size": 4, "hidden_size": 4, "num_layers": 1, "is_test": True}
    y = net.op("rnn", Input=x, PreState=net.weight(1, 1, 4), WeightList=weights, **attrs)
    net.graph.main.ops[-1].outputs["State"] = [net._declare()]
    return y


def counted(net, x):
    """A loop that reads `x` from outside."""
    total, count = net.op("assign", X=x), net.op("fill_constant", shape=[1], dtype=5, value=0.0)
    going, start = compare(net, "less_than", count, 3), len(net.graph.main.ops)
    net.op("tanh", total, X=net.arithmetic("mul", total, x))
    net.op("scale", count, X=count, bias=1.0)
    compare(net, "less_than", count, 3, going)
    nest(net, start, "while", {"Condition": [going], "X": [total, x]}, {"Out": [total, count, going]})
    return total


def forked(net, x, *layers):
    return net.op("sum", X=[net.op("exp", X=layer(net, x)) for layer in layers])


def chain(net, x):
    return gru(net, net.op("relu", X=gru(net, x)))


def crossed(net, x):
    first = gru(net, x)
    return [gru(net, first), gru(net, net.arithmetic("add", first, gru(net, x)))]


SHAPES = {  # with the number of stepwise nodes in each part of each stage that has any
    "four": (lambda net, x: [forked(net, x, gru, gru, gru, gru)], [[1, 1, 1, 1]]),
    "two levels": (lambda net, x: [forked(net, forked(net, x, gru, gru), gru, gru)], [[1, 1], [1, 1]]),
    "between others": (lambda net, x: [gru(net, forked(net, gru(net, x), chain, gru))], [[1], [2, 1], [1]]),
    "loops": (lambda net, x: [forked(net, net.op("sin", X=x), counted, counted, gru)], [[1, 1, 1]]),
    "never joined": (lambda net, x: [gru(net, x), gru(net, x), net.op("sin", X=x)], [[1, 1]]),
    "a chain": (lambda net, x: [chain(net, x)], []),
    "crossed": (crossed, []),
    "products": (lambda net, x: [net.op("matmul_v2", X=x, Y=net.weight(4, 4)) for _ in range(2)], []),
}


def saved(folder, shape="four"):
    net = Net()
    x = net.input(5, 1, 4)
    net.fetch(*SHAPES[shape][0](net, x))
    net.path, net.x = net.save(folder), net.feeds[x].data
    net.expected = [each.data for each in net.run(net.graph)]
    return net


def assert_right(found, net):
    for array, expected in zip(found, net.expected, strict=True):
        np.testing.assert_allclose(array, expected, rtol=1e-5, atol=1e-6)


def session_of(predictor):
    (session,) = predictor._sessions.values()
    return session._session


@pytest.mark.parametrize("shape", SHAPES)
def test_the_parts_are_the_branches_and_give_the_same(tmp_path, shape):
    net = saved(tmp_path, shape)
    predictor = paddleio.Predictor(net.path, parallel_branches=True, threads=2)
    plan = predictor._plan(*predictor._sessions, parallel=True)
    counts = (sum(n.op_type in ("GRU", "Loop") for n in MODEL.decode(m.message).graph.node) for m in plan.models[1:])
    stages = [[next(counts) for _ in range(count)] for count in plan.stages]
    assert [stage for stage in stages if any(stage)] == SHAPES[shape][1]
    assert isinstance(session_of(predictor), FasterOfTwo) == bool(stages)
    if stages:
        assert_right(session_of(predictor)._parts.run(None, {predictor.input_names[0]: net.x}), net)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(predictor.run, [net.x] * 12):
            assert_right(found, net)


def test_branches_do_run_at_the_same_time(tmp_path, monkeypatch):
    net, both, run, met = saved(tmp_path), threading.Barrier(2, timeout=100), side_by_side._Part.run, []
    predictor = paddleio.Predictor(net.path, parallel_branches=True, threads=2)
    (branches,) = (parts for parts in session_of(predictor)._parts._stages if len(parts) > 1)

    def meeting(part, *arguments):
        met.extend([both.wait()] if part in branches else [])
        return run(part, *arguments)

    monkeypatch.setattr(side_by_side._Part, "run", meeting)
    assert_right(predictor.run(net.x), net)
    assert sorted(met) == [0, 0, 1, 1]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_no_helper_goes_on_after_a_run_has_ended(error):
    both, ended = threading.Barrier(2, timeout=100), []

    def work(item):
        both.wait()
        if threading.current_thread() is threading.main_thread():
            raise error
        time.sleep(0.05)
        ended.append(item)

    with pytest.raises(error):
        shared_out(work, range(2), 2)
    assert len(ended) == 1


def test_one_thread_splits_nothing_and_helpers_end_with_the_predictor(tmp_path):
    path, before = saved(tmp_path).path, set(threading.enumerate())
    assert not isinstance(session_of(paddleio.Predictor(path, parallel_branches=True, threads=1)), FasterOfTwo)
    predictor = paddleio.Predictor(path, parallel_branches=True, threads=3)
    helpers = set(threading.enumerate()) - before
    del predictor
    gc.collect()
    assert [thread.join(100) or thread.is_alive() for thread in helpers] == [False, False]


def test_the_faster_way_is_kept_for_each_size_and_tried_again_later(monkeypatch):
    clock, taken = [0.0], []

    class Way:
        def __init__(self, letter, seconds):
            self.letter, self.seconds = letter, seconds

        def run(self, _, feeds, options):
            clock[0] += self.seconds(len(feeds["x"]))
            taken.append(self.letter)

    def ways(length, runs):
        taken.clear()
        for _ in range(runs):
            faster.run(None, {"x": np.zeros(length)})
        return "".join(taken)

    monkeypatch.setattr(side_by_side.time, "perf_counter", lambda: clock[0])
    faster = FasterOfTwo(whole := Way("w", float), Way("p", lambda length: 20 + length / 2))
    assert ways(10, 9) == "pppwwwwww"
    assert ways(100, 96) == "pppwww" + "p" * 90
    whole.seconds = lambda length: length / 4
    assert ways(100, 9) == "pppwwwwww"


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_parts_come_from_a_cache_and_after_a_fork(tmp_path):
    net = saved(tmp_path, "loops")
    np.savez(tmp_path / "run.npz", net.x, *net.expected)
    paddleio.Predictor(net.path, parallel_branches=True, threads=2, cache=tmp_path / "cache")
    code = """if True:
    import os, signal, sys, numpy as np, paddleio
    x, expected = np.load("run.npz").values()
    for cache in ("cache", None):
        predictor = paddleio.Predictor("net.pdmodel", parallel_branches=True, threads=2, cache=cache)
        predictor.run(x)
        if not (child := os.fork()):
            signal.alarm(100)
            is_right = np.allclose(predictor.run(x)[0], expected, atol=1e-5)
            (session,) = predictor._sessions.values()
            print(is_right, type(session._session).__name__, "paddleio._ir.passes" in sys.modules)
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["True FasterOfTwo False", "True FasterOfTwo True"]


def test_a_failure_is_explained_as_without(tmp_path):
    path, messages = saved(tmp_path).path, set()
    for parallel in (False, True):
        with pytest.raises(paddleio.FormatError, match="the program failed on") as caught:
            paddleio.Predictor(path, parallel_branches=parallel, threads=2).run(np.zeros((5, 1, 3), "f4"))
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_no_file_is_written_and_no_output_redirected(tmp_path, monkeypatch, capfd):
    net = saved(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        patch.delattr(os, "dup2")
        assert_right(paddleio.Predictor(net.path, parallel_branches=True, threads=2).run(net.x), net)
    assert capfd.readouterr() == ("", "")
