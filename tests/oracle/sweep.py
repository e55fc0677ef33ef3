"""Runs one export of each function of Paddle 3's public API, and records for the docs what does not run.

Usage: sweep.py EXPORTS, once exports/worker.py has written `public_api` there. It fails if any result is wrong, or if
too few of the functions were exported or too few of the operators run.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from differential import Export, difference

import paddleio

RECORD = Path(__file__).resolve().parents[2] / "docs" / "sweep.json"
LEAST_SHARE = 0.95
# Only the dtype and the shape of what these give can be compared.
UNREPEATABLE = set(
    """bernoulli binomial class_center_sample empty empty_like gaussian gumbel_softmax multinomial poisson randint
    randperm standard_gamma uniform""".split()
)


def operators_of(folder):
    found = re.findall(r'"#":"1\.(\w+?)_?"', (folder / "model.json").read_text(encoding="utf-8"))
    return set(found) - {"data", "fetch"}


class RandomExport(Export):
    def compare(self, what, found):
        pairs = zip(found, self.outputs, strict=True)
        self.report(what, [difference(np.zeros_like(ours), np.zeros_like(theirs)) for ours, theirs in pairs])


def refusal_of(folder):
    """Why it does not run. Nothing if it is right in a Predictor and as ONNX."""
    export = (RandomExport if operators_of(folder) & UNREPEATABLE else Export)(folder)
    try:
        export.check_predictor(optimize=True)
        export.check_onnx(17)
    except paddleio.UnsupportedError as error:
        return error.problem.removeprefix("paddleio cannot run or export ").replace("pd_op.", "")
    return None


def main(exports):
    folders = sorted(Path(exports).glob("3.3/public_api/*"))
    exported = [folder for folder in folders if not (folder / "error.log").exists()]
    seen, running, refused, wrong = set(), set(), {}, []
    for folder in exported:
        seen |= operators_of(folder)
        try:
            if refusal := refusal_of(folder):
                refused[folder.name] = refusal
            else:
                running |= operators_of(folder)
        except Exception as error:
            wrong.append(f"{folder.name}: {error}")
    record = {
        "functions": len(exported),
        "operators": len(seen),
        "operators that do not run": sorted(seen - running),
        "refused": refused,
        "fail in Paddle": [folder.name for folder in folders if folder not in exported],
    }
    RECORD.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8", newline="\n")
    print(*wrong, f"{len(running)} of {len(seen)} operators run, and {len(wrong)} functions are wrong", sep="\n")
    return bool(wrong) or len(running) < LEAST_SHARE * len(seen) or len(exported) < LEAST_SHARE * len(folders)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
