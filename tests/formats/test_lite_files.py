"""Paddle-Lite files: the real optimiser's, and some built here for what it was not seen to write."""

import random
import struct

import numpy as np
import pytest
from cases import Case, cases, digests, without_details
from lite_builder import lite_file

import paddleio
from paddleio import FormatError, PaddleIOError, TruncatedError, UnsupportedError, VarType
from paddleio._ir.graph import AttrType
from paddleio._program import read_graph

FOLDER = Case("lite/mlp_x86_v2_6_folder")
ONE_OF_EACH = [Case(f"lite/{name}") for name in ("conv_arm_v2_6_meta0", "conv_x86_v2_7_meta1", "conv_x86_v2_12_int8")]


def graph_of(model):
    return read_graph(model._contents.program, model._contents.index)


@pytest.mark.parametrize("case", cases("lite"), ids=repr)
def test_weights_are_those_of_lite(case):
    decoded = {**case.tensors, **without_details(case.expected.get("dequantized", {}))}
    with paddleio.open(*case.paths, dequantize=False) as model:
        assert digests(model) == case.tensors
        assert not any(model[name].flags.owndata for name in model)
    assert digests(paddleio.open(case.folder)) == decoded
    assert digests(paddleio.load(*case.paths)) == decoded


@pytest.mark.parametrize("case", cases("lite"), ids=repr)
def test_every_operator_reads_a_weight_or_an_earlier_result(case):
    model = paddleio.open(*case.paths)
    graph, known = graph_of(model), {"feed", *model}
    assert graph.inputs == [variable.name for variable in model.program.inputs] == case.expected["run"]["inputs"]
    assert len(model.program.outputs) == case.expected["run"]["n_outputs"]
    for op in graph.main.ops:
        assert known.issuperset(op.reads())
        assert op.attrs["__@kernel_type_attr@__"].startswith(op.type + "/")
        known.update(op.writes())


def test_the_three_meta_versions_give_the_same_first_convolution():
    for case, version in zip(ONE_OF_EACH, ("v2.6.3", "v2.7.1", "v2.12"), strict=True):
        model = paddleio.open(*case.paths)
        conv = next(op for op in graph_of(model).main.ops if op.type == "conv2d")
        assert model._contents.writer == f"Paddle-Lite {version}"
        assert (conv.inputs["Input"], conv.attrs["dilations"], conv.attrs["groups"]) == (["image"], [1, 1], 1)
        assert conv.attr_types["dilations"] is AttrType.INTS


def test_meta_version_0_does_not_know_its_inputs():
    (old,), (new,) = (paddleio.open(*case.paths).program.inputs for case in ONE_OF_EACH[::2])
    assert (old.dtype, old.shape, new.dtype, new.shape) == (None, None, np.float32, (-1, 3, 12, 12))


def test_windows_of_dequantised_weights():
    rng = random.Random(0)
    for case in (Case("lite/attn_x86_v2_12_int16"), ONE_OF_EACH[2]):
        model = paddleio.open(*case.paths)
        for name in case.expected["dequantized"]:
            whole = model[name].ravel()
            for _ in range(20):
                first, end = sorted(rng.choices(range(whole.size + 1), k=2))
                assert model.read(name, seek=first, shape=[end - first]).tobytes() == whole[first:end].tobytes()


def test_the_old_form_from_any_of_its_parts():
    program, params = FOLDER.folder / "__model__.nb", FOLDER.folder / "param.nb"
    for sources in ([program], [params], [program, params], [program.read_bytes(), params.read_bytes()]):
        model = paddleio.open(*sources)
        assert digests(model) == FOLDER.tensors and len(model.program.inputs) == 2
    assert digests(paddleio.open(params.read_bytes())) == FOLDER.tensors
    with pytest.raises(FormatError, match="needs 5 weights"):
        paddleio.open(program.read_bytes())
    with pytest.raises(FormatError, match="another model's"):
        paddleio.open(program, params.read_bytes().replace(b"fc_0.w_0", b"fc_9.w_0"))


def test_the_old_form_with_a_file_for_each_parameter(tmp_path):
    params = (FOLDER.copy_to(tmp_path) / "param.nb").read_bytes()
    (tmp_path / "param.nb").unlink()
    starts = sorted((params.index(struct.pack("<Q", len(name)) + name.encode()), name) for name in FOLDER.tensors)
    for (start, name), (end, _) in zip(starts, [*starts[1:], (len(params), "")], strict=True):
        (tmp_path / f"{name}.nb").write_bytes(params[start:end])
    assert digests(paddleio.load(tmp_path)) == FOLDER.tensors
    (tmp_path / "fc_0.w_0.nb").unlink()
    with pytest.raises(FileNotFoundError, match=r"fc_0\.w_0\.nb"):
        paddleio.open(tmp_path)


