"""The examples of the manual run, on small stand-ins for the files that they name, and its links lead somewhere."""

import pickle
import re
import shlex
import shutil
import tarfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from cases import DATA

import paddleio
from paddleio._cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(?P<skip><!-- not run: .*? -->\n)?```(?P<language>python|sh)\n(?P<code>(?s:.*?))```"
    r"|^\| [^|]+ \| `(?P<command>paddleio [^`]+)` \|$",
    re.MULTILINE,
)


def examples(page):
    return [found for found in EXAMPLE.finditer(page.read_text(encoding="utf-8")) if not found["skip"]]


def make_stand_ins():
    old, new, encoder = (DATA / "paddle" / name for name in ("v2_convnet", "v3_convnet", "v2_transformer"))
    shutil.copytree(ROOT / "examples/digits", "examples/digits")
    shutil.copytree(old, ".", dirs_exist_ok=True)
    folders = {"v2_model": old, "v3_model": new, "ch_PP-OCRv4_rec_infer": old, "model": encoder, "encoder": encoder}
    for name, source in folders.items():
        shutil.copytree(source, name)
    shutil.copytree(DATA / "quantised/v2_ptq", "det_slim")
    shutil.copytree(DATA / "paddle/v1_lod_sequence", "sentiment")
    for name in ("PP-OCRv5_mobile_rec", "PP-OCRv5_mobile_det"):
        paddleio.convert(new, f"{name}/inference.pdmodel", outputs=["fetch_name_0"], rename={"image": "x"})
    paddleio.convert("PP-OCRv5_mobile_rec", "model.nb")
    with tarfile.open("PP-OCRv5_mobile_det_infer.tar", "w") as archive:
        archive.add("PP-OCRv5_mobile_det")
    paddleio.convert(old, "quantised/params", quantize_fold=4)
    paddleio.convert(old, "quantised_folder/", quantize_fold=4)
    for name, source in {"model": old, "trained": old, "net": encoder, "untrained": encoder}.items():
        paddleio.convert(source, f"{name}.pdparams", names="training")
    for name in ("v2/published", "v2/static", "v2/tuned.pdparams", "v2/distilled.pdparams"):
        (shutil.copy if "." in name else shutil.copytree)(DATA / "finetuned" / name, Path(name).name)
    shutil.copytree(DATA / "finetuned/v3/published", "published_v3")
    shutil.copy(DATA / "finetuned/v3/pretrained.pdparams", ".")
    shutil.copy(DATA / "finetuned/v3/torch.pt", "pytorch_model.bin")
    weight = np.ones((2, 3), "float32")
    paddleio.save("ckpt.pdparams", {"backbone.weight": weight, "backbone.bias": weight[0], "head.weight": weight})
    with open("epoch_3.pdparams", "wb") as file:
        pickle.dump({"model": {"fc.weight": weight}, "epoch": 3}, file, protocol=4)
    paddleio.cuv.save("net.bin", [weight, weight.astype("uint8")], order=["F", "C"])
    for name, array in (("ids", np.ones((1, 4), "int64")), ("mask", np.ones((1, 4), "float32"))):
        np.save(name, array)
    np.save("image", np.zeros((1, 3, 48, 320), "float32"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_stand_ins()
    names = {"paddleio": paddleio}
    for example in examples(page):
        if example["language"] == "python":
            with warnings.catch_warnings(action="ignore", category=paddleio.PaddleIOWarning):
                exec(compile(example["code"], page.name, "exec"), names)
            continue
        for line in (example["command"] or example["code"]).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("paddleio", 0), f"{line}\n{capsys.readouterr().err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path
