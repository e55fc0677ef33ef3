"""Each pass leaves the outputs as they were, fires where it should, and holds back where it must."""

import pickle

import numpy as np
import onnx
import pytest
from graphs import Net, types_of

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.graph import Block, Op
from paddleio._ir.names import copy_of
from paddleio._ir.normal import normalise
from paddleio._ir.normal.lite_marks import CONV_ACTIVATIONS
from paddleio._ir.passes import as_stored, optimize
from paddleio._program.protobuf.for_paddle import for_paddle_2
from paddleio._program.protobuf.writer import encode_program
from paddleio._tensor.entry import SpareEntry

SEEDS = range(12)


def optimised(net, *outputs, keep=()):
    """The operator counts after the passes, once the results are seen to be the same, also when unfused again."""
    before = encode_program(net.fetch(*outputs))
    graph = as_stored(folded := optimize(net.graph, keep=keep))
    net.assert_same(graph, [*outputs, *keep])
    net.assert_same(plain := for_paddle_2(graph))
    assert not any(op.type.startswith(("fc", "fusion")) or "with_act" in op.attrs for op in plain.main.ops)
    assert not any(op.inputs.get("Bias") for op in plain.main.ops if "conv" in op.type)
    assert encode_program(net.graph) == before
    assert weights_of(optimize(with_spare_weights(net.graph), keep=keep, in_place=True)) == weights_of(folded)
    return types_of(graph)


def weights_of(graph):
    return {name: entry.read(name).tobytes() for name, entry in graph.weights.items()}


def with_spare_weights(graph):
    graph = copy_of(graph)
    graph.weights = {name: SpareEntry(each.read(name)).annotated_like(each) for name, each in graph.weights.items()}
    return graph


def random_affine(net, x, channels, layout="NCHW", scalar=False):
    match net.rng.integers(3 if scalar else 5):
        case 0:
            return net.op("scale", X=x, scale=-1.5, bias=0.25, bias_after_scale=bool(net.rng.integers(2)))
        case 1:
            return net.arithmetic(net.rng.choice(["add", "sub", "mul"]), net.weight(1), x)
        case 2:
            return net.op("dropout", X=net.arithmetic("div", x, net.weight(1)), dropout_prob=0.25)
        case 3:
            kind = net.rng.choice(["add", "sub", "mul", "div"])
            return net.arithmetic(kind, x, net.weight(channels), 1 if layout == "NCHW" else -1)
    return net.batch_norm(x, channels, layout)


@pytest.mark.parametrize("op_type", ["conv2d", "conv2d_transpose"])
@pytest.mark.parametrize("seed", SEEDS)
def test_chains_fold_into_the_conv_before(op_type, seed):
    net, layout, groups = Net(seed), ("NCHW", "NHWC")[seed % 2], (1, 2, 4)[seed % 3]
    y = net.conv(net.input(2, 4, 4, 4), 4, 8, pad=1, groups=groups, op_type=op_type, data_format=layout)
    for _ in range(4):
        y = random_affine(net, y, 8, layout)
    assert optimised(net, net.op(list(CONV_ACTIVATIONS)[seed % len(CONV_ACTIVATIONS)], X=y)) == {op_type: 1}


@pytest.mark.parametrize("seed", SEEDS)
def test_chains_fold_into_the_conv_after(seed):
    net = Net(seed)
    x = net.batch_norm(net.input(2, 4, 6, 5), 4)
    for _ in range(2):
        x = random_affine(net, x, 4, scalar=True)
    assert optimised(net, net.conv(x, 4, 8, groups=(1, 2, 4)[seed % 3])) == {"conv2d": 1}


@pytest.mark.parametrize(
    "attrs", [{"pad": 1}, {"padding_algorithm": "SAME"}, {"op_type": "conv2d_transpose"}, {"paddings": [0, 0, 0, 1]}]
)
def test_padding_is_not_shifted(attrs):
    net = Net()
    x = net.arithmetic("add", net.arithmetic("mul", net.input(1, 4, 5, 5), net.weight(1)), net.weight(1))
    assert optimised(net, net.conv(x, 4, 4, **attrs)) == {"elementwise_add": 1, attrs.get("op_type", "conv2d"): 1}


