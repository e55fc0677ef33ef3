"""Predictor(outputs=...) against the same variables fetched from real Paddle."""

import json

import numpy as np
import pytest
from cases import Case, samples
from real_programs import run_in

import paddleio

FETCH_ALL = """
import json, sys
import numpy as np, paddle
paddle.enable_static()
prefix, folder = sys.argv[1:]
executor = paddle.static.Executor(paddle.CPUPlace())
program, feeds, _ = paddle.static.load_inference_model(prefix, executor)
ops = [op for op in program.global_block().ops if op.type not in ("feed", "fetch")]
slots = [(op, slot) for op in ops for slot in op.output_names]
names = sorted({name for op, slot in slots if slot in ("Out", "Output", "Y") for name in op.output(slot)})
given = np.load(folder + "/in.npz")
np.savez(folder + "/out.npz", *executor.run(program, {name: given[name] for name in feeds}, names))
print(json.dumps(names))
"""


@pytest.mark.parametrize("name", ["paddle/v2_convnet", "paddle/v2_transformer"])
def test_every_variable_alone_and_all_at_once(tmp_path, name):
    case = Case(name)
    inputs, _ = samples(case)
    np.savez(tmp_path / "in.npz", **dict(zip(case.expected["run"]["inputs"], inputs, strict=True)))
    prefix = next(case.folder.glob("*.pdmodel")).with_suffix("")
    names = json.loads(run_in("paddle2", FETCH_ALL, prefix, tmp_path).splitlines()[-1])
    with np.load(tmp_path / "out.npz") as stored:
        expected = {name: stored[f"arr_{at}"] for at, name in enumerate(names)}
    assert len(names) > 10
    for chosen in (names, *([name] for name in names)):
        for name, found in zip(chosen, paddleio.Predictor(*case.paths, outputs=chosen).run(*inputs), strict=True):
            assert (found.dtype, found.shape) == (expected[name].dtype, expected[name].shape), name
            np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)
