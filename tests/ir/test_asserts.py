"""A program's `assert` stops a run when it fails, wherever it lies and wherever the program is taken."""

import numpy as np
import onnxruntime
import pytest
from graphs import Net, compare, constant, nest

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Op, Var
from paddleio._program import read_graph

GOOD, BAD = np.array([[0.5]], "f4"), np.array([[-4]], "f4")


def check(net, condition):
    net.graph.main.ops.append(Op("assert", {"Cond": [condition], "Data": []}, {}, {"summarize": -1}))


def at_the_top(net, x):
    check(net, compare(net, "greater_than", x, 0))


def after_a_layer_that_folds(net, x):
    doubled = net.arithmetic(
        "mul", net.op("matmul_v2", X=x, Y=net.weight(values=np.ones((1, 1), "f4"))), constant(net, 2)
    )
    check(net, compare(net, "greater_than", net.op("assign", X=doubled), 0))


def always_failing_in_a_branch(net, x):
    negative, start = compare(net, "less_than", x, 0), len(net.graph.main.ops)
    check(net, compare(net, "less_than", constant(net, 1), 0))
    nest(net, start, "conditional_block", {"Cond": [negative], "Input": []}, {"Out": []}, is_scalar_condition=True)


def in_a_loop_that_would_not_end(net, x):
    total = net.op("assign", X=x)
    going, start = compare(net, "less_than", total, 3), len(net.graph.main.ops)
    net.op("elementwise_add", total, X=total, Y=x, axis=-1)
    check(net, compare(net, "greater_than", total, -100))
    compare(net, "less_than", total, 3, going)
    nest(net, start, "while", {"Condition": [going], "X": [total, x]}, {"Out": [total, going]})


def in_a_loop_that_carries_nothing(net, x):
    negative, start = compare(net, "less_than", x, 0), len(net.graph.main.ops)
    at_the_top(net, x)
    nest(net, start, "while", {"Condition": [negative], "X": [x]}, {"Out": []})


def in_a_static_rnn(net, x):
    start = len(net.graph.main.ops)
    at_the_top(net, x)
    nest(net, start, "recurrent", {"inputs": [x]}, {"outputs": []})


PLACES = [
    at_the_top,
    after_a_layer_that_folds,
    always_failing_in_a_branch,
    in_a_loop_that_would_not_end,
    in_a_loop_that_carries_nothing,
    in_a_static_rnn,
]


@pytest.fixture(params=PLACES)
def program(request, tmp_path):
    net = Net()
    x = net.input(1, 1)
    request.param(net, x)
    net.fetch(net.op("abs", X=x))
    net.graph.main.vars["feed"] = Var("feed", kind=VarType.FEED_MINIBATCH, persistable=True)
    return net.save(tmp_path)


def assert_guarded(predictor):
    assert predictor.run(GOOD)[0].tolist() == [[0.5]]
    with pytest.raises(paddleio.FormatError, match="asserts does not hold"):
        predictor.run(BAD)
    assert predictor.run(GOOD)[0].tolist() == [[0.5]]


@pytest.mark.parametrize("optimize", [True, False])
def test_in_a_predictor(program, optimize):
    assert_guarded(paddleio.Predictor(program, optimize=optimize))


@pytest.mark.parametrize("dtype", [None, "float16"])
def test_in_onnx(program, tmp_path, dtype):
    paddleio.convert(program, tmp_path / "m.onnx", dtype=dtype)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", options)
    (name,) = (port.name for port in session.get_inputs())
    assert session.run(None, {name: GOOD})[0].tolist() == [[0.5]]
    with pytest.raises(Exception, match="an_assert_of_the_program_failed"):
        session.run(None, {name: BAD})


def test_in_an_optimised_program(program, tmp_path):
    paddleio.convert(program, tmp_path / "out/m.pdmodel", optimize=True)
    assert_guarded(paddleio.Predictor(tmp_path / "out/m.pdmodel"))


def test_for_paddle_lite(program, tmp_path):
    """There it is a look-up outside a table, at which Lite's kernels stop as well."""
    paddleio.convert(program, tmp_path / "m.nb")
    assert_guarded(paddleio.Predictor(tmp_path / "m.nb"))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "float64"])
def test_outputs_keep_their_bits(tmp_path, dtype):
    net = Net()
    at_the_top(net, net.input(1, 1))
    values = np.array([-0.0, 1, 100], "f8").astype(dtype)
    net.fetch(net.op("assign", X=net.weight(values=values)))
    (found,) = paddleio.Predictor(net.save(tmp_path)).run(GOOD)
    assert (found.dtype, found.tobytes()) == (values.dtype, values.tobytes())


def test_in_json(program, tmp_path):
    paddleio.convert(program, tmp_path / "out/m.json")
    assert_guarded(paddleio.Predictor(tmp_path / "out/m.json"))


def test_a_loop_that_is_cut_out_keeps_its_assert(tmp_path):
    net = Net()
    in_a_loop_that_would_not_end(net, x := net.input(1, 1))
    total = net.graph.main.ops[-1].outputs["Out"][0]
    net.fetch(net.op("abs", X=x))
    net.graph.main.vars["feed"] = Var("feed", kind=VarType.FEED_MINIBATCH, persistable=True)
    paddleio.convert(net.save(tmp_path), tmp_path / "out/m.pdmodel", outputs=[total])
    with paddleio.open(tmp_path / "out/m.pdmodel") as model:
        assert "assert" in {op.type for op in read_graph(model._contents.program, {}).main.walk()}
