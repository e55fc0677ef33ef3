"""The main job: named arrays from a Paddle model, one sentence about a broken one, and a run without Paddle."""

import tempfile
from pathlib import Path

import numpy as np
from glyphs import as_text, draw

import paddleio

digits = Path(__file__).parent / "digits"

with paddleio.open(digits) as model:
    kernel = model["conv2d_0.w_0"]
print(f"conv2d_0.w_0 is a view of {kernel.dtype}{list(kernel.shape)}, with mean {kernel.mean():.4f}")

halves = paddleio.load(digits, dtype="float16")
print(f"{len(halves)} tensors as float16, through the {paddleio.get_simd_level()} kernels")

with tempfile.TemporaryDirectory() as folder:
    cut = Path(folder, "cut.pdiparams")
    cut.write_bytes((digits / "inference.pdiparams").read_bytes()[:-100])
    try:
        paddleio.open(digits, cut)
    except paddleio.TruncatedError as error:
        print(f"A cut file is refused: {error}")

rng = np.random.default_rng(1)
images = np.stack([draw(digit, rng) for digit in (4, 0, 7)])
(probabilities,) = paddleio.Predictor(digits).run(images[:, None])
print(as_text(images))
print("".join(f"read as {row.argmax()} ({row.max():.1%})".center(28) for row in probabilities))
