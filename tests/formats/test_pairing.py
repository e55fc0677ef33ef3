import bz2
import gzip
import json
import lzma
import pickle
import shutil

import numpy as np
import pytest
from cases import Case, digests

import paddleio
from paddleio import FormatError, TruncatedError

CONVNET, JSON, SEPARATE = Case("paddle/v2_convnet"), Case("paddle/v3_convnet"), Case("paddle/v1_convnet_separate")
OTHER = Case("paddle/v2_transformer")


def clutter(folder):
    (folder / "config.json").write_text('{"model": "x"}')
    (folder / "inference.yml").write_text("Global:\n  name: x\n")
    (folder / "._inference.pdmodel").write_bytes(b"\x00\x05\x16\x07" + bytes(200))
    (folder / "notes.txt").write_text("\nA text that starts as a protobuf program does.\n")
    (folder / "zeros.raw").write_bytes(bytes(4096))
    (folder / "empty").touch()
    np.save(folder / "mean.npy", np.zeros(3))


@pytest.mark.parametrize("case", [CONVNET, JSON, Case("paddle/v2_vocab")], ids=repr)
@pytest.mark.parametrize("names", [("a.bin", "b.bin"), ("m.pdiparams", "m.pdmodel"), ("params", "model")])
def test_any_file_names_among_clutter(tmp_path, case, names):
    for path, name in zip(case.paths, names, strict=True):
        shutil.copy(path, tmp_path / name)
    clutter(tmp_path)
    paddleio.save(tmp_path / "stranger.pdiparams", {"w": np.ones(3)})
    for source in (tmp_path, tmp_path / names[0], tmp_path / names[1]):
        with paddleio.open(source) as model:
            assert (digests(model), model.extras) == (case.tensors, case.expected.get("values", {}))
    assert list(paddleio.load(tmp_path / "stranger.pdiparams")) == ["0"]


def test_several_programs_are_listed_and_each_finds_its_weights(tmp_path):
    CONVNET.copy_to(tmp_path), OTHER.copy_to(tmp_path)
    with pytest.raises(FormatError, match=r"several programs: inference.pdmodel, model.pdmodel"):
        paddleio.open(tmp_path)
    assert digests(paddleio.load(tmp_path / "model")) == OTHER.tensors
    assert digests(paddleio.load(tmp_path / "inference.pdiparams")) == CONVNET.tensors


def test_another_models_weights_of_the_same_shapes_are_not_borrowed(tmp_path):
    CONVNET.copy_to(tmp_path)
    shutil.copy(tmp_path / "inference.pdmodel", tmp_path / "twin.pdmodel")
    with pytest.raises(FileNotFoundError, match="weights of this program are missing"):
        paddleio.open(tmp_path / "twin.pdmodel")


def test_two_candidates_are_not_guessed_between(tmp_path):
    shutil.copy(CONVNET.paths[0], tmp_path)
    for name in ("a", "b"):
        shutil.copy(CONVNET.paths[1], tmp_path / name)
    with pytest.raises(FormatError, match="several files fit this program: a, b"):
        paddleio.open(tmp_path)


def test_a_model_one_folder_down(tmp_path):
    CONVNET.copy_to(tmp_path / "unpacked")
    assert digests(paddleio.load(tmp_path)) == CONVNET.tensors


@pytest.mark.parametrize("case", [SEPARATE, Case("paddle/v1_names_separate")], ids=repr)
def test_a_folder_of_weight_files_without_a_program(tmp_path, case):
    case.copy_to(tmp_path)
    victim = tmp_path / min(case.tensors)
    assert list(paddleio.load(victim)) == [victim.name]
    (tmp_path / "__model__").unlink()
    clutter(tmp_path)
    assert digests(paddleio.load(tmp_path)) == case.tensors
    victim.write_bytes(victim.read_bytes()[:-1])
    with pytest.raises(TruncatedError, match="1 are missing"):
        paddleio.open(tmp_path)


def test_a_missing_separate_weight_is_named(tmp_path):
    (SEPARATE.copy_to(tmp_path) / "stem_weights").unlink()
    with pytest.raises(FormatError, match="declares 14 weights and the folder has 13 of them; it lacks stem_weights"):
        paddleio.open(tmp_path)


