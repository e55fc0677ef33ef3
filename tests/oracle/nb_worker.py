"""Runs `.nb` files in Paddle-Lite: nb_worker.py FILE...

Beside each lie FILE.in.npz and FILE.json, the LoD of the inputs. It gets FILE.npz, or FILE.log says why not. Each has
a process of its own, since Lite aborts on errors, and runs twice, since Lite keeps its variables between runs.
"""

import json
import os
import signal
import sys
import traceback

import numpy as np
from paddlelite import lite


def values(tensor):
    array = tensor.numpy()
    if array.dtype == bool:  # Lite gives it strides of 0
        return np.lib.stride_tricks.as_strided(array, strides=np.empty_like(array, order="C").strides)
    return array


def run(path):
    config = lite.MobileConfig()
    config.set_model_from_file(path)
    predictor = lite.create_paddle_predictor(config)
    with open(path + ".json") as file:
        lods = json.load(file)
    inputs = dict(np.load(path + ".in.npz"))
    for _ in range(2):
        for index, name in enumerate(predictor.get_input_names()):
            tensor = predictor.get_input(index)
            tensor.from_numpy(np.atleast_1d(inputs[name]))
            if name in lods:
                tensor.set_lod(lods[name])
        predictor.run()
    np.savez(path + ".npz", *(values(predictor.get_output(i)) for i in range(len(predictor.get_output_names()))))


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
