"""The names of an archive's members, which many programs write without saying in what encoding."""

from __future__ import annotations

import re
import struct
import zipfile
import zlib

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
_ALPHABETS = ("gbk", "cp949", *(f"cp{number}" for number in range(1250, 1259)))


def _reading(names: bytes, encoding: str) -> str | None:
    try:
        return names.decode(encoding)
    except UnicodeDecodeError:
        return None


def _is_of_one_alphabet(text: str) -> bool:
    return any(text.encode(encoding, "ignore").decode(encoding) == text for encoding in _ALPHABETS)


def encoding_of(names: list[bytes]) -> str | None:
    """Unix writes UTF-8, and Chinese Windows GBK."""
    joined = b"/".join(name for name in names if not name.isascii())
    if (text := _reading(joined, "utf-8")) is not None:
        # Some Chinese words in GBK are UTF-8 too, for a jumble of rare letters.
        return "gbk" if _reading(joined, "gb2312") and not _is_of_one_alphabet(text) else "utf-8"
    # An accented letter of the DOS code page before an ASCII one is GBK too, for a rare character.
    return "gbk" if _reading(joined, "gbk") and re.search(rb"[\xa6-\xe0\xe2-\xfe]", joined) else None


def decode_zip_names(infos: list[zipfile.ZipInfo]) -> None:
    """zipfile has taken each name without the flag for the DOS code page."""
    stored = {info: info.orig_filename.encode("cp437") for info in infos if not info.flag_bits & _UTF8_FLAG}
    encoding = encoding_of(list(stored.values())) or "cp437"
    for info, name in stored.items():
        if not name.isascii():
            info.filename = _unicode_path(info.extra, name) or name.decode(encoding)


def _unicode_path(extra: bytes, stored: bytes) -> str | None:
    at = 0
    while at + 4 <= len(extra):
        field, size = struct.unpack_from("<HH", extra, at)
        body, at = extra[at + 4 : at + 4 + size], at + 4 + size
        if field == _UNICODE_PATH_FIELD and body[:5] == struct.pack("<BI", 1, zlib.crc32(stored)):
            return _reading(body[5:], "utf-8")
    return None
