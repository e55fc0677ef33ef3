"""The forms in which a `.nb` file uses its kernels, and those that Lite's Arm runtime has been seen to get right."""

from cases import DATA
from runnable import runnable

import paddleio
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._program import read_graph

PROVED = DATA / "arm_forms.txt"  # written by tests/oracle/test_lite_runtimes.py
INT8_MODELS = [*runnable(DATA, "lite_int8/*"), *runnable(DATA, "quantised/arm_ptq")]
NO_MODES = (KERNEL_ATTRIBUTE, "padding_algorithm", "quantization_type")  # the last is done with before any kernel runs


def convolution_kind(op, filters, channels, height, width):
    """As far as Lite's choice of a kernel depends on it, whatever the input's size."""
    groups, (stride, other) = op.attrs["groups"], op.attrs["strides"]
    is_regular = height == width and stride == other <= 2 and op.attrs["dilations"] == [1, 1]
    if op.type == "conv2d_transpose":
        return "depthwise" if (filters, channels) == (groups, 1) else "general"
    if is_regular and (filters, channels) == (groups, 1) and height in (3, 5):
        return f"depthwise {height}x{width}/{stride}"
    return f"3x3/{stride}" if is_regular and (groups, height) == (1, 3) else "general"


def form_of(op, weights):
    """The kernel, with all that chooses a path in it: optional inputs, named modes, and fused activations."""
    parts = [op.attrs[KERNEL_ATTRIBUTE], *(slot for slot, names in op.inputs.items() if names)]
    if op.type.endswith(("conv2d", "conv2d_transpose")):
        stored = weights.get(op.inputs["Filter"][0])
        parts.append(convolution_kind(op, *stored.shape) if stored else "computed filter")
    if op.type.startswith("reduce_"):
        parts.append(f"{len(op.attrs['dim'])} axes")
    modes = {name: value for name, value in op.attrs.items() if isinstance(value, str) or value is True}
    parts += [f"{name}={value}" for name, value in modes.items() if name not in NO_MODES]
    return " ".join(parts)


def forms_of(source):
    with paddleio.open(source) as model:
        graph = read_graph(model._contents.program, model._contents.index)
        return {form_of(op, graph.weights) for op in graph.main.walk() if op.type != "assert"}
