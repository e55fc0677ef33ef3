"""Random branches, loops and tensor arrays give in Paddle 2.6, Paddle 3 and Lite what their source means."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from random_flow import RandomProgram, runs_of
from real_programs import python_of, run_in

import paddleio

SEEDS = range(int(os.environ.get("RANDOM_PROGRAMS", "40")))
RUN_IN_LITE = """
    import sys
    import numpy as np
    from paddlelite import lite

    for folder in sys.argv[1:]:
        config = lite.MobileConfig()
        config.set_model_from_file(folder + "/m.nb")
        predictor = lite.create_paddle_predictor(config)
        for x in np.load(folder + "/inputs.npz")["arr_0"] * np.float32([[-1], [1]]):
            predictor.get_input(0).from_numpy(x)
            predictor.run()
        np.savez(folder + "/lite.npz", *(predictor.get_output(at).numpy() for at in range(3)))
"""


def run_worker(environment, worker, engines, folders):
    command = [python_of(environment), Path(__file__).with_name(worker), engines, *folders]
    subprocess.run(command, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True)


def input_for(seed):
    return np.float32([0.4 if seed % 2 else -0.7])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("random")
    for seed in SEEDS:
        net, x = RandomProgram(seed, state=False), input_for(seed)
        (source := root / f"source-{seed}").mkdir()
        path, names = net.save(source), net.graph.inputs
        for stem, suffix in (("model", "pdmodel"), ("m", "json"), ("m", "nb")):
            paddleio.convert(path, root / f"{suffix}-{seed}/{stem}.{suffix}", inputs=names, durable=False)
            arrays = {"names": names, "0_0": x} if suffix == "json" else {"arr_0": x}
            np.savez(root / f"{suffix}-{seed}/inputs.npz", **arrays)
        (root / f"pdmodel-{seed}/inputs.json").write_text(json.dumps([names, {}]))
    run_worker("paddle2", "pdmodel_worker.py", "executor", root.glob("pdmodel-*"))
    run_worker("paddle3", "json_worker.py", "predictor,layer", root.glob("json-*"))
    run_in("paddle1", RUN_IN_LITE, *root.glob("nb-*"))
    return root


@pytest.mark.parametrize("result", ["pdmodel/executor", "json/predictor", "json/layer", "nb/lite"])
@pytest.mark.parametrize("seed", SEEDS)
def test_outputs(results, seed, result):
    stem = results / result.replace("/", f"-{seed}/")
    assert stem.with_suffix(".npz").exists(), stem.with_suffix(".log").read_text(errors="replace")[-2000:]
    expected = next(runs_of(RandomProgram(seed, state=False).graph, input_for(seed)))
    with np.load(stem.with_suffix(".npz")) as found:
        for y, wanted in zip(found.values(), expected, strict=True):
            np.testing.assert_allclose(y, np.float32(wanted), atol=1e-5, strict=True)
