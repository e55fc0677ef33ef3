"""Images that stay in ONNX Runtime's blocked layout give the results of the plain program."""

from collections import Counter

import numpy as np
import pytest
from graphs import Net

import paddleio
from paddleio._ir.passes import optimize
from paddleio._onnx.lowering import declared_inputs, lower
from paddleio._onnx.messages import OnnxModel

ACTIVATIONS = ("relu", "relu6", "hard_swish", "hard_sigmoid", "leaky_relu", "sigmoid", "tanh", "swish", "gelu", "elu")
WIDTHS = (2, 6, 8, 16, 24, 32, 58)


def pooled(net, x, kind="avg"):
    return net.op("pool2d", X=x, pooling_type=kind, adaptive=True, ksize=[1, 1])


def gated(net, x, channels):
    hidden = net.op("relu", X=net.conv(pooled(net, x), channels, 5, 1))
    return net.arithmetic("mul", x, net.op("hard_sigmoid", X=net.conv(hidden, 5, channels, 1)))


def resized_like(net, x, other, **attrs):
    size = net.op("slice", Input=net.op("shape", Input=other), axes=[0], starts=[2], ends=[4])
    return net.op("bilinear_interp_v2", X=x, OutSize=size, interp_method="bilinear", **attrs)


def random_layer(net, x, channels):
    """The result and its channels. No layer leaves an image with no pixels."""

    def pick(*choices):
        return choices[net.rng.integers(len(choices))]

    def windowed(outputs, groups):
        size, dilation = pick(1, 3, 5), pick(1, 1, 2)
        attrs = {"strides": [pick(1, 1, 2), pick(1, 1, 2)], "dilations": [dilation] * 2}
        return net.conv(x, channels, outputs, size, size // 2 * dilation + pick(0, 0, 1), groups, **attrs)

    def shrunk():
        return net.conv(x, channels, channels, 3, 1, strides=[2, 2])

    wide, aligned = pick(*WIDTHS), {"align_corners": pick(True, False), "align_mode": pick(0, 1)}
    same_width = (
        lambda: windowed(channels, channels),
        lambda: windowed(channels, 2),
        lambda: net.op(pick(*ACTIVATIONS), X=x),
        lambda: net.op(pick(*ACTIVATIONS), X=windowed(channels, 1)),
        lambda: net.batch_norm(x, channels),
        lambda: net.op("scale", X=x, scale=0.5, bias=0.25),
        lambda: net.arithmetic(pick("add", "mul", "sub"), x, net.weight(channels), 1),
        lambda: net.op("relu", X=net.arithmetic("add", net.conv(x, channels, channels, 3, 1), x)),
        lambda: net.arithmetic(pick("add", "sub", "mul"), x, net.op("tanh", X=x)),
        lambda: net.arithmetic(pick("add", "mul"), x, pooled(net, x, pick("avg", "max"))),
        lambda: net.arithmetic("add", x, resized_like(net, shrunk(), x, **aligned)),
        lambda: gated(net, x, channels),
        lambda: net.enlarge(shrunk(), 2),
        lambda: net.op("bilinear_interp_v2", X=x, scale=[1.0, 2.0], interp_method="bilinear", **aligned),
        lambda: net.op("softmax", X=x, axis=1),
        lambda: net.op(
            "pool2d", X=x, pooling_type=pick("avg", "max"), ksize=[3, 3], strides=[2, 1], paddings=[1, 1],
            exclusive=pick(True, False), ceil_mode=pick(True, False),
        ),
        lambda: net.op("pool2d", X=x, pooling_type="avg", adaptive=True, ksize=[3, 4]),
    )  # fmt: skip
    match net.rng.integers(6):
        case 0:
            return windowed(wide, 1), wide
        case 1:
            return net.op("concat", X=[x, net.conv(x, channels, wide, 1)], axis=1), channels + wide
    return pick(*same_width)(), channels


def random_network(seed):
    net = Net(seed)
    inputs, channels = net.rng.choice([3, 20]), int(net.rng.choice(WIDTHS))
    x = net.conv(net.input(seed % 3 + 1, inputs, *net.rng.integers(1, 14, 2)), inputs, channels, 3, 1)
    middle = x
    for depth in range(8):
        x, channels = random_layer(net, x, channels)
        middle = x if depth == seed % 8 else middle
    return net, dict.fromkeys([x, middle] if seed % 2 else [x])


def kinds(net, block, **given):
    graph = optimize(net.graph)
    inputs = {name: declared._replace(**given) for name, declared in declared_inputs(graph).items()}
    main = lower(graph, inputs, graph.outputs, 18, running=True, block=block)
    return Counter(node["op_type"] for node in OnnxModel(main, 18).graph["node"])


@pytest.mark.parametrize("seed", range(90))
def test_random_networks(seed):
    net, outputs = random_network(seed)
    net.assert_same(optimize(net.fetch(*outputs)))


@pytest.mark.parametrize("block", [8, 16])
def test_a_mobile_block_is_reordered_once(block):
    net = Net()
    x = net.op("relu", X=net.conv(net.input(1, 3, 8, 8), 3, 24))
    y = net.op("hard_swish", X=net.batch_norm(net.conv(x, 24, 58, 1), 58))
    y = gated(net, net.op("relu6", X=net.conv(y, 58, 58, 3, 1, groups=58)), 58)
    net.fetch(net.op("relu", X=net.arithmetic("add", net.conv(y, 58, 24, 1), x)))
    found = kinds(net, block)
    assert (found["ReorderInput"], found["ReorderOutput"], found["Conv"]) == (0, 1, 6)
    assert not found.keys() & {"Add", "Mul", "Relu", "Clip", "HardSigmoid"}


@pytest.mark.parametrize("shapes", [[(1, 16, 1, 5), (1, 16, 4, 5)], [(1, 16, 4, 5), (3, 16, 1, 1)]])
@pytest.mark.parametrize("kind", ["add", "mul"])
def test_images_of_open_sizes_broadcast(shapes, kind):
    net = Net()
    a, b = (net.conv(net.input(*shape), 16, 24, 1) for shape in shapes)
    net.assert_same(optimize(net.fetch(net.conv(net.arithmetic(kind, a, b), 24, 8, 1))))


@pytest.mark.parametrize(("corners", "mode"), [(True, 1), (False, 0), (False, 1)])
@pytest.mark.parametrize(
    ("given", "wanted"), [((3, 4), (6, 8)), ((1, 1), (2, 2)), ((1, 3), (2, 6)), ((3, 4), (6, 9)), ((3, 4), (5, 8))]
)
def test_resizing_to_the_size_of_another_image(given, wanted, corners, mode):
    net = Net()
    x = net.conv(net.input(2, 16, *given), 16, 24, 1)
    y = resized_like(net, x, net.input(2, 1, *wanted), align_corners=corners, align_mode=mode)
    net.assert_same(optimize(net.fetch(net.conv(y, 24, 8, 1))))


def test_one_predictor_takes_any_batch_and_size(tmp_path):
    net = Net()
    x = gated(net, net.conv(net.input(1, 20, 6, 6), 20, 24, 3, 1), 24)
    net.fetch(net.arithmetic("add", x, resized_like(net, net.conv(x, 24, 24, strides=[2, 2]), x)))
    tuned, plain = (paddleio.Predictor(net.save(tmp_path), optimize=optimized) for optimized in (True, False))
    for batch, size in ((1, 6), (3, 6), (0, 6), (1, 9), (2, 3)):
        image = net.rng.standard_normal((batch, 20, size, size), np.float32)
        np.testing.assert_allclose(tuned.run(image)[0], plain.run(image)[0], atol=2e-5, strict=True)
    with pytest.raises(paddleio.FormatError, match="channels"):
        tuned.run(np.zeros((1, 24, 6, 6), np.float32))


def test_filters_start_on_a_cache_line():
    net = Net()
    graph = optimize(net.fetch(net.conv(net.conv(net.input(1, 20, 5, 5), 20, 24), 24, 40)))
    main = lower(graph, declared_inputs(graph), graph.outputs, 18, running=True, block=16)
    filters = [entry.read(name) for name, entry in OnnxModel(main, 18).large.items()]
    assert [each.ctypes.data % 64 for each in filters] == [0, 0]


def pooled_by(net, x, size, stride, kind="max"):
    return net.op("pool2d", X=x, pooling_type=kind, ksize=[size] * 2, strides=[stride] * 2, paddings=[0, 0])


@pytest.mark.parametrize("optimized", [True, False])
@pytest.mark.parametrize(("kind", "channels"), [("max", 16), ("avg", 9)])
def test_an_image_too_low_for_a_pool_is_refused(tmp_path, optimized, kind, channels):
    net = Net()
    net.fetch(pooled_by(net, net.conv(net.input(1, 3, 4, 4), 3, channels, 1), 3, 2, kind))
    predictor = paddleio.Predictor(net.save(tmp_path), optimize=optimized)
    with pytest.raises(paddleio.FormatError, match="height 1 is too small for its window"):
        predictor.run(np.ones((1, 3, 1, 8), np.float32))
    assert predictor.run(np.ones((1, 3, 2, 8), np.float32))[0].shape == (1, channels, 1, 3)


def test_a_pool_wider_than_its_image_leaves_one_pixel():
    net = Net()
    image = net.conv(net.input(1, 16, 2, 2), 16, 16, 1)
    x = pooled(net, image)
    grown = net.conv(pooled_by(net, x, 2, 2), 16, 16, 2, 1)  # 2 by 2, and so no gate
    net.assert_same(optimize(net.fetch(net.arithmetic("mul", image, grown))))


@pytest.mark.parametrize("bounded", ["relu6", "sigmoid"])
def test_an_infinite_pixel_does_not_leak_through_the_filling(bounded):
    net = Net()
    x = net.input(1, 3, 4, 4)
    net.feeds[x].data[0, 1, 2, 2] = np.inf
    graph = optimize(net.fetch(net.conv(net.op(bounded, X=net.conv(x, 3, 9, 1)), 9, 5, 1)))
    assert np.isfinite(net.run(graph)[0].data).all()
    net.assert_same(graph)


def wide_network(height=None):
    net = Net()
    x = net.given(net.rng.standard_normal((1, 128, height or 5, 5), np.float32), (-1, 128, height or -1, -1))
    y = net.op("relu", X=net.arithmetic("add", net.conv(x, 128, 144, 3, 1), net.weight(144), 1))
    net.fetch(net.arithmetic("add", net.conv(y, 144, 128, 3, 1), x))
    return net


def test_wide_convolutions_in_bands_take_any_batch_and_size(tmp_path):
    net = wide_network()
    tuned, plain = (paddleio.Predictor(net.save(tmp_path), optimize=optimized) for optimized in (True, False))
    for batch, height, width in ((1, 12, 7), (3, 13, 1), (0, 6, 6), (1, 1, 9), (2, 2, 3), (1, 7, 20)):
        image = net.rng.standard_normal((batch, 128, height, width), np.float32)
        (expected,) = plain.run(image)
        np.testing.assert_allclose(tuned.run(image)[0], expected, atol=5e-6 * abs(expected).max(initial=1), strict=True)


@pytest.mark.parametrize("block", [8, 16])
@pytest.mark.parametrize(("height", "in_bands"), [(None, 2), (12, 2), (11, 0)])
def test_only_tall_images_are_convolved_in_bands(block, height, in_bands):
    found = kinds(wide_network(height), block)
    assert (found["MatMul"], found["ReorderInput"], found["ReorderOutput"]) == (in_bands, 1, 1)


@pytest.mark.parametrize(("height", "in_bands"), [(12, 2), (11, 0)])
def test_a_session_for_any_size_goes_by_the_height_that_the_input_declares(height, in_bands):
    assert kinds(wide_network(height), 16, shape=(None, 128, None, None))["MatMul"] == in_bands
