"""An array that an old pickle protocol holds as text."""

from __future__ import annotations

import bisect

import numpy as np

from ..._bytes.storage import Storage
from ..._dtypes import WIDTHS, Array, Shape, VarType, describe
from ..._errors import FETCH_AGAIN, FormatError
from ..._tensor.batch import Batch
from ..._tensor.entry import DecodedEntry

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
        """A byte from 0x80 on is stored as 0xC2 or 0xC3, which gives its top bits, and then 0x80 to 0xBF.

        Python's codec would mispredict a branch at every other byte of weights, and take twice as long.
        """
        stored = np.frombuffer(self._storage.read(offset, min(_TEXT_BLOCK, self._end - offset)), np.uint8)
        last = offset + stored.size == self._end
        if not last and stored[-1] >= 0xC2:
            stored = stored[:-1]
        leads, follows = stored >= 0xC2, stored.view(np.int8) < -0x40
        out_of_range = stored.max() > 0xC3 or ((stored & 0xFE) == 0xC0).any()
        if out_of_range or follows[0] or leads[-1] or (leads[:-1] != follows[1:]).any():
            raise self._damaged(offset)
        values = stored.copy()
        values[1:] += (stored[:-1] == 0xC3).view(np.uint8) * np.uint8(0x40)
        data = values.take(np.flatnonzero(~leads), mode="wrap")
        decoded = position + len(data)
        if decoded != self.nbytes if last else decoded >= self.nbytes:
            raise self._damaged(offset)
        return data, stored.size

    def _damaged(self, offset: int) -> FormatError:
        problem = f"the stored text is not the {self.nbytes} bytes of {describe(self.code, self.shape)}"
        return FormatError(f"{problem}; the file is damaged: {FETCH_AGAIN}", self._storage.name, None, offset)
