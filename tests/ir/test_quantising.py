"""Integer kernels against the exact simulation, and `quantize="int8"` against the float model."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Net, compare, nest
from slim_nets import error, feeds_of, levels, linear, rounded, slim_net

import paddleio
from paddleio._cli import main


def float_net():
    net = Net()
    x = net.op("relu", X=net.conv(net.input(1, 64, 14, 14), 64, 64, pad=1))
    x = net.op("relu", X=net.arithmetic("add", net.conv(x, 64, 64, pad=1), x))
    rows = net.op("reshape2", X=net.conv(x, 64, 64, pad=1), shape=[-1, 448])
    net.fetch(net.arithmetic("add", net.op("matmul_v2", X=rows, Y=net.weight(448, 300)), net.weight(300)))
    return net


def in_onnx_runtime(path, feeds):
    """The first output, and the operators that the runtime made of the file."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 3, f"{path}.optimised"
    onnx.checker.check_model(path, full_check=True)
    found = onnxruntime.InferenceSession(path, options).run(None, feeds)[0]
    return found, Counter(node.op_type for node in onnx.load(f"{path}.optimised", format="protobuf").graph.node)


def test_integer_kernels_give_what_the_simulation_gives(tmp_path):
    path, feeds = (net := slim_net()).save(tmp_path), feeds_of(net)
    (exact,) = paddleio.Predictor(path, optimize=False).run(feeds)
    assert error(paddleio.Predictor(path).run(feeds)[0], exact) < 0.01  # a rounded bias flips a few levels
    paddleio.convert(path, tmp_path / "m.onnx")
    found, kernels = in_onnx_runtime(tmp_path / "m.onnx", feeds)
    assert error(found, exact) < 0.01
    assert kernels["QLinearConv"] == 3


def test_old_opsets_take_one_scale_for_a_weight_or_the_simulation(tmp_path):
    path = slim_net().save(tmp_path)
    with pytest.raises(paddleio.UnsupportedError, match="scale for each channel; give opset=13"):
        paddleio.convert(path, tmp_path / "m.onnx", opset=12)
    for per_channel in (True, False):
        (folder := tmp_path / str(per_channel)).mkdir()
        path, feeds = (net := slim_net(per_channel)).save(folder), feeds_of(net)
        paddleio.convert(path, tmp_path / "m.onnx", opset=11, optimize=not per_channel)
        (exact,) = paddleio.Predictor(path, optimize=False).run(feeds)
        assert error(in_onnx_runtime(tmp_path / "m.onnx", feeds)[0], exact) < 0.01


def test_a_matrix_is_stored_once_and_multiplied_in_signed_halves(tmp_path):
    net = Net()
    levels = net.rng.choice(np.int8([-128, -127, 1, 127]), (256, 128))
    weight = linear(net, "dequantize", net.weight(values=levels), np.linspace(1, 2, 128), 1)
    net.fetch(net.op("matmul_v2", X=rounded(net, net.input(2, 3, 256), 3), Y=weight))
    paddleio.convert(path := net.save(tmp_path), target := tmp_path / "m.onnx")
    found, kernels = in_onnx_runtime(target, feeds := feeds_of(net))
    assert error(found, paddleio.Predictor(path, optimize=False).run(feeds)[0]) < 1e-5
    assert kernels["MatMulIntegerToFloat"] == 1
    assert target.stat().st_size < 1.2 * levels.size
    stored = onnx.load(f"{target}.optimised", format="protobuf").graph.initializer
    (halves,) = [onnx.numpy_helper.to_array(each) for each in stored if len(each.dims) == 2]
    assert halves.dtype == np.int8  # beside unsigned ones, OpenVINO rounds the input anew
    assert np.abs(halves).max() == 64  # which cannot saturate


def test_a_bias_that_dwarfs_its_weights_does_not_overflow(tmp_path):
    net = Net()
    weight = linear(net, "dequantize", net.weight(values=np.full((2, 4, 1, 1), 100, np.int8)), [1e-12, 0], 0)
    y = net.conv(rounded(net, net.input(1, 4, 2, 2), 3), 4, 2, 1, Filter=weight)
    y = net.arithmetic("add", y, net.weight(values=np.float32([1, -2])), axis=1)
    net.fetch(net.op("abs", X=rounded(net, y, 127 / 50)))
    paddleio.convert(path := net.save(tmp_path), tmp_path / "m.onnx")
    for found in paddleio.Predictor(path).run(feeds_of(net))[0], in_onnx_runtime(tmp_path / "m.onnx", feeds_of(net))[0]:
        np.testing.assert_allclose(found[0, :, 0, 0], [1, 2], rtol=1e-5)


