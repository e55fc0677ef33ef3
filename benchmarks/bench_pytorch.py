"""Loading and listing PyTorch's checkpoints, against torch.load."""

import tempfile
from pathlib import Path

import torch
from harness import Report, race

import paddleio

LAYER = [*[(1024, 1024)] * 4, (1024, 4096), (4096, 1024), (4096,), *[(1024,)] * 9]  # 48 MiB
WORKLOADS = {"1 GiB": LAYER * 22, "5,000 x 1 KiB": [(256,)] * 5000}


def open_and_list(path):
    with paddleio.open(path) as model:
        return [model.info(name) for name in model]


def main():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt")
        contestants = {
            "load": lambda: paddleio.load(path, framework="torch"),
            "open": lambda: open_and_list(path),
            "torch": lambda: torch.load(path),
            "mapped": lambda: torch.load(path, mmap=True),
        }
        for name, shapes in WORKLOADS.items():
            for form, is_zip in (("legacy", False), ("zip", True)):
                state = {f"layers.{n}.weight": torch.full(shape, n / 7) for n, shape in enumerate(shapes)}
                torch.save(state, path, _use_new_zipfile_serialization=is_zip)
                del state
                times = race({key: work for key, work in contestants.items() if is_zip or key in ("load", "torch")}, 2)
                report.speedup(f"load, {form} .pt of {name}", times["load"], "torch.load", times["torch"], 2)
            report.speedup(f"open and list, zip .pt of {name}", times["open"], "mmap=True", times["mapped"])
    report.finish()


if __name__ == "__main__":
    main()
