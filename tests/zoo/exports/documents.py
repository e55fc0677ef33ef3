"""PaddleX's networks, which PaddleOCR uses. Their own `forward` is for eager use, so the parts are called from here."""

import offline
import paddle
from catalogue import Network, architectures_of
from detection import inputs_named
from paddle.nn import functional
from seeding import image_input

architecture = architectures_of("PaddleX")
CHARACTERS = 40
STEPS = 12
SAM_ENCODER = {
    "image_size": 128,
    "hidden_size": 48,
    "mlp_dim": 96,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "global_attn_indexes": [1],
    "window_size": 5,
    "output_channels": 32,
}
SHARED_PARTS = """common.tokenizer.tokenizer_utils common.transformers.transformers image_classification.modeling
    doc_vlm.modeling.GOT_ocr_2_0""".split()
SQUARES = [(2, 128, 128), (1, 128, 128)]


def create(module, name, **settings):
    for part in SHARED_PARTS:
        offline.module(f"paddlex.inference.models.{part}")
    model = getattr(offline.module(f"paddlex.inference.models.{module}"), name)
    return model(model.config_class(**settings))


def body_and_head(model, x):
    return model.head(model.model(x))


@architecture("PP-OCRv5 detection (DB)", "mobile")
def ppocr_v5_det():
    model = create("text_detection.modeling.pp_ocrv5_mobile_det", "PPOCRV5MobileDet")
    return Network(model, body_and_head, image_input, [(2, 64, 96), (1, 96, 128)])


@architecture("PP-OCRv6 detection", "small")
def ppocr_v6_det():
    model = create("text_detection.modeling.pp_ocrv6_small_det", "PPOCRV6SmallDet")
    return Network(model, body_and_head, image_input, [(2, 64, 96), (1, 96, 128)])


@architecture("PP-OCRv6 recognition (SVTR neck)", "small")
def ppocr_v6_rec():
    model = create("text_recognition.modeling.pp_ocrv6_small_rec", "PPOCRV6SmallRec", head_out_channels=CHARACTERS)
    return Network(model, body_and_head, image_input, [(2, 48, 96), (1, 48, 160)])


def unwarp(model, x):
    resized = functional.interpolate(x, model.upsample_size, mode="bilinear", align_corners=True)
    grid = model.head(paddle.concat(model.backbone(resized), axis=1))
    grid = functional.interpolate(grid, paddle.shape(x)[2:], mode="bilinear", align_corners=True)
    return functional.grid_sample(x, grid.transpose([0, 2, 3, 1]), align_corners=True)


@architecture("UVDoc", "on a smaller grid")
def uvdoc():
    model = create("image_unwarping.modeling.uvdoc", "UVDocNet", upsample_size=[96, 64])
    return Network(model, unwarp, image_input, [(2, 48, 40), (1, 64, 56)], gains={"conv_up": 0.3})


def table_structure(model, x):
    """A loop that writes each step into its place, and ends once every table has."""
    features, head, kinds = model.backbone(x), model.head, model.config.out_channels
    count = paddle.shape(features)[0]
    hidden = paddle.zeros([count, model.config.hidden_size])
    logits, tokens = paddle.zeros([count, STEPS, kinds]), paddle.zeros([count, STEPS], "int64")
    token, step = paddle.zeros([count], "int64"), paddle.zeros([], "int64")
    while step < STEPS and not (tokens == kinds - 1).any(-1).all():
        hidden, _ = head.structure_attention_cell(hidden, features, functional.one_hot(token, kinds))
        scores = head.structure_generator(hidden)
        token = scores.argmax(axis=1)
        logits[:, step, :] = scores
        tokens[:, step] = token
        step = step + 1
    return functional.softmax(logits[:, :step])


@architecture("SLANet", "with its decoding loop")
def slanet():
    model = create("table_structure_recognition.modeling.slanet", "SLANet", out_channels=12)
    return Network(model, table_structure, image_input, [(2, 96, 96), (1, 128, 160)])


