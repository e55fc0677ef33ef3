"""Inputs and outputs of bfloat16, which ONNX Runtime does not exchange with NumPy."""

import numpy as np
import pytest
from graphs import Net
from ml_dtypes import bfloat16

import paddleio
from paddleio import VarType

WIDE = np.float32([[1.3, -2.7, 0.01], [3e30, 0, -9.5]])
NARROW = WIDE.astype(bfloat16).T


def cast(net, x, source, target):
    return net.op("cast", net._declare(data_type=target), X=x, in_dtype=int(source), out_dtype=int(target))


@pytest.mark.parametrize("cached", [False, True])
def test_they_go_in_and_come_out(cached, tmp_path):
    net = Net()
    net.weight(1)
    narrow, wide = net.given(NARROW, (-1, -1)), net.given(WIDE, (-1, -1))
    net.fetch(cast(net, narrow, VarType.BF16, VarType.FP32), cast(net, wide, VarType.FP32, VarType.BF16), narrow)
    path, expected = net.save(tmp_path), [NARROW.astype("float32"), WIDE.astype(bfloat16), NARROW]
    for _ in range(2):
        predictor = paddleio.Predictor(path, cache=tmp_path / "cache" if cached else None)
        for _ in range(2):  # the second run takes the short way
            for found, wanted in zip(predictor.run(NARROW, WIDE), expected, strict=True):
                np.testing.assert_array_equal(found, wanted, strict=True)
