import contextlib
import io
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from cases import DATA, Case, cases, digests
from safetensors.numpy import load_file

import paddleio
from paddleio import PaddleIOWarning, UnsupportedError, convert
from paddleio._cli import main

CONVNET = Case("paddle/v2_convnet")
JSON_CONVNET = Case("paddle/v3_convnet")
TRANSFORMER = Case("paddle/v2_transformer")


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(*arguments):
    try:
        return main(list(map(str, arguments)))
    except SystemExit as stop:
        return stop.code


@pytest.fixture
def checkpoint(tmp_path):
    state = {"fc.weight": np.arange(6.0).reshape(2, 3), "fc.bias": np.ones(3), "layers": [np.zeros(1), np.ones(2)]}
    paddleio.save(tmp_path / "in.pdparams", {"model": state, "epoch": 3})
    return tmp_path / "in.pdparams"


@pytest.mark.parametrize("target", ["w.safetensors", "w.npz", "w.pdparams", "w.pdiparams", "folder/"])
@pytest.mark.parametrize("case", [CONVNET, JSON_CONVNET, Case("paddle/v1_names_separate")], ids=repr)
def test_a_model_converts_without_noise(case, target, tmp_path):
    convert(case.paths[0], f"{tmp_path}/{target}", durable=False)
    assert digests(paddleio.load(tmp_path / target)) == case.tensors


@pytest.mark.parametrize("case", cases("paddle", "model"), ids=repr)
def test_separate_and_back_gives_the_bytes_that_paddle_wrote(case, tmp_path):
    with paddleio.open(*case.paths) as model:
        program, layout = model._contents.program, model.format
        convert(model, tmp_path / "separate", format="separate", durable=False)
        assert len(model) == len(case.tensors) and digests(model) == case.tensors  # still open
    is_json = program.form == "JSON"
    assert (tmp_path / "separate" / ("__model__.json" if is_json else "__model__")).read_bytes() == program.data
    convert(tmp_path / "separate", tmp_path / "back" / "m.pdiparams", durable=False)
    written = files_in(tmp_path / "back")
    assert written.pop("m.json" if is_json else "m.pdmodel") == program.data
    if "combined" in layout:
        assert set(written.values()) <= set(files_in(case.folder).values())
    assert ("m.pdiparams.info" in written) == any(case.folder.glob("*.info"))
    assert digests(paddleio.load(tmp_path / "back")) == case.tensors


@pytest.mark.parametrize(
    ("case", "target", "format", "expected"),
    [
        (CONVNET, "x.pdmodel", None, "x.pdmodel x.pdiparams x.pdiparams.info"),
        (JSON_CONVNET, "x.json", None, "x.json x.pdiparams"),
        (JSON_CONVNET, "x.bin", "combined", "x.json x.bin"),
        (JSON_CONVNET, "params", None, "__model__.json params"),
        (Case("paddle/v1_transformer"), "params", None, "model params"),
        (Case("paddle/v1_transformer"), "__params__", None, "__model__ __params__"),
        (Case("paddle/v1_transformer"), "__model__", None, "__model__ __params__"),
        (Case("paddle/v1_transformer"), "", "combined", "__model__ __params__"),
        (Case("paddle/v2_no_params"), "x.pdmodel", None, "x.pdmodel"),
    ],
)
def test_the_files_of_a_model_get_their_usual_names(case, target, format, expected, tmp_path):
    for _ in range(2):
        convert(case.folder, tmp_path / target, format=format, durable=False)
        assert set(files_in(tmp_path)) == set(expected.split())
    assert digests(paddleio.load(tmp_path)) == case.tensors


def test_a_file_converts_onto_itself(tmp_path):
    path, values = tmp_path / "w.safetensors", np.linspace(0, 1, 1000, dtype="float32")
    paddleio.save(path, {"w": values})
    convert(path, path, dtype="float16", mmap=True)
    np.testing.assert_array_equal(load_file(path)["w"], values.astype("float16"), strict=True)
    folder = CONVNET.copy_to(tmp_path / "model")
    before = files_in(folder)
    convert(folder, folder / "inference.pdmodel", align=64)
    assert files_in(folder).keys() == before.keys() and files_in(folder) != before
    assert digests(paddleio.load(folder)) == CONVNET.tensors


