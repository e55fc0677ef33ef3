import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import cases, digests

import paddleio
from paddleio import FormatError, TruncatedError, UnsupportedError
from paddleio._bytes.allowance import Allowance
from paddleio._bytes.archives import decompression, members
from paddleio._bytes.storage import MemoryStorage

WEIGHT = np.arange(6, dtype=np.float32)
RECORD = paddleio.dumps(WEIGHT)
APPLE_DOUBLE = b"\x00\x05\x16\x07" + bytes(30)


def tar(files, links=()):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
        for name, kind, target in links:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, target
            archive.addfile(info)
    return file.getvalue()


def zipped(files, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def in_two_streams(compress, data):
    return compress(data[:700]) + compress(data[700:])


PACKERS = {
    "tar": tar,
    "tar.gz": lambda files: gzip.compress(tar(files), 1),
    "zip": lambda files: zipped(files, zipfile.ZIP_DEFLATED),
}
ALL_PACKERS = PACKERS | {
    "pigz": lambda files: in_two_streams(gzip.compress, tar(files)),
    "pbzip2": lambda files: in_two_streams(bz2.compress, tar(files)),
    "tar.xz": lambda files: lzma.compress(tar(files), preset=0),
    "stored zip": zipped,
    "bzip2 zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "lzma zip": lambda files: zipped(files, zipfile.ZIP_LZMA),
}
any_packer = pytest.mark.parametrize("pack", ALL_PACKERS.values(), ids=ALL_PACKERS)


@pytest.mark.parametrize("case", cases("paddle", "model", "distcp", "state_dict") + cases("lite"), ids=repr)
def test_an_archive_opens_as_its_folder_does(case):
    paths = case.paths if case.expected["kind"] == "state_dict" and "shard" not in case.name else case.folder.rglob("*")
    files = {f"./top/{path.relative_to(case.folder).as_posix()}": path.read_bytes() for path in paths if path.is_file()}
    junk = {"./._top": APPLE_DOUBLE, "./top/._model": APPLE_DOUBLE, "__MACOSX/top/model": APPLE_DOUBLE}
    options = case.options | {"dequantize": False}
    for pack in PACKERS.values():
        with paddleio.open(pack(junk | files), **options) as model:
            assert digests(model) == case.tensors


@any_packer
def test_every_kind_of_source(pack, tmp_path):
    path = tmp_path / "download"
    path.write_bytes(pack({"m/a": RECORD, "m/sub/b": RECORD}))
    with path.open("rb") as file:
        for source in (path, tmp_path, file, io.BytesIO(path.read_bytes())):
            assert list(digests(paddleio.load(source)).values()) == list(digests({1: WEIGHT, 2: WEIGHT}).values())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("pack", [tar, zipped])
def test_uncompressed_members_are_mapped(pack, tmp_path):
    (tmp_path / "m").write_bytes(pack({"w": RECORD}))
    with paddleio.open(tmp_path / "m") as model:
        view = model["w"]
        assert np.shares_memory(view, model["w"])
    assert view.tolist() == WEIGHT.tolist()


def test_an_unpacked_model_wins_over_the_archive_beside_it(tmp_path):
    (tmp_path / "old.tar").write_bytes(tar({"old": RECORD}))
    paddleio.save(tmp_path / "model" / "new.safetensors", {"new": WEIGHT})
    assert list(paddleio.load(tmp_path)) == ["new"]


def test_links_inside_are_followed():
    links = [("hard", tarfile.LNKTYPE, "w"), ("d/soft", tarfile.SYMTYPE, "../hard"), ("loop", tarfile.SYMTYPE, "loop")]
    assert digests(paddleio.load(tar({"w": RECORD}, links))) == digests(dict.fromkeys(["w", "hard", "d/soft"], WEIGHT))


def test_a_repeated_member_is_not_dropped_silently():
    with pytest.warns(paddleio.PaddleIOWarning, match="holds w more than once"):
        assert paddleio.load(tar({"w": RECORD, "./w": paddleio.dumps(np.ones(1))}))["w"].tolist() == [1]


@pytest.mark.parametrize("name", ["../w", "/w", "a/../../w", "..\\w"])
def test_a_path_outside_is_refused(name):
    link = tar({"w": RECORD}, [("link", tarfile.SYMTYPE, name)])
    for data in (tar({name: RECORD}), zipped({name: RECORD}), link):
        with pytest.raises(FormatError, match="not a plain path inside"):
            paddleio.open(data)


@any_packer
def test_a_cut_archive_is_truncated(pack):
    whole = pack({"model/a": RECORD, "model/b": RECORD})
    # A tar file is recognised from its first name on, and is only padding after its end mark.
    for size in range(16, 6 * 512, 7) if pack is tar else range(len(whole)):
        with pytest.raises(TruncatedError):
            paddleio.open(whole[:size])


def test_a_cut_zip_is_not_taken_for_the_zip_inside_it():
    inner = zipped({"w": RECORD})
    whole = zipped({"inner.zip": inner, "other": b"x"})
    with pytest.raises(TruncatedError):
        paddleio.open(whole[: whole.index(inner) + len(inner)])


@any_packer
def test_damage_raises_only_our_errors(pack):
    whole, rng = pack({"a": RECORD, "b": RECORD}), random.Random(0)
    refused = 0
    for _ in range(150):
        data = bytearray(whole)
        data[rng.randrange(min(len(data), 1600))] ^= 1 << rng.randrange(8)
        try:
            paddleio.load(data)
        except paddleio.PaddleIOError:
            refused += 1
    assert refused > 30


def test_a_wrong_checksum_is_noticed():
    data = bytearray(zipped({"w": RECORD}, zipfile.ZIP_DEFLATED))
    data[data.index(b"PK\x01\x02") + 16] ^= 1
    with pytest.raises(FormatError, match="checksum"):
        paddleio.load(data)


def test_overlapping_and_encrypted_members_are_refused():
    whole = zipped({"a": RECORD, "b": RECORD})
    entry = whole.rindex(b"PK\x01\x02")
    with pytest.raises(FormatError, match="overlap"):
        paddleio.open(whole[: entry + 42] + bytes(4) + whole[entry + 46 :])
    with pytest.raises(UnsupportedError, match="encrypted"):
        paddleio.open(whole[: entry + 8] + b"\1" + whole[entry + 9 :])


def test_nesting_is_limited():
    data = gzip.compress(RECORD)
    for pack in (PACKERS["tar.gz"], zipped):
        data = pack({"inner": data})
        assert paddleio.load(data)["0"].tolist() == WEIGHT.tolist()
    with pytest.raises(FormatError, match="nested 3 deep"):
        paddleio.open(tar({"inner": data}))


@pytest.mark.parametrize("pack", [PACKERS["tar.gz"], PACKERS["zip"]])
def test_expansion_is_limited(pack, monkeypatch):
    monkeypatch.setattr("paddleio._bytes.allowance.FREE_BYTES", 1 << 20)
    with pytest.raises(FormatError, match="expands to more than"):
        paddleio.open(gzip.compress(pack({"w": bytes(8 << 20)})))


def test_other_contents_are_told_what_they_are():
    with pytest.raises(UnsupportedError, match="tar format of PyTorch"):
        paddleio.open(tar(dict.fromkeys(("sys_info", "pickle", "tensors", "storages"), b"\x80\x02}.")))
    with pytest.raises(FormatError, match=r"holds only notes\.txt"):
        paddleio.open(tar({"notes.txt": b"nothing of interest"}))


def test_a_compressed_model_is_opened_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(decompression, "MAX_BYTES_IN_MEMORY", 1 << 19)
    weight = np.arange(1 << 18, dtype=np.int32) // 1000
    data = PACKERS["tar.gz"]({"weights": paddleio.dumps(weight) * 24})
    paddleio.open(gzip.compress(RECORD))  # imports
    tracemalloc.start()
    with paddleio.open(data) as model:
        same = [np.array_equal(model[name], weight) for name in model]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert same == [True] * 24
    assert peak < 8 << 20


@pytest.mark.parametrize("method", decompression.ZIP_METHODS)
def test_scattered_reads_take_linear_work(method, monkeypatch):
    monkeypatch.setattr(decompression, "MAX_BYTES_IN_MEMORY", 1 << 14)
    rng, taken, read = random.Random(0), [], MemoryStorage.read
    files = {name: rng.randbytes(300_000) for name in "ab"}
    packed = MemoryStorage(zipped(files, method), "packed")
    storages = dict(members.zip_members(packed, Allowance(packed)))
    monkeypatch.setattr(MemoryStorage, "read", lambda self, at, size: taken.append(size) or read(self, at, size))
    places = [(rng.choice("ab"), rng.randrange(100 * step)) for step in range(1, 2000)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda place: storages[place[0]].read(place[1], 50), places))
    assert found == [files[name][at : at + 50] for name, at in places]
    assert sum(taken) < 5 * packed.size


