"""Predictor and written ONNX files on an emulated CPU whose products of uint8 and int8 saturate."""

import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest
from slim_nets import error, feeds_of, slim_net

import paddleio

CHECK = """
import sys, numpy, onnxruntime, paddleio
from paddleio._running.probing import products_saturate

assert products_saturate()
model, file, x = sys.argv[1], sys.argv[2], numpy.load(sys.argv[3])
session = onnxruntime.InferenceSession(file)
numpy.save(sys.argv[3], [paddleio.Predictor(model).run(x)[0], session.run(None, {session.get_inputs()[0].name: x})[0]])
"""


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_nothing_saturates_without_vnni(tmp_path):
    path, (x,) = (net := slim_net()).save(tmp_path), feeds_of(net).values()
    paddleio.convert(path, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    arguments = [path, tmp_path / "m.onnx", tmp_path / "x.npy"]
    subprocess.run(["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", CHECK, *arguments], check=True)
    (exact,) = paddleio.Predictor(path, optimize=False).run(x)
    assert max(error(found, exact) for found in np.load(tmp_path / "x.npy")) < 0.01
