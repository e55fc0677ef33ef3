"""How `.nb` files avoid the faults of Lite's kernels and releases. tests/oracle/test_lite_runtimes.py runs them."""

import numpy as np
import pytest
from cases import DATA
from nb_files import CONVNET, TRANSFORMER, graph_of, one_op, product_of_crossed_batches, written

import paddleio
from paddleio import UnsupportedError, VarType
from paddleio._ir.attributes import KERNEL_ATTRIBUTE
from paddleio._ir.graph import Block, Op, Var
from paddleio._ir.normal.flattening import flatten
from paddleio._ir.normal.structuring import loop_op
from paddleio._program.lite.export import for_lite
from paddleio._program.lite.export.kernels import PROCESSORS, kernels_for
from paddleio._program.lite.export.releases import RELEASES
from paddleio._program.lite.export.signatures import SIGNATURES


def ops_for(graph, **options):
    return [op for op in for_lite(graph, **options).main.ops if op.type not in ("feed", "fetch")]


def releases_that_load(graph, processor, **options):
    used = {op.attrs[KERNEL_ATTRIBUTE] for op in ops_for(graph, targets=processor, **options)}
    tables = {release: kernels_for(processor, [release]).values() for release in RELEASES}
    return [release for release, table in tables.items() if used <= {k.name for row in table for k in row.values()}]


def computed(data, x):
    return paddleio.Predictor(data, threads=1).run(x)


def conv(shape, filters=(8, 2, 3, 3), **attrs):
    weights = {"w": np.random.default_rng(0).standard_normal(filters).astype("float32")}
    return one_op("conv2d", {"Input": "x", "Filter": "w"}, shape=shape, weights=weights, output="Output", **attrs)


@pytest.mark.parametrize("targets", PROCESSORS)
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("case", [CONVNET, TRANSFORMER], ids=repr)
def test_a_file_for_one_release_names_it_and_converts_onwards(case, release, targets, tmp_path):
    path = case.convert(tmp_path / "m.nb", lite_version=release, targets=targets)
    assert path.read_bytes()[2:18].rstrip(b"\0") == f"v{release}".encode()
    assert not case.faults(case.run(path))
    for name in ("again.nb", "m.pdmodel"):
        paddleio.convert(path, tmp_path / name)
        assert not case.faults(case.run(tmp_path / name))


@pytest.mark.parametrize("release", ["2.9", "2.1", "v2.12", 2.12])
def test_other_releases_are_refused(release, tmp_path):
    with pytest.raises(ValueError, match="lite_version must be one of"):
        CONVNET.convert(tmp_path / "m.nb", lite_version=release)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_file_loads_only_where_it_is_right(processor):
    swish = conv((1, 2, 5, 5), with_act=True, act_type="hard_swish")
    reshape = one_op("reshape2", {"X": "x", "ShapeTensor": "x"}, VarType.INT32, (1,))
    assert releases_that_load(one_op("relu", {"X": "x"}), processor) == list(RELEASES)
    assert releases_that_load(swish, processor) == list(RELEASES[1:])
    assert releases_that_load(reshape, processor) == list(RELEASES[2:])
    assert "2.10" in releases_that_load(swish, processor, lite_version="2.10")
    assert not any(op.attrs.get("with_act") for op in ops_for(swish, targets=processor, lite_version="2.10"))


ROWS = np.arange(-12, 12).reshape(2, 3, 4) * 7 % 11
FLOATS, LIMITS = ROWS.astype("float32"), np.array([[[2, np.inf, 5, -1]], [[np.inf, 3, 0, 9]]], "float32")
ONE_ROW = {"out_h": 1, "out_w": 4, "align_corners": True, "interp_method": "bilinear"}


