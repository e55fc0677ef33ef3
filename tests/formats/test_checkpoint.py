"""Reading pickles. Python's own pickler, which paddle.save calls, writes the inputs."""

import argparse
import collections
import enum
import os
import pickle
import random
import warnings

import ml_dtypes
import numpy as np
import pytest
from cases import DATA, cases, digests

import paddleio
from paddleio import FormatError, PaddleIOError, PaddleIOWarning, TruncatedError
from paddleio._tensor import rearranged
from paddleio._tensor.entry import Entry, StoredEntry
from paddleio._tensor.table_index import TableIndex

PROTOCOLS = [2, 3, 4, 5]
CASES = cases("paddle", "state_dict")
PICKLES = [case for case in CASES if case.paths[0].suffix in (".pdparams", ".pdopt")]


def opened(value, protocol=4, **options):
    return paddleio.open(pickle.dumps(value, protocol), **options)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_real_files(case):
    with paddleio.open(*case.paths) as model:
        assert digests(model) == case.tensors
        assert model.extras == case.expected.get("values", {})
    assert digests(paddleio.load(*case.paths)) == case.tensors


@pytest.mark.parametrize("case", PICKLES, ids=str)
def test_every_prefix_is_truncated(case):
    data = case.paths[0].read_bytes()
    for size in range(0, len(data), 1 if len(data) < 1500 else 7):
        with pytest.raises(TruncatedError):
            paddleio.open(data[:size])


def test_a_cut_payload_is_named():
    with pytest.raises(TruncatedError, match=r"tensor second.*needs 80000 bytes"):
        paddleio.open(pickle.dumps({"first": np.ones(2), "second": np.ones(10_000)}, 3)[:-100])


@pytest.mark.parametrize("case", PICKLES, ids=str)
def test_damage_raises_only_our_errors(case):
    original, chance = case.paths[0].read_bytes(), random.Random(0)
    for _ in range(150):
        data = bytearray(original)
        data[chance.randrange(2, len(data))] = chance.randrange(256)
        with warnings.catch_warnings(action="ignore", category=PaddleIOWarning):
            try:
                model = paddleio.open(data)
                assert all(model[name].shape == model.info(name).shape for name in model)
                model.nested(), model.structured_names
            except PaddleIOError:
                pass


def layouts():
    cube = np.random.default_rng(0).standard_normal((5, 70, 33)).astype(np.float32)
    return {
        "plain": cube,
        "fortran": np.asfortranarray(cube),
        "permuted": cube.transpose(1, 0, 2),
        "tall": cube.reshape(2, -1).T,
        "big-endian": cube.astype(">f8"),
        "both": np.asfortranarray(cube.astype(">c8") * np.array(1 + 2j, ">c8")).astype(">c8"),
        "bfloat16": cube.astype(ml_dtypes.bfloat16),
        "long": np.tile(cube, 5),
        "scalar": np.array(7),
        "empty": np.zeros((0, 3), bool),
    }


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("mmap", [True, False])
def test_layouts_whole_and_in_windows(protocol, mmap, tmp_path, monkeypatch):
    monkeypatch.setattr(rearranged, "_GATHER_BYTES", 8000)
    monkeypatch.setattr(rearranged, "_WORTH_SKIPPING", 500)
    arrays, chance = layouts(), random.Random(0)
    (tmp_path / "a").write_bytes(pickle.dumps(arrays, protocol))
    with paddleio.open(tmp_path / "a", mmap=mmap) as model:
        for name, array in arrays.items():
            for _ in range(4):
                first = chance.randint(0, array.size)
                count = chance.randint(0, array.size - first)
                assert np.array_equal(model.read(name, seek=first, shape=[count]), array.ravel()[first : first + count])
            assert model[name].dtype.name == array.dtype.name and np.array_equal(model[name], array)
    halves = paddleio.load(tmp_path / "a", dtype="float16")
    for name in ("plain", "fortran", "big-endian"):
        assert np.array_equal(halves[name], arrays["plain"].astype(np.float16))


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_payloads_stay_in_the_file(protocol):
    data = pickle.dumps({"w": np.ones((9, 9)), "t": np.ones((9, 9)).T}, protocol)
    assert all(np.shares_memory(array, np.frombuffer(data, np.uint8)) for array in paddleio.open(data).values())


