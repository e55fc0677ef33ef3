"""Exports architectures with the Paddle that runs it: python tests/zoo/exports FOLDER [NAME...]

Each becomes FOLDER/NAME, unless that exists. One that fails leaves FOLDER/NAME.log.
"""

import os
import sys
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import offline  # before all that could connect

offline.begin()

import classification  # noqa: E402, F401
import detection  # noqa: E402, F401
import documents  # noqa: E402, F401
import language  # noqa: E402, F401
import segmentation  # noqa: E402, F401
import speech  # noqa: E402, F401
from catalogue import ARCHITECTURES  # noqa: E402
from saving import export  # noqa: E402


def exported_apart(architecture, folder, log):
    """In a process of its own, since the toolkits keep their settings in globals."""
    if not os.fork():
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        os.dup2(2, 1)
        try:
            export(architecture, folder)
        except Exception:
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(0)
    os.wait()
    return folder.exists()


def main(root, *names):
    if unknown := set(names) - set(ARCHITECTURES):
        sys.exit(f"no such architecture: {' '.join(unknown)}. There are: {' '.join(ARCHITECTURES)}")
    Path(root).mkdir(parents=True, exist_ok=True)
    failed = False
    for name in names or ARCHITECTURES:
        folder, log = Path(root, name), Path(root, f"{name}.log")
        if folder.exists():
            continue
        if exported_apart(ARCHITECTURES[name], folder, log):
            log.unlink()
            print(f"exported {folder}", flush=True)
        else:
            failed = True
            print(f"FAILED to export {folder}: see {log}", flush=True)
    sys.exit(failed)


main(*sys.argv[1:])
