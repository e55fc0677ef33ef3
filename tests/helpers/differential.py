"""Compares paddleio with what real Paddle computed for a case exported by tests/oracle/exports."""

import json
import re
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import paddleio
from paddleio._onnx.opsets import OPSETS

TOLERANCE = 5e-4  # of an output's largest finite magnitude, or of 1 if that is smaller
NEEDS_OPSET = {13: "bfloat16|a scale for each channel", 16: "roi_align with aligned"}  # all that an opset may refuse


def as_pairs(array):
    """As an ONNX file takes and gives complex values."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def difference(found, expected):
    """What is wrong with an output, or None."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"is {found.dtype}{list(found.shape)}, expected {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "c":
        return difference(as_pairs(found), as_pairs(expected))
    is_float = expected.dtype.kind == "f"
    finite = np.isfinite(expected) if is_float else np.zeros(expected.shape, bool)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=is_float):
        return f"is {found.ravel()[:12]}, expected {expected.ravel()[:12]}: integer or non-finite values differ"
    error = np.abs(found[finite].astype("f8") - expected[finite]).max(initial=0)
    limit = TOLERANCE * np.abs(expected[finite].astype("f8")).max(initial=1)
    return None if error <= limit else f"is off by {error:.3g}, allowed {limit:.3g}"


class Export:
    def __init__(self, folder):
        log = folder / "error.log"
        assert not log.exists(), f"Paddle failed on this case:\n{log.read_text(errors='replace')[-3000:]}"
        expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
        self.paths = [folder / name for name in expected["open"]]
        self.run = expected["run"]
        with np.load(folder / self.run["file"]) as stored:
            self.inputs = {name: stored[f"in_{i}"] for i, name in enumerate(self.run["inputs"])}
            self.outputs = [stored[f"out_{i}"] for i in range(self.run["n_outputs"])]

    def report(self, what, faults):
        lines = [f"output {i} {fault}\n    {self.run['labels'][i]}" for i, fault in enumerate(faults) if fault]
        assert not lines, "\n".join([f"{what}: {len(lines)} of {len(faults)} outputs differ", *lines])

    def compare(self, what, found):
        assert len(found) == len(self.outputs), f"{what}: {len(found)} outputs, expected {len(self.outputs)}"
        self.report(what, [difference(*pair) for pair in zip(map(np.asarray, found), self.outputs, strict=True)])

    def compare_lod(self, what, found):
        faults = []
        for i, tensor in enumerate(found):
            lod = [[int(offset) for offset in level] for level in tensor.lod]
            expected = self.run.get("output_lod", {}).get(str(i), lod)
            faults.append(None if lod == expected else f"has LoD {lod}, expected {expected}")
        self.report(what, faults)

    def check_predictor(self, optimize, device="cpu"):
        predictor = paddleio.Predictor(*self.paths, optimize=optimize, threads=1, device=device)
        assert list(predictor.input_names) == list(self.inputs)
        lods = self.run.get("input_lod", {})
        inputs = [paddleio.DenseTensor(x, lods[name]) if name in lods else x for name, x in self.inputs.items()]
        self.compare(f"optimize={optimize}", predictor.run(*inputs))
        if "output_lod" in self.run:
            self.compare_lod(f"optimize={optimize}", predictor.run(*inputs, lod=True))

    def check_onnx(self, opset):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with tempfile.TemporaryDirectory() as scratch, paddleio.open(*self.paths) as model:
            target = Path(scratch) / "model.onnx"
            paddleio.convert(model, target, opset=opset)
            onnx.checker.check_model(target, full_check=True)
            session = onnxruntime.InferenceSession(target, options, providers=["CPUExecutionProvider"])
            feeds = {name: as_pairs(x) for name, x in self.inputs.items()}
            for name, lod in self.run.get("input_lod", {}).items():
                feeds.update({f"{name}.lod{at}": np.array(level, np.int64) for at, level in enumerate(lod)})
            found = session.run(None, {port.name: feeds[port.name] for port in session.get_inputs()})
            for at in (at for at, expected in enumerate(self.outputs) if expected.dtype.kind == "c"):
                found[at] = found[at].view(self.outputs[at].dtype)[..., 0]
            self.compare(f"opset {opset}", found)


def check(folder):
    export = Export(Path(folder))
    for optimize in (False, True):
        export.check_predictor(optimize)
    # Each case takes one of the opsets between as well, so that together they cover them all.
    between = OPSETS[1 + zlib.crc32(export.paths[0].read_bytes()) % (len(OPSETS) - 2)]
    for opset in (OPSETS[0], between, OPSETS[-1]):
        try:
            export.check_onnx(opset)
        except paddleio.UnsupportedError as error:
            needed = re.search(r"give opset=(\d+) or later", str(error))
            if not needed or not re.search(NEEDS_OPSET[int(needed[1])], str(error)):
                raise
            export.check_onnx(int(needed[1]))
