"""An array that an old pickle protocol holds as text."""

from __future__ import annotations

import bisect

import numpy as np

from .. import _core
from .._bytes.storage import Storage
from .._dtypes import WIDTHS, Array, Shape, VarType
from .._errors import FormatError
from .batch import Batch, damaged_text
from .entry import DecodedEntry

_TEXT_BLOCK = 128 << 10


class TextEntry(DecodedEntry):
    """Protocol 2 stores each byte as a character, in UTF-8, so an element can only be found by counting."""

    def __init__(self, code: VarType, shape: Shape, storage: Storage, offset: int, stored_size: int) -> None:
        super().__init__(code, shape)
        self._storage = storage
        self._end = offset + stored_size
        # Block number to the bytes decoded before it and its offset. Threads that race add the same values.
        self._blocks = {0: (0, offset)}

    def queue(self, batch: Batch, target: Array, first: int) -> None:
        try:
            super().queue(batch, target, first)
        except FormatError as error:
            error.tensor = error.tensor or batch.tensor
            raise

    def decode(self, target: Array, first: int) -> None:
        output, begin, blocks = target.view(np.uint8), first * WIDTHS[self.code], self._blocks
        number = bisect.bisect_right(range(len(blocks)), begin, key=lambda block: blocks[block][0]) - 1
        while output.size:
            position, offset = blocks[number]
            data, used = self._block(position, offset)
            number += 1
            blocks[number] = (position + len(data), offset + used)
            part = data[max(begin - position, 0) :][: len(output)]
            output[: len(part)] = part
            output = output[len(part) :]

    def _block(self, position: int, offset: int) -> tuple[Array, int]:
        stored = np.frombuffer(self._storage.read(offset, min(_TEXT_BLOCK, self._end - offset)), np.uint8)
        last = offset + stored.size == self._end
        if not last and stored[-1] >= 0xC2:  # the first byte of a character of two
            stored = stored[:-1]
        if (data := _core.decode_text(stored)) is not None:
            decoded = position + len(data)
            if decoded == self.nbytes if last else decoded < self.nbytes:
                return data, stored.size
        raise damaged_text(self.code, self.shape, self._storage.name, None, offset)
