"""`convert(weights=)`. Paddle and PyTorch fine-tuned the networks and gave the answers; see make_finetuned.py."""

import pickle
import shutil

import numpy as np
import pytest
from cases import DATA, digests
from graphs import Net

import paddleio
from paddleio import FormatError, PaddleIOWarning, UnsupportedError, convert
from paddleio._cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*(no place for the extra|lacks the buffers)")

V2, V3 = DATA / "finetuned/v2", DATA / "finetuned/v3"
both = pytest.mark.parametrize("made", [V2, V3], ids=["2.6", "3.3"])
SCORES = {V2: "softmax_0.tmp_0", V3: "softmax_16.tmp"}
AFTER_NOISE = {V2: "tanh_0.tmp_0", V3: "tanh_31.tmp"}
LAYOUTS = ["paddle", "torch"]
LINEAR = ["first.weight", "second.weight", "head.weight"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers(made):
    with np.load(made / "answers.npz") as stored:
        return dict(stored)


def outputs_of(path, inputs):
    if path.endswith(".onnx"):
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        return session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
    predictor = paddleio.Predictor(path, optimize=False)
    return predictor.run({name: inputs[name] for name in predictor.input_names})[0]


def assert_gives(path, made, answer, tolerance=1e-5):
    expected = answers(made)
    assert np.abs(expected[answer] - expected["published"]).max() > 0.1
    np.testing.assert_allclose(outputs_of(path, expected), expected[answer], atol=tolerance)


def changed(made, change, name="changed.pdparams"):
    """tuned.pdparams without its name table, after `change` has edited the dict."""
    state = paddleio.load(made / "tuned.pdparams")
    change(state)
    paddleio.save(name, state)
    return name


@both
@pytest.mark.parametrize("target", ["m.onnx", "m.pdmodel", "m.json", "m.nb", "folder/"])
def test_every_target(made, target):
    convert(made / "published", target, weights=made / "tuned.pdparams")
    assert_gives(target, made, "tuned")


def test_a_target_of_tensors():
    convert(V2 / "published", "m.npz", weights=V2 / "tuned.pdparams", names="training", layout="torch")
    found, tuned = paddleio.load("m.npz"), paddleio.load(V2 / "tuned.pdparams")
    assert np.array_equal(found["first.weight"], tuned["first.weight"].T)


@both
@pytest.mark.parametrize(("model", "checkpoint"), [("copied", "tuned.pdparams"), ("published", "nested.pdparams")])
def test_copies_wrappers_and_optimiser_state(made, model, checkpoint):
    with pytest.warns(PaddleIOWarning, match=r"the extra (model.)?aux.weight, (model.)?aux.bias$"):
        convert(made / model, "m.pdmodel", weights=made / checkpoint)
    assert_gives("m.pdmodel", made, "tuned")


@both
@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("c.safetensors", {}, 1e-5),
        ("c.npz", {}, 1e-5),
        ("c.pdparams", {"dtype": "float16"}, 5e-3),
        ("c.safetensors", {"dtype": "bfloat16"}, 5e-2),
        ("c.safetensors.index.json", {"max_shard_size": 1000}, 1e-5),
    ],
)
def test_checkpoints_without_a_name_table(made, name, options, tolerance):
    paddleio.save(name, paddleio.load(made / "tuned.pdparams"), **options)
    names = {}
    if made is V3:  # which has no .info
        with pytest.raises(FormatError, match=r"missing \(batch_norm2d_0.b_0, .*--names-from"):
            convert(made / "published", "m.json", weights=name)
        names = {"names_from": made / "pretrained.pdparams"}
    convert(made / "published", "m.json", weights=name, **names)
    assert_gives("m.json", made, "tuned", tolerance)
    assert {array.dtype.name for array in paddleio.load("m.json").values()} == {"float32"}


@both
def test_a_checkpoint_of_internal_names(made):
    convert(made / "published", "tuned/", weights=made / "tuned.pdparams")
    paddleio.save("nested.pdparams", {"state": paddleio.load("tuned")})
    for checkpoint in ("tuned", "nested.pdparams"):
        with paddleio.open(checkpoint) as opened:
            convert(made / "published", "m.pdmodel", weights=opened)
        assert_gives("m.pdmodel", made, "tuned")


def test_training_names_outrank_internal_ones():
    convert(V2 / "published", "m.pdmodel", weights=V2 / "reordered.pdparams")
    assert_gives("m.pdmodel", V2, "reordered")
    convert(V2 / "tuned.pdparams", "renamed.pdparams", rename={"first.*": "other.*"})
    with pytest.raises(
        FormatError, match=r"2 missing \(first.bias, first.weight\); 4 extra \(other.weight.*use rename"
    ):
        convert(V2 / "published", "m.pdmodel", weights="renamed.pdparams")
    convert(V2 / "published", "m.pdmodel", weights="renamed.pdparams", rename={"other.*": "first.*"})
    assert_gives("m.pdmodel", V2, "tuned")


