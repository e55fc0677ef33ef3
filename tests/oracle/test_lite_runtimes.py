"""Every model and operator case as a `.nb` file, in each release of Paddle-Lite on x86 and in its Arm runtime.

The environment variable SHARED names a folder of further cases, and lite_runtimes.py tells how to name an Arm build. A
whole run in Arm's 2.12 rewrites the list of forms that tests/program/test_lite_arm.py holds the writer to.
"""

import functools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from arm_forms import INT8_MODELS, PROVED, forms_of
from cases import DATA
from lite_runtimes import available, int8_sweeps, runs_of, runtime_for, wrong_outputs
from nb_files import one_op, product_of_crossed_batches, written
from real_programs import ROOT, python_of
from runnable import runnable

import paddleio
from paddleio._ir.graph import Op

HERE, BUILD = Path(__file__).parent, ROOT / "build"
subprocess.run([sys.executable, HERE / "exports"], check=False)  # test_differential.py reports what Paddle fails on
subprocess.run([python_of("paddle2"), "-B", "-W", "ignore", HERE / "lite_sweeps.py", BUILD / "sweeps"], check=True)


def shared(pattern):
    return runnable(Path(os.environ["SHARED"]), pattern) if "SHARED" in os.environ else []


def stem(case):
    return case.name.rpartition("/")[2]


HALF_PRECISION = {"v1_names_combined", "v2_mixed_dtypes", "v3_mixed_dtypes"}
# Their inputs lead to empty tensors, which no conversion can foresee and Lite's kernels mishandle.
EMPTY_AT_RUN_TIME = {"generate_proposals_v2_of_none", "maths_of_empty_tensors", "multiclass_nms_boxes_per_class"}
EXPORTS, SWEEPS = runnable(BUILD / "differential", "*/*/*"), runnable(BUILD / "sweeps", "*/*/*")
MODELS = [*shared("corpus/public/*"), *shared("wanted/onnx/*"), *runnable(DATA, "paddle/*"), *runnable(DATA, "lite/*")]
MODELS = [case for case in MODELS if stem(case) not in HALF_PRECISION]
MODELS += [case for case in EXPORTS if "/networks/" in case.name]
OPERATORS = [case for case in EXPORTS if case not in MODELS and stem(case) not in EMPTY_AT_RUN_TIME]
OPERATORS += shared("wanted/lite/*")
CASES = [*MODELS, *SWEEPS, *OPERATORS]


class Trial(NamedTuple):
    processor: str
    release: str
    lite_version: str | None

    def __repr__(self):
        return f"{self.processor}-{self.release}-{'own' if self.lite_version else 'default'}"

    @property
    def must_run(self):
        return self.lite_version is not None or self.release >= "2.12"

    def must_write(self, case):
        """The whole of it."""
        if self.lite_version:
            return "ppocr" in stem(case)
        return case in SWEEPS or case in MODELS


# From 2.12 on, a file for one release differs from the default only in its header.
TRIALS = [Trial(*each, None) for each in available()]
TRIALS += [Trial(processor, release, release) for processor, release in available() if release < "2.12"]


def expressible(case, path, **options):
    """Writes those outputs that are not refused, and gives their numbers."""

    def is_written(chosen):
        try:
            paddleio.convert(model, path, outputs=[names[i] for i in chosen], durable=False, **options)
        except paddleio.UnsupportedError:
            return False
        return True

    with case.open() as model:
        names = [output.name for output in model.program.outputs]
        if is_written(chosen := range(len(names))):
            return chosen
        chosen = [i for i in chosen if len(names) > 1 and is_written([i])]
        assert not chosen or is_written(chosen)
        return chosen


@pytest.fixture(scope="module")
def files_for(tmp_path_factory):
    @functools.cache
    def convert_all(targets, lite_version):
        folder, options = tmp_path_factory.mktemp("nb"), {"targets": targets, "lite_version": lite_version}
        paths = {case: folder / f"{i}/m.nb" for i, case in enumerate(CASES)}
        return {case: (path, expressible(case, path, **options)) for case, path in paths.items()}

    return convert_all


@pytest.fixture(scope="module", params=TRIALS, ids=repr)
def trial(request):
    return request.param


