"""Branches, loops and tensor arrays."""

from ..graph import AttrType as T
from ..schema import Family, Unused, beyond, only

# fmt: off
_PRINTING = dict.fromkeys("""first_n is_forward message print_phase print_tensor_layout print_tensor_lod
    print_tensor_name print_tensor_shape print_tensor_type summarize""".split(), Unused.LOGGING)

control = Family("control")
control("if", "Cond", "Out*?", then_block=T.BLOCK, else_block=T.BLOCK)
control("loop", "Cond X*?", "Out*?", body=T.BLOCK)
control("undefined", "")
control("snapshot", "Weight")
control("write_back", "X Target", "")
control("split_lod_tensor", "X Mask", "OutTrue OutFalse", level=only(0))
control("merge_lod_tensor merge_lod_tensor_infer", "X Mask InTrue InFalse", level=only(0))
control("print", "In", **_PRINTING)
control("assert", "Cond After? -Data", "Out?", summarize=Unused.LOGGING)

arrays = Family("arrays")
arrays("create_array", "", dtype=T.INT)
arrays("write_to_array", "X I Array")
arrays("read_from_array", "X I -X_W")
arrays("lod_array_length", scalar=beyond(False))
arrays("tensor_array_to_tensor", "X", "Out OutIndex", axis=0, use_stack=False)