@pytest.mark.parametrize("size", [1000, 200_000])  # read with its neighbours, and in blocks
@pytest.mark.parametrize("damage", [b"ab", b"\xc4\x88", b"\x88\xc3", b"\xc3a"])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_damaged_text_payload(size, damage, dtype, tmp_path):
    state = {"good": np.arange(200), "w": np.full(size, 200, np.uint8).view(np.float16)}
    (path := tmp_path / "m").write_bytes(pickle.dumps(state, 2).replace(b"\xc3\x88" * 2, b"\xc3\x88" + damage, 1))
    for source in (path, path.read_bytes()):
        with pytest.raises(FormatError, match=rf"tensor w.*not the {size} bytes of float16"):
            paddleio.load(source, dtype=dtype)
        with pytest.raises(FormatError, match=rf"tensor w.*not the {size} bytes of float16"):
            paddleio.open(source).read("w", dtype=dtype)


@pytest.mark.parametrize("dtype", [None, "float64"])
def test_text_of_every_length(dtype, tmp_path):
    values = np.random.default_rng(0).random(1_200_000, np.float32)
    state = {f"w{size}": values[:size].copy() for size in [*range(70), *range(2000, 40_000, 1500), 1_200_000, 600_001]}
    (path := tmp_path / "m").write_bytes(pickle.dumps(state := {"first": state["w60"], **state}, 2))
    expected = digests({name: array.astype(dtype or "f4") for name, array in state.items()})
    assert (
        digests(paddleio.load(path, dtype=dtype)) == digests(paddleio.load(path.read_bytes(), dtype=dtype)) == expected
    )


def test_uint16_means_bfloat16():
    state = {"w": np.array([0x3FC0], np.uint16)}
    assert opened(state)["w"].astype(float).tolist() == [1.5]
    assert opened(state, raw_bits=True)["w"].dtype == np.uint16


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_plain_values(protocol):
    state = {
        "numbers": [0, 300, 70_000, -5, 2**40, -(2**90), 0.25, 1 + 2j, True, None],
        "text": ("训练", "é" * 400, b"", b"\xff" * 400, bytearray(b"ab")),
        "sets": [{1, "a"}, frozenset({(1, 2)})],
        "k" * 300: {3: {}, (1, "x"): [], b"raw": ()},
        "numpy": [np.float32(0.5), np.int64(3), np.bool_(True), np.str_("ab"), np.str_("")],
        "others": [collections.OrderedDict(a=1), collections.defaultdict(list, b=[2]), collections.Counter("aa")],
        "many": [str(number) for number in range(300)] * 2,
    }
    model = opened(state, protocol)
    assert model.nested() == state and not model and not model._contents.notes
    assert type(model.extras["numpy.0"]) is np.float32


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_arrays_that_are_no_tensors(protocol):
    words, ragged = np.array([["a", "bcd"], ["é", ""]]).T, np.array([np.ones(1), np.ones(2)], object)
    objects = np.array([[1, "a"], [None, 2.5]], object).T
    model = opened({"words": words, "objects": objects, "ragged": ragged, "dates": np.zeros(2, "M8[s]")}, protocol)
    assert model.extras["words"].tolist() == words.tolist() and model.extras["objects"].tolist() == objects.tolist()
    assert list(model) == ["ragged.0", "ragged.1"] and "placeholder" in repr(model.extras["dates"])


class Config(dict):
    pass


class Mode(enum.Enum):
    TRAIN = 1
    TEST = 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_unknown_classes_are_inert(protocol, tmp_path):
    class Calls:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    marker = tmp_path / "called"
    state = {
        "args": argparse.Namespace(mean=np.ones(3)),
        "call": Calls(os.mkdir, (str(marker),)),
        "eval": Calls(eval, (f"open({str(marker)!r}, 'w')", {"data": 1})),
        "config": Config(w=np.arange(2)),
        "modes": {Mode.TRAIN: 1, Mode.TEST: 2},
    }
    model = opened(state, protocol)
    assert not marker.exists() and list(model) == ["config.w"] and len(model.extras) == 5
    assert model.extras["args"].name == "argparse.Namespace"
    notes = " ".join(model._contents.notes)
    assert all(word in notes for word in ("argparse.Namespace", "mkdir", "builtins.eval", "Config", "1 array"))


