"""The same scripts under Paddle-Lite 2.12 and under paddleio.lite: only the import differs."""

import json
import subprocess
import sys
import textwrap

import pytest
from cases import DATA
from real_programs import ROOT, run_in

START = """
from {module} import *
import json, os, sys
import numpy as np

os.symlink(sys.argv[1], "data")
X86 = [Place(TargetType.X86, PrecisionType.FP32), Place(TargetType.X86, PrecisionType.INT64), Place(TargetType.Host)]
FOLDER, COMBINED = "data/paddle/v1_convnet_separate", "data/paddle/v1_convnet_combined"
IMAGE = np.random.RandomState(0).randn(2, 3, 12, 12).astype("float32")

def show(*values):
    line = json.dumps(values, default=lambda x: [str(x.dtype), x.tolist()] if isinstance(x, np.ndarray) else str(x))
    print("\\nSHOWN", line, flush=True)

def read(path):
    with open(path, "rb") as file:
        return file.read()

def cxx(folder):
    config = CxxConfig()
    config.set_model_dir(folder)
    config.set_valid_places(X86)
    return create_paddle_predictor(config)

def light(path):
    config = MobileConfig()
    config.set_model_from_file(path)
    return create_paddle_predictor(config)

def show_run(predictor):
    predictor.get_input(0).from_numpy(IMAGE)
    show(type(predictor).__name__, predictor.run(), predictor.get_input_names(), predictor.get_output_names())
    show([predictor.get_output(i).numpy() for i in range(len(predictor.get_output_names()))])
"""
SCRIPTS = {
    "enums and places": """
        for kind in (TargetType, PrecisionType, DataLayoutType, PowerMode, CLTuneMode, CLPrecisionType):
            for name, member in kind.__members__.items():
                if name not in ("CUDA", "NPU"):  # other builds of Lite have them
                    show(name, member.name, int(member), str(member), repr(member), member == int(member))
        show(Place(TargetType.ARM).is_valid(), Place(TargetType.Unk).is_valid())
        show(Place(TargetType.X86, percision=PrecisionType.Unk).is_valid())
        show(Place(target=TargetType.X86, layout=DataLayoutType.Unk, device=1).is_valid(), Opt().version())
    """,
    "configs": """
        config = CxxConfig()
        getters = [name for name in dir(config) if not name.startswith(("_", "set_", "add_"))]
        show({name: getattr(config, name)() for name in getters})
        for name in getters:
            if getattr(config, name)() == "":
                getattr(config, "set_" + name)(name.upper())
        config.set_nnadapter_device_names(["a", "b"])
        config.add_discarded_pass("lite_conv_bn_fuse_pass")
        config.set_opencl_precision(CLPrecisionType.CL_PRECISION_FP16)
        config.set_metal_use_mps()
        config.set_model_buffer(b"a", 1, b"b", 1)
        show({name: getattr(config, name)() for name in getters})
        config = MobileConfig()
        show(config.is_model_from_memory(), config.model_dir())
        config.set_model_from_buffer(b"a")
        show(config.is_model_from_memory())
    """,
    "Paddle models": """
        show_run(cxx(FOLDER))
        show_run(cxx(COMBINED))
        files, buffers = CxxConfig(), CxxConfig()
        files.set_model_file(COMBINED + "/model")
        files.set_param_file(COMBINED + "/params")
        model, params = read(COMBINED + "/model"), read(COMBINED + "/params")
        buffers.set_model_buffer(model, len(model), params, len(params))
        for config in (files, buffers):
            config.set_valid_places(X86)
            config.set_threads(2)
            show_run(create_paddle_predictor(config))
    """,
    "Lite models": """
        for name in ("conv_x86_v2_12", "conv_x86_v2_12_int8", "conv_x86_v2_7_meta1"):
            show_run(light("data/lite/%s/model.nb" % name))
        config = MobileConfig()
        config.set_model_from_buffer(read("data/lite/conv_x86_v2_12/model.nb"))
        show_run(create_paddle_predictor(config))
    """,
    "the old folder form": """
        old = "data/lite/mlp_x86_v2_6_folder"
        folder, buffers = MobileConfig(), MobileConfig()
        folder.set_model_dir(old)
        model, params = read(old + "/__model__.nb"), read(old + "/param.nb")
        buffers.set_model_buffer(model, len(model), params, len(params))
        for config in (folder, buffers):
            predictor = create_paddle_predictor(config)
            for i in range(2):
                predictor.get_input(i).from_numpy(np.load(old + "/run.npz")["in_%d" % i])
            predictor.run()
            show(predictor.get_input_names(), predictor.get_output(0).numpy())
    """,
    "tensors": """
        for predictor in (cxx(FOLDER), light("data/lite/conv_x86_v2_12/model.nb")):
            x, y = predictor.get_input_by_name("image"), predictor.get_output_by_name(predictor.get_output_names()[0])
            show(predictor.get_version(), [(t.shape(), t.precision(), t.target(), t.lod()) for t in (x, y)])
            x.resize([1, 3, 12, 12])
            x.set_float_data(IMAGE[0].ravel().tolist())
            predictor.run()
            show(predictor.get_input(0).shape(), y.shape(), y.precision(), y.float_data())
            x.numpy()[:] *= 2
            predictor.run()
            show(y.numpy(), y.numpy().flags.writeable)
            image = np.asfortranarray(IMAGE)
            x.from_numpy(image)
            image[:] = 0
            predictor.run()
            show(y.numpy())
            x.from_numpy(np.array([True]))  # Lite's numpy() repeats the first of several bools
            show(x.precision(), x.numpy())
            for dtype in "int8 int16 int32 int64 uint8 float32 float64".split():
                x.from_numpy(np.arange(6).reshape(2, 3).T.astype(dtype))
                show(x.shape(), x.precision(), x.numpy())
            x.resize([2, 2])
            for kind in ("int32", "int8", "uint8", "float"):
                getattr(x, "set_%s_data" % kind)([1, 2, 3, 100])
                show(x.precision(), getattr(x, kind + "_data")(), x.numpy())
            x.resize([4, 1])
            show(x.numpy())
    """,
    "LoD": """
        predictor = light("data/lite/seq_x86_v2_12_lod/model.nb")
        words = predictor.get_input(0)
        for lod in ([[0, 3, 7]], [[0, 1, 2, 7]]):
            words.set_lod(lod)
            words.from_numpy(np.arange(7).reshape(7, 1))
            predictor.run()
            show(words.lod(), predictor.get_output(0).numpy(), predictor.get_output(1).numpy())
    """,
    "saving": """
        predictor = cxx(FOLDER)
        predictor.save_optimized_model("saved")
        predictor.save_optimized_pb_model("saved_pb")
        show(sorted(os.listdir(".")), sorted(os.listdir("saved_pb")))
        show_run(light("saved.nb"))
        show_run(cxx("saved_pb"))
    """,
    "Opt": """
        opt = Opt()
        opt.set_model_file(COMBINED + "/model")
        opt.set_param_file(COMBINED + "/params")
        opt.set_valid_places("x86")
        opt.check_if_model_supported(False)
        opt.set_optimize_out("plain")
        opt.run()
        opt.set_quant_model(True)
        opt.set_quant_type("QUANT_INT16")
        opt.set_optimize_out("quantised")
        opt.run()
        Opt().run_optimize(FOLDER, "", "", "protobuf", "x86", "folder")
        os.mkdir("drawn")
        show(Opt().visualize_optimized_nb_model("plain.nb", "drawn/"), os.listdir("drawn"))
        show(sorted(os.listdir(".")), sorted(os.listdir("folder")))
        for predictor in (light("plain.nb"), light("quantised.nb"), cxx("folder")):
            show_run(predictor)
    """,
}
# Each side rounds its own folded weights to 16 bits.
TOLERANCES = {"Opt": 5e-4}
NAMES = """
    names = {}
    exec("from %s import *" % MODULE, names)
    del names["__builtins__"]
    members = lambda kind: [*dir(kind), *getattr(kind, "__members__", ())]
    show({name: [each for each in members(kind) if each[0] != "_" and each != "name"] for name, kind in names.items()})
"""


