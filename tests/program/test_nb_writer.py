"""The `.nb` files that we write, read and run by paddleio. tests/oracle runs them in Paddle-Lite."""

import numpy as np
import pytest
from cases import DATA
from nb_files import CONVNET, REWRITTEN, TRANSFORMER, graph_of, one_op, unpacked, written
from packed_cases import packed
from runnable import Runnable, runnable

import paddleio
from paddleio import UnsupportedError, VarType
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._ir.graph import AttrType, Op
from paddleio._ir.schemas import SCHEMAS
from paddleio._program.lite.export import editor, for_lite
from paddleio._program.lite.export.kernels import PROCESSORS, kernels_for
from paddleio._program.lite.export.releases import RELEASES
from paddleio._program.lite.export.signatures import SIGNATURES

MODELS = [
    case
    for case in (*runnable(DATA, "paddle/*"), *runnable(DATA, "lite/*"))
    if not case.name.endswith(("v1_lod_sequence", "v1_names_combined", "mixed_dtypes"))
]


@pytest.mark.parametrize("case", MODELS, ids=repr)
def test_a_model_keeps_its_outputs(case, tmp_path):
    assert not case.faults(case.run(case.convert(tmp_path / "m.nb")))


@pytest.mark.parametrize("targets", PROCESSORS)
@pytest.mark.parametrize("name", [name for name in packed() if name.rpartition("/")[2] in REWRITTEN])
def test_rewritten_operators_keep_their_outputs(name, targets, tmp_path):
    case = unpacked(name, tmp_path)
    assert not case.faults(case.run(case.convert(tmp_path / "m.nb", optimize=False, targets=targets)))


@pytest.mark.parametrize(("targets", "processor"), [(None, "2"), ("x86", "2"), ("arm", "4")])
def test_every_operator_names_a_kernel_of_its_target(targets, processor, tmp_path):
    path = CONVNET.convert(tmp_path / "m", format="nb", targets=targets)
    ops = graph_of(path).main.ops
    assert {op.attrs[KERNEL_ATTRIBUTE].split("/")[2] for op in ops} == {"1", processor}
    assert all(list(op.attrs) == sorted(op.attrs) and list(op.inputs) == sorted(op.inputs) for op in ops)
    assert "batch_norm" not in {op.type for op in ops}
    assert not CONVNET.faults(CONVNET.run(path))


def test_every_kernel_has_a_signature():
    tables = [kernels_for(processor, [release]) for processor in PROCESSORS for release in RELEASES]
    assert {op_type for kernels in tables for op_type in kernels} & SCHEMAS.keys() == SIGNATURES.keys()
    for op_type, signature in SIGNATURES.items():
        assert {*signature.attrs} <= SCHEMAS[op_type].attrs.keys()


def test_the_file_has_meta_version_2_and_aligned_weights(tmp_path):
    path = CONVNET.convert(tmp_path / "m.nb")
    assert path.read_bytes()[:8] == b"\x02\x00v2.12\x00"
    with paddleio.open(path) as model:
        assert {model[name].ctypes.data % 64 for name in model} == {0}


def test_integers_get_their_kernel():
    op = graph_of(written(one_op("elementwise_add", {"X": "x", "Y": "x"}, VarType.INT64))).main.ops[1]
    assert op.attrs[KERNEL_ATTRIBUTE] == "elementwise_add/int64/2/1/1"


def test_attributes_are_stated_with_lites_types():
    op = graph_of(written(one_op("relu6", {"X": "x"}, op_callstack=["secret"]))).main.ops[1]
    assert (op.attrs.keys() - {KERNEL_ATTRIBUTE}, op.attr_types["threshold"]) == ({"threshold"}, AttrType.FLOAT)


