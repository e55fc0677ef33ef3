"""Small programs whose obvious spelling in ONNX gives wrong numbers in OpenVINO or MNN."""

import numpy as np
import pytest
from graphs import Net
from onnx_runtimes import Runtime

from paddleio._bytes.writing.staging import Stage
from paddleio._onnx.exporting import export


def array_of_scalars(net):
    x, array = net.given(np.array(3, np.float32), ()), None
    for at in range(3):
        index = net.given(np.int64([at]), (1,))
        array = net.op("write_to_array", out=array, X=net.op("scale", X=x, scale=at + 1.0), I=index)
    return net.op("tensor_array_to_tensor", X=array, axis=0, use_stack=True), [3, 6, 9]


def one_side_enlarged(net):
    image = np.arange(122, dtype=np.float32).reshape(1, 1, 2, 61)
    x, like = net.given(image, (1, 1, -1, -1)), net.input(1, 1, 2, 122)
    size = net.op("slice", Input=net.op("shape", Input=like), axes=[0], starts=[2], ends=[4])
    y = net.op("nearest_interp_v2", X=x, OutSize=size, align_corners=False, interp_method="nearest")
    return y, image.repeat(2, 3)


def row_of_each_place(net):
    places = np.arange(3 * 41, dtype=np.float32).reshape(3, 41)
    x = net.given(places, (-1, -1))
    width = net.op("slice", Input=net.op("shape", Input=x), axes=[0], starts=[1], ends=[2])
    return net.op("floor", X=net.arithmetic("div", x, net.op("cast", X=width, out_dtype=5))), places // 41


def choice_from_one_row(net):
    mask, ones, row = np.eye(3, dtype=bool), np.ones((3, 3), np.float32), np.float32([[4, 5, 6]])
    condition, x, y = (net.given(each, (-1, -1)) for each in (mask, ones, row))
    return net.op("where", Condition=condition, X=x, Y=y), np.where(mask, ones, row)


def negative_zero(net):
    return net.op("cast", X=net.given(np.float32([-0.0, 0, 0.5]), (-1,)), out_dtype=0), [0, 0, 1]


def halves(net):
    x = np.float32([0.5, 1.5, 2.5, -0.5, -2.5, -3.5, 0.7, 2.4, 4194304.5, 8388609, 3e38, np.inf, -np.inf])
    return net.op("round", X=net.given(x, (-1,)), to_even=True), x.round()


def crossed_batches(net):
    a, b = np.arange(12, dtype=np.float32).reshape(3, 1, 2, 2), np.arange(12, dtype=np.float32).reshape(1, 3, 2, 2)
    x, y = (net.given(each, (-1, -1, 2, 2)) for each in (a, b))
    return net.op("matmul_v2", X=x, Y=y), a @ b


@pytest.fixture(scope="module", params=["openvino", "mnn"])
def runtime(request):
    with Runtime(request.param) as worker:
        yield worker


@pytest.mark.parametrize(
    "build",
    [
        array_of_scalars,
        one_side_enlarged,
        row_of_each_place,
        choice_from_one_row,
        negative_zero,
        halves,
        crossed_batches,
    ],
)
def test_the_runtime_gives_the_right_numbers(build, runtime, tmp_path):
    net = Net()
    y, expected = build(net)
    net.fetch(y)
    with Stage(durable=False) as stage:
        export(stage, str(tmp_path / "m.onnx"), net.graph)
    found = runtime.run(tmp_path, {name: tensor.data for name, tensor in net.feeds.items()}, [y])
    assert not isinstance(found, str), found
    np.testing.assert_array_equal(found[0], expected)
