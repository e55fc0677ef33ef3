"""paddleio.inference. tests/oracle runs the same calls in Paddle, and the toolkits on the stand-in."""

import json
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import Case, assert_close, samples

import paddleio
from paddleio._inference import config as config_module
from paddleio._inference import predictors
from paddleio.inference import Config, DataType, PrecisionType, PredictorPool, create_predictor

NEW, OLD, ENCODER = (Case(f"paddle/{name}") for name in ("v3_convnet", "v2_convnet", "v3_transformer"))
(IMAGE,), ANSWERS = samples(NEW)


def run(predictor, arrays):
    outputs = [predictor.get_output_handle(name) for name in predictor.get_output_names()]
    for name, array in zip(predictor.get_input_names(), arrays, strict=True):
        predictor.get_input_handle(name).copy_from_cpu(array)
    assert predictor.run() is None
    return [handle.copy_to_cpu() for handle in outputs]


@pytest.fixture(scope="module")
def original():
    return create_predictor(Config(NEW.folder))


@pytest.fixture
def predictor(original):
    return original.clone()


@pytest.mark.parametrize(("case", "suffix"), [(NEW, "json"), (OLD, "pdmodel")], ids=str)
def test_each_way_to_name_a_model(case, suffix):
    files = [case.folder / f"inference.{each}" for each in (suffix, "pdiparams")]
    program, params = (file.read_bytes() for file in files)
    in_memory = Config()
    in_memory.set_model_buffer(program + b"rest", len(program), params, len(params))
    inputs, answers = samples(case)
    for config in (Config(*files), Config(case.folder), Config(case.folder, "inference"), Config(in_memory)):
        assert_close(run(create_predictor(config), inputs), answers)


def test_the_prepared_model_is_kept_in_the_cache_folder(tmp_path):
    config = Config(NEW.folder)
    config.set_optim_cache_dir(str(tmp_path / "cache"))
    for _ in range(2):
        assert_close(run(create_predictor(config), [IMAGE]), ANSWERS)
        assert any((tmp_path / "cache").iterdir())


def test_a_list_of_inputs(predictor):
    outputs = predictor.run([IMAGE])
    assert_close([each.numpy() for each in outputs], ANSWERS)
    assert_close(outputs, ANSWERS)
    with pytest.raises(ValueError, match="run takes a list of 1 array: image"):
        predictor.run(IMAGE[:1])


def test_handles_copy_in_both_directions(predictor):
    values, image = IMAGE.astype(">f4"), predictor.get_input_handle("image")
    first = predictor.get_output_handle(predictor.get_output_names()[0])
    image.copy_from_cpu(values)
    values[:] = 0
    predictor.run()
    first.copy_to_cpu()[:] = 0
    kept = first.copy_to_cpu()
    image.reshape([1, *IMAGE.shape[1:]])
    predictor.run()
    assert_close([kept, first.copy_to_cpu()], [ANSWERS[0], ANSWERS[0][:1]])
    assert (first.shape(), first.type()) == ([1, 5], DataType.FLOAT32)


def test_a_shared_array_is_read_by_each_run(predictor):
    values = np.zeros_like(IMAGE)
    predictor.get_input_handle("image").share_external_data(values)
    predictor.run()
    values[:] = IMAGE
    predictor.run()
    assert_close([predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()], ANSWERS)


def test_a_failed_run_leaves_no_answers(predictor):
    run(predictor, [IMAGE])
    predictor.get_input_handle("image").reshape([3, *IMAGE.shape[1:]])
    with pytest.raises(RuntimeError, match=r"image was reshaped to \[3, 3, 12, 10\] but holds 720 values"):
        predictor.run()
    with pytest.raises(RuntimeError, match="has no values yet; call run"):
        predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def test_misuse_is_explained(predictor):
    with pytest.raises(RuntimeError, match="image has no values yet; set them with copy_from_cpu"):
        predictor.run()
    with pytest.raises(RuntimeError, match="no input called x; the inputs are image"):
        predictor.get_input_handle("x")
    with pytest.raises(RuntimeError, match="is an output"):
        predictor.get_output_handle(predictor.get_output_names()[0]).copy_from_cpu(IMAGE)
    with pytest.raises(ValueError, match="must be float32"):
        run(predictor, [IMAGE.astype("float64")])
    with pytest.raises(ValueError, match="names no model"):
        create_predictor(Config())


def test_integers_may_have_another_width():
    (ids, *rest), answers = samples(ENCODER)
    assert_close(run(create_predictor(Config(ENCODER.folder)), [ids.astype("int32"), *rest]), answers)


def test_lod_goes_in_and_comes_out():
    case = Case("paddle/v1_lod_sequence")
    predictor, (inputs, answers) = create_predictor(Config(case.folder)), samples(case)
    words, lod = predictor.get_input_handle("words"), case.expected["run"]["input_lod"]["words"]
    words.set_lod(lod)
    assert_close(run(predictor, inputs), answers)
    assert lod in [predictor.get_output_handle(name).lod() for name in predictor.get_output_names()]
    words.set_lod([[0, 1]])
    with pytest.raises(ValueError, match="input "):
        predictor.run()


