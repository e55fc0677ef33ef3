"""Paddle fine-tunes a network anew, and runs the published model with those weights."""

import numpy as np
import pytest
from real_programs import ROOT, run_in

import paddleio

RUN = """
import sys, numpy as np
from paddle import inference

given, found = np.load("answers.npz"), {}
for name in sys.argv[2:]:
    config = inference.Config(f"out/{name}{sys.argv[1]}", f"out/{name}.pdiparams")
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    for port in predictor.get_input_names():
        predictor.get_input_handle(port).copy_from_cpu(given[port])
    predictor.run()
    found[name] = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
np.savez("found.npz", **found)
"""


@pytest.mark.filterwarnings("ignore::paddleio.PaddleIOWarning")
@pytest.mark.parametrize(
    ("environment", "suffix", "scores"),
    [("paddle2", ".pdmodel", "softmax_0.tmp_0"), ("paddle3", ".json", "softmax_16.tmp")],
)
def test_paddle_runs_the_new_weights(tmp_path, monkeypatch, environment, suffix, scores):
    script = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    run_in(environment, script, ROOT / "tests/oracle/make_finetuned.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    table = {"names_from": "pretrained.pdparams"}
    conversions = {
        "tuned": ("copied", {"weights": "nested.pdparams"}),
        "reordered": ("published", {"weights": "reordered.pdparams", **table}),
        "distilled": ("published", {"weights": "distilled.pdparams", "include": "Student.*", **table}),
        "static": ("static/net", {"outputs": [scores]}),
    }
    if environment == "paddle3":
        conversions["torch"] = ("published", {"weights": "torch.pt", **table})
    for name, (source, options) in conversions.items():
        paddleio.convert(source, f"out/{name}{suffix}", **options)
    run_in(environment, RUN, suffix, *conversions, cwd=tmp_path)
    with np.load("found.npz") as found, np.load("answers.npz") as expected:
        for name in conversions:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)
