"""paddleio.lite. tests/oracle/test_lite_api.py runs the same scripts under the real Paddle-Lite."""

import numpy as np
import onnxruntime
import pytest
from cases import Case

import paddleio
from paddleio import lite
from paddleio._lite.places import choose_device
from paddleio.lite import Place, TargetType

CONVNET, NB = Case("paddle/v2_convnet"), Case("lite/conv_x86_v2_12")


def cxx(folder=CONVNET.folder, *places):
    config = lite.CxxConfig()
    config.set_model_dir(folder)
    config.set_valid_places(places or [Place(TargetType.Host)])
    return lite.create_paddle_predictor(config)


def light(path=NB.paths[0]):
    config = lite.MobileConfig()
    config.set_model_from_file(path)
    return lite.create_paddle_predictor(config)


def assert_runs(predictor, case, tolerance=1e-5):
    outputs = [predictor.get_output(at) for at in range(case.expected["run"]["n_outputs"])]
    with np.load(case.folder / "run.npz") as stored:
        for at, name in enumerate(case.expected["run"]["inputs"]):
            predictor.get_input(at).from_numpy(stored[f"in_{at}"])
            predictor.get_input_by_name(name).set_lod(case.expected["run"].get("input_lod", {}).get(name, []))
        assert predictor.run() is None
        for at, output in enumerate(outputs):
            np.testing.assert_allclose(output.numpy(), stored[f"out_{at}"], atol=tolerance, strict=True)


@pytest.mark.parametrize("name", ["paddle/v1_lod_sequence", "paddle/v3_convnet", "lite/conv_x86_v2_12_protobuf"])
def test_a_folder(name):
    assert_runs(cxx(Case(name).folder), Case(name))


def test_files_and_buffers():
    files, buffers, mobile = lite.CxxConfig(), lite.CxxConfig(), lite.MobileConfig()
    files.set_model_file(CONVNET.paths[0])
    files.set_param_file(CONVNET.paths[1])
    model, params = (path.read_bytes() for path in CONVNET.paths)
    buffers.set_model_buffer(model + b"spare", len(model), bytearray(params), len(params))
    mobile.set_model_from_buffer(NB.paths[0].read_bytes())
    for config, case in ((files, CONVNET), (buffers, CONVNET), (mobile, NB)):
        assert_runs(lite.create_paddle_predictor(config), case)


def test_mutable_data_feeds_the_next_run_and_data_is_read_only():
    predictor = light()
    with np.load(NB.folder / "run.npz") as stored:
        image, expected = stored["in_0"], stored["out_0"]
    predictor.get_input(0).resize(image.shape)
    view = predictor.get_input(0).mutable_data()
    predictor.run()
    view[...] = image
    predictor.run()
    output = predictor.get_output(0)
    assert output.float_data() == pytest.approx(expected.ravel(), abs=1e-5)
    assert output.data("float32").shape == expected.shape and not output.data().flags.writeable


def test_get_tensor():
    predictor = cxx()
    weight, convolved, pooled = map(predictor.get_tensor, ("conv2d_0.w_0", "conv2d_0.tmp_0", "pool2d_0.tmp_0"))
    assert predictor.get_tensor("nothing") is None and predictor.get_tensor("fetch") is None
    kernel = paddleio.load(CONVNET.folder)["conv2d_0.w_0"]
    np.testing.assert_array_equal(weight.numpy(), kernel)
    with pytest.raises(paddleio.FormatError, match=r"call run\(\) first"):
        convolved.numpy()
    predictor.get_input(0).resize([1, 3, 8, 8])
    image = predictor.get_input(0).mutable_data()
    for value in (1, 2):
        image[...] = value
        predictor.run()
        image[...] = 0  # the last run is what counts
        np.testing.assert_allclose(convolved.numpy()[0, :, 2, 2], value * kernel.sum((1, 2, 3)), atol=1e-5)
    assert pooled.shape()[:2] == [1, 6]
    for tensor in (weight, convolved, predictor.get_tensor("image"), predictor.get_tensor("softmax_0.tmp_0")):
        assert not tensor.numpy().flags.writeable
        with pytest.raises(paddleio.FormatError, match="read-only"):
            tensor.mutable_data()


