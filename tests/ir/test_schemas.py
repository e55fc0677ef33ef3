"""The schemas agree with the lowerings, and a program is held to them."""

import inspect
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from graphs import Net

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.editor import Editor
from paddleio._ir.lowering import registry
from paddleio._ir.lowering.registry import lowering_of
from paddleio._ir.normal import normalise
from paddleio._ir.rewriting import Declined, rewrite
from paddleio._ir.schema import Family
from paddleio._ir.schemas import SCHEMAS

# The lowering finds these through `g.op`, as it does the lists of values.
READ_OTHERWISE = {"multiclass_nms3": ["gives_lod"], "matrix_nms": ["gives_lod"]}
# It is right whatever these hold, but a file has to state them.
ONLY_WRITTEN = {
    "argsort": ["stable"],
    "interp_antialias": ["out_d", "align_mode"],
    "accuracy": ["Out"],
    "range_v2": ["dtype"],
}


def test_a_lowering_takes_all_that_its_schema_has():
    left_out = {}
    for op_type, schema in SCHEMAS.items():
        lowering = lowering_of(op_type)
        slots = [name for name, slot in schema.inputs.items() if not (slot.unused or lowering.raw)]
        attrs = [name for name in schema.attrs if not name.endswith("values")]
        if names := [name for name in (*slots, *attrs) if name not in (*lowering.slots, *lowering.attrs)]:
            left_out[op_type] = names
    assert left_out == READ_OTHERWISE | ONLY_WRITTEN
    assert registry._REGISTERED.keys() == SCHEMAS.keys()


def test_a_default_is_stated_in_the_schema_alone():
    """A lowering has one of its own only for an attribute that some operator of its lacks."""
    supplied = {}
    for op_type, schema in SCHEMAS.items():
        lowering = lowering_of(op_type)
        always = {
            parameter
            for name, parameter in lowering.attrs.items()
            if schema.attrs[name].required or schema.attrs[name].default is not None
        }
        supplied[lowering.function] = supplied.get(lowering.function, always) & always
    for function, always in supplied.items():
        keywords = [each for each in inspect.signature(function).parameters.values() if each.kind is each.KEYWORD_ONLY]
        assert {each.name for each in keywords if each.default is each.empty} == always, function


@pytest.mark.parametrize(
    ("op_type", "given", "problem"),
    [
        ("softmax", {"axis": "last"}, "axis takes whole numbers, and holds 'last'"),
        ("softmax", {"axis": 0.5}, "axis takes whole numbers"),
        ("softmax", {"axis": [0, 1]}, "axis takes one value and has 2"),
        ("transpose2", {}, "lacks the attribute axis"),
        ("elementwise_add", {}, "lacks the input Y"),
        ("elementwise_add", {"Y": ["v0", "v0"]}, "input Y takes one variable and has 2"),
    ],
)
@pytest.mark.parametrize("target", ["m.onnx", "m.nb", "m.json"])
def test_damage_is_a_format_error_for_every_target(op_type, given, problem, target, tmp_path):
    net = Net()
    net.fetch(net.op(op_type, X=net.arithmetic("mul", net.input(2, 3), net.weight(3)), **given))
    with pytest.raises(paddleio.FormatError, match=f"the {op_type} that makes .* is not valid: .*{problem}"):
        paddleio.convert(net.save(tmp_path), tmp_path / "out" / target)


def test_a_bug_of_ours_is_not_blamed_on_the_file(monkeypatch):
    net = Net()
    graph = net.fetch(net.op("relu", X=net.input(2, 3)))
    monkeypatch.setattr("paddleio._ir.operators.activations.ONE_TO_ONE", None)
    with pytest.raises(TypeError):
        normalise(graph)


def test_each_value_knows_its_type_its_producer_and_its_uses():
    net = Net()
    x = net.op("unsqueeze", X=net.input(2, 3), axes=[0])
    y = net.op("less_than", X=x, Y=x)
    e = Editor(normalise(net.fetch(y)))
    assert (e.value(y).data_type, e.value(y).shape) == (VarType.BOOL, (1, -1, 3))
    assert e.value(x).producer.type == "unsqueeze2"
    assert e.value(x).uses == {e.value(y).producer: 2}
    assert e.value(y).producer.attrs == {"axis": -1}


def test_a_rule_replaces_or_declines():
    def doubled(e, op):
        return e.add("elementwise_mul", op.inputs["X"][0], 2.0)

    def declined(e, op):
        e.add("abs", op.inputs["X"])
        raise Declined("no reason")

    net = Net()
    x = net.input(2, 3)
    outputs = [net.op("scale", X=x, scale=2.0), net.op("relu", X=x)]
    e = Editor(normalise(net.fetch(*outputs)))
    rewrite(e, {"scale": doubled, "relu": declined})
    steps = [(op.type, op.writes(), op.obstacle) for op in e.graph.main.ops[1:-2]]
    assert steps == [("elementwise_mul", outputs[:1], ""), ("relu", outputs[1:], "no reason")]
    np.testing.assert_array_equal(net.run(e.graph, outputs[:1])[0].data, 2 * net.feeds[x].data)


@pytest.fixture
def squareplus():
    """The example of the architecture page."""
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"activations": Family("activations"), "lowers": registry.lowers, "Builder": object, "Value": object}
    exec(page.partition("```py\n")[2].partition("```")[0], names)
    yield
    del SCHEMAS["squareplus"], registry._REGISTERED["squareplus"]
    lowering_of.cache_clear()


@pytest.mark.parametrize("target", ["m.onnx", "m.nb", "m.pdmodel", "m.json"])
def test_one_schema_and_one_lowering_reach_every_target(squareplus, target, tmp_path):
    net = Net()
    net.fetch(net.op("squareplus", X=net.arithmetic("mul", name := net.input(2, 3), factor := net.weight(3))))
    x, path = net.feeds[name].data, tmp_path / "out" / target
    paddleio.convert(net.save(tmp_path), path)
    if target == "m.onnx":
        (found,) = onnxruntime.InferenceSession(path).run(None, {name: x})
    else:
        (found,) = paddleio.Predictor(path).run(x)
        with paddleio.open(path) as model:
            assert "squareplus" not in {op.type for op in model.program.ops}
    x = x * net.graph.weights[factor].array
    np.testing.assert_allclose(found, (x + np.sqrt(x * x + 4)) / 2, rtol=1e-6)
