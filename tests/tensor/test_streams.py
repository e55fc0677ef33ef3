import gzip
import io
import os
import struct
import threading
import tracemalloc

import numpy as np
import pytest
from cases import Case, cases, digest, digests
from hypothesis import example, given
from hypothesis import strategies as st

import paddleio
from paddleio import DenseTensor, FormatError, SelectedRows, TruncatedError, UnsupportedError, VarType

WHOLE = [case for case in cases("paddle", "dense") if not case.options]
WINDOWS = [case for case in cases("paddle", "dense") if case.options]
ROWS = cases("paddle", "selected_rows")


class Trickle(io.RawIOBase):
    """A stream that cannot seek and moves three bytes at a time."""

    def __init__(self, data=b""):
        self.data = io.BytesIO(data)

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:3])

    def write(self, data):
        return self.data.write(data[:3])


class OnlyRead:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


STREAMS = [io.BytesIO, Trickle, OnlyRead, lambda data: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data)))]


def record(desc, payload=b"", lead=bytes(12)):
    return lead + struct.pack("<Ii", 0, len(desc)) + desc + payload


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("case", WHOLE, ids=repr)
def test_paddles_records_are_read_and_written_back_exactly(case, stream):
    data = case.paths[0].read_bytes()
    tensors = {str(i): tensor for i, tensor in enumerate(paddleio.iter_tensors(stream(data)))}
    assert digests({name: np.asarray(tensor) for name, tensor in tensors.items()}) == case.tensors
    output = Trickle()
    for name, tensor in tensors.items():
        assert list(map(list, tensor.lod)) == case.expected["tensors"][name].get("lod", [])
        assert tensor.data.flags.writeable and tensor.data.flags.aligned
        paddleio.write_tensor(output, tensor)
    assert output.data.getvalue() == data


def test_the_real_files_cover_all_17_dtypes():
    assert len({dtype for case in WHOLE for dtype, _, _ in case.tensors.values()}) == 17


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("case", WINDOWS, ids=repr)
def test_a_window_leaves_the_stream_at_the_end_of_the_record(case, stream):
    file = stream(case.paths[0].read_bytes() + b"next")
    tensor = paddleio.read_tensor(file, **case.options)
    assert [digest(tensor.data)] == list(case.tensors.values())
    assert tensor.lod == ()
    assert file.read(3) == b"nex"


def test_window_arguments():
    data = paddleio.dumps(np.arange(6).reshape(2, 3))
    assert paddleio.read_tensor(io.BytesIO(data), seek=4).data.tolist() == [4, 5]
    assert paddleio.read_tensor(io.BytesIO(data), shape=[1, 2]).data.tolist() == [[0, 1]]
    assert paddleio.read_tensor(io.BytesIO(data), seek=-1, shape=[1]).shape == (2, 3)
    with pytest.raises(FormatError, match=r"reach element 7, but int64\[2, 3\] has 6"):
        paddleio.read_tensor(io.BytesIO(data), seek=5, shape=[2])
    with pytest.raises(ValueError, match="negative"):
        paddleio.read_tensor(io.BytesIO(data), seek=0, shape=[-1])


@pytest.mark.parametrize("case", ROWS, ids=repr)
def test_selected_rows(case):
    data = case.paths[0].read_bytes()
    (expected,) = case.expected["tensors"].values()
    for table in (paddleio.loads(data), paddleio.read_selected_rows(Trickle(data))):
        assert (table.rows.tolist(), table.height) == (expected["rows"], expected["height"])
        assert [digest(table.value)] == list(case.tensors.values())
        assert paddleio.dumps(table) == data


def test_to_dense_sums_repeated_rows():
    assert SelectedRows([2, 0, 2], 4, [[1], [2], [3]]).to_dense().tolist() == [[2], [0], [4], [0]]
    with pytest.raises(ValueError, match="row -1 lies outside"):
        SelectedRows([-1], 4, [[1]]).to_dense()
    with pytest.raises(ValueError, match="2 row indices"):
        SelectedRows([0, 1], 4, [[1]])


@given(st.lists(st.integers(0, 16), max_size=5), st.integers(0, 3))
@example([8], 2)  # the same bytes as a dense record with the LoD [[17]]
def test_selected_rows_are_never_taken_for_a_dense_record(rows, width):
    data = paddleio.dumps(SelectedRows(rows, 17, np.zeros((len(rows), width), "f4")))
    for table in (paddleio.loads(data), paddleio.open(data).tensor("0")):
        assert (table.rows.tolist(), table.height, table.value.shape) == (rows, 17, (len(rows), width))


@pytest.mark.parametrize("lod", [[[2, 3]], [[0, 2]], [[0, 4, 3, 5]], [[]], [[0, 3], [0, 2, 5]]])
def test_lod_that_does_not_fit_is_refused(lod):
    with pytest.raises(ValueError, match="offsets, not lengths"):
        DenseTensor(np.zeros(5), lod)


