"""What paddleio holds about Paddle 2.6's operators is what the real one says. Run as a program, it prints the table."""

import functools
import json
import re
import textwrap

import pytest
from real_programs import run_in

from paddleio._ir.normal.versions import ALIASES
from paddleio._ir.schemas import SCHEMAS
from paddleio._program.pir.writing.by_form import has_form
from paddleio._program.protobuf.kernels import DROPPED, FOR_ANY_TYPE, KERNELS, LETTERS
from paddleio._program.protobuf.meanings import ADDED_SINCE

SCRIPT = """
    import json
    from paddle.base import core, framework
    settings = {
        name: {
            **dict.fromkeys(core.get_op_extra_attrs(name), "a hint"),
            **{slot.name: [] for slot in proto.inputs},
            **{each.name: core.get_op_attrs_default_value(name.encode()).get(each.name) for each in proto.attrs},
        }
        for name, proto in framework.OpProtoHolder.instance().op_proto_map.items()
    }
    print(json.dumps([settings, core._get_all_register_op_kernels()], default=repr))
"""
C_TYPES = (
    """bool int8_t uint8_t int16_t int int64_t float16 bfloat16 float double complex<float> complex<double>""".split()
)
LISTED_AS = {"deformable_conv": "deformable_conv_v1"}  # they share a kernel
# What no inference program holds, and settings that change no result or that a rule translates.
OF_TRAINING = re.compile("adam|grad|xpu|^p_(recv|send)|tdm_sampler")
HARMLESS = """use_onednn onednn_data_type ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE output_size max_enc_len_this_time
    max_dec_len_this_time qmin qmax values""".split()


@functools.cache
def registry(paddle):
    return json.loads(run_in(paddle, SCRIPT).splitlines()[-1])


def real_table(paddle="paddle2"):
    settings, kernels = registry(paddle)
    table = {}
    for name in SCHEMAS.keys() & settings.keys() - FOR_ANY_TYPE:
        plain = [each for each in kernels.get(LISTED_AS.get(name, name), ()) if "AnyLayout)]; place[Place(cpu)" in each]
        found = {re.search(r"data_type\[(?:::\w+::\w+::)?(.*?)\]", each)[1] for each in plain}
        if letters := "".join(letter for letter, each in zip(LETTERS, C_TYPES, strict=True) if each in found):
            table[name] = letters
    return table


def test_the_kernels_are_those_of_paddle_2():
    assert real_table() == KERNELS


@pytest.mark.parametrize("paddle", ["paddle3.0", "paddle3"])
def test_paddle_3_has_its_kernels_for_halves(paddle):
    """The writer of JSON counts on that."""
    table = real_table(paddle)
    lost = {name: set(KERNELS[name]) - set(table[name]) for name in KERNELS.keys() & table.keys() if has_form(name)}
    assert {name for name, letters in lost.items() if letters & set("eE")} == set()


def test_it_has_the_operators_that_need_no_kernel_and_lacks_the_dropped_ones():
    settings, _ = registry("paddle2")
    assert FOR_ANY_TYPE - settings.keys() == {"if", "loop", "undefined", "snapshot", "write_back", "create_array"}
    assert {name for name in (*ALIASES, "rnn_memory_helper") if name not in settings} == DROPPED


def test_the_settings_that_it_would_ignore_are_all_known():
    (old, _), (new, _) = registry("paddle2"), registry("paddle3")
    added = {
        name: {
            key: value for key, value in settings.items() if key not in (*old[name], *HARMLESS) and value != "a hint"
        }
        for name, settings in new.items()
        if name in old and not OF_TRAINING.search(name)
    }
    assert {name: settings for name, settings in added.items() if settings} == ADDED_SINCE


if __name__ == "__main__":
    table = real_table()
    for letters in sorted(set(table.values()), key=lambda letters: (len(letters), letters)):
        names = " ".join(sorted(name for name in table if table[name] == letters))
        print(textwrap.fill(names, 120, initial_indent=f"{letters}: ", subsequent_indent="    "))
