"""Writes examples/digits with PaddlePaddle 3.3.1: a small convolutional network, trained on the digits of glyphs.py."""

from pathlib import Path

import numpy as np
import paddle
from glyphs import draw
from paddle import nn

paddle.seed(0)
network = nn.Sequential(
    nn.Conv2D(1, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.MaxPool2D(4),
    nn.Flatten(),
    nn.Linear(8 * 7 * 7, 10),
)
rng = np.random.default_rng(0)
optimizer = paddle.optimizer.Adam(0.01, parameters=network.parameters())
for _ in range(150):
    digits = rng.integers(10, size=32)
    images = np.stack([draw(digit, rng) for digit in digits])[:, None]
    nn.functional.cross_entropy(network(paddle.to_tensor(images)), paddle.to_tensor(digits)).backward()
    optimizer.step()
    optimizer.clear_grad()

classifier = nn.Sequential(network, nn.Softmax())
classifier.eval()
image = paddle.static.InputSpec([None, 1, 28, 28], "float32", "image")
paddle.jit.save(classifier, str(Path(__file__).parent / "digits" / "inference"), input_spec=[image])
