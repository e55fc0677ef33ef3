"""Quantised models: their speed against float32 and Paddle, and what PP-OCR's recognisers still read in int8.

Arguments choose among the parts: slim, networks and reading. The models are in $SHARED.
"""

import os

import onnxruntime
from contests import DET, IMAGE, OURS, PADDLE2, PADDLE3, REC, SHARED, TOKENS, latencies, paddle2onnx, program_of
from harness import run_parts
from text_lines import characters, rendered, share_kept

import paddleio

ROUNDING = 0.15  # of the largest output, by which engines may differ
# The shape, and the target against the fastest float32 engine.
NETWORKS = {
    "resnet50": (IMAGE, 1.5),
    "ernie": (TOKENS, 1.5),
    "vit": (IMAGE, None),
    "mobilenet_v3": (IMAGE, None),
    "shufflenet_v2": (IMAGE, None),
    "ppocr_v4_det": (DET, None),
    "ppocr_v4_rec": (REC, None),
}
NO_SLOWER = 0.95  # where every layer stays float, the two sides differ by noise alone


def slim(report, scratch):
    source = SHARED / "wanted/quantised/public/ppocr_v3_det_int8/model.nb"
    for name in ("slim.pdmodel", "slim.onnx"):
        paddleio.convert(source, scratch / name)
    engines = {
        "ours": (OURS, "paddleio_predictor", source),
        "Paddle with oneDNN": (PADDLE3, "paddle_onednn", scratch / "slim.pdmodel"),
        "Paddle 2.6 with oneDNN in int8": (PADDLE2, "paddle_onednn_int8", scratch / "slim.pdmodel"),
        "our export": (OURS, "onnx_runtime", scratch / "slim.onnx"),
        "our export in OpenVINO": (PADDLE2, "openvino_model", scratch / "slim.onnx"),
    }
    times = latencies(engines, DET, scratch, ROUNDING)
    ours = times.pop("ours")
    for rival, theirs in times.items():
        report.speedup(f"slim detector {DET}", ours, rival, theirs, 2 if rival == "Paddle with oneDNN" else None)
    size = (scratch / "slim.onnx").stat().st_size / 1e6
    report.row("slim detector as ONNX", f"{size:7.2f} MB", "at most 1.3 MB", size <= 1.3)


def networks(report, scratch):
    for model, (shape, target) in NETWORKS.items():
        if model not in os.environ.get("MODELS", model):
            continue
        program = program_of(model)
        engines = {"Predictor": (OURS, "paddleio_predictor", program), "ours": (OURS, "paddleio_int8", program)}
        if target:
            paddle2onnx(program, scratch / "theirs.onnx")
            engines["uncalibrated"] = (OURS, "paddleio_uncalibrated", program)
            engines["Paddle with oneDNN"] = (PADDLE3, "paddle_onednn", program)
            engines["paddle2onnx"] = (OURS, "onnx_runtime", scratch / "theirs.onnx")
            engines["OpenVINO"] = (PADDLE2, "openvino_model", program)
        times = latencies(engines, shape, scratch, ROUNDING)
        ours, uncalibrated = times.pop("ours"), times.pop("uncalibrated", None)
        best = min(times, key=times.get)
        report.speedup(f"{model} in int8", ours, f"{best} in float32", times[best], target or NO_SLOWER)
        if uncalibrated:
            report.speedup(f"{model} without calibration", uncalibrated, f"{best} in float32", times[best])


def reading(report, scratch):
    lines, calibration, file = rendered(200, seed=7, held_out=True), rendered(16, seed=1), scratch / "rec.onnx"
    for model in ("ppocr_v4_rec", "ppocr_v5_rec"):
        program = program_of(model)
        exact = paddleio.Predictor(program)
        expected = [characters(exact.run(line)[0]) for line in lines]
        for kind, samples in ("weights", None), ("calibrated", calibration):
            paddleio.convert(program, file, quantize="int8", calibration=samples)
            session = onnxruntime.InferenceSession(file)
            predictor = paddleio.Predictor(program, quantize="int8", calibration=samples)
            runs = {
                f"ONNX of {file.stat().st_size / 1e6:.1f} MB": [session.run(None, {"x": line})[0] for line in lines],
                "Predictor": [predictor.run(line)[0] for line in lines],
            }
            for where, outputs in runs.items():
                kept = share_kept(map(characters, outputs), expected)
                report.row(f"{model}, {kind}", f"{kept:7.2%} of the characters, {where}", "99%", kept >= 0.99)


if __name__ == "__main__":
    run_parts({"slim": slim, "networks": networks, "reading": reading})
