"""convert --verify."""

import io
import os
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from cases import Case
from graphs import Net
from small_programs import cast_between

import paddleio
from paddleio import _verifying
from paddleio._cli import main

CONVNET = Case("paddle/v1_convnet_combined")


@pytest.fixture(autouse=True)
def without_paddle(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", None)
    monkeypatch.setitem(sys.modules, "paddlelite", None)


def verify(source, target, *more):
    return main(["convert", str(source), str(target), "--verify", *map(str, more)])


def spoil(monkeypatch, change):
    """Makes the conversion write a wrong file."""

    def convert(model, path, **options):
        paddleio.convert(model, path, **options)
        change(path)

    monkeypatch.setattr(_verifying, "convert", convert)


def onnx_change(change):
    def apply(path):
        model = onnx.load(path)
        change(model.graph)
        onnx.save(model, path)

    return apply


def weight_change(change):
    def apply(graph):
        weight = next(each for each in graph.initializer if len(each.dims) == 4)
        weight.CopyFrom(onnx.numpy_helper.from_array(change(onnx.numpy_helper.to_array(weight)), weight.name))

    return onnx_change(apply)


@pytest.mark.parametrize(
    ("source", "target", "more"),
    [
        ("paddle/v1_convnet_combined", "m.onnx", []),
        ("paddle/v1_convnet_combined", "m.bin", ["--format", "onnx"]),
        ("paddle/v1_convnet_combined", "folder/", []),
        ("paddle/v1_convnet_combined", "m.pdiparams", ["--quantize-fold", "1"]),
        ("paddle/v1_lod_sequence", "m.onnx", []),
        ("paddle/v2_transformer", "m.onnx", []),
        ("paddle/v3_convnet", "m.onnx", ["--input-shape", "image=2,3,10,14"]),
        ("paddle/v3_convnet", "m.pdmodel", []),
        ("paddle/v3_convnet", "m.nb", []),
        ("paddle/v3_convnet", "m.nb", ["--quantize", "int8"]),
        ("lite/seq_x86_v2_12_lod", "m.onnx", []),
    ],
)
def test_a_right_conversion_passes_and_is_written(tmp_path, capsys, source, target, more):
    assert verify(Case(source).folder, f"{tmp_path}/{target}", *more) == 0
    out = capsys.readouterr().out
    absent = "Paddle-Lite" if source.startswith("lite") else "Paddle"
    assert f"reference: the source program, unoptimised ({absent} is not installed), in paddleio" in out
    assert ("written file: ONNX Runtime 1." if "onnx" in [*more, target[2:]] else "written file: paddleio (") in out
    assert out.count(" equal") == 2 and (tmp_path / target).exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (weight_change(lambda weight: weight * 1.05), "; they first part at "),
        (weight_change(lambda weight: weight * np.nan), "there is a difference in"),
        (onnx_change(lambda graph: graph.output.pop()), "1 output, not 2"),
        (onnx_change(lambda graph: graph.output.reverse()), "there is a difference in"),
        (onnx_change(lambda graph: graph.node.pop(0)), "ONNX Runtime cannot load it"),
    ],
)
def test_a_wrong_file_fails_and_replaces_nothing(tmp_path, capsys, monkeypatch, change, words):
    (tmp_path / "m.onnx").write_bytes(b"old")
    spoil(monkeypatch, change)
    assert verify(CONVNET.folder, tmp_path / "m.onnx") == 1
    error = capsys.readouterr().err
    assert words in error and str(tmp_path / "m.onnx") in error and error.count("\n") == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_wrong_weights_beside_a_program_fail(tmp_path, monkeypatch, capsys):
    spoil(monkeypatch, lambda path: paddleio.save(path, {name: -each for name, each in paddleio.load(path).items()}))
    assert verify(CONVNET.folder, tmp_path / "m.pdiparams") == 1
    assert not list(tmp_path.iterdir())
    assert "they first part at conv2d_0.tmp_0 (conv2d)" in capsys.readouterr().err


