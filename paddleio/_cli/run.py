"""Run a model on given or random inputs, and report its outputs and latency."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._bytes.writing.staging import Stage
from .._errors import plural, printable
from .._saving.save import save
from .._tensor.values import DenseTensor
from .common import add_open_arguments, open_options, print_json, print_table, source_of
from .inputs import add_input_arguments, at_least, calibration_of, input_shapes_of
from .profile import print_profile, profile

_DEFAULT_RUNS, _DEFAULT_SECONDS = 20, 2.0
_VALUES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="a model's folder, program or weights; - for stdin")
    add("inputs", nargs="*", metavar="INPUT", help="x.npy in order, NAME=x.npy, or x.npz by name (default: random)")
    add("--params", metavar="PATH", help="the weights, if they do not lie beside the program")
    add_input_arguments(parser)
    add("--output", dest="outputs", action="append", metavar="NAME", help="give this variable; may be repeated")
    add("--profile", action="store_true", help="also report the time of each of the model's operators")
    add("-o", "--save", metavar="PATH", help="write the outputs: x.npz, x.safetensors, or x.npy for a single one")
    add("--repeat", type=at_least(0), metavar="N", help="timed runs after the first (default: 20, or 2 seconds)")
    add("--json", action="store_true", help="print the report as JSON")
    add = parser.add_argument_group("running").add_argument
    add("--threads", type=at_least(1), metavar="N", help="default: one for each core")
    add("--device", default="cpu", help="cpu, cuda or cuda:N")
    add("--no-optimize", dest="optimized", action="store_false", help="run the operators as they are stored")
    add("--parallel-branches", action="store_true", help="run independent recurrent layers and loops at the same time")
    add("--cache", metavar="FOLDER", help="keep the prepared model there, for later starts")
    add("--quantize", choices=["int8"], help="run with integer weights")
    add("--calibration", nargs="+", action="extend", metavar="FILE", help="activations too: .npy, .npz, or a folder")
    add_open_arguments(parser)


def _described(name: str, tensor: DenseTensor) -> dict[str, Any]:
    lod = {"lod": tensor.lod} if tensor.lod else {}
    return {"name": name, "dtype": tensor.dtype.name, "shape": list(tensor.shape), **lod}


def _summary(data: np.ndarray[Any, Any]) -> dict[str, Any]:
    """Of the finite values, since JSON has no others."""
    numbers = np.abs(data) if data.dtype.kind == "c" else data.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    summary: dict[str, Any] = dict.fromkeys(("min", "max", "mean"))
    if finite.size:
        summary = {"min": float(finite.min()), "max": float(finite.max()), "mean": float((finite / finite.size).sum())}
    if data.size <= _VALUES_SHOWN and finite.size == data.size:
        summary["values"] = (data if data.dtype.kind in "biu" else numbers).ravel().tolist()
    return {**summary, "nonfinite": data.size - finite.size}


def _latency(run_once: Callable[[], object], repeat: int | None) -> dict[str, Any] | None:
    seconds: list[float] = []
    while len(seconds) < (_DEFAULT_RUNS if repeat is None else repeat):
        start = time.perf_counter()
        run_once()
        seconds.append(time.perf_counter() - start)
        if repeat is None and sum(seconds) > _DEFAULT_SECONDS:
            break
    if not seconds:
        return None
    times = 1000 * np.array(seconds)
    return {"runs": len(times), "median_ms": np.median(times), "min_ms": times.min(), "max_ms": times.max()}


def _save(path: str, names: Sequence[str], outputs: Sequence[DenseTensor]) -> None:
    from .._running.feeding import flattened

    arrays = flattened(dict(zip(names, outputs, strict=True)))
    if not path.lower().endswith(".npy"):
        save(path, arrays)
    elif len(arrays) == 1:
        with Stage() as stage, stage.create(path) as file:
            np.save(file, outputs[0].data)
    else:
        raise ValueError(f"a .npy file holds one array, but the outputs and their LoD are {len(arrays)}; use .npz")


def _remarks(output: dict[str, Any]) -> str:
    if "values" in output:
        return "  ".join(f"{value:.4g}" if isinstance(value, float) else str(value) for value in output["values"])
    remarks = [f"{key} {output[key]:.4g}" for key in ("min", "max", "mean") if output[key] is not None]
    return ", ".join([*remarks, f"{output['nonfinite']:,} NaN or infinite"] if output["nonfinite"] else remarks)


def _row(side: str, tensor: dict[str, Any], remarks: str) -> list[str]:
    lod = f" in {plural(len(tensor['lod'][-1]) - 1, 'sequence')}" if "lod" in tensor else ""
    return [side, tensor["name"], f"{tensor['dtype']}{tensor['shape']}{lod}", remarks]


def _print(report: dict[str, Any]) -> None:
    inputs = [_row("input", each, "random" if each["random"] else "") for each in report["inputs"]]
    print_table([*inputs, *(_row("output", each, _remarks(each)) for each in report["outputs"])])
    print(f"\nloaded in {report['load_ms']:.1f} ms, first result after {report['first_run_ms']:.1f} ms more")
    if times := report["latency"]:
        spread = f"from {times['min_ms']:.2f} to {times['max_ms']:.2f}"
        print(f"latency {times['median_ms']:.2f} ms (median of {plural(times['runs'], 'run')}, {spread})")
    for line in report.get("quantization", "").splitlines():
        print(printable(line))
    if "profile" in report:
        print_profile(report["profile"])


def run(arguments: argparse.Namespace) -> int:
    from .._running.input_files import inputs_in_files
    from .._running.predictor import Predictor
    from .._running.runner import graph_of
    from .._running.samples import first_run

    shapes = input_shapes_of(arguments)
    if not arguments.params and arguments.inputs and arguments.inputs[0].endswith((".pdiparams", "__params__")):
        arguments.params = arguments.inputs.pop(0)  # as `inspect` and `check` take it
    start = time.perf_counter()
    predictor = Predictor(
        source_of(arguments.source),
        arguments.params,
        outputs=arguments.outputs,
        cache=arguments.cache,
        quantize=arguments.quantize,
        calibration=calibration_of(arguments),
        threads=arguments.threads,
        device=arguments.device,
        optimize=arguments.optimized,
        parallel_branches=arguments.parallel_branches,
        **open_options(arguments),
    )
    loaded = time.perf_counter()
    given = inputs_in_files(arguments.inputs, predictor)
    if both := shapes.keys() & given.keys():
        raise ValueError(f"--input-shape is for random inputs, but {min(both)} comes from a file")
    source = graph_of(predictor).name  # reading the program for the choice of inputs is no part of a run
    fed = time.perf_counter()
    inputs, outputs = first_run(predictor, given, shapes, arguments.seed)
    finished = time.perf_counter()
    if arguments.save:
        _save(arguments.save, predictor.output_names, outputs)
    named = zip(predictor.output_names, outputs, strict=True)
    report = {
        "source": source,
        "inputs": [{**_described(name, tensor), "random": name not in given} for name, tensor in inputs.items()],
        "outputs": [{**_described(name, tensor), **_summary(tensor.data)} for name, tensor in named],
        "load_ms": 1000 * (loaded - start),
        "first_run_ms": 1000 * (finished - fed),
        "latency": _latency(lambda: predictor.run(inputs), arguments.repeat),
    }
    if predictor.quantization:
        report["quantization"] = str(predictor.quantization)
    if arguments.profile:
        report["profile"] = profile(predictor, inputs, arguments.repeat)
    (print_json if arguments.json else _print)(report)
    return 0
