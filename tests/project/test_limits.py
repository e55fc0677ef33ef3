"""The table of limits is that of the code, and a file past a limit is refused cheaply."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import past_limits
import pytest

from paddleio import _core, _dtypes
from paddleio._bytes import allowance, folders
from paddleio._bytes.archives import decompression, folder, members
from paddleio._formats import archives, npz, safetensors
from paddleio._formats.checkpoints import shards
from paddleio._formats.cuv import reading as cuv_reading
from paddleio._formats.inference import info_file, namesakes, record_index
from paddleio._formats.inference.quant8 import folds
from paddleio._formats.pickles import calls, contents, machine
from paddleio._ir import graph
from paddleio._program import reading
from paddleio._program.lite import flat_buffer
from paddleio._tensor import merged, nesting


def size(count):
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count % (1 << shift) == 0:
            return f"{count >> shift} {unit}"
    return f"{count:,} bytes"


def largest_accepted(header, selected_rows=False):
    """The core's limit on one field, found by bisection."""
    low, high = 1, 2**32 if "I" in header else 2**60
    while high - low > 1:
        middle = (low + high) // 2
        with pytest.raises(_core.HeaderFault) as fault:
            _core.parse_header(struct.pack(header, middle), selected_rows)
        low, high = (middle, high) if fault.value.args[0] == "short" else (low, middle)
    return low


def test_the_tables_give_the_numbers_of_the_code():
    text = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8").partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]
    searches = rows.index(["Search", "Stops after", "Then"])
    limits = {
        "Elements, counting a size of 0 as 1": f"2^{_dtypes.MAX_ELEMENTS.bit_length() - 1}",
        "Axes": _dtypes.MAX_AXES,
        "Axes, as in Paddle": _core.MAX_RANK,
        "LoD levels": _core.MAX_LOD_LEVELS,
        "Offsets in a LoD level; rows of a SelectedRows": largest_accepted("<4xQ", selected_rows=True),
        "A record's descriptor": size(largest_accepted("<16xI")),
        "Records in a file": record_index.MAX_TENSORS,
        "Size": size(reading.MAX_PROGRAM_BYTES),
        "Nesting of blocks": graph.MAX_BLOCK_DEPTH,
        "Expansion of FlatBuffers tables that share parts": f"{flat_buffer.MAX_EXPANSION} times their size",
        "Size without arrays and long strings": size(machine.MAX_STRUCTURE_BYTES),
        "Nesting of containers": nesting.MAX_DEPTH,
        "Values, counting each repeat": nesting.MAX_VALUES,
        "The same in a small file, where 64 characters of flat names also count as one": (
            f"{contents.FREE_VALUES:,} plus {contents.VALUES_PER_BYTE} for each byte of the file"
        ),
        "Values in the memo": machine.MAX_MEMO_VALUES,
        "Characters in all flat names": contents.MAX_NAME_CHARACTERS,
        "Tensor bytes, counting each repeat": (
            f"{size(contents._ALWAYS_ALLOWED)} plus {contents.MAX_REPETITION} times the file"
        ),
        "A key": f"{contents.MAX_KEY_CHARACTERS:,} characters, or a tuple of {calls._MAX_KEY_PARTS} parts",
        "An integer": size(machine._MAX_INTEGER_BYTES),
        "Size of the index": size(shards.MAX_INDEX_BYTES),
        "Axes along which a tensor is cut": merged._MAX_CUT_AXES,
        "Size of the header": size(safetensors.MAX_HEADER_BYTES),
        "Size of an array's header": size(npz._MOST_HEADER_BYTES),
        "All arrays of strings together": f"{size(npz.MAX_TEXT_BYTES)} and {npz.MAX_VALUES:,} values",
        "Elements of tensors that repeat their memory": cuv_reading.MAX_REPEATED_ELEMENTS,
        "Files": folders.MAX_FILES,
        "Decompressed size, nested archives included": (
            f"{size(allowance.FREE_BYTES)} plus {allowance.MAX_RATIO} times the file"
        ),
        "[Parts](#compressed-files) of the programs, headers and names that were compressed": (
            f"{allowance.FREE_PARTS:,} plus {allowance.PARTS_PER_BYTE} for each byte of the file"
        ),
        "Decompressed bytes kept in memory": size(decompression.MAX_BYTES_IN_MEMORY),
        "Size of a zip directory": size(members.MAX_ZIP_DIRECTORY_BYTES),
        "Memory of an LZMA decoder": size(decompression.MAX_LZMA_MEMORY),
        "Size of a tar header": size(members.MAX_TAR_HEADER_BYTES),
        "Nesting of archives": archives.MAX_NESTING,
        "Folders in a path": folder.MAX_PATH_DEPTH,
    }
    assert {what: limit for _, what, limit in rows[1:searches]} == {
        what: limit if isinstance(limit, str) else f"{limit:,}" for what, limit in limits.items()
    }
    assert [stop for _, stop, _ in rows[searches + 1 :]] == [
        f"{folds.MAX_WRONG_TURNS:,} tries",
        f"{namesakes.MAX_NEIGHBOURS:,} files of the folder",
        size(info_file.MAX_INFO_BYTES),
    ]


@pytest.fixture(scope="module")
def errors():
    return json.loads(subprocess.run([sys.executable, past_limits.__file__], check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize("name", past_limits.CASES)
def test_past_a_limit_the_refusal_is_cheap(errors, name):
    assert errors[name].startswith("refused: ")
    assert past_limits.CASES[name][1] in errors[name]