def test_a_difference_that_only_the_real_program_shows(tmp_path, monkeypatch, capsys):
    def written_runner(path, *_):
        predictor = paddleio.Predictor(path)
        return lambda runs: _verifying.Side("a faulty runtime", [[-y for y in predictor.run(x)] for x in runs])

    monkeypatch.setattr(_verifying, "written_runner", written_runner)
    assert verify(CONVNET.folder, tmp_path / "m.pdmodel") == 1
    assert "as paddleio runs the two, no variable is off" in capsys.readouterr().err


def test_the_tolerance_can_be_given(tmp_path):
    assert verify(CONVNET.folder, tmp_path / "m.pdiparams", "--quantize-fold", 1, "--verify-tolerance", 1e-6) == 1


def test_given_inputs_and_a_source_on_stdin(tmp_path, capsys, monkeypatch):
    np.save(tmp_path / "x.npy", np.ones((5, 3, 12, 12), "float32"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Case("lite/conv_x86_v2_12").paths[0].read_bytes())))
    assert verify("-", tmp_path / "m.onnx", "--verify-input", tmp_path / "x.npy") == 0
    assert "\ninputs: image float32[5, 3, 12, 12]" in capsys.readouterr().out
    onnx.checker.check_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("target", ["m.onnx", "m.pdmodel", "m.nb"])
def test_a_part_of_a_program(tmp_path, capsys, target):
    cuts = "--input relu_0.tmp_0 --output pool2d_0.tmp_0 --input-shape relu_0.tmp_0=2,6,4,4 --rename relu_0.tmp_0=x"
    assert verify(Case("paddle/v2_convnet").folder, tmp_path / target, *cuts.split()) == 0
    out = capsys.readouterr().out
    assert "relu_0.tmp_0 float32[2, 6, 4, 4]" in out and "\npool2d_0.tmp_0" in out


def test_a_target_without_a_program_is_wrong_usage(tmp_path, capsys):
    assert verify(CONVNET.folder, tmp_path / "m.safetensors") == 2
    assert "paddleio diff" in capsys.readouterr().err and not list(tmp_path.iterdir())


def through_pipe(path, data):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    return path


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_the_program_the_weights_and_an_input_may_be_pipes(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((2, 3, 12, 12), "float32"))
    files = [Case("paddle/v2_convnet").folder / f"inference.{end}" for end in ("pdmodel", "pdiparams")]
    program, weights, image = (
        through_pipe(tmp_path / f"pipe{at}", file.read_bytes()) for at, file in enumerate([*files, tmp_path / "x.npy"])
    )
    assert verify(program, tmp_path / "m.onnx", "--params", weights, "--verify-input", f"image={image}") == 0
    onnx.checker.check_model(tmp_path / "m.onnx")


def detector(folder, threshold):
    """It fires where a patch is dark throughout, as in a stroke, and so never on noise."""
    folder.mkdir(exist_ok=True)
    net = Net()
    darkness = net.weight(values=np.full((1, 3, 3, 3), -1 / 27, np.float32))
    mean = net.conv(net.input(1, 3, 8, 8), 3, 1, Filter=darkness)
    net.fetch(net.op("sigmoid", X=net.op("scale", X=mean, scale=50.0, bias=-50.0 * threshold)))
    return net.save(folder)


@pytest.mark.parametrize(("threshold", "style"), [(1.2, "a page"), (3, "noise from -10 to 10")])
def test_other_inputs_are_tried_when_noise_gives_zeros(tmp_path, capsys, monkeypatch, threshold, style):
    source = detector(tmp_path, threshold)
    assert verify(source, tmp_path / "m.onnx") == 0
    assert f" and {style})" in capsys.readouterr().out
    spoil(monkeypatch, weight_change(lambda weight: weight * 0))
    assert verify(source, tmp_path / "blind.onnx", "--no-optimize") == 1
    assert "there is a difference" in capsys.readouterr().err


