"""Quantised models as `.nb` files in Lite's runtimes, and the int8 files of Lite's own converter in ours.

LITE_ARM names a build for Arm, as lite_runtimes.py tells, and SHARED a folder with published models.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from lite_runtimes import CORES, available, int8_sweeps, runs_of, runtime_for, wrong_outputs
from nb_files import int8_kernels
from real_programs import run_in
from runnable import Runnable, runnable

import paddleio
from paddleio._program.lite.export.releases import RELEASES

SWEEPS = int8_sweeps()
SHARED = Path(os.environ.get("SHARED", "none"))
PUBLISHED = [*runnable(SHARED, "wanted/quantised/**"), *runnable(SHARED, "corpus/public/*_cls_[si]*")]
ARM = [(processor, release, core) for processor, release in available() if processor == "arm" for core in CORES]
ON_ARM_2_12 = pytest.mark.parametrize(
    "machine", [each for each in ARM if each[1] >= "2.12"], ids="-".join, indirect=True
)
OPTIMISE = """
    import sys
    from paddlelite.lite import Opt

    opt = Opt()
    opt.set_model_file(sys.argv[1])
    opt.set_param_file(sys.argv[2])
    opt.set_valid_places("arm")
    opt.set_model_type("naive_buffer")
    opt.set_optimize_out(sys.argv[3][:-3])
    opt.set_sparse_model("sparse" in sys.argv[1])
    opt.set_sparse_threshold(0.3)
    opt.run()
"""


def by_lites_converter(case, release, target):
    files = [next(case.paths[0].parent.glob(f"*.{ending}")) for ending in ("pdmodel", "pdiparams")]
    run_in("paddle1" if release == "2.12" else f"lite{release}", OPTIMISE, *files, target)
    return target


@pytest.fixture(scope="module", params=[("x86", "2.12", ""), *ARM], ids="-".join)
def machine(request, tmp_path_factory):
    processor, release, core = request.param
    runtime = runtime_for(processor, release, tmp_path_factory.mktemp("runtime"), core)
    return runtime, {"targets": processor, "lite_version": release if release < "2.12" else None}


def outputs_in(runtime, path, case, growth=0):
    return runtime.run({path: runs_of(path, case, growth)})[path].checked()


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_is_right_after_inputs_of_other_sizes(machine, name, tmp_path):
    (runtime, options), case = machine, SWEEPS[name]
    path = case.convert(tmp_path / "m.nb", **options)
    assert not wrong_outputs(outputs_in(runtime, path, case, 0 if case.lods else 3), case.outputs)
    if runtime.targets == "arm" and not options["lite_version"] and name not in ("recurrent", "shared_and_mixed"):
        assert len(int8_kernels(path)) >= len(case.outputs) / 2


@pytest.mark.parametrize("case", PUBLISHED, ids=repr)
def test_a_model_is_right(machine, case, tmp_path):
    runtime, options = machine
    allowed = json.loads(case.paths[0].with_name("expected.json").read_text())["run"].get("mean_error", 5e-4)
    found = outputs_in(runtime, case.convert(tmp_path / "m.nb", **options), case)
    assert max(np.abs(array - wanted).mean() for array, wanted in zip(found, case.outputs, strict=True)) <= allowed


@pytest.mark.parametrize("case", [case for case in PUBLISHED if "onednn" not in case.name], ids=repr)
def test_a_file_is_no_larger_than_lites_own(case, tmp_path):
    own = case.paths[0] if case.paths[0].suffix == ".nb" else by_lites_converter(case, "2.12", tmp_path / "own.nb")
    assert case.convert(tmp_path / "ours/m.nb", targets="arm").stat().st_size <= own.stat().st_size


@pytest.mark.skipif(not SHARED.exists(), reason="needs SHARED")
def test_a_calibrated_model_is_as_in_our_predictor(machine, tmp_path):
    (runtime, options), case = machine, Runnable(SHARED / "corpus/public/ppocr_v4_det")
    path = case.convert(tmp_path / "m.nb", quantize="int8", calibration=[case.inputs], **options)
    assert bool(int8_kernels(path)) == (runtime.targets == "arm")
    (found,), (simulated,) = outputs_in(runtime, path, case), case.run(path)
    assert max(np.abs(found - simulated).mean(), np.abs(found - case.outputs[0]).mean()) <= 0.01


# Before 2.12, the converter fails on the attention or leaves floats to its int8 kernels.
CONVERTED = [(name, release) for name in ("sparse", "recurrent") for release in RELEASES]
CONVERTED += [("attention", release) for release in RELEASES[2:]]
CONVERTED += [("products_of_activations", "2.12")]


@pytest.mark.parametrize(("name", "release"), CONVERTED)
def test_a_file_of_lites_converter_gives_what_its_source_does(name, release, tmp_path):
    case = SWEEPS[name]
    assert int8_kernels(path := by_lites_converter(case, release, tmp_path / "m.nb"))
    if name == "recurrent":  # which Paddle ran before its weights were rounded
        assert all(np.abs(a - b).max() < 0.01 for a, b in zip(case.run(path), case.outputs, strict=True))
    else:
        assert not wrong_outputs(case.run(path), case.outputs)


@ON_ARM_2_12
def test_a_file_of_lites_converter_gives_what_its_runtime_does(machine, tmp_path):
    """The converter drops the quantisers of outputs, so its file differs from its source."""
    path = by_lites_converter(case := SWEEPS["pointwise"], "2.12", tmp_path / "m.nb")
    assert not wrong_outputs(case.run(path), outputs_in(machine[0], path, case))


@ON_ARM_2_12
def test_recurrent_int8_layers_stay_so(machine, tmp_path):
    (runtime, options), case = machine, SWEEPS["recurrent"]
    own = by_lites_converter(case, "2.12", tmp_path / "own.nb")
    paddleio.convert(own, path := tmp_path / "ours/m.nb", **options)
    assert all(np.abs(a - b).max() < 0.01 for a, b in zip(outputs_in(runtime, path, case), case.outputs, strict=True))
    assert len(int8_kernels(path)) == 2
