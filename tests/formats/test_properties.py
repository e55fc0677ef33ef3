"""What holds for every format: a writer gives back what it was given, and a cut file is refused."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from cases import Case, digests
from hypothesis import given, settings
from hypothesis import strategies as st
from lite_builder import lite_file
from program_desc import ProgramDesc

import paddleio
from paddleio import DenseTensor, SelectedRows, TruncatedError, VarType, cuv

COMMON = "bool int8 int16 int32 int64 uint8 float16 bfloat16 float32 float64 complex64".split()
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
UNSIGNED = ["uint16", "uint32", "uint64"]
EVERY_TYPE = [*COMMON, *FLOAT8, *UNSIGNED, "complex128"]
ANY_NAMES = st.text(max_size=12).filter(lambda name: name != "__metadata__")
ZIP_NAMES = st.text(st.characters(codec="utf-8", exclude_characters="/\\").filter(str.isprintable), max_size=12)
FILE_NAMES = st.from_regex(r"w[a-z0-9_.@ é中-]{0,8}[a-z0-9]", fullmatch=True)
few = settings(max_examples=30)


@st.composite
def arrays(draw, dtypes, least_axes=0):
    """Random bits, so NaN payloads and subnormals too, in any order of axes and any direction."""
    dtype = VarType.from_dtype(draw(st.sampled_from(dtypes))).dtype
    shape = draw(st.lists(st.integers(0, 5), min_size=least_axes, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    bits = rng.integers(0, 2 if dtype.kind == "b" else 256, int(np.prod(shape)) * dtype.itemsize, np.uint8)
    array = bits.view(dtype).reshape(shape).transpose(draw(st.permutations(range(len(shape)))))
    return array[::-1] if shape and draw(st.booleans()) else array


def mappings(names, dtypes):
    return st.dictionaries(names, arrays(dtypes), min_size=1, max_size=5)


def read_back(name, tensors, **options):
    """Through the views and through `load`, which must agree."""
    with tempfile.TemporaryDirectory() as folder:
        paddleio.save(os.path.join(folder, name), tensors, durable=False, **options)
        path = os.path.join(folder, name)
        with paddleio.open(path) as model:
            found = digests(model)
        assert digests(paddleio.load(path)) == found
    return found


@pytest.mark.parametrize(
    ("name", "names", "dtypes", "options"),
    [
        ("w.safetensors", ANY_NAMES, COMMON + FLOAT8 + UNSIGNED, {}),
        ("w.safetensors.index.json", ANY_NAMES, COMMON + FLOAT8 + UNSIGNED, {"max_shard_size": 64}),
        ("w.pdparams", ANY_NAMES, [*COMMON, "complex128"], {}),
        ("w.pdparams.index.json", ANY_NAMES, [*COMMON, "complex128"], {"max_shard_size": 64}),
        ("w.npz", ZIP_NAMES, EVERY_TYPE, {}),
        ("folder/", FILE_NAMES, EVERY_TYPE, {}),
    ],
    ids=["safetensors", "safetensors shards", "pickle", "pickle shards", "npz", "separate"],
)
@few
@given(data=st.data(), streamed=st.booleans())
def test_named_formats(name, names, dtypes, options, data, streamed):
    tensors = data.draw(mappings(names, dtypes))
    assert read_back(name, iter(tensors.items()) if streamed else tensors, **options) == digests(tensors)


@few
@given(mappings(ANY_NAMES, EVERY_TYPE), st.sampled_from([None, 2, 64, 4096]), st.booleans())
def test_a_combined_file_keeps_the_order_of_the_names(tensors, align, streamed):
    found = read_back("w.pdiparams", iter(tensors.items()) if streamed else tensors, align=align)
    assert found == digests({str(number): tensors[name] for number, name in enumerate(sorted(tensors))})


@few
@given(arrays(EVERY_TYPE, least_axes=1), st.data())
def test_records_keep_lod_and_rows(array, data):
    cuts = data.draw(st.lists(st.integers(0, len(array)), max_size=4))
    lod = ((0, *sorted(cuts), len(array)),)
    dense = paddleio.loads(paddleio.dumps(DenseTensor(array, lod)))
    rows = data.draw(st.lists(st.integers(0, 2**40), min_size=len(array), max_size=len(array)))
    table = paddleio.loads(paddleio.dumps(SelectedRows(rows, 2**41, array)))
    assert (dense.lod, table.rows.tolist(), table.height) == (lod, rows, 2**41)
    assert digests({"dense": dense.data, "rows": table.value}) == digests({"dense": array, "rows": array})


@few
@given(st.lists(st.lists(st.floats(-1e6, 1e6, width=32), max_size=70), min_size=1, max_size=3), st.integers(1, 40))
def test_8_bit_weights_are_within_half_a_step(lists, fold):
    tensors = {str(number): np.array(values, "f4") for number, values in enumerate(lists)}
    with tempfile.TemporaryDirectory() as folder:
        paddleio.save(path := Path(folder, "params"), tensors, quantize_fold=fold, durable=False)
        found = paddleio.load(path, quantization_fold=fold)
    assert list(found) == list(tensors)
    for name, array in tensors.items():
        # The converter's upper bound is never below zero, and decoding rounds twice in float32.
        high, low = array.max(initial=0), array.min(initial=0)
        np.testing.assert_allclose(found[name], array, rtol=0, atol=(high - low) * (1 / 510 + 2**-21) + 2**-126)


@few
@given(st.lists(arrays(["int8", "uint8", "int32", "uint32", "int64", "float32", "float64"], 1), max_size=4), st.data())
def test_cuv_archives(given_arrays, data):
    text = data.draw(st.booleans())
    values = [np.nan_to_num(array) if text else array for array in given_arrays]
    orders = [data.draw(st.sampled_from("CF")) for _ in values]
    with tempfile.TemporaryDirectory() as folder:
        cuv.save(path := Path(folder, "archive"), values, order=orders, text=text)
        found = cuv.load(path, [array.dtype for array in values], order=orders)
    assert digests(dict(enumerate(found))) == digests(dict(enumerate(values)))


def assert_prefixes_are_cut(data, read, skipped=()):
    read(data)
    for size in set(range(len(data))).difference(skipped):
        with pytest.raises(TruncatedError):
            read(data[:size])


@pytest.mark.parametrize("name", ["w.pdparams", "w.safetensors", "w.npz"])
def test_every_prefix_of_our_own_files(name, tmp_path):
    paddleio.save(tmp_path / name, {"a": np.ones((2, 3), "f4"), "é": np.arange(40), "empty": np.ones(0)}, durable=False)
    assert_prefixes_are_cut((tmp_path / name).read_bytes(), paddleio.open)


def test_every_prefix_of_a_lite_file():
    blocks = [[{0: "feed", 2: [{0: "Out", 1: ["x"]}]}]]
    assert_prefixes_are_cut(lite_file(blocks, [("w", VarType.FP32, [3], np.ones(3, "f4"))]), paddleio.open)


@pytest.mark.parametrize("fold", [None, 1, 3])
def test_every_prefix_of_a_lone_combined_file_but_those_between_records(fold, tmp_path):
    paddleio.save(tmp_path / "w", dict.fromkeys("abc", np.arange(20, dtype="f4")), quantize_fold=fold, durable=False)
    data = (tmp_path / "w").read_bytes()
    between = (len(data) // 3, len(data) // 3 * 2)
    assert_prefixes_are_cut(data, lambda part: paddleio.open(part, quantization_fold=fold), between)
    assert [len(paddleio.open(data[:size], quantization_fold=fold)) for size in between] == [1, 2]


def test_every_prefix_of_a_protobuf_program_but_those_between_top_level_fields():
    program, weights = (path.read_bytes() for path in Case("paddle/v2_vocab").paths)
    message, between = ProgramDesc.FromString(program), []
    for field in ("op_version_map", "version"):
        message.ClearField(field)
        between.append(message.ByteSize())
    assert_prefixes_are_cut(program, lambda part: paddleio.open(part, weights), between)


def test_every_prefix_of_a_json_program():
    folder = Case("paddle/v3_separate_params").folder
    assert_prefixes_are_cut((folder / "__model__.json").read_bytes().rstrip(), lambda part: paddleio.open(part, folder))
