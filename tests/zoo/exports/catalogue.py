"""How an architecture is described."""

from collections.abc import Callable
from typing import NamedTuple

import paddle
from paddle import nn

PADDLE = int(paddle.__version__[0])
ARCHITECTURES = {}


class Network(nn.Layer):
    """A toolkit's `model` as it is deployed: `call(model, **inputs)` gives the outputs.

    `draw(*size)` makes random inputs by name, for each of the two `sizes`. An axis on which they differ is exported
    as free. `gains` and `biases` adjust the seeded layers whose names hold a key.
    """

    def __init__(self, model, call, draw, sizes, gains=None, biases=None):
        super().__init__()
        self.model, self.call, self.draw, self.sizes = model, call, draw, sizes
        self.gains, self.biases = gains or {}, biases or {}

    def forward(self, inputs):
        return self.call(self.model, **inputs)


class Architecture(NamedTuple):
    title: str
    toolkit: str
    variant: str
    build: Callable[[], Network]


def architectures_of(toolkit):
    """A decorator for functions that build a `Network`."""

    def architecture(title, variant):
        def register(build):
            ARCHITECTURES[build.__name__] = Architecture(title, toolkit, variant, build)

        return register

    return architecture
