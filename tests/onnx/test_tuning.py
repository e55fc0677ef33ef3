"""The rewrites of the ONNX graph keep the results, and fire only where they apply."""

from collections import Counter

import pytest
from graphs import Net

from paddleio._ir.passes import optimize
from paddleio._onnx.lowering import declared_inputs, lower
from paddleio._onnx.messages import OnnxModel


def tuned(net, *outputs):
    graph = optimize(net.fetch(*outputs))
    net.assert_same(graph)
    main = lower(graph, declared_inputs(graph), graph.outputs, 17, running=True)
    return Counter(node.op_type for node in OnnxModel(main, 17).message.graph.node)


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


@pytest.mark.parametrize(("batch", "classes", "gemms"), [(2, 4096, 1), (0, 4096, 1), (2, 10, 0)])
def test_wide_classifier(batch, classes, gemms):
    net = Net()
    steps = net.op("transpose2", X=net.input(batch, 16, 5), axis=[0, 2, 1])
    scores = net.arithmetic("add", net.op("matmul_v2", X=steps, Y=net.weight(16, classes)), net.weight(classes))
    assert tuned(net, net.op("softmax", X=scores, axis=2))["Gemm"] == gemms
