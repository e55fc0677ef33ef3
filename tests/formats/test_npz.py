import io
import zipfile

import ml_dtypes
import numpy as np
import pytest
from cases import digests

import paddleio
from paddleio import FormatError, TruncatedError, UnsupportedError

GRID = np.arange(60).reshape(3, 4, 5)
ARRAYS = {
    **{dtype: GRID.astype(dtype) for dtype in ("bool", "int8", "uint16", "int64", "float16", "float32", "complex128")},
    "fortran": np.asfortranarray(GRID, np.float32),
    "big": GRID.astype(">f4"),
    "big complex": (GRID * (1 + 2j)).astype(">c8"),
    "big fortran": np.asfortranarray(GRID, ">f8"),
    "layer/核": np.array(1.5),
    "empty": np.zeros((0, 2)),
}
NATIVE = {name: array.astype(array.dtype.name) for name, array in ARRAYS.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.npz"


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zipped(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", member)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reads_what_numpy_wrote(path, save):
    save(path, **ARRAYS)
    assert digests(paddleio.load(path)) == digests(paddleio.load(path.read_bytes())) == digests(NATIVE)
    assert digests(paddleio.load(path.parent)) == digests(NATIVE)
    for mmap in (True, False):
        with paddleio.open(path, mmap=mmap) as model:
            assert digests(model) == digests(NATIVE)
            for name in ("float32", "fortran", "big", "big fortran"):
                for seek in (7, 52):
                    assert model.read(name, dtype="float16", seek=seek, shape=[8]).tolist() == list(
                        range(seek, seek + 8)
                    )


def test_stored_members_are_mapped(path):
    np.savez(path, **ARRAYS)
    with paddleio.open(path) as model:
        assert all(np.shares_memory(model[name], model[name]) for name in ("float32", "fortran"))


@pytest.mark.parametrize("give", [dict, lambda tensors: iter(tensors.items())], ids=["mapping", "iterator"])
def test_numpy_reads_ours(path, give):
    paddleio.save(path, give(ARRAYS))
    with np.load(path) as found, paddleio.open(path) as model:
        assert digests(found) == digests(model) == digests(NATIVE)
        assert all(array.ctypes.data % 64 == 0 for array in model.values() if array.size)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_small_floats_keep_their_type(path, dtype):
    arrays = {"w": GRID.astype(dtype)}
    paddleio.save(path, arrays)
    with np.load(path) as found:
        assert digests(found) == digests(paddleio.load(path)) == digests(arrays)


def test_no_arrays(path):
    paddleio.save(path, {})
    assert paddleio.load(path) == paddleio.load(saved(np.savez)) == {}


def test_strings_are_extras():
    with paddleio.open(saved(np.savez, w=GRID, name="résnet", labels=[b"a", b"bc"], blank="")) as model:
        assert list(model) == ["w"]
        assert model.extras == {"name": "résnet", "labels": [b"a", b"bc"], "blank": ""}


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}], object), "pickled"),
        (np.ones(2, ml_dtypes.bfloat16), "untyped"),
        (np.zeros(2, "i4,f4"), "no type for"),
        (np.zeros(2, "M8[s]"), "no type for"),
    ],
)
def test_other_types_are_refused_by_name(array, message):
    with pytest.raises(UnsupportedError, match=f"tensor odd: .*{message}"):
        paddleio.open(saved(np.savez, odd=array))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_prefix_is_truncated(save):
    whole = saved(save, a=np.arange(4), b=np.ones(2))
    for size in range(len(whole)):
        with pytest.raises(TruncatedError):
            paddleio.open(whole[:size])


def test_a_bad_member_is_refused():
    whole = saved(np.save, np.arange(4))
    for bad in [
        *(whole[:size] for size in range(len(whole))),
        whole + b"x",
        whole.replace(b"(4,), }", b"(-4,),}"),
        whole.replace(b"(4,)", b"((4,"),
        whole.replace(b"descr", b"other"),
    ]:
        with pytest.raises(FormatError, match=r"a\.npy"):
            paddleio.open(zipped(bad))


@pytest.mark.parametrize("name", ["a\0b", "\ud800", "x" * 70_000, "../up"], ids=["nul", "surrogate", "long", "up"])
def test_a_name_that_zip_cannot_hold_is_refused(path, name):
    with pytest.raises(paddleio.PaddleIOError):
        paddleio.save(path, {name: GRID})
    assert not list(path.parent.iterdir())
