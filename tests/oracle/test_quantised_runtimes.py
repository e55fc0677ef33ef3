"""Quantised programs as ONNX in other runtimes, which drop or misread quantisers that are spelt plainly."""

import json

import numpy as np
import pytest
from cases import DATA
from graphs import Net
from onnx_runtimes import Runtime
from runnable import runnable
from slim_nets import error, feeds_of, levels, rounded, slim_net

import paddleio


@pytest.fixture(scope="module", params=["onnxruntime1.15", "openvino", "mnn", "opencv4", "opencv5"])
def runtime(request):
    with Runtime(request.param) as started:
        yield started


def in_runtime(runtime, source, feeds, folder, *, free, **options):
    """MNN's converter takes other paths where it can work out sizes. OpenCV needs them."""
    free = free and runtime.kind != "opencv"
    shapes = {name: (*x.shape[:2], -1, -1) if free and x.ndim == 4 else x.shape for name, x in feeds.items()}
    paddleio.convert(source, folder / "m.onnx", input_shapes=shapes, durable=False, **options)
    found = runtime.run(folder, feeds, paddleio.Predictor(source).output_names)
    assert not isinstance(found, str), found
    return found[0]


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("case", runnable(DATA, "quantised/*"), ids=repr)
def test_outputs_are_the_real_programs(runtime, case, free, tmp_path):
    found = in_runtime(runtime, case.paths[0], case.inputs, tmp_path, free=free)
    run = json.loads((case.paths[0].parent / "expected.json").read_text(encoding="utf-8"))["run"]
    assert np.abs(found.ravel() - case.outputs[0].ravel()).mean() < run.get("mean_error", 1e-5)


def residual_net(per_channel):
    """Sums and joins of rounded results, in steps so coarse that each rounding shows."""
    net = Net()

    def conv(x, inputs):
        return net.conv(x, inputs, 8, 1, 0, Filter=levels(net, 8, inputs, 1, 1, per_channel=per_channel))

    x = rounded(net, net.input(2, 8, 6, 6), 31.7)
    x = rounded(net, net.arithmetic("add", rounded(net, conv(x, 8), 41.3), x), 23.9)
    x = rounded(net, net.op("concat", X=[conv(x, 8), x], axis=1), 37.1)
    net.fetch(conv(rounded(net, net.op("relu", X=x), 17.3), 16))
    return net


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("per_channel", "opset"), [(True, None), (False, None), (False, 11)])
@pytest.mark.parametrize("make", [slim_net, residual_net])
def test_every_rounding_happens(runtime, make, per_channel, opset, free, tmp_path):
    (source := tmp_path / "source").mkdir()
    (job := tmp_path / "job").mkdir()
    path, feeds = (net := make(per_channel)).save(source), feeds_of(net)
    (exact,) = paddleio.Predictor(path, optimize=False).run(feeds)
    assert error(np.reshape(in_runtime(runtime, path, feeds, job, free=free, opset=opset), exact.shape), exact) < 0.01


@pytest.mark.parametrize("free", [False, True])
def test_a_calibrated_file_loses_what_its_report_says(runtime, free, tmp_path):
    (source := tmp_path / "source").mkdir()
    (job := tmp_path / "job").mkdir()
    net = Net()
    x = net.op("relu", X=net.conv(net.input(2, 8, 10, 10), 8, 8, pad=1))
    x = net.op("relu", X=net.arithmetic("add", net.conv(x, 8, 8, pad=1), x))
    x = net.conv(net.op("concat", X=[x, net.conv(x, 8, 8, pad=1)], axis=1), 16, 8, pad=1)
    net.fetch(net.arithmetic("mul", x, net.op("sigmoid", X=x)))
    path, feeds = net.save(source), feeds_of(net)
    options = {"quantize": "int8", "calibration": [feeds]}
    report = paddleio.convert(path, job / "m.onnx", **options)
    assert len(report.int8) > 1
    found = in_runtime(runtime, path, feeds, job, free=free, **options)
    assert [error(found, paddleio.Predictor(path).run(feeds)[0])] == pytest.approx([*report.errors.values()], rel=0.2)
