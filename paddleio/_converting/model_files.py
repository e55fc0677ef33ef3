"""Where a converted model's weights and program go, and whether the two still belong together."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence

from .._bytes.folders import join, split
from .._bytes.sniff import PROGRAMS, Kind
from .._bytes.writing.staging import Stage
from .._errors import FormatError, UnsupportedError, listing, warn
from .._formats.contents import Contents, WriteOptions
from .._formats.inference.config_file import FOLDER_CONFIG
from .._formats.inference.config_placing import place_config
from .._formats.inference.existing_files import WeightFolder, folder_at, in_the_way, kind_at, program_at, stranger
from .._formats.inference.namesakes import FOLDER_INFO, FOLDER_WEIGHTS
from .._formats.targets import TARGETS, Target, choose_target, names_a_folder
from .._program import ProgramFile
from .._saving.in_place import is_source
from .._saving.neighbours import (
    Types,
    check_combined,
    check_separate,
    is_model,
    misfit,
    opened_together,
    programs_for,
    programs_in,
    retyped,
)
from .._saving.save import write
from .._tensor.comparing import compare_entries
from .._tensor.entry import Entry
from .._tensor.values import Vocab
from .program_targets import choose_program_target, program_of

_SUFFIXES = {"protobuf": ".pdmodel", "JSON": ".json"}
_FOLDER_PROGRAMS = {"protobuf": "__model__", "JSON": "__model__.json"}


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


def has_a_program(path: str, format: str | None) -> bool:
    return choose_program_target(path, format) is not None or keeps_program(path, format)


def plan_files(path: str, format: str | None, model: Contents) -> ModelFiles:
    folder, name = split(path)
    if not _names_a_program(path, format):
        return ModelFiles(model, choose_target(path, format), path, names_a_folder(path) and format == "combined")
    program_of(model, path)
    weights = "__params__" if name in _FOLDER_PROGRAMS.values() else os.path.splitext(name)[0] + ".pdiparams"
    return ModelFiles(model, TARGETS["combined"], join(folder, weights), program_path=path)


class ModelFiles:
    """Writes the tensors and, in Paddle's own layouts, the program, its config and the training names beside them."""

    def __init__(
        self, model: Contents, target: Target, path: str, in_folder: bool = False, program_path: str | None = None
    ) -> None:
        self.target = target
        self._model = model
        self._weights_path = join(path, "__params__") if in_folder else path
        self._asked_program_path = program_path
        self._separate = target.name == "separate"
        self._folder = path if self._separate or in_folder else None  # if that is what will be opened

    def write(self, stage: Stage, contents: Contents, options: WriteOptions, transposed: Sequence[str]) -> None:
        if not self.target.records:
            write(stage, self._weights_path, self.target, contents, None, options)
            return
        types: Types = {
            **{name: (entry.code, entry.shape) for name, entry in contents.tensors()},
            **{name: None for name, value in contents.extras.items() if isinstance(value, Vocab)},
        }
        program = contents.program
        problem = (misfit(program, types, transposed) or retyped(program, types, self._model)) if program else None
        if program and not problem:
            self._write_model(stage, program, contents, options, types)
        elif self._asked_program_path:
            advice = "save the tensors by themselves, as .safetensors or .pdparams"
            raise UnsupportedError(f"{problem}; {advice}", self._asked_program_path)
        else:
            is_named = (check_separate if self._separate else check_combined)(self._weights_path, types, transposed)
            if self._folder is not None and not self._separate:
                self._refuse_other_programs(programs_in(self._folder), programs_for(self._weights_path))
            write(stage, self._weights_path, self.target, dataclasses.replace(contents, program=None), None, options)
            if not is_named:
                self._warn_of_no_program(problem, types)

    def _write_model(
        self, stage: Stage, program: ProgramFile, contents: Contents, options: WriteOptions, types: Types
    ) -> None:
        weights, tensors = self._weights_path, dict(contents.tensors())
        path = self._place_for(program, tensors)
        old = program_at(path)
        if self._folder is not None:
            self._refuse_other_programs(programs_in(self._folder), [path])
        if self._separate:
            self._check_folder(os.path.basename(path), types)
            stage.make_folder(weights)
        else:
            self._check_other_programs(path, tensors)

        if types:
            write(stage, weights, self.target, contents, None, options)
        elif not self._separate and kind_at(weights):  # Paddle writes no weights file for a model that has none
            if is_model(path, weights):
                stage.remove(weights)
            elif not self._asked_program_path:
                raise in_the_way(weights, "would be taken for the weights of a model that has none")
        if old:
            _remove_separate_weights(stage, path, old, types if self._separate else ())
        same_program = old is not None and (old.data == program.data or is_source(self._model, path))
        place_config(stage, path, self._model.config(), same_program=same_program)
        self._write_info(stage, keep_old=old is not None and old.data == program.data)
        with stage.create(path) as file:
            file.write(program.data)

    def _place_for(self, program: ProgramFile, tensors: Mapping[str, Entry]) -> str:
        """The part of the model that the user has not named must not replace a stranger."""
        weights = self._weights_path
        if path := self._asked_program_path:
            if kind_at(path) is Kind.JSON:
                raise stranger(path, "a program")
            if tensors and kind_at(weights) and not is_model(path, weights) and not _holds(program, weights, tensors):
                raise stranger(weights, path)
            return path
        usual = self._usual_programs(program.form)
        path = next((each for each in usual if kind_at(each) in PROGRAMS), usual[0])
        if kind_at(path):
            old = program_at(path)
            if not old or not (self._separate or old.data == program.data or is_model(path, weights)):
                raise stranger(path, weights)
        return path

    def _usual_programs(self, form: str) -> list[str]:
        """Where readers look for the program of these weights, best first."""
        if self._separate:
            others = [path for path in programs_in(self._weights_path) if _has_separate_weights(path, form)]
            return [join(self._weights_path, _FOLDER_PROGRAMS[form]), *others]
        folder, name = split(self._weights_path)
        if name not in FOLDER_WEIGHTS:
            return [os.path.splitext(self._weights_path)[0] + _SUFFIXES[form]]
        names = ["model", "__model__"] if form == "protobuf" else [_FOLDER_PROGRAMS[form]]
        return [join(folder, each) for each in (names if name == "params" else reversed(names))]

    def _write_info(self, stage: Stage, *, keep_old: bool) -> None:
        weights = self._weights_path
        path = join(weights, FOLDER_INFO) if self._separate else weights + ".info"
        kind = kind_at(path)
        if info := self._model.info:
            if kind not in (None, Kind.PICKLE, Kind.EMPTY, Kind.LFS_POINTER) and not is_source(self._model, path):
                raise stranger(path, weights)
            with stage.create(path) as file:
                file.write(info)
        elif kind is Kind.PICKLE and not keep_old:
            stage.remove(path)  # it would give these weights the names of the model that they replace

    def _check_folder(self, program_name: str, names: Collection[str]) -> None:
        folder = self._weights_path
        if taken := {program_name, FOLDER_INFO, FOLDER_CONFIG}.intersection(names):
            raise UnsupportedError("the folder needs this name for the program; use .pdiparams", folder, taken.pop())
        for name in (*FOLDER_WEIGHTS, os.path.splitext(program_name)[0] + ".pdiparams"):
            if name not in names and kind_at(path := join(folder, name)) is Kind.RECORDS:
                raise in_the_way(path, "would be read in place of the new weights")

    def _refuse_other_programs(self, found: Sequence[str], own: Collection[str]) -> None:
        if others := [path for path in found if path not in own]:
            raise in_the_way(others[0], f"is another program, so {self._folder} would not open as the new model")

    def _check_other_programs(self, own: str, tensors: Mapping[str, Entry]) -> None:
        """One set of weights may serve a program in both forms, as long as its values stay."""
        for path, other in programs_for(self._weights_path).items():
            if path != own and tensors and not _holds(other, self._weights_path, tensors):
                raise in_the_way(path, f"is another program, and would be taken for that of {self._weights_path}")

    def _warn_of_no_program(self, problem: str | None, names: Collection[str]) -> None:
        remarks = [f"{problem}, so it is left out"] if problem else []
        if not self._separate and set(names) != set(map(str, range(len(names)))):
            remarks.append(
                "a combined file without a program has no names: its tensors are numbered in the order "
                f"{listing(sorted(names))}; .safetensors, .pdparams or a folder would keep the names"
            )
        if remarks:
            warn(f"{self._weights_path}: {'; '.join(remarks)}")


def _has_separate_weights(path: str, form: str) -> bool:
    program, folder = program_at(path), folder_at(split(path)[0])
    if program is None or program.form != form or not program.weights:
        return False
    return all(folder.has(variable.name) for variable in program.weights)


def _remove_separate_weights(stage: Stage, path: str, old: ProgramFile, kept: Collection[str]) -> None:
    """They go with the program at `path`, unless another may need them. Paddle would take them for the new one's."""
    parent = split(path)[0]
    if _has_separate_weights(path, old.form) and len(programs_in(parent)) == 1:
        folder = WeightFolder(parent)
        for variable in old.weights:
            if variable.name not in kept:
                with contextlib.suppress(FormatError, FileExistsError):  # the old program may name any file
                    stage.remove(folder.path_for(variable.name))


def _holds(program: ProgramFile, weights: str, tensors: Mapping[str, Entry]) -> bool:
    """Whether the file already has these very values, so that replacing it loses nothing."""
    if not kind_at(weights):
        return False
    with opened_together(program.data, weights) as old:
        if old is None or old.index.keys() != tensors.keys():
            return False
        return not any(compare_entries(name, entry, old.index[name]).differs for name, entry in tensors.items())
