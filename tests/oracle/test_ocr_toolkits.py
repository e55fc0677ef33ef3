"""PaddleOCR and RapidOCR read text with converted PP-OCRv5 models, by the recipes of docs/onnx.md.

The environment variable SHARED names a folder whose corpus/public holds the published models.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from real_programs import run_in

import paddleio

LINES = ["Invoice 2049: total $37.50", "Quick brown foxes & lazy dogs"]

# Both toolkits download any model that they are not given, and PaddleX first probes its servers.
PRELUDE = """
import json, os, socket, sys

def refuse(*_):
    raise SystemExit("a toolkit reached for the network")

socket.socket.connect = socket.getaddrinfo = refuse
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1", PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="1", PADDLE_PDX_CACHE_HOME="."
)
from PIL import Image, ImageDraw, ImageFont

page = Image.new("RGB", (736, 736), "white")
ImageDraw.Draw(page).multiline_text((24, 20), "\\n".join(sys.argv[1:]), "black", ImageFont.load_default(28), spacing=30)
page.save("page.png")
"""
RECIPES = {
    "PaddleOCR": """
from paddleocr import PaddleOCR

ocr = PaddleOCR(
    engine="onnxruntime",
    text_detection_model_name="PP-OCRv5_mobile_det", text_detection_model_dir="det",
    text_recognition_model_name="PP-OCRv5_mobile_rec", text_recognition_model_dir="rec",
    use_doc_orientation_classify=False, use_doc_unwarping=False, use_textline_orientation=False,
)
(result,) = ocr.predict("page.png")
print(json.dumps([result["rec_texts"], [box.tolist() for box in result["rec_polys"]]]))
""",
    "RapidOCR": """
from rapidocr import RapidOCR

ocr = RapidOCR(params={"Det.model_path": "det/inference.onnx", "Rec.model_path": "rec/inference.onnx"})
result = ocr("page.png")
print(json.dumps([result.txts, result.boxes.tolist()]))
""",
}


def read(toolkit, folder, **options):
    for part in ("det", "rec"):
        source = Path(os.environ["SHARED"], f"corpus/public/ppocr_v5_{part}")
        paddleio.convert(source, folder / part / "inference.onnx", **options)
    return json.loads(run_in("ocr", PRELUDE + RECIPES[toolkit], *LINES, cwd=folder).splitlines()[-1])


@pytest.mark.skipif("SHARED" not in os.environ, reason="needs the published models")
@pytest.mark.parametrize("toolkit", RECIPES)
def test_text_is_read(toolkit, tmp_path):
    texts, boxes = read(toolkit, tmp_path)
    assert texts == LINES
    for options in ({"opset": 11}, {"dtype": "float16"}):
        texts, other_boxes = read(toolkit, tmp_path, **options)
        assert texts == LINES
        np.testing.assert_allclose(other_boxes, boxes, atol=2)