def test_a_place_that_is_not_available_falls_to_the_cpu(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.warns(paddleio.PaddleIOWarning, match="OpenCL and CUDA: not available here"):
        assert_runs(cxx(CONVNET.folder, Place(TargetType.OpenCL), Place(TargetType.CUDA)), CONVNET)
    cxx(CONVNET.folder, Place(TargetType.Host), Place(TargetType.XPU))  # no warning: it is not the first choice
    config = lite.CxxConfig()
    config.set_model_dir(CONVNET.folder)
    config.set_preferred_place(Place(TargetType.XPU))
    config.set_valid_places([Place(TargetType.Host)])
    with pytest.warns(paddleio.PaddleIOWarning, match="XPU"):
        lite.create_paddle_predictor(config)


def test_a_cuda_place_chooses_its_device(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert choose_device([Place(TargetType.CUDA, device=1), Place(TargetType.Host)]) == "cuda:1"


def resized(*shape):
    tensor = light().get_input(0)
    tensor.resize(shape)
    return tensor


def run_on(array, lod=()):
    predictor = light()
    predictor.get_input(0).from_numpy(array)
    predictor.get_input(0).set_lod(lod)
    predictor.run()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: lite.create_paddle_predictor(lite.MobileConfig()), "names no model"),
        (lambda: light(CONVNET.paths[0]), "CxxConfig"),
        (lambda: cxx(NB.folder), "MobileConfig"),
        (lambda: light(NB.folder / "run.npz"), "no program"),
        (lambda: lite.CxxConfig().set_model_buffer(b"ab", 3, b"", 0), "2 bytes"),
        (lambda: light().get_input(1), "has 1 input"),
        (lambda: light().get_output(-1), "has 2 outputs"),
        (lambda: light().get_input_by_name("x"), "the inputs are image"),
        (lambda: light().get_output_by_name("image"), "the outputs are"),
        (lambda: light().run(), "image has no values"),
        (lambda: light().get_output(0).numpy(), "call run"),
        (lambda: light().get_output(0).from_numpy(np.ones(1)), "read-only"),
        (lambda: cxx().get_input(0).set_float_data([1]), "call resize first"),
        (lambda: resized(-1, 3), "every size"),
        (lambda: resized(2, 2).set_float_data([1, 2, 3]), "takes 4 values"),
        (lambda: resized(1).from_numpy(np.array(["a"])), "cannot hold"),
        (lambda: cxx().get_tensor("conv2d_0.w_0").int32_data(), "holds float32"),
        (lambda: run_on(np.ones((1, 3, 12, 12))), "must be float32"),
        (lambda: run_on(np.ones((1, 3, 12, 12), "float32"), [[0, 5]]), "offsets"),
        (lambda: lite.Opt().set_valid_places("xpu"), "arm and x86"),
        (lambda: lite.Opt().set_quant_type("int4"), "QUANT_INT8"),
        (lambda: lite.Opt().run(), "set_optimize_out"),
    ],
)
def test_where_lite_aborts_this_raises(mistake, words):
    with pytest.raises(paddleio.PaddleIOError, match=words):
        mistake()


def test_saved_models_load_again(tmp_path):
    case = Case("paddle/v3_convnet")
    predictor = cxx(case.folder)
    predictor.save_optimized_model(tmp_path / "m")
    predictor.save_optimized_pb_model(tmp_path / "pb")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["m.nb", "model", "params", "pb"]
    assert_runs(light(tmp_path / "m.nb"), case)
    assert_runs(cxx(tmp_path / "pb"), case)


def test_opt_quantises_a_set_of_models(tmp_path):
    CONVNET.copy_to(tmp_path / "set" / "a")
    opt = lite.Opt()
    opt.set_modelset_dir(tmp_path / "set")
    with pytest.warns(paddleio.PaddleIOWarning, match="no kernels for opencl"):
        opt.set_valid_places("opencl,arm")
    opt.set_quant_model(True)
    opt.set_optimize_out(tmp_path / "out")
    opt.run()
    path = tmp_path / "out" / "a.nb"
    assert np.dtype("int16") in {array.dtype for array in paddleio.load(path, dequantize=False).values()}
    assert b"conv2d/def/4/1/1" in path.read_bytes()
    assert_runs(light(path), CONVNET, 5e-4)


def test_opt_lists_operators_and_checks_a_model(tmp_path, capsys):
    opt = lite.Opt()
    opt.set_model_dir(CONVNET.copy_to(tmp_path))
    for show in (opt.print_all_ops, opt.print_supported_ops, opt.check_if_model_supported):
        show()
        assert "conv2d" in capsys.readouterr().out.splitlines()
    program = tmp_path / "inference.pdmodel"
    program.write_bytes(program.read_bytes().replace(b"\x1a\x07softmax", b"\x1a\x07softmin"))
    with pytest.raises(paddleio.UnsupportedError, match="softmin"):
        opt.check_if_model_supported(False)
