"""Exports one case into the current folder, loads it again and records what the same Paddle computes."""

import json
import os
import traceback
from pathlib import Path

import numpy as np
import paddle
from building import VERSION, feeds, flatten, fluid, labels, normal, static, uniform, weights

CPU = fluid.CPUPlace()


def describe(variable):
    if not isinstance(variable, fluid.framework.Variable):
        maker = variable.get_defining_op()
        kind, attrs = maker.name(), maker.attrs()
    elif variable.name in labels or variable.op is None:
        return labels.get(variable.name, variable.name)
    else:
        kind, attrs = variable.op.type, variable.op.all_attrs()
    noise = ("op_", "use_", "stop_", "struct_", "with_quant", "persistable", "origin_id", "sub_block")
    return f"{kind} { {name: attrs[name] for name in sorted(attrs) if not name.startswith(noise)} }"


def seeded(name, shape):
    """Weights of layers, sized so that a deep network neither dies out nor blows up."""
    if "norm" in name and ".w_" in name and ".w_1" not in name:  # a scale or a variance
        return uniform(0.7, 1.3, *shape)
    variance = 2 / np.prod(shape[1:]) if len(shape) > 2 else 1 / shape[0] if len(shape) == 2 else 0.01
    return normal(*shape) * np.float32(np.sqrt(variance))


def set_weights():
    for parameter in sorted(static.default_main_program().global_block().all_parameters(), key=lambda p: p.name):
        name = parameter.name
        if "dropout_state" not in name:
            array = weights[name] if name in weights else seeded(name, list(parameter.shape))
            fluid.global_scope().var(name).get_tensor().set(array, CPU)


def build(case):
    outputs = flatten(case.build())
    descriptions = [describe(output) for output in outputs]
    if VERSION == "1.8":  # which cannot save a boolean output
        outputs = [fluid.layers.cast(x, "int32") if x.dtype == fluid.core.VarDesc.VarType.BOOL else x for x in outputs]
    set_weights()
    return static.default_main_program(), [feed.variable for feed in feeds.values()], outputs, descriptions


def build_translated(case):
    with paddle.pir_utils.OldIrGuard(), static.program_guard(static.Program(), static.Program()):
        legacy, inputs, outputs, descriptions = build(case)
        block = legacy.global_block()
        for x in reversed(inputs):
            attrs = {"name": x.name, "shape": list(x.shape), "dtype": x.dtype, "place": 0}
            block._prepend_op(type="data", inputs={}, outputs={"out": x}, attrs=attrs)
        static.io.append_fetch_ops(legacy, [output.name for output in outputs])
        program = paddle.pir.translate_to_pir(legacy.desc)
    block = program.global_block()
    fetches = [op for op in block.ops if op.name() == "pd_op.fetch"]
    outputs = [op.operand_source(0) for op in fetches]
    for op in fetches:
        block.remove_op(op)
    return program, [op.result(0) for op in block.ops if op.name() == "pd_op.data"], outputs, descriptions


def save_and_load(program, inputs, outputs, executor, options):
    if VERSION == "1.8":
        files = "model.pdmodel", "model.pdiparams" if program.all_parameters() else None
        fluid.io.save_inference_model(".", list(feeds), outputs, executor, program, *files)
        return fluid.io.load_inference_model(".", executor, *files)
    with static.program_guard(program):
        static.save_inference_model("./model", inputs, outputs, executor, program=program, **options)
    return static.load_inference_model("./model", executor)


def tensor_of(feed):
    tensor = fluid.core.DenseTensor() if VERSION == "3.3" else fluid.core.LoDTensor()
    tensor.set(feed.array, CPU)
    tensor.set_lod(feed.lod)
    return tensor


def export(case, fingerprint):
    # Every operator would record its stack, with this machine's paths.
    traceback.format_stack = traceback.extract_stack = lambda *_, **__: []
    if VERSION != "1.8":
        paddle.enable_static()
    is_json = VERSION == "3.3" and not case.options.pop("protobuf", False)
    if VERSION == "3.3" and not is_json:
        paddle.pir_utils.OldIrGuard().__enter__()  # the process ends with this case
    program, inputs, outputs, descriptions = (build_translated if case.is_raw and is_json else build)(case)
    executor = static.Executor(CPU)
    program, names, fetches = save_and_load(program, inputs, outputs, executor, case.options)
    tensors = {name: tensor_of(feeds[name]) for name in names}
    results = executor.run(program, feed=tensors, fetch_list=fetches, return_numpy=False)

    arrays = {f"in_{i}": feeds[name].array for i, name in enumerate(names)}
    arrays.update({f"out_{i}": np.array(result) for i, result in enumerate(results)})
    files = sorted(os.listdir("."))
    for name in files:
        assert os.path.dirname(__file__).encode() not in Path(name).read_bytes(), f"{name} holds a local path"
    np.savez("run.npz", **arrays)
    run = {"file": "run.npz", "inputs": list(names), "n_outputs": len(results), "labels": descriptions}
    lods = {
        "input_lod": {name: feeds[name].lod for name in names if feeds[name].lod},
        "output_lod": {str(i): result.lod() for i, result in enumerate(results) if result.lod()},
    }
    run.update({key: value for key, value in lods.items() if value})
    expected = {
        "written_by": f"PaddlePaddle {paddle.__version__}, save_inference_model",
        "expected_from": "load_inference_model and Executor.run, same version",
        "fingerprint": fingerprint,
        "kind": "model",
        "open": ["model.json" if is_json else "model.pdmodel"],
        "options": {},
        "run": run,
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