def cuts(data):
    return [*range(48), *range(48, len(data), len(data) // 150), *range(len(data) - 48, len(data))]


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=repr)
def test_a_cut_file_is_refused(case):
    data = case.paths[0].read_bytes()
    for size in cuts(data):
        with pytest.raises(TruncatedError):
            paddleio.open(data[:size])


def test_a_cut_part_of_the_old_form_is_refused():
    program, params = ((FOLDER.folder / name).read_bytes() for name in ("__model__.nb", "param.nb"))
    for pair in [(program[:size], params) for size in cuts(program)] + [(program, params[:n]) for n in cuts(params)]:
        with pytest.raises(TruncatedError):
            paddleio.open(*pair)


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=repr)
def test_damage_raises_only_our_errors(case):
    data, rng, refused = case.paths[0].read_bytes(), random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(data)
        for _ in range(4):
            damaged[rng.randrange(26, len(data))] = rng.choice([0, 1, 127, 128, 255])
        try:
            model = paddleio.open(damaged)
            digests(model), graph_of(model)
        except PaddleIOError:
            refused += 1
    assert refused


def test_a_fold_does_not_apply():
    with pytest.raises(FormatError, match="leave the option out"):
        paddleio.open(*ONE_OF_EACH[0].paths, quantization_fold=1)


def test_sub_blocks_columns_and_the_newest_attribute_types():
    loop = {0: "while", 3: [{0: "sub_block", 2: 1}, {0: "d", 1: 15, 14: 0.1}, {0: "ds", 1: 12, 15: np.array([0.2])}]}
    feed = {0: "feed", 2: [{0: "Out", 1: ["x"]}]}
    graph = graph_of(paddleio.open(lite_file([[feed, loop], [{0: "relu"}]])))
    assert [op.type for op in graph.main.walk()] == ["feed", "while", "relu"]
    assert graph.main.ops[0].attrs == {"col": 0}
    assert (graph.main.ops[1].attrs["d"], graph.main.ops[1].attrs["ds"]) == (0.1, [0.2])
    with pytest.raises(FormatError, match="used twice"):
        graph_of(paddleio.open(lite_file([[loop], [loop]])))
    with pytest.raises(UnsupportedError, match="unknown type 40"):
        graph_of(paddleio.open(lite_file([[{0: "relu", 3: [{0: "a", 1: 40}]}]])))


def test_shared_tables_cannot_multiply_the_work():
    op = {0: "feed", 1: [{0: "X", 1: ["x"] * 2000}] * 2000}
    with pytest.raises(FormatError, match="shared parts"):
        paddleio.open(lite_file([[op] * 2000]))


def test_scales_by_column_by_tensor_and_of_the_wrong_length():
    stored = np.arange(6, dtype="i1").reshape(2, 3)

    def opened(scales, attribute="w_quant_scale", **options):
        attrs = [{0: "quantize_weight_bits", 2: 8}, {0: attribute, 1: 4, 6: np.array(scales, "f4")}]
        return paddleio.open(lite_file([[{0: "mul", 3: attrs}]], [("w", VarType.INT8, [2, 3], stored)]), **options)["w"]

    assert opened([1, 2, -4]).tolist() == [[0, 2, -8], [3, 8, -20]]
    assert opened([0.5]).tolist() == [[0, 0.5, 1], [1.5, 2, 2.5]]
    assert opened([1, 2, 3], "Y0_scale").dtype == opened([1, 2], dequantize=False).dtype == np.int8
    with pytest.raises(FormatError, match="2 scales"):
        opened([1, 2])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ([("w", VarType.FP32, [3], np.zeros(2, "f4"))], "takes 12 bytes but 8"),
        ([("w", VarType.FP32, [-1, -2], np.zeros(2, "f4"))], "no tensor can have"),
        ([("w", VarType.FP32, [0, 2**62, 2**62], np.zeros(0, "f4"))], "no tensor can have"),
        ([("w", VarType.READER, [2], np.zeros(2, "f4"))], "type code"),
        ([("w", VarType.FP32, [1], np.full(1, value, "f4")) for value in (1, 2)], "two different tensors"),
    ],
)
def test_impossible_parameters(params, message):
    with pytest.raises(FormatError, match=message):
        paddleio.open(lite_file([[]], params))
