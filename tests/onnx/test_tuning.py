"""The rewrites of the ONNX graph keep the results, and fire only where they apply."""

from collections import Counter

import numpy as np
import pytest
from graphs import Net

import paddleio
from paddleio._ir.passes import optimize
from paddleio._onnx.lowering import declared_inputs, lower
from paddleio._onnx.messages import OnnxModel


def tuned(net, *outputs, block=0):
    graph = optimize(net.fetch(*outputs))
    net.assert_same(graph)
    main = lower(graph, declared_inputs(graph), graph.outputs, 17, running=True, block=block)
    return Counter(node["op_type"] for node in OnnxModel(main, 17).graph["node"])


def doubling(net, x, inputs, outputs, size=2, **attrs):
    y = net.conv(x, inputs, outputs, size, **{"op_type": "conv2d_transpose", "strides": [size, size], **attrs})
    return net.arithmetic("add", y, net.weight(outputs), 1)


def gate(net, x, channels):
    pooled = net.op("pool2d", X=x, pooling_type="avg", adaptive=True, ksize=[1, 1])
    hidden = net.op("relu", X=net.conv(pooled, channels, 3, 1))
    return net.op("hard_sigmoid", X=net.arithmetic("add", net.conv(hidden, 3, channels, 1), net.weight(channels), 1))


@pytest.mark.parametrize(("size", "outputs", "shuffles"), [(2, 1, 1), (3, 1, 2), (2, 5, 2)])
def test_transposed_convs(size, outputs, shuffles):
    net = Net()
    y = net.op("relu", X=doubling(net, net.input(2, 4, 3, 5), 4, 6))
    found = tuned(net, net.op("sigmoid", X=doubling(net, y, 6, outputs, size)))
    assert not found["ConvTranspose"]
    assert found["Transpose"] == 2 * shuffles


@pytest.mark.parametrize(
    "attrs", [{"pad": 1}, {"strides": [2, 1]}, {"groups": 2}, {"output_padding": [1, 1]}, {"dilations": [2, 2]}]
)
def test_other_transposed_convs_stay(attrs):
    net = Net()
    assert tuned(net, doubling(net, net.input(2, 4, 3, 5), 4, 6, **attrs))["ConvTranspose"] == 1


