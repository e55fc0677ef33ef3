"""Paddle and ONNX Runtime run what a killed save leaves, and Paddle runs a program with halved weights."""

import json

import numpy as np
import onnxruntime
import pytest
from cases import DATA
from interruptions import CONVNET, OLD, OTHER, SAVES, states_when_killed
from real_programs import run_in

import paddleio

PREDICT = """
    import json, sys, numpy as np
    from paddle.inference import Config, create_predictor
    results = []
    for folder in sys.argv[2:]:
        config = Config(folder + "/m.pdmodel", folder + "/m.pdiparams")
        config.disable_glog_info()
        predictor = create_predictor(config)
        for at, name in enumerate(predictor.get_input_names()):
            predictor.get_input_handle(name).copy_from_cpu(np.load(sys.argv[1])[f"in_{at}"])
        predictor.run()
        results.append(predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().tolist())
    print(json.dumps(results))
"""


def predicted(environment, source, folders):
    return json.loads(run_in(environment, PREDICT, source / "run.npz", *folders).splitlines()[-1])


def stored(source, name="out_0"):
    with np.load(source / "run.npz") as arrays:
        return arrays[name]


def killed(kind, tmp_path):
    (folder := tmp_path / "target").mkdir()
    SAVES[kind][0](folder)
    return states_when_killed(SAVES[kind][1], folder, tmp_path / "killed")


def assert_one_switch(outputs):
    switch = outputs.index(outputs[-1])
    assert switch and outputs == outputs[:1] * switch + outputs[-1:] * (len(outputs) - switch)


@pytest.mark.parametrize("environment", ["paddle2", "paddle3"])
def test_paddle_runs_the_old_model_or_the_new(environment, tmp_path):
    outputs = predicted(environment, CONVNET, killed("model", tmp_path))
    assert_one_switch(outputs)
    np.testing.assert_allclose(outputs[0], stored(CONVNET), atol=1e-5)


def test_onnx_runtime_finds_the_data_of_its_model(tmp_path):
    outputs = []
    for state in killed("onnx", tmp_path):
        session = onnxruntime.InferenceSession(state / "m.onnx")
        source = OTHER if (state / "inference.yml").read_bytes() == OLD else CONVNET
        outputs.append(session.run(None, {session.get_inputs()[0].name: stored(source, "in_0")})[0].tolist())
    assert_one_switch(outputs)
    np.testing.assert_allclose(outputs[0], stored(OTHER), atol=1e-5)
    np.testing.assert_allclose(outputs[-1], stored(CONVNET), atol=1e-5)


@pytest.mark.parametrize("environment", ["paddle2", "paddle3"])
@pytest.mark.parametrize(
    "source", [OTHER, DATA / "paddle/v3_convnet", DATA / "paddle/v2_lstm_gru"], ids=lambda p: p.name
)
def test_paddle_runs_halved_weights(environment, source, tmp_path):
    tolerances = {"float16": 1e-3, "bfloat16": 1e-2}
    for dtype in tolerances:
        paddleio.convert(source, tmp_path / dtype / "m.pdmodel", dtype=dtype)
    outputs = predicted(environment, source, [tmp_path / dtype for dtype in tolerances])
    for output, tolerance in zip(outputs, tolerances.values(), strict=True):
        np.testing.assert_allclose(output, stored(source), atol=tolerance)
