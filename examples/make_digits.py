"""Writes examples/digits with PaddlePaddle 3.3.1: a small convolutional network with seeded, untrained weights."""

from pathlib import Path

import paddle
from paddle import nn

paddle.seed(0)
network = nn.Sequential(
    nn.Conv2D(1, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.MaxPool2D(4),
    nn.Flatten(),
    nn.Linear(8 * 7 * 7, 10),
    nn.Softmax(),
)
network.eval()
image = paddle.static.InputSpec([None, 1, 28, 28], "float32", "image")
paddle.jit.save(network, str(Path(__file__).parent / "digits" / "inference"), input_spec=[image])
