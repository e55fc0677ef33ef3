"""paddle-mobile's 8-bit weights, against its converter's files and the same arithmetic in NumPy."""

import struct

import numpy as np
import pytest
from cases import Case, cases, digests

import paddleio
from paddleio import FormatError, TruncatedError, UnsupportedError
from paddleio._bytes.storage import MemoryStorage
from paddleio._formats.inference.quant8 import payload as quant8

CASES = cases("mobile")
EDGE = Case("mobile/edge_combined_fold7")
each_case = pytest.mark.parametrize("case", CASES, ids=repr)


def reference(values, fold):
    """The record of an array, and the values that it decodes to."""
    flat = values.ravel()
    step = max(flat.size // min(fold, max(flat.size // 2, 1)), 1)
    record, decoded = paddleio.dumps(values)[: -values.nbytes or None], [flat[:0]]
    for chunk in (flat[first : first + step] for first in range(0, flat.size, step)):
        low, high = chunk[chunk.argmin()], max(chunk.max(), np.finfo("f4").tiny)
        with np.errstate(invalid="ignore"):
            levels = np.nan_to_num((chunk - low) / (high - low) * np.float32(255))
        codes = np.floor(levels.astype("f8") + 0.5).astype("u1")
        record += struct.pack("<ff", low, high) + codes.tobytes()
        decoded.append(codes.astype("f4") * ((high - low) / np.float32(255)) + low)
    return record, np.concatenate(decoded).reshape(values.shape)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, "f4")


@each_case
def test_values_are_those_of_the_loader(case, simd_level):
    assert digests(paddleio.open(*case.paths, **case.options)) == case.tensors
    assert digests(paddleio.load(*case.paths, **case.options)) == case.tensors


@each_case
def test_auto_finds_the_fold_with_and_without_a_program(case, tmp_path):
    assert digests(paddleio.load(*case.paths, quantization_fold="auto")) == case.tensors
    if len(case.paths) == 2:
        loaded = paddleio.load(case.paths[1].read_bytes(), quantization_fold="auto")
        assert list(digests(loaded).values()) == [case.tensors[name] for name in sorted(case.tensors)]
    else:
        (case.copy_to(tmp_path) / "__model__").unlink()
        assert digests(paddleio.load(tmp_path, quantization_fold="auto")) == case.tensors


@each_case
def test_a_missing_or_wrong_fold_is_told_one_that_works(case):
    for options in ({}, {"quantization_fold": 2}):
        with pytest.raises(FormatError, match="8-bit weights: open it with quantization_fold=") as caught:
            paddleio.open(*case.paths, **options)
        fold = int(str(caught.value).rpartition("=")[2])
        assert digests(paddleio.load(*case.paths, quantization_fold=fold)) == case.tensors


def test_ordinary_weights():
    case = Case("paddle/v1_convnet_combined")
    assert digests(paddleio.load(*case.paths, quantization_fold="auto")) == case.tensors
    with pytest.raises(FormatError, match="leave out quantization_fold"):
        paddleio.open(*case.paths, quantization_fold=1)


def test_content_settles_folds_that_give_the_same_size():
    for fold, other in ((3, 4), (4, 3)):
        record, decoded = reference(normal(1000), fold)
        assert paddleio.load(record, quantization_fold="auto")["0"].tobytes() == decoded.tobytes()
        with pytest.raises(FormatError, match=f"quantization_fold={fold}"):
            paddleio.open(record, quantization_fold=other)
    record, decoded = reference(normal(16), 5)
    assert len(record) == len(paddleio.dumps(decoded))
    for data in (record, paddleio.dumps(decoded)):
        assert paddleio.load(data, quantization_fold="auto")["0"].tobytes() == decoded.tobytes()


@pytest.mark.parametrize("fold", [7, "auto"])
def test_a_cut_file_is_refused(fold):
    program, params = (path.read_bytes() for path in EDGE.paths)
    for size in [*range(80), *range(80, len(params), 97), *range(len(params) - 40, len(params))]:
        with pytest.raises(TruncatedError):
            paddleio.open(program, params[:size], quantization_fold=fold)


def test_an_integer_record_has_no_8_bit_form():
    with pytest.raises(FormatError, match="values are lost"):
        paddleio.open(paddleio.dumps(np.arange(8, dtype="i4"))[:-16], quantization_fold=1)


@pytest.mark.parametrize("fold", [0, -1, True, 1.5, "4"])
def test_a_fold_is_a_positive_whole_number(fold, tmp_path):
    with pytest.raises(ValueError, match="positive whole number"):
        paddleio.open(*EDGE.paths, quantization_fold=fold)
    with pytest.raises(ValueError, match="positive whole number"):
        paddleio.save(tmp_path / "params", {"w": normal(4)}, quantize_fold=fold)


