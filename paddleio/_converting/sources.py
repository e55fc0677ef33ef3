"""Opening the source of a conversion."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from .._bytes.folders import OpenFiles
from .._bytes.sources import Source, resolve
from .._errors import MissingPartError
from .._formats import detect
from .._formats.contents import Contents, ProgramAlone
from .._model import Model
from .._opening import Openable, opened
from .model_files import has_a_program
from .program_targets import GraphEdits
from .selecting import Edits


@contextlib.contextmanager
def opened_source(source: Openable, params: Source | None, weights: object, **options: Any) -> Iterator[Contents]:
    """A program that is given new `weights` needs none of its own."""
    with contextlib.ExitStack() as stack:
        try:
            model = stack.enter_context(opened(source, params, **options))
        except MissingPartError:
            if weights is None or params is not None or isinstance(source, Model | Contents):
                raise
            files = stack.enter_context(contextlib.closing(OpenFiles(mmap=False)))
            model = detect.read(resolve(source, files), None, ProgramAlone())
            model.name, model.files = model.program.name if model.program else "", files
        yield model


@contextlib.contextmanager
def with_weights_applied(
    source: Source, params: Source | None, target: str, options: Mapping[str, Any], **open_options: Any
) -> Iterator[tuple[Contents, Mapping[str, Any]]]:
    """The model that `convert` would write with these options, and those of them that it has yet to act on."""
    weights, names_from = options.get("weights"), options.get("names_from")
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(opened_source(source, params, weights, **open_options))
        if weights is not None:
            from .new_weights import with_weights

            checkpoint = stack.enter_context(opened(weights))
            reference = None if names_from is None else stack.enter_context(opened(names_from))
            edits = Edits(**{field.name: options.get(field.name) for field in fields(Edits)})
            its_own, rest = edits.split(checkpoint, for_program=has_a_program(target, options.get("format")))
            ends = GraphEdits(options.get("inputs"), options.get("outputs"))
            with warnings.catch_warnings(action="ignore"):  # the conversion proper will give them
                model = with_weights(model, checkpoint, reference, its_own, ends, target)
            options = {**options, **vars(rest), "weights": None, "names_from": reference if rest.names else None}
        yield model, options
