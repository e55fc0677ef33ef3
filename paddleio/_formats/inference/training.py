"""A program without a weights file: one of `paddle.static.save`, or one that is about to be given other weights."""

from __future__ import annotations

from ..._bytes.sniff import Kind, kind_in
from ..._bytes.sources import File
from ..._dtypes import Array, VarType, describe
from ..._errors import FormatError, MissingPartError, listing
from ..._program import ProgramFile
from ..._program.declarations import Variable, declared_type
from ..._program.forward import forward_part
from ..._tensor.batch import Batch
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..checkpoints.parts import read_part
from ..checkpoints.reader import read_checkpoint
from ..contents import Contents, ReadOptions
from ..convention import Convention
from .declared import fits
from .namesakes import stem_of


class AbsentEntry(Entry):
    """A weight of which there is only the declaration."""

    def __init__(self, variable: Variable, file: str) -> None:
        super().__init__(VarType.FP32 if variable.data_type is None else variable.data_type, variable.shape or ())
        self._place = file, variable.name

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        raise MissingPartError("neither the model nor the checkpoint holds this weight", *self._place)


def read_training_files(program: ProgramFile, file: File, options: ReadOptions) -> Contents | None:
    """The forward pass with its weights, if `file` is the checkpoint of this training program."""
    if program.outputs:
        return None
    checkpoint = read_checkpoint(file, options)
    if not any(variable.name in checkpoint.index for variable in program.weights):
        return None
    tensors, state = dict(checkpoint.index), stem_of(file.name) + ".pdopt"
    program = forward_part(program, tensors)
    lacks_some = any(variable.name not in tensors for variable in program.weights)
    if lacks_some and file.folder and file.folder.has(state) and kind_in(file.folder, state) is Kind.PICKLE:
        tensors = {**read_part(file.folder, state, options).index, **tensors}
    if missing := [variable.name for variable in program.weights if variable.name not in tensors]:
        problem = f"lacks {listing(missing)}, which {program.name} needs; use the files of one save"
        raise MissingPartError(problem, file.storage.name, missing[0])
    for variable in program.weights:
        if not fits(variable, (entry := tensors[variable.name]).code, entry.shape):
            problem = (
                f"{program.name} declares {declared_type(variable)}, but this is {describe(entry.code, entry.shape)}"
            )
            raise FormatError(f"{problem}; use the files of one save", file.storage.name, variable.name)
    index = Index({variable.name: tensors[variable.name] for variable in program.weights})
    contents = Contents(f"training model ({program.form} program, checkpoint)", index, program=program)
    contents.writer, contents.convention = program.writer, Convention.of_layout("paddle")
    contents.stored_as, contents.unread = "training", ["the backward pass and the optimiser"]
    return contents
