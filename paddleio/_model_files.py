"""Where a converted model's weights and program go, and whether the two still belong together."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
from collections.abc import Mapping, Sequence

from . import _opening
from ._cargo import Cargo, WriteOptions
from ._comparing import compare_entries
from ._dtypes import type_name
from ._entry import Entry
from ._errors import PaddleIOError, UnsupportedError, listing, warn
from ._formats.config_file import FOLDER_CONFIG
from ._formats.config_placing import place_config
from ._formats.leftovers import folder_at, kind_at, program_at, warn_of_other_weights
from ._formats.pairing import FOLDER_INFO
from ._formats.targets import TARGETS, Target, choose_target, names_a_folder
from ._formats.weights import fits
from ._model import Model
from ._program import ProgramFile
from ._program_targets import program_of
from ._saving import write
from ._sniff import PROGRAMS, Kind, kind_in
from ._sources import Source
from ._staging import Stage
from ._tensor import Vocab

_SUFFIXES = {"protobuf": ".pdmodel", "JSON": ".json"}
_FOLDER_PROGRAMS = {"protobuf": "__model__", "JSON": "__model__.json"}
_FOLDER_WEIGHTS = ("__params__", "params")


def form_asked(path: str) -> str | None:
    """The form of program that a target's name promises."""
    name = "" if names_a_folder(path) or path.lower().endswith(".index.json") else os.path.basename(path)
    forms = (form for form, end in _SUFFIXES.items() if name.lower().endswith(end) or name == _FOLDER_PROGRAMS[form])
    return next(forms, None)


def _names_a_program(path: str, format: str | None) -> bool:
    return format in (None, "combined") and form_asked(path) is not None


def keeps_program(path: str, format: str | None) -> bool:
    """Whether the target is one of Paddle's own layouts."""
    return _names_a_program(path, format) or choose_target(path, format).records


def plan_files(path: str, format: str | None, model: Model) -> ModelFiles:
    folder, name = os.path.split(path)
    if not _names_a_program(path, format):
        return ModelFiles(model, choose_target(path, format), path, names_a_folder(path) and format == "combined")
    if (form := program_of(model, path).form) != form_asked(path):
        raise UnsupportedError(f"a {form} program cannot be written as JSON; use .pdmodel, .onnx or .nb", path)
    weights = "__params__" if name in _FOLDER_PROGRAMS.values() else os.path.splitext(name)[0] + ".pdiparams"
    return ModelFiles(model, TARGETS["combined"], os.path.join(folder, weights), program_path=path)


