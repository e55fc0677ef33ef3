"""Whole networks with seeded weights."""

import paddle
from building import api, feed, floats, fluid, int64, integers, normal, op, raw, weight
from control import arrays, constant, joined, repeat

CLASSIFIERS = {
    "resnet18": {},
    "mobilenet_v1": {"scale": 0.25},
    "mobilenet_v2": {"scale": 0.25},
    "mobilenet_v3_small": {"scale": 0.5},
    "shufflenet_v2_x0_25": {},
    "squeezenet1_1": {},
}


def evaluating(layer):
    layer.eval()
    return layer


def classifier(name):
    images = feed(normal(2, 3, 64, 64) + 3 * normal(2, 3, 1, 1), dims=[-1, 3, 64, 64])
    return evaluating(getattr(paddle.vision.models, name)(num_classes=10, **CLASSIFIERS[name]))(images)


for name in CLASSIFIERS:
    api()(lambda name=name: classifier(name), name)


@api()
def transformer():
    nn, source, target = paddle.nn, integers(0, 20, -2, -5), integers(0, 20, -2, -4)
    words, length = nn.Embedding(20, 16, padding_idx=0), paddle.shape(target)[1]
    mask = paddle.triu(paddle.full([length, length], -1e9), 1)
    network = evaluating(nn.Transformer(16, 2, 2, 2, 32, activation="gelu"))
    return nn.Linear(16, 20)(network(words(source), words(target), tgt_mask=mask))


@api()
def yolo_detector():
    nn, ops = paddle.nn, paddle.vision.ops

    def stage(before, after):
        return evaluating(nn.Sequential(nn.Conv2D(before, after, 3, 2, 1), nn.BatchNorm2D(after), nn.Silu()))

    fine = stage(8, 8)(stage(3, 8)(floats(-2, 3, -32, -32)))
    coarse = stage(8, 8)(fine)
    fine = paddle.concat([fine, nn.functional.interpolate(coarse, scale_factor=2)], 1)
    sizes = feed([[64, 64], [48, 80]], "int32", [-1, 2])
    heads = [(nn.Conv2D(16, 16, 1)(fine), 4), (nn.Conv2D(8, 16, 1)(coarse), 8)]
    boxes, scores = zip(*(ops.yolo_box(x * 4, sizes, [6, 8, 12, 9], 3, 0.3, stride) for x, stride in heads))
    scores = paddle.concat(scores, 1).transpose([0, 2, 1])
    return ops.matrix_nms(paddle.concat(boxes, 1), scores, 0.3, 0.3, 50, 10, background_label=-1, normalized=False)[:2]


@api("1.8")
def ssd_detector():
    layers, image = fluid.layers, floats(-2, 3, 32, 32)
    fine = layers.conv2d(layers.conv2d(image, 8, 3, 2, 1, act="relu"), 8, 3, 4, 1, act="relu")
    coarse = layers.conv2d(layers.batch_norm(fine, is_test=True), 8, 3, 2, 1, act="relu")
    heads = layers.multi_box_head(
        [fine, coarse], image, 32, 3, [[2.0], [2.0]], min_sizes=[6.0, 12.0], max_sizes=[12.0, 20.0]
    )
    return layers.detection_output(*heads, keep_top_k=8, score_threshold=0.3)


@raw("2.6 3.3")
def two_stage_head():
    features, boxes = floats(-1, 4, 8, 8), feed([[0, 0, 9, 9], [1, 1, 10, 9], [6, 5, 15, 15]], "float32", [-1, 4])
    pooled = op(
        "roi_align",
        X=features,
        ROIs=boxes,
        RoisNum=feed([3], "int32"),
        pooled_height=2,
        pooled_width=2,
        spatial_scale=0.5,
    )
    scores = op(
        "softmax", X=op("matmul_v2", X=op("reshape2", "Out -XShape", X=pooled, shape=[1, -1, 16]), Y=weight(16, 3))
    )
    given = {
        "BBoxes": op("unsqueeze2", "Out -XShape", X=boxes, axes=[0]),
        "Scores": op("transpose2", "Out -XShape", X=scores, axis=[0, 2, 1]),
    }
    limits = {"score_threshold": 0.1, "nms_top_k": 10, "keep_top_k": 5, "nms_threshold": 0.5, "normalized": False}
    return op("multiclass_nms3", "Out Index:int32 NmsRoisNum:int32", **given, **limits)


@api()
def greedy_decoder():
    nn, memory = paddle.nn, floats(-2, -5, 8)
    words, cell, head = nn.Embedding(12, 8), nn.GRUCell(16, 8), nn.Linear(8, 12)
    history = arrays.create_array("float32")

    def step(i, token, state):
        attention = nn.functional.softmax(paddle.matmul(state.unsqueeze(1), memory, transpose_y=True))
        state = cell(paddle.concat([words(token), paddle.matmul(attention, memory).squeeze(1)], 1), state)[0]
        logits = head(state)
        arrays.array_write(logits, i, history)
        return [logits.argmax(1), state]

    arrays.array_write(head(memory.mean(1)), constant(0), history)
    token, _ = repeat(int64(5), step, integers(0, 12, -2) + 0, memory.mean(1))
    return token, joined(history, 1, True)[0]
