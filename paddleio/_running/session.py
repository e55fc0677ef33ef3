"""A lowered program, loaded into ONNX Runtime."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._dtypes import FROM_ML_DTYPES, Array
from .._errors import UnsupportedError
from .._ir.graph import Graph
from .._onnx.lowering import InputType, lod_name, lower
from .._onnx.messages import OnnxModel, element_type
from .._tensor.threads import get_num_threads
from .._tensor.values import DenseTensor, dense_as_stored
from .failures import failed_run
from .runtime import FATAL_ONLY, import_runtime, run_session

_OPSET = 18  # later ones have slower pooling kernels, and fewer for CUDA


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
        self._graph, self._inputs, self._outputs = graph, inputs, outputs
        self._input_names = model.input_names
        self._lod_levels = [len(value.lod) for value in main.outputs[: len(outputs)]]
        self._complex_inputs = [name for name, given in inputs.items() if given.dtype and given.dtype.kind == "c"]
        self._complex_outputs = [at for at, value in enumerate(main.outputs) if value.parts]
        options = runtime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        options.intra_op_num_threads = threads = threads or get_num_threads()  # the runtime's own count ignores limits
        self._has_threads = threads > 1 or len(providers) > 1
        self._runs_under_way: list[None] = []
        self._weights = []  # the runtime borrows them
        for name, entry in model.large.items():
            view = entry.view()
            array = np.ascontiguousarray(entry.read(name) if view is None else view)
            bits = array.view(f"u{array.itemsize}") if entry.code in FROM_ML_DTYPES else array
            self._weights.append(runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, element_type(array.dtype)))
            model.add_external(name, "memory", 0)
        if model.large:
            options.add_external_initializers(list(model.large), self._weights)

        message = model.message.SerializeToString()

        def start() -> Any:
            return runtime.InferenceSession(message, options, providers, enable_fallback=False)

        try:
            if parallel:
                from .parallel_branches import start_in_parallel

                self._session = start_in_parallel(runtime, options, message, start)
            else:
                self._session = start()
        except OSError:
            raise
        except Exception as error:  # the runtime's errors share no other base
            raise UnsupportedError(f"ONNX Runtime cannot load the program: {error}", graph.name) from error
        if len(providers) > len(self._session.get_providers()):
            raise UnsupportedError("ONNX Runtime could not start CUDA; check the driver, CUDA and cuDNN", graph.name)

    def outlive_fork(self) -> bool:
        """In a forked process: whether it still works, though other threads are gone and their locks stay held."""
        if self._has_threads or self._runs_under_way:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # freeing it would wait for those threads
            return False
        return True

    def _run(self, feeds: Mapping[str, Array], shown: Mapping[str, Any], brief: bool = False) -> list[Array]:
        for name in self._complex_inputs:
            feeds = {**feeds, name: np.stack([feeds[name].real, feeds[name].imag], -1)}
        self._runs_under_way.append(None)
        try:
            results: list[Array] = self._session.run(None, feeds) if brief else run_session(self._session, feeds)
        except Exception as error:
            given = {name: replace(each, shape=shown[name].shape) for name, each in self._inputs.items()}
            raise failed_run(self._graph, given, self._outputs, _OPSET, str(error)) from error
        finally:
            self._runs_under_way.pop()
        for at in self._complex_outputs:
            results[at] = results[at].view(np.result_type(results[at], np.complex64))[..., 0]
        return results

    def run_arrays(self, arrays: Sequence[Array], brief: bool) -> list[Array]:
        """For inputs in order, with no LoD in or out. Ctrl-C waits for the end of a `brief` run."""
        feeds = dict(zip(self._input_names, arrays, strict=True))
        return self._run(feeds, feeds, brief)[: len(self._lod_levels)]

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