def test_a_factor_of_zero_is_not_divided_by():
    net = Net()
    x = net.op("scale", X=net.input(1, 4, 5, 5), scale=0.0, bias=2.0)
    assert optimised(net, net.conv(x, 4, 4, pad=1)) == {"scale": 1, "conv2d": 1}


@pytest.mark.parametrize(
    ("op_type", "shape", "attrs"),
    [
        ("mul", (3, 2, 3), {"x_num_col_dims": 1}),
        ("mul", (3, 2, 6), {"x_num_col_dims": 2}),
        ("matmul", (3, 6), {"alpha": 0.5}),
        ("matmul", (3, 2, 6), {"transpose_Y": True}),
        ("matmul_v2", (3, 2, 2, 6), {}),
        ("matmul_v2", (3, 6), {"trans_y": True}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_products_become_fc(op_type, shape, attrs, seed):
    net, flipped = Net(seed), attrs.get("trans_y") or attrs.get("transpose_Y")
    x = random_affine(net, net.input(*shape, lod=[[0, 1, 3]]), 6, scalar=True)
    y = net.op(op_type, X=x, Y=net.weight(5, 6) if flipped else net.weight(6, 5), **attrs)
    y = random_affine(net, net.arithmetic("add", y, net.weight(5)), 5, "NHWC")
    assert optimised(net, net.op(("relu", "relu6")[seed % 2], X=y)) == {"fc": 1}


@pytest.mark.parametrize("first", ["conv2d", "depthwise_conv2d", "conv2d_transpose"])
@pytest.mark.parametrize("chain", ["add", "add relu", "add bn", "add bn relu", "relu", "bn", "bn relu"])
def test_paddle_mobile_chains(first, chain):
    net = Net()
    y = net.conv(net.input(1, 4, 5, 5), 4, 4, groups=4 if "depthwise" in first else 1, op_type=first)
    y = net.arithmetic("add", y, net.weight(4), 1) if "add" in chain else y
    y = net.batch_norm(y, 4) if "bn" in chain else y
    assert optimised(net, net.op("relu", X=y) if "relu" in chain else y) == {first: 1}


def test_residual_blocks_fuse_into_the_later_conv():
    net = Net()
    x = net.input(2, 4, 5, 5)
    a, b = (net.batch_norm(net.conv(x, 4, 4, pad=1), 4) for _ in range(2))
    assert optimised(net, net.op("relu", X=net.arithmetic("add", a, b))) == {"conv2d": 2}


def test_relu_fuses_into_add_and_instance_norm():
    net = Net()
    y = net.op("relu", X=net.arithmetic("add", net.input(2, 4, 5, 5), net.input(2, 4, 5, 5)))
    y = net.op("relu", X=net.op("instance_norm", slot="Y", X=y, Scale=net.weight(4), Bias=net.weight(4)))
    assert optimised(net, y) == {"fusion_elementwise_add_activation": 1, "instance_norm": 1}


@pytest.mark.parametrize(
    ("kind", "attrs"),
    [("relu6", {"threshold": 0.5}), ("swish", {"beta": 2.0}), ("hard_swish", {"threshold": 4.0, "offset": 1.0})],
)
def test_activations_keep_their_settings(kind, attrs):
    net = Net()
    assert optimised(net, net.op(kind, X=net.conv(net.input(1, 4, 5, 5), 4, 4), **attrs)) == {"conv2d": 1}


@pytest.mark.parametrize(
    ("channels", "shape", "axis"),
    [(4, (4,), -1), (4, (4,), 2), (4, (4,), 0), (4, (4, 4, 4), -1), (1, (4,), 1), (4, (1, 1, 4, 1, 1), -1)],
)
def test_an_addend_that_is_no_bias_stays(channels, shape, axis):
    net = Net()
    y = net.arithmetic("add", net.conv(net.input(4, 4, 4, 4), 4, channels, pad=1), net.weight(*shape), axis)
    assert optimised(net, y) == {"conv2d": 1, "elementwise_add": 1}


def test_a_batch_norm_along_another_axis_stays():
    net = Net()
    y = net.batch_norm(net.conv(net.input(4, 4, 4, 4), 4, 4, pad=1), 4, "NHWC")
    z = net.batch_norm(net.op("matmul_v2", X=net.input(4, 4, 4), Y=net.weight(4, 4)), 4)
    assert optimised(net, y, z)["batch_norm"] == 2


def test_a_vector_that_makes_the_channels_stays():
    net = Net()
    x = net.arithmetic("mul", net.input(1, 1, 5, 5), net.weight(4), 1)
    assert optimised(net, net.conv(x, 4, 4)) == {"elementwise_mul": 1, "conv2d": 1}


@pytest.mark.parametrize("axes", [[0], []])
@pytest.mark.parametrize("shape", [(1, 3, 4), (2, 3, 4), (2, 1, 4)])
def test_the_rank_after_a_squeeze_follows_the_run(axes, shape, tmp_path):
    net = Net()
    x = net.rng.standard_normal(shape, np.float32)
    rows = net.op("relu", X=net.op("squeeze2", X=net.given(x, (1, 3, 4)), axes=axes))
    weight, bias = net.weight(4, 4), net.weight(4)
    net.fetch(net.arithmetic("add", net.op("matmul_v2", X=rows, Y=weight), bias))
    squeezed = x.squeeze(tuple(axis for axis in axes or range(3) if shape[axis] == 1))
    expected = np.maximum(squeezed, 0) @ net.graph.weights[weight].array + net.graph.weights[bias].array
    (found,) = paddleio.Predictor(net.save(tmp_path)).run(x)
    np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)


def test_declared_ranks_are_not_trusted():
    net = Net()
    x = net.op("unsqueeze2", X=net.input(3, 6), axes=[0])
    net.graph.main.vars[x].shape = (3, 6)
    assert optimised(net, net.arithmetic("add", net.op("matmul_v2", X=x, Y=net.weight(6, 5)), net.weight(5)))


@pytest.mark.parametrize("use", ["fetched", "kept", "shared"])
def test_a_value_in_the_middle_of_a_chain_survives(use):
    net = Net()
    middle = net.batch_norm(net.conv(net.input(1, 4, 5, 5), 4, 4), 4)
    end = net.op("relu", X=net.op("scale", X=middle, scale=2.0))
    others = {"fetched": [middle], "kept": [], "shared": [net.op("tanh", X=middle)]}[use]
    found = optimised(net, end, *others, keep=[middle] if use == "kept" else ())
    assert (found["batch_norm"], found["scale"]) == (0, 1)


def test_shared_weights_are_copied():
    net = Net()
    x, shared = net.input(1, 4, 5, 5), net.weight(4, 4, 3, 3)
    a, b = (net.batch_norm(net.conv(x, 4, 4, Filter=shared), 4) for _ in range(2))
    assert optimised(net, a, b, net.conv(x, 4, 4, Filter=shared)) == {"conv2d": 3}


@pytest.mark.parametrize(("factor", "in_place"), [(2.0, True), (2.0, False), (1e30, True)])
def test_a_spare_weight_is_overwritten_only_by_a_fold_in_place_that_succeeds(factor, in_place):
    net = Net()
    x, name = net.input(1, 4, 5, 5), net.weight(4, 4, 3, 3)
    graph = net.fetch(net.op("scale", X=net.conv(x, 4, 4, Filter=name), scale=factor))
    graph.weights[name] = SpareEntry(array := np.full((4, 4, 3, 3), -1e10, np.float32))
    assert ("scale" in types_of(optimize(graph, in_place=in_place))) == (factor > 2)
    assert (array == (-2e10 if in_place and factor == 2 else -1e10)).all()


def test_what_a_sub_block_reads_or_writes_is_left_alone():
    net = Net()
    y, bias = net.conv(x := net.input(1, 4, 5, 5), 4, 4, pad=1), net.weight(4)
    copy = net.op("assign", X=x)
    body = Block([Op("tanh", {"X": [y]}, {"Out": [copy]}), Op("relu", {"X": [bias]}, {"Out": [bias]})])
    condition = net.op("fill_constant", shape=[1], dtype=int(VarType.BOOL), value=1.0)
    net.op("conditional_block", out=copy, Cond=condition, Input=[], sub_block=body, is_scalar_condition=True)
    outputs = net.op("relu", X=y), copy, net.op("sigmoid", X=x), net.arithmetic("add", net.conv(x, 4, 4), bias, 1)
    found = optimised(net, *outputs)
    assert (found["relu"], found["assign"], found["elementwise_add"]) == (1, 2, 1)  # one assign stores the weight


@pytest.mark.parametrize("seed", SEEDS)
def test_reused_names(seed):
    net = Net(seed)
    x = net.input(1, 4, 5, 5)
    pool = [x, net.op("relu", X=x), net.op("tanh", X=x)]
    for _ in range(20):
        a, b, out = (str(name) for name in net.rng.choice(pool, 3))
        match net.rng.integers(4):
            case 0:
                net.conv(a, 4, 4, pad=1, out=out)
            case 1:
                net.op("scale", out=out, X=a, scale=0.5, bias=1.0)
            case 2:
                net.op("elementwise_add", out=out, X=a, Y=b)
            case 3:
                net.op(net.rng.choice(["assign", "relu"]), out=out, X=a)
    optimised(net, *pool[1:])
    graph = normalise(net.graph)
    net.assert_same(graph)
    written = [name for op in graph.main.ops if op.type != "fetch" for name in op.writes()]
    assert len(written) == len(set(written))
    assert (graph.inputs, graph.outputs) == ([x], pool[1:])


def test_constants_fold_and_the_rest_is_swept_up():
    net = Net()
    x = net.input(2, 4, 3)
    two = net.op("fill_constant", shape=[4], dtype=int(VarType.INT64), str_value="2")
    factor = net.arithmetic("div", net.weight(4, 3), net.op("cast", X=two, out_dtype=int(VarType.FP32)), 0)
    factor = net.op("transpose2", X=net.op("reshape2", X=factor, shape=[3, -1]), axis=[1, 0])
    factor = net.op("squeeze2", X=net.op("unsqueeze2", X=net.op("scale", X=factor, bias=1.0), axes=[0, -1]), axes=[3])
    net.conv(x, 4, 4)
    y = net.op("dropout", X=net.op("assign", X=x), dropout_implementation="upscale_in_train")
    assert optimised(net, net.op("scale", X=net.arithmetic("mul", y, factor))) == {"elementwise_mul": 1}
    assert list(optimize(net.graph).weights) == [factor]


def test_a_huge_constant_is_not_made():
    net = Net()
    y = net.op("relu", X=net.op("fill_constant", shape=[1 << 20, 1 << 20], value=1.0))
    assert types_of(optimize(net.fetch(y))) == {"fill_constant": 1, "relu": 1}


@pytest.mark.parametrize(
    "last", [("mystery", {}), ("relu", {"mystery": 1}), ("scale", {"scale": 2.0, "activation_type": "mystery"})]
)
def test_unknown_operators_and_attributes_stay(last):
    net = Net()
    y = net.op(last[0], X=net.conv(net.input(1, 4, 5, 5), 4, 4), **last[1])
    assert types_of(optimize(net.fetch(y))) == {"conv2d": 1, last[0]: 1}


def test_half_precision_weights_are_not_rounded_again():
    net = Net()
    y = net.conv(net.input(1, 4, 5, 5), 4, 4, Filter=net.weight(values=np.ones((4, 4, 3, 3), np.float16)))
    assert types_of(optimize(net.fetch(net.op("scale", X=y, scale=0.1)))) == {"conv2d": 1, "scale": 1}


def test_lite_moves_unfuse_to_copies():
    net = Net()
    y = net.op("calib", Input=net.input(2, 3), **{"__@kernel_type_attr@__": "calib/fp32_to_fp16/4/5/1"})
    y = net.op("scale", X=net.op("io_copy", Input=y), scale=2.0, activation_type="relu6", alpha=1.0)
    graph = normalise(net.fetch(y))
    assert types_of(graph) == {"assign": 2, "scale": 1, "relu6": 1}
    net.assert_same(graph)


def test_a_bias_that_lite_fused_with_its_relu_is_folded():
    net = Net()
    x, bias = net.conv(net.input(1, 4, 5, 5), 4, 3), net.weight(1, 3, 1, 1)
    y = net.op("fusion_elementwise_add_activation", X=x, Y=bias, axis=-1, act_type="relu")
    assert optimised(net, y) == {"conv2d": 1}


def test_a_calib_of_integers_unfuses_to_a_cast():
    net = Net()
    x = net.op("scale", X=net.input(2, 3), scale=9.0)
    graph = for_paddle_2(net.fetch(net.op("calib", Input=x, **{"__@kernel_type_attr@__": "calib/fp32_to_int64/4/7/1"})))
    assert types_of(graph) == {"scale": 1, "cast": 1}
    net.assert_same(graph)


def test_a_move_that_unpacks_pixels_is_no_copy():
    net = Net()
    graph = optimize(net.fetch(net.op("relu", X=net.op("layout", Input=net.input(1, 3, 2, 2), process_type=1))))
    assert types_of(graph) == {"layout": 1, "relu": 1}
    with pytest.raises(paddleio.UnsupportedError, match="layout with process_type"):
        for_paddle_2(graph)


@pytest.fixture
def saved(tmp_path):
    net = Net()
    x = net.input(1, 4, 5, 5)
    net.middle = net.conv(x, 4, 4)
    net.fetch(net.arithmetic("mul", net.op("relu", X=net.batch_norm(net.middle, 4)), net.conv(x, 4, 4)))
    net.path, net.x = net.save(tmp_path), net.feeds[x].data
    return net


def test_the_optimised_model_runs_converts_and_pickles(saved, tmp_path):
    expected = saved.run(saved.graph)[0].data
    with paddleio.open(saved.path, optimize=True) as model, pickle.loads(pickle.dumps(model)) as copy:
        assert len(model) == 3
        assert list(copy) == list(model) == list(paddleio.load(saved.path, optimize=True))
        paddleio.convert(model, tmp_path / "net.onnx", optimize=False)
        predictor = paddleio.Predictor(model, optimize=False)
    np.testing.assert_allclose(predictor.run(saved.x)[0], expected, atol=1e-5)
    assert "BatchNormalization" not in {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}


def test_a_checkpoint_cannot_be_optimised(tmp_path):
    paddleio.save(tmp_path / "a.pdparams", {"w": np.ones(2)})
    with pytest.raises(paddleio.UnsupportedError, match="no program to optimise"):
        paddleio.open(tmp_path / "a.pdparams", optimize=True)


def test_a_value_that_fusion_removed_can_be_asked_for(saved, tmp_path):
    expected = saved.run(saved.graph, [saved.middle])[0].data
    np.testing.assert_allclose(paddleio.Predictor(saved.path)._fetch([saved.middle], saved.x)[0], expected, atol=1e-6)
    paddleio.convert(saved.path, tmp_path / "net.onnx", outputs=[saved.middle])
    assert [value.name for value in onnx.load(tmp_path / "net.onnx").graph.output] == [saved.middle]