@architecture("SLANeXt", "reduced, with its decoding loop")
def slanext():
    widths = {"post_conv_in_channels": 32, "post_conv_out_channels": 64, "hidden_size": 64, "out_channels": 12}
    model = create("table_structure_recognition.modeling.slanext", "SLANeXt", vision_config=SAM_ENCODER, **widths)
    return Network(model, table_structure, image_input, SQUARES)


def _formula_step(model, token, position, features, keys, values):
    decoder = model.model.decoder
    hidden = decoder.layernorm_embedding(decoder.embed_tokens(token) + decoder.embed_positions(position))
    cache = {"self_k": keys, "self_v": values}
    hidden = decoder.layers[0](hidden, encoder_hidden_states=features, cache=cache)
    return model.lm_head(decoder.layer_norm(hidden))[:, -1], cache["self_k"], cache["self_v"]


def formula(model, x):
    """Greedy decoding with a cache that starts empty, until every formula has ended."""
    features, settings = model.model.encoder(x), model.config.text_config
    count = paddle.shape(features)[0]
    keys, values = paddle.zeros([count, 4, 0, 8]), paddle.zeros([count, 4, 0, 8])
    tokens = paddle.full([count, 1], settings.decoder_start_token_id, "int64")
    unfinished, score, position = paddle.ones([count], "int64"), paddle.zeros([count]), paddle.zeros([1], "int64")
    while position < STEPS and unfinished.sum() > 0:
        logits, keys, values = _formula_step(model, tokens[:, -1:], position, features, keys, values)
        token = logits.argmax(-1) * unfinished + settings.pad_token_id * (1 - unfinished)
        tokens = paddle.concat([tokens, token.unsqueeze(-1)], axis=1)
        unfinished = unfinished & (token != settings.eos_token_id).astype("int64")
        score, position = score + functional.log_softmax(logits).max(-1), position + 1
    return tokens, score


@architecture("PP-FormulaNet", "L, reduced, with its decoding loop")
def formulanet():
    encoder = {**SAM_ENCODER, "post_conv_in_channels": 32, "post_conv_mid_channels": 32, "post_conv_out_channels": 64}
    decoder = {"vocab_size": CHARACTERS, "max_position_embeddings": 32, "d_model": 32, "decoder_ffn_dim": 64}
    decoder.update(decoder_layers=1, decoder_attention_heads=4)
    model = create(
        "formula_recognition.modeling.pp_formulanet", "PPFormulaNet", vision_config=encoder, text_config=decoder
    )
    return Network(model, formula, image_input, SQUARES, gains={"embed_tokens": 0.2})


def queries(model, image, im_shape, scale_factor):
    found = model.model(image)
    last = (found["intermediate_reference_points"][:, -1], found["intermediate_logits"][:, -1])
    return model.post_process(last, im_shape, scale_factor, None)


@architecture("RT-DETR", "HGNetV2, reduced")
def rtdetr():
    backbone = {
        "stem_channels": [3, 16, 16],
        "stage_in_channels": [16, 32, 64, 128],
        "stage_mid_channels": [16, 16, 32, 32],
        "stage_out_channels": [32, 64, 128, 256],
        "stage_num_blocks": [1, 1, 1, 1],
        "stage_numb_of_layers": [3, 3, 3, 3],
    }
    widths = {"encoder_hidden_dim": 64, "d_model": 64, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128}
    widths.update(encoder_in_channels=[64, 128, 256], decoder_in_channels=[64, 64, 64])
    model = create(
        "object_detection.modeling.rt_detr",
        "RTDETR",
        backbone_config=backbone,
        num_labels=5,
        num_queries=20,
        decoder_layers=2,
        **widths,
    )
    draw = inputs_named("image", "im_shape", "scale_factor")
    return Network(model, queries, draw, SQUARES, {"bbox_": 0.3, "attn.": 0.5}, {"class_embed": -2})
