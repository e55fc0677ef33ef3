"""PaddleSeg's networks, with both outputs that its exporter offers."""

import offline
import paddle
from catalogue import Network, architectures_of
from paddle.nn import functional
from seeding import image_input

architecture = architectures_of("PaddleSeg")
CLASSES = 5


def models(name):
    return offline.module(f"paddleseg.models.{name}")


def labels_and_probabilities(model, x):
    logits = model(x)[0]
    return paddle.argmax(logits, axis=1, dtype="int32"), functional.softmax(logits, axis=1)


def segmenter(model):
    """Among many more pixels, two classes would tie in nearly every draw."""
    return Network(model, labels_and_probabilities, image_input, [(2, 64, 64), (1, 32, 96)])


@architecture("PP-LiteSeg", "T, reduced")
def ppliteseg():
    backbone = models("backbones.stdcnet").STDCNet(base=16, layers=[2, 2, 2])
    widths = {"arm_out_chs": [16, 32, 64], "cm_out_ch": 64, "seg_head_inter_chs": [16, 32, 32]}
    return segmenter(models("pp_liteseg").PPLiteSeg(CLASSES, backbone, **widths))


@architecture("DeepLabv3+", "MobileNetV2 x0.25")
def deeplabv3p():
    backbone = models("backbones.mobilenetv2").MobileNetV2_x0_25()
    return segmenter(models("deeplab").DeepLabV3P(CLASSES, backbone, (0, 3), aspp_ratios=(1, 2, 4, 6)))


@architecture("SegFormer", "B0")
def segformer():
    backbone = models("backbones.mix_transformer").MixVisionTransformer_B0()
    return segmenter(models("segformer").SegFormer(CLASSES, backbone, embedding_dim=256))


@architecture("PP-HumanSeg", "V1 Lite")
def pphumanseg():
    return segmenter(models("pphumanseg_lite").PPHumanSegLite(CLASSES))
