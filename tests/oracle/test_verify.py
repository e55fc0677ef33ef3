"""convert --verify where real Paddle is installed."""

import os
import subprocess

import pytest
from cases import Case
from real_programs import ROOT, python_of

SCRIPT = """
import sys
from paddleio import _cli, _predictor

if sys.argv.pop() == "wrong":  # both of paddleio's sides agree, so only Paddle can tell
    run = _predictor.Predictor.run
    _predictor.Predictor.run = lambda self, inputs, **more: run(self, 2 * inputs["image"].data, **more)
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
