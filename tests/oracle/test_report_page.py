"""The page of `paddleio report`, in Chromium."""

import pytest
from browser import browser
from cases import Case
from reported import MARKUP, chain, checkpoint, figures_of, report

from paddleio._errors import printable


@pytest.fixture(scope="module")
def chromium():
    with browser() as page:
        yield page


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.faults() == []


def test_operators_sort_and_filter(page, tmp_path):
    page.open(report(tmp_path, Case("paddle/v2_convnet").folder))
    assert page.texts(".tile b")[:4] == ["353", "1.38 KiB", "23", "3.01 M"]
    page.click(".operators th:nth-child(5)")
    assert page.texts(".operators td:nth-child(5)")[:4] == ["2.03 M", "677 k", "301 k", "50"]
    widths = page.value("[...document.querySelectorAll('.operators td:nth-child(5) i')].map((i) => i.offsetWidth)")
    assert widths[0] == pytest.approx(3 * widths[1], abs=2) and widths[0] > 50
    page.click(".operators input")
    page.call("Input.insertText", text="POOL")
    assert set(page.texts(".operators td:nth-child(2)")) == {"pool2d", "conv2d", "flatten_contiguous_range"}
    assert page.value("document.querySelector('footer a').href") == "https://netron.app/"


@pytest.mark.parametrize("name", ["paddle/v2_control_flow", "paddle/v1_no_params", "paddle/v2_sharded_index"])
def test_a_narrow_dark_window(page, tmp_path, name):
    page.open(report(tmp_path, Case(name).folder), width=400, theme="dark")
    assert page.texts("tbody tr") and page.value("document.documentElement.scrollWidth") == 400
    assert not any(word in page.texts("main")[0] for word in ("undefined", "NaN", "null", "[object"))


def test_marks_and_names_that_stay_text(page, tmp_path):
    page.open(report(tmp_path, checkpoint(tmp_path / "a.pdparams"), checkpoint(tmp_path / "b.pdparams", 0.5)))
    assert page.texts(".weights code")[:3] == ["broken", printable(MARKUP), "large"]
    assert page.texts(".weights .badge") == ["2 NaN", "1 infinite", "3 NaN", *["2 overflow float16"] * 2]
    painted = page.value("[...document.querySelectorAll('.weights path.warning')].map((p) => p.getBBox().width > 0)")
    assert painted == [False, False, True, True, *[False] * 6]
    assert (page.texts("img"), len(page.texts("script")), len(page.texts(".plot"))) == ([], 2, 1)


def test_ten_thousand_operators(page, tmp_path):
    path = report(tmp_path, chain(tmp_path / "a", 5000), chain(tmp_path / "b", 5000, wrong_at=2500), "--threads", 1)
    wrong = figures_of(path)["operators"][5000]["name"]
    page.open(path)
    assert f"first: {wrong}" in page.texts(".plot text") and len(page.texts("*")) < 15_000
    page.mouse(".plot", "mouseMoved")
    assert "equal" in page.texts(".readout")[0]
    page.click(".operators .more")
    assert len(page.texts(".operators tbody tr")) == 400
    for _ in range(2):
        page.click(".operators th")
    assert page.texts(".operators td")[0] == "10001" and page.texts(".operators code")[0] == printable(MARKUP)
