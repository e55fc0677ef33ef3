"""PaddleOCR on paddleio.inference and on Paddle: install size, time to the first page, time per page and memory.

Each side is a new process in .envs/ocr-paddle, which has both. Its Paddle is 3.2.2, since 3.3.1 fails on
PP-OCRv5's detector unless oneDNN is switched off, and is then slower.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

from harness import Report, compile_package

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".envs/ocr-paddle/bin/python"
MODELS = Path(os.environ.get("SHARED", ROOT.parent / "shared")).resolve() / "corpus/public"
CORES = len(os.sched_getaffinity(0))
# PaddleOCR's defaults are oneDNN and 10 threads, and paddleio gets those.
RIVALS = {"Paddle": {}, "Paddle with a thread for each core": {"cpu_threads": CORES}}
PAGES = 3

DRAW = """
import random
from PIL import Image, ImageDraw, ImageFont

words = "invoice total amount paid 2049 order number quick brown foxes lazy dogs delivery address March".split()
for number in range(PAGES + 1):
    choose = random.Random(number)
    lines = [" ".join(choose.choices(words, k=choose.randint(3, 8))) for _ in range(20)]
    page = Image.new("RGB", (827, 1169), "white")  # A4 at 100 dots to the inch
    ImageDraw.Draw(page).multiline_text((50, 60), "\\n".join(lines), "black", ImageFont.load_default(22), spacing=30)
    page.save(f"{number}.png")
"""
READ = """
import json, re, time
from paddleocr import PaddleOCR

ocr = PaddleOCR(
    text_detection_model_name="PP-OCRv5_mobile_det", text_detection_model_dir=MODELS + "/ppocr_v5_det",
    text_recognition_model_name="PP-OCRv5_mobile_rec", text_recognition_model_dir=MODELS + "/ppocr_v5_rec",
    use_doc_orientation_classify=False, use_doc_unwarping=False, use_textline_orientation=False, **OPTIONS,
)
pages = [(ocr.predict(f"{number}.png")[0]["rec_texts"], time.time()) for number in range(PAGES + 1)]
print(json.dumps([*zip(*pages), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024]))
"""
SIZE = """
import importlib.metadata
from packaging.requirements import Requirement

seen, files, waiting = set(), {}, list(map(Requirement, REQUIRED))
while waiting:
    if str(wanted := waiting.pop()) not in seen:
        seen.add(str(wanted))
        files |= {str(file): file.size or 0 for file in importlib.metadata.files(wanted.name)}
        for each in map(Requirement, importlib.metadata.requires(wanted.name) or ()):
            if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)):
                waiting.append(each)
print(sum(files.values()))
"""


def run(folder: str, script: str, **constants: object) -> str:
    variables = os.environ | {
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",
        "PADDLE_PDX_CACHE_HOME": folder,
        "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "1",
        "HF_HUB_OFFLINE": "1",
    }
    text = "".join(f"{name} = {value!r}\n" for name, value in constants.items()) + script
    result = subprocess.run([PYTHON, "-c", text], cwd=folder, env=variables, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr.strip().splitlines()[-1])
    return result.stdout


def read(folder: str, prelude: str, options: dict[str, object]) -> tuple[list[list[str]], float, float, float]:
    """The text, seconds to the first page and for each later one, and the peak of memory in MiB."""
    started = time.time()
    output = run(folder, prelude + READ, MODELS=str(MODELS), OPTIONS=options, PAGES=PAGES)
    texts, times, peak = json.loads(output.splitlines()[-1])
    return texts, times[0] - started, (times[-1] - times[0]) / PAGES, peak


def install_sizes(folder: str) -> list[float]:
    """MiB without bytecode: PaddleOCR with paddleio[run], with Paddle, and alone."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    sides = (project["dependencies"] + project["optional-dependencies"]["run"], ["paddlepaddle"], [])
    sizes = [int(run(folder, SIZE, REQUIRED=["paddleocr", *side])) for side in sides]
    sizes[0] += sum(path.stat().st_size for path in (ROOT / "paddleio").rglob("*") if path.suffix in (".py", ".so"))
    return [size / 2**20 for size in sizes]


def main() -> None:
    compile_package()
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, alone = install_sizes(folder)
        report.row("install size", f"{ours:.0f} MiB against {theirs:.0f}, of which PaddleOCR is {alone:.0f}")
        run(folder, DRAW, PAGES=PAGES)
        run(folder, "import paddleocr, paddle, paddleio.inference")  # so that neither side reads them from disk
        texts, first, later, peak = read(folder, "import paddleio.inference; paddleio.inference.install()", {})
        for rival, options in RIVALS.items():
            their_texts, their_first, their_later, their_peak = read(folder, "", options)
            report.row("text", f"{sum(map(len, texts))} lines", f"the same as {rival}", texts == their_texts)
            report.speedup("new process to the first page", first, rival, their_first)
            report.speedup("each later page", later, rival, their_later)
            report.row("peak memory", f"{peak:.0f} MiB against {their_peak:.0f}")
    report.finish()


if __name__ == "__main__":
    main()
