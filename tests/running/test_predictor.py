"""Predictor, against the outputs of the real programs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from cases import Case, assert_close, samples

import paddleio

CONVNET = Case("paddle/v2_convnet")


@pytest.fixture(scope="module")
def predictor():
    return paddleio.Predictor(*CONVNET.paths, threads=1)


@pytest.mark.parametrize(
    "name", ["paddle/v1_convnet_separate", "paddle/v2_convnet", "lite/conv_x86_v2_12", "lite/conv_arm_v2_6_meta0"]
)
def test_outputs_are_those_of_the_real_program(name):
    case = Case(name)
    inputs, outputs = samples(case)
    predictor = paddleio.Predictor(*case.paths)
    assert predictor.input_names == case.expected["run"]["inputs"]
    assert_close(predictor.run(*inputs), outputs)
    assert_close(predictor.run(dict(zip(predictor.input_names, inputs, strict=True))), outputs)


def test_buffers():
    program, params = (next(CONVNET.folder.glob(f"*.{suffix}")).read_bytes() for suffix in ("pdmodel", "pdiparams"))
    inputs, outputs = samples(CONVNET)
    assert_close(paddleio.Predictor(program, params).run(*inputs), outputs)


@pytest.mark.parametrize("mmap", [True, False])
def test_intermediates_can_be_fetched_after_the_model_is_closed(mmap):
    with paddleio.open(*CONVNET.paths, mmap=mmap) as model:
        predictor = paddleio.Predictor(model)
        name, weight = next(iter(model.items()))
    inputs, outputs = samples(CONVNET)
    stored, *results = predictor._fetch([name, *predictor.output_names], *inputs)
    assert_close([stored.data, *(result.data for result in results)], [weight, *outputs])


def test_threads_share_a_predictor(predictor):
    inputs, outputs = samples(CONVNET)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: predictor.run(*inputs), range(16)):
            assert_close(found, outputs)


def test_lod_passes_through(predictor):
    (x,), _ = samples(CONVNET)
    assert predictor.run(paddleio.DenseTensor(x, [[0, 1, len(x)]]), lod=True)[0].lod == ((0, 1, len(x)),)


def test_wrong_inputs_are_told_what_the_model_expects(predictor):
    (x,), _ = samples(CONVNET)
    for inputs, message in [
        ((), r"takes 1 input \(.* float32\[.*but got 0"),
        (({"other": x},), "takes 1 input .* but got other"),
        ((x[0],), r"must be float32\[.*but is float32"),
        ((x.astype("f8"),), r"must be float32\[.*but is float64"),
        ((np.concatenate([x, x], 1),), "the program failed on"),
    ]:
        with pytest.raises(paddleio.FormatError, match=message):
            predictor.run(*inputs)


def test_a_checkpoint_has_no_program():
    with pytest.raises(paddleio.FormatError, match="no program"):
        paddleio.Predictor(paddleio.dumps(np.zeros(3)))


def test_cuda_needs_its_provider(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(paddleio.UnsupportedError, match="onnxruntime-gpu"):
        paddleio.Predictor(*CONVNET.paths, device="cuda")


def test_a_missing_runtime_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"paddleio\[run\]"):
        paddleio.Predictor(*CONVNET.paths)


def test_slow_packages_stay_unimported():
    code = "import sys, paddleio; paddleio.Predictor(*sys.argv[1:]); assert not {'onnx', 'ml_dtypes'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code, *CONVNET.paths], check=True)


def test_a_repeated_run_is_as_right_and_as_strict_as_the_first(predictor):
    (x,), outputs = samples(CONVNET)
    for given in (x, x, np.asfortranarray(x), *[x.astype(">f4")] * 2, x):
        assert_close(predictor.run(given), outputs)
    with pytest.raises(paddleio.FormatError, match="must be float32"):
        predictor.run(x.astype(np.float64))
    assert isinstance(predictor.run(x, lod=True)[0], paddleio.DenseTensor)
