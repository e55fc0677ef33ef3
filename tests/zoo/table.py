"""The table of docs/zoo.md."""

from collections import defaultdict

from runtimes import RUNTIMES

START, END = "<!-- make zoo writes from here -->", "<!-- to here -->"


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _cell(exports, runtime):
    kinds = {export.name.partition("/")[0]: export.recorded(runtime) or "not run" for export in exports}
    words = {version: "yes" if kind == "equal" else f"**{kind}**" for version, kind in kinds.items()}
    if len(set(words.values())) == 1:
        return words.popitem()[1]
    return ", ".join(f"{version}: {word}" for version, word in words.items())


def _total(exports, runtime):
    return f"{sum(export.recorded(runtime) == 'equal' for export in exports)} of {len(exports)}"


def write_table(page, exports):
    models = defaultdict(list)
    for export in exports:
        models[export.about["toolkit"], export.about["title"], export.about["variant"]].append(export)
    headings = ["Toolkit", "Model", "Variant", *(runtime.heading for runtime in RUNTIMES.values())]
    rows = [[*model, *(_cell(models[model], name) for name in RUNTIMES)] for model in sorted(models)]
    totals = ["", "**Exports that are equal**", "", *(_total(exports, name) for name in RUNTIMES)]
    table = "\n".join(map(_row, [headings, ["---"] * len(headings), *rows, totals]))
    text = page.read_text(encoding="utf-8")
    page.write_text(f"{text.partition(START)[0]}{START}\n\n{table}\n\n{END}{text.partition(END)[2]}", encoding="utf-8")
