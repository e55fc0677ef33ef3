"""Runs `.pdmodel` files in a real runtime: pdmodel_worker.py ENGINES FOLDER...

Each folder holds model.pdmodel, inputs.npz and inputs.json, and gets ENGINE.npz or ENGINE.log. Each run has a process
of its own, since these runtimes abort on many errors. The engine `predictor` also takes model.json.
"""

import json
import os
import signal
import sys
import traceback

import numpy as np

ENGINES = sys.argv[1].split(",")
if "lite" in ENGINES:
    from paddlelite import lite as paddle_lite
elif "openvino" in ENGINES:
    import openvino as ov
else:
    import paddle

    paddle.enable_static()


def params_file():
    return "model.pdiparams" if os.path.exists("model.pdiparams") else ""


def executor(inputs, lods):
    place = paddle.CPUPlace()
    runner = paddle.static.Executor(place)
    program, names, fetches = paddle.static.load_inference_model("./model", runner)
    assert sorted(names) == sorted(inputs), names
    feed = {name: paddle.base.core.LoDTensor() for name in inputs}
    for name, tensor in feed.items():
        tensor.set(inputs[name], place)
        tensor.set_lod(lods.get(name, []))
    return [np.array(tensor) for tensor in runner.run(program, feed=feed, fetch_list=fetches, return_numpy=False)]


def predictor(inputs, lods):
    config = paddle.inference.Config()
    config.set_prog_file("model.json" if os.path.exists("model.json") else "model.pdmodel")
    if params_file():
        config.set_params_file(params_file())
    config.disable_glog_info()
    config.disable_mkldnn()  # its kernels get several operators wrong, in Paddle's own exports too
    runner = paddle.inference.create_predictor(config)
    assert runner.get_input_names() == list(inputs), runner.get_input_names()
    for _ in range(2):  # nothing may be left over from the first run
        for name, array in inputs.items():
            runner.get_input_handle(name).copy_from_cpu(array)
            runner.get_input_handle(name).set_lod(lods.get(name, []))
        runner.run()
    return [runner.get_output_handle(name).copy_to_cpu() for name in runner.get_output_names()]


def openvino(inputs, lods):
    model = ov.Core().compile_model("model.pdmodel", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = model(inputs)
    return [results[output] for output in model.outputs]


def lite(inputs, lods):
    converter = paddle_lite.Opt()
    converter.set_model_file("model.pdmodel")
    converter.set_param_file(params_file() or os.devnull)  # it wants one even if there are no weights
    converter.set_valid_places("arm")
    converter.set_model_type("naive_buffer")
    converter.set_optimize_out("converted")
    converter.run()
    assert os.path.getsize("converted.nb")
    return []


def run(engine):
    with open("inputs.json", encoding="utf-8") as file:
        names, lods = json.load(file)
    with np.load("inputs.npz") as stored:
        inputs = {name: stored[f"arr_{index}"] for index, name in enumerate(names)}
    np.savez(f"{engine}.npz", *globals()[engine](inputs, lods))


for folder in sys.argv[2:]:
    for engine in ENGINES:
        child = os.fork()
        if child == 0:
            try:
                os.chdir(folder)
                os.dup2(os.open(f"{engine}.log", os.O_WRONLY | os.O_CREAT), 2)
                os.dup2(2, 1)
                signal.alarm(120)
                run(engine)
            except Exception:
                traceback.print_exc()
            finally:
                sys.stderr.flush()
                os._exit(0)
        os.waitpid(child, 0)