def test_narrowed_weights_may_not_erase_a_mask(tmp_path, monkeypatch):
    source, blind, options = detector(tmp_path, 1.2), detector(tmp_path / "other", 9), ["--quantize-fold", 1]
    assert verify(source, tmp_path / "right/m.pdiparams", *options) == 0
    monkeypatch.setattr(_verifying, "convert", lambda _, *to, **how: paddleio.convert(blind, *to, **how))
    assert verify(source, tmp_path / "blind/m.pdiparams", *options) == 1


@pytest.mark.parametrize(
    ("bias", "state"), [([0, 0], "all zero"), ([3, 3], "constant"), ([1, 2], "constant"), ([np.nan] * 2, "NaN")]
)
def test_outputs_that_prove_nothing_fail(tmp_path, capsys, bias, state):
    net = Net()
    nothing = net.op("scale", X=net.input(1, 2), scale=0.0)
    net.fetch(net.arithmetic("add", nothing, net.weight(values=np.array(bias, np.float32))))
    assert verify(net.save(tmp_path), tmp_path / "m.onnx") == 1
    error = capsys.readouterr().err
    assert f"the outputs are {state}" in error and "give a real input with --verify-input" in error
    assert not (tmp_path / "m.onnx").exists()


def test_a_given_input_must_show_something_too(tmp_path, capsys):
    source, image = detector(tmp_path, 500), np.zeros((1, 3, 8, 8), np.float32)
    for status, ink in ((1, 0), (0, -1000)):
        image[..., :4] = ink
        np.save(tmp_path / "x.npy", image)
        assert verify(source, tmp_path / "m.onnx", "--verify-input", tmp_path / "x.npy") == status
    assert "all zero on the given input" in capsys.readouterr().err


def test_small_outputs_are_held_to_their_own_size(tmp_path, monkeypatch):
    net = Net()
    net.fetch(net.op("scale", X=net.op("tanh", X=net.conv(net.input(1, 3, 8, 8), 3, 2)), scale=4e-4))
    source = net.save(tmp_path)
    assert verify(source, tmp_path / "m.onnx") == 0
    spoil(monkeypatch, weight_change(lambda weight: weight * 0))
    assert verify(source, tmp_path / "m.onnx") == 1


# A stand-in for Paddle-Lite, which tests/oracle has for real.
LITE = """
import os, sys
from paddleio.lite import MobileConfig, create_paddle_predictor as _create

def create_paddle_predictor(config):
    %s
    return _create(config)
"""
ABORT = "print('[F 1/1 op.cc:9 Run] Check failed: fused', file=sys.stderr, flush=True); os._exit(134)"
HALVED = "import numpy, paddleio.lite as l; l.Tensor.numpy = lambda self, n=l.Tensor.numpy: n(self) / 2"


@pytest.fixture
def install_lite(tmp_path_factory, monkeypatch):
    def install(behaviour="pass", machine="x86_64"):
        site = tmp_path_factory.mktemp("site")
        (site / "paddlelite-2.12.dist-info").mkdir()
        (site / "paddlelite").mkdir()
        (site / "paddlelite/__init__.py").touch()
        (site / "paddlelite/lite.py").write_text(LITE % behaviour)
        (site / "sitecustomize.py").write_text(f"import platform; platform.machine = lambda: {machine!r}")
        package = os.path.dirname(os.path.dirname(paddleio.__file__))
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), package]))
        return "--verify-python", sys.executable

    return install


@pytest.mark.parametrize(
    ("behaviour", "status", "words"),
    [
        ("pass", 0, "written file: Paddle-Lite 2.12\n"),
        (HALVED, 1, "there is a difference in"),
        (ABORT, 1, "nothing was written: Paddle-Lite 2.12 cannot run it: Check failed: fused"),
    ],
)
def test_the_real_program_judges_the_written_file(tmp_path, capsys, install_lite, behaviour, status, words):
    assert verify(CONVNET.folder, tmp_path / "m.nb", *install_lite(behaviour)) == status
    assert words in "".join(capsys.readouterr()) and (tmp_path / "m.nb").exists() == (status == 0)


