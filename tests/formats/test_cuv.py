import io
import random
import struct

import numpy as np
import pytest
from cases import DATA, cases, digest

import paddleio
from paddleio import FormatError, TensorDesc, TruncatedError, UnsupportedError, cuv

CASES = cases("cuv")
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) + 0.5  # the one in f32_row_bin

# These hold views, padding or device tensors, or show what else their writing program could save.
NOT_FRESH = """boost163_bin f32_tracked_strides_bin i32_device_bin i32_saved_twice_bin linear_memory_untracked_text
mixed_types_bin pitched_memory_bin pitched_tensor_bin shared_bin u32_col_bin view_bin view_text special_values_text"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "archive"


def arguments(case):
    items = case.options.get("items")
    dtype, order = ([item[key] for item in items] if items else case.options[key] for key in ("dtype", "order"))
    return dtype, {"order": order, "kind": case.options.get("object", "tensor")}


def summary(objects):
    return [(None, list(each.dims), None) if isinstance(each, TensorDesc) else digest(each) for each in objects]


def expected(case):
    return [(sha and dtype, shape, sha) for dtype, shape, sha in case.tensors.values()]


def bytes_of(name):
    return next((DATA / "cuv" / name).glob("archive.*")).read_bytes()


def text_tensor(shape, strides, values, offset):
    def listed(numbers):
        return " ".join(map(str, [len(numbers), *numbers]))

    fields = f"0 0 0 0 0 0 {listed(shape)} 0 0 0 0 {listed(strides)} 0 1 6 1 0 0 {listed(values)} {offset}"
    return f"22 serialization::archive 18 {fields}\n".encode()


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_reads_what_cuv_wrote(case):
    dtype, options = arguments(case)
    data = case.paths[0].read_bytes()
    for source in (case.paths[0], data, io.BytesIO(data)):
        found = cuv.load(source, dtype, **options)
        assert summary(found) == expected(case)
        assert all(each.flags.writeable and each.flags.aligned for each in found if isinstance(each, np.ndarray))


@pytest.mark.parametrize("case", [case for case in CASES if case.folder.name not in NOT_FRESH.split()], ids=repr)
def test_writes_the_bytes_that_cuv_wrote(case, path):
    dtype, options = arguments(case)
    cuv.save(path, cuv.load(case.paths[0], dtype, **options), text=case.name.endswith("text"), **options)
    assert path.read_bytes() == case.paths[0].read_bytes()


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_any_layout_saves_its_values(path, order, text):
    large = np.random.default_rng(0).standard_normal((200, 201))
    arrays = [MATRIX.T, MATRIX.astype(">f4"), MATRIX[::-1, ::2], np.broadcast_to(np.int64(2**62 + 1), (2, 2)), large]
    cuv.save(path, iter(arrays), order=order, text=text)
    found = cuv.load(path, [array.dtype for array in arrays], order=order)
    assert [array.tolist() for array in found] == [array.tolist() for array in arrays]
    assert all(array.flags[order] for array in found)


def test_text_that_boost_cannot_read_is_refused(path):
    with pytest.raises(paddleio.UnsupportedError, match="Boost cannot read NaN"):
        cuv.save(path, cuv.load(bytes_of("special_values_text"), "float32"), text=True)
    assert not path.exists()


def test_shared_memory_stays_shared():
    assert np.shares_memory(*cuv.load(bytes_of("shared_bin"), "float32"))


@pytest.mark.parametrize(
    ("order", "size_t", "version", "class_version"),
    [
        ("<", "I", b"\x09\0", "I"),
        (">", "Q", b"\0\x12", "I"),
        ("<", "Q", b"\x07", "B"),
        ("<", "Q", b"\x07\0", "B"),
        ("<", "Q", b"\x06\0", "H"),
        ("<", "I", b"\x05", "B"),
        ("<", "Q", b"\x02", "I"),
    ],
)
def test_other_writers(order, size_t, version, class_version):
    def pack(layout, *values):
        return struct.pack(order + layout, *values)

    long, plain = size_t.lower(), pack("B" + class_version, 0, 0)
    header = pack(size_t, 22) + b"serialization::archive" + version + pack("4Bi", 4, struct.calcsize(long), 4, 8, 1)
    sizes = plain * 3 + pack("3I", 2, 2, 3) + plain * 2 + pack("I2i", 2, 3, 1)
    memory = pack(f"B{class_version}hB{class_version}II6f{long}", 0, 1, 6, 1, 0, 0, 6, *MATRIX.flat, 0)
    assert summary(cuv.load(header + sizes + memory, "float32")) == [digest(MATRIX)]


def test_edited_text_reads_the_same():
    data = bytes_of("f32_row_text")
    for edited in (
        b"\xef\xbb\xbf" + data.replace(b" ", b"\r\n"),
        data.rstrip(),
        data.replace(b"5.000000000e-01", b".5"),
    ):
        assert summary(cuv.load(edited, "float32")) == [digest(MATRIX)]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_every_prefix_is_truncated(case):
    dtype, options = arguments(case)
    dtypes = dtype if isinstance(dtype, list) else [dtype] * len(case.tensors)
    data = case.paths[0].read_bytes()
    for size in range(len(data.rstrip() if case.name.endswith("text") else data)):
        with pytest.raises(TruncatedError):
            cuv.load(data[:size], dtypes, **options)


def test_damage_raises_only_our_errors():
    rng, refused = random.Random(0), 0
    for case in CASES * 40:
        dtype, options = arguments(case)
        data = bytearray(case.paths[0].read_bytes())
        data[rng.randrange(len(data))] = rng.choice(b"\0\1\2\x7f\xff-9 ")
        try:
            cuv.load(data, dtype, **options)
        except FormatError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [([5], [1], 0), ([2], [4], 0), ([2], [-1], 0), ([2], [1], 12), ([2], [1], 2), ([1], [1], -4)],
)
def test_strides_outside_the_memory_are_refused(shape, strides, offset):
    with pytest.raises(FormatError, match="do not fit a memory of 4"):
        cuv.load(text_tensor(shape, strides, [1, 2, 3, 4], offset), "float32")


def test_reversed_and_repeated_elements():
    assert cuv.load(text_tensor([2, 2], [0, -1], [1, 2], 4), "float32")[0].tolist() == [[2, 1], [2, 1]]
    with pytest.raises(FormatError, match="past the limit"):
        cuv.load(text_tensor([10**6, 10**6], [0, 0], [1], 0), "float32")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("f64_bin", "float32"), ("f32_row_bin", "float64"), ("i32_host_bin", "float32"), ("i8_col_text", "uint8")],
)
def test_a_wrong_dtype_is_suggested(name, dtype):
    with pytest.raises(FormatError, match="check dtype"):
        cuv.load(bytes_of(name), dtype)


def test_wrong_calls_are_explained():
    with pytest.raises(FormatError, match=r"cuv\.load"):
        paddleio.open(bytes_of("f32_row_bin"))
    with pytest.raises(FormatError, match="tensor records"):
        cuv.load(paddleio.dumps(MATRIX), "float32")
    with pytest.raises(FormatError, match="goes on after the 1 object"):
        cuv.load(bytes_of("shared_bin"), ["float32"])
    for options in ({"order": "K"}, {"kind": "matrix"}, {"order": ["C", "C"]}):
        with pytest.raises(ValueError, match=next(iter(options))):
            cuv.load(bytes_of("f32_row_bin"), ["float32"], **options)


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (np.ones(2, np.float16), "tensor"),
        (np.array(1.0), "tensor"),
        (np.broadcast_to(np.uint8(1), 1 << 32), "tensor"),
        (TensorDesc("float32", [-1]), "tensor"),
        (TensorDesc("float32", [2]), "memory"),
        (MATRIX, "linear_memory"),
        (MATRIX[0], "pitched_memory"),
    ],
)
def test_what_cuv_cannot_hold_leaves_the_old_file(path, array, kind):
    path.write_bytes(b"old")
    with pytest.raises(UnsupportedError, match="tensor 0"):
        cuv.save(path, [array], kind=kind)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
