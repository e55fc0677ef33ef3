"""The record of a tokenizer's table. Only the program tells it from a tensor record."""

import struct

from ..._bytes.allowance import HEADER_BYTES_PER_PART, charge
from ..._bytes.cursor import Cursor
from ..._bytes.storage import Storage
from ..._errors import FormatError
from ..._tensor.values import Vocab

_SMALLEST_ENTRY = 12


def read_vocab(storage: Storage, offset: int, name: str) -> tuple[Vocab, int]:
    """The table, and where its record ends."""
    cursor, vocab = Cursor(storage, offset, name), Vocab()
    count = cursor.integer(8, "the size of the vocab")
    cursor.require(count * _SMALLEST_ENTRY, f"a vocab of {count} tokens")
    for _ in range(count):
        cursor.require(length := cursor.integer(8, "a token's length"), "a token")
        charge(storage, (cursor.position + length - offset) // HEADER_BYTES_PER_PART, offset)
        token = cursor.take(length, "a token").decode(errors="surrogateescape")
        vocab[token] = cursor.integer(4, "a token's id", signed=True)
    if len(vocab) != count:
        raise FormatError("the vocab repeats a token, so this is not its record", storage.name, name, offset)
    return vocab, cursor.position


def encode_vocab(vocab: Vocab) -> bytes:
    parts = [struct.pack("<Q", len(vocab))]
    for token, number in vocab.items():
        text = token.encode(errors="surrogateescape")
        parts += struct.pack("<Q", len(text)), text, struct.pack("<i", number)
    return b"".join(parts)