def test_a_misspelt_rule_is_shown_the_checkpoints_names():
    with pytest.raises(ValueError, match=r"nothing is called frist.weight; there are first.weight"):
        convert(V2 / "published", "m.onnx", weights=V2 / "tuned.pdparams", rename={"frist.weight": "other"})


def test_internal_names_of_other_layers_are_found_out():
    model, checkpoint = V3 / "published", V3 / "reordered.pdparams"
    with pytest.raises(FormatError, match=r"1 missing \(generated_tensor_0\); 3 extra \(shift,"):
        convert(model, "m.json", weights=checkpoint)
    with pytest.raises(
        FormatError, match=r"second.weight has the internal name linear_0.w_0, .* resembles first.weight"
    ):
        convert(model, "m.json", weights=checkpoint, rename={"shift": "generated_tensor_0"})
    convert(model, "m.json", weights=checkpoint, names_from=V3 / "pretrained.pdparams")
    assert_gives("m.json", V3, "reordered")


def test_a_layer_that_was_built_first_is_not_taken_for_the_head():
    state = pickle.loads((V3 / "tuned.pdparams").read_bytes())
    table = state["StructuredToParameterName@@"]
    for part in ("weight", "bias"):
        table[f"head.{part}"], table[f"aux.{part}"] = table[f"aux.{part}"], table[f"head.{part}"]
    with open("c.pdparams", "wb") as file:
        pickle.dump(state, file)
    with pytest.raises(FormatError, match=r"aux.weight has the internal name linear_2.w_0, .* resembles head.weight"):
        convert(V3 / "published", "m.json", weights="c.pdparams")


@both
def test_a_student_is_not_taken_for_its_teacher(made):
    model, checkpoint = made / "published", made / "distilled.pdparams"
    with pytest.raises(FormatError, match=r"several times, under Teacher., Student.; choose one with include"):
        convert(model, "m.pdmodel", weights=checkpoint)
    buffer = {"Student.shift": "generated_tensor_0"} if made is V3 else {}
    for options in ({"include": "Student.*", "rename": buffer}, {"rename": {**buffer, "Student.*": "*"}}):
        convert(model, "m.pdmodel", weights=checkpoint, **options)
        assert_gives("m.pdmodel", made, "distilled")


@pytest.mark.parametrize("name", [None, "c.safetensors", "c.pdparams"])
def test_pytorchs_layout(name):
    if name:  # nothing in the file says whose it is
        paddleio.save(name, paddleio.load(V3 / "torch.pt"))
    convert(V3 / "published", "m.onnx", weights=name or V3 / "torch.pt", names_from=V3 / "pretrained.pdparams")
    assert_gives("m.onnx", V3, "torch")


def test_square_matrices_that_nothing_tells_about():
    convert(V2 / "published", "blank.pdmodel", weights=changed(V2, lambda s: [s[k].fill(1) for k in (*LINEAR, "mix")]))
    with pytest.raises(UnsupportedError, match=r"nothing tells whether .*: mix; name those"):
        convert("blank.pdmodel", "m.onnx", weights=V3 / "torch.pt")
    convert("blank.pdmodel", "m.onnx", weights=V3 / "torch.pt", transpose="")
    assert_gives("m.onnx", V3, "torch")

    square = {"weights": "c.safetensors", "outputs": ["tanh_0.tmp_0"]}
    tuned = paddleio.load(V2 / "tuned.pdparams")
    paddleio.save("c.safetensors", {key: tuned[key] for key in tuned if key.startswith(("embed", "conv", "first"))})
    square["inputs"] = ["ids", "batch_norm_0.tmp_2"]
    with pytest.raises(UnsupportedError, match=r"nothing tells whether .*: first.weight; name those"):
        convert("blank.pdmodel", "m.pdmodel", **square)
    for options, flip in (
        ({"transpose": ""}, 1),
        ({"transpose": "first.*"}, -1),
        *(({"layout": x}, -1) for x in LAYOUTS),
    ):
        convert("blank.pdmodel", "m.pdmodel", **square, **options)
        assert np.array_equal(
            paddleio.load("m.pdmodel")["linear_0.w_0"], tuned["first.weight"].transpose((0, 1)[::flip])
        )