@pytest.mark.parametrize("calibrated", [False, True])
def test_a_float_model_becomes_int8(calibrated, tmp_path):
    path, feeds = (net := float_net()).save(tmp_path), feeds_of(net)
    (exact,) = paddleio.Predictor(path).run(feeds)
    options = {"quantize": "int8", "calibration": [feeds] if calibrated else None}
    report = paddleio.convert(path, tmp_path / "m.onnx", **options)
    found, kernels = in_onnx_runtime(tmp_path / "m.onnx", feeds)
    assert (tmp_path / "m.onnx").stat().st_size < 0.28 * path.with_suffix(".pdiparams").stat().st_size
    assert 0 < error(found, exact) < 0.04
    assert not report.kept_float
    assert bool(kernels["QLinearConv"]) == bool(report.int8) == calibrated
    assert list(report.errors.values()) == pytest.approx([error(found, exact)], rel=0.1 if calibrated else 0.5)
    predictor = paddleio.Predictor(path, **options)
    assert 0 < error(predictor.run(feeds)[0], exact) < 0.04
    assert len(predictor.quantization.int8) == (4 if calibrated else 1)


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_blank_calibration_leaves_activations_alone(value, tmp_path):
    path, feeds = (net := float_net()).save(tmp_path), feeds_of(net)
    blank = {name: np.full_like(array, value) for name, array in feeds.items()}
    report = paddleio.convert(path, tmp_path / "m.onnx", quantize="int8", calibration=[blank, blank])
    assert set(report.weights_only.values()) == {"has only blank calibration"}
    assert error(in_onnx_runtime(tmp_path / "m.onnx", feeds)[0], paddleio.Predictor(path).run(feeds)[0]) < 0.04


def test_a_state_that_calibration_leaves_at_zero_is_not_clipped_to_zero(tmp_path):
    net = Net()
    net.fetch(net.arithmetic("add", *(net.op("matmul_v2", X=net.input(4, 16), Y=net.weight(16, 16)) for _ in "xh")))
    path, feeds = net.save(tmp_path), feeds_of(net)
    start = {name: array * at for at, (name, array) in enumerate(feeds.items())}
    report = paddleio.convert(path, tmp_path / "m.onnx", quantize="int8", calibration=[start])
    assert len(report.int8) == len(report.weights_only) == 1
    assert error(in_onnx_runtime(tmp_path / "m.onnx", feeds)[0], paddleio.Predictor(path).run(feeds)[0]) < 0.04


def test_a_layer_that_loses_too_much_stays_float_and_is_reported(tmp_path):
    net = Net()
    first, uneven = net.rng.standard_normal((2, 16, 16), np.float32)
    first[:, 0] *= 1e-4  # a faint channel, whose large weights leave no levels for the others
    uneven[0] *= 1e4
    names = [net.weight(values=first), net.weight(values=uneven)]
    net.fetch(net.op("matmul_v2", X=net.op("tanh", X=net.op("matmul_v2", X=net.input(64, 16), Y=names[0])), Y=names[1]))
    report = paddleio.convert(net.save(tmp_path), tmp_path / "m.onnx", quantize="int8", calibration=[feeds_of(net)])
    assert report.kept_float == {names[1]: "loses too much"}
    assert f"float32 (loses too much): {names[1]}" in str(report)
    assert max(report.errors.values()) < 0.04


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"quantize": "int16"}, "quantize must be 'int8'"),
        ({"calibration": [1]}, "quantize must be 'int8' with calibration"),
        ({"quantize": "int8", "calibration": []}, "calibration is empty"),
        ({"quantize": "int8", "calibration": {"x": 1}}, "iterable of inputs"),
        ({"quantize": "int8", "calibration": [np.zeros(3, np.float32)]}, "calibration sample 1: .*must be float32"),
        ({"quantize": "int8", "dtype": "float16"}, "not both"),
    ],
)
def test_bad_arguments_write_nothing(options, problem, tmp_path):
    with pytest.raises((ValueError, TypeError), match=problem):
        paddleio.convert(float_net().save(tmp_path), tmp_path / "m.onnx", **options)
    assert not (tmp_path / "m.onnx").exists()


def test_a_float_input_of_an_int8_weight_is_not_rounded(tmp_path):
    net = Net()
    net.fetch(net.op("matmul_v2", X=net.input(2, 5, 128), Y=levels(net, 128, 64, axis=1)))
    paddleio.convert(path := net.save(tmp_path), tmp_path / "m.onnx")
    (exact,) = paddleio.Predictor(path, optimize=False).run(feeds_of(net))
    assert error(in_onnx_runtime(tmp_path / "m.onnx", feeds_of(net))[0], exact) < 1e-5


def test_a_float_weight_stays_exact_behind_a_quantised_input(tmp_path):
    net = Net()
    product = net.op("matmul_v2", X=rounded(net, net.input(8, 16), 3), Y=net.weight(16, 16))
    weight = linear(net, "dequantize", net.weight(values=np.eye(16, dtype=np.int8)), [127], -1)
    net.fetch(net.op("matmul_v2", X=product, Y=weight))
    paddleio.convert(path := net.save(tmp_path), tmp_path / "m.onnx")
    found, kernels = in_onnx_runtime(tmp_path / "m.onnx", feeds := feeds_of(net))
    assert error(found, paddleio.Predictor(path, optimize=False).run(feeds)[0]) < 1e-5
    assert not kernels["Cast"]  # OpenCV 4 holds codes as signed, and would cast those


