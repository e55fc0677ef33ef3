"""Exports keep to the spellings that tests/oracle/test_runtimes.py has shown to be right in other runtimes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Net
from packed_cases import unpack
from runnable import Runnable

import paddleio
from paddleio._bytes.writing.staging import Stage
from paddleio._ir.passes import optimize
from paddleio._ir.passes.ports import with_input_shapes
from paddleio._onnx.exporting import export

STATED = {
    "Conv": {"kernel_shape", "strides", "pads", "dilations", "group"},
    "ConvTranspose": {"kernel_shape", "strides", "pads", "dilations", "group"},
    "MaxPool": {"kernel_shape", "strides", "ceil_mode"},
    "AveragePool": {"kernel_shape", "strides", "ceil_mode"},
    "Resize": {"mode", "coordinate_transformation_mode"},
    "TopK": {"axis", "largest", "sorted"},
    "Gather": {"axis"},
    "Softmax": {"axis"},
    "ReduceMax": {"axes", "keepdims"},
    "Pad": {"mode"},
}
NEVER = {"Compress", "Size", "SpaceToDepth", "BitShift", "SequenceInsert", "SequenceAt", "ConcatFromSequence"}
SAMPLES = """networks/yolo_detector networks/greedy_decoder networks/transformer control/beam_search control/if_nested
detection/generate_proposals_v2 recurrent/rnn_lstm resizing/nearest_interp_v2_by_scales resizing/pixel_unshuffle
vision/pool2d vision/conv2d_transpose further_maths/bitwise tensors/unsqueeze2""".split()


def graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def exported(net, path, *outputs, input_shapes=(), **options):
    """The nodes of the file, which has to give what the unoptimised program gives."""
    graph = net.fetch(*outputs)
    with Stage(durable=False) as stage:
        export(stage, str(path), optimize(with_input_shapes(graph, dict(input_shapes))), **options)
    feeds = {name: tensor.data for name, tensor in net.feeds.items()}
    for found, expected in zip(onnxruntime.InferenceSession(path).run(None, feeds), net.run(graph), strict=True):
        np.testing.assert_allclose(found, expected.data, atol=1e-5, strict=True)
    return onnx.load(path).graph.node


@pytest.mark.parametrize("case", SAMPLES)
def test_nothing_is_left_to_the_runtime_to_assume(case, tmp_path):
    paddleio.convert(unpack(f"2.6/{case}", tmp_path / "case"), tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    every = list(graphs(model.graph))
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    assert len({graph.name for graph in every}) == len(every)
    assert all(output.type.tensor_type.HasField("shape") for output in model.graph.output)
    for node in (node for graph in every for node in graph.node):
        names = {attribute.name for attribute in node.attribute}
        assert node.op_type not in NEVER
        assert names >= STATED.get(node.op_type, set()), node
        assert not {"axis", "reduction"} <= names
        assert node.op_type != "Unsqueeze" or constants[node.input[1]].dims == [1]
        assert node.op_type != "LSTM" or not any(node.input[4:5])


def test_tuning_for_onnx_runtime_stays_out(tmp_path):
    net = Net()
    y = net.op("hard_swish", X=net.conv(net.enlarge(net.input(1, 48, 3, 4), 2), 48, 8, pad=1))
    y = net.conv(y, 8, 1, 2, op_type="conv2d_transpose", strides=[2, 2])
    nodes = exported(net, tmp_path / "m.onnx", y)
    assert [node.op_type for node in nodes] == ["Resize", "Conv", "HardSwish", "ConvTranspose", "Identity"]


def test_flattening_needs_no_arithmetic_on_shapes(tmp_path):
    net = Net()
    y = net.op("flatten_contiguous_range", X=net.input(2, 3, 4, 5), start_axis=2, stop_axis=3)
    assert [node.op_type for node in exported(net, tmp_path / "m.onnx", y)] == ["Reshape", "Identity"]


def test_a_squeezed_feature_map_keeps_its_rank(tmp_path):
    net = Net()
    y = net.op("squeeze2", X=net.conv(net.input(1, 3, 6, 7), 3, 2), axes=[2, 3])
    exported(net, tmp_path / "m.onnx", y)
    assert len(onnx.load(tmp_path / "m.onnx").graph.output[0].type.tensor_type.shape.dim) == 4


@pytest.mark.parametrize(("old", "new", "resizes"), [(16, 31, 1), (6, 9, 1), (14, 46, 0)])
def test_nearest_resizing_to_a_fixed_size_is_one_node_where_no_rounding_matters(old, new, resizes, tmp_path):
    net = Net()
    x = net.input(1, 2, old, old)
    y = net.op("nearest_interp_v2", X=x, out_h=new, out_w=new, align_corners=False, interp_method="nearest")
    nodes = exported(net, tmp_path / "m.onnx", y, input_shapes={x: (1, 2, old, old)})
    assert sum(node.op_type == "Resize" for node in nodes) == resizes


@pytest.mark.parametrize(("old", "new"), [(61, 122), (14, 46), (4100, 8200), (9000, 4500)])
def test_a_ratio_of_free_sizes_is_exact_without_a_division(old, new, tmp_path):
    net = Net()
    x, like = net.input(1, 1, 1, old), net.input(1, 1, 1, new)
    size = net.op("slice", Input=net.op("shape", Input=like), axes=[0], starts=[2], ends=[4])
    y = net.op("nearest_interp_v2", X=x, OutSize=size, align_corners=False, interp_method="nearest")
    assert {"Abs", "Div"}.isdisjoint(node.op_type for node in exported(net, tmp_path / "m.onnx", y))


def results(net, path):
    feeds = {name: tensor.data for name, tensor in net.feeds.items()}
    return onnxruntime.InferenceSession(path).run(None, feeds)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [41, 49, 4099])
def test_data_over_a_free_size_rounds_as_a_division_does(dtype, width, tmp_path):
    net, rows = Net(), np.arange(4 * width, dtype=dtype).reshape(4, width)
    rows[0, 1:4] = np.inf, -np.inf, np.nan
    x = net.given(rows, (-1, -1))
    size = net.op("slice", Input=net.op("shape", Input=x), axes=[0], starts=[1], ends=[2])
    size = net.op("cast", X=size, out_dtype=int(net.graph.main.vars[x].data_type))
    exported(net, tmp_path / "m.onnx", net.op("floor", X=net.arithmetic("div", x, size)))
    np.testing.assert_array_equal(results(net, tmp_path / "m.onnx")[0], np.floor(rows / width))


@pytest.mark.parametrize("threshold", [0.0, 0.5])
def test_nms_keeps_every_box_without_an_area(threshold, tmp_path):
    net, boxes = Net(), np.float32([[0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 3, 3], [1, 1, 3, 3.1], [0, 0, 0, 0]])
    kept = net.op("nms", slot="KeepBoxesIdxs", Boxes=net.given(boxes, (-1, 4)), iou_threshold=threshold)
    exported(net, tmp_path / "m.onnx", kept)
    assert results(net, tmp_path / "m.onnx")[0].tolist() == [0, 1, 2, 4]  # as Paddle 2.6 gives


@pytest.mark.parametrize(("kind", "declared"), [("max", -1), ("max", 1), ("avg", 1)])
def test_a_window_far_larger_than_the_image_still_gives_a_pixel(kind, declared, tmp_path):
    net = Net()
    x = net.given(np.float32([[[[7]]]]), (1, 1, declared, declared))
    y = net.op("pool2d", X=x, pooling_type=kind, ksize=[3, 3], strides=[2, 2], ceil_mode=True)
    exported(net, tmp_path / "m.onnx", y)
    assert results(net, tmp_path / "m.onnx")[0].tolist() == [[[[7]]]]


def test_a_batch_that_the_data_cuts_to_nothing_can_be_flattened(tmp_path):
    net = Net()
    x, end = net.input(2, 3, 4, 5), net.given(np.int64([0]), (1,))
    x = net.op("slice", Input=x, axes=[0], starts=[0], EndsTensor=end)
    exported(net, tmp_path / "m.onnx", net.op("flatten_contiguous_range", X=x, start_axis=2, stop_axis=3))
    assert results(net, tmp_path / "m.onnx")[0].shape == (0, 3, 20)


def test_where_expands_once_an_operand_whose_free_sizes_may_be_1(tmp_path):
    net = Net()
    mask = net.given(np.eye(3, dtype=bool), (-1, -1))
    y = net.op("where", Condition=mask, X=net.input(3, 3), Y=net.input(1, 3))
    assert [node.op_type for node in exported(net, tmp_path / "m.onnx", y)] == ["Shape", "Expand", "Where", "Identity"]


@pytest.mark.parametrize(("shape", "axis", "expected"), [((), 0, [1, 2]), ((3,), 1, [[1, 2]] * 3)])
def test_an_array_is_stacked_along_an_axis_that_its_elements_lack(shape, axis, expected, tmp_path):
    net = Net()
    x = net.given(np.ones(shape, np.float32), shape)
    array = net.op("write_to_array", X=x, I=net.given(np.int64([0]), (1,)))
    net.op("write_to_array", out=array, X=net.op("scale", X=x, scale=2.0), I=net.given(np.int64([1]), (1,)))
    exported(net, tmp_path / "m.onnx", net.op("tensor_array_to_tensor", X=array, axis=axis, use_stack=True))
    assert results(net, tmp_path / "m.onnx")[0].tolist() == expected  # as Paddle 2.6 gives


def test_sampling_at_nan_spoils_no_other_place_in_an_old_opset(tmp_path):
    net = Net()
    x = net.given(np.float32([[[[1, 2], [3, 4]]]]), (1, 1, 2, 2))
    grid = net.given(np.float32([[[[np.nan, 0], [0, 0]]]]), (1, 1, 2, 2))
    with Stage(durable=False) as stage:
        export(
            stage, str(tmp_path / "m.onnx"), net.fetch(net.op("grid_sampler", slot="Output", X=x, Grid=grid)), opset=11
        )
    assert results(net, tmp_path / "m.onnx")[0][0, 0, 0, 1] == 2.5


def test_floats_are_compared_by_value_and_not_by_bits(tmp_path):
    net = Net()
    x, y = (net.given(np.float32(row), (-1,)) for row in ([-0.0, np.nan, np.inf, 1], [0, np.nan, np.inf, 2]))
    nodes = exported(net, tmp_path / "m.onnx", net.op("equal", X=x, Y=y), net.op("cast", X=x, out_dtype=0))
    assert "Equal" not in {node.op_type for node in nodes}
    assert [each.tolist() for each in results(net, tmp_path / "m.onnx")] == [[1, 0, 1, 0], [0, 1, 1, 1]]


@pytest.mark.parametrize(("padding", "nodes"), [("zeros", 1), ("border", 1), ("reflection", 0)])
def test_only_a_reflecting_grid_gathers_its_pixels(padding, nodes, tmp_path):
    net = Net()
    y = net.op("grid_sampler", slot="Output", X=net.input(1, 2, 4, 5), Grid=net.input(1, 3, 3, 2), padding_mode=padding)
    assert sum(node.op_type == "GridSample" for node in exported(net, tmp_path / "m.onnx", y)) == nodes


def test_a_division_by_the_number_of_elements_is_a_product(tmp_path):
    net = Net()
    x = net.input(2, 3, 4)
    count = net.op("cast", X=net.op("size", Input=x), in_dtype=3, out_dtype=5)
    nodes = exported(net, tmp_path / "m.onnx", net.arithmetic("div", x, count))
    assert "Div" not in {node.op_type for node in nodes}


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(("stride", "layer"), [(1, "MatMul"), (2, "Conv")])
def test_a_free_number_of_1x1_filters_is_a_matrix_product(stride, layer, opset, tmp_path):
    net = Net()
    filters = net.given(net.rng.standard_normal((5, 3, 1, 1), np.float32), (-1, 3, 1, 1))
    y = net.conv(net.input(2, 3, 4, 6), 3, 5, Filter=filters, strides=[stride, stride])
    assert {node.op_type for node in exported(net, tmp_path / "m.onnx", y, opset=opset)} & {"MatMul", "Conv"} == {layer}


def test_filled_tensors_are_cast_and_added_before_they_are_expanded(tmp_path):
    net = Net()
    x = net.input(2, 3)
    twos = net.op("fill_any_like", X=x, value=2.0, dtype=5)
    ones = net.op("cast", X=net.op("fill_any_like", X=x, value=1.0, dtype=0), in_dtype=0, out_dtype=5)
    nodes = exported(net, tmp_path / "m.onnx", net.arithmetic("mul", x, net.arithmetic("add", twos, ones)))
    assert not {"Cast", "Add"} & {node.op_type for node in nodes}


@pytest.mark.parametrize("bounds", [(3, -1, -1), (-3, 0, 1), (1, 4, 2), (2, 2, 1)])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_gathering_by_a_computed_range(tmp_path, bounds, dtype):
    net, values = Net(), np.arange(5, dtype=np.float32)
    start, end, step = (net.given(dtype([bound]), (1,)) for bound in bounds)
    net.fetch(net.op("gather", X=net.weight(values=values), Index=net.op("range", Start=start, End=end, Step=step)))
    model, feeds = net.save(tmp_path), {name: tensor.data for name, tensor in net.feeds.items()}
    paddleio.convert(model, tmp_path / "m.onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)
    for (found,) in (exported, paddleio.Predictor(model).run(feeds)):
        np.testing.assert_array_equal(found, values[np.arange(*bounds)], strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_correction_for_halves_leaves_rounding_exact(dtype, tmp_path):
    every_half = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    last_whole = 2.0 ** np.finfo(dtype).nmant
    x = np.append(every_half[~np.isnan(every_half)], [last_whole - 0.5, last_whole + 1, np.nan]).astype(dtype)
    net = Net()
    graph = net.fetch(net.op("round", X=(name := net.given(x, (-1,))), to_even=True))
    with Stage(durable=False) as stage:
        export(stage, str(tmp_path / "m.onnx"), graph)
    assert "Round" not in {node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node}
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {name: x})
    np.testing.assert_array_equal(found, np.rint(x), strict=True)


@pytest.mark.parametrize("name", ["fake_quantize_rounding", "quantize_linear"])
def test_a_simulated_quantiser_leaves_no_half_to_the_runtime(name, tmp_path):
    case = Runnable(unpack(f"2.6/quantised/{name}", tmp_path / "case"))
    path = case.convert(tmp_path / "m.onnx")
    assert "Round" not in {node.op_type for node in onnx.load(path).graph.node}
    assert case.faults(onnxruntime.InferenceSession(path).run(None, case.inputs)) == {}
