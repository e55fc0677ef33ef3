"""`inference.yml`, in which the official toolkits keep what to do before and after a model."""

from __future__ import annotations

import functools
import os
from typing import Any

from ..._bytes.folders import Folder, LocalFolder, OpenFiles
from ..._bytes.sniff import PROGRAMS, Kind, kind_in
from ..._errors import FormatError, listing, warn
from ..contents import Contents

FOLDER_CONFIG = "inference.yml"
MAX_CONFIG_BYTES = 16 << 20
MAX_CONFIG_DEPTH = 100
_MODEL_ENDINGS = (".pdmodel", ".json", ".nb", ".onnx", "model", "__model__")
_SOURCES = PROGRAMS | {Kind.LITE}


def own_config(model: str) -> str:
    """The config of a model that shares its folder with another."""
    return f"{model}.yml"


def heads_its_folder(model: str) -> bool:
    """Whether programs that are given only the folder look for a model of this name."""
    return os.path.splitext(model)[0] in ("inference", "__model__")


def other_claimants(folder: Folder, model: str, kinds: frozenset[Kind] = _SOURCES | {Kind.ONNX}) -> list[str]:
    """The other models that the folder's config may describe."""
    names = [name for name in folder.files() if name != model and name.lower().endswith(_MODEL_ENDINGS)]
    return [name for name in names if kind_in(folder, name) in kinds and not folder.has(own_config(name))]


def with_config(contents: Contents, folder: Folder | None, model: str) -> Contents:
    """`model` is the name of the program's file in `folder`."""
    if folder and contents.program:
        if isinstance(folder, LocalFolder):  # the working directory may change before the config is asked for
            folder = LocalFolder(os.path.abspath(folder.name), OpenFiles(mmap=False))
        contents.config = functools.partial(_find_config, folder, model)
    return contents


def _find_config(folder: Folder, model: str) -> bytes | None:
    name = next((name for name in (own_config(model), FOLDER_CONFIG) if folder.has(name)), None)
    if name is None:
        return None
    if name == FOLDER_CONFIG and not heads_its_folder(model):
        stem = os.path.splitext(model)[0]
        if rivals := [
            other for other in other_claimants(folder, model, _SOURCES) if os.path.splitext(other)[0] != stem
        ]:
            warn(
                f"{folder.path(name)} may describe {listing(rivals)}, so it is left out; "
                f"if it describes {model}, copy it to {own_config(model)}"
            )
            return None
    data = folder.head(name, MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        problem = f"is larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a model's config; move it away"
        raise FormatError(problem, folder.path(name))
    if kind_in(folder, name) is not Kind.YAML:
        warn(f"{folder.path(name)} is not a YAML config, so it is left out; download or export it again")
        return None
    return data


def character_lines(config: bytes, model: str) -> str | None:
    """A recogniser's character list as text, of which `str.splitlines` gives the list back."""
    if b"character_dict" not in config:
        return None
    try:
        characters = _parse(config)
    except ValueError as error:
        warn(f"{model}: its {FOLDER_CONFIG} cannot be parsed ({error}), so the metadata lacks the character list")
        return None
    for key in ("PostProcess", "character_dict"):
        characters = characters.get(key) if isinstance(characters, dict) else None
    if not characters or not isinstance(characters, list) or not all(isinstance(each, str) for each in characters):
        return None  # a formula recogniser keeps a whole tokeniser there
    if sum(map(len, characters)) > MAX_CONFIG_BYTES:
        raise FormatError(
            f"aliases in its {FOLDER_CONFIG} make a character list of more than {MAX_CONFIG_BYTES >> 20} MiB", model
        )
    lines = [" ".join(each.splitlines()) for each in characters]
    if broken := [repr(each) for each, line in zip(characters, lines, strict=True) if each != line]:
        warn(f"{model}: the metadata holds one character to a line, so it lacks the line breaks of {listing(broken)}")
    return "\n".join(lines) + ("" if lines[-1] else "\n")


def _parse(config: bytes) -> Any:
    """Into dicts, lists and strings only: tags mean nothing, and the characters `0` and `~` stay text."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        depth = 0
        for event in yaml.parse(config, loader):  # the loader recurses, in C
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_CONFIG_DEPTH:
                raise ValueError(f"it is nested more than {MAX_CONFIG_DEPTH} deep")
        return yaml.load(config, loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
