"""PP-OCRv5, converted by the command, finds and reads the lines of a page in Lite's Arm runtime."""

import os
from pathlib import Path

import numpy as np
import pytest
from lite_runtimes import available, runtime_for
from real_programs import run_in

from paddleio._cli import main

ARM = [release for processor, release in available() if processor == "arm"]
pytestmark = pytest.mark.skipif(not ARM or "SHARED" not in os.environ, reason="needs LITE_ARM and SHARED")

LINES = ["Paddle on a phone", "Invoice 20417 is due", "quick brown fox"]
DRAW = """
    import sys
    import numpy as np
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (352, 192), "white")
    for number, line in enumerate(sys.argv[2:]):
        ImageDraw.Draw(page).text((20, 16 + 56 * number), line, "black", ImageFont.load_default(30))
    np.save(sys.argv[1], np.asarray(page))
"""
LINE_HEIGHT, MARGIN = 48, 12  # pixels


def characters(model):
    """Class 0 is the blank between characters, and the last is the space."""
    _, _, listed = (model / "inference.yml").read_text(encoding="utf-8").partition("character_dict:\n")
    items = [line[4:] for line in listed.split("\n") if line.startswith("  - ")]
    return ["", *(item[1:-1] if len(item) > 2 else item for item in items), " "]


def boxes(is_text):
    """The rows and columns of each line."""
    edges = np.flatnonzero(np.diff(is_text.any(axis=1), prepend=False, append=False))
    for top, bottom in edges.reshape(-1, 2):
        columns, start = np.flatnonzero(is_text[top:bottom].any(axis=0)), max((top + bottom - LINE_HEIGHT) // 2, 0)
        yield slice(start, start + LINE_HEIGHT), slice(max(columns[0] - MARGIN, 0), columns[-1] + MARGIN)


def test_a_page_is_read(tmp_path):
    models, runtime = Path(os.environ["SHARED"], "corpus/public"), runtime_for("arm", ARM[0], tmp_path)
    flags = ["--targets", "arm", *(["--lite-version", ARM[0]] if ARM[0] < "2.12" else [])]
    for name in ("det", "rec"):
        assert main(["convert", str(models / f"ppocr_v5_{name}"), str(tmp_path / name / "m.nb"), *flags]) == 0

    def last_result(name, images):
        path = tmp_path / name / "m.nb"
        runs = [[(image.transpose(2, 0, 1)[None].astype("float32"), [])] for image in images]
        return runtime.run({path: runs})[path].checked()[0][0]

    run_in("paddle2", DRAW, tmp_path / "page.npy", *LINES)
    page = np.load(tmp_path / "page.npy") / 255
    is_text = last_result("det", [(page - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]])[0] > 0.3
    lines, alphabet, read = [page[box] * 2 - 1 for box in boxes(is_text)], characters(models / "ppocr_v5_rec"), []
    for number in range(len(lines)):  # each after one of another width, as in an app
        classes = last_result("rec", [lines[number - 1], lines[number]]).argmax(axis=-1)
        read.append("".join(alphabet[each] for each in classes[np.diff(classes, prepend=0) != 0]).strip())
    assert read == LINES
