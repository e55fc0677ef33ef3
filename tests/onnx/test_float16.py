"""ONNX files in float16, run as a runtime would that really computes in it."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import DATA
from graphs import Net
from rounding import half_nodes, run_rounded
from runnable import runnable

import paddleio
from paddleio._onnx.halving import magnitudes

TOLERANCE = 1e-2  # of an output's largest magnitude
WIDTH = 64
either_way = pytest.mark.parametrize("optimize", [False, True])


def error_of(path, feeds, expected):
    onnx.checker.check_model(path, full_check=True)
    errors = []
    for found in (run_rounded(path, feeds), onnxruntime.InferenceSession(path).run(None, feeds)):
        for got, want in zip(found, expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            finite = np.isfinite(want)
            np.testing.assert_array_equal(got[~finite], want[~finite])
            if finite.any():
                errors.append(np.abs(got[finite].astype("f8") - want[finite]).max() / np.abs(want[finite]).max())
    return np.max(errors)


def halved(net, y, folder, **options):
    """The file, and how far its output is from that of the float32 program."""
    expected = [tensor.data for tensor in net.run(net.fetch(y))]
    paddleio.convert(net.save(folder), path := folder / "m.onnx", dtype="float16", durable=False, **options)
    return path, error_of(path, {name: x.data for name, x in net.feeds.items()}, expected)


def half_layers(path):
    return sum(node.op_type in ("Conv", "Gemm", "MatMul") for node in half_nodes(onnx.load(path)))


def linear(net, x, gain=1.0):
    weight = net.rng.standard_normal((WIDTH, WIDTH)) * gain / np.sqrt(WIDTH)
    return net.op("matmul_v2", X=x, Y=net.weight(values=weight.astype("f4")))


def scaled(net, x, factor, bias=0.0):
    return net.op("scale", X=x, scale=factor, bias=bias)


def rms_norm(net, x, epsilon):
    variance = net.op("reduce_mean", X=net.arithmetic("mul", x, x), dim=[-1], keep_dim=True)
    return net.arithmetic("mul", x, net.op("rsqrt", X=scaled(net, variance, 1.0, epsilon)))


def layer_norm(net, x, epsilon=1e-5):
    return net.op("layer_norm", slot="Y", X=x, epsilon=epsilon, begin_norm_axis=1)


def growing(net, x):
    for _ in range(6):
        x = net.op("relu", X=linear(net, x, 12))
    return layer_norm(net, x)


def masked(net, x):
    hidden = net.op("cast", X=net.op("less_than", X=x, Y=scaled(net, x, 0.0)), in_dtype=0, out_dtype=5)
    hidden = net.arithmetic("mul", hidden, net.weight(values=np.full(WIDTH, -1e9, "f4")))
    return net.op("softmax", X=net.arithmetic("add", linear(net, x), hidden), axis=-1)


def summed(net, x):
    rows = net.op("tile", X=net.op("relu", X=linear(net, x, 100)), repeat_times=[2000, 1])
    return layer_norm(net, linear(net, net.op("reduce_sum", X=rows, dim=[0], keep_dim=True)))


def counted(net, x):
    whole = net.op("cast", X=scaled(net, x, 1000.0, 200_000.0), in_dtype=5, out_dtype=3)
    return layer_norm(net, linear(net, net.op("cast", X=whole, in_dtype=3, out_dtype=5)))


def one_faint_channel(net, x):
    gains = np.ones(WIDTH, "f4")
    gains[0] = 1e-9
    return net.arithmetic("mul", net.op("relu", X=linear(net, x, gains)), net.weight(values=20 / gains))


HAZARDS = {
    "large weights": lambda net, x: linear(net, linear(net, x, 1e7), 1e-7),
    "weights that underflow": lambda net, x: linear(net, net.op("relu", X=linear(net, x, 1e-8)), 1e8),
    "one channel that underflows": one_faint_channel,
    "values that grow": growing,
    "large squares": lambda net, x: rms_norm(net, linear(net, x, 500), 1e-6),
    "large variances": lambda net, x: layer_norm(net, linear(net, x, 500)),
    "a tiny epsilon": lambda net, x: layer_norm(net, linear(net, x, 1e-5), 1e-12),
    "an exponential": lambda net, x: layer_norm(net, linear(net, net.op("exp", X=linear(net, x, 6)))),
    "a mask": masked,
    "a long sum": summed,
    "integers": counted,
}


@either_way
@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("hazard", HAZARDS)
def test_what_needs_float32_keeps_it_and_the_next_layer_is_float16_again(hazard, opset, optimize, tmp_path):
    net = Net()
    y = linear(net, HAZARDS[hazard](net, net.input(8, WIDTH)))
    path, error = halved(net, y, tmp_path, opset=opset, optimize=optimize)
    assert error < TOLERANCE
    assert half_layers(path) or "underflow" in hazard


def test_the_rounding_run_notices_an_overflow(tmp_path, monkeypatch):
    monkeypatch.setattr(magnitudes, "_LARGEST", np.inf)
    net = Net()
    _, error = halved(net, growing(net, net.input(8, WIDTH)), tmp_path)
    assert not error < TOLERANCE


@either_way
def test_a_batch_norm_with_huge_variances(optimize, tmp_path):
    net = Net()
    weight = net.rng.standard_normal((16, 16, 3, 3)).astype("f4") * 3e3
    y = net.batch_norm(net.conv(net.input(1, 16, 12, 12), 16, 16, Filter=net.weight(values=weight)), 16)
    net.graph.main.ops[-1].inputs["Variance"] = [net.weight(values=np.full(16, 1e9, "f4"))]
    del net.graph.main.ops[-1].outputs["VarianceOut"]
    path, error = halved(net, net.conv(net.enlarge(y, 2), 16, 16), tmp_path, optimize=optimize)
    assert error < TOLERANCE and half_layers(path) == 1 + optimize


def test_boxes_keep_their_fractions(tmp_path):
    net = Net()
    corners = net.weight(values=np.linspace(3000, 4000, WIDTH, dtype="f4"))
    path, error = halved(net, net.arithmetic("add", linear(net, net.input(8, WIDTH)), corners), tmp_path)
    assert error * 4000 < 0.01 and half_layers(path) == 1


@either_way
def test_a_chain_of_layers_is_half_the_size_and_casts_only_at_its_ends(optimize, tmp_path):
    net = Net()
    y = net.input(1, 32, 16, 16)
    for _ in range(4):
        y = net.enlarge(net.op("relu", X=net.batch_norm(net.conv(y, 32, 32), 32)), 2)
    path, error = halved(net, net.conv(y, 32, 32), tmp_path, optimize=optimize)
    assert error < TOLERANCE and half_layers(path) == 5
    assert path.stat().st_size < 0.53 * (tmp_path / "net.pdiparams").stat().st_size
    assert [node.op_type for node in onnx.load(path).graph.node].count("Cast") == 2


@pytest.mark.parametrize("case", runnable(DATA, "paddle/v[23]_*"), ids=repr)
def test_models_give_paddles_outputs(case, tmp_path):
    path = case.convert(tmp_path / "m.onnx", dtype="float16")
    assert error_of(path, case.inputs, case.outputs) < TOLERANCE


def test_it_needs_no_runtime(tmp_path):
    script = "import sys, paddleio; sys.modules['onnxruntime'] = None; paddleio.convert(*sys.argv[1:], dtype='float16')"
    subprocess.run([sys.executable, "-c", script, DATA / "paddle/v3_convnet", tmp_path / "m.onnx"], check=True)
    assert half_layers(tmp_path / "m.onnx")


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_other_dtypes_are_refused(dtype, tmp_path):
    with pytest.raises(ValueError, match="takes dtype='float16'"):
        paddleio.convert(DATA / "paddle/v3_convnet", tmp_path / "m.onnx", dtype=dtype)
