"""Operators that reshape, join, split and repeat tensors."""

from __future__ import annotations

from ...._dtypes import VarType
from .builder import Builder, Untranslatable, constant_of, flattened
from .document import Node, Value
from .rules import rename, require, table, take, translates

table("""
reshape>reshape2  X shape:ints/Shape/ShapeTensor > Out +XShape
legacy_reshape>reshape2  X shape:ints/Shape/ShapeTensor > Out +XShape
flatten>flatten_contiguous_range  X > Out +XShape | start_axis:int stop_axis:int
squeeze>squeeze2  X axes:ints > Out +XShape
unsqueeze>unsqueeze2  X axes:ints/AxesTensor/AxesTensorList > Out +XShape
transpose>transpose2  X > Out +XShape | perm>axis:ints
concat  X axis:int/AxisTensor > Out
split  X sections:ints//SectionsTensorList axis:int/AxisTensor > Out | num=0
split_with_num>split  X axis:int/AxisTensor > Out | num:int sections=[]
unbind  X > Out | axis:int
unstack  X > Y | axis:int num:int
tile  X repeat_times:ints/RepeatTimes/repeat_times_tensor > Out
expand>expand_v2  X shape:ints/Shape/expand_shapes_tensor > Out
broadcast_tensors  X > Out
meshgrid  X > Out
flip  X > Out | axis:ints
reverse>flip  X axis:ints > Out
roll  X shifts:longs/ShiftsTensor > Out | axis:longs
tril>tril_triu  X > Out | diagonal:int lower=True
triu>tril_triu  X > Out | diagonal:int lower=False
diag>diag_v2  X > Out | offset:int padding_value:float
diag_embed  Input > Out | offset:int dim1:int dim2:int
diagonal  Input > Out | offset:int axis1:int axis2:int
fill_diagonal  X > Out | value:float offset:int wrap:bool
fill_diagonal_tensor  X Y > Out | offset:long dim1:int dim2:int
crop>crop_tensor  X shape:ints/Shape/ShapeTensor offsets:ints/Offsets/OffsetsTensor > Out
pad  X pad_value:float > Out | paddings:ints
pad3d  X paddings:ints/Paddings > Out | mode:str pad_value>value:float data_format:str
pixel_shuffle  X > Out | upscale_factor:int data_format:str
pixel_unshuffle  X > Out | downscale_factor:int data_format:str
channel_shuffle  X > Out | groups:int data_format:str
shuffle_channel  X > Out | group:int
temporal_shift  X > Out | seg_num:int shift_ratio:float data_format:str
unfold  X > Y | kernel_sizes:ints strides:ints paddings:ints dilations:ints
fold  X > Y | output_sizes:ints kernel_sizes:ints strides:ints paddings:ints dilations:ints
frame  X > Out | frame_length:int hop_length:int axis:int
overlap_add  X > Out | hop_length:int axis:int
numel>size  Input > Out
is_empty  X > Out
""")


@translates("shape shape64", "shape")
def _shape(b: Builder, node: Node) -> None:
    (x,), (out,) = node.inputs, node.outputs
    if out.data_type is VarType.INT32:
        b.emit("shape", {"Input": x}, {"Out": out})
    else:
        widen(b, b.shape_of(x), out)


def widen(b: Builder, sizes: Value, out: Value) -> None:
    """Paddle 3 keeps sizes as int64, and the slots that take them want int32: let them skip the cast."""
    b.cast(sizes, out.data_type, out)
    if out.is_final:
        out.narrow = sizes


@translates("repeat_interleave repeat_interleave_with_tensor_index", "repeat_interleave")
def _repeat_interleave(b: Builder, node: Node) -> None:
    """Paddle 2 writes out of bounds for a negative axis."""
    slots, repeats = ("X RepeatsTensor", "Repeats=0") if "tensor" in node.name else ("X", "repeats>Repeats:int")
    axis = range(len(node.inputs[0].dims))[take(node, "axis")]
    rename("repeat_interleave", f"{slots} > Out | {repeats} -output_size", b, node, dim=axis)


@translates("stack", "stack")
def _stack(b: Builder, node: Node) -> None:
    items, out = flattened(node.inputs[0]), node.outputs[0]
    rename("stack", "X > Y | axis:int", b, node)
    if out.is_final and all(item.shape in ((), (1,)) and not item.root.changes for item in items):
        out.parts = list(items)
        out.constant = constant_of(out)


@translates("expand_as", "expand_v2")
def _expand_as(b: Builder, node: Node) -> None:
    """`target_shape` is only what was known of the other tensor when the program was written."""
    (x, other), (out,) = node.inputs, node.outputs
    target = take(node, "target_shape")
    if other is not None and other.dims:
        b.expand(x, b.shape_of(other), out)
    else:
        b.unary("expand_v2", x, out, shape=list(map(int, target)))


@translates("shape_broadcast", "elementwise_max")
def _shape_broadcast(b: Builder, node: Node) -> None:
    out = node.outputs[0]
    if any(len(shape.dims) != 1 or shape.dims[0] < 0 for shape in node.inputs):
        raise Untranslatable("shapes of unknown rank")
    rank = max(shape.dims[0] for shape in node.inputs)
    first, second = (_padded(b, b.cast(shape, out.data_type), rank) for shape in node.inputs)
    b.where(b.binary("equal", first, 1), second, first, out)


def _padded(b: Builder, shape: Value, rank: int) -> Value:
    if shape.dims[0] == rank:
        return shape
    ones = b.full(1, shape.data_type, (rank - shape.dims[0],))
    if not shape.dims[0]:
        return ones
    out = Value(shape.data_type, (rank,))
    b.emit("concat", {"X": [ones, shape]}, {"Out": out}, axis=0)
    return out


@translates("view_shape", "reshape2")
def _view_shape(b: Builder, node: Node) -> None:
    require(node, "offset", 0)
    b.reshape(node.inputs[0], tuple(map(int, take(node, "dims"))), node.outputs[0])
