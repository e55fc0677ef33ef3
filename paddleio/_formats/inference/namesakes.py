"""The names that the files of one model usually have."""

from __future__ import annotations

import os
import re

from ..._bytes.folders import Folder

# Past this many files only the usual names are sure to be tried, so that opening each file of a folder stays linear.
MAX_NEIGHBOURS = 1000
FOLDER_INFO = "__params__.info"  # beside the `__model__` of separate weights
_FLUID_PROGRAMS = ("__model__", "model", "__model__.json")
FOLDER_WEIGHTS = ("__params__", "params")


def stem_of(name: str) -> str:
    return os.path.splitext(name)[0]


def are_namesakes(program_name: str, weights_name: str) -> bool:
    if weights_name in FOLDER_WEIGHTS and program_name in _FLUID_PROGRAMS:
        return True
    return _family(program_name) == _family(weights_name)


def _family(name: str) -> str:
    """What the files of one model share, as in `b.pdmodel` and `B.params`, or `b_model` and `b_params`."""
    return re.sub(r"(?<=.)[_-](model|params|weights)$", "", stem_of(name).casefold())


def usual_weight_names(program_name: str) -> list[str]:
    return [stem_of(program_name) + ".pdiparams", *(FOLDER_WEIGHTS if program_name in _FLUID_PROGRAMS else ())]


def usual_program_names(weights_name: str) -> list[str]:
    if weights_name in FOLDER_WEIGHTS:
        return list(_FLUID_PROGRAMS)
    stem = weights_name.removesuffix(".pdiparams")
    return [] if stem == weights_name else [stem + ".pdmodel", stem + ".json"]


def neighbours(folder: Folder, name: str) -> list[str]:
    return [other for other in folder.files(most=MAX_NEIGHBOURS) if other != name]
