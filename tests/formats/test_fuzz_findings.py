"""Bad files of the kinds that once got past the checks, or raised something other than our errors."""

import io
import json
import pickle

import numpy as np
import pytest
from cases import Case
from graphs import Net
from lite_builder import lite_file
from program_desc import ProgramDesc

import paddleio
from paddleio import FormatError, TruncatedError, VarType
from paddleio._bytes.storage import MemoryStorage
from paddleio._ir.normal import normalise


def empty_record(size):
    return paddleio.dumps(np.empty((0, size), "f2"))


def empty_lite_file(size):
    return lite_file([[]], [("0", VarType.FP16, [0, size], np.zeros(0, "f2"))])


@pytest.mark.parametrize("file", [empty_record, empty_lite_file])
def test_an_empty_tensor_that_opens_can_be_widened(file):
    assert paddleio.open(file(2**58)).read("0", dtype="complex128").shape == (0, 2**58)
    with pytest.raises(FormatError):
        paddleio.open(file(2**58 + 1))


def test_a_declared_size_has_64_bits():
    document = json.loads((Case("paddle/v3_separate_params").folder / "__model__.json").read_text())
    document["program"]["regions"][0]["blocks"][0]["ops"][0]["O"]["TT"]["D"][1] = [10**4000] * 2
    with pytest.raises(FormatError, match="not a well-formed"):
        paddleio.open(json.dumps(document).encode(), b"")


def test_a_program_that_ends_between_two_blocks_is_cut():
    data, weights = (path.read_bytes() for path in Case("paddle/v2_control_flow").paths)
    blocks = ProgramDesc.FromString(data).blocks
    for count in range(1, len(blocks)):
        with pytest.raises(TruncatedError, match="is missing"):
            paddleio.open(data[: ProgramDesc(blocks=blocks[:count]).ByteSize()], weights)
    assert paddleio.open(data[: ProgramDesc(blocks=blocks).ByteSize()], weights).program.ops


def test_the_end_of_a_pickle_is_not_read_once_for_each_opcode(monkeypatch):
    reads, read = [], MemoryStorage.read
    monkeypatch.setattr(MemoryStorage, "read", lambda *arguments: reads.append(arguments) or read(*arguments))
    assert len(paddleio.open(pickle.dumps(list(range(200)))).extras) == 200
    assert len(reads) < 5


def test_numpy_s_warnings_about_a_header_do_not_escape():
    np.savez(file := io.BytesIO(), a=np.arange(4))
    assert paddleio.open(file.getvalue().replace(b"(4,), }", b"(4L,),}"))["a"].tolist() == [0, 1, 2, 3]
    with pytest.raises(FormatError, match="cannot read the array's header"):
        paddleio.open(file.getvalue().replace(b"'descr'", b"'\\escr'"))


def test_ports_whose_order_is_no_number(tmp_path):
    data, weights = (path.read_bytes() for path in Case("paddle/v2_convnet").paths)
    program = ProgramDesc.FromString(data)
    program.blocks[0].ops.add(type="fetch").attrs.add(name="col", type=2, s=b"first")
    with pytest.raises(FormatError, match="`col` of a fetch"):
        paddleio.convert(program.SerializeToString(), tmp_path / "m.pdmodel", params=weights, optimize=True)
    with pytest.raises(FormatError, match="`col` of a feed"):
        paddleio.open(lite_file([[{0: "feed", 3: [{0: "col", 1: 2, 4: "first"}]}]]))


def test_a_slot_whose_name_is_not_text():
    data, weights = (path.read_bytes() for path in Case("paddle/v2_convnet").paths)
    with pytest.raises(FormatError):
        _ = paddleio.open(data.replace(b"\n\x06Filter", b"\n\x06\xffilter"), weights).program.ops


@pytest.mark.parametrize("target", ["m.onnx", "m.nb", "m.pdmodel"])
@pytest.mark.parametrize("op_type", ["while", "conditional_block"])
def test_control_flow_without_its_block(op_type, target, tmp_path):
    data, weights = (path.read_bytes() for path in Case("paddle/v2_convnet").paths)
    program = ProgramDesc.FromString(data)
    program.blocks[0].ops.add(type=op_type).attrs.add(name="sub_block", type=2, s=b"first")
    with pytest.raises(FormatError, match=f"a {op_type} does not name one block"):
        paddleio.convert(program.SerializeToString(), tmp_path / target, params=weights, optimize=True)


def test_an_input_with_endless_lod_levels():
    data, weights = (path.read_bytes() for path in Case("paddle/v2_convnet").paths)
    program = ProgramDesc.FromString(data)
    next(var for var in program.blocks[0].vars if var.name == "image").type.dense_tensor.lod_level = 2**31 - 1
    with pytest.raises(FormatError, match="image claims 2147483647 LoD levels"):
        paddleio.Predictor(program.SerializeToString(), weights)


def test_an_attribute_of_text_does_not_become_a_size():
    net = Net()
    net.fetch(net.conv(net.input(1, 2, 4, 4), 2, 2, op_type="conv2d_transpose", output_size=["EXPLICIT"] * 2))
    with pytest.raises(FormatError, match="conv2d_transpose that makes"):
        net.run(net.graph)


def to_nb(net, folder):
    paddleio.convert(net.save(folder), folder / "m.nb", optimize=False)
    return paddleio.open(folder / "m.nb")


def test_an_attribute_cannot_claim_an_endless_rank():
    net = Net()
    y = net.op("mul", X=net.input(2, 3), Y=net.weight(3, 3), x_num_col_dims=1 << 20)
    assert normalise(net.fetch(y)).main.vars[y].shape is None


def test_an_input_that_is_fed_twice(tmp_path):
    net = Net()
    net.fetch(net.conv(x := net.input(1, 2, 4, 4), 2, 2))
    net.graph.main.ops.insert(0, net.graph.main.ops[0])
    assert paddleio.Predictor(to_nb(net, tmp_path)).input_names == [x]


def test_an_output_padding_that_is_no_list(tmp_path):
    net = Net()
    net.fetch(net.conv(net.input(1, 2, 4, 4), 2, 2, op_type="conv2d_transpose", output_padding=1.5))
    with pytest.raises(paddleio.PaddleIOError, match="conv2d_transpose"):
        to_nb(net, tmp_path)


@pytest.mark.parametrize(
    ("op_type", "shape", "attrs", "target"),
    [
        ("log_softmax", (2, 3, 4), {"axis": 2**31 - 1}, "m.onnx"),
        ("pixel_unshuffle", (2, 4, 4), {"downscale_factor": 2}, "m.onnx"),
        ("pad", (2, 3), {"paddings": []}, "m.nb"),
    ],
)
def test_numbers_that_only_a_later_step_finds_absurd(op_type, shape, attrs, target, tmp_path):
    net = Net()
    net.fetch(net.op(op_type, X=net.arithmetic("mul", net.input(*shape), net.weight(1)), **attrs))
    with pytest.raises(FormatError, match=f"{op_type} .* is not valid"):
        paddleio.convert(net.save(tmp_path), tmp_path / target)


def test_complex_values_as_indices(tmp_path):
    net = Net()
    pairs = net.op("as_complex", X=net.arithmetic("mul", net.input(3, 2), net.weight(1)))
    net.fetch(net.op("real", X=net.op("index_sample", X=pairs, Index=pairs)))
    with pytest.raises(FormatError, match="complex values for sizes or indices"):
        paddleio.convert(net.save(tmp_path), tmp_path / "m.onnx")