@pytest.mark.parametrize(
    ("op_type", "x", "y", "attrs", "expected", "first_right"),
    [
        ("elementwise_add", ROWS, ROWS << 40, {}, ROWS + (ROWS << 40), "2.11"),
        ("elementwise_min", FLOATS, LIMITS, {}, np.minimum(FLOATS, LIMITS), "2.11"),
        ("reduce_max", FLOATS, None, {"dim": [-1]}, FLOATS.max(-1), "2.11"),
        ("bilinear_interp_v2", FLOATS[None], None, ONE_ROW, FLOATS[None, :, :1], "2.12"),
        ("bilinear_interp_v2", FLOATS[None], None, {**ONE_ROW, "align_corners": False}, FLOATS[None, :, :1], "2.11"),
    ],
)
def test_faulty_arm_kernels_are_barred_or_avoided(op_type, x, y, attrs, expected, first_right):
    def graph():
        inputs, weights = ({"X": "x"}, {}) if y is None else ({"X": "x", "Y": "w"}, {"w": y})
        return one_op(op_type, inputs, VarType.INT64 if x is ROWS else VarType.FP32, x.shape, weights, **attrs)

    first = RELEASES.index(first_right)
    assert releases_that_load(graph(), "arm") == list(RELEASES[first:])
    for release in RELEASES[:first]:
        old = for_lite(graph(), targets="arm", lite_version=release)
        shapes = [old.main.vars[op.inputs["X"][0]].shape for op in old.main.ops if op.type == op_type]
        assert x.shape not in shapes
        (found,) = computed(written(graph(), targets="arm", lite_version=release), x)
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(("op_type", "kind"), [("conv2d", "leaky_relu"), ("conv2d_transpose", "relu")])
def test_activations_that_2_10_misapplies_on_arm_stand_apart(op_type, kind):
    def graph():
        layer = conv((1, 2, 5, 5), (2, 2, 3, 3), with_act=True, act_type=kind)
        layer.main.ops[1].type = op_type
        return layer

    assert releases_that_load(graph(), "arm") == list(RELEASES[1:])
    assert [op.type for op in ops_for(graph(), targets="arm", lite_version="2.10")] == [op_type, kind]
    assert [op.type for op in ops_for(graph(), targets="arm", lite_version="2.11")][-1] == op_type


def test_what_a_release_gets_wrong_is_refused_with_its_name():
    layer = conv((1, 2, 5, 5), (2, 1, 3, 3), groups=2)
    layer.main.ops[1].type = "conv2d_transpose"
    with pytest.raises(UnsupportedError, match=r"Paddle-Lite 2\.10 on x86 has no correct kernel for conv2d_transpose"):
        for_lite(layer, lite_version="2.10")


@pytest.mark.parametrize("targets", PROCESSORS)
@pytest.mark.parametrize(("slots", "types"), [({}, ["fc", "relu"]), ({"Bias": "b"}, ["fc"])])
def test_relu_is_fused_into_fc_only_with_a_bias(slots, types, targets):
    weights = {"w": np.ones((3, 4), "float32"), "b": np.zeros(4, "float32")}
    graph = one_op("fc", {"Input": "x", "W": "w", **slots}, weights=weights, activation_type="relu")
    assert [op.type for op in ops_for(graph, targets=targets)] == types


def test_all_and_any_ask_for_not_zero():
    x = np.float32([[-1, -2, np.nan], [0, -3, 0]])
    for op_type, expected in (("reduce_all", [True, False]), ("reduce_any", [True, True])):
        assert computed(written(one_op(op_type, {"X": "x"}, dim=[1])), x)[0].tolist() == expected


def test_prior_boxes_keep_fractions():
    attrs = {"min_sizes": [2.5], "aspect_ratios": [1.0], "variances": [0.1] * 4}
    graph = one_op("prior_box", {"Input": "w", "Image": "x"}, shape=(1, 1, 5, 10), output="Boxes", **attrs)
    graph.weights, graph.main.ops[1].outputs["Variances"] = conv((), (1, 1, 1, 1)).weights, ["variances"]
    assert "prior_box" not in {op.type for op in ops_for(graph)}
    (boxes,) = computed(written(graph), np.zeros((1, 1, 5, 10), "float32"))
    np.testing.assert_allclose(boxes.ravel(), [0.375, 0.25, 0.625, 0.75])


def test_softmax_on_x86_is_over_the_last_axis_and_no_reduction_is_0d():
    ops = ops_for(one_op("softmax", {"X": "x"}, shape=(1, 2, 3, 4), axis=1))
    assert [op.attrs["axis"] for op in ops] == [[0, 3, 2, 1], -1, [0, 3, 2, 1]]
    ops = ops_for(one_op("reduce_sum", {"X": "x"}, dim=[0, 1]))
    assert [op.attrs["keep_dim"] for op in ops if op.type == "reduce_sum"] == [True]


def test_only_free_sizes_leave_the_convolution_that_keeps_the_first():
    assert ops_for(conv((-1, 2, 5, 5)))[0].attrs["dilations"] == [1, 1]
    assert ops_for(conv((1, 2, -1, 5)))[0].attrs["dilations"] == [1, 1, 2]
    assert graph_of(written(conv((1, 2, -1, 5)))).main.ops[1].attrs["dilations"] == [1, 1]


