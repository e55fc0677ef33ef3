"""Loading onto a GPU, against safetensors. It needs PyTorch with CUDA, and does nothing without."""

from __future__ import annotations

from pathlib import Path

import safetensors.numpy
import torch
from harness import Report, run_parts
from loaders import race_apart
from workloads import weights

FILES = {
    "1 GiB in 256 tensors": (256, 4 << 20),
    "4 GiB in 32 tensors": (32, 128 << 20),
    "20,000 x 1 KiB": (20_000, 1024),
}


def loading(report: Report, scratch: Path) -> None:
    path = scratch / "weights.safetensors"
    for work, (count, nbytes) in FILES.items():
        safetensors.numpy.save_file(weights(count, nbytes), path)
        times = race_apart(path, ["CUDA", "safetensors to CUDA"])
        rate = f"{count * nbytes / times['CUDA'] / 1e9:.3g} GB/s"
        report.speedup(f"load {work} to CUDA, {rate}", times["CUDA"], "safetensors", times["safetensors to CUDA"], 1)


if __name__ == "__main__":
    if torch.cuda.is_available():
        run_parts({"loading": loading})
    else:
        print("CUDA: there is no GPU")
