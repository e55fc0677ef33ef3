import pickle
import re
import warnings

import numpy as np
import pytest
from cases import DATA, digests
from hypothesis import given
from hypothesis import strategies as st

import paddleio
from paddleio import convert
from paddleio._tensor import transposed
from paddleio._tensor.entry import ArrayEntry


def write_state_dict(path, layers):
    """As paddle.save does, from (training name, internal name, shape). One internal name means one set of values."""
    random = np.random.default_rng(0)
    values = {internal: random.standard_normal(shape, "float32") for _, internal, shape in layers}
    state = {name: values[internal].copy() for name, internal, _ in layers}
    table = {name: internal for name, internal, _ in layers}
    path.write_bytes(pickle.dumps({**state, "StructuredToParameterName@@": table}, 4))
    return state


NETWORK = [
    ("embed.weight", "embedding_0.w_0", (4, 4)),
    ("head.weight", "embedding_0.w_0", (4, 4)),
    ("fc.weight", "linear_0.w_0", (4, 4)),
    ("fc_again.weight", "linear_0.w_0", (4, 4)),
    ("copy.weight", "linear_1.w_0_deepcopy_2", (4, 3)),
    ("fc.bias", "linear_0.b_0", (4,)),
    ("conv.weight", "conv2d_0.w_0", (2, 3, 1, 1)),
    ("bn._mean", "batch_norm2d_0.w_1", (2,)),
    ("bn._variance", "batch_norm2d_0.w_2", (2,)),
    ("rnn.weight_ih_l0", "lstm_cell_0.w_0", (8, 4)),
    ("rnn.0.cell.weight_ih", "lstm_cell_0.w_0", (8, 4)),
    ("mask", "generated_tensor_0", (2, 3)),
]


def test_the_name_table_decides_in_both_directions(tmp_path):
    state = write_state_dict(tmp_path / "net.pdparams", NETWORK)
    convert(tmp_path / "net.pdparams", tmp_path / "torch.npz", layout="torch")
    expected = state | {name: state[name].T for name in ("fc.weight", "fc_again.weight", "copy.weight")}
    expected |= {"bn.running_mean": expected.pop("bn._mean"), "bn.running_var": expected.pop("bn._variance")}
    expected = {name: array for name, array in expected.items() if "._" not in name and ".cell." not in name}
    assert digests(paddleio.load(tmp_path / "torch.npz")) == digests(expected)

    paddleio.save(tmp_path / "torch.npz", expected | {"bn.num_batches_tracked": np.array(7)})
    convert(tmp_path / "torch.npz", tmp_path / "back.pdparams", layout="paddle", names_from=tmp_path / "net.pdparams")
    assert digests(paddleio.load(tmp_path / "back.pdparams")) == digests(state)


@pytest.mark.parametrize(
    ("name", "linear"),
    [
        ("paddle/v1_transformer", None),
        ("paddle/v1_convnet_separate", r"fc_0\.w_0"),
        ("paddle/v2_transformer", r"linear_\d+\.w_0.*"),
        ("paddle/v3_transformer", r"linear_\d+\.w_0.*"),
        ("paddle/v2_lstm_gru", r"linear_\d+\.w_0"),
        ("paddle/v3_lstm_gru", r"linear_\d+\.w_0"),
        ("paddle/v2_control_flow", r"linear_\d+\.w_0"),
        ("lite/attn_x86_v2_12_int16", None),
    ],
)
def test_the_operators_decide(name, linear, tmp_path, monkeypatch):
    monkeypatch.setattr("paddleio._converting.torch_layout._LINEAR_INTERNAL", re.compile("(?!)"))  # names cannot tell
    source = paddleio.load(DATA / name)
    if linear is None:
        transposed = {key for key, array in source.items() if array.ndim == 2 and "emb" not in key}
    else:
        transposed = set(filter(re.compile(linear).fullmatch, source))
    convert(DATA / name, tmp_path / "w.npz", layout="torch")
    expected = {key: array.T if key in transposed else array for key, array in source.items()}
    assert bool(transposed) != ("lstm" in name)
    assert digests(paddleio.load(tmp_path / "w.npz")) == digests(expected)


