"""The table of docs/zoo.md."""

from collections import defaultdict

from runtimes import RUNTIMES

START, END = "<!-- make zoo writes from here -->", "<!-- to here -->"


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _cell(exports, outcomes):
    kinds = {export.name.partition("/")[0]: outcomes[export].kind for export in exports}
    words = {version: "yes" if kind == "equal" else f"**{kind}**" for version, kind in kinds.items()}
    if len(set(words.values())) == 1:
        return words.popitem()[1]
    return ", ".join(f"{version}: {word}" for version, word in words.items())


def _total(outcomes):
    return f"{sum(outcome.kind == 'equal' for outcome in outcomes.values())} of {len(outcomes)}"


def write_table(page, exports, outcomes):
    models = defaultdict(list)
    for export in exports:
        models[export.about["toolkit"], export.about["title"], export.about["variant"]].append(export)
    headings = ["Toolkit", "Model", "Variant", *(RUNTIMES[name].heading for name in outcomes)]
    rows = [[*model, *(_cell(models[model], each) for each in outcomes.values())] for model in sorted(models)]
    totals = ["", "**Exports that are equal**", "", *map(_total, outcomes.values())]
    table = "\n".join(map(_row, [headings, ["---"] * len(headings), *rows, totals]))
    text = page.read_text(encoding="utf-8")
    page.write_text(f"{text.partition(START)[0]}{START}\n\n{table}\n\n{END}{text.partition(END)[2]}", encoding="utf-8")
