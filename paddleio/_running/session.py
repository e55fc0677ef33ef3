"""A lowered program, loaded into ONNX Runtime."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._dtypes import Array, Shape, VarType
from .._errors import FormatError, UnsupportedError
from .._tensor.values import DenseTensor, dense_as_stored
from .feeding import as_complex, as_pairs, flattened
from .plan import Plan
from .runtime import import_runtime, run_session

_SPIN_BRIEFLY = {"session.intra_op.spin_duration_us": "1000"}  # or idle threads would hold the branches' cores
Explainer: TypeAlias = Callable[[Mapping[str, Shape], str], Exception]  # of the inputs' shapes and the runtime's report


class UnexplainedError(FormatError):
    """The sizes fit. A session for just these sizes may succeed, as where Paddle leaves a free axis unsqueezed."""


@functools.cache
def _find_cuda_libraries() -> None:
    """Those that pip installs are on no search path."""
    import_runtime().preload_dlls()


def providers_for(device: str) -> list[Any]:
    kind, _, number = device.partition(":")
    if device == "cpu":
        return ["CPUExecutionProvider"]
    if kind != "cuda" or not (number or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {device!r}")
    if "CUDAExecutionProvider" not in import_runtime().get_available_providers():
        raise UnsupportedError("this ONNX Runtime has no CUDA provider: pip install onnxruntime-gpu in its place")
    _find_cuda_libraries()
    return [("CUDAExecutionProvider", {"device_id": int(number or 0), "use_tf32": 0}), "CPUExecutionProvider"]


class Session:
    def __init__(self, plan: Plan, providers: list[Any], threads: int, name: str, explain: Explainer) -> None:
        self._ports, self._tables, self._explain = plan.ports, plan.tables, explain
        self._has_threads = threads > 1 or len(providers) > 1
        self._runs_under_way: list[None] = []
        self._borrowed = [model for model in plan.models if model.is_needed_by_sessions]
        self.plan = plan if len(self._borrowed) == len(plan.models) else None  # if keeping it costs nothing
        try:
            self._session = whole = plan.models[0].load(providers, threads, _SPIN_BRIEFLY if plan.stages else {})
            if plan.stages:
                from .side_by_side import FasterOfTwo, SideBySide

                self._session = FasterOfTwo(whole, SideBySide(plan, whole, providers, threads))
        except OSError:
            raise
        except Exception as error:  # the runtime's errors share no other base
            raise UnsupportedError(f"ONNX Runtime cannot load the program: {error}", name) from error
        if len(providers) > len(whole.get_providers()):
            raise UnsupportedError("ONNX Runtime could not start CUDA; check the driver, CUDA and cuDNN", name)
        self._whole, self._on_cpu = whole, len(providers) == 1

    def outlive_fork(self) -> bool:
        """In a forked process: whether it works as before, though other threads are gone and their locks stay held."""
        if self._has_threads or self._runs_under_way:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # freeing it would wait for those threads
            return False
        return True

    def go_on_alone(self) -> bool:
        """In a forked process: whether it still runs at all. The calling thread does the share of the lost ones."""
        self._session = self._whole
        return self._on_cpu and not self._runs_under_way

    def _run(self, feeds: Mapping[str, Array], shown: Mapping[str, Any], brief: bool = False) -> list[Array]:
        for name in self._ports.complex_inputs:
            feeds = {**feeds, name: as_pairs(feeds[name])}
        for name, element_type in self._ports.bfloat16_inputs:
            bits = feeds[name].view(np.uint16).copy()
            feeds = {**feeds, name: import_runtime().OrtValue.ortvalue_from_numpy_with_onnx_type(bits, element_type)}
        if self._tables:
            feeds = {**feeds, **self._tables}
        self._runs_under_way.append(None)
        try:
            results: list[Array] = self._session.run(None, feeds) if brief else run_session(self._session, feeds)
        except Exception as error:
            raise self._explain({name: each.shape for name, each in shown.items()}, str(error)) from error
        finally:
            self._runs_under_way.pop()
        for at in self._ports.complex_outputs:
            results[at] = as_complex(results[at])
        for at in self._ports.bfloat16_outputs:
            results[at] = results[at].astype(VarType.BF16.dtype)
        return results

    def run_arrays(self, arrays: Sequence[Array], brief: bool) -> list[Array]:
        """For inputs in order, with no LoD in or out. Ctrl-C waits for the end of a `brief` run."""
        feeds = dict(zip(self._ports.inputs, arrays, strict=True))
        return self._run(feeds, feeds, brief)[: len(self._ports.lod_levels)]

    def run(self, tensors: Mapping[str, DenseTensor]) -> list[DenseTensor]:
        feeds = flattened(tensors)
        results = self._run({name: feeds[name] for name in self._ports.inputs}, tensors)
        offsets, outputs = iter(results[len(self._ports.lod_levels) :]), []
        for data, count in zip(results, self._ports.lod_levels, strict=False):
            lod = tuple(tuple(next(offsets).tolist()) for _ in range(count))
            # An operator may have changed the first axis. One row of -1 stands for sequences that are all empty.
            fits = lod and lod[-1][-1:] in (np.shape(data)[:1], (0,))
            outputs.append(dense_as_stored(data, lod if fits else ()))
        return outputs
