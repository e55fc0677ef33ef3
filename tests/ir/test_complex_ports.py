"""Complex inputs and outputs: a Predictor takes and gives them as they are, and an ONNX file as pairs."""

import numpy as np
import onnxruntime
from differential import as_pairs
from packed_cases import unpack

import paddleio


def test_the_spectrum_of_a_cut_program_is_complex(tmp_path):
    source = unpack("2.6/spectra/fft_of_free_lengths", tmp_path / "case") / "model.pdmodel"
    with paddleio.open(source) as model:
        op = next(op for op in model.program.ops if op.type == "fft_c2c")
        ports = {"inputs": list(op.inputs["X"]), "outputs": list(op.outputs["Out"])}
        for name in ("m.pdmodel", "m.onnx"):
            paddleio.convert(model, tmp_path / name, **ports)
    z = np.random.default_rng(0).normal(size=(3, 11, 2)).astype("f4").view("c8")[..., 0]

    predictor = paddleio.Predictor(tmp_path / "m.pdmodel")
    for _ in range(2):  # the second run takes the short way
        (found,) = predictor.run(z)
        assert found.dtype == np.complex64
        np.testing.assert_allclose(found, np.fft.fft(z), atol=1e-4)

    (pairs,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {ports["inputs"][0]: as_pairs(z)})
    np.testing.assert_allclose(pairs, as_pairs(np.fft.fft(z)), atol=1e-4)