@pytest.fixture(scope="module")
def runtime(trial, tmp_path_factory):
    return runtime_for(trial.processor, trial.release, tmp_path_factory.mktemp("runtime"))


@pytest.fixture(scope="module")
def files(trial, files_for):
    return files_for(trial.processor, trial.lite_version)


@pytest.fixture(scope="module")
def outcomes(runtime, files):
    """A sweep first gets larger inputs, since some kernels keep what they worked out for the first."""
    runs = {path: runs_of(path, case, 3 if case in SWEEPS else 0) for case, (path, chosen) in files.items() if chosen}
    return runtime.run(runs)


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_case_is_right_or_refused_or_does_not_load(trial, files, outcomes, case):
    path, chosen = files[case]
    assert len(chosen) == len(case.outputs) or not trial.must_write(case)
    if not chosen:
        assert not path.exists()
    elif trial.must_run or outcomes[path].loaded:
        assert not case.faults(outcomes[path].checked(), chosen)


def test_most_outputs_are_not_refused(trial, files):
    written, total = sum(len(files[case][1]) for case in OPERATORS), sum(len(case.outputs) for case in OPERATORS)
    print(f"{trial}: {written} of {total} outputs")
    assert written > 0.6 * total


def test_models_run_without_being_optimised(trial, runtime, tmp_path):
    options = {"targets": trial.processor, "lite_version": trial.lite_version, "optimize": False}
    cases = [case for case in MODELS if trial.must_write(case)]
    paths = {case.convert(tmp_path / f"{i}/m.nb", **options): case for i, case in enumerate(cases)}
    for path, outcome in runtime.run({path: runs_of(path, case)[:1] for path, case in paths.items()}).items():
        if trial.must_run or outcome.loaded:
            assert not paths[path].faults(outcome.checked()), paths[path]


def test_a_reshape_follows_its_sizes_though_its_operand_keeps_its_own(trial, runtime, tmp_path):
    if trial.lite_version:
        pytest.skip("a fault of this release that no file avoids")
    graph = one_op("reshape2", {"X": "flat", "Shape": "sizes"}, shape=(-1, -1))
    graph.main.vars["y"] = replace(graph.main.vars["x"], name="y")
    graph.main.ops[1:1] = [
        Op("shape", {"Input": ["x"]}, {"Out": ["sizes"]}),
        Op("reshape2", {"X": ["x"]}, {"Out": ["flat"]}, {"shape": [-1]}),
    ]
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor))
    outcome = runtime.run({path: [[(np.ones(shape, "float32"), [])] for shape in ((6, 4), (4, 6))]})[path]
    assert outcome.checked()[0].shape == (4, 6) if trial.must_run else not outcome.loaded


@pytest.mark.parametrize("begin", [1, 2])
def test_a_layer_norm_without_a_scale_takes_other_sizes(trial, runtime, begin, tmp_path):
    graph = one_op("layer_norm", {"X": "x"}, shape=(2, 3, 4), output="Y", begin_norm_axis=begin)
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor, lite_version=trial.lite_version))
    x, axes = np.random.default_rng(0).standard_normal((2, 5, 9), "float32"), tuple(range(begin, 3))
    outcome = runtime.run({path: [[(x[:, :3, :4].copy(), [])], [(x, [])]]})[path]
    if trial.must_run or outcome.loaded:
        expected = (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)
        np.testing.assert_allclose(outcome.checked()[0], expected, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@pytest.mark.parametrize("ends", [(6, 2), (2, 7)])
def test_a_range_may_be_empty(trial, runtime, dtype, ends, tmp_path):
    bounds = {"Start": "two", "End": "x", "Step": "two"}
    graph = one_op("range", bounds, paddleio.VarType.from_dtype(np.dtype(dtype)), (1,), {"two": np.array([2], dtype)})
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor, lite_version=trial.lite_version))
    outcome = runtime.run({path: [[(np.array([end], dtype), [])] for end in ends]})[path]
    if trial.must_run or outcome.loaded:
        np.testing.assert_array_equal(outcome.checked()[0], np.arange(2, ends[-1], 2, dtype), strict=True)