def test_a_section_of_minus_one_follows_the_input_and_one_may_be_empty():
    def split(sections):
        graph = one_op("split", {"X": "x"}, shape=(-1,), sections=sections)
        graph.main.ops[1].outputs["Out"] = ["first", "y", "last"]
        return graph

    assert "split" not in {op.type for op in ops_for(split([1, -1, 2]))}
    assert computed(written(split([1, -1, 2])), np.arange(6, dtype="float32"))[0].tolist() == [1, 2, 3]
    assert computed(written(split([1, 0, -1])), np.arange(6, dtype="float32"))[0].shape == (0,)


def test_assigning_to_an_empty_slice_changes_nothing():
    graph = one_op("set_value", {"Input": "x"}, axes=[1], starts=[0], ends=[-3], steps=[1], values=[1.0])
    assert [op.type for op in ops_for(graph)] == ["assign"]


def test_declared_sizes_do_not_make_a_conversion_costly():
    assert len(written(one_op("layer_norm", {"X": "x"}, shape=(1, 1 << 30), output="Y"))) < 10_000
    attrs = {"kernel_sizes": [1025, 1], "strides": [1, 1], "paddings": [0] * 4, "dilations": [1, 1]}
    assert len(ops_for(one_op("unfold", {"X": "x"}, shape=(1, 1, 2000, 1), output="Y", **attrs))) < 200


def test_declared_sizes_do_not_become_constants():
    """Lite takes an input of any size."""
    graph = for_lite(one_op("size", {"Input": "x"}, shape=(2, 3)))
    assert "shape" in {op.type for op in graph.main.ops}
    assert graph.main.vars["x"].shape == (2, 3)
    assert [op.type for op in ops_for(one_op("shape", {"Input": "x"}, shape=(2, 3)))] == ["shape"]


@pytest.mark.parametrize("targets", PROCESSORS)
def test_a_filter_that_changes_between_runs_is_no_convolutions(targets):
    graph = one_op(
        "conv2d", {"Input": "w", "Filter": "x"}, shape=(-1, 2, 2, 2), weights={"w": FLOATS[None]}, output="Output"
    )
    assert "conv2d" not in {op.type for op in ops_for(graph, targets=targets)}
    filters = FLOATS.reshape(3, 2, 2, 2)
    windows = np.lib.stride_tricks.sliding_window_view(FLOATS, (2, 2), (1, 2))
    (found,) = computed(written(graph, targets=targets), filters)
    np.testing.assert_array_equal(found[0], np.einsum("chwij,ocij->ohw", windows, filters))


def test_a_loop_never_transposes_its_empty_start():
    body = Block([], {name: Var(name) for name in ("cache", "turned", "back", "longer", "size", "again")})
    body.arguments, body.results = ["cache"], ["again", "longer"]
    body.ops += [
        Op("transpose2", {"X": ["cache"]}, {"Out": ["turned"]}, {"axis": [1, 0]}),
        Op("transpose2", {"X": ["turned"]}, {"Out": ["back"]}, {"axis": [1, 0]}),
        Op("concat", {"X": ["back", "x"]}, {"Out": ["longer"]}),
        Op("size", {"Input": ["longer"]}, {"Out": ["size"]}),
        Op("less_than", {"X": ["size"], "Y": ["most"]}, {"Out": ["again"]}),
    ]
    weights = {"empty": np.zeros((0, 3), "float32"), "most": np.int64([9]), "yes": np.array([True])}
    graph = one_op("relu", {}, shape=(1, 3), weights=weights)
    graph.main.ops[1] = loop_op("yes", ["empty"], ["y"], body)
    graph.main.vars |= {name: Var(name) for name in ("y", *weights)}
    data = written(flatten(graph))
    first_round = next(op for op in graph_of(data).main.ops if op.blocks).blocks[0]
    assert "concat" not in {op.type for op in first_round.ops}
    assert "while" in {op.type for op in first_round.ops}
    assert computed(data, np.float32([[1, 2, 3]]))[0].tolist() == [[1, 2, 3]] * 3


def test_an_input_with_no_fixed_size_is_sliced_only_if_it_has_rows():
    graph = one_op("slice", {"Input": "x"}, shape=(-1, -1), axes=[0], starts=[1], ends=[2])
    graph.main.ops[1].outputs["Out"] = ["rows"]
    graph.main.ops.insert(2, Op("reshape2", {"X": ["rows"]}, {"Out": ["y"]}, {"shape": [0, 0]}))
    assert ["slice"] in [[op.type for op in each.blocks[0].ops][:1] for each in ops_for(graph) if each.blocks]
    assert computed(written(graph), FLOATS[0])[0].tolist() == FLOATS[0, 1:2].tolist()


