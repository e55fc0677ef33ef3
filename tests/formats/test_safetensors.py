import json
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from cases import Case, digests

import paddleio
from paddleio import FormatError, TruncatedError, UnsupportedError
from paddleio._formats import safetensors as safetensors_file

NUMPY_TYPES = "bool int8 float64 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32".split()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def samples(dtypes=NUMPY_TYPES):
    return {dtype: np.arange(15).reshape(3, 5).astype(dtype) for dtype in dtypes} | {
        "scalar": np.array(2.5),
        "空": np.zeros((0, 3), np.float32),
    }


def file_of(header, payload=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return len(text).to_bytes(8, "little") + text + payload


def header_of(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def tensor(begin, end, shape=None, dtype="U8"):
    return {"dtype": dtype, "shape": [end - begin] if shape is None else shape, "data_offsets": [begin, end]}


def test_reads_what_paddle_wrote():
    case = Case("paddle/v3_safetensors")
    assert digests(paddleio.load(*case.paths)) == case.tensors


@pytest.mark.parametrize("mmap", [True, False])
def test_reads_what_the_library_wrote(path, mmap):
    safetensors.numpy.save_file(samples(), path)
    with paddleio.open(path, mmap=mmap) as model:
        assert digests(model) == digests(samples())


@pytest.mark.parametrize("give", [dict, lambda tensors: iter(tensors.items())], ids=["mapping", "iterator"])
def test_the_library_reads_ours_and_views_are_aligned(path, give):
    tensors = samples() | {"transposed": np.arange(6, dtype=">i4").reshape(2, 3).T}
    paddleio.save(path, give(tensors))
    assert digests(safetensors.numpy.load_file(path)) == digests(
        tensors | {"transposed": np.int32([[0, 3], [1, 4], [2, 5]])}
    )
    with paddleio.open(path) as model:
        assert all(array.flags.aligned and not array.flags.owndata for array in model.values())
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("give", [dict, lambda tensors: iter(tensors.items())], ids=["mapping", "iterator"])
@pytest.mark.parametrize(("count", "order"), [(4, ["half", "single"]), (3, ["single", "half"])])
def test_the_header_is_in_the_order_of_the_payloads(path, give, count, order):
    paddleio.save(path, give({"half": np.ones(count, "f2"), "single": np.ones(1, "f4")}))
    header = header_of(path)
    assert list(header) == sorted(header, key=lambda name: header[name]["data_offsets"]) == order


def test_types_beyond_numpys_keep_their_labels(path):
    labels = {"bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2", "complex64": "C64"}
    tensors = {dtype: np.arange(5).astype(dtype) for dtype in labels}
    paddleio.save(path, tensors)
    assert {name: found["dtype"] for name, found in safetensors.deserialize(path.read_bytes())} == labels
    assert digests(paddleio.load(path)) == digests(tensors)


def test_no_tensors(path):
    paddleio.save(path, {})
    assert safetensors.numpy.load_file(path) == paddleio.load(path) == {}


@pytest.mark.parametrize("odd_first", [False, True])
def test_an_iterator_is_written_in_bounded_memory(path, monkeypatch, odd_first):
    monkeypatch.setattr(safetensors_file, "_WORTH_THE_ROOM", 1 << 20)

    def tensors():
        yield "first", np.zeros(3 if odd_first else 4, np.uint8)
        yield from ((str(i), np.full(1 << 16, i, np.float32)) for i in range(64))

    paddleio.save(path, {})  # imports
    tracemalloc.start()
    paddleio.save(path, tensors(), durable=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert digests(safetensors.numpy.load_file(path)) == digests(dict(tensors()))
    with paddleio.open(path) as model:
        assert model["0"].flags.aligned


def test_uint16_is_bfloat16_only_in_paddlenlps_files(path):
    values = np.array([1.5, -2], ml_dtypes.bfloat16)
    bits = {"w": values.view(np.uint16)}
    safetensors.numpy.save_file(bits, path, {"format": "np"})
    assert digests(paddleio.load(path)) == digests({"w": values})
    assert digests(paddleio.load(path, raw_bits=True)) == digests(bits)
    with paddleio.open(path, raw_bits=True) as model:
        paddleio.save(path, model)
    assert digests(paddleio.load(path)) == digests(bits)
    safetensors.numpy.save_file(bits | {"b": values}, path, {"format": "np"})
    assert paddleio.load(path)["w"].dtype == np.uint16


WEIGHT_BITS = np.array([1.5, -2], ml_dtypes.bfloat16).view(np.uint16)


def test_the_values_tell_paddles_bfloat16_where_there_is_no_metadata():
    with pytest.warns(paddleio.PaddleIOWarning, match="read as bfloat16"):
        assert paddleio.load(safetensors.numpy.save({"w": WEIGHT_BITS}), dtype="float32")["w"].tolist() == [1.5, -2]
    with pytest.warns(paddleio.PaddleIOWarning, match="read as uint16"):
        assert paddleio.load(safetensors.numpy.save({"w": WEIGHT_BITS[:1]}))["w"].dtype == np.uint16
    for ids in ([1, 2, 50000], range(0, 1 << 16, 64), [0, 0], []):
        assert paddleio.load(safetensors.numpy.save({"w": np.uint16(ids)}))["w"].dtype == np.uint16
    assert paddleio.load(safetensors.numpy.save({"w": WEIGHT_BITS}), raw_bits=True)["w"].dtype == np.uint16


@pytest.mark.parametrize("length", range(1, 65, 7))
def test_our_own_uint16_comes_back_whatever_its_values(path, length):
    tensors = {"w" * length: WEIGHT_BITS}
    paddleio.save(path, tensors)
    assert digests(paddleio.load(path)) == digests(tensors)
    paddleio.convert(paddleio.dumps(WEIGHT_BITS), path)
    assert paddleio.load(path)["0"].dtype == np.uint16


@pytest.mark.parametrize(
    ("label", "options", "expected"),
    [
        ("pt", {"dtype": "float16"}, "pt"),
        ("flax", {}, "flax"),
        ("np", {"layout": "torch", "transpose": "w"}, "pt"),
        ("pt", {"layout": "paddle", "transpose": "w"}, "np"),
    ],
)
def test_the_format_label_follows_the_tensors(tmp_path, path, label, options, expected):
    safetensors.numpy.save_file({"w": np.ones((2, 2))}, tmp_path / "a", {"format": label, "step": "7"})
    paddleio.convert(tmp_path / "a", path, **options)
    assert header_of(path)["__metadata__"] == {"format": expected, "step": "7"}


def test_every_shard_has_the_label(tmp_path, path):
    safetensors.numpy.save_file({"a": np.ones(1), "b": np.ones(1)}, path, {"format": "pt"})
    paddleio.convert(path, tmp_path / "shards/m.safetensors", max_shard_size=8)
    paddleio.convert(tmp_path / "shards", tmp_path / "joined.safetensors")
    assert [header_of(each)["__metadata__"] for each in tmp_path.rglob("*.safetensors")] == [{"format": "pt"}] * 4


def test_paddles_own_files_get_the_label_that_paddlenlp_needs(path):
    paddleio.convert(Case("paddle/v2_convnet").folder, path)
    assert header_of(path)["__metadata__"] == {"format": "np"}
    paddleio.save(path, {"w": np.ones(1), "__metadata__": {"format": "pt"}})
    assert header_of(path)["__metadata__"] == {"format": "pt"}


def test_paddlenlps_bfloat16_stays_in_the_form_that_it_reads(tmp_path, path):
    safetensors.numpy.save_file({"w": WEIGHT_BITS}, tmp_path / "a", {"format": "np"})
    paddleio.convert(tmp_path / "a", path)
    assert header_of(path)["w"]["dtype"] == "U16" and paddleio.load(path)["w"].tolist() == [1.5, -2]
    paddleio.convert(tmp_path / "a", path, layout="torch")
    assert header_of(path)["w"]["dtype"] == "BF16"


def test_metadata_is_among_the_extras_and_never_lost_silently(path):
    safetensors.numpy.save_file({"w": np.ones(2)}, path, {"format": "pt", "author": "me"})
    with paddleio.open(path) as model:
        assert model.extras == {"__metadata__.author": "me"}
        with pytest.warns(paddleio.PaddleIOWarning, match=r"__metadata__\.author"):
            paddleio.save(path.with_suffix(".npz"), model)


def test_every_prefix_is_truncated():
    whole = safetensors.numpy.save(samples(["float32", "int8"]))
    for size in range(len(whole)):
        with pytest.raises(TruncatedError):
            paddleio.open(whole[:size])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (file_of({"a": tensor(0, 4), "b": tensor(2, 6)}, bytes(6)), "tensor b: its bytes overlap those of a"),
        (file_of({"a": tensor(0, 2), "b": tensor(4, 6)}, bytes(6)), "tensor b: 2 bytes before it"),
        (file_of({"a": tensor(0, 2)}, bytes(6)), "the last 4 bytes"),
        (file_of('{"a": %s, "a": %s}' % ((json.dumps(tensor(0, 2)),) * 2), bytes(2)), "lists a twice"),
        (file_of({"a": tensor(0, 2, [3])}, bytes(2)), "takes 3 bytes"),
        (file_of({"a": tensor(0, 2, [-1, -2])}, bytes(2)), "no array can have"),
        (file_of({"a": tensor(0, 1, [True])}, bytes(1)), "no array can have"),
        (file_of({"a": tensor(0, 0, [0, 2**63])}), "no array can have"),
        (file_of({"a": tensor(0, 1, [1] * 100)}, bytes(1)), "100 axes"),
        (file_of({"a": tensor(2, 0, [0])}, bytes(2)), "no range of bytes"),
        (file_of({"a": {"dtype": "U8"}}), "needs a dtype, a shape"),
        (file_of({"a": 1}), "needs a dtype, a shape"),
        (file_of({"__metadata__": {"epoch": 1}}), "only strings, unlike epoch"),
        (file_of('{"a":' + "[" * 100_000), "not valid JSON"),
        ((2**31).to_bytes(8, "little") + b'{"a"', "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_index_is_refused(data, message):
    with pytest.raises(FormatError, match=message):
        paddleio.open(data)


@pytest.mark.parametrize("style", [{}, {"indent": "\t", "sort_keys": True}, {"ensure_ascii": False}])
def test_any_spelling_of_a_header_is_read(style):
    header = {
        'é"\\': tensor(3, 5),
        "many axes": tensor(1, 3, [1] * 11 + [2]),
        "more fields": tensor(0, 1) | {"note": [{"a": "]}"}]},
        "__metadata__": {"dtype": "U8"},
    }
    with paddleio.open(file_of(json.dumps(header, **style), bytes(range(5)))) as model:
        found = {name: (array.ndim, array.ravel().tolist()) for name, array in model.items()}
        assert found == {'é"\\': (1, [3, 4]), "many axes": (12, [1, 2]), "more fields": (1, [0])}
        assert model.extras == {"__metadata__.dtype": "U8"}


def test_what_one_side_cannot_express_is_named(path):
    with pytest.raises(UnsupportedError, match=r"tensor a: .*F8_E8M0"):
        paddleio.open(file_of({"a": tensor(0, 1, dtype="F8_E8M0")}, bytes(1)))
    for name, dtype in (("z", complex), ("__metadata__", float), ("\ud800", float)):
        with pytest.raises(UnsupportedError):
            paddleio.save(path, {name: np.ones(1, dtype)})
    assert not list(path.parent.iterdir())


def test_metadata_survives_a_conversion(tmp_path):
    safetensors.numpy.save_file({"w": np.ones(2)}, tmp_path / "a.safetensors", {"step": "7"})
    paddleio.convert(tmp_path / "a.safetensors", tmp_path / "b.safetensors", dtype="float16")
    with safetensors.safe_open(tmp_path / "b.safetensors", "numpy") as file:
        assert file.metadata() == {"step": "7"}


def test_a_target_may_name_the_index(tmp_path):
    paddleio.convert(paddleio.dumps(np.ones(2)), tmp_path / "m.safetensors.index.json")
    assert safetensors.numpy.load_file(tmp_path / "m-00001-of-00001.safetensors")["0"].tolist() == [1, 1]


def test_a_fold_is_not_silently_ignored():
    with pytest.raises(paddleio.FormatError, match="leave the option out"):
        paddleio.open(safetensors.numpy.save({"w": np.ones(2)}), quantization_fold=4)
