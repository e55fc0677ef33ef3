import runpy
from pathlib import Path

from paddleio._ir.normal import families
from paddleio._program.pir.reading import translations

GENERATOR = runpy.run_path(Path(__file__).parents[2] / "docs" / "make_operators.py")


def test_the_page_is_current():
    current = GENERATOR["PAGE"].read_text(encoding="utf-8") == GENERATOR["page"]()
    assert current, "run: python docs/make_operators.py"


def test_the_page_names_every_operator():
    page = GENERATOR["page"]()
    assert [name for name in (*families(), *translations()) if f"`{name}`" not in page] == []
    assert "| `matmul_v2` | " in page and "`matmul`" in page.partition("| `matmul_v2` | ")[2].partition("\n")[0]
