"""Writing pickles. Python's own unpickler, which paddle.load calls, reads the outputs."""

import argparse
import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from cases import cases, digests

import paddleio
from paddleio import FormatError, PaddleIOWarning, UnsupportedError
from paddleio._tensor.nesting import Leaf, arranged

pytestmark = pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pdparams"


@pytest.mark.parametrize("case", cases("paddle", "state_dict", "distcp"), ids=str)
def test_real_files_survive(case, path):
    with paddleio.open(*case.paths) as model:
        if any("float8" in dtype for dtype, _, _ in case.tensors.values()):
            with pytest.raises(UnsupportedError, match="float8"):
                paddleio.save(path, model)
            return
        paddleio.save(path, model, durable=False)
        with paddleio.open(path) as copy:
            assert digests(copy) == case.tensors and copy.extras == model.extras
            assert model.structured_names.items() <= copy.structured_names.items()
            np.testing.assert_equal(copy.nested(), model.nested())


def test_nesting_and_extras(path):
    state = {
        "net": {"w": np.arange(6.0).reshape(2, 3).T, 4: [np.ones(0), (1, "x")], "none": {}},
        "swapped": np.arange(3).astype(">i4"),
        "best": np.float32(0.5),
        "others": [{1, 2}, b"ab", None, 2**70, argparse.Namespace(a=1)],
    }
    paddleio.save(path, state)
    np.testing.assert_equal(pickle.loads(path.read_bytes()), state)
    assert b"numpy._core" not in path.read_bytes()


def test_a_string_beside_an_array_is_kept(path):
    paddleio.save(path, {"pair": ("label", np.ones(2))})
    np.testing.assert_equal(paddleio.open(path).nested(), {"pair": ["label", np.ones(2)]})


def test_name_table(path):
    state = {"a": np.ones(1), "b": np.ones(1), "StructuredToParameterName@@": {"a": "linear_0.w_0"}}
    paddleio.save(path, paddleio.open(pickle.dumps(state)))
    assert pickle.loads(path.read_bytes())["StructuredToParameterName@@"] == {"a": "linear_0.w_0", "b": "b"}


def test_bfloat16_is_written_as_its_bits(path):
    paddleio.save(path, {"w": np.array([1.5], np.float32)}, dtype="bfloat16")
    stored = pickle.loads(path.read_bytes())["w"]
    assert (stored.dtype, stored.tolist()) == (np.uint16, [0x3FC0])


def test_an_iterator_may_reuse_its_buffer(path):
    def tensors(buffer):
        for number in range(3):
            buffer[:] = number
            yield str(number), buffer

    paddleio.save(path, tensors(np.zeros(2)))
    np.testing.assert_equal(pickle.loads(path.read_bytes()), {"0": [0, 0], "1": [1, 1], "2": [2, 2]})


def test_payloads_are_streamed(path):
    tracemalloc.start()
    paddleio.save(path, {"w": np.broadcast_to(np.float32(1), (16 << 20,))}, durable=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.stat().st_size > 64 << 20 and peak < 24 << 20


@pytest.mark.parametrize("options", [{}, {"max_shard_size": 1}])
def test_uint16_is_refused_since_it_would_come_back_as_bfloat16(options, path):
    with pytest.raises(paddleio.UnsupportedError, match=r"tensor a.ids: .*read as bfloat16"):
        paddleio.save(path, {"w": np.ones(1), "a": {"ids": np.uint16([1, 50000])}}, **options)
    assert not list(path.parent.iterdir())


def test_unsigned_integers_that_paddle_makes_no_tensors_of(path):
    with pytest.warns(PaddleIOWarning, match="return_numpy.* w$"):
        paddleio.save(path, {"w": np.ones(1, "uint64")})


def test_placeholders_are_left_out(path):
    model = paddleio.open(pickle.dumps({"w": np.ones(1), "args": argparse.Namespace()}))
    with pytest.warns(PaddleIOWarning, match=r"args \(argparse.Namespace\)"):
        paddleio.save(path, model)
    assert list(pickle.loads(path.read_bytes())) == ["w"]


@pytest.mark.parametrize(
    "state", [{"w": np.ones(1, ml_dtypes.float8_e5m2)}, {"w": lambda: 0}, {"UnpackBigParamInfor@@": np.ones(1)}]
)
def test_refused_without_output(state, path):
    with pytest.raises(UnsupportedError, match=next(iter(state))):
        paddleio.save(path, state)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("given", [dict, iter])
def test_a_key_that_would_not_open_is_refused(given, path):
    paddleio.save(path, given([("k" * 65_536, np.ones(1))]))
    with pytest.raises(UnsupportedError, match="longer than 65,536"):
        paddleio.save(path, given([("k" * 65_537, np.ones(1))]))
    assert list(paddleio.load(path)) == ["k" * 65_536]


def test_tree_after_filtering_and_renaming():
    tree = {"a": {"x": Leaf("a.x")}, "b": [Leaf("b.0"), Leaf("b.1")], "c": (Leaf("c.0"),), "d": []}
    expected = {"b": {1: Leaf("b.1")}, "c": (Leaf("c.0"),), "d": [], "new": Leaf("new")}
    assert arranged(tree, ["b.1", "c.0", "new"], "file") == expected
    with pytest.raises(FormatError, match="a container has this name"):
        arranged(tree, ["c.0", "c"], "file")