def test_all_faults_are_listed_and_nothing_is_written(tmp_path):
    def change(state):
        del state["conv.bias"], state["aux.weight"], state["aux.bias"]
        state |= {"head.bias": np.ones(5, "f4"), "mix": np.ones((8, 8), "i4"), "spare": np.ones(2, "f4")}

    message = (
        r"1 missing \(conv.bias\); 2 misshapen \(head.bias is float32\[5\], not float32\[3\], "
        r"mix is int32\[8, 8\], not float32\[8, 8\]\); 1 extra \(spare\)"
    )
    with pytest.raises(FormatError, match=message):
        convert(V2 / "published", "m.onnx", weights=changed(V2, change))
    assert [path.name for path in tmp_path.iterdir()] == ["changed.pdparams"]
    with pytest.raises(FormatError, match="only the state of an optimiser"):
        convert(V2 / "published", "m.onnx", weights=V2 / "tuned.pdopt")


def test_a_paddle_checkpoint_is_never_transposed():
    state = pickle.loads((V2 / "tuned.pdparams").read_bytes())
    with open("c.pdparams", "wb") as file:
        pickle.dump(state | {"head.weight": state["head.weight"].T}, file)
    with pytest.raises(FormatError, match=r"1 misshapen \(head.weight is float32\[3, 8\].*layout='paddle'"):
        convert(V2 / "published", "m.onnx", weights="c.pdparams")


def test_tied_weights_must_agree():
    with pytest.raises(FormatError, match=r"gru.weight_ih_l0 and gru.0.cell.weight_ih differ, but are one weight"):
        checkpoint = changed(V3, lambda state: state["gru.weight_ih_l0"].fill(0))
        convert(V3 / "published", "m.onnx", weights=checkpoint, names_from=V3 / "pretrained.pdparams")


def test_a_buffer_that_the_checkpoint_lacks_is_named():
    with pytest.warns(PaddleIOWarning, match="lacks the buffers shift, ramp, which keep"):
        convert(V2 / "published", "m.onnx", weights=changed(V2, lambda state: state.pop("shift")))


@both
@pytest.mark.parametrize("model", ["fused", "fused_in_place"])
def test_fused_branches_are_said_to_be(made, model):
    with pytest.raises(FormatError, match=r"extra \(.*narrow.weight.*seems to have fused branches"):
        convert(made / model, "m.onnx", weights=made / "branches.pdparams")


@pytest.mark.parametrize("kept", ["narrow.*", "bn.*"])
def test_each_sign_of_fusion_is_enough(kept):
    with pytest.raises(FormatError, match="seems to have fused"):
        convert(V2 / "fused_in_place", "m.onnx", weights=V2 / "branches.pdparams", include=["wide.*", "last.*", kept])


@pytest.mark.parametrize(("key", "shape"), [("first.lora_A", (8, 2)), ("embed.bias", (8,))])
def test_weights_that_belong_in_a_layer_are_no_spare_head(key, shape):
    with pytest.raises(FormatError, match="seems to have fused"):
        convert(V2 / "published", "m.onnx", weights=changed(V2, lambda state: state.update({key: np.ones(shape)})))


@pytest.mark.parametrize(
    ("key", "shape"),
    [("blocks.2.weight", (8, 8)), ("blocks.1.weight_g", (8,)), ("table", (5, 8)), ("last_norm.weight", (5,))],
    ids=["a deeper network", "frozen by the export", "perhaps behind a constant", "a further norm"],
)
def test_a_part_of_the_network_is_no_spare_head(key, shape):
    state = pickle.loads((V3 / "tuned.pdparams").read_bytes())
    with open("c.pdparams", "wb") as file:
        pickle.dump(state | {key: np.ones(shape, "float32")}, file)
    options = {"weights": "c.pdparams", "rename": {"first.*": "blocks.0.*", "second.*": "blocks.1.*"}}
    with pytest.raises(FormatError, match=f"the extra {key} seem to be part of the network"):
        convert(V3 / "published", "m.json", **options)
    convert(V3 / "published", "m.json", exclude=key, **options)
    assert_gives("m.json", V3, "tuned")


def test_further_heads_are_left_out():
    heads = {"head.*": "heads.0.*", "aux.weight": "heads.1.fc.weight", "aux.bias": "heads.1.norm.weight"}
    with pytest.warns(PaddleIOWarning, match="no place for the extra heads.1.fc.weight, heads.1.norm.weight"):
        convert(V3 / "published", "m.json", weights=V3 / "tuned.pdparams", rename=heads)
    assert_gives("m.json", V3, "tuned")