@pytest.mark.parametrize(
    ("machine", "status", "words"),
    [("x86_64", 0, "paddleio (Paddle-Lite 2.12 for x86 cannot judge a file for arm)"), ("aarch64", 1, "difference")],
)
def test_lite_judges_only_files_for_its_processor(tmp_path, capsys, install_lite, machine, status, words):
    assert verify(CONVNET.folder, tmp_path / "m.nb", "--targets", "arm", *install_lite(HALVED, machine)) == status
    assert words in "".join(capsys.readouterr())


def test_lite_is_the_reference_for_its_own_files(tmp_path, capsys, install_lite):
    assert verify(Case("lite/conv_x86_v2_12").folder, tmp_path / "m.onnx", *install_lite(HALVED)) == 1
    assert "reference: Paddle-Lite 2.12\n" in capsys.readouterr().out


def test_a_source_that_the_real_program_fails_on_is_run_by_paddleio(tmp_path, capsys, install_lite):
    only_the_source = f"if 'written' not in open(sys.argv[1]).read(): {ABORT}"
    assert verify(Case("lite/conv_x86_v2_12").folder, tmp_path / "m.nb", *install_lite(only_the_source)) == 0
    assert "unoptimised (Paddle-Lite 2.12 cannot run it: Check failed: fused), in paddleio" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "words"),
    [("m.pdmodel", "the written file: Paddle is not installed"), ("m.onnx", "the source: Paddle is not installed")],
)
def test_a_named_interpreter_has_to_serve(tmp_path, capsys, install_lite, target, words):
    if subprocess.run([sys.executable, "-c", "import paddle"], capture_output=True).returncode == 0:
        pytest.skip("this interpreter has Paddle")
    assert verify(CONVNET.folder, tmp_path / target, *install_lite()) == 1
    assert f"{sys.executable}: this interpreter cannot run {words}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_interpreter_is_an_error(tmp_path, capsys):
    assert main(["convert", str(CONVNET.folder), str(tmp_path / "m.nb"), "--verify-python", str(tmp_path / "py")]) == 1
    assert "py: is no program" in capsys.readouterr().err and not list(tmp_path.iterdir())


UNUSUAL_PORTS = [("BF16", "FP32"), ("FP32", "BF16"), ("BOOL", "BF16"), ("COMPLEX64", "FP32"), ("FP32", "COMPLEX64")]


@pytest.mark.parametrize("types", UNUSUAL_PORTS, ids="-".join)
def test_onnx_files_with_ports_that_the_runtime_takes_in_another_form(tmp_path, capsys, monkeypatch, types):
    source = cast_between(tmp_path, *types)
    assert verify(source, tmp_path / "m.onnx") == 0
    assert main(["diff", str(source), str(tmp_path / "m.onnx"), "--run"]) == 0

    def negate(graph):
        weight = next(each for each in graph.initializer if each.dims == [3])
        weight.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(weight), weight.name))

    spoil(monkeypatch, onnx_change(negate))
    assert verify(source, tmp_path / "wrong.onnx") == 1
    assert "there is a difference in" in capsys.readouterr().err


@pytest.mark.parametrize("types", UNUSUAL_PORTS, ids="-".join)
def test_paddle_is_not_asked_about_ports_that_it_cannot_pass(tmp_path, capsys, monkeypatch, types):
    monkeypatch.setattr(_verifying.worker, "installed", lambda: {"machine": "x86_64", "paddle": "3.3.1"})
    assert verify(cast_between(tmp_path, *types), tmp_path / "out/m.json") == 0
    assert "written file: paddleio (the predictor of Paddle 3.3.1 passes no " in capsys.readouterr().out


def test_an_infinite_imaginary_part_leaves_the_real_part_alone(tmp_path, capsys):
    net = Net()
    x = net.input(2, 3)
    net.fetch(net.op("complex", X=x, Y=net.arithmetic("add", x, net.weight(values=np.float32([np.inf, np.nan, 1])))))
    assert verify(net.save(tmp_path), tmp_path / "m.onnx") == 0
    assert not capsys.readouterr().err