def test_a_recurrent_layer_gets_the_names_that_torch_has(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        convert(DATA / "paddle/v2_lstm_gru", tmp_path / "w.npz", layout="torch", names="training")
    names = set(paddleio.load(tmp_path / "w.npz"))
    assert {"lstm.weight_ih_l0", "lstm.bias_hh_l0_reverse"} <= names and not any(".cell" in name for name in names)


def test_what_nothing_tells_is_asked_for(tmp_path):
    square = np.arange(4.0).reshape(2, 2)
    tensors = {"fc.weight": square, "embed.weight": square, "ids": square.astype("int64"), "fc.bias": square[0]}
    source, target = tmp_path / "a.safetensors", tmp_path / "b.npz"
    paddleio.save(source, tensors)
    with pytest.raises(paddleio.UnsupportedError, match=r"weights: (\w+\.weight(, )?){2}; .*--transpose"):
        convert(source, target, layout="paddle")
    with pytest.raises(ValueError, match="no matrix matches"):
        convert(source, target, layout="paddle", transpose="*.bias")
    for patterns, changed in (
        ("fc.*", {"fc.weight": square.T}),
        (["!embed*", "*.weight"], {"fc.weight": square.T}),
        ([], {}),
    ):
        convert(source, target, layout="paddle", transpose=patterns)
        assert digests(paddleio.load(target)) == digests(tensors | changed)


def test_a_model_is_in_paddles_layout_already(tmp_path):
    with pytest.raises(ValueError, match="already"):
        convert(DATA / "paddle/v2_convnet", tmp_path / "w.npz", layout="paddle")


@pytest.mark.parametrize("suffix", ["pdparams", "safetensors", "npz"])
@pytest.mark.parametrize(("layout", "other"), [("torch", "paddle"), ("paddle", "torch")])
def test_a_layout_is_not_applied_twice(tmp_path, suffix, layout, other):
    square, once, copy = np.arange(4.0).reshape(2, 2), tmp_path / f"b.{suffix}", tmp_path / f"c.{suffix}"
    paddleio.save(tmp_path / "a.npz", {"w": square})
    convert(tmp_path / "a.npz", once, layout=layout, transpose="w")
    convert(once, copy, dtype="float32")
    for source in (once, copy):
        with pytest.raises(ValueError, match="layout already"):
            convert(source, tmp_path / "d.npz", layout=layout, transpose="w")
    convert(copy, tmp_path / "d.npz", layout=other, transpose="w")
    assert paddleio.load(tmp_path / "d.npz")["w"].tolist() == square.tolist()


def test_other_readers_pass_over_the_layouts_remark(tmp_path):
    paddleio.save(tmp_path / "a.npz", {"w": np.ones(1)})
    for name in ("b.pdparams", "b.npz"):
        convert(tmp_path / "a.npz", tmp_path / name, layout="torch")
    with np.load(tmp_path / "b.npz") as arrays:
        assert list(pickle.loads((tmp_path / "b.pdparams").read_bytes())) == list(arrays) == ["w"]


@pytest.mark.parametrize(
    ("layout", "shapes", "sign"),
    [
        ("torch", {"linear_0.w_0": (3, 2), "linear_0.b_0": (3,)}, "linear_0.w_0 has the shape"),
        ("paddle", {"fc.weight": (2, 3), "fc.bias": (3,)}, "fc.weight has the shape"),
        ("paddle", {"copy.weight": (4, 3)}, "copy.weight has the shape"),
        ("torch", {"fc.weight": (4, 4), "bn.running_mean": (2,)}, "it has bn.running_mean"),
        ("paddle", {"fc.weight": (4, 4), "bn._mean": (2,)}, "it has bn._mean"),
    ],
)
def test_a_file_that_states_no_layout_may_show_it(tmp_path, layout, shapes, sign):
    write_state_dict(tmp_path / "net.pdparams", NETWORK)
    paddleio.save(tmp_path / "a.npz", {name: np.ones(shape) for name, shape in shapes.items()})
    with pytest.raises(ValueError, match=f"already, since {sign}"):
        convert(tmp_path / "a.npz", tmp_path / "b.npz", layout=layout, names_from=tmp_path / "net.pdparams")


def test_a_checkpoint_of_paddles_is_in_its_layout(tmp_path):
    write_state_dict(tmp_path / "net.pdparams", NETWORK[:3])
    with pytest.raises(ValueError, match="Paddle's layout already"):
        convert(tmp_path / "net.pdparams", tmp_path / "b.npz", layout="paddle")


@given(st.integers(0, 12), st.integers(0, 12), st.integers(4, 300), st.integers(1, 50))
def test_any_piece_of_a_transposed_matrix(tmp_path_factory, height, width, band_bytes, piece):
    matrix = np.arange(height * width, dtype="float32").reshape(height, width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transposed, "PIECE_BYTES", band_bytes)
        entry = transposed.TransposedEntry(ArrayEntry(matrix), "w", str(tmp_path_factory.getbasetemp() / "a/b"))
    pieces = [value for part in entry.converted(paddleio.VarType.FP64).pieces("w", piece) for value in part.tolist()]
    assert pieces == matrix.T.reshape(-1).tolist()
    np.testing.assert_array_equal(entry.read("w"), matrix.T)


def test_a_stored_matrix_of_several_bands(tmp_path):
    matrix = np.arange(2100 * 2200, dtype="float32").reshape(2100, 2200)
    paddleio.save(tmp_path / "w.safetensors", {"w": matrix}, durable=False)
    convert(tmp_path / "w.safetensors", tmp_path / "w.safetensors", layout="torch", transpose="w", durable=False)
    assert np.array_equal(paddleio.load(tmp_path / "w.safetensors")["w"], matrix.T)
    assert [path.name for path in tmp_path.iterdir()] == ["w.safetensors"]
