"""Putting a model's config beside its converted file, in a folder that may hold other models."""

from __future__ import annotations

import errno

from ..._bytes.folders import Folder, split
from ..._bytes.sniff import Kind, kind_in
from ..._bytes.writing.staging import Stage
from ..._errors import warn
from .config_file import FOLDER_CONFIG, heads_its_folder, other_claimants, own_config
from .existing_files import folder_at, in_the_way


def place_config(stage: Stage, model_path: str, config: bytes | None, *, same_program: bool = False) -> None:
    """A config is replaced only together with the one model that it describes."""
    parent, model = split(model_path)
    folder = folder_at(parent)
    name = own_config(model) if model == FOLDER_CONFIG or folder.has(own_config(model)) else FOLDER_CONFIG
    if config is None:
        if not same_program and folder.has(name) and _is_taken_from_another(folder, name, model):
            raise in_the_way(folder.path(name), f"did not come with the new {model}, and would be taken for its config")
        return
    if folder.has(name):
        if folder.head(name, len(config) + 1) == config:
            return
        if not _describes_only(folder, name, model):
            if name != FOLDER_CONFIG or heads_its_folder(model):
                problem = f"this other config would be taken for that of {model}; remove it, or choose another folder"
                raise FileExistsError(errno.EEXIST, problem, folder.path(name))
            warn(f"{folder.path(name)} is another model's, so that of {model} is saved as {own_config(model)}")
            name = own_config(model)
    with stage.create(model_path.removesuffix(model) + name) as file:
        file.write(config)


def _is_taken_from_another(folder: Folder, config: str, model: str) -> bool:
    """A config that is there before any model has been put there for the one to come."""
    if kind_in(folder, config) is not Kind.YAML:
        return False
    if config == FOLDER_CONFIG and heads_its_folder(model):
        return folder.has(model) or bool(other_claimants(folder, model))
    return _describes_only(folder, config, model)


def _describes_only(folder: Folder, config: str, model: str) -> bool:
    return folder.has(model) and (config != FOLDER_CONFIG or not other_claimants(folder, model))
