"""A lowered program, loaded into ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._dtypes import FROM_ML_DTYPES, Array
from .._errors import FormatError, UnsupportedError
from .._extras import require_extra
from .._program.ir import Graph
from .._tensor import DenseTensor, dense_as_stored
from .._threads import get_num_threads
from .lowering import InputType, lod_name, lower
from .onnx_file import OnnxModel, element_type
from .streams import start_in_parallel

_OPSET = 18  # later ones have slower pooling kernels, and fewer for CUDA
_FATAL_ONLY = 4  # failures reach the caller as exceptions
_TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"


def import_runtime() -> Any:
    """ONNX Runtime, with its reports to its maker switched off unless the user has set the switch."""
    choice = os.environ[_TELEMETRY_SWITCH] = os.environ.get(_TELEMETRY_SWITCH) or "1"
    runtime = require_extra("onnxruntime", "run", "running a model")
    if choice.lower() not in ("0", "false", "no", "off"):
        runtime.disable_telemetry_events()  # it may have been imported before, and some Windows builds heed only this
    return runtime


def providers_for(device: str) -> list[Any]:
    kind, _, number = device.partition(":")
    if device == "cpu":
        return ["CPUExecutionProvider"]
    if kind != "cuda" or not (number or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {device!r}")
    if "CUDAExecutionProvider" not in import_runtime().get_available_providers():
        raise UnsupportedError("this ONNX Runtime has no CUDA provider: pip install onnxruntime-gpu in its place")
    return [("CUDAExecutionProvider", {"device_id": int(number or 0), "use_tf32": 0}), "CPUExecutionProvider"]


class Session:
    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, InputType],
        outputs: Sequence[str],
        providers: list[Any],
        threads: int | None,
        parallel: bool = False,
    ) -> None:
        runtime = import_runtime()
        main = lower(graph, inputs, outputs, _OPSET, running=True)
        model = OnnxModel(main, _OPSET)
        self._name = graph.name
        self._input_names = model.input_names
        self._lod_levels = [len(value.lod) for value in main.outputs[: len(outputs)]]
        options = runtime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads or 0
        self._weights = []  # the runtime borrows them
        for name, entry in model.large.items():
            view = entry.view()
            array = np.ascontiguousarray(entry.read(name) if view is None else view)
            bits = array.view(f"u{array.itemsize}") if entry.code in FROM_ML_DTYPES else array
            self._weights.append(runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, element_type(array.dtype)))
            model.add_external(name, "memory", 0)
        if model.large:
            options.add_external_initializers(list(model.large), self._weights)

        def start() -> Any:
            try:
                message = model.message.SerializeToString()
                return runtime.InferenceSession(message, options, providers, enable_fallback=False)
            except Exception as error:  # the runtime's errors share no other base
                raise UnsupportedError(f"ONNX Runtime cannot load the program: {error}", graph.name) from error

        self._session = (
            start_in_parallel(runtime, options, start, threads or get_num_threads()) if parallel else start()
        )
        if len(providers) > len(self._session.get_providers()):
            raise UnsupportedError("ONNX Runtime could not start CUDA; check the driver, CUDA and cuDNN", graph.name)

    def _run(self, feeds: Mapping[str, Array], shown: Mapping[str, Any]) -> list[Array]:
        try:
            results: list[Array] = self._session.run(None, feeds)
        except Exception as error:
            given = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in shown.items()) or "no input"
            raise FormatError(f"the program failed on {given}: {str(error).strip()}", self._name) from error
        return results

    def run_arrays(self, arrays: Sequence[Array]) -> list[Array]:
        """For inputs in order, with no LoD in or out."""
        feeds = dict(zip(self._input_names, arrays, strict=True))
        return self._run(feeds, feeds)[: len(self._lod_levels)]

    def run(self, tensors: Mapping[str, DenseTensor]) -> list[DenseTensor]:
        feeds: dict[str, Array] = {}
        for name, tensor in tensors.items():
            feeds[name] = tensor.data
            feeds.update((lod_name(name, at), np.array(level, np.int64)) for at, level in enumerate(tensor.lod))
        results = self._run({name: feeds[name] for name in self._input_names}, tensors)
        offsets, outputs = iter(results[len(self._lod_levels) :]), []
        for data, count in zip(results, self._lod_levels, strict=False):
            lod = tuple(tuple(next(offsets).tolist()) for _ in range(count))
            # An operator may have changed the first axis. One row of -1 stands for sequences that are all empty.
            fits = lod and lod[-1][-1:] in (np.shape(data)[:1], (0,))
            outputs.append(dense_as_stored(data, lod if fits else ()))
        return outputs
