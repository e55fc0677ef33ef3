"""convert --verify."""

import importlib.machinery
import importlib.util
import io
import sys

import numpy as np
import onnx
import pytest
from cases import Case

import paddleio
from paddleio import _verifying
from paddleio._cli import main
from paddleio._verifying import real_paddle

CONVNET = Case("paddle/v1_convnet_combined")


@pytest.fixture(autouse=True)
def without_paddle(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", None)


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
    assert "reference: the source program, unoptimised (Paddle is not installed)" in out
    assert out.count(" equal") == 2 and (tmp_path / target).exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (weight_change(lambda weight: weight * 1.05), "there is a difference in"),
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


def test_wrong_weights_beside_a_program_fail(tmp_path, monkeypatch):
    spoil(monkeypatch, lambda path: paddleio.save(path, {name: -each for name, each in paddleio.load(path).items()}))
    assert verify(CONVNET.folder, tmp_path / "m.pdiparams") == 1
    assert not list(tmp_path.iterdir())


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


@pytest.mark.parametrize(
    ("worker", "status", "words"),
    [
        ("import os; os._exit(134)", 0, "unoptimised (Paddle cannot run this source: status 134)"),
        ("raise ValueError('too new')", 0, "Paddle cannot run this source: ValueError: too new"),
        ("import sys, numpy; numpy.savez(sys.argv[4], 0, 0); print('9.9')", 1, "reference: Paddle 9.9"),
    ],
)
def test_paddle_decides_where_it_can_run(tmp_path, capsys, monkeypatch, worker, status, words):
    (tmp_path / "worker.py").write_text(worker)
    monkeypatch.setitem(
        sys.modules, "paddle", importlib.util.module_from_spec(importlib.machinery.ModuleSpec("paddle", None))
    )
    monkeypatch.setattr(real_paddle, "_WORKER", str(tmp_path / "worker.py"))
    assert verify(CONVNET.folder, tmp_path / "m.onnx") == status
    assert words in capsys.readouterr().out