def test_odd_lod_in_a_file_is_kept_as_paddle_keeps_it():
    data = record(b"\x08\x14\x10\x01", b"x", struct.pack("<IQQQQ", 0, 1, 16, 9, 4))
    assert paddleio.loads(data).lod == ((9, 4),)
    assert paddleio.dumps(paddleio.loads(data)) == data


def test_a_real_pipe_carries_large_records():
    arrays = [np.arange(700_001, dtype="f8"), np.arange(3, dtype="i2")]
    read_end, write_end = os.pipe()

    def send():
        with open(write_end, "wb", buffering=0) as pipe:
            for array in arrays:
                paddleio.write_tensor(pipe, array)

    sender = threading.Thread(target=send)
    sender.start()
    with open(read_end, "rb", buffering=0) as pipe:
        assert [digest(tensor.data) for tensor in paddleio.iter_tensors(pipe)] == list(map(digest, arrays))
    sender.join()


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
def test_every_prefix_of_a_record_is_truncated(stream):
    dense, rows = Case("paddle/v2_dense_seek_lod").paths[0].read_bytes(), ROWS[0].paths[0].read_bytes()
    for data, read in (
        (dense, paddleio.read_tensor),
        (dense, lambda file: paddleio.read_tensor(file, seek=1, shape=[1])),
        (rows, paddleio.read_selected_rows),
    ):
        for size in range(len(data)):
            with pytest.raises(TruncatedError, match="missing"):
                read(stream(data[:size]))
            with pytest.raises(TruncatedError):
                paddleio.loads(data[:size])


@pytest.mark.parametrize(
    "desc",
    [b"\x08\x14\x12\x02\x01\x02", b"\x10\x01\x10\x02\x08\x14", b"\x08\x14\x18\x05\x10\x01\x25abcd\x29abcdefgh\x10\x02"],
    ids=["packed", "reordered", "unknown fields"],
)
def test_descriptors_that_paddle_accepts(desc):
    assert paddleio.loads(record(desc, b"\x07\x08")).data.tolist() == [[7, 8]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (record(b"\x10\x01", b"abcd"), "no element type"),
        (record(b"\x08\x13", bytes(8)), "type code 19"),
        (record(b"\x08\x07", bytes(8)), "type code 7"),
        (record(b"\x08\x05\x10" + b"\xff" * 9 + b"\x01"), "negative dim -1"),
        (record(b"\x08\x05" + b"\x10\x01" * 10, b"abcd"), "more than 9 dims"),
        (record(b"\x08\x05" + b"\x10\x80\x80\x80\x80\x10" * 2), r"more than 2\^58"),
        (record(b"\x08\x05\x7a\x09"), "not valid protobuf"),
        (bytes(16) + b"\xff" * 4 + bytes(40), "descriptor claims 4294967295 bytes"),
        (bytes(4) + b"\xff" * 40, "LoD levels"),
        (b"<html><body>404", "HTML"),
    ],
)
def test_bad_headers_are_explained(data, message):
    for read in (paddleio.loads, lambda data: paddleio.read_tensor(Trickle(data))):
        with pytest.raises(FormatError, match=message):
            read(data)


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
@pytest.mark.parametrize("data", [record(b"\x08\x05\x10\x80\x80\x80\x80\x10"), struct.pack("<IQQ", 0, 1, 1 << 33)])
def test_a_claimed_length_allocates_nothing(data, stream):
    tracemalloc.start()
    with pytest.raises(TruncatedError):
        paddleio.read_tensor(stream(data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def test_loads_wants_exactly_one_record():
    with pytest.raises(FormatError, match="1 more bytes follow"):
        paddleio.loads(paddleio.dumps(np.zeros(2)) + b"x")


@pytest.mark.parametrize("array", [np.zeros((1,) * 10), np.array(["text"]), np.array([None])])
def test_what_a_record_cannot_hold(array):
    with pytest.raises(UnsupportedError):
        paddleio.dumps(array)


def test_paths_work_as_streams(tmp_path):
    paddleio.write_tensor(tmp_path / "w", np.int8(3))
    assert paddleio.read_tensor(tmp_path / "w").data.tolist() == 3
    with (tmp_path / "w").open() as text, pytest.raises(TypeError, match="text mode"):
        paddleio.read_tensor(text)


def test_type_codes():
    assert sorted(VarType) == [*range(34), 36, 37, 38]
    assert (VarType(16), VarType(19)) == (VarType.CHANNEL, VarType.SIZE_T)
    assert paddleio.TensorDesc(">f4", [2, -1]) == paddleio.TensorDesc(5, (2, -1))
    assert paddleio.TensorDesc(VarType.BF16, []).dtype.name == "bfloat16"
