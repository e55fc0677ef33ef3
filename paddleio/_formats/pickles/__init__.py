"""Pickles as data: nothing that a file names is imported or called."""

NAME_TABLE = "StructuredToParameterName@@"
SLICE_TABLE = "UnpackBigParamInfor@@"
