"""PaddleClas's networks, with the softmax that its exporter adds."""

import offline
import paddle
from catalogue import Network, architectures_of
from paddle.nn import functional
from seeding import image_input

architecture = architectures_of("PaddleClas")
CLASSES = 20


def backbones(name):
    return offline.module(f"paddleclas.ppcls.arch.backbone.{name}")


def probabilities(model, x):
    return functional.softmax(model(x))


def classifier(model, sizes=((2, 96, 96), (1, 80, 112))):
    return Network(model, probabilities, image_input, sizes)


def of_fixed_size(model, side):
    return classifier(model, [(2, side, side), (1, side, side)])


@architecture("ResNet", "18_vd")
def resnet():
    return classifier(backbones("legendary_models.resnet").ResNet18_vd(class_num=CLASSES))


@architecture("MobileNetV3", "small x0.35")
def mobilenet_v3():
    return classifier(backbones("legendary_models.mobilenet_v3").MobileNetV3_small_x0_35(class_num=CLASSES))


@architecture("PP-LCNet", "x0.25")
def pplcnet():
    return classifier(backbones("legendary_models.pp_lcnet").PPLCNet_x0_25(class_num=CLASSES))


@architecture("PP-HGNetV2", "B0")
def pphgnet_v2():
    return classifier(backbones("legendary_models.pp_hgnet_v2").PPHGNetV2_B0(class_num=CLASSES))


@architecture("ShuffleNetV2", "x0.25")
def shufflenet_v2():
    return classifier(backbones("model_zoo.shufflenet_v2").ShuffleNetV2_x0_25(class_num=CLASSES))


@architecture("ConvNeXt", "tiny, reduced")
def convnext():
    model = backbones("model_zoo.convnext").ConvNeXt(depths=[1, 1, 2, 1], dims=[16, 32, 64, 128], class_num=CLASSES)
    return classifier(model)


@architecture("MobileViT", "XXS")
def mobilevit():
    return of_fixed_size(backbones("model_zoo.mobilevit").MobileViT_XXS(class_num=CLASSES), 128)


@architecture("ViT", "small, reduced")
def vit():
    sizes = {"img_size": 64, "embed_dim": 64, "depth": 3, "num_heads": 4, "class_num": CLASSES}
    return of_fixed_size(backbones("model_zoo.vision_transformer").VisionTransformer(qkv_bias=True, **sizes), 64)


@architecture("Swin", "tiny, reduced")
def swin():
    sizes = {"embed_dim": 16, "depths": [2, 2, 2, 2], "num_heads": [1, 2, 4, 8], "class_num": CLASSES}
    return of_fixed_size(backbones("legendary_models.swin_transformer").SwinTransformer(**sizes), 224)


def characters(model, x):
    """One distribution for each column, as PaddleOCR's CTC head gives."""
    features = model.forward_features(x).reshape([0, 3, -1, model.embed_dim[-1]])
    return functional.softmax(model.fc(paddle.mean(features, axis=1)))


@architecture("SVTR", "tiny, reduced, with a CTC head")
def svtr():
    model = backbones("model_zoo.svtrnet").SVTRNet(
        class_num=37,
        img_size=[48, 96],
        embed_dim=[32, 64, 96],
        depth=[2, 2, 2],
        num_heads=[2, 4, 8],
        mixer=["Conv", "Local", "Local", "Global", "Global", "Global"],
    )
    return Network(model, characters, image_input, [(2, 48, 96), (1, 48, 96)])
