"""One inference engine in a process of its own: `engines.py ENGINE MODEL SHAPE RESULT`. Two threads, float32.

It runs the model once and saves the first output to RESULT. Then, for each line on standard input, it runs the model
for that many seconds and prints the best time.
"""

import os
import sys
import time

import numpy as np

THREADS = 2

os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")  # or ONNX Runtime and OpenVINO report to their makers


def paddleio_predictor(program, shape, **options):
    import paddleio

    predictor = paddleio.Predictor(program, threads=THREADS, **options)
    return lambda x: predictor.run(x)[0]


def paddleio_parallel(program, shape):
    return paddleio_predictor(program, shape, parallel_branches=True)


def paddleio_int8(program, shape):
    return paddleio_predictor(
        program, shape, quantize="int8", calibration=[sample(shape, seed) for seed in range(1, 5)]
    )


def paddleio_uncalibrated(program, shape):
    return paddleio_predictor(program, shape, quantize="int8")


def paddleio_cached(program, shape):
    return paddleio_predictor(program, shape, cache=os.environ["MODEL_CACHE"])


def onnx_runtime(file, shape):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def paddle_predictor(program, shape, onednn=False, int8=False):
    """oneDNN stays in float32 unless it is asked for bfloat16."""
    from paddle import inference

    config = inference.Config(program, os.path.splitext(program)[0] + ".pdiparams")
    config.disable_gpu()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(THREADS)
    if onednn:
        config.enable_onednn()
    if int8:
        config.enable_mkldnn_int8()
    predictor = inference.create_predictor(config)
    source = predictor.get_input_handle(predictor.get_input_names()[0])

    def run(x):
        source.copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run


def paddle_onednn(program, shape):
    return paddle_predictor(program, shape, onednn=True)


def paddle_onednn_int8(program, shape):
    """For Paddle 2.6."""
    return paddle_predictor(program, shape, int8=True)


def openvino_model(file, shape, fixed=False):
    import openvino

    core = openvino.Core()
    model = core.read_model(file)
    if fixed:
        model.reshape(shape)
    settings = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


def openvino_fixed(file, shape):
    """Compiled for this one shape, where the other engines take any."""
    return openvino_model(file, shape, fixed=True)


def sample(shape, seed=0):
    """Token numbers if there are two axes, and otherwise floats."""
    rng = np.random.default_rng(seed)
    return rng.integers(1, 1000, shape) if len(shape) == 2 else rng.uniform(-1, 1, shape).astype(np.float32)


def main(engine, model, shape, result):
    shape = [int(size) for size in shape.split("x")]
    x = sample(shape)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the engines' own messages
    run = globals()[engine](model, shape)
    np.save(result, run(x))
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        times, end = [], time.perf_counter() + float(line)
        while (start := time.perf_counter()) < end or len(times) < 3:
            run(x)
            times.append(time.perf_counter() - start)
        print(min(times), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
