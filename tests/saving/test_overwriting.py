"""What was saved is what opens; and no save costs the only copy of anything, or a stranger's file."""

import argparse
import gzip
import json
import os
import pickle
import shutil
import warnings
import zipfile
from pathlib import Path

import dask
import fsspec
import numpy as np
import pytest
from cases import Case, digests

import paddleio
from paddleio import FormatError, UnsupportedError, convert, load, save

CONVNET, JSON, SEPARATE = (Case(f"paddle/{name}") for name in ("v2_convnet", "v3_convnet", "v1_convnet_separate"))
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links")


def tensors(value, count=4):
    return {f"w{i}": np.full(4, value, "f4") for i in range(count)}


def files_in(root):
    system, path = fsspec.url_to_fs(str(root))
    return {name.removeprefix(path + "/"): system.cat_file(name) for name in system.find(path)}


def refused(root, error, message, call, *arguments, **options):
    before = files_in(root)
    with pytest.raises(error, match=message):
        call(*arguments, **options)
    assert files_in(root) == before


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["local", "url"])
def root(request, tmp_path):
    yield str(tmp_path) if request.param == "local" else "memory://overwriting"
    fsspec.filesystem("memory").store.clear()


# --- What was saved is what opens ---

FORMS = {"whole": (dict, None), "two": (dict, 32), "four": (dict, 16), "uncounted": (iter, 16)}


@pytest.mark.parametrize("second", FORMS)
@pytest.mark.parametrize("first", FORMS)
def test_a_checkpoint_is_replaced_whatever_its_shards(root, first, second):
    for folder, form, value in (("a", first, 1), ("a", second, 2), ("fresh", second, 2)):
        container, size = FORMS[form]
        save(f"{root}/{folder}/m.safetensors", container(tensors(value).items()), max_shard_size=size, durable=False)
    assert files_in(f"{root}/a") == files_in(f"{root}/fresh")
    for source in (f"{root}/a/", f"{root}/a/m.safetensors"):
        np.testing.assert_equal(load(source), tensors(2))


def test_only_the_shards_of_the_old_index_go(tmp_path):
    for name in ("m-00100.pdparams", "best.pdparams"):
        save(name, tensors(1))
    (tmp_path / "m.pdparams.index.json").write_text(json.dumps({"weight_map": {"w0": "best.pdparams"}}))
    save("m.pdparams", tensors(2))
    assert sorted(os.listdir()) == ["best.pdparams", "m-00100.pdparams", "m.pdparams"]
    save("m-00001.pdparams", tensors(3))
    refused(".", FileExistsError, "unrelated", save, "m.pdparams", iter(tensors(4).items()), max_shard_size=16)


@pytest.mark.parametrize("old", ["w9", "sub/w9", "run/m.pdiparams"])
def test_a_smaller_save_into_a_folder(root, old):
    save(f"{root}/", {**tensors(1), old: np.ones(1)})
    refused(root, FileExistsError, "would be read with the new", save, f"{root}/", tensors(2))


@pytest.mark.parametrize("inner", ["", "unpacked/"])
@pytest.mark.parametrize("case", [CONVNET, JSON], ids=repr)
def test_tensors_do_not_hide_behind_a_model(root, case, inner):
    convert(case.folder, f"{root}/{inner}m.pdiparams")
    refused(root, FileExistsError, "place", save, f"{root}/", load(case.folder))
    refused(root, FileExistsError, "place", convert, Case("paddle/v2_sharded_index").folder, f"{root}/")


@pytest.mark.parametrize("target", ["", "m.pdiparams", "m.params"])
def test_new_weights_must_fit_the_program_that_is_there(root, target):
    convert(SEPARATE.folder, path := f"{root}/{target}")
    weights = {name: np.full_like(array, 7) for name, array in load(path).items()}
    first = min(weights)
    for wrong in ({f"net.{name}": weights[name] for name in weights}, weights | {first: np.ones(99, "f4")}):
        refused(root, FileExistsError, "would be (taken for the program|read with)", save, path, wrong)
    refused(root, FileExistsError, "another dtype", save, path, weights, dtype="float16")
    save(path, weights)
    np.testing.assert_equal(load(f"{root}/"), weights)


