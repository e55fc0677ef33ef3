"""Paddle's predictor and its pool, over paddleio's `Predictor`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from typing import Any, NoReturn, overload

import numpy as np

from .._errors import UnsupportedError, listing, plural
from .._running.predictor import Predictor as Runner
from .._tensor.threads import get_num_threads
from .._tensor.values import DenseTensor
from .config import Config
from .tensors import MisuseError, Result, Tensor


class Predictor:
    """Runs a model. Its handles hold one run's values, so give each thread a `clone`."""

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise TypeError(f"expected a Config; got {type(config).__name__}")
        # PaddleOCR asks for 10 threads on any machine, and those beyond its cores would only wait for each other.
        threads = max(1, min(config.cpu_math_library_num_threads(), get_num_threads()))
        device = f"cuda:{config.gpu_device_id()}" if config.use_gpu() else "cpu"
        self._runner = Runner(
            *config._sources(), threads=threads, device=device, optimize=config.ir_optim(), cache=config._cache_folder()
        )
        self._make_handles()

    def _make_handles(self) -> None:
        runner = self._runner
        self._inputs = {name: Tensor(name, runner._declared[name].dtype, is_input=True) for name in runner.input_names}
        self._outputs = {name: Tensor(name, is_input=False) for name in runner.output_names}

    def get_input_names(self) -> list[str]:
        return self._runner.input_names

    def get_output_names(self) -> list[str]:
        return self._runner.output_names

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name, "output")

    @overload
    def run(self) -> None: ...
    @overload
    def run(self, inputs: Sequence[Any]) -> list[Result]: ...
    def run(self, inputs: Sequence[Any] | None = None) -> list[Result] | None:
        """Runs on what the handles hold, or on a list of arrays in the order of the inputs, and then gives a list."""
        for handle in self._outputs.values():
            handle._array = None  # a failed run must not leave the last one's answers
        if inputs is not None:
            self._feed(inputs)
        results = self._runner.run({name: handle._fed() for name, handle in self._inputs.items()}, lod=True)
        names = self.get_output_names()
        for name, result in zip(names, results, strict=True):
            self._outputs[name]._hold(np.asarray(result.data))
            self._outputs[name]._lod = result.lod
        return None if inputs is None else [self._outputs[name].copy_to_cpu().view(Result) for name in names]

    def _feed(self, inputs: Sequence[Any]) -> None:
        if not isinstance(inputs, list | tuple) or len(inputs) != len(self._inputs):
            raise MisuseError(f"run takes a list of {plural(len(self._inputs), 'array')}: {listing([*self._inputs])}")
        for handle, given in zip(self._inputs.values(), inputs, strict=True):
            handle.share_external_data(given)
            handle.set_lod(given.lod if isinstance(given, DenseTensor) else ())

    def clone(self) -> Predictor:
        """One with handles of its own, which shares the weights."""
        other = copy.copy(self)
        other._make_handles()
        return other

    def clear_intermediate_tensor(self) -> None:
        """None is kept."""

    def try_shrink_memory(self) -> int:
        return 0

    def register_output_hook(self, hook: object) -> NoReturn:
        raise UnsupportedError("paddleio.inference calls no hooks; paddleio.Predictor(outputs=...) gives any variable")

    register_input_hook = register_output_hook


def _handle(handles: dict[str, Tensor], name: str, side: str) -> Tensor:
    if name not in handles:
        raise MisuseError(f"there is no {side} called {name}; the {side}s are {listing([*handles])}")
    return handles[name]


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)


class PredictorPool:
    """`size` predictors that share their weights."""

    def __init__(self, config: Config, size: int) -> None:
        if operator.index(size) < 1:
            raise ValueError(f"a pool needs at least 1 predictor; got {size}")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ValueError(f"there is no predictor {index} in a pool of {len(self._predictors)}")
        return self._predictors[index]

    retrive = retrieve  # as Paddle 2 spells it
