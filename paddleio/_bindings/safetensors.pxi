# A safetensors header into a table.

cdef extern from "safetensors.h" nogil:
    const int PIO_TYPE_COUNT
    ctypedef enum pio_member_kind:
        PIO_MEMBER_TENSOR, PIO_MEMBER_END, PIO_MEMBER_BAD
    ctypedef struct pio_member:
        size_t name, name_end, value, value_end
        bint has_escapes
        pio_record record
    ctypedef char pio_label[8]
    pio_member_kind pio_next_member(const uint8_t *text, size_t size, size_t position, const pio_label *labels,
                                    pio_member *member)


def scan_safetensors(bytes text not None, uint64_t header_size, dict labels not None, RecordTable table not None,
                     list names not None, decode, take_other):
    """Appends each tensor to `table` and `names`. `take_other(name, value)` gets what is not in the usual form.

    `decode` reads a JSON value. Text that is no JSON object is a ValueError.
    """
    cdef bytes padded = b"".join([labels.get(code, "").encode().ljust(8, b"\0") for code in range(PIO_TYPE_COUNT)])
    cdef const char *data = PyBytes_AsString(text)
    cdef pio_member member
    cdef pio_member_kind kind
    member.value_end = 0
    while True:
        kind = pio_next_member(<const uint8_t *>data, len(text), member.value_end,
                               <const pio_label *>PyBytes_AsString(padded), &member)
        if kind == PIO_MEMBER_END:
            return
        if kind == PIO_MEMBER_BAD:
            raise ValueError("no JSON object")
        if member.has_escapes:
            name = decode(text[member.name:member.name_end])
        else:
            name = PyUnicode_DecodeUTF8(data + member.name + 1, member.name_end - member.name - 2, NULL)
        if kind == PIO_MEMBER_TENSOR and name != "__metadata__":
            member.record.header_size = header_size
            table.push(&member.record)
            names.append(name)
        else:
            take_other(name, decode(text[member.value:member.value_end]))
