"""The files that a sharded or distributed checkpoint is made of."""

from __future__ import annotations

from ..._bytes.folders import Folder
from ..._bytes.sniff import Kind, kind_of, wrong_file
from ..._bytes.sources import File
from ..._errors import FETCH_AGAIN, MissingPartError, listing
from ..contents import Contents, ReadOptions
from ..pickles.contents import checkpoint_contents
from ..pickles.machine import unpickle


def folder_of(index: File) -> Folder:
    if index.folder is None:
        problem = "this file only lists the parts of a checkpoint; give its path or folder, so that they can be found"
        raise MissingPartError(problem, index.storage.name)
    return index.folder


def missing_parts(names: list[str], index: File) -> MissingPartError:
    return MissingPartError(f"the checkpoint lacks {listing(names)}; {FETCH_AGAIN}", index.storage.name)


def read_part(folder: Folder, name: str, options: ReadOptions) -> Contents:
    """`name` has been checked to lie inside the folder."""
    file = File.inside(folder, name)
    kind = kind_of(file.storage)
    if kind is Kind.PICKLE:
        return checkpoint_contents(unpickle(file.storage, raw_bits=options.raw_bits), file.storage)
    if kind is Kind.OLD_PYTORCH:
        from ..pytorch.reader import read_unzipped

        return read_unzipped(file, options)
    if kind is Kind.ZIP:
        from ..archives import open_archive

        if isinstance(inside := open_archive(file, kind), Contents):
            return inside
    # A safetensors file that ends within its first eight bytes looks like nothing.
    if kind is Kind.SAFETENSORS or (kind is not Kind.EMPTY and file.storage.size <= 8):
        from ..safetensors import read_safetensors

        return read_safetensors(file, options)
    raise wrong_file(kind, file.storage.name, "a part of a checkpoint")
