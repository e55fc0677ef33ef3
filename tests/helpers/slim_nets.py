"""A small program that is quantised as PaddleSlim does it."""

import numpy as np
from graphs import Net


def linear(net, kind, x, scales, axis=-1):
    given = {"Scale": net.weight(values=np.float32(scales)), "ZeroPoint": net.weight(values=np.int32(scales) * 0)}
    return net.op(f"{kind}_linear", slot="Y", X=x, quant_axis=axis, **given)


def rounded(net, x, largest):
    return linear(net, "dequantize", linear(net, "quantize", x, [largest]), [largest])


def levels(net, *shape, axis=0, per_channel=True):
    """Mostly at the ends of their range, where products saturate."""
    stored = net.weight(values=net.rng.choice(np.int8([-127, -90, 3, 110, 127]), shape))
    scales = net.rng.uniform(0.5, 1, shape[axis] if per_channel else 1) / np.sqrt(np.prod(shape) / shape[axis])
    return linear(net, "dequantize", stored, scales, axis if per_channel else -1)


def slim_net(per_channel=True):
    """Each kernel, with signed and unsigned inputs, and each step between two of them."""
    net = Net()

    def conv(x, inputs, outputs, size, groups=1):
        weight = levels(net, outputs, inputs // groups, size, size, per_channel=per_channel)
        return net.conv(x, inputs, outputs, size, size // 2, groups, Filter=weight)

    x = rounded(net, net.input(2, 8, 8, 8), 2)
    x = rounded(net, net.op("relu", X=net.batch_norm(conv(x, 8, 16, 3), 16)), 3)
    x = rounded(net, net.op("pool2d", X=x, pooling_type="max", ksize=[2, 2], strides=[2, 2]), 3)
    y = rounded(net, conv(rounded(net, net.op("hard_swish", X=conv(x, 16, 16, 3, 16)), 2), 16, 16, 1), 2.137)
    x = conv(rounded(net, net.arithmetic("add", x, y), 4.291), 16, 16, 1)
    mean = net.op("pool2d", X=x, pooling_type="avg", ksize=[1, 1], adaptive=True)
    x = net.arithmetic("add", x, net.arithmetic("mul", x, net.op("sigmoid", X=conv(rounded(net, mean, 2), 16, 16, 1))))
    x = conv(rounded(net, net.op("concat", X=[net.enlarge(x, 2), net.enlarge(y, 2)], axis=1), 3.873), 32, 4, 3)
    weight = levels(net, 256, 32, axis=1, per_channel=per_channel)
    net.fetch(net.op("mul", X=rounded(net, x, 3), Y=weight, x_num_col_dims=1))
    return net


def feeds_of(net):
    return {name: x.data for name, x in net.feeds.items()}


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean())
