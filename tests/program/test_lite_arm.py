"""Files for Arm use only forms that its runtime has got right. `make oracle-arm` runs it and lists them."""

import itertools

import numpy as np
import pytest
from arm_forms import INT8_MODELS, PROVED, forms_of
from cases import DATA
from nb_files import REWRITTEN, one_op, unpacked, written
from packed_cases import packed
from runnable import runnable

from paddleio._ir.graph import Op
from paddleio._ir.passes import optimize

FORMS = set(PROVED.read_text().splitlines())
MODELS = [
    case
    for case in (*runnable(DATA, "paddle/*"), *runnable(DATA, "lite/*"))
    if not case.name.endswith(("v1_names_combined", "mixed_dtypes"))
]
LAYERS = [name for name in packed() if "/networks/" in name or ("2.6/" in name and name.split("/")[2] in REWRITTEN)]
ACTIVATIONS = "relu relu6 leaky_relu hard_swish hard_sigmoid sigmoid swish tanh abs".split()


def activated(graph, kind):
    graph.main.ops[1].outputs = {slot: ["before"] for slot in graph.main.ops[1].outputs}
    graph.main.ops.insert(2, Op(kind, {"X": ["before"]}, {"Out": ["y"]}))
    return forms_of(written(optimize(graph), targets="arm"))


@pytest.mark.parametrize("case", MODELS, ids=repr)
def test_a_model_has_only_proved_forms(case, tmp_path):
    assert not forms_of(case.convert(tmp_path / "m.nb", targets="arm")) - FORMS


@pytest.mark.parametrize("case", INT8_MODELS, ids=repr)
def test_an_int8_model_has_only_proved_forms(case, tmp_path):
    forms = forms_of(case.convert(tmp_path / "m.nb", targets="arm"))
    assert any("/4/2/1" in form for form in forms)
    assert not forms - FORMS


@pytest.mark.parametrize("name", LAYERS)
def test_an_operator_has_only_proved_forms(name, tmp_path):
    assert not forms_of(unpacked(name, tmp_path).convert(tmp_path / "m.nb", targets="arm")) - FORMS


@pytest.mark.parametrize("kind", ACTIVATIONS)
@pytest.mark.parametrize(("op_type", "groups"), [("conv2d", 1), ("conv2d", 4), ("depthwise_conv2d", 4)])
def test_a_convolution_fuses_only_what_is_proved(op_type, groups, kind):
    for length, stride in itertools.product((1, 3, 5), (1, 2)):
        weights = {"w": np.ones((4, 4 // groups, length, length), "float32")}
        attrs = {"groups": groups, "strides": [stride] * 2, "output": "Output"}
        graph = one_op(op_type, {"Input": "x", "Filter": "w"}, shape=(1, 4, 9, 9), weights=weights, **attrs)
        assert not activated(graph, kind) - FORMS


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_a_linear_layer_without_a_bias_fuses_only_what_is_proved(kind):
    graph = one_op("matmul_v2", {"X": "x", "Y": "w"}, weights={"w": np.ones((3, 4), "float32")})
    assert not activated(graph, kind) - FORMS


def test_the_forms_known_to_fail_are_not_listed():
    assert not [form for form in FORMS if " depthwise " in form and "hard_swish" in form]
    assert not [form for form in FORMS if form.startswith("fc/") and "relu" in form and "Bias" not in form]
    assert [form for form in FORMS if form.startswith("conv2d/") and "hard_swish" in form]
