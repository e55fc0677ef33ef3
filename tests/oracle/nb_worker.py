"""Runs `.nb` files in Paddle-Lite: nb_worker.py FILE...

Beside each lie FILE.in.npz, with the inputs of each run in turn, and FILE.json, with the number of outputs and the
LoD of the inputs. It gets FILE.loaded once Lite has accepted it, and FILE.npz with the last run's outputs; or FILE.log
says why not. Each has a process of its own, since Lite aborts on errors.
"""

import json
import os
import resource
import signal
import sys
import traceback

import numpy as np
from paddlelite import lite

DTYPES = {1: "float32", 3: "int32", 6: "bool", 7: "int64", 9: "uint8"}


def values(tensor):
    if 0 in tensor.shape():  # for which 2.10 makes no array
        return np.empty(tensor.shape(), DTYPES[int(tensor.precision())])
    array = tensor.numpy()
    if array.dtype == bool:  # Lite gives it strides of 0
        return np.lib.stride_tricks.as_strided(array, strides=np.empty_like(array, order="C").strides)
    return array


def run(path):
    config = lite.MobileConfig()
    config.set_model_from_file(path)
    predictor = lite.create_paddle_predictor(config)
    open(path + ".loaded", "w").close()
    with open(path + ".json") as file:
        count, runs = json.load(file)
    inputs = iter(np.load(path + ".in.npz").values())
    for lods in runs:
        for index, lod in enumerate(lods):
            tensor = predictor.get_input(index)
            tensor.from_numpy(next(inputs))
            tensor.set_lod(lod)
        predictor.run()
    outputs = [values(predictor.get_output(i)).copy() for i in range(count)]
    np.savez(path + ".npz", *outputs)


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for path in sys.argv[1:]:
    if os.fork() == 0:
        try:
            os.dup2(os.open(path + ".log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            os.dup2(2, 1)
            signal.alarm(120)
            run(path)
        except Exception:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            os._exit(0)
    os.wait()