def test_a_failure_leaves_nothing_new_and_the_old_model_whole(tmp_path):
    convert(CONVNET.folder, tmp_path / "x.pdmodel")
    before = files_in(tmp_path)

    def fail(done, total):
        if done > len((TRANSFORMER.folder / "model.pdmodel").read_bytes()):
            raise KeyboardInterrupt

    for target in ("x.pdmodel", "new/deeper/"):
        with pytest.raises(KeyboardInterrupt):
            convert(TRANSFORMER.folder, f"{tmp_path}/{target}", progress=fail)
    assert files_in(tmp_path) == before and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("case", "existing", "content", "target"),
    [
        (JSON_CONVNET, "x.json", b'{"labels": []}', "x.pdiparams"),
        (CONVNET, "x.pdmodel", (TRANSFORMER.folder / "model.pdmodel").read_bytes(), "x.pdiparams"),
        (CONVNET, "x.pdiparams", (JSON_CONVNET.folder / "inference.pdiparams").read_bytes(), "x.pdmodel"),
        (CONVNET, "linear_0.w_0", b"notes", ""),
        (CONVNET, "__params__", (JSON_CONVNET.folder / "inference.pdiparams").read_bytes(), ""),
    ],
    ids=["config", "another program", "other weights", "in a folder", "weights that would win"],
)
def test_an_unrelated_file_is_not_replaced(case, existing, content, target, tmp_path):
    (tmp_path / existing).write_bytes(content)
    with pytest.raises(FileExistsError, match=existing):
        convert(case.folder, tmp_path / target)
    assert files_in(tmp_path) == {existing: content}


def test_a_model_is_replaced_as_a_whole(tmp_path):
    convert(CONVNET.folder, tmp_path / "x.pdiparams")
    (tmp_path / "x.pdmodel").unlink()
    convert(CONVNET.folder, tmp_path / "x.pdmodel")  # the weights there are its own
    convert(DATA / "paddle/v1_transformer", tmp_path / "x.pdiparams")
    assert set(files_in(tmp_path)) == {"x.pdmodel", "x.pdiparams"}
    with pytest.raises(FileExistsError, match=r"another program.*x\.pdmodel"):
        convert(JSON_CONVNET.folder, tmp_path / "x.pdiparams")
    with pytest.raises(FileExistsError, match=r"another program.*x\.pdmodel"):
        convert(CONVNET.folder, tmp_path)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"exclude": "linear_0.w_0"}, "needs linear_0.w_0"),
        ({"rename": {"linear_0.w_0": "w"}}, "needs linear_0.w_0"),
        ({"dtype": "float64"}, "another dtype"),
        ({"layout": "torch"}, "layout of linear_0.w_0"),
    ],
)
def test_a_program_that_no_longer_fits_is_left_out(options, reason, tmp_path):
    with pytest.raises(UnsupportedError, match=reason):
        convert(CONVNET.folder, tmp_path / "x.pdmodel", **options)
    with pytest.warns(PaddleIOWarning, match=f"{reason}.*left out.*has no names"):
        convert(CONVNET.folder, tmp_path / "x.pdiparams", **options)
    assert set(files_in(tmp_path)) == {"x.pdiparams"}


def test_new_weights_for_a_program_that_is_there(tmp_path):
    convert(CONVNET.folder, tmp_path / "x.pdmodel")
    convert(JSON_CONVNET.folder, tmp_path / "new.npz")
    convert(tmp_path / "new.npz", tmp_path / "x.pdiparams")
    assert digests(paddleio.load(tmp_path / "x.pdmodel")) == JSON_CONVNET.tensors


@pytest.mark.parametrize("case", cases("mobile"), ids=repr)
def test_the_options_of_open_are_passed_on(case, tmp_path):
    source, params = [*case.paths, None][:2]
    convert(source, tmp_path / "w.npz", params=params, **case.options)
    assert digests(np.load(io.BytesIO((tmp_path / "w.npz").read_bytes()))) == case.tensors


@pytest.mark.parametrize("target", ["x.onnx", "x.pdmodel", "x.json"])
def test_a_checkpoint_is_told_that_it_has_no_program(checkpoint, target):
    with pytest.raises(UnsupportedError, match="has no program"):
        convert(checkpoint, checkpoint.with_name(target))