def test_losses_are_warned_of():
    with pytest.warns(PaddleIOWarning, match="1 array"):
        opened(argparse.Namespace(w=np.ones(3)))
    with pytest.warns(PaddleIOWarning, match="3 bytes"):
        paddleio.open(pickle.dumps({"w": np.ones(3)}) + b"abc")


def test_names():
    w = np.ones(2)
    table = {"a": "linear_0.w_0", "tied": "linear_0.w_0", "gone": "x"}
    model = opened({"a": w, "tied": w, "StructuredToParameterName@@": table})
    assert list(model) == ["a", "tied"] and not model.extras and model.structured_names == {"linear_0.w_0": "a"}
    assert opened({"net": {"a": ("linear_0.w_0", w)}}).structured_names == {"linear_0.w_0": "net.a"}
    assert list(opened(("linear_0.w_0", w))) == list(opened(w)) == ["0"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_state_dict_stays_a_table_and_keeps_its_order(protocol):
    arrays = {f"w{number}": np.full((number % 5, 30), number, "i2") for number in range(3000)}
    state = {"first": 1, **arrays, "tied": arrays["w7"], "last": {"rate": 0.5}}
    model = opened(state, protocol)
    assert isinstance(model._contents.index, TableIndex) and list(model.nested()) == list(state)
    assert digests(paddleio.load(pickle.dumps(state, protocol))) == digests({**arrays, "tied": arrays["w7"]})
    assert model.extras == {"first": 1, "last.rate": 0.5}


@pytest.mark.parametrize("container", [dict, collections.OrderedDict])
@pytest.mark.parametrize("count", [1, 1001])  # the last item is set by itself
def test_a_plain_tensor_is_no_object_until_it_is_asked_for(monkeypatch, container, count):
    data = pickle.dumps(container((f"w{number}", np.full(2, number)) for number in range(count)))
    monkeypatch.setattr(StoredEntry, "__init__", None)
    assert paddleio.load(data)[f"w{count - 1}"].tolist() == [count - 1] * 2


class PaddleTensor(tuple):
    """A name and an array, pickled as `paddle.save` does outside a state dict."""

    def __reduce__(self):
        return tuple, (tuple(self),)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nested_tensors_are_no_objects_beside_one_that_is(monkeypatch, protocol):
    tensors = [PaddleTensor((f"p{size}", np.arange(size, dtype="f4"))) for size in range(2, 202)]
    state = {"net": dict(enumerate(tensors[:100])), "odd": np.eye(2, 3).T, "rate": 0.5, "rest": tensors[100:]}
    data, made, make = pickle.dumps(state, protocol), [], Entry.__init__
    monkeypatch.setattr(Entry, "__init__", lambda *arguments: made.append(1) or make(*arguments))
    loaded, names = paddleio.load(data), [f"{part}.{at}" for part in ("net", "rest") for at in range(100)]
    assert len(made) < 10 and list(loaded) == [*names[:100], "odd", *names[100:]]
    assert digests(loaded) == digests({"odd": state["odd"], **{n: t[1] for n, t in zip(names, tensors, strict=True)}})
    assert paddleio.open(data).structured_names == {t[0]: name for name, t in zip(names, tensors, strict=True)}
    assert list(paddleio.load(data, names=["rest.3", "odd", "net.0"], copy=False)) == ["rest.3", "odd", "net.0"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_label_beside_a_tensor_stays(protocol):
    """As in `list(layer.named_parameters())`, where `paddle.load` gives both."""
    model = paddleio.open(pickle.dumps([("weight", PaddleTensor(("linear_0.w_0", np.ones(3))))], protocol))
    assert (list(model), dict(model.extras)) == (["0.1"], {"0.0": "weight"})
    assert model.structured_names == {"linear_0.w_0": "0.1"}


def test_a_repeated_key_has_its_first_place_and_its_last_value():
    data = pickle.dumps({"one": np.zeros(1), "two": np.ones(1), "ten": np.full(1, 2)}).replace(b"ten", b"one")
    assert list(digests(paddleio.load(data)).items()) == list(digests(pickle.loads(data)).items())


def test_a_state_dict_that_holds_itself_is_refused():
    state = {"w": np.ones(2)}
    state["self"] = (state,)
    with pytest.raises(FormatError, match="hold themselves"):
        opened(state)


def test_a_tuple_that_an_array_was_made_of_is_still_a_value():
    data = pickle.dumps({"w": np.ones((2, 3))}, 3)
    slot = data[data.index(b"K\x02K\x03\x86q") + 6]
    assert paddleio.open(data[:-1] + b"X\1\0\0\0sh%cs." % slot).nested()["s"] == (2, 3)


def test_an_array_that_is_built_twice_has_its_last_state():
    plain, swapped = (pickle.dumps(np.arange(2, dtype=dtype), 3)[2:-1] for dtype in ("<i4", ">i8"))
    states = [data[data.index(b"(K\x01") :] for data in (swapped, plain, plain, swapped, swapped)]
    assert paddleio.load(b"\x80\3" + plain + b"".join(states) + b".")["0"].dtype == np.int64


def test_python_2_forms():
    data = b"\x80\x02}(U\x02\xe9tI5000000000\nU\x01o(cold\nStyle\no}bU\x01dccollections\nOrderedDict\n]](U\x01aK\x01ea\x85Ru."  # noqa: E501
    extras = paddleio.open(data).extras
    assert (extras["ét"], extras["o"].name, extras["d.a"]) == (5_000_000_000, "old.Style", 1)


def sliced(**changes):
    parts = {f"w@@.{number}": np.arange(2) + 2 * number for number in range(12)}
    return {**parts, "UnpackBigParamInfor@@": {"w": {"OriginShape": (4, 6), "slices": list(parts)} | changes}}


def test_slices():
    model = opened(sliced(), 2)
    assert list(model) == ["w"] and model["w"].tolist() == np.arange(24).reshape(4, 6).tolist()
    assert model.read("w", seek=3, shape=[4]).tolist() == [3, 4, 5, 6]


def doubled(make, times=60):
    value = 0
    for _ in range(times):
        value = make(value)
    return value


def holding_itself():
    value = []
    value.append(value)
    return value


BAD = {
    "missing slice": (pickle.dumps(sliced(slices=["w@@.0", "other"])), "slices.*missing"),
    "short slices": (pickle.dumps(sliced(OriginShape=(5, 6))), "do not make up"),
    "one name twice": (pickle.dumps({"a.b": np.ones(1), "a": {"b": np.ones(1)}}), "flatten to this one name"),
    "cycle": (pickle.dumps(holding_itself()), "levels of nesting"),
    "deep": (b"\x80\x04N" + b"\x85" * 50_000 + b".", "levels of nesting"),
    "marks": (b"\x80\x04" + b"(" * 50_000 + b".", "nested far deeper"),
    "doubling": (pickle.dumps(doubled(lambda value: [value, value])), "5,000,000 values"),
    "doubling key": (b"\x80\x04}N" + b"2\x86" * 60 + b"Ns.", "a key has more than"),
    "long names": (pickle.dumps({"k" * 60_000: [[0] * 100] * 100}), "too large"),
    "repeated array": (pickle.dumps([np.ones(50_000)] * 2000), "times the size"),
    "repeated call": (
        b"\x80\x02c__builtin__\nset\nq\x00](" + b"N" * 20_000 + b"e\x85q\x01" + b"h\x00h\x01R0" * 9000,
        "repeats its values",
    ),
    "wrong size": (pickle.dumps(np.ones(7), 3).replace(b"K\x07\x85", b"K\x08\x85"), "needs 64 bytes but has 56"),
    "huge length": (b"\x80\x04\x8e" + b"\xff" * 8, "cut short"),
    "memo slot": (b"\x80\x04j\xff\xff\xff\xff.", "damaged"),
}


@pytest.mark.parametrize("name", BAD)
def test_refused(name):
    data, message = BAD[name]
    with pytest.raises(FormatError, match=message):
        paddleio.open(data)


def test_info_file_is_told_what_it_is():
    with pytest.raises(FormatError, match="holds no weights"):
        paddleio.open(next((DATA / "paddle/v2_convnet").glob("*.info")))
