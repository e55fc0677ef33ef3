"""PaddleOCR, PaddleX and RapidOCR read a page with no Paddle and no network, by the recipes of the manual.

The environment variable SHARED names a folder whose corpus/public holds the published models.
"""

import ast
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from real_programs import ROOT, python_of

LINES = ["Invoice 2049: total $37.50", "Quick brown foxes & lazy dogs"]
MANUAL = (ROOT / "docs/inference.md").read_text(encoding="utf-8")
PADDLEOCR, PADDLEX, RAPIDOCR = re.findall(r"(?s)runs it -->\n```python\n(.*?)```", MANUAL)
SCRIPT, MODULE = re.search(r"(?s)runs it -->\n```sh\n(.*?)```", MANUAL)[1].splitlines()

# Python imports this into every process. Both toolkits download any model that they are not given.
NO_NETWORK = """
import importlib.util, os, sys

def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os.write(2, b"a toolkit reached for the network")
        os._exit(1)

sys.addaudithook(refuse)
assert importlib.util.find_spec("paddle") is None
"""
DRAW = """
import sys
from PIL import Image, ImageDraw, ImageFont

page, font = Image.new("RGB", (736, 736), "white"), ImageFont.load_default(28)
for at, text in enumerate(sys.argv[1:]):
    ImageDraw.Draw(page).text((24, 20 + 60 * at), text, "black", font)
    page.crop((20, 22 + 60 * at, 28 + font.getlength(text), 56 + 60 * at)).save(f"line{at}.png")
page.save("page.png")
"""

pytestmark = pytest.mark.skipif("SHARED" not in os.environ, reason="needs the published models")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ocr")
    for part in ("det", "rec"):
        source = Path(os.environ["SHARED"], f"corpus/public/ppocr_v5_{part}").resolve()
        (folder / f"PP-OCRv5_mobile_{part}").symlink_to(source)
    characters = yaml.safe_load((source / "inference.yml").read_bytes())["PostProcess"]["character_dict"]
    (folder / "characters.txt").write_text("\n".join(characters), encoding="utf-8")
    (folder / "sitecustomize.py").write_text(NO_NETWORK)
    run(folder, "-c", DRAW, *LINES)
    return folder


def run(folder, *arguments):
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT))),
        "PADDLE_PDX_CACHE_HOME": str(folder),
        "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "1",
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    command = [python_of("ocr"), *arguments]
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    assert "Error in sitecustomize" not in result.stderr
    return result


def printed(result):
    return ast.literal_eval(result.stdout.splitlines()[-1])


@pytest.mark.parametrize("recipe", [PADDLEOCR, PADDLEX, RAPIDOCR], ids=["PaddleOCR", "PaddleX", "RapidOCR"])
def test_a_recipe_reads_the_text(folder, recipe):
    assert printed(run(folder, "-c", recipe)) == LINES


def test_install_may_follow_a_try_that_failed_for_lack_of_paddle(folder):
    first_try = """
import paddlex

try:
    paddlex.create_model("PP-OCRv5_mobile_rec", model_dir="PP-OCRv5_mobile_rec")
except RuntimeError as error:
    print(error)
"""
    result = run(folder, "-c", first_try + PADDLEX)
    assert "'paddlepaddle' is not installed" in result.stdout
    assert printed(result) == LINES


def test_an_unchanged_script_reads_the_text(folder):
    (folder / "read_page.py").write_text(PADDLEOCR.partition("install()")[2])
    assert printed(run(folder, *shlex.split(SCRIPT)[1:])) == LINES


def test_paddleocrs_own_command_finds_the_lines(folder):
    scores = re.search(r"'dt_scores': (\[.*?\])", run(folder, *shlex.split(MODULE)[1:]).stderr)[1]
    assert [score > 0.8 for score in ast.literal_eval(scores)] == [True] * len(LINES)
