"""Programs: the graphs that name a model's weights."""

from .declarations import ProgramFile, Variable
from .public import Program
from .reading import read_graph, read_program

__all__ = ["Program", "ProgramFile", "Variable", "read_graph", "read_program"]
