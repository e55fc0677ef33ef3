"""A Model in IPython and Jupyter."""

from xml.etree import ElementTree

import numpy as np

import paddleio

NAMES = ["fc.weight", '<script>alert("&amp;")</script>', "$a$ 权重"]


def opened(folder, names):
    paddleio.save(folder / "a&b.pdparams", {name: np.zeros((2, 300), "float16") for name in names})
    return paddleio.open(folder / "a&b.pdparams")


def rows(table):
    return [[cell.text for cell in row] for row in ElementTree.fromstring(table).iter("tr")]


def test_the_table_shows_names_as_text(tmp_path):
    with opened(tmp_path, [*NAMES, "red\x1b[31m"]) as model:
        table = model._repr_html_()
    assert rows(table)[1:] == [[name, "float16", "[2, 300]", "1,200"] for name in (*NAMES, r"red\x1b[31m")]
    assert model._repr_html_() == table  # a cell may end with a model that its `with` has closed
    assert model._ipython_key_completions_() == list(model)


def test_the_table_of_a_huge_model_is_small(tmp_path):
    with opened(tmp_path, ["x" * 60_000, *map(str, range(2_000))]) as model:
        table = model._repr_html_()
    assert len(table) < 20_000
    assert (rows(table)[1][0], rows(table)[-1][0]) == ("x" * 200 + "…", "and 1,941 more")
