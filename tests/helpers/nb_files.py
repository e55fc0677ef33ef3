"""Programs to write as `.nb` files, and writing them."""

import io

from cases import DATA
from packed_cases import unpack
from runnable import Runnable

import paddleio
from paddleio import VarType
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._program import read_graph
from paddleio._program.lite.export import for_lite, write_nb
from paddleio._tensor.entry import ArrayEntry

CONVNET, TRANSFORMER = (Runnable(DATA / "paddle" / name) for name in ("v3_convnet", "v3_transformer"))
REWRITTEN = """arg_max elementwise_floordiv erf matmul_v2 p_norm pad rnn_tanh set_value_tensor
    yolo_box bilinear_interp_v2_by_scales bicubic_interp_v2_by_scales linear_and_trilinear_interp_v2 affine_grid
    grid_sampler_between_pixels pad3d unfold pixel_unshuffle channel_shuffle temporal_shift take_along_axis index_sample
    scatter index_put repeat_interleave broadcast_tensors roll log_softmax quantize_linear dequantize_linear
    attention_by_einsum cropping_pads masked_assignment output_padding_of_unknown_sizes integer_statistics
    pixels_transposed_before_the_cast conv3d pool3d atan""".split()


def graph_of(source):
    with paddleio.open(source) as model:
        return read_graph(model._contents.program, {})


def unpacked(name, folder):
    return Runnable(unpack(name, folder))


def one_op(op_type, inputs, code=VarType.FP32, shape=(2, 3), weights=None, output="Out", **attrs):
    weights = {name: ArrayEntry(array) for name, array in (weights or {}).items()}
    ops = [
        Op("feed", {"X": ["feed"]}, {"Out": ["x"]}, {"col": 0}),
        Op(op_type, {slot: [name] for slot, name in inputs.items()}, {output: ["y"]}, attrs),
        Op("fetch", {"X": ["y"]}, {"Out": ["fetch"]}, {"col": 0}),
    ]
    return Graph("model", Block(ops, {"x": Var("x", code, shape)}), weights, 2006002)


def product_of_crossed_batches():
    """`x @ x.swapaxes(0, 1)`"""
    graph = one_op("matmul_v2", {"X": "x", "Y": "swapped"}, shape=(-1, -1, 2, 2))
    graph.main.ops.insert(1, Op("transpose2", {"X": ["x"]}, {"Out": ["swapped"]}, {"axis": [1, 0, 2, 3]}))
    return graph


def written(graph, **options):
    file = io.BytesIO()
    write_nb(file, for_lite(graph, **options), "2.12")
    return file.getvalue()


def int8_kernels(source):
    """Those of its layers, as `operator/alias`."""
    kernels = (op.attrs[KERNEL_ATTRIBUTE] for op in graph_of(source).main.walk() if op.type != "calib")
    return [kernel.removesuffix("/4/2/1") for kernel in kernels if kernel.endswith("/4/2/1")]