def test_a_pool_serves_threads():
    pool = PredictorPool(Config(NEW.folder), 2)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda at: run(pool.retrieve(at), [IMAGE[at : at + 1]]), range(2)))
    for at, each in enumerate(map(pool.retrive, range(2))):
        assert_close([each.get_output_handle(each.get_output_names()[0]).copy_to_cpu()], [ANSWERS[0][at : at + 1]])
    with pytest.raises(ValueError, match="no predictor -1 in a pool of 2"):
        pool.retrieve(-1)


@pytest.mark.parametrize(
    ("setting", "arguments"),
    [
        ("enable_mkldnn_bfloat16", ()),
        ("enable_onednn_int8", ()),
        ("enable_use_gpu", (100, 0, PrecisionType.Half)),
        ("enable_tensorrt_engine", (1 << 20, 1, 3, Config.Precision.Int8)),
        ("enable_openvino_engine", (Config.Bfloat16,)),
        ("exp_specify_tensorrt_subgraph_precision", (["conv2d"], [], [])),
        ("enable_low_precision_io", ()),
        ("enable_custom_device", ("npu", 0)),
        ("enable_xpu", ()),
    ],
)
def test_a_setting_that_would_change_the_result_is_refused(setting, arguments):
    with pytest.raises(paddleio.UnsupportedError, match=r"paddleio\.inference cannot honour"):
        getattr(Config(), setting)(*arguments)


def test_settings_reach_the_predictor(monkeypatch):
    given = []

    def runner(*sources, **options):
        given.append(options)
        return paddleio.Predictor(*sources)

    monkeypatch.setattr(predictors, "Runner", runner)
    monkeypatch.setattr(predictors, "get_num_threads", lambda: 4)
    config = Config(NEW.folder)
    monkeypatch.setattr(config_module, "is_compiled_with_cuda", lambda: False)
    with pytest.warns(paddleio.PaddleIOWarning, match="will run on the CPU"):
        config.enable_use_gpu(100, 1)
    create_predictor(config)
    monkeypatch.setattr(config_module, "is_compiled_with_cuda", lambda: True)
    config.enable_use_gpu(100, 1)
    config.set_cpu_math_library_num_threads(10)
    config.switch_ir_optim(False)
    create_predictor(config)
    assert [(each["threads"], each["device"], each["optimize"]) for each in given] == [
        (1, "cpu", True),
        (4, "cuda:1", False),
    ]


def python(folder, script, *command):
    """Runs `script` as folder/job/main.py, beside an installed Paddle."""
    for name, text in {"job/main.py": textwrap.dedent(script), "site/paddle/__init__.py": "REAL = True"}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    variables = {"PYTHONPATH": f"{folder / 'site'}{os.pathsep}{paddleio.__path__[0]}/.."}
    return subprocess.run(
        [sys.executable, *command], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_install_gives_the_stand_in_and_explains_the_rest(tmp_path):
    script = """
        import importlib.util, sys
        import paddleio.inference

        paddleio.inference.install()
        assert importlib.util.find_spec("paddle") and "paddle" not in sys.modules
        from paddle.inference import Config
        import paddle

        paddleio.inference.install()
        assert paddle.inference is sys.modules["paddle.inference"] is paddleio.inference
        assert Config is paddleio.inference.Config and not hasattr(paddle, "REAL")
        assert (paddle.__version__, paddle.is_compiled_with_rocm()) == ("3.3.1", False)
        assert paddle.is_tensor([1.0]) is False
        assert (paddle.get_device() == "cpu") == (paddle.device.cuda.device_count() == 0)
        for line in ("paddle.to_tensor", "paddle.device.cuda.Stream", "import paddle.nn.a", "from paddle import nn"):
            try:
                exec(line)
            except (AttributeError, ImportError) as error:
                print(*str(error).split(": this `paddle` is paddleio's stand-in")[:-1])
    """
    result = python(tmp_path, script, "job/main.py")
    missing = [f"there is no paddle.{name}" for name in ("to_tensor", "device.cuda.Stream", "nn", "nn")]
    assert (result.stdout.splitlines(), result.stderr) == (missing, "")


def test_install_refuses_to_replace_an_imported_paddle(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", json)
    with pytest.raises(paddleio.UnsupportedError, match="Paddle has been imported already"):
        paddleio.inference.install()


@pytest.mark.parametrize("command", [["job/main.py"], ["-m", "job.main"]], ids=" ".join)
def test_the_launcher_runs_a_program_and_its_spawned_children(tmp_path, command):
    script = """
        import json, multiprocessing, os, sys
        import paddle.inference

        def name():
            return paddle.inference.__name__

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                names = [name(), pool.apply_async(name).get(120)]
            print(json.dumps([*names, sys.argv[1:], os.path.basename(sys.path[0])]))
            sys.exit(3)
    """
    arguments = ["-m", "--", "--help"]
    result = python(tmp_path, script, "-m", "paddleio.inference", *command, *arguments)
    assert (result.returncode, result.stderr) == (3, "")
    first_on_path = tmp_path.name if "-m" in command else "job"
    assert json.loads(result.stdout) == ["paddleio.inference", "paddleio.inference", arguments, first_on_path]


def test_the_launcher_tells_how_to_run_a_command(tmp_path):
    result = python(tmp_path, "", "-m", "paddleio.inference", "paddleocr", "ocr")
    assert result.returncode == 2
    assert "there is no script paddleocr; for a module or its command, give -m first" in result.stderr
