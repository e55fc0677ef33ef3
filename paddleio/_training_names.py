"""The names that weights had in training, from a model's `.info` or a checkpoint's name table."""

from __future__ import annotations

import functools
import os

from ._comparing import compare_entries
from ._errors import FormatError, listing
from ._model import Model

FOLDER_INFO = "__params__.info"  # beside the `__model__` of separate weights
_SAMPLE_VALUES = 1 << 14


def stored_info(model: Model) -> bytes | None:
    """The model's `.info` file as it is stored. Paddle needs more of it than the names."""
    from ._formats import info_file

    program, table = model._contents.program, model._contents.structured_names
    if isinstance(table, functools.partial) and table.func is info_file.structured_names:
        return bytes(table.args[0])
    if program and os.path.basename(program.name).startswith("__model__"):
        path = os.path.join(os.path.dirname(program.name), FOLDER_INFO)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(info_file.MAX_INFO_BYTES)
    return None


def name_table(model: Model) -> dict[str, str]:
    """Training name to internal name. Tied weights share their internal name."""
    from ._formats import info_file

    names = model.structured_names
    if not names and (info := stored_info(model)):
        names = info_file.structured_names(info, FOLDER_INFO, model)
    table = {training: internal for internal, training in names.items()}
    return table if model._contents.program or not table else table | _tied(model, table)


def _tied(checkpoint: Model, table: dict[str, str]) -> dict[str, str]:
    """`structured_names` has only one key of a tied weight. The others hold the values of that key, and of no other."""
    index = checkpoint._contents.index
    named = {name for name in index if table.get(name, name) != name}
    shapes = {index[name].shape for name in index if name not in named}
    groups: dict[object, list[str]] = {}
    for name, entry in index.items():
        if named and entry.shape in shapes:
            sample = entry.read(name, None, 0, (min(entry.size, _SAMPLE_VALUES),)).tobytes()
            groups.setdefault((entry.code, entry.shape, hash(sample)), []).append(name)
    tied = {}
    for group in groups.values():
        if len(first := [name for name in group if name in named]) == 1:
            for name in group:
                if name not in named and not compare_entries(name, index[name], index[first[0]]).differs:
                    tied[name] = table[first[0]]
    return tied


def training_names(model: Model, reference: Model | None) -> dict[str, list[str]]:
    """The training names of each tensor: several if it is tied, and none if no table knows it."""
    own = name_table(model)
    table = own if reference is None else name_table(reference)
    found: dict[str, list[str]] = {name: [name] if name in own or name in table else [] for name in model}
    for training, internal in table.items():
        if internal in found and training not in model:
            found[internal].append(training)
            if reference is not None:
                _check_same_weight(model, reference, internal, training)
    return found


def _check_same_weight(model: Model, reference: Model, internal: str, training: str) -> None:
    """Internal names come from a counter, so those of another process can mean other layers."""
    ours, theirs = (
        model._entry(internal),
        reference._contents.index.get(training if training in reference else internal),
    )
    if theirs is not None and theirs.shape != ours.shape and {theirs.shape, ours.shape} != {(), (1,)}:
        raise FormatError(
            f"this has the shape {list(ours.shape)}, but {reference._name} has {list(theirs.shape)}"
            f" under that internal name ({training}); give a checkpoint saved by the process that exported the model",
            model._name,
            internal,
        )


def no_training_names(model: Model, reference: Model | None) -> FormatError:
    if reference is None:
        problem = "records no training names; give a checkpoint of this model as names_from (--names-from)"
        return FormatError(problem, model._name)
    if not (table := name_table(reference)):
        problem = "has no name table; give a state dict that paddle.save wrote, or a model with its .info"
    else:
        problem = (
            f"its name table has {listing(list(table.values()), 3)}, and none of the names in {model._name}, such as "
            f"{listing(list(model), 3)}; give a checkpoint saved by the process that exported the model"
        )
    return FormatError(problem, reference._name)
