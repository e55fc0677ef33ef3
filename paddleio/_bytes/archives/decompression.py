"""Random access to compressed bytes, in bounded memory and linear time."""

from __future__ import annotations

import bz2
import copy
import lzma
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ..._errors import FETCH_AGAIN, FormatError, TruncatedError
from ..allowance import MAX_RATIO, TEXT_BYTES_PER_PART, Allowance, Expanded, charge
from ..sniff import HEAD_SIZE, PROGRAMS, Kind, identify
from ..storage import Bytes, Storage

FREE_KEPT_BYTES = 128 << 20  # of output in memory, besides MAX_RATIO times the compressed size

_BLOCK_BYTES = 128 << 10
_INPUT_BYTES = 32 << 10
_CACHED_BLOCKS = 256
_BLOCKS_PER_CHECKPOINT = 64  # a checkpoint takes about 60 KB
_MOST_LZMA_MEMORY = 1 << 30
_PARSED_WHOLE = PROGRAMS | {Kind.SHARD_INDEX, Kind.JSON}

Codec = Callable[[], Any]  # makes a decompressor of zlib, bz2 or lzma

_STREAM_CODECS: dict[bytes, Codec] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    b"BZ": bz2.BZ2Decompressor,
    b"\xfd7": lambda: lzma.LZMADecompressor(memlimit=_MOST_LZMA_MEMORY),
}


def raw_lzma(properties: bytes) -> Codec:
    def codec() -> lzma.LZMADecompressor:
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _MOST_LZMA_MEMORY)
        decompressor.decompress(properties + b"\xff" * 8)  # the size is left unknown
        return decompressor

    return codec


def wrong_checksum(file: str) -> FormatError:
    return FormatError(f"the checksum is wrong, so the file is damaged; {FETCH_AGAIN}", file)


class _Decoder:
    """A place in a compressed stream, at the start of a block."""

    def __init__(self, packed: Storage, codec: Codec) -> None:
        self._packed = packed
        self._codec = codec
        self._state: Any = None
        self._position = 0
        self.block = 0
        self.crc = 0

    def fork(self) -> _Decoder:
        twin = copy.copy(self)
        twin._state = copy.copy(self._state)
        return twin

    @property
    def can_fork(self) -> bool:
        return hasattr(self._state, "copy")

    def take(self, size: int) -> bytes:
        """The next block, which is shorter only at the end."""
        parts = []
        try:
            while size and self._has_more():
                parts.append(self._step(size))
                size -= len(parts[-1])
        except (zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):  # bz2 reports bad data as an OSError without a number
                raise
            raise FormatError(f"the compressed data is damaged ({error}); {FETCH_AGAIN}", self._packed.name) from None
        self.block += 1
        return b"".join(parts)

    def _has_more(self) -> bool:
        if self._state is not None:
            if not self._state.eof:
                return True
            # Parallel compressors write one stream after another.
            following = self._position - len(self._state.unused_data)
            magic = bytes(self._packed.read(following, min(2, self._packed.size - following)))
            if _STREAM_CODECS.get(magic) is not self._codec:
                return False
            self._position = following
        self._state = self._codec()
        return True

    def _step(self, size: int) -> bytes:
        data: Bytes = getattr(self._state, "unconsumed_tail", b"")
        starved = False
        if not data and getattr(self._state, "needs_input", True):
            data = self._packed.read(self._position, min(_INPUT_BYTES, self._packed.size - self._position))
            self._position += len(data)
            starved = not data
        output: bytes = self._state.decompress(data, size)
        if starved and not output and not self._state.eof:
            problem = f"the compressed data ends early; the file is cut short: {FETCH_AGAIN}"
            raise TruncatedError(problem, self._packed.name, offset=self._position)
        return output


