"""Draws benchmarks.svg from the tables of benchmarks.md: `.envs/paddle3/bin/python docs/make_chart.py`."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent


def rows() -> Iterator[dict[str, str]]:
    for table in (DOCS / "benchmarks.md").read_text(encoding="utf-8").split("\n\n"):
        if table.startswith("|"):
            header, _, *body = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in table.splitlines())
            yield from (dict(zip(header, cells, strict=True)) for cells in body)


def ratios() -> Iterator[tuple[str, str]]:
    work = ""
    for row in rows():
        work = row.get("Work") or work
        if row.get("Rival") and row["Target"] and not row["Rival"].startswith("a ") and not work.startswith("Open"):
            yield f"{work.split(', at')[0]}: {row['Rival']}", row["Ratio"]
        elif row.get("Model and input", "").startswith("PP-OCRv4"):
            for rival in ("Paddle with oneDNN", "paddle2onnx", "OpenVINO"):
                yield f"Run {row['Model and input'].split(',')[0]}: {rival}", row[rival]


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "paddleio", "font.size": 9})
    labels, figures = zip(*ratios(), strict=True)
    figure, axes = plt.subplots(figsize=(9, 6), layout="constrained")
    bars = axes.barh([label.replace("`", "") for label in labels], [float(each[:-1]) for each in figures])
    axes.bar_label(bars, figures, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("The rival's time over paddleio's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "benchmarks.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
