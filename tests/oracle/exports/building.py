"""What cases are written with. A case builds a static graph and returns its outputs, in lists nested to any depth.

In a shape, a negative size is declared as unknown: `floats(-2, 3)` feeds a [2, 3] array to a [-1, 3] input.
"""

import itertools
from collections import namedtuple

import numpy as np
import paddle

VERSION = paddle.__version__[:3]
if VERSION == "1.8":
    from paddle import fluid

    static = fluid
else:
    fluid, static = paddle.base, paddle.static

Case = namedtuple("Case", "build versions is_raw options")
Feed = namedtuple("Feed", "variable array lod")

CASES = {}
rng = np.random.RandomState(0)
feeds = {}
weights = {}
labels = {}


def register(versions, is_raw, options):
    def decorate(build, name=None):
        name = name or build.__name__.rstrip("_")
        CASES[f"{build.__module__}/{name}"] = Case(build, versions.split(), is_raw, options)
        return build

    return decorate


def api(versions="2.6 3.3", **options):
    """A case written with Paddle's own functions. `options` go to `save_inference_model`.

    With `protobuf=True`, Paddle 3.3 writes that form instead of JSON.
    """
    return register(versions, False, options)


def raw(versions="1.8 2.6 3.3", **options):
    """A case written with `op`. Paddle 3.3 turns it into JSON with its own translator."""
    return register(versions, True, options)


def normal(*shape):
    return np.asarray(rng.standard_normal(shape), "float32")


def uniform(low, high, *shape):
    return np.asarray(rng.uniform(low, high, shape), "float32")


def feed(values, dtype=None, dims=None, lod=()):
    array, name = np.asarray(values, dtype), f"x{len(feeds)}"
    if dims is None:
        dims = [-1, *array.shape[1:]] if lod else array.shape
    variable = static.data(name, list(dims), array.dtype.name, lod_level=len(lod))
    feeds[name] = Feed(variable, array, list(lod))
    return variable


def declare(array, shape, lod=()):
    return feed(array, dims=[max(size, -1) for size in shape], lod=lod)


def floats(*shape, scale=1, dtype="float32", lod=()):
    return declare(np.asarray(normal(*map(abs, shape)) * scale, dtype), shape, lod)


def between(low, high, *shape):
    return declare(uniform(low, high, *map(abs, shape)), shape)


def integers(low, high, *shape, dtype="int64", lod=()):
    return declare(rng.randint(low, high, [abs(size) for size in shape]).astype(dtype), shape, lod)


def booleans(*shape):
    return integers(0, 2, *shape, dtype="bool")


def int32(*values):
    return feed(values, "int32")


def int64(*values):
    return feed(values, "int64")


def stored(values, dtype="float32"):
    array, name = np.asarray(values, dtype), f"w{len(weights)}"
    weights[name] = array
    create = fluid.layers.create_parameter if VERSION == "1.8" else static.create_parameter
    zeros = fluid.initializer.Constant(0) if VERSION == "1.8" else paddle.nn.initializer.Constant(0)
    return create(list(array.shape), dtype, attr=fluid.ParamAttr(name, zeros))


def weight(*shape):
    return stored(normal(*shape) * 0.4)


def grid(**choices):
    """Every combination of the choices, as keyword arguments."""
    return [dict(zip(choices, values)) for values in itertools.product(*choices.values())]


def is_input(value):
    return isinstance(value[0] if isinstance(value, list) and value else value, fluid.framework.Variable)


def op(kind, outputs="Out", **arguments):
    """Appends a protobuf operator. Arguments that are variables fill input slots, and the others are attributes.

    `outputs` lists the output slots: `Index:int32` has another dtype than the first input, `Out*3` holds three
    variables, `MeanOut=Mean` writes to that input, `OutScale=OutScale` to an argument that is no input, and `-XShape`
    is not returned.
    """
    block = fluid.default_main_program().current_block()
    inputs = {slot: value for slot, value in arguments.items() if is_input(value)}
    attrs = {name: value for name, value in arguments.items() if name not in inputs and value is not None}
    dtypes = [variable.dtype for variable in flatten(list(inputs.values()))]
    slots, results = {}, []
    for word in outputs.split():
        if "=" in word:
            slot, source = word.split("=")
            slots[slot] = inputs.pop(source) if slot == source else inputs[source]
            continue
        slot, _, dtype = word.lstrip("-").partition(":")
        slot, _, count = slot.partition("*")
        names = [fluid.unique_name.generate(kind) for _ in range(int(count or 1))]
        slots[slot] = [block.create_var(name=name, dtype=dtype or dtypes[0]) for name in names]
        labels.update(dict.fromkeys(names, f"{slot} of {kind}({', '.join(inputs)}) {attrs}"))
        if not word.startswith("-"):
            results += slots[slot]
    block.append_op(type=kind, inputs=inputs, outputs=slots, attrs=attrs)
    return results[0] if len(results) == 1 else results


def flatten(nested):
    return [leaf for item in nested for leaf in flatten(item)] if isinstance(nested, (list, tuple)) else [nested]