def test_weights_of_any_name_must_fit_their_program(tmp_path):
    shutil.copy(CONVNET.paths[0], "net.pdmodel")
    shutil.copy(CONVNET.paths[1], "weights")
    refused(".", FileExistsError, r"net\.pdmodel", save, "weights", tensors(1))


@pytest.mark.parametrize("target", ["", "__model__", "m.pdmodel"])
@pytest.mark.parametrize("new", [SEPARATE, Case("paddle/v2_no_params")], ids=repr)
def test_nothing_stays_of_a_replaced_model(root, new, target):
    convert(CONVNET.folder, f"{root}/a/{target}", durable=False)
    for folder in ("a", "fresh"):
        convert(new.folder, f"{root}/{folder}/{target}", durable=False)
    assert files_in(f"{root}/a") == files_in(f"{root}/fresh")


def test_combined_weights_replace_separate_ones():
    convert(SEPARATE.folder, "m/")
    convert(CONVNET.folder, "m/__model__")
    assert sorted(os.listdir("m")) == ["__model__", "__params__", "__params__.info"]


def test_both_forms_of_a_program_share_only_the_same_weights():
    JSON.copy_to("m")
    convert("m", "m/inference.pdmodel")
    assert digests(load("m/inference.json")) == digests(load("m/inference.pdmodel")) == JSON.tensors
    refused(".", FileExistsError, r"inference\.json", convert, SEPARATE.folder, "m/inference.pdmodel")