def test_a_mismatch_gives_both_counts_and_the_first_name():
    with pytest.raises(FormatError, match=r"declares 15 weights and there are 36 records; the first to differ") as info:
        paddleio.open(CONVNET.paths[0], OTHER.paths[1])
    assert info.value.tensor == min(CONVNET.tensors)
    with pytest.raises(FormatError, match="declares 15 weights and there are 16 records"):
        paddleio.open(CONVNET.paths[0], CONVNET.paths[1].read_bytes() + paddleio.dumps(np.ones(1)))
    with pytest.raises(FormatError, match="2 bytes follow the last"):
        paddleio.open(CONVNET.paths[0], CONVNET.paths[1].read_bytes() + b"\r\n")


def test_only_half_precision_may_stand_in_for_float32(tmp_path):
    weights = paddleio.load(JSON.folder)
    for dtype in ("float16", "bfloat16"):
        paddleio.save(tmp_path / "w", weights, dtype=dtype)
        assert {array.dtype.name for array in paddleio.load(JSON.paths[0], tmp_path / "w").values()} == {dtype}
    paddleio.save(tmp_path / "w", weights, dtype="float64")
    with pytest.raises(FormatError, match=r"declared float32.* but stored as float64"):
        paddleio.open(JSON.paths[0], tmp_path / "w")


def edited_json(edit):
    document = json.loads(JSON.paths[0].read_bytes())
    edit(document["program"]["regions"][0]["blocks"][0]["ops"])
    return document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_json_program_saved_by_an_editor(encoding):
    document = dict(reversed(edited_json(len).items()))
    text = json.dumps(document, indent=4).replace("\n", "\r\n")
    assert digests(paddleio.load(text.encode(encoding), JSON.paths[1])) == JSON.tensors


def test_a_json_program_without_flags_still_has_its_records():
    document = edited_json(lambda ops: [op.pop("OA", None) for op in ops])
    assert digests(paddleio.load(json.dumps(document).encode(), JSON.paths[1])) == JSON.tensors


@pytest.mark.parametrize("name", ["../outside", "/outside", "a/../../outside", "..\\outside", "a\0b"])
def test_a_name_cannot_lead_out_of_the_folder(tmp_path, name):
    folder = Case("paddle/v3_separate_params").copy_to(tmp_path / "model")
    shutil.copy(folder / "linear_0.b_0", tmp_path / "outside")
    program = folder / "__model__.json"
    program.write_text(program.read_text().replace('"linear_0.b_0"', json.dumps(name)))
    with pytest.raises(FormatError, match="not a plain path inside the folder"):
        paddleio.open(folder)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_an_info_file_never_runs_code(tmp_path):
    (CONVNET.copy_to(tmp_path) / "inference.pdiparams.info").write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), 2))
    with paddleio.open(tmp_path) as model, pytest.warns(paddleio.PaddleIOWarning, match="training names are unknown"):
        assert (model.structured_names, digests(model)) == ({}, CONVNET.tensors)
    assert not (tmp_path / "sprung").exists()


def test_a_spoiled_namesake_is_not_replaced_by_a_backup(tmp_path):
    weights = CONVNET.copy_to(tmp_path) / "inference.pdiparams"
    shutil.copy(weights, tmp_path / "backup")
    weights.write_bytes(weights.read_bytes() * 2)
    with pytest.raises(FormatError, match="there are 30 records"):
        paddleio.open(tmp_path)


def test_two_models_whose_weights_have_each_others_names(tmp_path):
    for case, program, weights in ((CONVNET, "a", "b"), (OTHER, "b", "a")):
        shutil.copy(case.paths[0], tmp_path / f"{program}.pdmodel")
        shutil.copy(case.paths[1], tmp_path / f"{weights}.pdiparams")
    assert digests(paddleio.load(tmp_path / "a.pdmodel")) == CONVNET.tensors


@pytest.mark.parametrize("stray", [bytes(400) + b"\x01" * 400, paddleio.dumps(np.ones(3))], ids=["raw", "record"])
def test_a_stray_array_does_not_hide_the_model(tmp_path, stray):
    CONVNET.copy_to(tmp_path / "model")
    (tmp_path / "input.bin").write_bytes(stray)
    assert digests(paddleio.load(tmp_path)) == CONVNET.tensors


