"""`inference.yml` travels with a converted model."""

import os
import shutil

import fsspec
import onnxruntime
import pytest
from cases import DATA

import paddleio
from paddleio import FormatError, PaddleIOWarning

CONFIG = "Global:\n  model_name: rec\nPostProcess:\n  character_dict:\n  - 一\n".encode()
OTHER = b"Global:\n  model_name: det\n"


def model_with(config, folder):
    paddleio.convert(DATA / "paddle/v2_convnet", folder / "inference.pdmodel")
    (folder / "inference.yml").write_bytes(config)
    return folder


@pytest.fixture
def source(tmp_path):
    return model_with(CONFIG, tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def configs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.yml")}


def metadata(path):
    return onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map


@pytest.mark.parametrize("target", ["m.onnx", "m.nb", "m.pdmodel", "m.pdiparams", ""])
def test_it_reaches_every_kind_of_model_and_travels_on(source, out, target, tmp_path):
    paddleio.convert(source, f"{out}/{target}")
    assert configs(out) == {"inference.yml": CONFIG}
    if target != "m.onnx":
        paddleio.convert(out / target, tmp_path / "next/m.onnx")
        assert configs(tmp_path / "next") == {"inference.yml": CONFIG}


def test_it_goes_with_a_json_program_and_not_with_bare_tensors(out, tmp_path):
    paddleio.convert(DATA / "paddle/v3_convnet", tmp_path / "inference.json")
    (tmp_path / "inference.yml").write_bytes(CONFIG)
    paddleio.convert(tmp_path / "inference", out / "m.safetensors")
    assert not configs(out)
    paddleio.convert(tmp_path / "inference", out / "m.json")
    assert configs(out) == {"inference.yml": CONFIG}


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_it_comes_out_of_an_archive(source, out, packing, tmp_path):
    paddleio.convert(shutil.make_archive(tmp_path / "packed", packing, tmp_path, "source"), out / "m.onnx")
    assert configs(out) == {"inference.yml": CONFIG}


def test_it_travels_to_and_from_a_url(source, out):
    paddleio.convert(source, "memory://configs/m.pdmodel")
    paddleio.convert("memory://configs/m.pdmodel", out / "m.nb")
    fsspec.filesystem("memory").rm("/configs", recursive=True)
    assert configs(out) == {"inference.yml": CONFIG}


@pytest.mark.parametrize("optimize", [False, True])
def test_an_open_model_remembers_where_it_lies(source, out, optimize, monkeypatch):
    monkeypatch.chdir(source)
    with paddleio.open("inference.pdiparams", optimize=optimize) as model:
        monkeypatch.chdir(source.parent)
        paddleio.convert(model, out / "m.pdmodel")
    assert configs(out) == {"inference.yml": CONFIG}


def test_two_models_in_one_folder_each_keep_their_own(source, out, tmp_path):
    paddleio.convert(model_with(OTHER, tmp_path / "det"), out / "det.nb")
    with pytest.warns(PaddleIOWarning, match=r"saved as rec\.nb\.yml"):
        paddleio.convert(source, out / "rec.nb")
    paddleio.convert(source, out / "rec.nb")
    assert configs(out) == {"inference.yml": OTHER, "rec.nb.yml": CONFIG}
    for name, config in (("det", OTHER), ("rec", CONFIG)):
        paddleio.convert(out / f"{name}.nb", tmp_path / f"{name}_onnx/m.onnx")
        assert configs(tmp_path / f"{name}_onnx") == {"inference.yml": config}


def test_it_is_replaced_only_with_the_one_model_that_it_describes(source, out, tmp_path):
    other = model_with(OTHER, tmp_path / "det")
    paddleio.convert(other, out / "inference.onnx")
    paddleio.convert(source, out / "inference.onnx")
    paddleio.convert(source, out / "inference.nb")
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert configs(out) == {"inference.yml": CONFIG}
    for target in ("inference.onnx", "inference.pdmodel", ""):
        with pytest.raises(FileExistsError, match="another folder"):
            paddleio.convert(other, f"{out}/{target}")
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_converting_in_place_adds_only_the_model(source):
    before = set(os.listdir(source))
    paddleio.convert(source, source / "m.onnx")
    assert set(os.listdir(source)) - before == {"m.onnx"}


def test_a_failed_conversion_leaves_no_config(source, out):
    with pytest.raises(ValueError, match="opset"):
        paddleio.convert(source, out / "m.onnx", opset=1)
    assert not out.exists()


def test_a_model_does_not_take_its_neighbours_config(source, out):
    paddleio.convert(DATA / "paddle/v2_convnet", source / "cls.pdmodel")
    with pytest.warns(PaddleIOWarning, match=r"may describe inference\.pdmodel"):
        paddleio.convert(source / "cls.pdmodel", out / "m.onnx")
    assert not configs(out) and not metadata(out / "m.onnx")


def test_the_config_of_a_replaced_model_is_not_passed_on(source, out):
    paddleio.convert(source, out / "m.onnx")
    with pytest.raises(FileExistsError, match="did not come with the new"):
        paddleio.convert(DATA / "paddle/v2_convnet", out / "m.onnx")
    assert configs(out) == {"inference.yml": CONFIG}


def listed(*entries):
    return "".join(["PostProcess:\n  character_dict:\n", *(f"  - {entry}\n" for entry in entries)]).encode()


def test_the_characters_are_one_to_a_line(out, tmp_path):
    spelt = {
        "\u3000": "\u3000",
        "''''": "'",
        "' '": " ",
        "0": "0",
        "~": "~",
        "no": "no",
        '"\\U0001F567"': "🕧",
        "''": "",
    }
    paddleio.convert(model_with(listed(*spelt), tmp_path / "rec"), out / "m.onnx")
    assert metadata(out / "m.onnx")["character"].splitlines() == list(spelt.values())


def test_a_line_break_among_the_characters_shifts_no_other(out, tmp_path):
    with pytest.warns(PaddleIOWarning, match="line breaks"):
        paddleio.convert(model_with(listed("a", '"\\u2028"', "b"), tmp_path / "rec"), out / "m.onnx")
    assert metadata(out / "m.onnx")["character"].splitlines() == ["a", "", "b"]


@pytest.mark.parametrize("entry", ["'open", "[" * 100_000], ids=["unclosed", "deep"])
def test_a_config_that_cannot_be_parsed_still_travels(entry, out, tmp_path):
    with pytest.warns(PaddleIOWarning, match="cannot be parsed"):
        paddleio.convert(model_with(listed(entry), tmp_path / "rec"), out / "m.onnx")
    assert configs(out) == {"inference.yml": listed(entry)} and not metadata(out / "m.onnx")


def test_tags_run_nothing(out, tmp_path):
    config = listed(f"!!python/object/apply:os.mkdir ['{tmp_path}/made']")
    paddleio.convert(model_with(config, tmp_path / "rec"), out / "m.onnx")
    assert not (tmp_path / "made").exists() and not metadata(out / "m.onnx")


def test_what_is_no_config_stays_behind(out, tmp_path):
    with pytest.warns(PaddleIOWarning, match="not a YAML config"):
        paddleio.convert(model_with(b"<html>Not found</html>", tmp_path / "rec"), out / "m.onnx")
    assert not configs(out)


@pytest.mark.parametrize("aliased", [False, True])
def test_the_size_is_limited(aliased, out, tmp_path):
    config = listed("&a " + "x" * 2**20, *["*a"] * 16) if aliased else listed("x" * 2**24)
    with pytest.raises(FormatError, match="16 MiB"):
        paddleio.convert(model_with(config, tmp_path / "rec"), out / "m.onnx")