def shown(module, script, folder):
    folder.mkdir()
    text = START.format(module=module) + textwrap.dedent(script).replace("MODULE", repr(module))
    if module == "paddlelite.lite":
        output = run_in("paddle1", text, DATA, cwd=folder)
    else:
        command = [sys.executable, "-W", "error", "-c", text, DATA]
        result = subprocess.run(command, cwd=folder, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        output = result.stdout
    return [json.loads(line[6:]) for line in output.splitlines() if line.startswith("SHOWN ")]


def assert_same(ours, theirs, tolerance):
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert type(ours) is type(theirs)
        assert ours == (pytest.approx(theirs, abs=tolerance, rel=tolerance) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_shows_the_same(tmp_path, name):
    theirs = shown("paddlelite.lite", SCRIPTS[name], tmp_path / "theirs")
    assert theirs
    assert_same(shown("paddleio.lite", SCRIPTS[name], tmp_path / "ours"), theirs, TOLERANCES.get(name, 1e-5))


def test_every_public_name_is_there(tmp_path):
    [[ours]], [[theirs]] = (shown(module, NAMES, tmp_path / module) for module in ("paddleio.lite", "paddlelite.lite"))
    assert ours.keys() == theirs.keys()
    assert [f"{kind}.{name}" for kind, names in theirs.items() for name in names if name not in ours[kind]] == []


def test_lite_runs_what_paddleio_saves(tmp_path):
    script = """
        predictor = cxx(FOLDER)
        predictor.save_optimized_model("../saved")
        predictor.save_optimized_pb_model("../saved_pb")
    """
    shown("paddleio.lite", script, tmp_path / "ours")
    script = "show_run(cxx(FOLDER)); show_run(light('../saved.nb')); show_run(cxx('../saved_pb'))"
    source, nb, protobuf = shown("paddlelite.lite", script, tmp_path / "theirs")[1::2]
    assert_same([nb, protobuf], [source, source], 1e-5)