def test_onnx_takes_its_options(tmp_path):
    onnx = pytest.importorskip("onnx")
    with paddleio.open(CONVNET.folder) as model:
        first = model.program.inputs[0]
    dims = [2, *(32 if dim < 0 else dim for dim in first.shape[1:])]
    shape = f"{first.name}={','.join(map(str, dims))}"
    assert run("convert", CONVNET.folder, tmp_path / "m.onnx", "--opset", 18, "--input-shape", shape) == 0
    written = onnx.load(tmp_path / "m.onnx")
    assert written.opset_import[0].version == 18
    assert [dim.dim_value for dim in written.graph.input[0].type.tensor_type.shape.dim] == dims


def test_choosing_and_renaming_keep_the_nesting(checkpoint):
    target = checkpoint.with_name("out.pdparams")
    rename = {"model.fc.weight": "model.head.weight", "model.fc.bias": "bias", "epoch": "step"}
    convert(checkpoint, target, exclude=["*.layers.0"], rename=rename)
    with paddleio.open(target) as model:
        nested = model.nested()
        assert set(model) == {"model.head.weight", "bias", "model.layers.1"}
    assert nested["step"] == 3 and nested["model"].keys() == {"head.weight", "layers"}
    convert(checkpoint, checkpoint.with_suffix(".safetensors"), include=["model.*"], exclude="*.[0-9]")
    assert load_file(checkpoint.with_suffix(".safetensors")).keys() == {"model.fc.weight", "model.fc.bias"}


@pytest.mark.parametrize(
    ("rename", "expected"),
    [
        ({"llama.*": "model.*"}, "model.0.q model.10.q model.{n} lm[0]"),
        ({"*.*.q": "*.layers.*.query"}, "llama.layers.0.query llama.layers.10.query llama.{n} lm[0]"),
        ({"llama.?.*": "{l}?.*", "llama.*": "*", "llama.{n}": "norm"}, "{l}0.q 10.q norm lm[0]"),
        ({"*": "net.*", "lm[0]": "*"}, "net.llama.0.q net.llama.10.q net.llama.{n} *"),
        ({"llama.[1-9]*.q": "last"}, "llama.0.q last llama.{n} lm[0]"),
    ],
)
def test_patterns_rename(tmp_path, rename, expected):
    names = ["llama.0.q", "llama.10.q", "llama.{n}", "lm[0]"]
    paddleio.save(tmp_path / "a.npz", {name: np.array(number) for number, name in enumerate(names)})
    assert (
        run("convert", tmp_path / "a.npz", tmp_path / "b.npz", *(f"--rename={a}={b}" for a, b in rename.items())) == 0
    )
    assert paddleio.load(tmp_path / "b.npz") == {name: number for number, name in enumerate(expected.split())}


@pytest.mark.parametrize("target", ["m.onnx", "m.pdmodel"])
def test_patterns_rename_inputs_and_outputs(tmp_path, capsys, target):
    rules = ("--rename", "fetch_name_*=out_*", "--rename", "im*=x")
    assert run("convert", JSON_CONVNET.folder, tmp_path / target, *rules, "--verify") == 0
    written = (tmp_path / target).read_bytes()
    assert b"out_0" in written and b"fetch_name_0" not in written


