"""The read-only face of a program."""

from .declarations import ProgramFile, Variable


class Program:
    """A model's graph. Get one from `Model.program`."""

    def __init__(self, file: ProgramFile) -> None:
        self._file = file

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """In feed order, each with `name`, `dtype` and `shape`."""
        return self._file.inputs

    @property
    def outputs(self) -> tuple[Variable, ...]:
        """In fetch order."""
        return self._file.outputs

    def __repr__(self) -> str:
        inputs, outputs = ([variable.name for variable in side] for side in (self.inputs, self.outputs))
        return f"<paddleio.Program {inputs} -> {outputs}>"
