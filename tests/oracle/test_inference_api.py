"""The same scripts under Paddle 3.3.1 and 2.6.2 and under paddleio.inference: only the import differs."""

import json
import subprocess
import sys
import textwrap

import pytest
from cases import DATA
from real_programs import ROOT, run_in
from test_lite_api import assert_same

START = """
import json, os, sys, threading, warnings, zlib  # Paddle 2 crashes if zlib is imported after it
import numpy as np
import MODULE as inference
from MODULE import *

os.chdir(sys.argv[1])
NEW = sys.argv[2] == "paddle3"
CONVNET, ENCODER = (("v3_" if NEW else "v2_") + name for name in ("convnet/inference", "transformer/model"))
as_tensor = sys.modules["paddle"].to_tensor if "paddle" in sys.modules else np.asarray

def show(*values):
    line = json.dumps(values, default=lambda x: [str(x.dtype), x.tolist()] if isinstance(x, np.ndarray) else int(x))
    print("\\nSHOWN", line, flush=True)

def files(prefix):
    return prefix + (".json" if NEW else ".pdmodel"), prefix + ".pdiparams"

def inputs(prefix):
    stored = np.load(os.path.dirname(prefix) + "/run.npz")
    return [stored[name] for name in sorted(stored) if name.startswith("in_") and name[3:].isdigit()]

def handles(predictor):
    return (
        [predictor.get_input_handle(name) for name in predictor.get_input_names()],
        [predictor.get_output_handle(name) for name in predictor.get_output_names()],
    )

def results(predictor, arrays):
    given, made = handles(predictor)
    for handle, array in zip(given, arrays):
        handle.copy_from_cpu(array)
    predictor.run()
    return [(each.shape(), each.type().name, each.lod(), each.copy_to_cpu()) for each in made]

def fails(call, *arguments):
    try:
        call(*arguments)
    except (RuntimeError, ValueError, TypeError):
        return True
    return False

(IMAGE,) = inputs(CONVNET)
"""
SCRIPTS = {
    "enums": """
        for kind in (DataType, PlaceType, PrecisionType):
            members = {name: each for name, each in kind.__members__.items() if NEW or name != "BFLOAT16"}
            show(sorted((name, each.name, int(each), each == int(each)) for name, each in members.items()))
        show([get_num_bytes_of_data_type(DataType(number)) for number in range(4)], Config.Half, Config.Precision.Int8)
        show(get_trt_compile_version(), get_trt_runtime_version(), get_version().split()[0])
    """,
    "sources": """
        named = Config()
        named.set_prog_file(files(CONVNET)[0])
        named.set_params_file(files(CONVNET)[1])
        configs = [named, Config(named), Config(*files(CONVNET))]
        if NEW:
            configs.append(Config(*CONVNET.split("/")))
        else:
            program, params = (open(path, "rb").read() for path in files(CONVNET))
            configs.append(Config())
            configs[-1].set_model_buffer(program, len(program), params, len(params))
        for config in configs:
            show(config.model_dir(), config.model_from_memory() or [config.prog_file(), config.params_file()])
            predictor = create_predictor(config)
            show(predictor.get_input_names(), predictor.get_output_names(), results(predictor, [IMAGE]))
        folder = "v3_separate_params/" if NEW else "v1_convnet_separate/"
        show(Config(folder).model_dir(), results(create_predictor(Config(folder)), inputs(folder)))
    """,
    "settings": """
        config = Config(*files(CONVNET))
        others = ("summary", "pass_builder", "to_native_config", "xpu_config", "dist_config", "nnadapter")
        getters = [name for name in GETTERS if name not in others + ("quantizer_config",)]
        show({name: getattr(config, name)() for name in getters})
        config.disable_gpu()
        config.disable_mkldnn()
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(2)
        config.switch_ir_optim(False)
        config.switch_use_feed_fetch_ops(False)
        config.switch_specify_input_names()
        config.enable_memory_optim(not NEW)  # Paddle 3 fails on it without its passes
        config.enable_low_precision_io(False)
        config.exp_enable_mixed_precision_ops({"conv2d"})
        config.set_bfloat16_op({"conv2d"})
        config.set_mkldnn_cache_capacity(10)
        config.delete_pass("conv_bn_fuse_pass")
        config.pass_builder().delete_pass("fc_fuse_pass")
        config.set_tensorrt_optimization_level(2)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            config.enable_use_gpu(500, 1)
        show({name: getattr(config, name)() for name in getters})
        show(results(create_predictor(config), [IMAGE]))
        show(fails(Config().enable_xpu), fails(config.enable_low_precision_io))
    """,
    "handles": """
        predictor = create_predictor(Config(*files(CONVNET)))
        (image,), (first, _) = handles(predictor)
        show(image.shape(), image.type().name, first.shape(), first.lod())
        show(fails(first.copy_to_cpu), fails(predictor.run))
        show(fails(first.reshape, [1]), fails(image.copy_from_cpu, [1.0]), fails(predictor.get_output_handle, "none"))
        image.reshape([1, 2])
        show(image.shape())
        values = np.asfortranarray(IMAGE)
        image.copy_from_cpu(values)
        values[:] = 0
        show(image.shape(), predictor.run(), image.copy_to_cpu())
        kept = first.copy_to_cpu()
        first.copy_to_cpu()[:] = 0
        show(first.copy_to_cpu())
        image.reshape([1, *IMAGE.shape[1:]])
        predictor.run()
        show(kept, first.copy_to_cpu(), predictor.clear_intermediate_tensor(), predictor.try_shrink_memory())
        image.copy_from_cpu(IMAGE.ravel())
        image.reshape(IMAGE.shape)
        predictor.run()
        show(first.copy_to_cpu())
        shared = as_tensor(IMAGE * 2)  # Paddle does not keep it alive
        image.share_external_data(shared)
        predictor.run()
        show(first.copy_to_cpu(), fails(results, predictor, [IMAGE.astype("float64")]))
    """,
    "integers of either width": """
        predictor = create_predictor(Config(*files(ENCODER)))
        ids, *rest = inputs(ENCODER)
        show([results(predictor, [ids.astype(dtype), *rest]) for dtype in ("int64", "int32")])
    """,
    "clones and pools": """
        pool = PredictorPool(Config(*files(CONVNET)), 3)
        retrieve = pool.retrieve if NEW else pool.retrive
        predictors, found = [retrieve(0).clone(), *map(retrieve, range(3))], {}
        work = lambda at: found.update({at: results(predictors[at], [IMAGE * at])})
        threads = [threading.Thread(target=work, args=[at]) for at in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        show(sorted(found.items()), [handles(each)[1][0].copy_to_cpu() for each in predictors])
        fresh = retrieve(1).clone()
        show(fails(retrieve, 3), fails(PredictorPool, Config(*files(CONVNET)), 0), handles(fresh)[0][0].shape())
    """,
    # Paddle 2.6 crashes as it returns the list.
    "paddle3: a list of inputs": """
        predictor = create_predictor(Config(*files(ENCODER)))
        outputs = predictor.run([as_tensor(array) for array in inputs(ENCODER)])
        show([(list(each.shape), each.numpy(), np.array(each)) for each in outputs])
        show([each.copy_to_cpu() for each in handles(predictor)[1]])
    """,
    # Paddle 3 has dropped the operators on sequences.
    "paddle2: LoD": """
        predictor = create_predictor(Config("v1_lod_sequence"))
        (words,), _ = handles(predictor)
        words.set_lod([[0, 3, 7]])
        show(results(predictor, [np.arange(7).reshape(7, 1)]), words.lod())
    """,
}
NAMES = """
    public = lambda thing: [name for name in dir(thing) if name[0] != "_" and name not in ("wrapper", "name", "value")]
    things = {name: getattr(inference, name) for name in public(inference)}
    things.update(module=inference, passes=Config().pass_builder(), XpuConfig=object)
    show({name: public(thing) + list(getattr(thing, "__members__", ())) for name, thing in things.items()})
    if "paddle" in sys.modules:
        signatures = {name: (getattr(Config, name).__doc__ or "").split("\\n")[0] for name in public(Config)}
        bare = {name: text for name, text in signatures.items() if "Config) ->" in text and text.count(": ") == 1}
        show([name for name, text in bare.items() if not text.endswith("None")])
"""


