"""ONNX export, and the builder under it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import Case, assert_close, samples
from onnx_graphs import X, built, chain

import paddleio
from paddleio import VarType
from paddleio._bytes.writing.staging import Stage
from paddleio._ir.graph import Var
from paddleio._ir.passes.ports import cut, with_input_shapes
from paddleio._ir.primitives.value import BOOL, FLOAT32, INT64
from paddleio._onnx import exporting
from paddleio._onnx.exporting import export
from paddleio._onnx.lowering import unsupported
from paddleio._onnx.opsets import OPSETS, composing
from paddleio._onnx.opsets.rules import RULES
from paddleio._program import read_graph

CONVNET = Case("paddle/v2_convnet")


@pytest.fixture
def convnet():
    with paddleio.open(*CONVNET.paths) as model:
        yield read_graph(model._contents.program, model._contents.index)


def exported(folder, graph, **options):
    path = str(folder / "model.onnx")
    with Stage(durable=False) as stage:
        export(stage, path, graph, **options)
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("opset", OPSETS)
def test_every_opset_gives_paddles_outputs(tmp_path, convnet, opset):
    (x,), outputs = samples(CONVNET)
    session = exported(tmp_path, convnet, opset=opset)
    assert [port.name for port in session.get_outputs()] == convnet.outputs
    assert_close(session.run(None, {convnet.inputs[0]: x}), outputs)


def test_large_weights_go_to_a_second_file(tmp_path, convnet, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_FILE_BYTES", 0)
    monkeypatch.setattr("paddleio._onnx.messages.INLINE_BYTES", 64)
    (x,), outputs = samples(CONVNET)
    assert_close(exported(tmp_path, convnet).run(None, {convnet.inputs[0]: x}), outputs)
    assert (tmp_path / "model.onnx.data").stat().st_size


def test_input_shapes_and_outputs(tmp_path, convnet):
    (x,), _ = samples(CONVNET)
    inner = next(op for op in convnet.main.ops if op.type == "conv2d").outputs["Output"]
    session = exported(tmp_path, with_input_shapes(cut(convnet, outputs=inner), {convnet.inputs[0]: x.shape}))
    (result,) = session.run(inner, {convnet.inputs[0]: x})
    assert session.get_outputs()[0].shape == list(result.shape)


def test_everything_unsupported_is_named_and_nothing_is_written(tmp_path):
    graph = chain(("first_unknown", {}), ("relu", {"twist": 1}), ("second_unknown", {}), ("relu", {"enable_int8": 1}))
    assert len(unsupported(graph)) == 4
    with pytest.raises(paddleio.UnsupportedError, match=r"first_unknown.*int8.*attribute twist.*second_unknown"):
        exported(tmp_path, graph)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("attrs", [{}, {"axis": [0, 9]}, {"axis": "text"}])
def test_a_malformed_operator_is_named(tmp_path, attrs):
    with pytest.raises(paddleio.FormatError, match="transpose2 that makes x"):
        exported(tmp_path, chain(("transpose2", attrs)))


@pytest.mark.parametrize(("kind", "reduce"), [("avg", np.mean), ("max", np.max)])
def test_adaptive_pooling_under_dynamic_shapes(tmp_path, kind, reduce):
    session = exported(tmp_path, chain(("pool2d", {"pooling_type": kind, "adaptive": True, "ksize": [3, 2]})))
    rows, columns = [(0, 2), (1, 4), (3, 5)], [(0, 4), (3, 7)]
    expected = np.array([[reduce(X[..., a:b, c:d], (2, 3)) for c, d in columns] for a, b in rows])
    assert_close(session.run(None, {"x": X}), [expected.transpose(2, 3, 0, 1)])


def test_squeeze_skips_sizes_other_than_one(tmp_path):
    graph = chain(("squeeze2", {"axes": [2, 3]}))
    graph.main.ops[1].outputs["Out"] = graph.main.ops[2].inputs["X"] = ["y"]
    graph.main.vars["y"] = Var("y", VarType.FP32, (-1, 4))
    session = exported(tmp_path, graph)
    assert_close(session.run(None, {"x": X}), [X])
    assert_close(session.run(None, {"x": X[..., :1, :1]}), [X[..., 0, 0]])


def test_partly_known_shapes_fold():
    def make(g, x):
        sizes = g.cast(g.shape(x), "int32")
        y = g.reshape(x, [g.slice(sizes, 0, 0, 1), g.Mul(g.Gather(sizes, 1), 5), g.dim(x, 3)])
        assert y.shape == (None, 20, None)
        return [y]

    assert_close(built(make), [X.reshape(2, 20, 7)])


@pytest.mark.parametrize("shape", [X.shape, (None,) * 4])
@pytest.mark.parametrize("opset", OPSETS)
def test_rules_and_spellings_hold_in_every_opset(opset, shape):
    def make(g, x):
        return [
            *g.split(x, 2, 1),
            *g.node("TopK", x, [3]),
            g.reduce("Mean", x, [1, -1]),
            g.reduce("Sum", x, keep=True),
            g.reduce("Max", g.Less(x, 0), [0]),
            g.Gelu(x),
            g.Gelu(x, approximate="tanh"),
            g.Mish(x),
            g.HardSwish(x),
            g.Celu(x, alpha=2.0),
            g.Trilu(x, 1, upper=0),
            g.Shape(x, start=1, end=-1),
            g.Pow(g.Shape(x), 3),
            g.cast(g.CumSum(g.cast(g.Round(x), "float16"), 1), FLOAT32),
            g.LayerNormalization(x, np.ones(7), axis=-1),
            g.GridSample(x, g.slice(x, 3, 0, 2), mode="bilinear"),
            g.Pad(x, [0, 0, 1, 2, 0, 0, 3, 4], 1),
            g.slice(x, 3, -1, -99, -2),
            g.Tile(x, [1, 2, 1, 1]),
            g.NonZero(x),
            g.ArgMax(x, axis=1, keepdims=0),
            g.Einsum(x, x, equation="abcd,abed->ace"),
            g.ConstantOfShape(g.shape(x), value=np.array([3])),
            g.flatten(x, 1, 2),
        ]

    assert_close(built(make, opset, shape), built(make))


def test_sub_graphs_capture_values_and_carry_sequences():
    def make(g, x):
        with g.body() as loop:
            step, going = g.parameter(INT64, ()), g.parameter(BOOL, ())
            so_far = g.parameter(FLOAT32, x.shape, sequence=True)
            with g.body() as first:
                first.outputs = [x]
            with g.body() as later:
                later.outputs = [g.Neg(x)]
            item = g.If(g.Equal(step, 0), then_branch=first, else_branch=later)
            loop.outputs = [going, g.SequenceInsert(so_far, item), step]
        items, steps = g.node("Loop", 2, True, g.SequenceEmpty(dtype=FLOAT32), body=loop)
        return [g.ConcatFromSequence(items, axis=0, new_axis=1), steps]

    assert_close(built(make), [np.stack([X, -X]), np.arange(2)])


def test_late_opsets_lack_only_the_operator_that_compose_looks_for():
    assert [name for name, (since, _) in RULES.items() if since > composing._LACKING_FROM] == [composing._NEWEST]
