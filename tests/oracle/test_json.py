"""Programs, written as JSON, give in Paddle 3.0 and 3.3 what their own Paddle gave, and can be fine-tuned there."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import DATA
from differential import difference
from empty_cache import with_empty_cache
from packed_cases import packed, unpack
from real_programs import ROOT, python_of
from runnable import Runnable, runnable
from small_programs import EMPTY, IN_HALVES, NARROW

import paddleio

RELEASES = ("paddle3.0", "paddle3")
PUBLIC = ROOT.parent / "shared" / "corpus" / "public"
PUBLISHED = "humanseg_v2_lite lite_ppocr_cls mtcnn_pnet ppocr_cls ppocr_v4_det ppocr_v4_rec ppocr_v5_rec slanet_plus"
MODELS = {case.name: case for case in runnable(DATA, "[pl]*/*") if not case.lods}
MODELS |= {name: Runnable(PUBLIC / name) for name in PUBLISHED.split() if (PUBLIC / name).exists()}
VARIANTS = {"": {}, ", optimised": {"optimize": True}}
TRAINED = [
    f"data/{name}{variant}"
    for name in "paddle/v1_convnet_combined paddle/v1_transformer paddle/v2_convnet paddle/v2_lstm_gru".split()
    + "paddle/v2_transformer paddle/v3_lstm_gru lite/conv_x86_v2_12 lite/fusions_arm_v2_12".split()
    for variant in VARIANTS
]
# Paddle's predictor fails on these, and on Paddle 3.3's own exports of them. The executor takes them all.
BEYOND_THE_PREDICTOR = {
    "further_maths/maths_of_empty_tensors": "oneDNN, on tensors that the data makes empty",
    "slicing/set_value_several_axes": "oneDNN, on a computed index of -1",
    "idioms/first_cache_of_a_stream": "oneDNN, on an empty input of free sizes",
    "further_maths/narrow_integers": "int16 inputs",
    "vision/pool2d_windows_in_the_padding": "oneDNN refuses them",
}
WITH_LOD = ("lod_from_attribute",)
OPERATORS = [
    name
    for name, files in packed().items()
    if b"input_lod" not in files["expected.json"] and not name.endswith(WITH_LOD)
]


def write_job(case, folder, *runs, **options):
    """Naming the outputs makes even a JSON source be written anew."""
    folder.mkdir(parents=True)
    with case.open() as model:
        case.convert(folder / "m.json", outputs=[output.name for output in model.program.outputs], **options)
    with paddleio.open(folder / "m.json") as written:
        names = [port.name for port in written.program.inputs]  # the cut drops those that no output needs
    assert names == [name for name in case.inputs if name in names]
    arrays = {
        f"{at}_{index}": run[name] for at, run in enumerate((case.inputs, *runs)) for index, name in enumerate(names)
    }
    np.savez(folder / "inputs.npz", names=np.array(names, str), **arrays)
    return folder


def run_jobs(release, engines, folders):
    command = [python_of(release), Path(__file__).with_name("json_worker.py"), engines, *folders]
    subprocess.run(command, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True)


def outputs_of(folder, engine, run=0):
    assert (folder / f"{engine}.npz").exists(), (folder / f"{engine}.log").read_text(errors="replace")[-3000:]
    with np.load(folder / f"{engine}.npz") as arrays:
        return [array for name, array in arrays.items() if name.startswith(f"{run}_")]


def assert_equal(found, expected):
    faults = {index: difference(*pair) for index, pair in enumerate(zip(found, expected, strict=True))}
    assert {index: fault for index, fault in faults.items() if fault} == {}


def larger_batch(case):
    """None if an input has no free first axis."""
    with case.open() as model:
        if all((port.shape or [0])[0] == -1 for port in model.program.inputs):
            return {name: np.concatenate([x, x[::-1], x[:1]]) for name, x in case.inputs.items()}
    return None


@pytest.fixture(scope="module", params=RELEASES)
def models(request, tmp_path_factory):
    root, folders = tmp_path_factory.mktemp("models"), []
    for name, case in MODELS.items():
        batches = filter(None, [larger_batch(case)])
        folders += [
            write_job(case, root / f"{name}{variant}", *batches, **options) for variant, options in VARIANTS.items()
        ]
    run_jobs(request.param, "executor,predictor,layer", folders)
    run_jobs(request.param, "training", [root / name for name in TRAINED])
    return root


@pytest.mark.parametrize("engine", ["executor", "predictor", "layer"])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", MODELS)
def test_models(models, name, variant, engine):
    case, folder = MODELS[name], models / f"{name}{variant}"
    assert_equal(outputs_of(folder, engine), case.outputs)
    if found := outputs_of(folder, engine, 1):
        with case.open() as source:
            assert_equal(found, paddleio.Predictor(source, optimize=False).run(larger_batch(case)))


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_of_training_changes_the_parameters_and_lowers_the_loss(models, name):
    names, trainable, changed, (predicted, measured) = outputs_of(models / name, "training")
    with paddleio.open(models / name / "m.json") as model:
        norms = [op for op in model.program.ops if op.type == "batch_norm"]
    statistics = {op.inputs[slot][0] for op in norms for slot in ("Mean", "Variance")}
    assert statistics.isdisjoint(names[trainable]) and trainable.any()
    assert not (changed & ~trainable).any()
    # The bias of an attention's keys has no bearing on its result.
    assert (trainable & ~changed).sum() <= (2 if "transformer" in name else 0), names[trainable & ~changed]
    assert predicted > 0 and measured == pytest.approx(predicted, rel=0.1)


@pytest.fixture(scope="module", params=RELEASES)
def operators(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("operators")
    cases = {name: Runnable(unpack(name, root / name.replace("/", "-"))) for name in OPERATORS}
    folders = {name: write_job(case, root / name) for name, case in cases.items()}
    run_jobs(request.param, "executor,predictor", folders.values())
    return cases, folders


@pytest.mark.parametrize(
    ("name", "engine"),
    [(name, "executor") for name in OPERATORS]
    + [(name, "predictor") for name in OPERATORS if name.partition("/")[2] not in BEYOND_THE_PREDICTOR],
)
def test_operators(operators, name, engine):
    cases, folders = operators
    assert_equal(outputs_of(folders[name], engine), cases[name].outputs)


@pytest.mark.parametrize("release", RELEASES)
def test_a_cache_that_starts_empty(tmp_path, release):
    case = with_empty_cache(tmp_path)
    run_jobs(release, "executor,predictor", [folder := write_job(case, tmp_path / "job")])
    for engine in ("executor", "predictor"):
        assert_equal(outputs_of(folder, engine), case.outputs)


@pytest.fixture(scope="module", params=RELEASES)
def small_programs(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    cases = {name: build(root / "sources" / name) for name, build in (EMPTY | IN_HALVES | NARROW).items()}
    run_jobs(request.param, "executor,layer,predictor", [write_job(case, root / name) for name, case in cases.items()])
    return cases, root


@pytest.mark.parametrize("engine", ["executor", "layer", "predictor"])
@pytest.mark.parametrize("name", EMPTY | IN_HALVES | NARROW)
def test_empty_results_and_halves(small_programs, name, engine):
    cases, root = small_programs
    assert_equal(outputs_of(root / name, engine), cases[name].outputs)


@pytest.mark.parametrize(
    ("name", "engine"),
    [(f"3.3/{name}", "predictor") for name in BEYOND_THE_PREDICTOR]
    + [("3.3/control/cell_in_loop", "training"), ("v3_control_flow", "training"), ("v3_mixed_dtypes", "training")],
)
def test_what_is_left_out_fails_on_paddles_own_export_too(tmp_path, name, engine):
    source = unpack(name, tmp_path / "source") if "/" in name else DATA / "paddle" / name
    folder = write_job(Runnable(source), tmp_path / "job")
    (folder / "m.pdiparams").unlink(missing_ok=True)
    for path in source.glob("model.*"):
        shutil.copy(path, folder / f"m{path.suffix}")
    run_jobs("paddle3", engine, [folder])
    assert not (folder / f"{engine}.npz").exists() and "Error" in (folder / f"{engine}.log").read_text(errors="replace")
