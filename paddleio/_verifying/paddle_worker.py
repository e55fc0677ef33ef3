"""A script, never imported: runs PROGRAM PARAMS INPUTS.npz OUTPUTS.npz in real Paddle, and prints its version."""

import importlib
import os
import sys

import numpy as np


def main(program: str, params: str, inputs: str, outputs: str) -> None:
    inference = importlib.import_module("paddle.inference")
    config = inference.Config(program, params if os.path.exists(params) else "")
    config.disable_gpu()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    for switch in ("disable_mkldnn", "disable_onednn"):
        if hasattr(config, switch):
            getattr(config, switch)()
    predictor = inference.create_predictor(config)
    with np.load(inputs) as stored:
        arrays = dict(stored)
    for name in predictor.get_input_names():
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(np.array(arrays[name], order="C"))
        lod: list[list[int]] = []
        while (level := arrays.get(f"{name}.lod{len(lod)}")) is not None:
            lod.append(level.tolist())
        if lod:
            handle.set_lod(lod)
    predictor.run()
    np.savez(outputs, *(predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()))
    print(f"\n{sys.modules['paddle'].__version__}")


if __name__ == "__main__":
    main(*sys.argv[1:])