def test_options_that_cannot_apply(tmp_path):
    with pytest.raises(ValueError, match="always decoded"):
        paddleio.open(*EDGE.paths, **EDGE.options, dequantize=False)
    with pytest.raises(ValueError, match="align does not apply"):
        paddleio.save(tmp_path / "params", {"w": normal(4)}, quantize_fold=1, align=64)


@pytest.mark.parametrize("fold", [1, 3, 1000, 10**6])
def test_windows_from_every_kind_of_source(fold, tmp_path, threads, monkeypatch):
    paddleio.save(tmp_path / "w", {"0": normal(1_300_001)}, quantize_fold=fold, durable=False)
    data = (tmp_path / "w").read_bytes()
    payload = data[20 + data[16] :]
    step = quant8.step_of(1_300_001, fold)
    padded = np.frombuffer(payload + bytes(-len(payload) % (step + 8)), "u1").reshape(-1, step + 8)
    low, high = padded[:, :8].copy().view("f4").T[:, :, None]
    expected = (padded[:, 8:].astype("f4") * ((high - low) / np.float32(255)) + low).ravel()[:1_300_001]
    for source, lends in ((tmp_path / "w", True), (data, True), (data, False)):
        model = paddleio.open(source, quantization_fold=fold)
        if not lends:
            monkeypatch.setattr(MemoryStorage, "lend", lambda self: None)
        for first, end in ((0, expected.size), (1, 2), (433_332, 433_400), (77, 1_200_000), (1_300_000, 1_300_001)):
            assert model.read("0", seek=first, shape=[end - first]).tobytes() == expected[first:end].tobytes()


@pytest.mark.parametrize("case", [case for case in CASES if "conv" in case.name], ids=repr)
def test_the_original_weights_give_the_converters_files(case, simd_level, tmp_path):
    # Lite 2.7.1 left the weights of the same network as they were.
    original = paddleio.load(*Case("lite/conv_x86_v2_7_meta1").paths)
    combined, fold = len(case.paths) == 2, case.options["quantization_fold"]
    paddleio.save(tmp_path / "params" if combined else tmp_path, original, quantize_fold=fold, durable=False)
    for name in ["params"] if combined else case.tensors:
        assert (tmp_path / name).read_bytes() == (case.folder / name).read_bytes()


@each_case
def test_saving_with_the_same_fold_gives_the_converters_files(case, tmp_path):
    combined = len(case.paths) == 2
    with paddleio.open(*case.paths, **case.options) as model:
        fold = case.options["quantization_fold"]
        paddleio.save(tmp_path / "params" if combined else tmp_path, model, quantize_fold=fold, durable=False)
    for name in ["params"] if combined else case.tensors:
        assert (tmp_path / name).read_bytes() == (case.folder / name).read_bytes()


@pytest.mark.parametrize("buffer", [37, 1 << 20])
@pytest.mark.parametrize("fold", [1, 4, 7, 1000])
def test_written_bytes(fold, buffer, simd_level, tmp_path, monkeypatch):
    monkeypatch.setattr(quant8, "_WRITE_ELEMENTS", buffer)
    tensors = {
        "transposed": normal(37, 29).T,
        "halves": np.array([0, 255, 0.49999997, *np.arange(0.5, 254)], "f4"),
        "zeros": np.array([1, 2, 0, -0.0] * 20 + [3, -0.0, 0] * 20, "f4"),
        "negative": -abs(normal(77)),
        "constant": np.full(40, 2.5, "f4"),
        "subnormal": normal(50) * np.float32(1e-39),
        "scalar": np.array(-3, "f4"),
        "empty": normal(0, 3),
    }
    expected = [reference(tensors[name], fold) for name in sorted(tensors)]
    for given in (tensors, iter(tensors.items())):
        paddleio.save(tmp_path / "params", given, quantize_fold=fold, durable=False)
        assert (tmp_path / "params").read_bytes() == b"".join(record for record, _ in expected)
    loaded = paddleio.load(tmp_path / "params", quantization_fold=fold)
    assert [array.tobytes() for array in loaded.values()] == [decoded.tobytes() for _, decoded in expected]


@pytest.mark.parametrize("buffer", [1, 1 << 20])
@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (np.arange(4), "this is int64"),
        (np.zeros(4, "f2"), "dtype='float32'"),
        (np.array([1, np.nan], "f4"), "NaN or infinity"),
        (np.array([-3e38, 3e38], "f4"), "span more than"),
        (paddleio.DenseTensor(normal(4), [[0, 4]]), "LoD"),
        (paddleio.SelectedRows([1], 3, normal(1, 2)), "row indices"),
    ],
)
def test_what_the_converter_would_destroy_is_refused(tensor, message, buffer, tmp_path, monkeypatch):
    monkeypatch.setattr(quant8, "_WRITE_ELEMENTS", buffer)
    with pytest.raises(UnsupportedError, match=message):
        paddleio.save(tmp_path / "params", {"w": tensor}, quantize_fold=1)
    assert not list(tmp_path.iterdir())
