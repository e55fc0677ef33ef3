"""convert --verify with real Paddle and Paddle-Lite."""

import os
import subprocess

import pytest
from cases import Case
from real_programs import ROOT, python_of
from small_programs import cast_between

from paddleio._cli import main

SCRIPT = """
import sys
from paddleio import _cli
from paddleio._program.pir.forms import FORMS

if sys.argv.pop() == "wrong":  # both of paddleio's sides read relu as tanh, so only Paddle can tell
    FORMS["relu"].op = "tanh"
sys.exit(_cli.main())
"""


@pytest.mark.parametrize(
    ("name", "target", "kind", "status", "reference"),
    [
        ("paddle/v3_convnet", "m.onnx", "right", 0, "Paddle 3.3.1"),
        ("paddle/v3_convnet", "m.pdmodel", "wrong", 1, "Paddle 3.3.1"),
        ("paddle/v1_lod_sequence", "m.onnx", "right", 0, "Paddle 3.3.1"),
        ("lite/conv_x86_v2_12_protobuf", "m.onnx", "right", 0, "the source program"),
    ],
)
def test_paddle_is_the_reference(tmp_path, name, target, kind, status, reference):
    command = [python_of("paddle3"), "-c", SCRIPT, "convert", Case(name).folder, tmp_path / target, "--verify", kind]
    result = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert (result.returncode, (tmp_path / target).exists()) == (status, status == 0), result.stderr
    assert result.stdout.startswith(f"reference: {reference}")


@pytest.mark.parametrize(
    ("name", "target", "environment", "reference", "written"),
    [
        ("paddle/v3_convnet", "m.pdmodel", "paddle3", "Paddle 3.3.1", "Paddle 3.3.1"),
        ("paddle/v3_convnet", "folder/", "paddle3", "Paddle 3.3.1", "Paddle 3.3.1"),
        ("paddle/v3_convnet", "m.pdmodel", "paddle2", "the source program", "Paddle 2.6.2"),
        ("paddle/v1_lod_sequence", "folder/", "paddle1", "Paddle 1.8.5", "Paddle 1.8.5"),
        ("paddle/v1_convnet_combined", "m.nb", "paddle1", "Paddle 1.8.5", "Paddle-Lite 2.12"),
        ("paddle/v2_transformer", "m.nb", "paddle1", "the source program", "Paddle-Lite 2.12"),
        ("lite/seq_x86_v2_12_lod", "m.onnx", "paddle1", "Paddle-Lite 2.12", "ONNX Runtime"),
        ("lite/conv_arm_v2_12_fp16", "m.nb", "paddle1", "the source program", "paddleio (Paddle-Lite 2.12 for x86"),
    ],
)
def test_a_named_interpreter_runs_what_it_can(tmp_path, capsys, name, target, environment, reference, written):
    arguments = [Case(name).folder, f"{tmp_path}/{target}", "--verify-python", python_of(environment)]
    assert main(["convert", *map(str, arguments)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith(f"reference: {reference}") and lines[1].startswith(f"written file: {written}")


@pytest.mark.parametrize("types", [("BF16", "FP32"), ("FP32", "BF16"), ("FP32", "COMPLEX64")], ids="-".join)
def test_the_file_is_not_blamed_for_ports_that_paddle_cannot_pass(tmp_path, capsys, types):
    arguments = [cast_between(tmp_path, *types), tmp_path / "out/m.json", "--verify-python", python_of("paddle3")]
    assert main(["convert", *map(str, arguments)]) == 1
    assert "this interpreter cannot run the written file: the predictor" in capsys.readouterr().err
