"""Running and exporting models, against Paddle, paddle2onnx and OpenVINO.

Arguments choose among the parts: export, networks, latency and lowering. The models are in $SHARED.
"""

import os
import statistics

from contests import (
    CLS,
    DET,
    IMAGE,
    OURS,
    PADDLE2,
    PADDLE3,
    REC,
    TOKENS,
    latencies,
    paddle2onnx,
    program_of,
    run_quietly,
)
from harness import race, run_parts
from programs import towers

import paddleio
from paddleio._bytes.writing.staging import Stage
from paddleio._ir.passes import optimize
from paddleio._onnx.exporting import export

# The shape, then the targets against Paddle, paddle2onnx and OpenVINO. The last two cannot read a JSON program.
LATENCY = {
    "ppocr_v4_det": (DET, 1.3, 1.3, 1.0),
    "ppocr_v4_rec": (REC, 1.3, 1.3, 1.0),
    "ppocr_cls": (CLS, 1.3, 1.0, 1.0),
    "ppocr_v5_det": (DET, None, None, None),
    "ppocr_v5_rec": (REC, None, None, None),
}
NETWORKS = {
    **dict.fromkeys(("resnet50", "mobilenet_v3", "shufflenet_v2", "vit"), IMAGE),
    "ernie": TOKENS,
    "humanseg_v2_lite": "1x3x192x192",
    "ppocr_v4_det": DET,
    "ppocr_v4_rec": "6x3x48x320",
}
RIVALS = ("Paddle with oneDNN", "paddle2onnx", "OpenVINO", "OpenVINO, fixed shape")


def exporting(report, scratch):
    program = program_of("ppocr_v4_rec")
    script = "import sys, paddleio; paddleio.convert(*sys.argv[1:])"
    times = race(
        {
            "ours": lambda: run_quietly(OURS, "-c", script, program, scratch / "ours.onnx"),
            "theirs": lambda: paddle2onnx(program, scratch / "theirs.onnx"),
        }
    )
    report.speedup("ppocr_v4_rec to ONNX, whole process", times["ours"], "paddle2onnx", times["theirs"], 1)


def latency(report, scratch):
    for model, (shape, *targets) in LATENCY.items():
        if model not in os.environ.get("MODELS", model):
            continue
        program = program_of(model)
        paddleio.convert(program, scratch / "ours.onnx")
        engines = {
            "ours": (OURS, "paddleio_predictor", program),
            "our export": (OURS, "onnx_runtime", scratch / "ours.onnx"),
            "Paddle with oneDNN": (PADDLE3, "paddle_onednn", program),
        }
        if program.suffix == ".pdmodel":
            paddle2onnx(program, scratch / "theirs.onnx")
            engines["paddle2onnx"] = (OURS, "onnx_runtime", scratch / "theirs.onnx")
            engines["OpenVINO"] = (PADDLE2, "openvino_model", program)
            engines["OpenVINO, fixed shape"] = (PADDLE2, "openvino_fixed", program)
            engines["our export in OpenVINO"] = (PADDLE2, "openvino_model", scratch / "ours.onnx")
        times = latencies(engines, shape, scratch)
        for rival, target in zip(RIVALS, (*targets, targets[-1]), strict=True):
            if rival in times:
                report.speedup(f"{model} {shape}", times["ours"], rival, times[rival], target)
            elif target:
                report.row(f"{model} {shape}", f"no time for {rival}", f"{target}x", met=False)
        report.speedup(f"{model}, the exported file", times["our export"], "Predictor", times["ours"])
        if "OpenVINO" in times:
            report.speedup(f"{model}, the exported file", times["our export"], "paddle2onnx", times["paddle2onnx"])
            work, target = f"{model}, the export in OpenVINO", 1.0 if model.endswith("det") else None
            report.speedup(work, times["our export in OpenVINO"], "its source", times["OpenVINO"], target)


def networks(report, scratch):
    """Against the best rival that, like Predictor, takes inputs of any size."""
    ratios = []
    for model, shape in NETWORKS.items():
        if model not in os.environ.get("MODELS", model):
            continue
        program = program_of(model)
        paddle2onnx(program, scratch / "theirs.onnx")
        engines = {
            "ours": (OURS, "paddleio_predictor", program),
            "Paddle with oneDNN": (PADDLE3, "paddle_onednn", program),
            "paddle2onnx": (OURS, "onnx_runtime", scratch / "theirs.onnx"),
            "OpenVINO": (PADDLE2, "openvino_model", program),
        }
        times = latencies(engines, shape, scratch)
        ours, best = times.pop("ours"), min(times, key=times.get)
        report.speedup(f"{model} {shape}", ours, best, times[best], 1)
        ratios.append(times[best] / ours)
    mean = statistics.geometric_mean(ratios)
    report.row(f"geometric mean of {len(ratios)} networks", f"{mean:7.2f}x the best rival", "1.1x", mean >= 1.1)


def lowering(report, scratch):
    def write(graph):
        with Stage(durable=False) as stage:
            export(stage, str(scratch / "long.onnx"), graph)

    small, large = towers(1, 333, 4, 8), towers(1, 3333, 4, 8)
    for work, run in (("lowering", write), ("passes and lowering", lambda graph: write(optimize(graph)))):
        # Both take about as long, or the short one alone would fit the machine's fastest moments.
        times = race({"small": lambda f=run: [f(small) for _ in range(10)], "large": lambda f=run: f(large)}, rounds=2)
        growth = 10 * times["large"] / times["small"]
        measured = f"{growth:7.2f}x the time of 1,000 ({times['large'] * 1e3:.0f} ms)"
        report.row(f"{work}, 10,000 operators", measured, "at most 13x", growth <= 13)


if __name__ == "__main__":
    run_parts({"export": exporting, "networks": networks, "latency": latency, "lowering": lowering})