class ModelFiles:
    """Writes the tensors and, in Paddle's own layouts, the program, its config and the training names beside them."""

    def __init__(
        self, model: Model, target: Target, path: str, in_folder: bool = False, program_path: str | None = None
    ) -> None:
        self.target = target
        self._model = model
        self._weights_path = os.path.join(path, "__params__") if in_folder else path
        self._asked_program_path = program_path
        self._separate = target.name == "separate"
        self._stale: list[str] = []

    def write(self, stage: Stage, cargo: Cargo, options: WriteOptions, transposed: Sequence[str]) -> None:
        if not self.target.records:
            write(stage, self._weights_path, self.target, cargo, None, options)
            return
        tensors = dict(cargo.items())
        names = [*tensors, *(name for name, value in cargo.extras.items() if isinstance(value, Vocab))]
        program, misfit = cargo.program, None
        if program and (misfit := _misfit(program, tensors, names, transposed)):
            if self._asked_program_path:
                problem = f"{misfit}; save the tensors by themselves, as .safetensors or .pdparams"
                raise UnsupportedError(problem, self._asked_program_path)
            program = None
        if self._separate:
            self._check_folder(names, program)
        program_path = program and self._write_program(stage, program, tensors)
        if tensors or names or not program:  # Paddle writes no weights file for a model that has none
            write(stage, self._weights_path, self.target, dataclasses.replace(cargo, program=program), None, options)

        neighbours = {path: program_at(path) for path in self._usual_programs() if path != program_path}
        outdated = [path for path, other in neighbours.items() if other and _misfit(other, tensors, names, transposed)]
        named_by_neighbour = any(other and path not in outdated for path, other in neighbours.items())
        if program:
            _warn_of_new_dtypes(program, tensors, self._model, self._weights_path)
        elif not named_by_neighbour:
            self._warn_of_no_program(misfit, names)
        if outdated:
            warn(f"{listing(outdated)} was already there and does not fit the new weights; remove it")
        elif program_path and not self._asked_program_path and not self._separate and named_by_neighbour:
            others = listing([path for path, other in neighbours.items() if other])
            warn(f"{others} was already there and is another program for these weights; remove it if it is old")
        elif program_path and self._separate:
            self._warn_of_other_programs(program_path)
        elif self._separate:
            warn_of_other_weights(self._weights_path, set(names))

    def remove_stale(self) -> None:
        """For after the new files are in place."""
        for path in self._stale:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def _usual_programs(self, form: str | None = None) -> list[str]:
        """Where readers look for the program of these weights, best first."""
        if form is None:
            return [path for each in _SUFFIXES for path in self._usual_programs(each)]
        if self._separate:
            return [os.path.join(self._weights_path, _FOLDER_PROGRAMS[form])]
        folder, name = os.path.split(self._weights_path)
        if name not in _FOLDER_WEIGHTS:
            return [os.path.splitext(self._weights_path)[0] + _SUFFIXES[form]]
        names = ["model", "__model__"] if form == "protobuf" else [_FOLDER_PROGRAMS[form]]
        return [os.path.join(folder, each) for each in (names if name == "params" else reversed(names))]

    def _write_program(self, stage: Stage, program: ProgramFile, tensors: Mapping[str, Entry]) -> str:
        weights = self._weights_path
        if path := self._asked_program_path:
            if tensors and kind_at(weights) and not _is_model(path, weights):
                _refuse_unless(_holds(program, weights, tensors), weights, path)
        else:
            usual = self._usual_programs(program.form)
            path = next((each for each in usual if kind_at(each) in PROGRAMS), usual[0])
            if kind_at(path):
                old = program_at(path)
                related = old and (self._separate or old.data == program.data or _is_model(path, weights))
                _refuse_unless(bool(related), path, weights)
        with stage.create(path) as file:
            file.write(program.data)
        place_config(stage, path, self._model._contents.config())

        info_path = os.path.join(weights, FOLDER_INFO) if self._separate else weights + ".info"
        if info := self._model._contents.info:
            with stage.create(info_path) as file:
                file.write(info)
        elif kind_at(info_path) is Kind.PICKLE and not ((old := program_at(path)) and old.data == program.data):
            self._stale.append(info_path)  # it would give these weights the names of the model that they replace
        return path

    def _check_folder(self, names: Sequence[str], program: ProgramFile | None) -> None:
        folder = self._weights_path
        if program and (taken := {_FOLDER_PROGRAMS[program.form], FOLDER_INFO, FOLDER_CONFIG}.intersection(names)):
            raise UnsupportedError("the folder needs this name for the program; use .pdiparams", folder, taken.pop())
        for name in names:
            if kind := kind_at(path := os.path.join(folder, name)):
                _refuse_unless(kind in (Kind.RECORDS, Kind.UNKNOWN, Kind.EMPTY), path, folder)
        for name in _FOLDER_WEIGHTS if program else ():
            if name not in names and kind_at(path := os.path.join(folder, name)) is Kind.RECORDS:
                raise FileExistsError(errno.EEXIST, "would be read in place of the new weights; use a new folder", path)

    def _warn_of_other_programs(self, program_path: str) -> None:
        folder = folder_at(self._weights_path)
        names = [name for name in folder.files() if not name.startswith(".") and folder.path(name) != program_path]
        if others := [name for name in names if kind_in(folder, name) in PROGRAMS]:
            warn(f"{folder.name} also holds {listing(others)}, so open the new model as {program_path}")

    def _warn_of_no_program(self, misfit: str | None, names: Sequence[str]) -> None:
        remarks = [f"{misfit}, so it is left out"] if misfit else []
        if not self._separate and set(names) != set(map(str, range(len(names)))):
            remarks.append(
                "a combined file without a program has no names: its tensors are numbered in the order "
                f"{listing(sorted(names))}; .safetensors, .pdparams or a folder would keep the names"
            )
        if remarks:
            warn(f"{self._weights_path}: {'; '.join(remarks)}")


def _misfit(
    program: ProgramFile, tensors: Mapping[str, Entry], names: Sequence[str], transposed: Sequence[str]
) -> str | None:
    """Why the program cannot lie beside these weights."""
    if program.form not in _SUFFIXES:
        return f"a {program.form} program cannot lie beside tensor records"
    declared = {variable.name: variable for variable in program.weights}
    if missing := sorted(declared.keys() - set(names)):
        return f"the program needs {listing(missing)}"
    if unknown := [name for name in names if name not in declared]:
        return f"the program does not declare {listing(unknown)}"
    unfit = [name for name, entry in tensors.items() if not fits(declared[name], entry.code, entry.shape)]
    if changed := unfit or transposed:
        return f"the program expects another dtype or layout of {listing(changed)}"
    return None


def _warn_of_new_dtypes(program: ProgramFile, tensors: Mapping[str, Entry], model: Model, path: str) -> None:
    before = model._contents.index
    for variable in program.weights:
        entry, declared = tensors.get(variable.name), variable.data_type
        if entry and declared is not None and entry.code not in (declared, before[variable.name].code):
            warn(
                f"{path}: the weights are now {type_name(entry.code)}, but the program is unchanged and declares "
                f"{type_name(declared)}; paddleio opens the pair, and Paddle needs them converted back"
            )
            return


def _refuse_unless(related: bool, path: str, asked: str) -> None:
    if not related:
        problem = f"writing {asked} would replace this unrelated file; remove it, or choose another name"
        raise FileExistsError(errno.EEXIST, problem, path)


def _try_open(program: Source, weights: str) -> Model | None:
    for quantized in (False, True) if kind_at(weights) else ():
        with contextlib.suppress(PaddleIOError):
            return _opening.open(program, weights, mmap=False, quantization_fold="auto" if quantized else None)
    return None


def _is_model(program: str, weights: str) -> bool:
    """Whether the two files are one model, which is replaced as a whole when the user names either."""
    if not kind_at(program) or (model := _try_open(program, weights)) is None:
        return False
    model.close()
    return True


def _holds(program: ProgramFile, weights: str, tensors: Mapping[str, Entry]) -> bool:
    """Whether the file already has these very values, so that replacing it loses nothing."""
    if (model := _try_open(program.data, weights)) is None:
        return False
    with model:
        return not any(compare_entries(name, entry, model._entry(name)).differs for name, entry in tensors.items())