def test_external_data_goes_with_its_onnx_file_and_no_other(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("paddleio._onnx.exporting.MAX_FILE_BYTES", 0)
        patch.setattr("paddleio._onnx.messages.INLINE_BYTES", 100)
        convert(CONVNET.folder, "m.onnx")
        os.rename("m.onnx", "renamed.onnx")
        refused(".", FileExistsError, "unrelated", convert, SEPARATE.folder, "m.onnx")
    os.rename("renamed.onnx", "m.onnx")
    convert(SEPARATE.folder, "m.onnx")
    assert os.listdir() == ["m.onnx"]


def test_dask_replaces_a_checkpoint_too(root):
    save(f"{root}/m.safetensors", tensors(1))
    with dask.config.set(scheduler="sync"):
        paddleio.dask.convert(JSON.folder, f"{root}/m.safetensors", max_shard_size=2000)
    assert digests(load(f"{root}/")) == JSON.tensors and not any(".paddleio" in name for name in files_in(root))


def test_a_model_at_the_root_of_a_url():
    convert(JSON.folder, "memory://m.json")
    try:
        assert digests(load("memory://m.json")) == JSON.tensors and not os.listdir()
    finally:
        fsspec.filesystem("memory").store.clear()


# --- The only copy ---


@pytest.mark.parametrize("target", ["inference.pdiparams", "inference.pdmodel", ""])
@pytest.mark.parametrize(
    "options",
    [
        {"exclude": "linear*"},
        {"names": "training"},
        {"layout": "torch"},
        {"rename": {"linear_0.w_0": "w"}},
        {"optimize": True},
        {"outputs": "linear_0.tmp_1"},
        {"quantize_fold": 1},
        {"format": "safetensors"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_model_is_not_broken_in_place(options, target):
    CONVNET.copy_to("m")
    refused(".", (FileExistsError, UnsupportedError, ValueError), None, convert, "m", f"m/{target}", **options)


@pytest.mark.parametrize("spelling", ["c.pdparams", "./sub/../c.pdparams", "c.pdparams.index.json"])
def test_tensors_are_not_dropped_in_place(root, spelling):
    os.mkdir("sub")
    save(f"{root}/c.pdparams", tensors(1))
    target = f"{root}/{spelling if '://' not in root else spelling.removeprefix('./sub/../')}"
    refused(root, UnsupportedError, "would lose the tensors", convert, f"{root}/c.pdparams", target, include="w0")


@pytest.mark.parametrize("form", ["memory:///spelt/c.pdparams", "simplecache::memory://spelt/c.pdparams"])
def test_the_source_is_known_by_any_url(form):
    save(plain := "memory://spelt/c.pdparams", tensors(1))
    for source, target in ((form, plain), (plain, form)):
        refused("memory://spelt", UnsupportedError, "would lose the tensors", convert, source, target, include="w0")
    convert(form, "memory://spelt/other.pdparams", include="w0")
    assert list(load("memory://spelt/other.pdparams")) == ["w0"]


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_save_through_a_cache_is_what_opens(cache):
    for value in (1, 2):
        save(url := f"{cache}::memory://cached/c.npz", tensors(value))
        assert load(url)["w0"][0] == value


def test_a_url_in_a_path_makes_no_local_folder(tmp_path):
    refused(tmp_path, ValueError, "cannot hold a URL", save, Path("memory://bucket/c.npz"), tensors(1))


def test_an_archive_is_known_behind_a_chain():
    shutil.make_archive("a", "zip", CONVNET.folder)
    refused(".", UnsupportedError, "would lose its format", convert, "zip://::a.zip", "a.zip", format="npz")


def test_the_shards_of_a_renamed_index_stay(tmp_path):
    save("m.safetensors", tensors(1), max_shard_size=16)
    os.rename("m.safetensors.index.json", "best.safetensors.index.json")
    refused(tmp_path, FileExistsError, "unrelated", save, "m.safetensors", tensors(2), max_shard_size=16)
    os.remove("best.safetensors.index.json")
    save("m.safetensors", tensors(2), max_shard_size=16)
    assert load("m.safetensors")["w3"][0] == 2


def test_what_would_read_back_as_other_values_is_refused(tmp_path):
    refused(
        tmp_path, UnsupportedError, "numpy.load would give a ", save, "m.npz", {"a": np.ones(1), "a.npy": np.eye(1)}
    )
    refused(tmp_path, UnsupportedError, "mask", save, "m.pdparams", {"a": np.ma.array([1.0, 2.0], mask=[0, 1])})
    refused(tmp_path, ValueError, "empty string", save, "", tensors(1))


def test_the_source_is_known_as_a_file_and_as_a_model():
    save("c.npz", tensors(1))
    with open("c.npz", "rb") as file, paddleio.open("c.npz") as model:
        for source in (file, model):
            refused(".", UnsupportedError, "would lose", convert, source, "c.npz", exclude="w0")


@pytest.mark.parametrize("name", ["model.pdema", "best_model", "model.tar.xz", "m.pdiparams", "m.onnx"])
@pytest.mark.parametrize("format", ["pdparams", "safetensors", "npz"])
def test_in_place_the_format_stays(name, format):
    save(name, tensors(1), format=format)
    save("expected", tensors(1), format=format, dtype="float16")
    convert(name, name, dtype="float16")
    assert files_in(".")[name] == files_in(".")["expected"]


def test_a_checkpoint_without_a_suffix_keeps_its_names():
    save("best_model", tensors(1), format="pdparams")
    save("best_model", tensors(2))
    np.testing.assert_equal(load("best_model"), tensors(2))


def test_what_cannot_be_written_back_is_not_replaced(tmp_path):
    state = pickle.dumps({"w": np.ones(3, "f4")})
    np.savez("text.npz", w=np.ones(3), labels=np.array(["a"]))
    sources = {
        "object.pdparams": pickle.dumps({"w": np.ones(3, "f4"), "args": argparse.Namespace(lr=0.1)}),
        "two.pdparams": state + state,
        "packed.pdparams": gzip.compress(state),
        "text.npz": (tmp_path / "text.npz").read_bytes(),
    }
    for name, data in sources.items():
        (tmp_path / name).write_bytes(data)
        with warnings.catch_warnings(action="ignore", category=paddleio.PaddleIOWarning), paddleio.open(name) as model:
            refused(".", UnsupportedError, "would lose", convert, name, name, dtype="float16")
            refused(".", UnsupportedError, "would lose", save, name, model)


def test_a_folder_keeps_its_format():
    save("m/c.safetensors", tensors(1), max_shard_size=32)
    refused(".", UnsupportedError, "its format", convert, "m", "m")
    refused(".", UnsupportedError, "its format", convert, "m", "m/c-00001-of-00002.safetensors")
    SEPARATE.copy_to("s")
    refused(".", UnsupportedError, "its format", convert, "s", "s/__model__")
    convert("s", "s", dtype="float16")
    assert {array.dtype.name for array in load("s").values()} == {"float16"}


def test_an_optimised_model_does_not_replace_its_source():
    with paddleio.open(CONVNET.copy_to("m"), optimize=True) as model:
        refused(".", UnsupportedError, "folded away", convert, model, "m/inference.pdmodel")


def test_a_lite_model_is_not_cut_in_place():
    convert(CONVNET.folder, "m.nb", optimize=False)
    with paddleio.open("m.nb") as model:
        inner = next(op for op in model.program.ops if "conv2d" in op.type).outputs["Output"][0]
    refused(".", UnsupportedError, "parts of its program", convert, "m.nb", "m.nb", outputs=inner)


@posix_only
@pytest.mark.parametrize("name", ["inference.pdmodel", "inference.pdiparams"])
def test_a_download_cache_is_not_written_through(name):
    os.mkdir("snapshot")
    for blob in CONVNET.copy_to("blobs").iterdir():
        blob.chmod(0o444)
        os.symlink(f"../{blob}", f"snapshot/{blob.name}")
    before = files_in("blobs")
    convert("snapshot", f"snapshot/{name}", dtype="float16")
    assert files_in("blobs") == before
    assert {array.dtype.name for array in load("snapshot").values()} == {"float16"}


# --- Strangers ---


@pytest.mark.parametrize("content", [b"", b"print(1)", bytes(range(256)), bytes(64), pickle.dumps([1])], ids=len)
@pytest.mark.parametrize("name", ["train.py", "data/index"])
def test_a_tensor_replaces_only_a_weight(root, name, content):
    with fsspec.open(f"{root}/{name}", "wb") as file:
        file.write(content)
    save("memory://source/m.safetensors", {name: np.ones(1)})
    refused(root, FileExistsError, "unrelated", save, f"{root}/", {name: np.ones(1)})
    refused(root, FileExistsError, "unrelated", convert, "memory://source/m.safetensors", f"{root}/")


def test_a_tensor_does_not_replace_all_the_weights_of_another_model():
    save("m.pdiparams", tensors(1))
    refused(".", FileExistsError, "unrelated", save, ".", {"m.pdiparams": np.ones(1)})


@posix_only
def test_a_tensor_does_not_follow_a_link_out_of_the_folder():
    save("elsewhere/", tensors(1))
    os.mkdir("m")
    os.symlink("../elsewhere", "m/sub")
    refused("elsewhere", FileExistsError, "is a link", save, "m", {"sub/w0": np.ones(1)})


@pytest.mark.parametrize("target", ["folder/", "m.npz"])
@pytest.mark.parametrize(
    "name", ["/etc/w", "\\w", "C:/w", "a/../../w", "a\\..\\w", "\x1b[2Jw", "w\n", "\x9bw", "\u202ew"]
)
def test_a_name_makes_no_absolute_path_and_no_control_code(name, target):
    refused(".", FormatError, "not a plain path", save, target, {name: np.ones(1)})


@pytest.mark.parametrize("name", [".git/hooks/w", ".profile", "sub/.paddleio-0"])
def test_a_name_makes_no_hidden_file(name):
    refused(".", FormatError, "not a plain path", save, ".", {name: np.ones(1)})
    save("m.npz", {name: np.ones(1)})
    with zipfile.ZipFile("m.npz") as archive:
        assert archive.namelist() == [f"{name}.npy"]


@pytest.mark.parametrize(
    ("name", "case", "target", "options"),
    [
        ("labels.json", JSON, "labels.json", {}),
        ("m.pdiparams.info", CONVNET, "m.pdmodel", {}),
        ("m-00001-of-00001.pdparams", CONVNET, "m.pdparams.index.json", {}),
        ("m.pdparams.index.json", CONVNET, "m.pdparams", {"max_shard_size": 100}),
    ],
    ids=["program", "info", "shard", "index"],
)
def test_a_part_does_not_replace_a_stranger_of_its_name(name, case, target, options, tmp_path):
    (tmp_path / name).write_text('{"cat": 0}')
    refused(".", FileExistsError, "unrelated", convert, case.folder, target, **options)
