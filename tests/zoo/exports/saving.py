"""Saving a network, with inputs on which a fault would show and what Paddle computes for them."""

import json
import shutil

import numpy as np
import paddle
from catalogue import PADDLE
from comparing import TOLERANCE, differences, holds_detections
from paddle.static import Executor, InputSpec
from seeding import random, seed

DRAWS = 40
ROUNDING = 5e-6  # a relative change of the weights that must not show: some dozens of roundings
FAULT = 3e-3  # and one that must


class Saved:
    """The saved files in Paddle's executor."""

    def __init__(self, prefix):
        paddle.enable_static()
        self._program, self.inputs, self._outputs = paddle.static.load_inference_model(str(prefix), Executor())
        tensors = [paddle.static.global_scope().find_var(name).get_tensor() for name in self._weight_names()]
        weights = [(tensor, np.array(tensor)) for tensor in tensors]
        self._weights = [(tensor, array) for tensor, array in weights if array.dtype == np.float32]

    def _weight_names(self):
        if PADDLE == 3:
            return [op.result(0).name for op in self._program.global_block().ops if op.name() == "builtin.parameter"]
        return [each.name for each in self._program.list_vars() if paddle.static.io.is_persistable(each)]

    def run(self, inputs, noise=0.0):
        """`noise` is repeated over each weight, as relative changes."""
        for at, (tensor, array) in enumerate(self._weights):
            factors = 1 + np.resize(np.roll(noise, 31 * at), array.shape)
            tensor.set(np.asarray(array * factors, np.float32), paddle.CPUPlace())
        feed = {name: inputs[name] for name in self.inputs}
        scope = paddle.static.global_scope().new_scope()  # Paddle 2.6 would keep tensor arrays from the last run
        return [np.array(each) for each in Executor().run(self._program, feed, self._outputs, scope=scope)]


def _flatness(array):
    if not np.isfinite(array).all():
        return "is not finite"
    if holds_detections(array):
        labels, scores = array[:, 0], array[:, 1]
        if len(scores) < 4 or len(set(labels)) < 2:
            return f"has {len(scores)} detections of {len(set(labels))} classes"
        if len(set(scores)) < len(scores) or scores.max() > 0.99:
            return "has tied or saturated scores"
    elif array.size > 8 or not array.size:  # not the number of detections in each image
        counts = np.unique(array, return_counts=True)[1]
        if counts.max(initial=0) >= array.size * (0.5 if array.dtype.kind == "f" else 0.99):
            return "is mostly one value"
        if array.dtype.kind == "f" and np.median(np.abs(array)) < TOLERANCE * np.abs(array).max():
            return "is saturated"
    return None


def _weakness(saved, inputs, other_inputs):
    """Why these inputs would make a poor test, or None."""
    outputs = saved.run(inputs)
    for at, array in enumerate(outputs):
        if flatness := _flatness(array):
            return f"output {at} {flatness}: {array}"
    for noise in random.standard_normal((2, 997)):
        for sign in (1, -1):  # a tie breaks the other way in one of them
            if fault := differences(saved.run(inputs, sign * ROUNDING * noise), outputs):
                return f"rounding decides: {fault}"
    if not differences(saved.run(inputs, FAULT * noise), outputs):
        return "wrong weights do not show"
    if not differences(saved.run(other_inputs), outputs):
        return "wrong inputs do not show"
    return None


def _telling_inputs(saved, network, size):
    for _ in range(DRAWS):
        inputs = network.draw(*size)
        if not (weakness := _weakness(saved, inputs, network.draw(*size))):
            return inputs
        print(size, weakness)
    raise AssertionError(f"no inputs of the size {size} make a good test")


def _write_case(folder, architecture, saved, inputs):
    """In the form of the operator cases."""
    outputs = saved.run(inputs)
    folder.mkdir()
    arrays = {f"in_{at}": inputs[name] for at, name in enumerate(saved.inputs)}
    np.savez_compressed(folder / "run.npz", **arrays, **{f"out_{at}": array for at, array in enumerate(outputs)})
    expected = {
        "title": architecture.title,
        "toolkit": architecture.toolkit,
        "variant": architecture.variant,
        "written_by": f"PaddlePaddle {paddle.__version__}",
        "kind": "model",
        "open": ["../model.json" if PADDLE == 3 else "../model.pdmodel", "../model.pdiparams"],
        "options": {},
        "run": {"file": "run.npz", "inputs": list(saved.inputs), "n_outputs": len(outputs)},
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


def _spec(name, first, second):
    dims = [size if size == other else None for size, other in zip(first.shape, second.shape, strict=True)]
    return InputSpec(dims, first.dtype.name, name)


def export(architecture, folder):
    """`folder` gets the model, and a case for each size in 1/ and 2/."""
    paddle.seed(0)
    np.random.seed(0)
    network = architecture.build()
    first, second = (network.draw(*size) for size in network.sizes)
    count, *rest = network.sizes[0]
    seed(network, network.draw(8 if count > 1 else 1, *rest))  # many, where it takes more than one
    for layer in network.sublayers():
        if hasattr(layer, "convert_to_deploy"):  # merges parallel branches, as the toolkits' exporters do
            layer.convert_to_deploy()
    specs = [{name: _spec(name, first[name], second[name]) for name in first}]
    staged = folder.with_suffix(".partial")
    shutil.rmtree(staged, ignore_errors=True)
    paddle.jit.save(paddle.jit.to_static(network, input_spec=specs, full_graph=True), str(staged / "model"))
    saved = Saved(staged / "model")
    for number, size in enumerate(network.sizes, 1):
        _write_case(staged / str(number), architecture, saved, _telling_inputs(saved, network, size))
    staged.rename(folder)
