"""Pickles as data: nothing that a file names is imported or called."""

NAME_TABLE = "StructuredToParameterName@@"
SLICE_TABLE = "UnpackBigParamInfor@@"
PARTS_PER_BYTE = 4  # an opcode costs more time and memory than a value in JSON