def test_names_can_be_swapped_and_may_hold_brackets(tmp_path):
    paddleio.save(tmp_path / "a.npz", {"w[0]": np.zeros(1), "b": np.ones(1), "w0": np.ones(2)})
    convert(tmp_path / "a.npz", tmp_path / "b.npz", include=["w[0]", "b"], rename={"w[0]": "b", "b": "w[0]"})
    assert {name: array.tolist() for name, array in paddleio.load(tmp_path / "b.npz").items()} == {
        "b": [0],
        "w[0]": [1],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["model.*", "modle.*"]}, "include: no name matches 'modle"),
        ({"rename": {"modle.*": "net.*"}}, "nothing is called modle"),
        ({"rename": {"model.*": "*.*"}}, "must have the wildcards of"),
        ({"rename": {"model.*": "net"}}, "would both be called net"),
        ({"rename": {"epoch*": "*"}}, "leaves nothing of the name epoch"),
        ({"exclude": "nothing"}, "exclude: no name matches"),
        ({"exclude": "*"}, "leave nothing"),
        ({"rename": {"model.fc.wieght": "w"}}, "nothing is called .*model.fc.weight"),
        ({"rename": {"model.fc.weight": "epoch"}}, "would both be called epoch"),
        ({"rename": {"epoch": 1}}, "maps names to names"),
        ({"names": ["a"]}, "use include"),
        ({"names_from": "x"}, "give one of them"),
        ({"transpose": "x"}, "give the layout"),
        ({"opset": 17}, "opset does not apply"),
        ({"align": 64}, "align does not apply"),
        ({"format": "nb", "dtype": "float16"}, "dtype does not apply"),
        ({"format": "h5"}, "npz, onnx"),
    ],
)
def test_options_that_make_no_sense(checkpoint, options, message):
    with pytest.raises(ValueError, match=message):
        convert(checkpoint, checkpoint.with_name("out.pdparams"), **options)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


def by_training_names(case):
    names = case.expected["structured_names"]
    return {names.get(name, name): digest for name, digest in case.tensors.items()}


@pytest.mark.parametrize("case", [CONVNET, TRANSFORMER, Case("paddle/v2_lstm_gru")], ids=repr)
def test_training_names_come_from_the_info_file(case, tmp_path):
    convert(case.folder, f"{tmp_path}/separate/", durable=False)
    internal = set(case.tensors) - set(case.expected["structured_names"])
    for source in (case.folder, tmp_path / "separate"):
        with pytest.warns(PaddleIOWarning, match=min(internal)) if internal else contextlib.nullcontext():
            convert(source, tmp_path / "w.safetensors", names="training")
        assert digests(load_file(tmp_path / "w.safetensors")) == by_training_names(case)


def test_training_names_come_from_a_checkpoint_by_internal_name(tmp_path):
    table = tmp_path / "table.pdparams"
    convert(CONVNET.folder, table, names="training", exclude=CONVNET.expected["structured_names"]["conv2d_2.b_0"])
    with pytest.warns(PaddleIOWarning, match=r"known for conv2d_2\.b_0, so"):
        convert(JSON_CONVNET.folder, tmp_path / "w.npz", names="training", names_from=table)
    names = CONVNET.expected["structured_names"] | {"conv2d_2.b_0": "conv2d_2.b_0"}
    assert digests(paddleio.load(tmp_path / "w.npz")) == {names[key]: v for key, v in JSON_CONVNET.tensors.items()}
    convert(table, tmp_path / "same.npz", names="training")
    assert digests(paddleio.load(tmp_path / "same.npz")) == digests(paddleio.load(table))


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (None, "records no training names"),
        (DATA / "paddle/v3_safetensors", "has no name table"),
        (TRANSFORMER.folder, "under that internal name"),
        (DATA / "paddle/v3_pdparams_protocol4", "none of the names"),
    ],
)
def test_training_names_are_never_guessed(reference, message, tmp_path):
    with pytest.raises(paddleio.FormatError, match=message):
        convert(JSON_CONVNET.folder, tmp_path / "w.npz", names="training", names_from=reference)