def test_weights_that_failed_to_download_are_refused(tmp_path):
    (SEPARATE.copy_to(tmp_path) / "__model__").unlink()
    (tmp_path / "conv2d_1.w_0").write_bytes(b"")
    with pytest.raises(FormatError, match=r"conv2d_1\.w_0.* empty"):
        paddleio.load(tmp_path)


def test_a_servers_error_in_place_of_a_json_program(tmp_path):
    (JSON.copy_to(tmp_path) / "inference.json").write_text('{"error": "Entry not found"}')
    with pytest.raises(FormatError, match="expected a program, but this file is a JSON config"):
        paddleio.open(tmp_path)


def test_an_empty_file_is_not_blamed_on_a_neighbour(tmp_path):
    shutil.copy(CONVNET.paths[0], tmp_path)
    (tmp_path / "log.txt").touch()
    with pytest.raises(TruncatedError, match="this file is empty"):
        paddleio.open(tmp_path / "log.txt")


def twins(folder, *weights):
    """a.pdmodel and b.pdmodel, which declare the same weights but differ in an operator."""
    program = CONVNET.paths[0].read_bytes()
    (folder / "a.pdmodel").write_bytes(program)
    (folder / "b.pdmodel").write_bytes(program.replace(b"\x1a\x04relu", b"\x1a\x04tanh"))
    for name in weights:
        shutil.copy(CONVNET.paths[1], folder / name)


@pytest.mark.parametrize("name", ["b.params", "b.PDIPARAMS", "B.bin", "b", "b_params"])
def test_weights_get_the_program_of_their_own_name(tmp_path, name):
    twins(tmp_path, "a.params", name)
    with paddleio.open(tmp_path / name) as model:
        assert "tanh" in {op.type for op in model.program.ops}


@pytest.mark.parametrize("b", ["whole", "missing", "empty"])
def test_a_program_that_may_be_another_network_lends_only_its_names(tmp_path, b):
    weights = "c.params" if b == "whole" else "b.pdiparams"
    twins(tmp_path, weights, *(["a.params"] if b == "missing" else []))
    if b == "missing":
        (tmp_path / "b.pdmodel").unlink()
    elif b == "empty":
        (tmp_path / "b.pdmodel").write_bytes(b"")
    with paddleio.open(tmp_path / weights) as model:
        assert model.program is None and digests(model) == CONVNET.tensors
    with pytest.raises(FormatError, match="give the right program"):
        paddleio.Predictor(tmp_path / weights)


def test_a_program_does_not_take_the_weights_of_another_name(tmp_path):
    twins(tmp_path, "a.params")
    with pytest.raises(FileNotFoundError, match="weights of this program are missing"):
        paddleio.open(tmp_path / "b.pdmodel")


@pytest.mark.parametrize("size", [0, 100])
def test_cut_weights_of_an_unusual_name_are_not_replaced_by_a_backup(tmp_path, size):
    twins(tmp_path, "backup")
    (tmp_path / "b.params").write_bytes(CONVNET.paths[1].read_bytes()[:size])
    with pytest.raises(TruncatedError, match=r"b\.params"):
        paddleio.open(tmp_path / "b.pdmodel")


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma), ("", gzip)])
@pytest.mark.parametrize("packed", [["pdiparams"], ["pdmodel"], ["pdiparams", "pdmodel", "pdiparams.info"]], ids=str)
def test_compressed_parts_pair_as_the_plain_ones(tmp_path, suffix, module, packed):
    paths = {end: CONVNET.copy_to(tmp_path) / f"inference.{end}" for end in ("pdiparams", "pdmodel", "pdiparams.info")}
    for end in packed:
        data = paths[end].read_bytes()
        paths[end].unlink()
        paths[end] = tmp_path / f"inference.{end}{suffix}"
        paths[end].write_bytes(module.compress(data))
    for source in (paths["pdiparams"], paths["pdmodel"], tmp_path):
        with paddleio.open(source) as model:
            assert digests(model) == CONVNET.tensors and model.program
            assert model.structured_names["linear_0.w_0"] == "head.weight"


def test_compressed_separate_weights(tmp_path):
    for name in SEPARATE.tensors:
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((SEPARATE.folder / name).read_bytes()))
    shutil.copy(SEPARATE.folder / "__model__", tmp_path)
    assert digests(paddleio.load(tmp_path)) == SEPARATE.tensors
