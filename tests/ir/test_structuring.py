"""Random programs mean the same as read, in the normal form, and flattened again."""

import numpy as np
import pytest
from graphs import Net, compare, nest
from random_flow import RandomProgram, runs_of

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Op
from paddleio._ir.names import copy_of
from paddleio._ir.normal.flattening import flatten
from paddleio._ir.normal.structuring import structure
from paddleio._ir.normal.sweeping import drop_unused


def structured(graph):
    structure(graph := copy_of(graph))
    drop_unused(graph)
    return graph


@pytest.mark.parametrize("seed", range(40))
def test_flattening_keeps_outputs_and_state(seed):
    net = RandomProgram(seed)
    graph = structured(net.graph)
    written = [name for block in graph.blocks() for name in block.arguments]
    written += [name for op in graph.main.walk() if op.type != "fetch" for name in op.writes()]
    assert len({*written, *graph.weights}) == len(written) + len(graph.weights)
    assert set(graph.main.captures()) <= {"feed", *graph.weights}
    for flat in (flatten(graph), flatten(structured(flatten(graph)))):
        assert (flat.inputs, flat.outputs) == (net.graph.inputs, net.graph.outputs)
        for x in np.array([[-0.7], [0.4]], "f4"):
            assert list(runs_of(flat, x)) == list(runs_of(net.graph, x))


@pytest.mark.parametrize("seed", range(8))
def test_the_predictor_agrees(seed, tmp_path):
    net = RandomProgram(seed)
    predictor = paddleio.Predictor(net.save(tmp_path), threads=1)
    for x in np.array([[-0.7], [0.4]], "f4"):
        for found, expected in zip(predictor.run(x), next(runs_of(net.graph, x)), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)


def test_two_blocks_and_their_selection_become_one_branch():
    net = RandomProgram(0)
    net.graph.main.ops[5:], net.use_array = [], net.compute
    net.cond(0)
    graph = structured(net.fetch(*net.tensors, *net.arrays))
    assert [op.type for op in graph.main.walk() if op.blocks or op.type == "undefined"] == ["if"]


def test_a_loop_fills_an_array_without_copying_it():
    net = Net()
    x, array = net.input(1), net._declare(kind=VarType.DENSE_TENSOR_ARRAY)
    going, start = compare(net, "less_than", x, 0), len(net.graph.main.ops)
    net.op("write_to_array", array, X=x, I=net.op("lod_array_length", X=array))
    nest(net, start, "conditional_block", {"Cond": [going]}, {}, is_scalar_condition=True)
    nest(net, start, "while", {"Condition": [going]}, {})
    flat = flatten(structured(net.fetch(net.op("tensor_array_to_tensor", X=array))))
    assert [var.kind for var in flat.variables().values()].count(VarType.DENSE_TENSOR_ARRAY) == 1


@pytest.mark.parametrize(
    "op",
    [
        Op("while", attrs={"sub_block": Block()}),
        Op("conditional_block", attrs={"sub_block": Block(), "is_scalar_condition": True}),
        Op("recurrent", {"inputs": ["v0"]}, attrs={"sub_block": Block(), "states": 3}),
        Op("select_input", {"Mask": ["v0"]}, {"Out": ["y"]}),
        Op("loop"),
    ],
    ids=lambda op: op.type,
)
def test_damaged_control_flow_is_reported(op, tmp_path):
    net = Net()
    x = net.input(1)
    net.graph.main.ops.append(op)
    net.fetch(x, net.weight(1))
    with pytest.raises(paddleio.FormatError, match=f"damaged: .*{op.type}"):
        paddleio.Predictor(net.save(tmp_path), optimize=False)