class BlockCache:
    """The blocks last used by the members of one archive."""

    def __init__(self, archive: Storage) -> None:
        self._name = archive.name
        self.most_bytes = FREE_KEPT_BYTES + MAX_RATIO * archive.size
        self.lock = threading.Lock()
        self.blocks: OrderedDict[tuple[object, int], bytes] = OrderedDict()
        self.decoders: dict[object, _Decoder] = {}  # of the member last read
        self.spare_bytes = 0  # may yet be decompressed without being asked for

    def add(self, key: tuple[object, int], block: bytes) -> None:
        self.blocks[key] = block
        self.spare_bytes -= len(block)
        # Reads that jump about would take quadratic time, so once they have wasted enough, every block is kept.
        if len(self.blocks) > _CACHED_BLOCKS and self.spare_bytes >= 0:
            self.blocks.popitem(last=False)
        elif len(self.blocks) * _BLOCK_BYTES > self.most_bytes:
            problem = f"reading it in this order would keep more than {self.most_bytes:,} bytes in memory"
            raise FormatError(f"{problem}, the limit for an archive of its size; unpack it first", self._name)


class DecompressedStorage(Expanded):
    def __init__(
        self, packed: Storage, codec: Codec, size: int, crc: int | None, cache: BlockCache, allowance: Allowance
    ) -> None:
        self.allowance, self.charged = allowance, {}
        self.name = packed.name
        self.size = size
        self._crc = crc
        self._cache = cache
        self._key = object()  # not `self`, so that no cycle delays freeing the blocks
        self._checkpoints = [_Decoder(packed, codec)]
        cache.spare_bytes += 4 * size

    @classmethod
    def of_stream(cls, packed: Storage, allowance: Allowance) -> DecompressedStorage:
        """A gzip, bzip2 or xz file. Only decompressing it tells its size, and whether it is whole."""
        storage = cls(packed, _STREAM_CODECS[packed.head(2)], 0, None, BlockCache(packed), allowance)
        decoder, cache = storage._checkpoints[0].fork(), storage._cache
        parsed_whole = False
        while block := storage._advance(decoder, _BLOCK_BYTES):
            parsed_whole |= not storage.size and identify(block[:HEAD_SIZE]) in _PARSED_WHOLE
            allowance.expand(len(block))
            storage.size += len(block)
            if parsed_whole:
                charge(storage, storage.size // TEXT_BYTES_PER_PART)
            if len(cache.blocks) < _CACHED_BLOCKS:
                cache.blocks[storage._key, decoder.block - 1] = block
        cache.spare_bytes = 4 * storage.size if decoder.can_fork or storage.size > cache.most_bytes else 0
        return storage

    def _advance(self, decoder: _Decoder, size: int) -> bytes:
        if decoder.block == len(self._checkpoints) * _BLOCKS_PER_CHECKPOINT and decoder.can_fork:
            self._checkpoints.append(decoder.fork())
        return decoder.take(size)

    def _block(self, number: int) -> bytes:
        cache, key = self._cache, (self._key, number)
        if key not in cache.blocks:
            checkpoint = self._checkpoints[min(number // _BLOCKS_PER_CHECKPOINT, len(self._checkpoints) - 1)]
            decoder = cache.decoders.pop(self._key, None)  # put back only if nothing fails
            if decoder is None or not checkpoint.block <= decoder.block <= number:
                decoder = checkpoint.fork()
            while decoder.block <= number:
                cache.add((self._key, decoder.block), self._checked_block(decoder))
            cache.decoders = {self._key: decoder}
        cache.blocks.move_to_end(key)
        return cache.blocks[key]

    def _checked_block(self, decoder: _Decoder) -> bytes:
        remaining = self.size - decoder.block * _BLOCK_BYTES
        block = self._advance(decoder, min(_BLOCK_BYTES, remaining))
        if len(block) < min(_BLOCK_BYTES, remaining):
            raise FormatError(f"holds fewer than the {self.size} bytes that it should; {FETCH_AGAIN}", self.name)
        if self._crc is not None:
            decoder.crc = zlib.crc32(block, decoder.crc)
            if remaining == len(block) and decoder.crc != self._crc:
                raise wrong_checksum(self.name)
        return block

    def read(self, offset: int, size: int) -> Bytes:
        parts, end = [], min(offset + size, self.size)
        with self._cache.lock:
            while offset < end:
                number, start = divmod(offset, _BLOCK_BYTES)
                if self._cache.spare_bytes >= 0:
                    self._cache.spare_bytes += min(_BLOCK_BYTES - start, end - offset)
                parts.append(memoryview(self._block(number))[start : start + end - offset])
                offset += len(parts[-1])
        return b"".join(parts)