@pytest.mark.parametrize("reshaped", [False, True])
def test_two_roundings_in_a_row_both_happen(reshaped, tmp_path):
    net = Net()
    x = rounded(net, net.input(8, 16), 30)
    x = rounded(net, net.op("reshape2", X=x, shape=[2, 4, 16]) if reshaped else x, 3)
    weight = linear(net, "dequantize", net.weight(values=np.eye(16, dtype=np.int8)), [127], -1)
    net.fetch(net.op("matmul_v2", X=x, Y=weight))
    paddleio.convert(path := net.save(tmp_path), tmp_path / "m.onnx")
    found, _ = in_onnx_runtime(tmp_path / "m.onnx", feeds := feeds_of(net))
    assert error(found, paddleio.Predictor(path, optimize=False).run(feeds)[0]) < 1e-5


def test_a_calibrated_file_is_verified_on_a_sample(tmp_path):
    path, (image,) = (net := float_net()).save(tmp_path), feeds_of(net).values()
    np.save(sample := tmp_path / "x.npy", image / 100)  # made-up inputs would be clipped
    arguments = ["convert", path, tmp_path / "m.onnx", "--quantize", "int8", "--calibration", sample, "--verify"]
    assert main(list(map(str, arguments))) == 0


@pytest.mark.parametrize("target", ["m.onnx", "m.nb", None])
def test_without_calibration_the_outputs_are_checked_too(target, tmp_path):
    net = Net()
    shared, apart = net.rng.standard_normal((2, 512, 256), np.float32)
    first, second = (net.weight(values=shared + sign * apart / 100) for sign in (1, -1))  # each rounds well alone
    x = net.op("matmul_v2", X=net.input(4, 512), Y=(harmless := net.weight(512, 512)))
    net.fetch(net.arithmetic("sub", net.op("matmul_v2", X=x, Y=first), net.op("matmul_v2", X=x, Y=second)))
    path, feeds = net.save(tmp_path), feeds_of(net)
    options = {"targets": "arm"} if target == "m.nb" else {}
    report = target and paddleio.convert(path, tmp_path / target, quantize="int8", **options)
    if target == "m.onnx":
        found, _ = in_onnx_runtime(tmp_path / target, feeds)
    else:
        predictor = paddleio.Predictor(tmp_path / target) if target else paddleio.Predictor(path, quantize="int8")
        (found,), report = predictor.run(feeds), report or predictor.quantization
    assert report.kept_float == dict.fromkeys((first, second), "loses too much")
    assert harmless in [*report.int8, *report.weights_only]
    actual = error(found, paddleio.Predictor(path).run(feeds)[0])
    assert list(report.errors.values()) == pytest.approx([actual], rel=0.5)
    assert 0 < actual < 0.035


def test_rows_that_change_places_in_a_ranking_are_no_error(tmp_path):
    net = Net()
    rows = net.op("matmul_v2", X=net.given(np.ones((400, 16), np.float32), (400, 16)), Y=net.weight(16, 4))
    scores = net.op("reduce_sum", X=rows, dim=[1])
    net.fetch(net.op("gather", X=rows, Index=net.op("top_k_v2", slot="Indices", X=scores, k=100)))
    report = paddleio.convert(net.save(tmp_path), tmp_path / "m.onnx", quantize="int8")
    assert not report.kept_float
    assert 0 < max(report.errors.values()) < 0.02


def test_a_model_that_made_up_inputs_do_not_fit_is_quantised_with_a_warning(tmp_path):
    net = Net()
    x = net.op("reshape2", X=net.given(np.ones((1, 77), np.float32), (1, -1)), shape=[7, 11])
    net.fetch(net.op("matmul_v2", X=x, Y=net.weight(11, 8)))
    with pytest.warns(
        paddleio.PaddleIOWarning, match=r"not checked.*; give real ones as calibration \(--calibration\)$"
    ):
        report = paddleio.convert(net.save(tmp_path), tmp_path / "m.onnx", quantize="int8")
    assert report.weights_only
    assert not report.errors


def test_a_loop_is_cut_short_on_made_up_inputs_and_only_on_those(tmp_path):
    net = Net()
    image, step = net.input(1, 8, 6, 6), net.input(1, 1)
    total = net.op("assign", X=step)
    going, start = compare(net, "less_than", total, 2000), len(net.graph.main.ops)
    net.op("elementwise_add", total, X=total, Y=step, axis=-1)  # a negative step never gets there
    compare(net, "less_than", total, 2000, going)
    nest(net, start, "while", {"Condition": [going], "X": [total, step]}, {"Out": [total, going]})
    net.fetch(total, net.conv(net.arithmetic("add", image, net.op("tanh", X=total)), 8, 8))
    path, feeds = net.save(tmp_path), feeds_of(net) | {step: np.ones((1, 1), np.float32)}
    report = paddleio.convert(path, tmp_path / "m.onnx", quantize="int8")
    assert report.weights_only
    assert 0 < max(report.errors.values()) < 0.02
    assert paddleio.Predictor(path, quantize="int8").run(feeds)[0] == 2000
    assert onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)[0] == 2000
