import json
import pickle

import numpy as np
import pytest
from cases import Case, digests

import paddleio
from paddleio import FormatError, TruncatedError

CASE = Case("paddle/v2_sharded_index")
TENSORS = {f"w{number}": np.full(size, number, np.uint8) for number, size in enumerate([400, 600, 2000, 1, 0])}


@pytest.fixture
def index(tmp_path):
    return CASE.copy_to(tmp_path) / CASE.paths[0].name


def edit(index, **changes):
    index.write_text(json.dumps({"weight_map": json.loads(index.read_text())["weight_map"] | changes}))


def first_shard(index):
    return next(index.parent.glob("*-00001-*"))


def test_folder():
    assert digests(paddleio.load(CASE.folder)) == CASE.tensors


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_index_saved_by_an_editor(index, encoding):
    index.write_text(json.dumps(json.loads(index.read_text()), indent=4), encoding, newline="\r\n")
    assert digests(paddleio.load(index)) == CASE.tensors


def test_missing_shard_is_named(index):
    shard = first_shard(index)
    shard.unlink()
    with pytest.raises(FileNotFoundError, match=shard.name):
        paddleio.open(index)


def test_index_without_its_folder(index):
    with pytest.raises(FileNotFoundError, match="give its path"):
        paddleio.open(index.read_bytes())


def test_cut_files(index):
    shard = first_shard(index)
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(TruncatedError, match=shard.name):
        paddleio.open(index)
    data = index.read_bytes().rstrip()
    for size in range(0, len(data), 5):
        index.write_bytes(data[:size])
        with pytest.raises(TruncatedError, match=index.name):
            paddleio.open(index.parent)


@pytest.mark.parametrize("name", ["../other.pdparams", "/other.pdparams", "a\\..\\..\\b", ""])
def test_paths_outside_are_refused(index, name):
    edit(index, w=name)
    with pytest.raises(FormatError, match="not a plain path inside"):
        paddleio.open(index)


def test_index_of_another_save(index):
    edit(index, other=first_shard(index).name)
    with pytest.raises(FormatError, match=r"tensor other.*does not hold it"):
        paddleio.open(index)


def test_tensors_that_the_index_omits(tmp_path):
    (tmp_path / "index").write_text(json.dumps({"weight_map": {"a": "1", "rate": "2"}}))
    (tmp_path / "1").write_bytes(pickle.dumps({"a": np.ones(1), "b": np.ones(1)}))
    (tmp_path / "2").write_bytes(pickle.dumps({"a": np.zeros(1), "rate": {"last": 3}}))
    np.testing.assert_equal(paddleio.open(tmp_path).nested(), {"a": [1], "b": [1], "rate": {"last": 3}})
    (tmp_path / "2").write_bytes(pickle.dumps({"b": np.zeros(1), "rate": 1}))
    with pytest.raises(FormatError, match="several shards hold it"):
        paddleio.open(tmp_path)


@pytest.mark.parametrize("suffix", ["pdparams", "safetensors"])
@pytest.mark.parametrize("size", [1000, "1KB", "1 KiB", "0.001mb"])
def test_writing(tmp_path, suffix, size):
    paddleio.save(tmp_path / f"m.{suffix}", TENSORS, max_shard_size=size, durable=False)
    shards = [f"m-0000{number}-of-00003.{suffix}" for number in (1, 1, 2, 3, 3)]
    expected = {"metadata": {"total_size": 3001}, "weight_map": dict(zip(TENSORS, shards, strict=True))}
    assert json.loads((tmp_path / f"m.{suffix}.index.json").read_text()) == expected
    np.testing.assert_equal(paddleio.load(tmp_path), TENSORS)


@pytest.mark.parametrize("suffix", ["pdparams", "safetensors"])
def test_writing_an_iterator(tmp_path, suffix):
    paddleio.save(tmp_path / f"m.{suffix}", iter(TENSORS.items()), max_shard_size=1000)
    assert len(list(tmp_path.iterdir())) == 4
    np.testing.assert_equal(paddleio.load(tmp_path), TENSORS)


def test_extras_and_names_are_kept(tmp_path):
    model = paddleio.open(*Case("paddle/v2_pdopt_protocol3").paths)
    paddleio.save(tmp_path / "adam.pdopt", model, max_shard_size=200, durable=False)
    copy = paddleio.open(tmp_path / "adam.pdopt.index.json")
    np.testing.assert_equal(copy.nested(), model.nested())
    assert copy.structured_names == model.structured_names


def test_one_shard_has_an_index_only_on_request(tmp_path):
    paddleio.save(tmp_path / "m.pdparams", TENSORS, max_shard_size="2GB")
    assert [path.name for path in tmp_path.iterdir()] == ["m.pdparams"]
    paddleio.save(tmp_path / "m.pdparams.index.json", TENSORS, format="pdparams")
    np.testing.assert_equal(paddleio.load(tmp_path / "m.pdparams.index.json"), TENSORS)
    (tmp_path / "m.pdparams").write_bytes(pickle.dumps(TENSORS))
    with pytest.raises(FormatError, match="several checkpoints"):
        paddleio.open(tmp_path)


@pytest.mark.parametrize("size", [0, -1, "big", "2XB", True])
def test_bad_sizes(tmp_path, size):
    with pytest.raises(ValueError, match="max_shard_size"):
        paddleio.save(tmp_path / "m.pdparams", TENSORS, max_shard_size=size)


def test_a_thousand_shards(tmp_path):
    tensors = {str(number): np.array(number) for number in range(1000)}
    paddleio.save(tmp_path / "m.pdparams", tensors, max_shard_size=8, durable=False)
    assert paddleio.load(tmp_path) == tensors
