"""What the comparison with Paddle cannot show of loops and recurrent layers."""

import numpy as np
import pytest
from cases import DATA
from differential import Export

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._ir.lowering.builder import Builder
from paddleio._ir.normal import normalise
from paddleio._onnx.lowering import InputType, lower


def nested_loops(depth):
    """Each loop grows a vector that starts with one element, so that its first guess of the shape is wrong."""
    ops = []
    for level in range(depth):
        vector = f"vector{level}"
        grow = Op("concat", {"X": [vector, f"vector{max(level - 1, 0)}"]}, {"Out": [vector]})
        loop = Op("while", {"Condition": ["going"]}, {"Out": [vector]}, {"sub_block": Block([*ops, grow])})
        ops = [Op("fill_constant", {}, {"Out": [vector]}, {"shape": [1]}), loop]
    return Graph("nested", Block(ops)), vector


def test_nested_loops_are_not_lowered_exponentially_often(monkeypatch):
    blocks, run, depth = [], Builder.run, 14
    monkeypatch.setattr(Builder, "run", lambda g, block: (blocks.append(block), run(g, block)))
    graph, output = nested_loops(depth)
    graph.main.vars["going"] = Var("going", VarType.BOOL, (1,))
    graph = normalise(graph, [output])
    assert depth < len(blocks) <= depth**2
    blocks.clear()
    main = lower(graph, {"going": InputType(np.dtype(bool), (1,))}, [output], 17, running=False)
    assert main.outputs[0].shape == (None,)
    assert depth < len(blocks) <= depth**2


def test_a_placeholder_does_not_hide_the_sizes_of_a_loop_s_result():
    body = Block([Op("relu", {"X": ["x"]}, {"Out": ["last"]})])
    ops = [
        Op("fill_constant", {}, {"Out": ["last"]}, {"shape": [], "value": 0.0}),
        Op("while", {"Condition": ["going"], "X": ["x"]}, {"Out": ["last"]}, {"sub_block": body}),
        Op("tanh", {"X": ["last"]}, {"Out": ["y"]}),
    ]
    inputs = {"going": InputType(np.dtype(bool), (1,)), "x": InputType(np.dtype("float32"), (None, 5, 8))}
    assert lower(Graph("loop", Block(ops)), inputs, ["y"], 17, running=False).outputs[0].shape == (None, 5, 8)


@pytest.mark.parametrize("case", ["v2_lstm_gru", "v3_lstm_gru", "v1_lod_sequence"])
def test_a_batch_of_no_sequences_gives_empty_outputs(case):
    export = Export(DATA / "paddle" / case)
    lods = export.run.get("input_lod", {})
    inputs = [paddleio.DenseTensor(x[:0], [[0]] if name in lods else ()) for name, x in export.inputs.items()]
    outputs = paddleio.Predictor(*export.paths).run(*inputs)
    assert [(y.size, y.ndim) for y in outputs] == [(0, y.ndim) for y in export.outputs]


def test_a_sequence_model_asks_for_lod():
    export = Export(DATA / "paddle" / "v1_lod_sequence")
    with pytest.raises(paddleio.UnsupportedError, match="DenseTensor with its lod"):
        paddleio.Predictor(*export.paths).run(export.inputs)