def test_pytorchs_names_for_prelu_and_instance_norm():
    scale, bias, slope = np.arange(6, dtype="float32").reshape(3, 2)
    paddleio.save("c.safetensors", {"norm.weight": scale, "norm.bias": bias, "act.weight": slope})
    convert(V2 / "named_otherwise", "m.pdmodel", weights="c.safetensors")
    expected = {"instance_norm2d_0.w_0": scale, "instance_norm2d_0.b_0": bias, "p_re_lu_0.w_0": slope}
    assert digests(paddleio.load("m.pdmodel")) == digests(expected)


def test_optimised_and_quantised_models_are_refused():
    convert(V2 / "published", "m.nb")
    convert(V2 / "published", "folded.pdmodel", optimize=True)
    quantised = next(path.parent for path in sorted((DATA / "quantised").glob("*/*.pdmodel")))
    for model, message in (("m.nb", "an optimiser has fused"), ("folded.pdmodel", "fused"), (quantised, "quantised")):
        with pytest.raises(paddleio.PaddleIOError, match=message):
            convert(model, "m.onnx", weights=V2 / "tuned.pdparams")


def test_a_weight_that_took_in_a_factor_is_not_replaced(tmp_path):
    net = Net()
    net.fetch(net.op("scale", X=net.conv(net.input(1, 2, 4, 4), 2, 3), scale=3.0))
    paddleio.save("trained.pdparams", {name: entry.array + 1 for name, entry in net.graph.weights.items()})
    convert(net.save(tmp_path), "optimised/model.pdmodel", optimize=True)
    with pytest.raises(paddleio.PaddleIOError, match="scaled"):
        convert("optimised", "new.onnx", weights="trained.pdparams")


def test_neither_set_of_weights_is_overwritten():
    shutil.copytree(V2 / "published", "model")
    shutil.copy(V2 / "tuned.pdparams", ".")
    for target, loss in (("model/inference.pdmodel", "its own weights"), ("tuned.pdparams", "the checkpoint")):
        with pytest.raises(UnsupportedError, match=f"would lose {loss}"):
            convert("model", target, weights="tuned.pdparams")
    assert digests(paddleio.load("model")) == digests(paddleio.load(V2 / "published"))


def test_a_program_alone_takes_weights():
    convert(V2 / "published", "whole.pdmodel", weights=V2 / "tuned.pdparams")
    shutil.copytree(V2 / "published", "model", ignore=shutil.ignore_patterns("*.pdiparams"))
    with pytest.raises(FormatError, match=r"1 missing \(ramp\)"):
        convert("model", "m.onnx", weights=V2 / "tuned.pdparams")
    convert("model", "m.onnx", weights="whole.pdmodel")
    assert_gives("m.onnx", V2, "tuned")


@both
def test_the_command_verifies_with_the_new_weights(made, capsys):
    arguments = ["--weights", str(made / "nested.pdparams"), "--include", "model.*", "--rename", "image=x", "--verify"]
    assert main(["convert", str(made / "published"), "m.pdmodel", *arguments]) == 0
    assert "equal" in capsys.readouterr().out
    inputs = answers(made)
    np.testing.assert_allclose(outputs_of("m.pdmodel", inputs | {"x": inputs["image"]}), inputs["tuned"], atol=1e-5)


@both
@pytest.mark.parametrize("target", ["m.onnx", "m.pdmodel", "m.json", "m.nb"])
def test_the_files_of_static_save_once_cut(made, target):
    with pytest.raises(FormatError, match="has no outputs of its own; name them"):
        convert(made / "static/net", target)
    convert(made / "static/net", target, inputs=["image"], outputs=[SCORES[made]])
    assert_gives(target, made, "static")


@both
def test_the_noise_of_training_is_not_deployed(made):
    with pytest.raises(UnsupportedError, match=r"depend on the random uniform.*, as with Dropout2D"):
        convert(made / "noisy/net", "m.onnx", outputs=[AFTER_NOISE[made]])


@both
def test_the_files_of_static_save_apart(made):
    program, checkpoint = next(made.glob("static/net.[pj]*[ln]")), made / "static/net.pdparams"
    for option in ("params", "weights"):
        convert(program.read_bytes(), "m.onnx", outputs=[SCORES[made]], **{option: checkpoint})
        assert_gives("m.onnx", made, "static")
    convert(checkpoint, "part.pdparams", exclude="linear_0.b_0")
    with pytest.raises(FileNotFoundError, match=r"lacks linear_0.b_0, which .* needs"):
        paddleio.open(program, "part.pdparams")
    shutil.copytree(made / "static", "own")
    with pytest.raises(UnsupportedError, match="would lose"):
        convert("own", f"own/{program.name}", outputs=[SCORES[made]])
