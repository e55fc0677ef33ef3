"""Paddle-Lite's two predictors, over `Predictor`."""

from __future__ import annotations

import functools
import operator
import os
import weakref
from dataclasses import replace
from typing import overload

from .._bytes.sources import PathLike
from .._errors import FormatError, listing, plural
from .._formats.contents import Contents
from .._model import contents_of
from .._opening import open as open_model
from .._program import Variable
from .._running.owning import owned_copies
from .._running.predictor import Predictor
from .._running.runner import graph_of
from .._tensor.index import Index
from .._tensor.values import DenseTensor, dense_as_stored
from .configs import CxxConfig, MobileConfig
from .opt import VERSION, Cpu, write_nb, write_protobuf
from .places import TargetType, choose_device, native_target
from .tensors import Tensor


class _PositionError(FormatError, IndexError):
    pass


class _NameError(FormatError, KeyError):
    pass


class _Predictor:
    def __init__(self, config: CxxConfig | MobileConfig, device: str) -> None:
        self._model = open_model(*config._sources(), mmap=False)
        weakref.finalize(self, self._model.close)
        self._contents = contents = contents_of(self._model)
        contents.index = Index(owned_copies(contents.index))  # the files may be overwritten while this lives
        is_light = isinstance(config, MobileConfig)
        _check_form(contents, is_light)
        self._predictor = Predictor(self._model, threads=config.threads(), device=device)
        program = self._model.program
        assert program is not None
        self._declared = {
            variable.name: replace(variable, shape=None) if is_light else variable
            for variable in (*program.outputs, *program.inputs)
        }
        self._inputs = {name: Tensor(self._declared[name]) for name in self._predictor.input_names}
        self._fed: dict[str, DenseTensor] | None = None
        self._results: dict[str, DenseTensor] = {}

    def get_version(self) -> str:
        """The version of Paddle-Lite that this stands in for."""
        return VERSION

    def get_input_names(self) -> list[str]:
        return self._predictor.input_names

    def get_output_names(self) -> list[str]:
        return self._predictor.output_names

    def get_input(self, index: int) -> Tensor:
        return self.get_input_by_name(self._name_at(index, self.get_input_names(), "input"))

    def get_output(self, index: int) -> Tensor:
        return self.get_output_by_name(self._name_at(index, self.get_output_names(), "output"))

    def get_input_by_name(self, name: str) -> Tensor:
        self._check_name(name, self.get_input_names(), "input")
        return self._inputs[name]

    def get_output_by_name(self, name: str) -> Tensor:
        self._check_name(name, self.get_output_names(), "output")
        return Tensor(self._declared[name], lambda: self._results.get(name))

    def get_tensor(self, name: str) -> Tensor | None:
        """A weight, or a variable as the last run left it; read-only. None if the program has no such name."""
        graph = graph_of(self._predictor)
        computed = any(name in op.writes() for op in graph.main.ops if op.type != "fetch")
        if not computed and name not in graph.weights:
            return None
        return Tensor(self._declared.get(name, Variable(name, None, None)), functools.partial(self._look_up, name))

    def run(self) -> None:
        self._fed, self._results = None, {}
        fed = {name: tensor._snapshot() for name, tensor in self._inputs.items()}
        outputs = self._predictor.run(fed, lod=True)
        self._fed, self._results = fed, dict(zip(self.get_output_names(), outputs, strict=True))

    def _look_up(self, name: str) -> DenseTensor | None:
        """An intermediate is not kept, and fusion may have removed it, so it is computed again on demand."""
        if name in self._model:
            return dense_as_stored(self._model[name], self._model.info(name).lod)
        if self._fed is None:
            return None
        if name not in self._results:
            self._results[name] = self._fed.get(name) or self._predictor._fetch([name], self._fed)[0]
        view = self._results[name].data.view()
        view.flags.writeable = False
        return dense_as_stored(view, self._results[name].lod)

    def _name_at(self, index: int, names: list[str], side: str) -> str:
        if not 0 <= operator.index(index) < len(names):
            found = f"the model has {plural(len(names), side)} ({listing(names)})"
            raise _PositionError(f"there is no {side} {index}; {found}", self._contents.name)
        return names[index]

    def _check_name(self, name: str, names: list[str], side: str) -> None:
        if name not in names:
            raise _NameError(f"there is no {side} called {name}; the {side}s are {listing(names)}", self._contents.name)


def _check_form(model: Contents, is_light: bool) -> None:
    program = model.program
    if program and is_light and program.form != "Lite":
        raise FormatError("is a Paddle model, not a .nb file; load it with CxxConfig, or convert it", model.name)
    if program and not is_light and program.form == "Lite":
        raise FormatError("is a Paddle-Lite model; load it with MobileConfig.set_model_from_file", model.name)


class LightPredictor(_Predictor):
    """Runs a `.nb` file. Get one from `create_paddle_predictor`."""

    def __init__(self, config: MobileConfig) -> None:
        super().__init__(config, "cpu")


class CxxPredictor(_Predictor):
    """Runs a Paddle model. Get one from `create_paddle_predictor`."""

    def __init__(self, config: CxxConfig) -> None:
        super().__init__(config, choose_device(config._places()))
        targets = (place.target for place in config._places() if place.target in (TargetType.X86, TargetType.ARM))
        self._target: Cpu = "arm" if next(targets, native_target()) is TargetType.ARM else "x86"

    def save_optimized_model(self, path: PathLike) -> None:
        """Writes `path` + ".nb", for the first of X86 and ARM among the places, else for this machine."""
        write_nb(self._contents, os.fsdecode(path), self._target)

    def save_optimized_pb_model(self, folder: PathLike) -> None:
        """Writes `folder/model` and `folder/params`."""
        write_protobuf(self._contents, os.fsdecode(folder))


@overload
def create_paddle_predictor(config: CxxConfig) -> CxxPredictor: ...
@overload
def create_paddle_predictor(config: MobileConfig) -> LightPredictor: ...
def create_paddle_predictor(config: CxxConfig | MobileConfig) -> CxxPredictor | LightPredictor:
    if isinstance(config, CxxConfig):
        return CxxPredictor(config)
    if isinstance(config, MobileConfig):
        return LightPredictor(config)
    raise TypeError(f"expected a CxxConfig or a MobileConfig; got {type(config).__name__}")