def test_only_the_start_of_a_member_is_unpacked_on_opening(monkeypatch):
    monkeypatch.setattr(decompression, "MAX_BYTES_IN_MEMORY", 1 << 16)
    monkeypatch.delattr(tempfile, "TemporaryFile")
    np.savez_compressed(file := io.BytesIO(), w=np.zeros(1 << 20))
    assert paddleio.open(file.getvalue()).info("w").shape == (1 << 20,)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it counts descriptors")
@any_packer
def test_what_is_past_the_memory_limit_lies_in_one_nameless_file_until_closing(pack, monkeypatch, tmp_path):
    monkeypatch.setattr(decompression, "MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def temporary_files():
        links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
        return [link for link in links if link.startswith(str(tmp_path))]

    with paddleio.open(pack({"a": RECORD, "b": RECORD})) as model:
        assert digests(model) == digests(dict.fromkeys("ab", WEIGHT))
        assert len(temporary_files()) == (pack not in (tar, zipped)) and not os.listdir(tmp_path)
    assert not temporary_files()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_unpacks_into_a_file_of_its_own(monkeypatch):
    monkeypatch.setattr(decompression, "MAX_BYTES_IN_MEMORY", 0)
    arrays = {name: np.full(1 << 15, ord(name)) for name in "ab"}
    np.savez_compressed(file := io.BytesIO(), **arrays)
    with paddleio.open(file.getvalue()) as model:
        [descriptor] = model._contents.index["a"].storage._spool._files.values()
        before = os.fstat(descriptor.number).st_size
        if not (child := os.fork()):
            os._exit(digests(model) != digests(arrays))
        assert os.waitpid(child, 0)[1] == 0 and os.fstat(descriptor.number).st_size == before
        assert digests(model) == digests(arrays)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_bytes_after_a_compressed_stream_are_ignored(compress):
    assert paddleio.load(compress(RECORD) + b"a signature, at length")["0"].tolist() == WEIGHT.tolist()