def test_memory_is_a_fixed_buffer_and_progress_reaches_the_total(tmp_path):
    paddleio.save(tmp_path / "a.safetensors", {"w": np.broadcast_to(np.float32(1), (24 << 20,))}, durable=False)
    steps = []
    tracemalloc.start()
    try:
        options = {"dtype": "float16", "durable": False, "progress": lambda *step: steps.append(step)}
        convert(tmp_path / "a.safetensors", tmp_path / "b.pdparams", **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1 << 20 < peak < 24 << 20
    assert len(steps) > 2 and steps == sorted(steps) and steps[-1] == ((tmp_path / "b.pdparams").stat().st_size,) * 2


@pytest.mark.parametrize(("text", "problem"), [('{"a": "b", "a": "c"}', "twice for a"), ('[["a", "b"]]', "one JSON")])
def test_a_doubtful_rename_map_is_refused(checkpoint, tmp_path, capsys, text, problem):
    (tmp_path / "map.json").write_text(text)
    assert run("convert", checkpoint, tmp_path / "out.npz", "--rename", tmp_path / "map.json") == 2
    assert problem in capsys.readouterr().err


def test_the_command_passes_its_options_on(checkpoint, tmp_path, capsys):
    (tmp_path / "map.json").write_text(json.dumps({"model.fc.bias": "b"}), encoding="utf-8-sig")
    rename = ("--rename", tmp_path / "map.json", "--rename", "model.fc.weight=w")
    layout = ("--layout", "torch", "--transpose", "w")
    target = tmp_path / "out.safetensors"
    assert run("convert", checkpoint, target, "--include", "*.fc.*", *rename, *layout, "--dtype", "float16") == 0
    assert digests(load_file(target)) == digests({"b": np.ones(3, "f2"), "w": np.arange(6, dtype="f2").reshape(2, 3).T})
    assert run("convert", CONVNET.folder, tmp_path / "q.pdiparams", "--quantize-fold", 1, "--no-fsync") == 0
    for command in ("inspect", "check"):
        assert run(command, tmp_path / "q.pdmodel", "--quantization-fold", "auto") == 0
    assert run("convert", CONVNET.folder, tmp_path / "s/m.safetensors", "--max-shard-size", 1000) == 0
    assert digests(paddleio.load(tmp_path / "s/m.safetensors.index.json")) == CONVNET.tensors
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("in.pdparams", 2),
        ("in.pdparams -", 2),
        ("in.pdparams x.npz --dtype int8", 2),
        ("in.pdparams x.npz --rename epoch", 2),
        ("in.pdparams x.npz --rename in.pdparams", 2),
        ("in.pdparams x.npz --rename epoch=a --rename epoch=b", 2),
        ("in.pdparams x.npz --include nothing", 2),
        ("in.pdparams x.npz --quantization-fold many", 2),
        ("in.pdparams x.pdparams --max-shard-size big", 2),
        ("in.pdparams x.onnx --input-shape x=1,a", 2),
        ("in.pdparams x.onnx", 1),
        ("in.pdparams x.pt", 1),
        ("missing x.npz", 1),
        ("in.pdparams in.pdparams/x.npz", 1),
    ],
)
def test_the_command_fails_in_one_line(checkpoint, arguments, status, capsys, monkeypatch):
    monkeypatch.chdir(checkpoint.parent)
    assert run("convert", *arguments.split()) == status
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


def test_a_url_target_spares_an_unrelated_file_too(tmp_path):
    (tmp_path / "m.json").write_text('{"a": "config"}')
    with pytest.raises(FileExistsError, match="unrelated"):
        paddleio.convert(Case("paddle/v3_convnet").folder, f"{tmp_path.as_uri()}/m.pdiparams")


def test_a_checkpoint_whose_counters_differ_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    q, k = rng.random((2, 3, 3))
    table = {"q.weight": "linear_0.w_0", "k.weight": "linear_1.w_0"}
    (tmp_path / "c").write_bytes(pickle.dumps({"q.weight": q, "k.weight": k, "StructuredToParameterName@@": table}))
    paddleio.save(tmp_path / "m.npz", {"linear_0.w_0": k, "linear_1.w_0": q})
    with pytest.raises(paddleio.FormatError, match=r"has its values under k\.weight"):
        paddleio.convert(tmp_path / "m.npz", tmp_path / "o.npz", names="training", names_from=tmp_path / "c")


def test_tied_names_and_arrays_of_text_survive(tmp_path):
    table = {"a.weight": "linear_0.w_0", "b.weight": "linear_0.w_0"}
    state = {"a.weight": np.eye(2), "b.weight": np.eye(2), "labels": np.array(["a", "bb"])}
    (tmp_path / "c").write_bytes(pickle.dumps({**state, "StructuredToParameterName@@": table}))
    paddleio.convert(tmp_path / "c", tmp_path / "copy.pdparams")
    assert pickle.loads((tmp_path / "copy.pdparams").read_bytes())["StructuredToParameterName@@"] == table
    paddleio.save(tmp_path / "saved.pdparams", state)
    assert main(["diff", str(tmp_path / "c"), str(tmp_path / "saved.pdparams")]) == 0