def test_2_10_is_kept_from_an_expand_whose_sizes_may_change():
    graph = one_op("expand_v2", {"X": "x"}, shape=(-1, 1))
    graph.main.ops[1].attrs = {"shape": [-1, 3]}
    assert releases_that_load(graph, "x86") == list(RELEASES[1:])
    assert "expand_v2" not in {op.type for op in ops_for(graph, lite_version="2.10")}
    assert computed(written(graph, lite_version="2.10"), np.float32([[1], [2]]))[0].tolist() == [[1] * 3, [2] * 3]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_range_is_made_only_if_it_has_elements(dtype):
    bounds, weights = {"Start": "two", "End": "x", "Step": "two"}, {"two": np.array([2], dtype)}
    graph = one_op("range", bounds, VarType.from_dtype(np.dtype(dtype)), (1,), weights)
    assert "range" not in {op.type for op in ops_for(graph)}
    assert [computed(written(graph), np.array([end], dtype))[0].tolist() for end in (2, 7)] == [[], [2, 4, 6]]


def test_each_size_is_worked_out_once():
    graph = one_op("size", {"Input": "x"}, shape=(-1, -1))
    graph.main.ops[2:2] = [Op("size", {"Input": ["x"]}, {"Out": ["z"]}), Op("sum", {"X": ["y", "z"]}, {"Out": ["y"]})]
    types = [op.type for op in ops_for(graph)]
    assert types == ["shape", "slice", "cast", "slice", "cast", "elementwise_mul", "elementwise_add"]
    assert computed(written(graph), FLOATS[0])[0].tolist() == [24]


def test_batches_are_expanded_only_where_lite_could_take_them_for_equal():
    assert [op.type for op in ops_for(product_of_crossed_batches())].count("elementwise_mul") == 2
    attention = one_op("matmul_v2", {"X": "x", "Y": "x"}, shape=(-1, 3, 2, 2))
    assert "elementwise_mul" not in [op.type for op in ops_for(attention)]


def test_a_schema_gains_nothing_that_lite_would_ignore():
    """List a new slot or attribute in the file if Lite's kernel reads it, and otherwise except it in signatures.py."""
    found = [" ".join([name, *sorted({*each.shared, *each.attrs})]) for name, each in sorted(SIGNATURES.items())]
    assert found == (DATA / "lite_signatures.txt").read_text().splitlines()


@pytest.mark.parametrize(
    ("start", "end", "is_gathered"), [(1, 9, True), (0, -1, True), (0, 2, False), (-2, 2**31 - 1, False)]
)
def test_only_a_slice_that_may_turn_out_empty_is_gathered(start, end, is_gathered):
    for shape in ((2, -1), (-1, 4)):
        graph = one_op("slice", {"Input": "x"}, shape=shape, axes=[1], starts=[start], ends=[end])
        assert ops_for(graph)[-1].type == ("gather" if is_gathered and shape[1] < 0 else "slice")
        x = np.arange(8, dtype="float32").reshape(2, 4)
        np.testing.assert_array_equal(computed(written(graph), x)[0], x[:, start:end])


def test_sizes_are_not_packed_only_to_be_unpacked():
    weights = {"w": np.ones((3, 4, 5), "float32")}
    graph = one_op("einsum", {}, shape=(-1, -1, -1, 5), weights=weights, equation="abcd,efd->abcef")
    graph.main.ops[1].inputs["Operands"] = ["x", "w"]
    ops = ops_for(graph)
    packed = {name for op in ops if op.type in ("concat", "cast", "slice") for name in op.writes()}
    assert "reshape2" in [op.type for op in ops]
    assert not [op for op in ops if op.type == "slice" and op.inputs["Input"][0] in packed]


def test_a_cast_does_not_hide_that_its_operand_was_refused():
    graph = one_op("transpose2", {"X": "x"}, VarType.INT8, axis=[1, 0])
    graph.main.ops[1].outputs["Out"] = ["moved"]
    graph.main.ops.insert(2, Op("cast", {"X": ["moved"]}, {"Out": ["y"]}, {"out_dtype": int(VarType.FP32)}))
    with pytest.raises(UnsupportedError, match="transpose2 with int8 data"):
        for_lite(graph)
