"""Real Paddle reads the records that we write, padded or not."""

import numpy as np
import pytest
from cases import Case
from real_programs import run_in

import paddleio

PREDICT = """
    import sys, numpy as np
    from paddle.inference import Config, create_predictor
    config = Config(*sys.argv[2:])
    config.switch_ir_optim(False)
    predictor = create_predictor(config)
    stored = np.load(sys.argv[1])
    for i, name in enumerate(predictor.get_input_names()):
        predictor.get_input_handle(name).copy_from_cpu(stored["in_%d" % i])
    predictor.run()
    for i, name in enumerate(predictor.get_output_names()):
        np.testing.assert_allclose(predictor.get_output_handle(name).copy_to_cpu(), stored["out_%d" % i], atol=1e-5)
    print("equal")
"""
EXECUTE = """
    import sys, numpy as np, paddle.fluid as fluid
    executor = fluid.Executor(fluid.CPUPlace())
    program, feeds, fetches = fluid.io.load_inference_model(sys.argv[2], executor)
    stored = np.load(sys.argv[1])
    outputs = executor.run(program, {name: stored["in_%d" % i] for i, name in enumerate(feeds)}, fetches)
    for i, output in enumerate(outputs):
        np.testing.assert_allclose(output, stored["out_%d" % i], atol=1e-5)
    print("equal")
"""


@pytest.mark.parametrize("align", [None, 64, 4096])
@pytest.mark.parametrize(
    ("environment", "name", "script"),
    [
        ("paddle1", "v1_convnet_separate", EXECUTE),
        ("paddle2", "v2_convnet", PREDICT),
        ("paddle3", "v3_convnet", PREDICT),
    ],
    ids=["1.8.5", "2.6.2", "3.3.1"],
)
def test_paddle_runs_a_model_on_our_weights(tmp_path, environment, name, script, align):
    case = Case(f"paddle/{name}")
    paths = [case.copy_to(tmp_path) / path for path in case.expected["open"]]
    paddleio.save(paths[-1], paddleio.load(case.folder), align=align)
    assert "equal" in run_in(environment, script, tmp_path / "run.npz", *paths)


@pytest.mark.parametrize("align", [None, 64])
def test_paddle_reads_lod_and_selected_rows(tmp_path, align):
    values = np.arange(6, dtype="f4").reshape(3, 2)
    tensors = {
        "lod": paddleio.DenseTensor(values, [[0, 2], [0, 1, 3]]),
        "rows": paddleio.SelectedRows([7, 1, 7], 9, values),
    }
    paddleio.save(tmp_path, tensors, align=align)
    script = """
        import numpy as np, paddle
        dense, table = paddle.base.core.DenseTensor(), paddle.load("rows")
        paddle.base.core.load_dense_tensor(dense, "lod")
        print(dense.lod(), np.array(dense).tolist(), end=" ")
        print(table.rows(), table.height(), np.array(table.get_tensor()).tolist())
    """
    expected = f"[[0, 2], [0, 1, 3]] {values.tolist()} [7, 1, 7] 9 {values.tolist()}"
    assert run_in("paddle3", script, cwd=tmp_path).strip() == expected