def shown(module, release, script):
    text = START.replace("MODULE", module) + textwrap.dedent(script)
    if module == "paddle.inference":
        output = run_in(release, text, DATA / "paddle", release)
    else:
        command = [sys.executable, "-c", text, DATA / "paddle", release]
        result = subprocess.run(command, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        output = result.stdout
    lines = [line[6:] for line in output.splitlines() if line.startswith("SHOWN ")]
    return [json.loads(line, object_pairs_hook=lambda pairs: list(map(list, pairs))) for line in lines]


@pytest.fixture(scope="module", params=["paddle2", "paddle3"])
def paddle(request):
    """A release, its public names, and the getters of its Config."""
    [names], [getters] = shown("paddle.inference", request.param, NAMES)
    return request.param, dict(names), getters


def test_every_public_name_is_there(paddle):
    release, theirs, _ = paddle
    ours = dict(shown("paddleio.inference", release, NAMES)[0][0])
    assert [f"{kind}.{name}" for kind, names in theirs.items() for name in names if name not in ours[kind]] == []


def test_the_scripts_show_the_same(paddle):
    release, _, getters = paddle
    names = [name for name in SCRIPTS if name.startswith(release) or ":" not in name]
    script = f"GETTERS = {getters}\n" + "".join(f"show({name!r})\n{textwrap.dedent(SCRIPTS[name])}" for name in names)
    theirs = shown("paddle.inference", release, script)
    assert len(theirs) > 2 * len(names)
    assert_same(shown("paddleio.inference", release, script), theirs, 1e-5)