@pytest.mark.parametrize(("axis", "start", "end", "step"), [(0, 1, 3, -1), (1, -1, 3, -2), (1, 9, 1, -2)])
def test_a_backward_slice_may_turn_out_empty(trial, runtime, axis, start, end, step, tmp_path):
    window = {"axes": [axis], "starts": [start], "ends": [end], "strides": [step]}
    graph = one_op("strided_slice", {"Input": "x"}, shape=(-1, -1), **window)
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor, lite_version=trial.lite_version))
    x = np.arange(64, dtype="float32").reshape(8, 8)
    outcome = runtime.run({path: [[(x, [])], [(x := x[:4, :4].copy(), [])]]})[path]
    if trial.must_run or outcome.loaded:
        np.testing.assert_array_equal(outcome.checked()[0], x.take(range(4)[start:end:step], axis), strict=True)


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("start", "end", "step"), [(4, 99, 1), (6, 7, 1), (0, -4, 1), (2, -3, 1), (4, 99, 2)])
def test_a_forward_slice_may_turn_out_empty(trial, runtime, axis, start, end, step, joined, tmp_path):
    window = {"axes": [axis], "starts": [start], "ends": [end]} | ({"strides": [step]} if step > 1 else {})
    graph = one_op("strided_slice" if step > 1 else "slice", {"Input": "x"}, shape=(-1, -1), **window)
    if joined:
        graph.main.ops[1].outputs["Out"] = ["part"]
        graph.main.ops.insert(2, Op("concat", {"X": ["part", "x"]}, {"Out": ["y"]}, {"axis": axis}))
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor, lite_version=trial.lite_version))
    x = np.arange(64, dtype="float32").reshape(8, 8)
    outcome = runtime.run({path: [[(x[:4, :4].copy(), [])], [(x, [])], [(x := x[:4, :4].copy(), [])]]})[path]
    if trial.must_run or outcome.loaded:
        part = x.take(np.arange(4)[start:end:step], axis)
        np.testing.assert_array_equal(outcome.checked()[0], np.concatenate([part, *[x] * joined], axis), strict=True)


@pytest.mark.parametrize("batches", [(3, 1), (1, 2), (3, 3)])
def test_batches_of_matrices_that_cross_are_broadcast(trial, runtime, batches, tmp_path):
    graph = product_of_crossed_batches()
    (path := tmp_path / "m.nb").write_bytes(written(graph, targets=trial.processor, lite_version=trial.lite_version))
    x = np.random.default_rng(0).standard_normal((*batches, 2, 2), "float32")
    outcome = runtime.run({path: [[(x, [])]]})[path]
    if trial.must_run or outcome.loaded:
        np.testing.assert_allclose(outcome.checked()[0], x @ x.swapaxes(0, 1), atol=1e-5, strict=True)


def is_right_in_int8(case, found):
    if case.name.endswith("lite_int8/recurrent"):  # Lite also rounds the state
        return all(np.abs(a - b).max() < 0.01 for a, b in zip(found, case.outputs, strict=True))
    return not wrong_outputs(found, case.outputs)


@pytest.mark.skipif(("arm", "2.12") not in available(), reason="LITE_ARM names no build of 2.12")
@pytest.mark.parametrize("trial", [Trial("arm", "2.12", None)], ids=repr, indirect=True)
def test_record_the_forms_that_arm_gets_right(runtime, files, outcomes, tmp_path):
    """A form in a file that went wrong is not proved, even if it was right in another."""
    forms = {True: set(), False: set()}
    for case, (path, chosen) in files.items():
        if chosen:
            is_right = outcomes[path].outputs is not None and not case.faults(outcomes[path].outputs, chosen)
            forms[is_right] |= forms_of(path)
    cases = [*int8_sweeps().values(), *INT8_MODELS]
    quantised = {case.convert(tmp_path / f"{i}/m.nb", targets="arm"): case for i, case in enumerate(cases)}
    for path, outcome in runtime.run({path: runs_of(path, case) for path, case in quantised.items()}).items():
        is_right = outcome.outputs is not None and is_right_in_int8(quantised[path], outcome.outputs)
        forms[is_right] |= forms_of(path)
    PROVED.write_text("".join(f"{form}\n" for form in sorted(forms[True] - forms[False])))
    assert not forms[False]
