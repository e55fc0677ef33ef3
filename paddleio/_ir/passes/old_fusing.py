"""Fusing activations into the operator before them, in Paddle-Lite's spelling."""

from __future__ import annotations

# For each activation, its attributes: the name that each has on a convolution, and its default.
CONV_ACTIVATIONS: dict[str, dict[str, tuple[str, float]]] = {
    **{kind: {} for kind in ("relu", "sigmoid", "tanh", "abs")},
    "relu6": {"threshold": ("fuse_brelu_threshold", 6.0)},
    "leaky_relu": {"alpha": ("leaky_relu_alpha", 0.02)},
    "hard_sigmoid": {"slope": ("slope", 0.2), "offset": ("offset", 0.5)},
    "swish": {"beta": ("swish_scale", 1.0)},
    "hard_swish": {
        "threshold": ("hard_swish_threshold", 6.0),
        "scale": ("hard_swish_scale", 6.0),
        "offset": ("hard_swish_offset", 3.0),
    },
}
