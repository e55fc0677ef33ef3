"""The names of an archive's members, which many programs write without saying in what encoding."""

from __future__ import annotations

import contextlib
import re
import struct
import zipfile
import zlib

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075


def _decoded(name: bytes) -> str | None:
    """Unix writes UTF-8, and Chinese Windows GBK. A Western letter before an ASCII one is valid GBK too, but rare."""
    for encoding in ("utf-8", "gbk") if re.search(rb"[\xa1-\xfe]{2}|[\xb0-\xe0]", name) else ("utf-8",):
        with contextlib.suppress(UnicodeDecodeError):
            return name.decode(encoding)
    return None


def tar_name(name: str) -> str:
    return name if name.isascii() else _decoded(name.encode("utf-8", "surrogateescape")) or name


def zip_name(info: zipfile.ZipInfo) -> str:
    if info.flag_bits & _UTF8_FLAG or info.orig_filename.isascii():
        return info.filename
    stored, extra, at = info.orig_filename.encode("cp437"), info.extra, 0  # zipfile has taken it for that
    while at + 4 <= len(extra):
        field, size = struct.unpack_from("<HH", extra, at)
        body, at = extra[at + 4 : at + 4 + size], at + 4 + size
        if field == _UNICODE_PATH_FIELD and body[:5] == struct.pack("<BI", 1, zlib.crc32(stored)):
            return body[5:].decode(errors="replace")
    return _decoded(stored) or info.filename
