"""Our `.nb` files beside those of Paddle-Lite's converter, and what we make of Lite's in Paddle 2.6.2.

test_lite_runtimes.py runs all cases in all releases. The environment variable SHARED names a folder whose corpus/public
holds published models.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from arm_forms import PROVED
from cases import DATA
from lite_runtimes import Wheel, runs_of
from real_programs import ROOT, python_of, run_in
from runnable import Runnable, runnable

import paddleio
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._program import read_graph

HERE = Path(__file__).parent
PUBLIC = runnable(Path(os.environ["SHARED"]), "corpus/public/*") if "SHARED" in os.environ else []
STORED, FROM_LITE = runnable(DATA, "paddle/*"), runnable(DATA, "lite/*")
EXPORTS = ROOT / "build" / "differential"
NETWORKS = runnable(EXPORTS, "*/networks/*")
OPTIMISE = """
    import sys
    from paddlelite.lite import Opt

    for program, params, places, quantise, out in zip(*[iter(sys.argv[1:])] * 5):
        opt = Opt()
        opt.set_model_file(program)
        opt.set_param_file(params)
        opt.set_valid_places(places)
        opt.set_model_type("naive_buffer")
        opt.set_optimize_out(out)
        if quantise:
            opt.set_quant_model(True)
            opt.set_quant_type("QUANT_" + quantise.upper())
        opt.run()
"""


def run_in_lite(path, case):
    return Wheel(python_of("paddle1")).run({path: runs_of(path, case)})[path].checked()


def results(stem):
    assert Path(f"{stem}.npz").exists(), Path(f"{stem}.log").read_text(errors="replace")[-2000:] or "it crashed"
    with np.load(f"{stem}.npz") as stored:
        return list(stored.values())


def ops_of(path):
    with paddleio.open(path) as model:
        return list(read_graph(model._contents.program, {}).main.walk())


def test_log_softmax_of_unlikely_classes_is_finite(tmp_path):
    case = Runnable(EXPORTS / "2.6/activations_and_maths/log_softmax")
    case.inputs = {name: x * 200 for name, x in case.inputs.items()}
    found = np.concatenate([array.ravel() for array in run_in_lite(case.convert(tmp_path / "m.nb"), case)])
    assert -np.inf < found.min() < -200


@pytest.mark.parametrize(("quantize", "tolerance"), [("int8", 0.05), ("int16", 5e-4)])
def test_lite_restores_quantised_weights(quantize, tolerance, tmp_path):
    cases = [case for case in STORED if case.name.endswith(("convnet", "transformer"))]
    files = {case.convert(tmp_path / f"{i}.nb", quantize=quantize): case for i, case in enumerate(cases)}
    for path, case in files.items():
        for found, ours, exact in zip(run_in_lite(path, case), case.run(path), case.outputs, strict=True):
            np.testing.assert_allclose(found, ours, atol=1e-5, rtol=1e-4)
            assert abs(found - exact).max() <= tolerance * max(abs(exact).max(), 1)


@pytest.mark.parametrize("quantize", ["int8", "int16"])
def test_weights_are_quantised_as_lite_does(quantize, tmp_path):
    folder = DATA / "paddle/v2_convnet"
    source = folder / "inference.pdmodel", folder / "inference.pdiparams"
    run_in("paddle1", OPTIMISE, *source, "x86", "", "exact", *source, "x86", quantize, "theirs", cwd=tmp_path)
    paddleio.convert(tmp_path / "exact.nb", tmp_path / "ours.nb", quantize=quantize, optimize=False)
    for dequantize in (False, True):
        ours, theirs = (paddleio.load(tmp_path / name, dequantize=dequantize) for name in ("ours.nb", "theirs.nb"))
        matrices = [name for name, array in theirs.items() if array.ndim > 1]
        assert matrices
        for name in matrices:
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_arm_kernels_are_those_of_lites_converter(tmp_path):
    """Where both files have an operator, the converter chose our kernel for it too, or the Arm runtime proved it."""
    names = (
        "ppocr_cls ppocr_v4_det ppocr_v4_rec ppocr_v5_det ppocr_v5_rec humanseg_v2_lite fluid_lac_seg fluid_car_line"
    )
    names += " mtcnn_pnet v1_transformer v2_convnet v2_transformer shufflenet_v2_x0_25 ssd_detector two_stage_head"
    cases = [case for case in (*PUBLIC, *STORED, *NETWORKS) if case.name.rpartition("/")[2] in names.split()]
    jobs = []
    for i, case in enumerate(cases):
        case.convert(tmp_path / f"{i}/m.pdmodel")
        jobs += [f"{i}/m.pdmodel", f"{i}/m.pdiparams", "arm", "", f"theirs{i}"]
    run_in("paddle1", OPTIMISE, *jobs, cwd=tmp_path)
    ours, theirs = set(), set()
    for i, case in enumerate(cases):
        theirs.update(op.attrs[KERNEL_ATTRIBUTE] for op in ops_of(tmp_path / f"theirs{i}.nb"))
        ours.update(op.attrs[KERNEL_ATTRIBUTE] for op in ops_of(case.convert(tmp_path / f"{i}/ours.nb", targets="arm")))
    types = {kernel.partition("/")[0] for kernel in theirs}
    assert len(ours & theirs) > 40
    proved = {form.partition(" ")[0] for form in PROVED.read_text().splitlines()}
    assert not {kernel for kernel in ours - theirs - proved if kernel.partition("/")[0] in types}


TO_PADDLE = [
    *((case, {}) for case in (*FROM_LITE, *PUBLIC) if "/lite" in case.name),
    *((case, {"optimize": True, "keep_callstack": False}) for case in (*STORED, *PUBLIC) if "/lite" not in case.name),
]
# Paddle 2.6.2's predictor does not run these as they came, either.
TO_PADDLE = [each for each in TO_PADDLE if not each[0].name.endswith(("mixed_dtypes", "slanet_plus"))]


@pytest.fixture(scope="module")
def in_paddle(tmp_path_factory):
    folders = {case: tmp_path_factory.mktemp("pdmodel") for case, _ in TO_PADDLE}
    for case, options in TO_PADDLE:
        shapes = {name: x.shape for name, x in case.inputs.items()} if case.name.endswith("v2_6_folder") else None
        case.convert(folders[case] / "model.pdmodel", input_shapes=shapes, **options)
        np.savez(folders[case] / "inputs.npz", *case.inputs.values())
        (folders[case] / "inputs.json").write_text(json.dumps([list(case.inputs), case.lods]))
    subprocess.run([python_of("paddle2"), HERE / "pdmodel_worker.py", "predictor", *folders.values()], check=True)
    return folders


@pytest.mark.parametrize("case", [case for case, _ in TO_PADDLE], ids=repr)
def test_paddle_runs_lite_and_optimised_programs(in_paddle, case):
    assert not case.faults(results(in_paddle[case] / "predictor"))
