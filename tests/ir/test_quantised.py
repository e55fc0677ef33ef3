"""Files with integer weights or kernels give what the real programs gave, in every target."""

import json

import numpy as np
import onnxruntime
import pytest
from cases import DATA
from graphs import Net
from runnable import runnable

import paddleio

CASES = runnable(DATA, "quantised/*")


@pytest.mark.parametrize("target", [None, "m.onnx", "m.pdmodel", "m.json", "m.nb"])
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_outputs_are_the_real_programs(case, target, tmp_path):
    path = case.convert(tmp_path / target) if target else case.paths[0]
    if target == "m.onnx":
        (found,) = onnxruntime.InferenceSession(path).run(None, case.inputs)
    else:
        (found,) = paddleio.Predictor(path).run(case.inputs)
    run = json.loads((case.paths[0].parent / "expected.json").read_text(encoding="utf-8"))["run"]
    assert found.shape == case.outputs[0].shape
    assert np.abs(found - case.outputs[0]).mean() < run.get("mean_error", 1e-5)  # a level may flip


def test_integers_without_scales_do_not_fit_a_float_declaration(tmp_path):
    net = Net()
    net.fetch(net.op("matmul_v2", X=net.input(2, 3), Y=(weight := net.weight(3, 3))))
    path = net.save(tmp_path)
    path.with_suffix(".pdiparams").write_bytes(paddleio.dumps(np.ones((3, 3), np.int8)))
    with pytest.raises(paddleio.FormatError, match=f"do not match the program.*{weight}"):
        paddleio.open(path)


def test_scales_that_fit_no_axis_are_refused():
    net = Net()
    weight = net.weight(values=np.ones((3, 4), np.int8))
    scales = {f"{weight}_quant_scale": [0.5, 0.25], "quantize_weight_bits": 8}
    graph = net.fetch(net.op("matmul_v2", X=net.input(2, 3), Y=weight, **scales))
    with pytest.raises(paddleio.UnsupportedError, match=f"matmul_v2 with 2 scales for {weight}"):
        net.run(graph)


def test_a_shared_weight_keeps_the_scales_of_its_first_layer():
    net, levels = Net(), np.int8([[127, -3], [5, 127]])
    weight, x = net.weight(values=levels), net.weight(values=np.eye(2, dtype=np.float32))
    for scales in [0.5, 0.25], [1.0, 1.0]:  # as WeightQuantization leaves them
        x = net.op("mul", X=x, Y=weight, quantize_weight_bits=8, **{f"{weight}_quant_scale": scales})
    (found,) = net.run(net.fetch(net.arithmetic("add", x, weight)))
    floats = levels * [0.5, 0.25]
    np.testing.assert_allclose(found, floats @ floats + floats, rtol=1e-6)
