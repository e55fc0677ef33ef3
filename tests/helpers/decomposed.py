"""The operator cases with every operator decomposed, for a target that has few of them or many."""

from graphs import session_of

import paddleio
from paddleio._dtypes import VarType
from paddleio._ir.decomposing import decompose
from paddleio._ir.editor import Editor
from paddleio._ir.normal import normalise
from paddleio._ir.normal.sweeping import drop_unused
from paddleio._ir.rewriting import rewrite
from paddleio._ir.schemas import SCHEMAS
from paddleio._model import contents_of
from paddleio._onnx.lowering import declared_inputs
from paddleio._program import read_graph
from paddleio._program.protobuf.for_paddle import for_paddle_2
from paddleio._program.protobuf.writer import encode_program
from paddleio._tensor.entry import entry_for

_ON_ANY = """elementwise_add elementwise_sub elementwise_mul elementwise_div equal less_than less_equal where
    fill_constant expand_v2 shape range reshape2 squeeze2 unsqueeze2 transpose2 concat slice gather scatter_nd_add
    cumsum argsort arg_max reduce_sum reduce_max tensor_array_to_tensor lod_reset sequence_pad""".split()
_ON_FLOATS = """elementwise_max elementwise_min elementwise_pow matmul_v2 conv2d conv2d_transpose pool2d abs exp log
    sqrt floor sin cos relu tanh sigmoid gelu softmax uniform_random reduce_prod complex""".split()
LEAST = {
    **dict.fromkeys((VarType.FP32, VarType.FP64), (*_ON_ANY, *_ON_FLOATS)),
    **dict.fromkeys((VarType.INT32, VarType.INT64), (*_ON_ANY, "elementwise_mod", "reduce_prod")),
    VarType.BOOL: ("logical_and", "logical_or", "logical_not", "where_index"),
    **dict.fromkeys((VarType.COMPLEX64, VarType.COMPLEX128), ("real", "imag")),
}
# What has no form in basic operators.
IRREDUCIBLE = """determinant unique unique_with_counts roi_align roi_pool nms multiclass_nms multiclass_nms2
    multiclass_nms3 generate_proposals generate_proposals_v2""".split()
_STRUCTURAL = ("control", "arrays", "rank_tables")


def has_least(op_type, dtype):
    return op_type in LEAST.get(dtype, ())


def is_left_alone(e, op):
    schema, names = SCHEMAS.get(op.type), (*op.reads(), *op.writes())
    on_arrays = any(e.value(name).kind is VarType.DENSE_TENSOR_ARRAY for name in names)
    return not schema or schema.family in _STRUCTURAL or op.type in IRREDUCIBLE or on_arrays


def decomposed(export, has):
    """The case's graph, and the operators that were declined, with the reasons."""
    with paddleio.open(*export.paths, mmap=False) as model:
        contents = contents_of(model)
        graph = read_graph(contents.program, contents.index)
        graph.weights = {name: entry_for(entry.record(entry.read(name))) for name, entry in graph.weights.items()}
    for name, lod in export.run.get("input_lod", {}).items():
        graph.main.vars[name].lod_level = len(lod)
    graph = normalise(graph)
    rewrite(Editor(graph), lambda e, op: None if is_left_alone(e, op) else decompose(e, op, has))
    drop_unused(graph)
    declined = {op: op.obstacle for op in graph.main.walk() if op.obstacle}
    for op in declined:
        op.obstacle = ""
    return graph, declined


def check_in_onnx_runtime(export, graph):
    lods = export.run.get("input_lod", {})
    feeds = {name: paddleio.DenseTensor(x, lods.get(name, ())) for name, x in export.inputs.items()}
    types = {name: given._replace(shape=feeds[name].shape) for name, given in declared_inputs(graph).items()}
    found = session_of(graph, types, graph.outputs).run(feeds)
    export.compare("decomposed", [y.data for y in found])
    export.compare_lod("decomposed", found)


def write_for_paddle(graph, folder):
    graph = for_paddle_2(graph)
    (folder / "model.pdmodel").write_bytes(encode_program(graph))
    if weights := {name: entry.record(entry.read(name)) for name, entry in graph.weights.items()}:
        paddleio.save(folder / "model.pdiparams", weights, durable=False)
