"""No call but `cast` makes a finite value infinite, or wraps an integer around."""

import gzip
import io

import ml_dtypes
import numpy as np
import pytest

import paddleio
from paddleio import UnsupportedError
from paddleio._formats.inference.quant8 import payload

FLOATS = ["float64", "float32", "bfloat16", "float16", "float8_e5m2", "float8_e4m3fn"]
NARROWING = [(wide, narrow) for at, wide in enumerate(FLOATS) for narrow in FLOATS[at + 1 :]]
TENSORS = {"mask": np.float32([-np.inf, np.nan]), "variance": np.float32([[1, 7e4], [2, 3]])}


def read(values, dtype):
    with paddleio.open(paddleio.dumps(values)) as model:
        return model.read("0", dtype=dtype)


@pytest.mark.parametrize(("wide", "narrow"), NARROWING)
def test_each_kernel_notices_one_value_anywhere(simd_level, wide, narrow):
    values = np.full(8192 + 21, float(ml_dtypes.finfo(narrow).max) / 2, wide)
    assert np.isfinite(read(values, narrow)).all()
    for at in (0, 13, 8191, 8192, 8192 + 20):
        spoilt = values.copy()
        spoilt[at], spoilt[at - 1] = ml_dtypes.finfo(wide).min, np.nan
        with pytest.raises(UnsupportedError, match=f"tensor 0: .*range of {narrow}"):
            read(spoilt, narrow)


def test_infinity_stays_infinite_or_is_refused():
    assert read(np.float32([-np.inf]), "float16").tolist() == [-np.inf]
    assert np.isnan(read(np.float32([np.nan]), "float8_e4m3fn")).all()
    with pytest.raises(UnsupportedError, match="range of float8_e4m3fn"):
        read(np.float32([-np.inf]), "float8_e4m3fn")


@pytest.mark.parametrize("name", ["m.safetensors", "m.pdparams", "m.npz", "m/"])
def test_load_save_and_convert_name_the_tensor(tmp_path, name):
    source, target = f"{tmp_path}/{name}", f"{tmp_path}/out/{name}"
    paddleio.save(source, TENSORS)
    for call in (
        lambda: paddleio.load(source, dtype="float16"),
        lambda: paddleio.save(target, TENSORS, dtype="float16"),
        lambda: paddleio.save(target, iter(TENSORS.items()), dtype="float16"),
        lambda: paddleio.convert(source, target, dtype="float16"),
        lambda: paddleio.convert(source, target, dtype="float16", layout="torch", transpose="variance"),
    ):
        with pytest.raises(UnsupportedError, match="range of float16; choose bfloat16") as caught:
            call()
        assert caught.value.tensor == "variance"
    assert not (tmp_path / "out").exists()


def test_values_that_are_decoded_first(tmp_path):
    values = TENSORS["variance"]
    paddleio.save(tmp_path / "params", {"0": values}, quantize_fold=1)
    np.savez(file := io.BytesIO(), a=np.asfortranarray(values.astype(">f4")))
    for source in (tmp_path / "params", file.getvalue(), gzip.compress(paddleio.dumps(values))):
        with pytest.raises(UnsupportedError, match="range of float16"):
            paddleio.load(source, dtype="float16", quantization_fold="auto")


def test_dask(tmp_path):
    pytest.importorskip("dask.array")
    import paddleio.dask

    paddleio.save(source := tmp_path / "m.npz", TENSORS)
    with pytest.raises(UnsupportedError, match="tensor variance"):
        paddleio.dask.arrays(source, dtype="float16")["variance"].compute()
    with pytest.raises(UnsupportedError, match="tensor variance"):
        paddleio.dask.convert(source, tmp_path / "m.safetensors", dtype="float16")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.int64([200]), "int8"),
        (np.int64([2**32 + 5]), "int32"),
        (np.int8([-1]), "uint64"),
        (np.uint64([2**63]), "int64"),
        (np.float32([2**31]), "int32"),
        (np.float64([2**63]), "int64"),
        (np.float32([1, np.nan]), "int64"),
        (np.array([300], "bfloat16"), "uint8"),
        (np.int32([70000]), "float16"),
        (np.int32([500]), "float8_e4m3fn"),
        (np.float64([1e300]), "complex64"),
        (np.complex128([1e300j]), "complex64"),
        (np.complex128([1e300]), "float32"),
        (np.complex64([1j]), "float32"),
    ],
    ids=str,
)
def test_read_refuses_what_numpy_would_wrap(values, dtype):
    with pytest.raises(UnsupportedError, match=f"tensor 0: .*{dtype}"):
        read(values, dtype)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (np.int64([-128, 127]), "int8", [-128, 127]),
        (np.uint64([2**63 - 1]), "int64", [2**63 - 1]),
        (np.float32([-0.5, 255.5]), "uint8", [0, 255]),
        (np.array([3], "bfloat16"), "int8", [3]),
        (np.int32([65504]), "float16", [65504]),
        (np.complex64([2, np.inf]), "float32", [2, np.inf]),
        (np.int32([0, 256]), "bool", [False, True]),
        (np.array([True]), "int8", [1]),
        (np.int32([]), "int8", []),
    ],
    ids=str,
)
def test_read_converts_up_to_the_limits(values, dtype, expected):
    assert read(values, dtype).tolist() == expected


@pytest.mark.parametrize("buffer", [1, 1 << 20])
def test_eight_bit_weights_decode_to_finite_values(tmp_path, monkeypatch, buffer):
    monkeypatch.setattr(payload, "_WRITE_ELEMENTS", buffer)
    refused = 0
    for low in np.random.default_rng(0).uniform(1e37, 1e38, 40):
        try:
            values = np.float32([low, np.finfo("f4").max])
            paddleio.save(tmp_path / "params", {"0": values}, quantize_fold=1, durable=False)
        except UnsupportedError:
            refused += 1
        else:
            assert np.isfinite(paddleio.load(tmp_path / "params", quantization_fold=1)["0"]).all()
    assert 0 < refused < 40


def test_cast_stays_numpys_equal():
    assert paddleio.cast(np.float32([7e4]), "float16").tolist() == [np.inf]
    assert paddleio.cast(np.int64([200]), "int8").tolist() == [-56]
