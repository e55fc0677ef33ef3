"""Reading a program of either form. Each parser is imported when it is first needed."""

from .._errors import FormatError
from .._sniff import Kind, kind_of
from .._storage import Storage
from .declarations import ProgramFile

MAX_PROGRAM_BYTES = 1 << 30


def read_program(storage: Storage) -> ProgramFile:
    if storage.size > MAX_PROGRAM_BYTES:
        raise FormatError(f"a program may take {MAX_PROGRAM_BYTES} bytes, and this has {storage.size}", storage.name)
    if kind_of(storage) is Kind.JSON_PROGRAM:
        from .json_file import read_declarations
    else:
        from .protobuf_file import read_declarations
    return read_declarations(bytes(storage.read_all()), storage.name)
