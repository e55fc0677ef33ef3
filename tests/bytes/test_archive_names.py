"""Archives whose names are not marked as UTF-8."""

import io
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from cases import Case, digests

import paddleio

CHINESE = Case("paddle/v1_names_separate")
FILES = {
    f"模型/{path.relative_to(CHINESE.folder).as_posix()}": path.read_bytes()
    for path in CHINESE.folder.rglob("*")
    if path.is_file()
}
RECORD = paddleio.dumps(np.ones(1))


def unflagged(files, encoding, unicode_field=False):
    class Info(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            info = Info(name)
            if unicode_field:
                body = struct.pack("<BI", 1, zlib.crc32(name.encode(encoding))) + name.encode()
                info.extra = struct.pack("<HH", 0x7075, len(body)) + body
            archive.writestr(info, data)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_model_with_chinese_names(encoding):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT, encoding=encoding) as archive:
        for name, data in FILES.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    for data in (unflagged(FILES, encoding), tar.getvalue()):
        assert digests(paddleio.load(data)) == CHINESE.tensors


@pytest.mark.parametrize(
    ("name", "encoding", "unicode_field"),
    [
        ("größe_ähnlich", "cp437", False),
        ("權重", "gbk", False),
        ("权", "gbk", False),
        ("模型", "gbk", False),
        ("é", "utf-8", False),
        ("веса", "utf-8", False),
        ("权重", "utf-8", False),
        ("学习", "gbk", False),
        ("重み", "shift_jis", True),
    ],
)
def test_names_that_no_program_confirms(name, encoding, unicode_field):
    assert list(paddleio.load(unflagged({name: RECORD}, encoding, unicode_field))) == [name]


def test_another_encoding_is_named_as_the_cause():
    with pytest.raises(paddleio.FormatError, match="does not record its encoding"):
        paddleio.open(unflagged({name.replace("权", "権"): data for name, data in FILES.items()}, "euc_jp"))
