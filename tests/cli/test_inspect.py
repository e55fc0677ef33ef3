"""What `inspect` says of shards, scales and cost. tests/oracle/test_costs.py holds the cost against paddle.flops."""

import json

import numpy as np
import pytest
from cases import DATA, Case
from graphs import Net

import paddleio
from paddleio._cli import main

CONVNET = Case("paddle/v2_convnet").folder


def inspected(capsys, *arguments):
    assert main(["inspect", *map(str, arguments), "--json"]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert main(["inspect", *map(str, arguments)]) == 0
    return report, capsys.readouterr().out


def test_include_takes_either_name(capsys):
    report, text = inspected(capsys, CONVNET, "--include", "stem.*", "--include", "linear_0.?_0")
    assert [each["name"] for each in report["tensors"]] == ["conv2d_0.w_0", "linear_0.b_0", "linear_0.w_0"]
    assert "3 tensors" in text and main(["inspect", str(CONVNET), "--include", "nothing"]) == 2


def test_each_tensor_names_its_shard(capsys):
    folder = Case("paddle/v2_sharded_index").folder
    index = json.loads(next(folder.glob("*.index.json")).read_text())["weight_map"]
    report, text = inspected(capsys, folder)
    assert {each["name"]: each["shard"] for each in report["tensors"]} == index
    assert all(f"in {shard}" in text for shard in index.values())


def test_the_scales_of_a_quantised_model(capsys):
    report, text = inspected(capsys, folder := DATA / "quantised/v2_qat_qdq")
    with paddleio.open(folder) as model:
        op = next(op for op in model.program.ops if [*op.inputs.get("X", ())] == ["linear_0.w_0"])
        largest = model[op.inputs["Scale"][0]]
    assert report["quantised"]["linear_0.w_0"]["scales"] == pytest.approx(largest / 127)
    assert "8 bits with 5 scales on axis 1" in text and "4 weights and 8 activations are quantised" in text


def test_shapes_attributes_and_cost(capsys):
    report, text = inspected(capsys, CONVNET, "--program", "--input-shape", "image=2,3,10,14")
    stem = report["program"][0]
    assert stem["results"] == [{"name": "conv2d_0.tmp_0", "dtype": "float32", "shape": [2, 6, 5, 7]}]
    assert (stem["attributes"], stem["parameters"]) == ({"paddings": [1, 1], "strides": [2, 2]}, 6 * 3 * 3 * 3)
    assert report["cost"]["multiply_adds"] == 2 * (5 * 7 * (6 * 27 + 4 * 6 + 6 * 9) + 10 * 5)
    assert report["cost"]["parameters"] == report["totals"]["values"]
    assert "conv2d_0.tmp_0 float32[2, 6, 5, 7] = conv2d(image, conv2d_0.w_0[6, 3, 3, 3], paddings=[1, 1]," in text


@pytest.mark.parametrize("target", ["m.json", "m.nb"])
def test_fusing_and_respelling_keep_the_cost(tmp_path, capsys, target):
    paddleio.convert(CONVNET, tmp_path / target)
    before, after = (inspected(capsys, each, "--program")[0]["cost"] for each in (CONVNET, tmp_path / target))
    assert before["multiply_adds"] == after["multiply_adds"] > 0


@pytest.mark.parametrize(
    ("shape", "make", "count"),
    [
        ((1, 4, 5, 5), lambda n, x: n.conv(x, 4, 6, op_type="conv2d_transpose", groups=2), 4 * 25 * 3 * 9),
        ((2, 3, 4), lambda n, x: n.op("matmul_v2", X=x, Y=n.weight(3, 5), trans_x=True), 2 * 4 * 3 * 5),
        ((2, 3, 4), lambda n, x: n.op("mul", X=x, Y=n.weight(12, 5)), 2 * 12 * 5),
        ((2, 3, 4), lambda n, x: n.op("einsum", Operands=[x, n.weight(4, 7)], equation="...i,ij->...j"), 6 * 4 * 7),
        ((2, 3), lambda n, x: n.op("multi_dot", X=[x, n.weight(3, 4), n.weight(4, 5)]), 2 * 3 * 4 + 2 * 4 * 5),
        (
            (2, 3),
            lambda n, x: n.op("matmul_v2", X=n.op("masked_select", slot="Y", X=x, Mask=mask(n, x)), Y=n.weight(6, 2)),
            None,
        ),
    ],
)
def test_multiply_adds(tmp_path, capsys, shape, make, count):
    net = Net()
    net.fetch(make(net, net.given(np.zeros(shape, "f4"), shape)))
    report, text = inspected(capsys, net.save(tmp_path), "--program")
    assert report["program"][-1]["multiply_adds"] == count and ("less the 1 marked ?" in text) == (count is None)


def mask(net, x):
    return net.op("cast", X=x, in_dtype=5, out_dtype=0)


def test_shapes_that_do_not_fit_are_explained(capsys):
    assert "do not fit: the conv2d" in inspected(capsys, CONVNET, "--input-shape", "image=1,2,8,8")[1]
    assert main(["inspect", str(CONVNET), "--input-shape", "x=1"]) == 1
