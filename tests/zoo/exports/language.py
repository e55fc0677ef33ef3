"""PaddleNLP's networks."""

import sys

import numpy as np
import offline
import paddle
from catalogue import Network, architectures_of
from paddle import nn
from seeding import normal, random

architecture = architectures_of("PaddleNLP")
SIZES = {
    "vocab_size": 100,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
}


def modeling(family):
    offline.module("paddlenlp.utils")
    sys.modules["paddlenlp"].__version__ = "2.8.1"
    base = offline.module("paddlenlp.transformers.model_utils")
    vars(sys.modules["paddlenlp.transformers"]).update(
        PretrainedModel=base.PretrainedModel, register_base_model=base.register_base_model
    )
    return offline.module(f"paddlenlp.transformers.{family}.modeling")


def create(family, name, **settings):
    model = getattr(modeling(family), name)
    return model(model.config_class(**SIZES, **settings))


def tokens(*shape):
    return random.randint(3, SIZES["vocab_size"], shape).astype("int64")


def sentences(count, length):
    """The last one is padded."""
    words = tokens(count, length)
    words[-1, -3:] = 0
    return {"input_ids": words, "token_type_ids": tokens(count, length) % 2}


def prompts(count, length):
    inputs = sentences(count, length)
    positions = np.tile(np.arange(length), (count, 1))
    return {**inputs, "position_ids": positions, "attention_mask": (inputs["input_ids"] > 0).astype("int64")}


def encode(model, **inputs):
    return model(**inputs)


@architecture("ERNIE 3.0", "for classification, reduced")
def ernie():
    model = create("ernie", "ErnieForSequenceClassification", num_labels=15, use_task_id=True, type_vocab_size=4)
    return Network(model, encode, sentences, [(3, 12), (1, 20)])


@architecture("UIE", "nano, reduced")
def uie():
    return Network(create("ernie", "UIE", use_task_id=True, type_vocab_size=4), encode, prompts, [(3, 12), (1, 20)])


def continuations(heads):
    def draw(count, past, length):
        mask = np.ones((count, past + length), "int64")
        mask[-1, :2] = 0
        caches = {name: normal(count, past, heads, 16) for name in ("keys_0", "values_0", "keys_1", "values_1")}
        positions = mask.cumsum(1)[:, past:] - 1
        return {"input_ids": tokens(count, length), "position_ids": positions, "attention_mask": mask, **caches}

    return draw


def decode(model, input_ids, position_ids, attention_mask, keys_0, values_0, keys_1, values_1):
    logits, caches = model(
        input_ids,
        position_ids=position_ids,
        attention_mask=attention_mask,
        past_key_values=[(keys_0, values_0), (keys_1, values_1)],
        use_cache=True,
        return_dict=False,
    )
    return logits, caches[0][0], caches[0][1], caches[1][0], caches[1][1]


@architecture("GPT", "one step with a cache, reduced")
def gpt():
    modeling("gpt").GPTLayerNorm.forward = nn.LayerNorm.forward  # Paddle 2.6 cannot trace its branch for the GPU
    return Network(create("gpt", "GPTForCausalLM"), decode, continuations(4), [(2, 5, 3), (1, 9, 1)])


def _rms_norm(self, x):
    return paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.variance_epsilon) * x * self.weight


def create_llama():
    modeling("llama").LlamaRMSNorm.forward = _rms_norm  # as for GPT
    return create("llama", "LlamaForCausalLM", num_key_value_heads=2, seq_length=64)


@architecture("Llama", "one step with a cache, reduced")
def llama():
    return Network(create_llama(), decode, continuations(2), [(2, 5, 3), (1, 9, 1)])
