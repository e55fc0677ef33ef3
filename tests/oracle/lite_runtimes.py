"""Running `.nb` files in the real Paddle-Lite: the wheel of each release on x86, and a build for Arm under QEMU."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from real_programs import ROOT, python_of
from runnable import runnable

import paddleio
from paddleio._program.lite.export.releases import RELEASES

HERE = Path(__file__).parent
PRECISIONS = {1: "float32", 2: "int8", 3: "int32", 6: "bool", 7: "int64", 9: "uint8"}
# By what Lite knows each. The second has instructions for int8 products, and so gets other kernels.
CORES = {"cortex-a53": "CPU part\t: 0xd03\n", "cortex-a76": "CPU part\t: 0xd40\nHardware\t: SM8150\n"}
LARGEST_STEP = 7 / 127  # of any quantised result in the sweeps


class Outcome(NamedTuple):
    outputs: list | None  # None if Lite gave up
    loaded: bool
    log: str

    def checked(self):
        assert self.outputs is not None, self.log or "it crashed"
        return self.outputs


def runs_of(path, case, growth=0):
    """Two, since Lite keeps its variables between them. Each has the array and the LoD of every input.

    In the first, each axis that has no declared size is longer by `growth`.
    """
    with paddleio.open(path) as model:
        ports = model.program.inputs
    first, second = [], []
    for port in ports:
        array, lod = np.atleast_1d(case.inputs[port.name]), case.lods.get(port.name, [])
        widths = [(0, growth * (size < 0)) for size in port.shape] if growth else 0
        first.append((np.pad(array, widths, "wrap"), lod))
        second.append((array, lod))
    return [first, second]


def int8_sweeps():
    folder = ROOT / "build/int8_sweeps"
    subprocess.run([python_of("paddle2"), "-B", "-W", "ignore", HERE / "lite_int8_sweeps.py", folder], check=True)
    return {case.name.rpartition("/")[2]: case for case in runnable(folder, "*/*/*")}


def wrong_outputs(found, expected):
    """A sum that differs in its last bit may be rounded to the next level, but seldom."""

    def is_right(array, wanted):
        errors = np.abs(array - wanted) - 5e-4 * np.abs(wanted).max(initial=1)
        return errors.max() <= LARGEST_STEP and (errors > 0).sum() <= max(1, wanted.size // 500)

    pairs = enumerate(zip(found, expected, strict=True))
    return [i for i, (array, wanted) in pairs if array.shape != wanted.shape or not is_right(array, wanted)]


class Runtime:
    def run(self, files):
        """`files` maps each path to its runs. Gives the `Outcome` of each."""
        for path, runs in files.items():
            for ending in ("loaded", "npz", "out"):
                Path(f"{path}.{ending}").unlink(missing_ok=True)
            self.write_inputs(path, runs)
        subprocess.run([*self.command, *files], check=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
        return {path: self.outcome(path) for path in files}

    def outcome(self, path):
        log = Path(f"{path}.log").read_text(errors="replace")[-2000:]
        return Outcome(self.read_outputs(path), Path(f"{path}.loaded").exists(), log)


class Wheel(Runtime):
    targets = "x86"

    def __init__(self, python):
        self.command = [python, HERE / "nb_worker.py"]

    def write_inputs(self, path, runs):
        np.savez(f"{path}.in.npz", *(array for run in runs for array, _ in run))
        with paddleio.open(path) as model:  # 2.10 does not tell
            count = len(model.program.outputs)
        Path(f"{path}.json").write_text(json.dumps([count, [[lod for _, lod in run] for run in runs]]))

    def read_outputs(self, path):
        if not Path(f"{path}.npz").exists():
            return None
        with np.load(f"{path}.npz") as stored:
            return list(stored.values())


class ArmBuild(Runtime):
    """`library` is a folder with paddle_api.h, paddle_place.h and libpaddle_light_api_shared.so for 64-bit Linux."""

    targets = "arm"

    def __init__(self, library, scratch, core):
        library, worker = Path(library).absolute(), scratch / "nb_worker"
        linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lpaddle_light_api_shared"]
        compiling = ["aarch64-linux-gnu-g++", HERE / "nb_worker.cc", f"-I{library}"]
        subprocess.run([*compiling, *linking, "-o", worker], check=True)
        root = scratch / "root"  # QEMU looks for each file here first, and Lite picks kernels by /proc/cpuinfo
        (root / "proc").mkdir(parents=True)
        (root / "proc/cpuinfo").write_text(CORES[core])
        (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
        self.command = ["qemu-aarch64", "-cpu", core, "-L", root, worker]

    def write_inputs(self, path, runs):
        codes = {name: code for code, name in PRECISIONS.items()}
        with open(f"{path}.in", "wb") as file:
            file.write(np.int64(len(runs)))
            for array, lod in (each for run in runs for each in run):
                levels = [number for level in lod for number in (len(level), *level)]
                file.write(np.int64([codes[array.dtype.name], array.ndim, *array.shape, len(lod), *levels]))
                file.write(array.tobytes())

    def read_outputs(self, path):
        if not Path(f"{path}.out").exists():
            return None
        outputs = []
        with open(f"{path}.out", "rb") as file:
            while (head := np.fromfile(file, "i8", 2)).size:
                shape = np.fromfile(file, "i8", head[1])
                outputs.append(np.fromfile(file, PRECISIONS.get(head[0], "f4"), shape.prod()).reshape(shape))
        return outputs


def available():
    """The processor and release of each. LITE_ARM names the folder of a build for Arm, and LITE_ARM_RELEASE its own."""
    arm = [("arm", os.environ.get("LITE_ARM_RELEASE", "2.12"))] if os.environ.get("LITE_ARM") else []
    return [*(("x86", release) for release in RELEASES), *arm]


def runtime_for(processor, release, scratch, core="cortex-a53"):
    if processor == "arm":
        return ArmBuild(os.environ["LITE_ARM"], scratch, core)
    return Wheel(python_of("paddle1" if release == "2.12" else f"lite{release}"))
