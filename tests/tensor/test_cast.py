import array
import itertools
import os
import threading

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import paddleio

FLOATS = [
    np.dtype(scalar)
    for scalar in (
        np.float64,
        np.float32,
        np.float16,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2,
    )
]


def every_value(dtype):
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


@np.errstate(all="ignore")
def hard_values(dtype):
    """All of a narrow type. For a wide one: each narrow value, each tie, their neighbours, and random bits."""
    if dtype.itemsize <= 2:
        return every_value(dtype)
    parts = [np.frombuffer(np.random.default_rng(0).bytes(dtype.itemsize * 50_000), dtype)]
    for narrow in FLOATS[2:]:
        grid = np.unique(every_value(narrow).astype(np.float64))
        grid = grid[np.isfinite(grid)]
        grid = np.concatenate([[2 * grid[0] - grid[1]], grid, [2 * grid[-1] - grid[-2]]])
        points = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]).astype(dtype)
        parts += [points, np.nextafter(points, dtype.type(np.inf)), np.nextafter(points, dtype.type(-np.inf))]
    limits = np.finfo(dtype)
    parts.append(np.array([-0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal], dtype))
    parts.append((np.array([np.inf], dtype).view(f"u{dtype.itemsize}") + 1).view(dtype))  # the NaN next to infinity
    return np.concatenate(parts)


@pytest.fixture(scope="module", params=FLOATS, ids=str)
def values(request):
    return hard_values(request.param)


@pytest.mark.parametrize("target", FLOATS, ids=str)
@np.errstate(all="ignore")
def test_matches_numpy_and_ml_dtypes_bit_for_bit(values, target, simd_level):
    found, expected = paddleio.cast(values, target), values.astype(target)
    nan = np.isnan(expected)
    assert found.dtype == target
    assert np.array_equal(np.isnan(found), nan)
    assert found[~nan].tobytes() == expected[~nan].tobytes()


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(FLOATS, 2)), ids=str)
def test_every_tail_length_at_odd_addresses(source, target, simd_level):
    expected = np.linspace(-3, 3, 70).astype(source)
    unaligned = np.frombuffer(b"\0" + expected.tobytes(), source, offset=1)
    for length in range(70):
        memory = np.full(70 * target.itemsize + 2, 0xAA, np.uint8)
        out = memory[1 : 1 + length * target.itemsize].view(target)
        assert paddleio.cast(unaligned[:length], target, out=out) is out
        assert out.tobytes() == expected[:length].astype(target).tobytes()
        assert {memory[0], *memory[1 + out.nbytes :]} == {0xAA}


@st.composite
def layouts(draw):
    dtype = np.dtype(draw(st.sampled_from(["u1", "<f2", ">f2", "<f4", ">f4", ">f8", ">i8", ">c8", "<c16"])))
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=6))
    base = (np.arange(int(np.prod(shape))) * (1 + 2j if dtype.kind == "c" else 1)).astype(dtype).reshape(shape)
    view = base.transpose(draw(st.permutations(range(len(shape)))))
    view = view[(..., *(slice(None, None, draw(st.sampled_from([1, 2, -1]))) for _ in shape))]
    return np.broadcast_to(view, (3, *view.shape)) if draw(st.booleans()) else view


@given(layouts())
def test_any_layout_keeps_its_values(view):
    for dtype in (view.dtype.newbyteorder("="), np.float64 if view.dtype.kind == "f" else np.complex128):
        found = paddleio.cast(view, dtype)
        assert found.flags.c_contiguous and found.flags.owndata
        assert (found.shape, found.tobytes()) == (view.shape, view.astype(dtype).tobytes())


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_work_that_is_split_across_threads(threads, dtype):
    base = np.random.default_rng(1).standard_normal((3, 1021, 1031), np.float32)
    for view in (base, base.transpose(0, 2, 1), base.T, base[:, ::-1, 1:]):
        assert np.array_equal(paddleio.cast(view, dtype), view.astype(dtype))


def test_buffers_names_and_other_pairs():
    assert paddleio.cast(array.array("f", [1.5, 2]), "bfloat16").tolist() == [1.5, 2]
    assert paddleio.cast(b"\x01\x02", paddleio.VarType.FP32).tolist() == [1, 2]
    assert paddleio.cast(np.float32([1.9, -2.9]), np.int32).tolist() == [1, -2]
    assert paddleio.cast(np.float32([1.5]), ">f2").tobytes() == b"\x3e\x00"


def test_out_may_be_strided_or_overlap_the_source():
    source = np.arange(100_000, dtype=np.float32) % 1000
    expected = source.astype(np.float16)
    assert np.array_equal(paddleio.cast(source, "float16", out=np.empty(200_000, np.float16)[::2]), expected)
    assert np.array_equal(paddleio.cast(source, "float16", out=source.view(np.float16)[100_000:]), expected)


@pytest.mark.parametrize("out", [np.empty(3, "f2"), np.empty(2, "f4"), np.frombuffer(bytes(4), "f2")])
def test_unfit_out_is_refused(out):
    with pytest.raises(ValueError, match=r"out must be|read-only"):
        paddleio.cast(np.ones(2, "f4"), "float16", out=out)


def test_thread_count_is_settable(monkeypatch):
    monkeypatch.setenv("PADDLEIO_NUM_THREADS", "5")
    assert paddleio.get_num_threads() == 5
    with pytest.raises(ValueError, match="at least 1"):
        paddleio.set_num_threads(0)
    with pytest.raises(ValueError, match="choose from scalar"):
        paddleio.set_simd_level("mmx")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork on this platform")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_the_threads_are_at_work(threads):
    source, stop = np.ones(4 << 20, np.float32), threading.Event()

    def keep_casting():
        while not stop.is_set():
            paddleio.cast(source, "float16")

    busy = threading.Thread(target=keep_casting)
    busy.start()
    try:
        if (child := os.fork()) == 0:
            os._exit(0 if paddleio.cast(source, "float16").min() == 1 else 1)
        assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        busy.join()
