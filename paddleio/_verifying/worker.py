"""A script that runs a model in real Paddle or Paddle-Lite. It must work on Python 3.7, with only NumPy beside them.

`worker.py` prints what this interpreter has, as JSON. `worker.py JOB` runs the job that `real_programs.py` describes in
that file, on the arrays in JOB.in.npz, and writes JOB.out.npz.
"""

from __future__ import annotations

import glob
import importlib
import importlib.util
import json
import os
import platform
import sys
from typing import Any, Callable  # noqa: UP035  (for Python 3.7)

import numpy as np

_DISTRIBUTIONS = {"paddle": "paddlepaddle*", "paddlelite": "paddlelite"}


def installed() -> dict[str, str]:
    """The processor, and the version of each program that is there. Importing them would take seconds."""
    found = {"machine": platform.machine()}
    for module, distribution in _DISTRIBUTIONS.items():
        spec = importlib.util.find_spec(module)
        if spec and spec.origin:
            site = glob.escape(os.path.dirname(os.path.dirname(spec.origin)))
            records = map(os.path.basename, glob.glob(os.path.join(site, f"{distribution}-*.dist-info")))
            found[module] = next((os.path.splitext(name)[0].split("-")[1] for name in records), "")
    return found


def _paddle(job: Any, feeds: Any) -> list[Any]:
    paddle = importlib.import_module("paddle")
    if paddle.__version__.startswith("1."):
        return _fluid(job, feeds)
    config = paddle.inference.Config(*job["files"])
    config.disable_gpu()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    for switch in ("disable_mkldnn", "disable_onednn"):
        if hasattr(config, switch):
            getattr(config, switch)()
    predictor = paddle.inference.create_predictor(config)
    for name, array, lod in feeds:
        if name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(array)
            predictor.get_input_handle(name).set_lod(lod)
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]


def _fluid(job: Any, feeds: Any) -> list[Any]:
    fluid = importlib.import_module("paddle.fluid")
    executor, tensors = fluid.Executor(fluid.CPUPlace()), {}
    first, *weights = job["files"]
    where = [os.path.dirname(first), executor, first, weights[0] or None] if weights else [first, executor]
    program, _, fetches = fluid.io.load_inference_model(*where)
    for name, array, lod in feeds:
        tensors[name] = fluid.LoDTensor()
        tensors[name].set(array, fluid.CPUPlace())
        tensors[name].set_lod(lod)
    return [np.array(each) for each in executor.run(program, tensors, fetches, return_numpy=False)]


def _lite(job: Any, feeds: Any) -> list[Any]:
    lite = importlib.import_module("paddlelite.lite")
    config = lite.MobileConfig()
    config.set_model_from_file(*job["files"])
    predictor = lite.create_paddle_predictor(config)
    for _ in range(2):  # some kernels go wrong only on a second run
        for index, (_name, array, lod) in enumerate(feeds):
            predictor.get_input(index).from_numpy(np.atleast_1d(array))
            predictor.get_input(index).set_lod(lod)
        predictor.run()
    arrays = [predictor.get_output(index).numpy() for index in range(job["outputs"])]
    # Lite gives booleans strides of 0.
    return [np.lib.stride_tricks.as_strided(y, strides=np.empty(y.shape, y.dtype).strides).copy() for y in arrays]


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    run: Callable[[Any, Any], list[Any]] = _lite if job["module"] == "paddlelite" else _paddle
    outputs = []
    with np.load(path + ".in.npz") as stored:
        arrays = (np.array(stored[f"arr_{at}"], order="C") for at in range(len(stored.files)))
        for inputs in job["runs"]:
            outputs += run(job, [(name, next(arrays), lod) for name, lod in inputs])
    np.savez(path + ".out.npz", *outputs)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1])
    else:
        print(json.dumps(installed()))
