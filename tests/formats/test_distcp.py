import pickle
import random
import sys
import types

import ml_dtypes
import numpy as np
import pytest
from cases import Case, cases, digests

import paddleio
from paddleio import FormatError, TruncatedError
from paddleio._tensor import merged

CASES = cases("paddle", "distcp")
WHOLE = np.arange(4 * 6 * 5, dtype=np.float32).reshape(4, 6, 5)
MODULE = "paddle.distributed.checkpoint.metadata"
Metadata, Piece, Place = CLASSES = [
    type(name, (), {"__module__": MODULE, "__init__": lambda self, **fields: vars(self).update(fields)})
    for name in ("Metadata", "LocalTensorMetadata", "LocalTensorIndex")
]


def piece(offset, shape, flat=None, **fields):
    values = WHOLE[tuple(slice(low, low + size) for low, size in zip(offset, shape, strict=True))]
    fields |= {"global_offset": offset, "local_shape": shape, "is_flattened": bool(flat), "flattened_range": flat}
    return values.ravel()[slice(*flat)] if flat else values, fields


def write(folder, pieces, save=0, suffix="distcp"):
    """A checkpoint of the tensor "w", with one piece for each rank."""
    places = {}
    for rank, (values, fields) in enumerate(pieces):
        name = places[Place(tensor_key="w", **fields)] = f"{rank}_{save}.{suffix}"
        if suffix == "distcp":
            (folder / name).write_bytes(pickle.dumps({"w": values}))
        else:
            paddleio.save(folder / name, {"w": values}, durable=False)
    metadata = Metadata(state_dict_metadata={"w": [Piece(**fields) for _, fields in pieces]}, storage_metadata=places)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("paddle", MODULE):
            patch.setitem(sys.modules, name, types.SimpleNamespace(**{each.__name__: each for each in CLASSES}))
        (folder / f"{save}.metadata").write_bytes(pickle.dumps(metadata))
    return folder


@pytest.mark.parametrize("case", CASES, ids=str)
def test_real_checkpoints(case):
    assert digests(paddleio.load(case.folder)) == digests(paddleio.open(case.folder / "0.metadata")) == case.tensors


def test_nesting():
    assert list(paddleio.open(CASES[-1].folder).nested()["opt"]) == ["step"]


TILINGS = {
    "rows": [piece((3, 0, 0), (1, 6, 5)), piece((0, 0, 0), (3, 6, 5)), piece((4, 0, 0), (0, 6, 5))],
    "uneven": [piece((0, 0, 0), (4, 6, 2)), piece((0, 0, 2), (4, 1, 3)), piece((0, 1, 2), (4, 5, 3))],
    "replicas": [piece((0, 0, 0), (4, 3, 5)), piece((0, 3, 0), (4, 3, 5))] * 2,
    "flattened": [piece((0, at, 0), (4, 3, 5), flat) for at in (0, 3) for flat in ((0, 7), (7, 53), (53, 60))],
}


@pytest.mark.parametrize("suffix", ["distcp", "safetensors"])
@pytest.mark.parametrize("tiling", TILINGS)
def test_merging(tmp_path, tiling, suffix, monkeypatch):
    monkeypatch.setattr(merged, "PIECE_BYTES", 32)
    model, chance = paddleio.open(write(tmp_path, TILINGS[tiling], suffix=suffix)), random.Random(0)
    assert np.array_equal(model["w"], WHOLE) and np.array_equal(paddleio.load(tmp_path, dtype="float16")["w"], WHOLE)
    for _ in range(30):
        first, end = sorted(chance.choices(range(WHOLE.size + 1), k=2))
        assert model.read("w", seek=first, shape=[end - first]).tolist() == list(range(first, end))


BAD = {
    "leave a gap": [piece((0, 0, 0), (1, 6, 5)), piece((2, 0, 0), (2, 6, 5))],
    "hold 90 elements": [piece((0, 0, 0), (3, 6, 5), global_shape=(4, 6, 5))],
    "pieces overlap:": [piece((0, 0, 0), (3, 6, 5)), piece((2, 0, 0), (2, 6, 5))],
    "overlap, and leave a gap": [piece((0, 0, 0), (2, 6, 5)), piece((1, 0, 0), (1, 6, 5)), piece((3, 0, 0), (1, 6, 5))],
    "reaches outside": [piece((0, 0, 0), (4, 6, 5), global_shape=(6, 4, 5))],
    r"not \[5, 6, 5\]": [piece((0, 0, 0), (5, 6, 5))],
    "about its dtype": [piece((0, 0, 0), (2, 6, 5)), (np.ones((2, 6, 5)), piece((2, 0, 0), (2, 6, 5))[1])],
}


@pytest.mark.parametrize("message", BAD)
def test_refused(tmp_path, message):
    with pytest.raises(FormatError, match=f"tensor w.*{message}"):
        paddleio.open(write(tmp_path, BAD[message]))


def test_metadata_restores_float8(tmp_path):
    bits = np.array([1.5, -2], ml_dtypes.float8_e4m3fn).view(np.int8)
    write(tmp_path, [(bits, {"global_offset": (0,), "local_shape": (2,), "dtype": "float8_e4m3fn"})])
    assert paddleio.load(tmp_path)["w"].astype(float).tolist() == [1.5, -2]


def test_the_highest_id_is_read(tmp_path):
    for save in (9, 10):
        write(tmp_path, [(np.array(save), {"global_offset": (), "local_shape": ()})], save)
    assert paddleio.load(tmp_path)["w"] == 10 and paddleio.load(tmp_path / "9.metadata")["w"] == 9


def test_missing_files(tmp_path):
    write(tmp_path, TILINGS["replicas"])
    (tmp_path / "0_0.distcp").unlink()
    assert np.array_equal(paddleio.load(tmp_path)["w"], WHOLE)
    for name, message in (("2_0.distcp", r"lacks 0_0\.distcp"), ("0.metadata", r"not the \.metadata")):
        (tmp_path / name).unlink()
        with pytest.raises(FileNotFoundError, match=message):
            paddleio.open(tmp_path)


def test_paths_outside_are_refused(tmp_path):
    path = CASES[0].copy_to(tmp_path) / "0.metadata"
    path.write_bytes(path.read_bytes().replace(b"0_0.distcp", b"../.distcp"))
    with pytest.raises(FormatError, match="not a plain path inside"):
        paddleio.open(tmp_path)


@pytest.mark.parametrize("name", ["0.metadata", "1_0.distcp"])
def test_cut_files(tmp_path, name):
    path = CASES[-1].copy_to(tmp_path) / name
    data = path.read_bytes()
    for size in (1, 2, *range(0, len(data), 29)):
        path.write_bytes(data[:size])
        with pytest.raises(TruncatedError, match=name):
            paddleio.open(tmp_path)


def test_the_metadata_that_paddle_leaves_on_loading_is_no_checkpoint(tmp_path):
    paddleio.save(tmp_path / "model.safetensors", {"w": np.ones(2)})
    metadata = next(Case("paddle/v3_distcp_2rank").folder.glob("*.metadata"))
    (tmp_path / "flex-ckpt.auto_generated.metadata").write_bytes(metadata.read_bytes())
    assert list(paddleio.load(tmp_path)) == ["w"]
