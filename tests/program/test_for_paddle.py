"""`.pdmodel` holds nothing that Paddle 2.6 would misread. tests/oracle/test_pdmodel.py asks the real one."""

from dataclasses import replace

import numpy as np
import pytest
from cases import DATA
from differential import Export
from graphs import Net, types_of
from packed_cases import packed, unpack
from program_desc import ProgramDesc
from small_programs import BACKWARD_SLICES, REFUSED_HALVES

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._ir.editor import Editor
from paddleio._ir.graph import Var
from paddleio._ir.inference import Inference
from paddleio._ir.normal import normalise
from paddleio._ir.passes import optimize
from paddleio._ir.passes.ports import cut
from paddleio._program.protobuf.for_paddle import for_paddle_2
from paddleio._program.protobuf.kernels import has_kernel, kernel_type
from paddleio._program.protobuf.writer import encode_program
from paddleio._program.reading import read_graph

RETIRED = {"flatten", "squeeze", "unsqueeze", "one_hot", "expand_as", "diag", "rnn_memory_helper"}
MISREAD = [
    *(name for name in packed() if "/protobuf_of_paddle_3/" in name or "/attributes/batch_statistics" in name),
    *"""1.8/activations_and_maths/elementwise_floordiv 1.8/activations_and_maths/elementwise_mod
    1.8/attributes/retired_settings_of_activations 1.8/control/static_rnn 1.8/creation/one_hot 1.8/resizing/pad2d
    1.8/tensors/diag 1.8/tensors/first_generation_repeats 1.8/tensors/first_generation_reshaping 1.8/vision/pool2d
    1.8/vision/pool2d_ceil_mode 1.8/vision/pool2d_same 1.8/vision/pool3d_options
    1.8/attributes/types_of_reductions 3.3/slicing/set_value_backwards_as_protobuf""".split(),
]


def converted(case, folder):
    export = Export(unpack(case, folder))
    paddleio.convert(*export.paths, folder / "new/m.pdmodel")
    return export, folder / "new/m.pdmodel"


def graph_of(path):
    with paddleio.open(path) as model:
        return read_graph(model._contents.program, {})


@pytest.mark.parametrize("case", MISREAD)
def test_a_respelt_program_means_the_same_to_its_own_paddle_and_to_2_6(case, tmp_path):
    export, path = converted(case, tmp_path)
    graph = graph_of(path)
    assert path.read_bytes() != export.paths[0].read_bytes()
    for op in graph.main.walk():
        assert op.type not in RETIRED
        assert {"trainable_statistics", "stable", "threshold", "beta"}.isdisjoint(op.attrs)
    export.paths = [path]
    export.check_predictor(False)
    path.write_bytes(encode_program(replace(graph, version=2_006_002)))
    export.check_predictor(False)


def test_constants_are_listed_where_paddle_2_looks(tmp_path):
    _, path = converted("3.3/protobuf_of_paddle_3/listed_constants", tmp_path)
    lists = [
        {name: value for name, value in op.attrs.items() if name.endswith("_values") and value}
        for op in graph_of(path).main.ops
        if op.type == "assign_value"
    ]
    numbers = [{f"{dtype}_values": [1, 0, 500]} for dtype in ("int32", "int64", "fp32")]
    assert lists == [*numbers, {"bool_values": [1, 0, 1]}]


def test_the_number_of_bits_follows_qmax(tmp_path):
    _, path = converted("3.3/protobuf_of_paddle_3/levels_from_qmax", tmp_path)
    assert [op.attrs["bit_length"] for op in graph_of(path).main.ops if op.type == "quantize_linear"] == [4]


@pytest.mark.parametrize("case", ["1.8/vision/conv2d", "2.6/vision/pool2d", "2.6/networks/transformer"])
def test_any_other_program_is_copied(case, tmp_path):
    export, path = converted(case, tmp_path)
    assert path.read_bytes() == export.paths[0].read_bytes()


