"""Runs ONNX files in another runtime. Usage: onnx_worker.py RUNTIME, with one folder on each line of stdin.

A folder holds m.onnx and job.npz. It gains results.npz, or else a log that says why not. Each file gets a process of
its own, since these runtimes crash on some.
"""

import importlib
import os
import re
import resource
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np

SECONDS = 60


def narrowed(array):
    """MNN and ncnn have these two types only."""
    return np.array(array, np.float32 if array.dtype.kind == "f" else np.int32, order="C")


def in_onnxruntime(onnxruntime, feeds, outputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession("m.onnx", options, ["CPUExecutionProvider"]).run(None, feeds)


def in_openvino(openvino, feeds, outputs):
    model = openvino.Core().compile_model("m.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = model({name: feeds[name] for port in model.inputs for name in port.names & feeds.keys()})
    return [results[port] for port in model.outputs]


def in_opencv(cv2, feeds, outputs):
    net = cv2.dnn.readNetFromONNX("m.onnx")
    for name, array in feeds.items():
        net.setInput(cv2.Mat(array, wrap_channels=False) if array.ndim == 3 else array, name)
    return net.forward(outputs)


def in_mnn(tools, feeds, outputs):
    # The command of the same name would report its use.
    tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", "m.onnx", "--MNNModel", "m.mnn"])
    from MNN import expr, nn

    module = nn.load_module_from_file("m.mnn", list(feeds), outputs)
    kinds = {"f": expr.float, "i": expr.int}
    given = [expr.const(x, list(x.shape), expr.NCHW, kinds[x.dtype.kind]) for x in map(narrowed, feeds.values())]
    results = [expr.convert(result, expr.NCHW) for result in module.forward(given)]
    if len(results) != len(outputs):
        raise RuntimeError("MNN gave no results")
    return [np.array(result.read()) if result.size else np.zeros(result.shape) for result in results]


def in_ncnn(ncnn, feeds, outputs):
    converter = Path(ncnn.__file__).parents[1] / "pnnx" / "pnnx"
    subprocess.run([converter, "m.onnx", "fp16=0"], check=True, timeout=SECONDS / 3)  # it never ends on some files
    net = ncnn.Net()
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = False
    if net.load_param("m.ncnn.param") or net.load_model("m.ncnn.bin"):
        raise RuntimeError("ncnn cannot load the converted file")

    # The converter decides which axis of each input and output is the batch, and says so in its sample script.
    axes = map(int, re.findall(r"batch_index=(\d+)", Path("m_ncnn.py").read_text()))
    extractor, arrays = net.create_extractor(), list(map(narrowed, feeds.values()))
    for at, array in enumerate(arrays):
        extractor.input(f"in{at}", ncnn.Mat(array, batch_index=next(axes)).clone())
    statuses, results = zip(*(extractor.extract(f"out{at}") for at in range(len(outputs))), strict=True)
    if any(statuses):
        raise RuntimeError("ncnn cannot run the converted file")
    return [result.numpy(batch_index=next(axes)).copy() for result in results]


RUNNERS = {
    "onnxruntime": ("onnxruntime", in_onnxruntime),
    "openvino": ("openvino", in_openvino),
    "opencv": ("cv2", in_opencv),
    "mnn": ("_tools", in_mnn),
    "ncnn": ("ncnn", in_ncnn),
}


def run_job(module, runner):
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in (1, 2):
        os.dup2(log, stream)
    signal.alarm(SECONDS)
    try:
        with np.load("job.npz") as job:
            feeds = {name: job[f"arr_{at}"] for at, name in enumerate(job["inputs"].tolist())}
            np.savez("results.npz", *runner(module, feeds, job["outputs"].tolist()))
    except Exception:
        traceback.print_exc(limit=0)
    sys.stderr.flush()


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    package, runner = RUNNERS[sys.argv[1]]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the runtimes print
    module = importlib.import_module(package)
    for folder in sys.stdin:
        os.chdir(folder.rstrip("\n"))
        if not os.fork():
            run_job(module, runner)
            os._exit(0)
        print(os.wait()[1], file=replies, flush=True)


if __name__ == "__main__":
    main()
