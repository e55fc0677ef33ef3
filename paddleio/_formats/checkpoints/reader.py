"""A pickle that is opened by itself: a checkpoint, or a file that belongs to something larger."""

from __future__ import annotations

from ..._bytes.sources import File
from ..._errors import FormatError
from ..contents import Contents, ReadOptions
from ..inference.info_file import is_info
from ..pickles.contents import checkpoint_contents
from ..pickles.machine import unpickle
from .distcp import is_metadata, read_distcp


def read_checkpoint(file: File, options: ReadOptions) -> Contents:
    pickle = unpickle(file.storage, raw_bits=options.raw_bits)
    if is_metadata(pickle.root):
        return read_distcp(pickle.root, file, options)
    if is_info(pickle.root):
        raise FormatError(
            "this file is the .info table of an inference model's names and holds no weights; "
            "give the model's folder, program or .pdiparams file",
            file.storage.name,
        )
    return checkpoint_contents(pickle, file.storage)
