"""Operators of Paddle 3 that no Python function of its build for processors makes."""

import functools
import json
import os
from pathlib import Path

import paddle
from building import api, feed, floats, fluid, static, weight


def from_json(kind, operands, like, results=1, **attributes):
    """Paddle reads the operator from a file, and it is copied from there. Each result has the type of `like`."""
    with static.program_guard(static.Program()):
        paddle.assign(static.data("like", like.shape, like.dtype))
        fluid.core.serialize_pir_program(static.default_main_program(), "op.json")
    document = json.loads(Path("op.json").read_text())
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    made = [{**ops[-1]["O"][0], "%": 100 + at} for at in range(results)]
    attrs = [{"N": name, "AT": value} for name, value in attributes.items()]
    ops[-1].update({"#": f"1.{kind}", "I": ops[-1]["I"] * len(operands), "O": made, "A": attrs, "OA": []})
    Path("op.json").write_text(json.dumps(document))
    program, mapping = static.Program(), paddle.pir.IrMapping()
    fluid.core.deserialize_pir_program("op.json", program)
    os.remove("op.json")
    source, read = program.global_block().ops
    mapping.add(source.result(0), like)
    op = read.clone(mapping, paddle.pir.CloneOptions(False, True, False))
    for at, operand in enumerate(operands):
        op.operand(at).set_source(operand)
    return op.result(0)


@api("3.3")
def shape_broadcast():
    """Paddle's compiler adds it."""
    pairs = [([2, 1, 3], [4, 1]), ([1], [5, 1, 2]), ([1, 6], [1, 6]), ([0, 1], [1, 0])]
    pairs = [(feed(a, dtype), feed(b, dtype)) for a, b in pairs for dtype in ("int32", "int64")]
    return [from_json("shape_broadcast", pair, max(pair, key=lambda x: x.shape)) for pair in pairs]


def load_with_fused_norms(load, *arguments):
    from paddle.incubate.nn.functional import fused_rms_norm

    program, names, fetches = load(*arguments)
    with static.program_guard(program):
        for op in [op for op in program.global_block().ops if op.name() == "pd_op.rms_norm"]:
            (x, scale), attrs = op.operands_source(), op.attrs()
            paddle.pir.set_insertion_point(op)
            rows = x.flatten(-len(attrs["normalized_shape"]))
            y, _ = fused_rms_norm(rows, scale.flatten(), None, attrs["epsilon"], rows.ndim - 1)
            op.result(0).replace_all_uses_with(y.reshape(paddle.shape(x)))
            program.global_block().remove_op(op)
    return program, names, fetches


@api("3.3")
def rms_norm():
    """Only a GPU has its kernel, so the answers are those of Paddle's `fused_rms_norm` in its place."""
    static.load_inference_model = functools.partial(load_with_fused_norms, static.load_inference_model)
    outputs = []
    for sizes, epsilon in (([16], 1e-6), ([3, 16], 0.5)):
        x, listed = floats(-2, 3, 16), {"#": "0.a_array", "D": [{"#": "0.a_i64", "D": size} for size in sizes]}
        attributes = {"normalized_shape": listed, "epsilon": {"#": "0.a_f64", "D": epsilon}}
        outputs.append(from_json("rms_norm", [x, weight(*sizes)], x, 2, **attributes) * 1.0)
    return outputs