@pytest.mark.parametrize(
    ("version", "lod", "kept", "expected"),
    [
        (2_006_002, (), 2, {"matmul_v2": 1, "elementwise_add": 1}),
        (2_006_002, (), 1, {"reshape2": 1, "matmul_v2": 1, "elementwise_add": 1}),
        (1_008_005, (), 2, {"matmul_v2": 1, "elementwise_add": 1}),
        (1_008_005, [[0, 1, 4]], 1, {"mul": 1, "elementwise_add": 1}),
    ],
)
def test_a_folded_product_is_one_that_openvino_reads_unless_lod_needs_mul(version, lod, kept, expected):
    net = Net()
    net.graph.version = version
    product = net.op("mul", X=net.input(4, 2, 3, lod=lod), Y=net.weight(6 // kept, 5), x_num_col_dims=kept)
    graph = for_paddle_2(optimize(net.fetch(net.arithmetic("add", product, net.weight(5)))))
    assert types_of(graph) == expected
    net.assert_same(graph)


@pytest.mark.parametrize("op_type", ["matmul", "matmul_v2"])
def test_lites_fc_from_a_matmul_takes_the_last_axis(op_type):
    net = Net()
    x, weight, bias, factors = net.input(2, 4, 4), net.weight(4, 4), net.weight(4), net.weight(4)
    y = net.op("fc", Input=x, W=weight, Bias=bias)
    net.graph.main.ops[-1].attrs = {"in_num_col_dims": 1, "op_type": op_type}
    graph = net.fetch(net.arithmetic("mul", y, factors, axis=1))
    w, b, f = (graph.weights[name].array for name in (weight, bias, factors))
    for each in (graph, optimize(graph), for_paddle_2(graph)):
        np.testing.assert_allclose(net.run(each)[0].data, (net.feeds[x].data @ w + b) * f[:, None], atol=1e-5)


def test_lites_batch_norm_always_uses_its_stored_statistics():
    net, from_lite = Net(), Net()
    for each in (net, from_lite):
        each.fetch(each.batch_norm(each.input(2, 3, 4, 4), 3))
    from_lite.graph.main.ops[1].attrs |= {"trainable_statistics": True, KERNEL_ATTRIBUTE: "batch_norm/def/4/1/1"}
    net.assert_same(from_lite.graph)
    net.assert_same(for_paddle_2(from_lite.graph))


def test_a_part_of_a_training_program_is_for_inference():
    net = Net()
    y = net.op("dropout", X=net.input(2, 3), is_test=False)
    assert [op.attrs["is_test"] for op in cut(net.graph, outputs=[y]).main.ops if op.type == "dropout"] == [True]


def test_scales_that_onednn_would_apply_are_refused(tmp_path):
    net = Net()
    net.fetch(net.op("matmul", X=net.input(2, 3), Y=net.weight(3, 3), use_mkldnn=True))
    net.graph.main.ops[1].attrs["Scale_out"] = 2.0
    with pytest.raises(paddleio.UnsupportedError, match="matmul with the attribute Scale_out"):
        paddleio.Predictor(net.save(tmp_path))


def test_paddle_lite_gets_the_attributes_that_it_has_no_default_for():
    net = Net()
    y = net.op("swish", X=net.input(2, 3))
    graph = for_paddle_2(net.fetch(net.op("less_than", X=y, Y=y)))
    assert [op.attrs for op in graph.main.ops[1:3]] == [{"beta": 1.0}, {"axis": -1, "force_cpu": False}]


def written(net, folder, version):
    net.graph.version = version
    (source := folder / "m.pdmodel").write_bytes(encode_program(net.graph))
    paddleio.convert(source, folder / "new/m.pdmodel")
    return source.read_bytes() == (folder / "new/m.pdmodel").read_bytes(), graph_of(folder / "new/m.pdmodel")


@pytest.mark.parametrize(
    ("op_type", "setting", "message"),
    [
        ("kldiv_loss", {"log_target": True, "unheard_of": 1}, "log_target=True"),
        ("round", {"decimals": 2, "unheard_of": 1}, "decimals=2"),
        ("scale", {"BiasTensor": "v0"}, "the input BiasTensor"),
    ],
)
def test_a_setting_that_only_paddle_3_reads_is_refused_if_it_cannot_be_spelt_out(op_type, setting, message, tmp_path):
    net = Net()
    net.fetch(net.op(op_type, X=net.input(2, 3), **setting))
    with pytest.raises(paddleio.UnsupportedError, match=f"Paddle 2.6 cannot run {op_type} with {message}"):
        written(net, tmp_path, 3_003_001)


def test_a_setting_that_only_paddle_3_reads_is_spelt_out(tmp_path):
    net = Net()
    x = net.input(2, 3)
    net.fetch(net.op("cumprod", X=x, dim=1, reverse=True))
    is_copy, graph = written(net, tmp_path, 3_003_001)
    assert not is_copy and "cumprod" not in types_of(graph)
    expected = np.cumprod(net.feeds[x].data[:, ::-1], 1)[:, ::-1]
    np.testing.assert_allclose(net.run(graph)[0].data, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("op_type", "dtype", "version", "expected"),
    [
        ("softmax", "float16", 3_003_001, {"cast": 2, "softmax": 1}),
        ("softmax", "float16", 2_006_002, {"softmax": 1}),  # made for a GPU, and copied
        ("abs", "int8", 3_003_001, {"cast": 2, "abs": 1}),
        ("tril_triu", "int32", 3_003_001, {"tril_triu": 1}),
    ],
)
def test_an_operator_is_computed_in_a_type_that_has_a_kernel(op_type, dtype, version, expected, tmp_path):
    net = Net()
    net.fetch(net.op(op_type, X=net.given(np.arange(-3, 3).reshape(2, 3).astype(dtype), (-1, 3))))
    is_copy, graph = written(net, tmp_path, version)
    assert (types_of(graph), is_copy) == (expected, "cast" not in expected)
    np.testing.assert_allclose(net.run(graph)[0].data, net.run(net.graph)[0].data, atol=1e-3, strict=True)


@pytest.mark.parametrize("case", [name for name in packed() if name.startswith("3.3/") and "types" in name])
def test_no_operator_lacks_a_kernel(case, tmp_path):
    e = Editor(normalise(graph_of(converted(case, tmp_path)[1])))
    assert [op.type for op in e.graph.main.walk() if not has_kernel(op.type, kernel_type(e, op))] == []


def test_what_is_spelt_out_holds_for_other_sizes_than_those_declared():
    net = Net()
    x = net.given(np.arange(10, dtype=np.float32).reshape(2, 5), (3, 4))
    rows = net.op(
        "cast", X=net.op("slice", Input=net.op("shape", Input=x), axes=[0], starts=[0], ends=[1]), out_dtype=6
    )
    product = net.op("cumprod", X=x, dim=1, reverse=True)
    graph = for_paddle_2(net.fetch(product, net.op("cast", X=rows, out_dtype=5)))
    assert graph.main.vars[x].shape == (3, 4)
    graph.main.vars[x].shape = net.graph.main.vars[x].shape = (-1, -1)
    net.assert_same(graph)


def test_index_put_starts_from_its_operand_in_every_run(tmp_path):
    ops = graph_of(converted("3.3/indexing/index_put", tmp_path)[1]).main.ops
    pairs = [(ops[at - 1], op) for at, op in enumerate(ops) if op.type == "index_put"]
    assert pairs and all(copy.outputs["Out"] == op.inputs["x"] == op.outputs["out"] for copy, op in pairs)


def test_a_folded_product_takes_an_empty_batch():
    net = Net()
    y = net.op("mul", X=net.input(0, 2, 3), Y=net.weight(6, 5))
    net.assert_same(for_paddle_2(optimize(net.fetch(net.arithmetic("add", y, net.weight(5))))))


@pytest.mark.parametrize("kind", [VarType.SELECTED_ROWS, VarType.STEP_SCOPES])
def test_lod_on_a_variable_that_cannot_have_any_is_not_written(kind):
    """Its levels would make a message that lacks a required field."""
    net = Net()
    net.graph.main.vars["odd"] = Var("odd", VarType.FP32, (2,), kind, lod_level=1)
    net.fetch(net.op("relu", X=net.input(2, 3)))
    (var,) = (var for var in ProgramDesc.FromString(encode_program(net.graph)).blocks[0].vars if var.name == "odd")
    assert var.type.type == kind and not var.type.HasField("dense_tensor")


def test_maxima_with_ceil_mode_keep_paddles_own_kernel():
    net = Net()
    window = {"ksize": [2, 2], "strides": [3, 2], "paddings": [1, 0], "ceil_mode": True}  # the last row is empty
    y = net.op("max_pool2d_with_index", X=net.input(2, 2, 7, 5), **window)
    net.graph.main.ops[-1].outputs["Mask"] = ["mask"]
    written = for_paddle_2(net.fetch(y, "mask"))
    assert types_of(written)["max_pool2d_with_index"] == 1 and len(written.main.ops) < 40 and not written.weights
    for found, expected in zip(net.run(written), net.run(net.graph), strict=True):
        np.testing.assert_array_equal(found.data, expected.data, strict=True)
    assert -1 in expected.data


def test_json_is_believed_until_an_edit_outdates_its_declarations(tmp_path, monkeypatch):
    source = DATA / "paddle/v3_convnet"
    with paddleio.open(source) as model:
        x, y = model.program.inputs[0], model.program.outputs[0]
    paddleio.convert(source, tmp_path / "fixed/m.pdmodel", input_shapes={x.name: (7, *x.shape[1:])})
    monkeypatch.delattr(Inference, "type_all")
    paddleio.convert(source, tmp_path / "plain/m.pdmodel")
    for folder, shape in (("fixed", (7, *y.shape[1:])), ("plain", y.shape)):
        with paddleio.open(tmp_path / folder) as model:
            assert model.program.outputs[0].shape == shape


@pytest.mark.parametrize("name", BACKWARD_SLICES)
def test_a_backward_slice_needs_no_gather_which_loses_the_shape_of_an_empty_tensor(tmp_path, name):
    case = BACKWARD_SLICES[name](tmp_path / "source")
    path = case.convert(tmp_path / "m.pdmodel")
    with paddleio.open(path) as model:
        assert "flip" in {op.type for op in model.program.ops}
    assert case.faults(case.run(path)) == {}


def test_no_set_value_has_the_dtype_bfloat16_which_paddle_2_refuses(tmp_path):
    case = REFUSED_HALVES["set_in_bfloat16"](tmp_path / "source")
    path = case.convert(tmp_path / "m.pdmodel")
    assert "set_value" not in types_of(graph_of(path))
    assert case.faults(case.run(path)) == {}


def test_no_sum_is_of_float16_which_paddle_2_takes_on_a_gpu_only(tmp_path):
    case = REFUSED_HALVES["sum_in_float16"](tmp_path / "source")
    path = case.convert(tmp_path / "m.pdmodel")
    block = graph_of(path).main
    (total,) = (op for op in block.ops if op.type == "reduce_sum")
    assert block.vars[total.inputs["X"][0]].data_type is VarType.FP32
    assert case.faults(case.run(path)) == {}