@pytest.mark.parametrize("factors", [(2,), (4, 2), (4, 1, 2), (1, 4, 4, 2)])
def test_conv_of_enlarged_images(factors):
    net = Net()
    parts = [net.input(2, 48, 4 // factor, 12 // factor) for factor in factors]
    parts = [net.enlarge(x, factor) if factor > 1 else x for x, factor in zip(parts, factors, strict=True)]
    y = net.batch_norm(net.conv(net.op("concat", X=parts, axis=1), 48 * len(parts), 5, pad=1), 5)
    assert tuned(net, net.op("relu", X=y))["Transpose"] == 2


@pytest.mark.parametrize(("factor", "attrs"), [(3, {"pad": 1}), (2, {"pad": 0}), (2, {"pad": 1, "strides": [2, 2]})])
def test_other_convs_of_enlarged_images_stay(factor, attrs):
    net = Net()
    assert not tuned(net, net.conv(net.enlarge(net.input(1, 48, 3, 4), factor), 48, 5, **attrs))["Transpose"]


@pytest.mark.parametrize(("inputs", "size", "products"), [(4, 1, 1), (12, 1, 0), (4, 3, 0)])
def test_gated_residual(inputs, size, products):
    net = Net()
    x = net.conv(net.input(2, inputs, 5, 6), inputs, 16, size)
    found = tuned(net, net.arithmetic("add", x, net.arithmetic("mul", x, gate(net, x, 16))))
    assert (found["MatMul"], found["Add"]) == (products, 1)


@pytest.mark.parametrize("lateral", [(2, 8, 6, 10), (1, 8, 1, 10)])
def test_pyramid_level(lateral):
    net = Net()
    x = net.conv(net.input(*lateral), 8, 48, 1)
    x = net.arithmetic("add", x, net.arithmetic("mul", x, gate(net, x, 48)))
    level = net.arithmetic("add", x, net.enlarge(net.input(2, 48, 3, 5), 2))
    found = tuned(net, net.batch_norm(net.conv(level, 48, 5, pad=1), 5))
    assert (found["Conv"], found["Resize"]) == (1, 0)


def test_shift_between_convs():
    net = Net()
    x = net.op("hard_swish", X=net.conv(net.input(2, 4, 5, 6), 4, 16, 1))
    found = tuned(net, net.conv(net.op("scale", X=x, scale=0.5, bias=2.0), 16, 16, pad=1, groups=16))
    assert (found["BatchNormalization"], found["Add"]) == (1, 0)


@pytest.mark.parametrize(("middle", "convs"), [(16, 1), (2, 2)])
def test_pointwise_convs_merge_if_that_is_less_work(middle, convs):
    net = Net()
    x = net.batch_norm(net.conv(net.input(2, 16, 5, 6), 16, middle, 1), middle)
    assert tuned(net, net.batch_norm(net.conv(x, middle, 16, 1), 16))["Conv"] == convs


@pytest.mark.parametrize(("batch", "classes", "additions"), [(2, 4096, 0), (0, 4096, 0), (2, 10, 1)])
def test_wide_classifier(batch, classes, additions):
    net = Net()
    steps = net.op("transpose2", X=net.input(batch, 16, 5), axis=[0, 2, 1])
    scores = net.arithmetic("add", net.op("matmul_v2", X=steps, Y=net.weight(16, classes)), net.weight(classes))
    assert tuned(net, net.op("softmax", X=scores, axis=2))["Add"] == additions


def linear(net, x, inputs, outputs):
    return net.arithmetic("add", net.op("matmul_v2", X=x, Y=net.weight(inputs, outputs)), net.weight(outputs))


def attention(net, x, mask=None, keys=None):
    def heads(source):
        split = net.op("reshape2", X=linear(net, source, 12, 8), shape=[0, 0, 2, 4])
        return net.op("transpose2", X=split, axis=[0, 2, 1, 3])

    scores = net.op("matmul_v2", X=net.op("scale", X=heads(x), scale=0.25), Y=heads(keys or x), trans_y=True)
    shares = net.op("softmax", X=net.arithmetic("add", scores, mask) if mask else scores, axis=-1)
    mixed = net.op("transpose2", X=net.op("matmul_v2", X=shares, Y=heads(keys or x)), axis=[0, 2, 1, 3])
    return linear(net, net.op("reshape2", X=mixed, shape=[0, 0, 8]), 8, 12)


def tokens(net, *shape):
    return net.given(net.rng.standard_normal((*shape, 12), np.float32), (-1, -1, 12))


@pytest.mark.parametrize("mask", [None, (3, 1, 1, 5), (1, 2, 5, 5), (5, 5), (3, 2, 5, 1)])
def test_self_attention(mask):
    net = Net()
    x, mask = tokens(net, 3, 5), mask and net.given(net.rng.standard_normal(mask, np.float32), (-1,) * len(mask))
    found = tuned(net, attention(net, x, mask), block=16)
    assert (found["Attention"], found["Softmax"]) == (1, 0)


@pytest.mark.parametrize(
    ("steps", "order", "fused"),
    [(0, (0, 1, 2), 1), (-1, (0, 1, 2), 1), (5, (0, 1, 2), 0), (0, (1, 0, 2), 0), (0, (0, 1, 1), 0)],
)
def test_attention_from_one_layer(steps, order, fused):
    net = Net()
    split = net.op("reshape2", X=linear(net, tokens(net, 3, 5), 12, 24), shape=[0, steps, 3, 2, 4])
    stack = net.op("transpose2", X=split, axis=[2, 0, 3, 1, 4])
    q, k, v = (net.op("slice", Input=stack, axes=[0], starts=[at], ends=[at + 1], decrease_axis=[0]) for at in order)
    shares = net.op("softmax", X=net.op("matmul_v2", X=net.op("scale", X=q, scale=0.5), Y=k, trans_y=True), axis=-1)
    mixed = net.op("transpose2", X=net.op("matmul_v2", X=shares, Y=v), axis=[0, 2, 1, 3])
    assert tuned(net, net.op("reshape2", X=mixed, shape=[0, steps, 8]), block=16)["Attention"] == fused


def test_heads_that_are_joined_across_steps_stay():
    net = Net()
    x = tokens(net, 3, 6)
    q, k, v = (net.op("reshape2", X=linear(net, x, 12, 8), shape=[0, -1, 2, 8]) for _ in range(3))
    q, k, v = (net.op("transpose2", X=each, axis=[0, 2, 1, 3]) for each in (q, k, v))
    shares = net.op("softmax", X=net.op("matmul_v2", X=q, Y=k, trans_y=True), axis=-1)
    mixed = net.op("transpose2", X=net.op("matmul_v2", X=shares, Y=v), axis=[0, 2, 1, 3])
    assert not tuned(net, net.op("reshape2", X=mixed, shape=[0, 0, 16]), block=16)["Attention"]


def test_attention_to_other_keys_stays():
    net = Net()
    assert not tuned(net, attention(net, tokens(net, 2, 5), keys=tokens(net, 2, 7)), block=16)["Attention"]


@pytest.mark.parametrize(("steps", "masks"), [((0, 5), 1), ((2, 0), 1), ((1, 5), 3)])
def test_attention_to_nothing_or_with_a_wider_mask(tmp_path, steps, masks):
    net = Net()
    x, mask = tokens(net, *steps), net.given(np.zeros((masks, 1, 1, steps[1]), np.float32), (-1, 1, 1, -1))
    expected = net.run(net.fetch(attention(net, x, mask)))[0].data
    found = paddleio.Predictor(net.save(tmp_path)).run(*(each.data for each in net.feeds.values()))[0]
    np.testing.assert_allclose(found, expected, atol=2e-5, strict=True)


def encoded(net, steps=5):
    x = tokens(net, 2, steps)
    x = net.arithmetic("add", x, attention(net, x, net.given(np.float32([[0, -3, 1, 0, 2][:steps]]), (-1, -1))))
    x = net.op("layer_norm", slot="Y", X=x, Scale=net.weight(12), Bias=net.weight(12), begin_norm_axis=2)
    return net.arithmetic("add", x, linear(net, net.op("gelu", X=linear(net, x, 12, 20)), 20, 12))


def products_of_all_rows(net, *outputs):
    graph = optimize(net.fetch(*outputs))
    net.assert_same(graph)
    main = lower(graph, declared_inputs(graph), graph.outputs, 18, running=True)
    OnnxModel(main, 18)
    sliced = set()
    for node in main.nodes:
        if node.type == "Slice" or sliced & {x.name for x in node.inputs}:
            sliced.add(node.outputs[0].name)
    return sum(node.type == "MatMul" and node.outputs[0].name not in sliced for node in main.nodes)


@pytest.mark.parametrize("steps", [1, 5])
@pytest.mark.parametrize(("start", "end", "whole"), [(0, 1, 0), (-1, 2**31 - 1, 0), (0, 2, 8)])
def test_no_layer_is_computed_for_rows_that_are_dropped(steps, start, end, whole):
    net = Net()
    row = net.op("slice", Input=encoded(net, steps), axes=[1], starts=[start], ends=[end])
    assert products_of_all_rows(net, row) == whole


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize(
    ("queries", "keys"), [((3, 4), (3, 7)), ((1, 4), (3, 7)), ((3, 4), (1, 7)), ((2, 0), (2, 3)), ((2, 3), (2, 0))]
)
def test_one_query_whose_shares_have_any_sum(tmp_path, queries, keys, has_bias):
    net = Net()
    x, other = tokens(net, *queries), tokens(net, *keys)

    def heads(source):
        y = linear(net, source, 12, 8) if has_bias else net.op("matmul_v2", X=source, Y=net.weight(12, 8))
        return net.op("transpose2", X=net.op("reshape2", X=y, shape=[0, 0, 2, 4]), axis=[0, 2, 1, 3])

    shares = net.op("tanh", X=net.op("matmul_v2", X=heads(x), Y=heads(other), trans_y=True))
    row = net.op("slice", Input=net.op("matmul_v2", X=shares, Y=heads(other)), axes=[2], starts=[0], ends=[1])
    assert not products_of_all_rows(net, row)
    found = paddleio.Predictor(net.save(tmp_path)).run(*(each.data for each in net.feeds.values()))[0]
    np.testing.assert_allclose(found, net.run(net.graph)[0].data, atol=2e-5, strict=True)


def test_a_row_of_what_has_no_operands():
    net = Net()
    noise = net.op("uniform_random", shape=[3, 4], min=2.0, max=3.0, dtype=5)
    row = net.op("slice", Input=net.op("floor", X=noise), axes=[0], starts=[0], ends=[1])
    assert tuned(net, net.arithmetic("add", net.input(1, 4), row))["Floor"] == 1


def test_rows_that_another_reader_needs_stay():
    net = Net()
    x = encoded(net)
    rows = [net.op("slice", Input=x, axes=[1], starts=[start], ends=[end]) for start, end in ((0, 1), (-1, 2**31 - 1))]
    assert products_of_all_rows(net, *rows) == 8


@pytest.mark.parametrize(("axis", "whole"), [(0, 0), (2, 8)])
def test_a_row_of_another_axis(axis, whole):
    net = Net()
    row = net.op("slice", Input=encoded(net), axes=[axis], starts=[0], ends=[1])
    assert products_of_all_rows(net, row) == whole


@pytest.mark.parametrize("shape", [(2, 2, 9, 8), (2, 3, 9, 8), (2, 7, 9, 8), (0, 3, 9, 8)])
def test_softmax_of_channels(shape):
    net = Net()
    x = net.input(*shape)
    net.feeds[x].data[:, 0, 0, :3] = [-np.inf, 1e4, np.nan]
    assert not tuned(net, net.op("softmax", X=x, axis=1))["Softmax"]


def test_adaptive_pool_transposes_no_image():
    net = Net()
    pooled = net.op("pool2d", X=net.input(2, 3, 7, 9), pooling_type="avg", adaptive=True, ksize=[3, 2])
    assert tuned(net, pooled)["Transpose"] == 1
