"""Write one page about a model, or about how two differ, which needs no network."""

from __future__ import annotations

import argparse
import contextlib

from .._addresses import address_of, shown
from .._bytes.writing.staging import Stage
from .._errors import FormatError, printable
from .._examining.diffing import open_side
from .common import add_open_arguments, open_options, progress_callback, source_of, tolerance
from .inputs import add_input_arguments, at_least, input_shapes_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="a model's folder, program or weights, or any file of tensors; - for stdin")
    add("other", nargs="?", help="one to compare it with, which may be an ONNX file")
    add("-o", "--output", default="report.html", metavar="FILE.html", help="default: report.html")
    add("--params", metavar="PATH", help="the source's weights, if they do not lie beside its program")
    add = (running := parser.add_argument_group("running")).add_argument
    add("--input", action="append", default=[], metavar="INPUT", help="x.npy, NAME=x.npy or x.npz (default: random)")
    add_input_arguments(running)
    add("--threads", type=at_least(1), metavar="N", help="default: one for each core")
    add("--tolerance", type=tolerance, metavar="T", help="of each variable's scale (default: 5e-4)")
    add("--no-run", dest="runs", action="store_false", help="leave out the times, and the error along the graph")
    add_open_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from .._report.figures import Figures, Running
    from .._report.page import page_of
    from .._verifying.parting import Allowance

    if not (path := address_of(arguments.output)).lower().endswith((".html", ".htm")):
        raise ValueError(f"the page must be called *.html, so that it replaces no model; got {shown(path)}")
    allowance = Allowance() if arguments.tolerance is None else Allowance(arguments.tolerance)
    shapes, options = input_shapes_of(arguments), open_options(arguments)
    running = Running(arguments.input, shapes, arguments.seed, arguments.threads, allowance, arguments.runs)
    with contextlib.ExitStack() as stack:
        other = None if arguments.other is None else open_side(source_of(arguments.other), None, options, stack)
        model = open_side(source_of(arguments.source), arguments.params, options, stack)
        if isinstance(model, str):
            raise FormatError("is an ONNX model; give the Paddle model first, and this to compare it with", model)
        figures = Figures(model, other, running, stack.enter_context(progress_callback("read")))
    with Stage() as stage, stage.create(path) as file:
        file.write(page_of(figures.data))
    for finding in figures.data["findings"]:
        print(printable(finding["text"]))
    print(printable(f"wrote {shown(path)}"))
    return 0
