"""`check A B` is one model in two parts. It must not pass for a check of two models."""

from __future__ import annotations

import contextlib
import os

from .._addresses import address_of, shown
from .._bytes.folders import Folder, OpenFiles, is_url
from .._bytes.sniff import PROGRAMS, Kind, kind_in, kind_of
from .._bytes.sources import File, resolve
from .._errors import MissingPartError, PaddleIOError
from .._formats.archives import open_archive
from .._opening import open as open_model


def path_of(given: object) -> str:
    """The path or URL, or "" for a source that has none."""
    return address_of(given) if isinstance(given, str | os.PathLike) else ""


def refuse_two_models(first: object, second: object) -> None:
    if second is None:
        return
    source, params = path_of(first), path_of(second)
    with contextlib.closing(OpenFiles(mmap=False)) as opened:
        two = _is_a_model(source, opened) and _has_weights(source)
        two = two or (_is_a_model(params, opened) and not _lies_in(source, params))
    if two:
        raise ValueError(
            f"check takes one model, or a program's file and its weights; check {shown(source)} and {shown(params)} "
            "one at a time"
        )


def _is_a_model(path: str, opened: OpenFiles) -> bool:
    """Whether it is a folder, an archive or a prefix that holds a program, as opposed to one file of a model."""
    if not path or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
        return False  # a pipe can be read only once
    found: object = resolve(path, opened)
    if isinstance(found, File) and not is_url(path) and not os.path.exists(path):
        return kind_of(found.storage) in PROGRAMS
    while isinstance(found, File) and (kind := kind_of(found.storage)) in (Kind.ZIP, Kind.TAR, Kind.COMPRESSED):
        found = open_archive(found, kind)
    return isinstance(found, Folder) and any(kind_in(found, name) in PROGRAMS for name in found.walk())


def _has_weights(source: str) -> bool:
    try:
        open_model(source, mmap=False).close()
    except PaddleIOError as error:
        return not isinstance(error, MissingPartError) or error.tensor is not None
    return True


def _lies_in(file: str, folder: str) -> bool:
    return os.path.dirname(os.path.abspath(file)) == os.path.abspath(folder)
