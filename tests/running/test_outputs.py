"""Any variables of a program as the outputs of a Predictor."""

import numpy as np
import pytest
from graphs import Net

import paddleio


@pytest.fixture
def saved(tmp_path):
    net = Net()
    net.x, _ = net.input(2, 4), net.input(2, 3)
    net.w, net.b = net.weight(4, 4), net.weight(4)
    net.product = net.op("matmul_v2", "linear_0.tmp_0", X=net.x, Y=net.w)
    net._declare(net.product)
    net.fetch(net.op("relu", X=net.arithmetic("add", net.product, net.b)))
    net.path, net.arrays = net.save(tmp_path), [each.data for each in net.feeds.values()]
    return net


@pytest.mark.parametrize("optimize", [True, False])
def test_intermediates_weights_and_inputs_in_any_order(saved, optimize):
    x, w, b = saved.arrays[0], saved.graph.weights[saved.w].array, saved.graph.weights[saved.b].array
    names = [*saved.graph.outputs, saved.product, saved.w, saved.x, saved.product]
    predictor = paddleio.Predictor(saved.path, outputs=names, optimize=optimize)
    assert (predictor.input_names, predictor.output_names) == (list(saved.feeds), names)
    for found, expected in zip(
        predictor.run(*saved.arrays), [np.maximum(x @ w + b, 0), x @ w, w, x, x @ w], strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_one_name_needs_no_list(saved):
    assert paddleio.Predictor(saved.path, outputs=saved.product).output_names == [saved.product]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["linear_0.tmp"], r"net.pdmodel: outputs: no tensor .* linear_0.tmp; there are linear_0.tmp_0$"),
        ([], "name some"),
    ],
)
def test_a_wrong_name_is_told_the_near_ones(saved, outputs, message):
    with pytest.raises(paddleio.FormatError, match=message):
        paddleio.Predictor(saved.path, outputs=outputs)
