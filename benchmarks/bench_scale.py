"""Time and memory at the usual size and at ten times that: many tensors, a large file, many shards.

Each measurement is a new process. Times are CPU times, so that other work on the machine counts for little.
"""

import sys
import tempfile
from pathlib import Path

from harness import Report, in_new_process

MOST_GROWTH = 15  # for ten times the work; caches and the garbage collector take the rest
LEAST_SECONDS, LEAST_MIB = 0.05, 8  # smaller figures are noise

MEASURE = """
    import os, re, sys, time
    import numpy as np
    import paddleio
    from paddleio import cuv

    path, size = sys.argv[1], int(sys.argv[2])
    os.makedirs(os.path.dirname(path), exist_ok=True)
    peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
    {prepare}
    before, start = peak(), time.process_time()
    {work}
    print(time.process_time() - start, peak() - before)
"""
TENSORS = "tensors = {f'layers.{n}.weight': np.full(16, n, 'f4') for n in range(size)}"
LIST = "model = paddleio.open(path); assert len([model.info(name) for name in model]) == size"
LOAD = "assert len(paddleio.load(path)) == size"
CONVERT = "paddleio.convert(path, os.path.dirname(path) + '/copy.safetensors', durable=False)"

DECLARE = f"""{TENSORS}
    from paddleio._program.protobuf.schema import PROGRAM
    declared = {{"type": 7, "dense_tensor": {{"tensor": {{"data_type": 5, "dims": [16]}}}}}}
    variables = [{{"name": name, "persistable": True, "type": declared}} for name in tensors]
    program = {{"blocks": [{{"idx": 0, "parent_idx": -1, "vars": variables}}], "version": {{"version": 0}}}}
    open(path, "wb").write(PROGRAM.encode(program))"""
DECLARE_IN_JSON = f"""{TENSORS}
    import json
    declared = {{"#": "0.t_dtensor", "D": [{{"#": "0.t_f32"}}, [16], "NCHW", [], 0]}}
    ops = [{{"#": "p", "A": [0, 1, 1, name], "O": {{"%": n + 1, "TT": declared}}}} for n, name in enumerate(tensors)]
    program = {{"regions": [{{"blocks": [{{"ops": ops}}]}}]}}
    json.dump({{"base_code": {{"magic": "pir", "version": 1}}, "program": program}}, open(path, "w"))"""
SAVE_WEIGHTS = "paddleio.save(os.path.splitext(path)[0] + '.pdiparams', tensors, durable=False)"

# A hole for the payload of each 256 MiB tensor.
SPARSE = """header = paddleio.dumps(np.zeros(1 << 26, "f4"))[: -(1 << 28)]
    with open(path, "wb") as file:
        for _ in range(size):
            file.write(header)
            file.truncate(file.seek(1 << 28, os.SEEK_CUR))"""
READ_EACH = "model = paddleio.open(path); [model.read(name).size for name in model]"
SHRINK = "paddleio.convert(path, path + '.pdparams', dtype='float16', durable=False)"


def named(options=""):
    save = f"paddleio.save(path, tensors, durable=False{options})"
    return {"save": (TENSORS, save), "open and list": LIST, "load": LOAD, "convert": CONVERT}


def with_program(declare):
    return {"save": (declare, SAVE_WEIGHTS), "open and list": LIST, "load": LOAD}


def with_fold(steps):
    return {"save": steps["save"], "load": LOAD.replace("(path)", "(path, quantization_fold='auto')")}


# Name: (file, the larger size, steps). A step is its code, or what prepares it and its code.
WORKLOADS = {
    "combined": ("w.pdiparams", 200_000, named()),
    "protobuf": ("w.pdmodel", 200_000, with_program(DECLARE)),
    "JSON": ("w.json", 200_000, with_program(DECLARE_IN_JSON)),
    "separate": ("folder", 200_000, named(", format='separate'")),
    "8-bit": ("params", 200_000, with_fold(named(", quantize_fold=2"))),
    "pickle": ("w.pdparams", 200_000, named()),
    "safetensors": ("w.safetensors", 200_000, named()),
    "npz": ("w.npz", 200_000, named()),
    "CUV": (
        "archive",
        200_000,
        {"save": (TENSORS, "cuv.save(path, tensors.values())"), "load": "assert len(cuv.load(path, 'f4')) == size"},
    ),
    "pickle shards": ("w.pdparams.index.json", 1000, named(", max_shard_size=64")),
    "safetensors shards": ("w.safetensors.index.json", 1000, named(", max_shard_size=64")),
    "10 GiB": ("w.pdiparams", 40, {"open and list": (SPARSE, LIST), "read each": READ_EACH, "convert": SHRINK}),
}


def measure(path, size, step):
    prepare, work = step if isinstance(step, tuple) else ("", step)
    return tuple(map(float, in_new_process(MEASURE.format(prepare=prepare, work=work), path, size).split()))


def main():
    report = Report()
    for name in sys.argv[1:] or WORKLOADS:
        file, size, steps = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            for label, step in steps.items():
                small, large = (measure(Path(folder, str(n), file), n, step) for n in (size // 10, size))
                slower, larger = large[0] / max(small[0], LEAST_SECONDS), large[1] / max(small[1], LEAST_MIB)
                measured = f"{small[0]:.2f} to {large[0]:.2f} s, {small[1]:.0f} to {large[1]:.0f} MiB"
                report.row(f"{name}: {label}", measured, f"{MOST_GROWTH}x", max(slower, larger) <= MOST_GROWTH)
    report.finish()


if __name__ == "__main__":
    main()