def test_all_obstacles_are_in_one_error(tmp_path):
    graph = one_op("exp", {"X": "x"}, VarType.FP64)
    graph.main.ops[2:2] = [
        Op(name, {"X": ["y"]}, {"Out": ["y"]}, attrs) for name, attrs in (("eig", {}), ("relu", {"leak": 1}))
    ]
    with pytest.raises(UnsupportedError, match="eig; exp with float64 data; relu with the attribute leak"):
        for_lite(graph)
    sequences = Runnable(DATA / "paddle/v1_lod_sequence")
    refused = unpacked(next(name for name in packed() if name.endswith("/ctc_align")), tmp_path)
    with pytest.raises(UnsupportedError, match="x86 has no correct kernel for ctc_align"):
        refused.convert(tmp_path / "new/m.nb")
    assert not (tmp_path / "new").exists()
    for targets in PROCESSORS:
        assert not sequences.faults(sequences.run(sequences.convert(tmp_path / f"{targets}.nb", targets=targets)))


@pytest.mark.parametrize("options", [{"targets": "opencl"}, {"quantize": "int4"}, {"opset": 17}, {"dtype": "float16"}])
def test_options_that_it_does_not_have(options, tmp_path):
    with pytest.raises(ValueError, match=next(iter(options))):
        CONVNET.convert(tmp_path / "m.nb", **options)


def test_quantised_weights_are_those_of_lites_optimiser(tmp_path):
    paddleio.convert(DATA / "lite/conv_x86_v2_12", tmp_path / "m.nb", quantize="int8", optimize=False)
    for dequantize in (False, True):
        ours = paddleio.load(tmp_path / "m.nb", dequantize=dequantize)
        for name, theirs in paddleio.load(DATA / "lite/conv_x86_v2_12_int8", dequantize=dequantize).items():
            if theirs.ndim > 1:
                np.testing.assert_array_equal(ours[name], theirs, strict=True)


@pytest.mark.parametrize("optimize", [False, True])
def test_only_weights_that_lite_restores_are_quantised(optimize, tmp_path):
    path = TRANSFORMER.convert(tmp_path / "m.nb", quantize="int16", optimize=optimize)
    owners = {op.type for op in graph_of(path).main.ops if "quantize_weight_bits" in op.attrs}
    assert owners == {"fc" if optimize else "mul", "lookup_table"}
    assert not TRANSFORMER.faults(TRANSFORMER.run(path))
    paddleio.convert(path, again := tmp_path / "again.nb")
    assert again.stat().st_size < 1.1 * path.stat().st_size
    assert not TRANSFORMER.faults(TRANSFORMER.run(again))


@pytest.mark.parametrize("begin", [1, 2])
def test_a_layer_norm_without_a_scale_takes_other_sizes_than_those_declared(begin):
    data = written(one_op("layer_norm", {"X": "x"}, shape=(2, 3, 4), output="Y", begin_norm_axis=begin))
    ones = [op for op in graph_of(data).main.ops if op.type == "fill_constant" and op.attrs["value"] == 1]
    assert [list(op.inputs) for op in ones] == [["ShapeTensor"]]


def test_a_missing_kernel_is_named(monkeypatch):
    kernels = editor.kernels_for("x86", ["2.12"])
    monkeypatch.setattr(editor, "kernels_for", lambda *_: {name: kernels[name] for name in kernels.keys() - {"fetch"}})
    with pytest.raises(paddleio.UnsupportedError, match="Paddle-Lite has no kernel for fetch with float32 data"):
        written(one_op("relu", {"X": "x"}))


def test_quantising_large_zero_and_infinite_weights():
    weight = np.random.default_rng(0).standard_normal((700, 900)).astype("float32")
    weight[:, 3] = 0
    data = written(one_op("mul", {"X": "x", "Y": "w"}, shape=(2, 700), weights={"w": weight}), quantize="int8")
    assert (abs(paddleio.load(data)["w"] - weight) <= abs(weight).max(axis=0) / 127 * 0.501).all()
    for weight[0, 0] in (np.inf, np.finfo("float32").max):  # whose scale, rounded up, would restore it to infinity
        data = written(one_op("mul", {"X": "x", "Y": "w"}, shape=(2, 700), weights={"w": weight}), quantize="int8")
        np.testing.assert_array_equal(paddleio.load(data, dequantize=False)["w"], weight, strict=True)
