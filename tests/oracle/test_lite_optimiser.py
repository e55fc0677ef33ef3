"""Reading what Paddle-Lite's optimiser writes with options that the stored files lack."""

import numpy as np
import pytest
from cases import Case, digests
from real_programs import run_in

import paddleio
from paddleio._program import read_graph

OPTIMISE = """
    import os, sys
    from paddlelite.lite import Opt

    def optimise(folder, out, places, kind="naive_buffer", quantise=None, sparse=False):
        opt = Opt()
        opt.set_model_dir(folder)
        opt.set_valid_places(places)
        opt.set_model_type(kind)
        opt.set_optimize_out(out)
        if quantise:
            opt.set_quant_model(True)
            opt.set_quant_type(quantise)
        if sparse:
            opt.set_sparse_model(True)
            opt.set_sparse_threshold(0.0)
        opt.run()

    convnet, loops = sys.argv[1:]
    optimise(loops, "loops", "arm")
    optimise(convnet, "float", "x86")
    optimise(convnet, "sparse", "arm", sparse=True)
    optimise(convnet, "int8", "x86", quantise="QUANT_INT8")
    optimise(convnet, "int8_protobuf", "x86", "protobuf", "QUANT_INT8")
    optimise(convnet, "int16_opencl", "opencl", quantise="QUANT_INT16")
    os.environ["PADDLE_LITE_MODEL_VERSION1"] = "1"
    optimise(convnet, "int8_meta1", "x86", quantise="QUANT_INT8")
"""
LOOPS = Case("paddle/v1_control_flow")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lite")
    run_in("paddle1", OPTIMISE, Case("paddle/v1_convnet_separate").folder, LOOPS.folder, cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("name", "integer"),
    [("int8.nb", np.int8), ("int8_protobuf", np.int8), ("int8_meta1.nb", np.int8), ("int16_opencl.nb", np.int16)],
)
def test_dequantised_weights_are_within_half_a_step(made, name, integer):
    exact, found = paddleio.load(made / "float.nb"), paddleio.load(made / name)
    assert paddleio.load(made / name, dequantize=False)["fc_0.w_0"].dtype == integer
    for key, values in exact.items():
        assert found[key].dtype == np.float32
        assert abs(found[key] - values).max() <= 0.51 * abs(values).max() / np.iinfo(integer).max


def test_sub_blocks_are_those_of_the_source(made):
    lite, source = (paddleio.open(path) for path in (made / "loops.nb", LOOPS.folder))
    assert digests(lite) == LOOPS.tensors
    graphs = [read_graph(model._contents.program, {}) for model in (lite, source)]
    owners = [sorted(op.type for op in graph.main.walk() if op.blocks) for graph in graphs]
    assert owners[0] == owners[1] and "while" in owners[0]


def test_a_sparse_model_loads(made):
    assert np.dtype("int32") in {array.dtype for array in paddleio.load(made / "sparse.nb").values()}
