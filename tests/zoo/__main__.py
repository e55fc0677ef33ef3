"""Exports the toolkits' architectures, runs each in every runtime, and writes the table of docs/zoo.md.

Exports and their latest outcomes are kept in build/zoo. A run of only some models or runtimes leaves the table as it
is, unless it is given --table.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent
sys.path += [str(HERE.parent / "helpers"), str(HERE.parent / "oracle")]
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true", OMP_NUM_THREADS="1")  # the runtimes would report their use

from real_programs import ROOT, python_of  # noqa: E402
from runtimes import RUNTIMES, Export  # noqa: E402
from table import write_table  # noqa: E402

EXPORTERS = {"2.6": "paddle2", "3.3": "paddle3"}


def exports_of(version, names):
    folder = ROOT / "build" / "zoo" / version
    if not names or not all((folder / name).exists() for name in names):
        command = [python_of(EXPORTERS[version]), "-W", "ignore", HERE / "exports", folder, *names]
        if subprocess.run(command).returncode:
            sys.exit(1)
    return [Export(folder / name) for name in names or sorted(path.name for path in folder.iterdir())]


def passes(runtime, kinds, is_whole):
    """A share means little among a few models."""
    allowed = {"equal", "refused", "rejected"} if runtime.may_reject else {"equal", "refused"}
    return kinds.keys() <= allowed and kinds["equal"] >= kinds.total() * (runtime.least_share if is_whole else 1)


def main():
    parser = argparse.ArgumentParser(prog="tests/zoo", description=__doc__)
    parser.add_argument("models", nargs="*", help="names of functions in tests/zoo/exports; by default all")
    parser.add_argument("--in", dest="runtimes", action="append", choices=RUNTIMES, help="by default all")
    parser.add_argument("--paddle", action="append", choices=EXPORTERS, help="the exporter; by default both")
    parser.add_argument("--table", action="store_true", help="write it, with the latest outcomes of what is not run")
    chosen = parser.parse_args()
    exports = [export for version in chosen.paddle or EXPORTERS for export in exports_of(version, chosen.models)]
    failed = []
    for name in chosen.runtimes or RUNTIMES:
        outcomes = RUNTIMES[name].outcomes(exports)
        for export, outcome in outcomes.items():
            export.record(name, outcome)
            if outcome.kind != "equal":
                print(f"{name} {export.name}: {outcome.kind}: {outcome.reason}")
        kinds = Counter(outcome.kind for outcome in outcomes.values())
        print(f"{name}: {', '.join(f'{count} {kind}' for kind, count in kinds.most_common())}", flush=True)
        if not passes(RUNTIMES[name], kinds, not chosen.models):
            failed.append(name)
    if chosen.table or not (chosen.models or chosen.runtimes or chosen.paddle):
        write_table(ROOT / "docs" / "zoo.md", [export for version in EXPORTERS for export in exports_of(version, [])])
    sys.exit(f"FAILED in {', '.join(failed)}" if failed else 0)


main()
