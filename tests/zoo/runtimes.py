"""Taking an export to each runtime. The real programs run in the workers of tests/oracle."""

import functools
import gc
import importlib
import json
import multiprocessing
import pkgutil
import shutil
import subprocess
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import lite_runtimes
import numpy as np
import onnx_runtimes
from comparing import differences
from real_programs import ROOT, python_of
from runnable import Runnable

import paddleio

SCRATCH = ROOT / "build" / "zoo" / "converted"


class Outcome(NamedTuple):
    """`kind` is "equal"; "wrong"; "refused" or "crashed" for paddleio; or "rejected" if the runtime gave up."""

    kind: str
    reason: str = ""


class Export:
    def __init__(self, folder):
        self.name = f"{folder.parent.name}/{folder.name}"
        self.about = json.loads((folder / "1" / "expected.json").read_text(encoding="utf-8"))
        self.cases = [Runnable(folder / size) for size in "12"]
        self._folder = folder

    def record(self, runtime, outcome):
        (self._folder / f"in_{runtime}.txt").write_text(f"{outcome.kind}\n{outcome.reason}", encoding="utf-8")

    def recorded(self, runtime):
        """The kind of the latest outcome, or None."""
        path = self._folder / f"in_{runtime}.txt"
        return path.read_text(encoding="utf-8").partition("\n")[0] if path.exists() else None

    def outcome(self, results, adapt=lambda expected: expected):
        """`results` has, for each size, the outputs or the log of a runtime that gave none."""
        faults = []
        for number, (case, found) in enumerate(zip(self.cases, results, strict=True), 1):
            if isinstance(found, str):
                faults.append(Outcome("rejected", f"size {number}: {' '.join(found.split())[-400:]}"))
            elif fault := differences(found, list(map(adapt, case.outputs))):
                return Outcome("wrong", f"size {number}: {fault}")
        return faults[0] if faults else Outcome("equal")


def _attempt(step, *arguments):
    try:
        return step(*arguments)
    except paddleio.PaddleIOError as error:
        return Outcome("refused", error.problem)
    except Exception:
        return Outcome("crashed", traceback.format_exc(limit=-3))


@functools.cache
def _import_everything():
    """Once, and not in each of some hundred processes."""
    for module in pkgutil.walk_packages(paddleio.__path__, "paddleio."):
        if module.name.startswith(("paddleio._ir", "paddleio._onnx", "paddleio._program", "paddleio._converting")):
            importlib.import_module(module.name)
    gc.freeze()


def _apart(step, *arguments):
    """A step of paddleio's own, in a process of its own."""
    _import_everything()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        try:
            return process.submit(_attempt, step, *arguments).result()
        except BrokenProcessPool:
            return Outcome("crashed", "the process died")


def _convert(export, path, options):
    export.cases[0].convert(path, **options)


@functools.cache
def _failure_to_convert(export, path, **options):
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(parents=True)
    return _apart(_convert, export, path, options)


def _converted(exports, file_name, outcomes, **options):
    """Each export that converts, with its file. The others enter `outcomes`."""
    for export in exports:
        path = SCRATCH / export.name / file_name.partition(".")[2] / file_name
        if failure := _failure_to_convert(export, path, **options):
            outcomes[export] = failure
        else:
            yield export, path


def _predict(export):
    predictor = paddleio.Predictor(*export.cases[0].paths, threads=1)
    return export.outcome([predictor.run(case.inputs) for case in export.cases])


def in_predictor(exports):
    return {export: _apart(_predict, export) for export in exports}


def _as_onnx(environment, exports):
    outcomes = {}
    with onnx_runtimes.Runtime(environment) as runtime:
        for export, path in _converted(exports, "m.onnx", outcomes):
            outcomes[export] = export.outcome([runtime.run(path.parent, case.inputs, []) for case in export.cases])
    return outcomes


def in_onnxruntime(exports):
    return _as_onnx("onnxruntime", exports)


def in_openvino(exports):
    return _as_onnx("openvino", exports)


def _paddle_job(converted, number, case):
    folder = converted / str(number)
    folder.mkdir()
    for file in converted.glob("model.*"):
        (folder / file.name).symlink_to(file)
    np.savez(folder / "inputs.npz", *case.inputs.values())
    (folder / "inputs.json").write_text(json.dumps([list(case.inputs), {}]))
    return folder


def _paddle_result(folder):
    if not (folder / "predictor.npz").exists():
        return (folder / "predictor.log").read_text(errors="replace")
    with np.load(folder / "predictor.npz") as stored:
        return list(stored.values())


def _in_paddle(environment, file_name, exports):
    outcomes = {}
    jobs = {
        export: [_paddle_job(path.parent, number, case) for number, case in enumerate(export.cases, 1)]
        for export, path in _converted(exports, file_name, outcomes)
    }
    worker = [python_of(environment), ROOT / "tests" / "oracle" / "pdmodel_worker.py", "predictor"]
    subprocess.run([*worker, *(folder for folders in jobs.values() for folder in folders)], check=True)
    return outcomes | {export: export.outcome(list(map(_paddle_result, folders))) for export, folders in jobs.items()}


def in_paddle2(exports):
    return _in_paddle("paddle2", "model.pdmodel", exports)


def in_paddle3(exports):
    return _in_paddle("paddle3", "model.json", exports)


def in_lite(exports):
    """The second size follows the first in one predictor, since Lite keeps its variables between runs."""
    outcomes, lite = {}, lite_runtimes.runtime_for("x86", "2.12", SCRATCH)
    for export, path in _converted(exports, "1.nb", outcomes, targets="x86", lite_version="2.12"):
        runs = [[(np.atleast_1d(array), []) for array in case.inputs.values()] for case in export.cases]
        ended = lite.run({path: runs[:1], shutil.copy(path, path.with_stem("2")): runs}).values()
        results = [each.log if each.outputs is None else each.outputs for each in ended]
        outcomes[export] = export.outcome(results, np.atleast_1d)  # Lite has no 0-d tensors
    return outcomes


class Runtime(NamedTuple):
    heading: str
    outcomes: object
    least_share: float = 1  # of the exports, that must be equal
    may_reject: bool = False  # it lacks operators of a standard that the file keeps to


RUNTIMES = {
    "predictor": Runtime("`Predictor`", in_predictor),
    "onnxruntime": Runtime("ONNX Runtime", in_onnxruntime),
    "openvino": Runtime("OpenVINO", in_openvino, 0.9, may_reject=True),
    "pdmodel": Runtime("`.pdmodel`", in_paddle2),
    "json": Runtime("JSON", in_paddle3),
    "nb": Runtime("`.nb`", in_lite, 0.9),
}
