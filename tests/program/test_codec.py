"""The core's protobuf codec, against Google's library."""

import contextlib
import random

import pytest
from cases import Case
from google.protobuf.message import DecodeError
from program_desc import ProgramDesc, message_class

from paddleio._core import message_types
from paddleio._program.protobuf.schema import MESSAGES

EAGER = message_types({name: fields.replace("@", "") for name, fields in MESSAGES.items()})["ProgramDesc"]
SCALARS = "int32 int64 bool float double bytes string".split()
TABLE = {"M": ",".join(f"{n} f{n} {kind}" for n, kind in enumerate([*SCALARS, *(f"{x}*" for x in SCALARS), "M"], 1))}
OURS, THEIRS = message_types(TABLE)["M"], message_class(TABLE, "M")


@pytest.mark.parametrize("case", ["v2_convnet", "v2_control_flow", "v2_vocab"])
def test_a_program_is_written_back_as_it_was(case):
    data = Case(f"paddle/{case}").paths[0].read_bytes()
    assert EAGER.encode(EAGER.decode(data)) == data


def test_every_type_of_field_at_its_limits():
    values = [[-(2**31), 2**31 - 1], [-(2**63), 2**63 - 1], [False, True], [-0.0, 1e39], [5e-324, -1e308]]
    values += [[b"", b"\xff" * 300_000], ["", "名"]]
    for at in (0, 1):
        fields = {f"f{n}": each for n, each in enumerate([*(pair[at] for pair in values), *values], 1)}
        fields["f15"] = dict(fields)
        data = THEIRS(**fields).SerializeToString()
        assert OURS.encode(fields) == OURS.encode(OURS.decode(data)) == data
        assert (OURS.decode(data).f15.f1, OURS.decode(data).f9) == (values[0][at], values[1])
    for too_large in ({"f1": 2**31}, {"f2": 2**63}):
        with pytest.raises(OverflowError):
            OURS.encode(too_large)


@pytest.mark.parametrize(
    "data",
    [
        b"\x42\x03\x01\x80\x01\x40\x05",  # packed, and then not
        b"\x5a\x04\x00\x00\x80\x3f",  # packed floats
        b"\x08\x01\x08\x02",  # the last counts
        b"\x7a\x02\x08\x01\x7a\x02\x10\x02",  # messages are merged
        b"\x0d\x00\x00\x00\x00\xf8\x7f\x01\x10\x01",  # another wire type, and an unknown field
    ],
)
def test_other_spellings(data):
    assert OURS.encode(OURS.decode(data)) == THEIRS.FromString(data).SerializeToString()


def test_endless_nesting_is_refused():
    data = b""
    for _ in range(1000):
        data = OURS.encode({"f15": data})
    with pytest.raises(ValueError, match="not a whole"):
        OURS.decode(data)


def test_whatever_is_taken_of_a_damaged_program_is_what_google_reads():
    whole, rng, taken = Case("paddle/v2_vocab").paths[0].read_bytes(), random.Random(0), 0
    for _ in range(3000):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        theirs = None
        with contextlib.suppress(DecodeError):
            theirs = ProgramDesc.FromString(bytes(data))
        try:
            ours = EAGER.decode(bytes(data))
        except ValueError:
            continue
        taken += 1
        assert theirs is not None
        assert EAGER.encode(ours) == theirs.SerializeToString()
    assert 100 < taken < 2900
