"""PaddleSpeech's encoder, over whole utterances and as a stream."""

import sys
from unittest.mock import MagicMock

import numpy as np
import offline
from catalogue import Network, architectures_of
from paddle import nn
from seeding import normal

architecture = architectures_of("PaddleSpeech")
BANDS, WIDTH, HEADS, BLOCKS, KERNEL = 80, 64, 4, 2, 15


def _accept_by_position(layer, count, names):
    """Paddle 3.3 takes these by keyword only."""
    init = layer.__init__

    def initialise(self, *arguments, **keywords):
        init(self, *arguments[:count], **dict(zip(names.split(), arguments[count:], strict=False)), **keywords)

    layer.__init__ = initialise


def encoder(**settings):
    for convolution in (nn.Conv1D, nn.Conv2D):
        _accept_by_position(convolution, 7, "padding_mode weight_attr bias_attr data_format")
    _accept_by_position(nn.LayerNorm, 2, "weight_attr bias_attr name")
    offline.module("paddlespeech.s2t.utils.log").Log = MagicMock()
    offline.module("typeguard").typechecked = lambda function: function
    del sys.modules["paddlespeech.s2t"]  # its `__init__` adds the methods to tensors that the encoder calls
    offline.module("paddlespeech.s2t")
    module = offline.module("paddlespeech.s2t.modules.encoder")
    return module.ConformerEncoder(
        BANDS, WIDTH, HEADS, 128, BLOCKS, use_cnn_module=True, cnn_module_kernel=KERNEL, max_len=200, **settings
    )


def utterances(count, length):
    return {"features": normal(count, length, BANDS), "lengths": length - 20 * np.arange(count)}


def encode(model, features, lengths):
    return model(features, lengths)[0]


@architecture("Conformer", "encoder, reduced")
def conformer():
    return Network(encoder(), encode, utterances, [(2, 67), (1, 99)])


def chunks(count, length, past):
    """The caches of the first chunk are empty on every axis."""
    return {
        "features": normal(count, length, BANDS),
        "offset": np.int32([past]),
        "attention": normal(BLOCKS, HEADS, past, 2 * WIDTH // HEADS) if past else np.zeros([0] * 4, "float32"),
        "convolution": normal(BLOCKS, 1, WIDTH, KERNEL - 1) if past else np.zeros([0] * 4, "float32"),
    }


def encode_chunk(model, features, offset, attention, convolution):
    return model.forward_chunk(features, offset, -1, attention, convolution)


@architecture("Conformer", "streaming, with empty and full caches, reduced")
def conformer_chunk():
    return Network(encoder(causal=True, cnn_module_norm="layer_norm"), encode_chunk, chunks, [(1, 35, 16), (1, 67, 0)])
