# Protobuf's wire format, by tables. Google's library takes as long to import as a small model does to convert.

from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.string cimport memmove

from types import SimpleNamespace

cdef enum:
    _AS_VARINT = 0
    _AS_FIXED64 = 1
    _AS_LENGTH = 2
    _AS_FIXED32 = 5
    _FIELD_NUMBERS = 32  # those of known fields lie below this
    _MOST_NESTING = 400

cdef enum:
    _OF_INT32, _OF_INT64, _OF_BOOL, _OF_FLOAT, _OF_DOUBLE, _OF_BYTES, _OF_STRING, _OF_TEXT, _OF_MESSAGE

# The kind, the wire type and the default. A string has to be UTF-8, and text may be any bytes.
cdef dict _FIELD_TYPES = {
    "int32": (_OF_INT32, _AS_VARINT, 0),
    "int64": (_OF_INT64, _AS_VARINT, 0),
    "bool": (_OF_BOOL, _AS_VARINT, False),
    "float": (_OF_FLOAT, _AS_FIXED32, 0.0),
    "double": (_OF_DOUBLE, _AS_FIXED64, 0.0),
    "bytes": (_OF_BYTES, _AS_LENGTH, b""),
    "string": (_OF_STRING, _AS_LENGTH, ""),
    "text": (_OF_TEXT, _AS_LENGTH, ""),
}


cdef struct _Span:
    const uint8_t *at
    const uint8_t *end


cdef int _damaged() except -1:
    raise ValueError("not a whole protobuf message")


cdef int _take_number(_Span *span, int wire, uint64_t *number) except -1:
    cdef int count = 10 if wire == _AS_VARINT else 8 if wire == _AS_FIXED64 else 4, index
    cdef uint64_t byte
    number[0] = 0
    for index in range(min(count, span.end - span.at)):
        byte = span.at[index]
        number[0] |= (byte & 0x7F) << 7 * index if wire == _AS_VARINT else byte << 8 * index
        if byte < 0x80 if wire == _AS_VARINT else index == count - 1:
            span.at += index + 1
            return 0
    return _damaged()


cdef struct _Output:
    uint8_t *data
    size_t used, capacity


cdef uint8_t *_extended(_Output *out, size_t count) except NULL:
    """Where `count` more bytes go."""
    while out.data == NULL or out.capacity - out.used < count:
        out.data = <uint8_t *>with_room(out.data, &out.capacity, out.capacity, 1)
    out.used += count
    return out.data + out.used - count


cdef int _put_number(_Output *out, int wire, uint64_t number) except -1:
    cdef int index
    if wire != _AS_VARINT:
        for index in range(8 if wire == _AS_FIXED64 else 4):
            _extended(out, 1)[0] = <uint8_t>(number >> 8 * index)
        return 0
    while number > 0x7F:
        _extended(out, 1)[0] = <uint8_t>(number | 0x80)
        number >>= 7
    _extended(out, 1)[0] = <uint8_t>number
    return 0


cdef int _put_bytes(_Output *out, bytes data) except -1:
    memcpy(_extended(out, len(data)), PyBytes_AsString(data), len(data))
    return 0


cdef int _put_length_at(_Output *out, size_t start) except -1:
    """That of all from `start` on, which moves up."""
    cdef uint8_t[10] length
    cdef size_t end = out.used
    _put_number(out, _AS_VARINT, end - start)
    memcpy(length, out.data + end, out.used - end)
    memmove(out.data + start + out.used - end, out.data + start, end - start)
    memcpy(out.data + start, length, out.used - end)
    return 0


@cython.final
@cython.internal
cdef class _Field:
    cdef str name
    cdef int number, kind, wire
    cdef bint repeated, deferred
    cdef MessageType inner

    cdef int store(self, dict fields, value) except -1:
        if not self.repeated:
            fields[self.name] = value
        elif (values := fields.get(self.name)) is None:
            fields[self.name] = [value]
        else:
            (<list>values).append(value)
        return 0

    cdef object from_number(self, uint64_t number):
        cdef uint32_t low = <uint32_t>number
        cdef float single
        cdef double wide
        if self.kind == _OF_FLOAT:
            memcpy(&single, &low, 4)
            return single
        if self.kind == _OF_DOUBLE:
            memcpy(&wide, &number, 8)
            return wide
        if self.kind == _OF_BOOL:
            return number != 0
        return <int64_t><int32_t>low if self.kind == _OF_INT32 else <int64_t>number

    cdef int take(self, _Span body, dict fields, int depth) except -1:
        """What came with a length. Without `fields` it is only checked."""
        cdef uint64_t number
        cdef const char *start = <const char *>body.at
        cdef Py_ssize_t size = body.end - body.at
        if self.wire != _AS_LENGTH:  # packed
            while body.at < body.end:
                _take_number(&body, self.wire, &number)
                if fields is not None:
                    self.store(fields, self.from_number(number))
            return 0
        if self.kind == _OF_MESSAGE and (fields is None or self.deferred):
            self.inner.read(body, None, depth + 1)
        if fields is None:
            return 0
        if self.kind == _OF_BYTES or self.deferred:
            return self.store(fields, PyBytes_FromStringAndSize(start, size))
        if self.kind == _OF_STRING:
            return self.store(fields, PyUnicode_DecodeUTF8(start, size, NULL))
        if self.kind == _OF_TEXT:
            return self.store(fields, PyUnicode_DecodeUTF8(start, size, "surrogateescape"))
        message = None if self.repeated else fields.get(self.name)  # a second occurrence adds to the first
        if message is None:
            self.store(fields, message := self.inner.record())
        return self.inner.read(body, message.__dict__, depth + 1)

    cdef int put(self, _Output *out, value) except -1:
        cdef size_t start
        cdef uint64_t number
        cdef uint32_t low
        cdef float single
        cdef double wide
        _put_number(out, _AS_VARINT, self.number << 3 | self.wire)
        if self.wire == _AS_LENGTH:
            start = out.used
            if self.kind == _OF_STRING:
                _put_bytes(out, PyUnicode_AsEncodedString(value, "utf-8", NULL))
            elif self.kind == _OF_TEXT:
                _put_bytes(out, PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape"))
            elif self.kind == _OF_BYTES or type(value) is bytes:
                _put_bytes(out, value)
            else:
                self.inner.write(out, value)
            return _put_length_at(out, start)
        if self.kind == _OF_FLOAT:
            single = <float>float(value)
            memcpy(&low, &single, 4)
            number = low
        elif self.kind == _OF_DOUBLE:
            wide = float(value)
            memcpy(&number, &wide, 8)
        elif self.kind == _OF_BOOL:
            number = bool(value)
        else:
            number = <uint64_t><int64_t>int(value)
            if self.kind == _OF_INT32 and <int64_t>number != <int32_t>number:
                raise OverflowError(f"{value} does not fit 32 bits")
        return _put_number(out, self.wire, number)


@cython.final
cdef class MessageType:
    cdef object record
    cdef list by_number, fields
    cdef uint32_t required

    cdef int read(self, _Span span, dict fields, int depth) except -1:
        cdef uint64_t tag, number
        cdef uint32_t seen = 0
        cdef int wire
        cdef const uint8_t *start
        cdef _Field known
        cdef bytearray unknown = None
        while span.at < span.end:
            start = span.at
            _take_number(&span, _AS_VARINT, &tag)
            wire = tag & 7
            if tag >> 3 == 0 or tag >> 32 or wire not in (_AS_VARINT, _AS_FIXED64, _AS_LENGTH, _AS_FIXED32):
                return _damaged()
            _take_number(&span, _AS_VARINT if wire == _AS_LENGTH else wire, &number)
            if wire == _AS_LENGTH:
                if number > <uint64_t>(span.end - span.at) or depth > _MOST_NESTING:
                    return _damaged()
                span.at += number
            known = self.by_number[tag >> 3] if tag >> 3 < _FIELD_NUMBERS else None
            if known is not None and (wire == known.wire or (wire == _AS_LENGTH and known.repeated)):
                seen |= 1U << known.number
                if wire == _AS_LENGTH:
                    known.take(_Span(span.at - number, span.at), fields, depth)
                elif fields is not None:
                    known.store(fields, known.from_number(number))
            elif fields is not None:
                if unknown is None:
                    unknown = fields.setdefault("unknown", bytearray())
                unknown += PyBytes_FromStringAndSize(<const char *>start, span.at - start)
        return _damaged() if self.required & ~seen else 0

    cdef int write(self, _Output *out, message) except -1:
        cdef dict fields = message if type(message) is dict else message.__dict__
        cdef _Field each
        for each in self.fields:
            if (value := fields.get(each.name)) is None:
                continue
            if each.repeated:
                for item in value:
                    each.put(out, item)
            else:
                each.put(out, value)
        if unknown := fields.get("unknown"):
            _put_bytes(out, bytes(unknown))
        return 0

    def decode(self, bytes data not None):
        cdef const uint8_t *start = <const uint8_t *>PyBytes_AsString(data)
        message = self.record()
        self.read(_Span(start, start + len(data)), message.__dict__, 0)
        return message

    def encode(self, message):
        cdef _Output out = _Output(NULL, 0, 0)
        try:
            self.write(&out, message)
            return PyBytes_FromStringAndSize(<char *>out.data, out.used)
        finally:
            free(out.data)


def message_types(dict tables):
    cdef dict types = {name: MessageType() for name in tables}
    cdef MessageType message
    cdef _Field each
    for name, message in types.items():
        message.record = type(name, (SimpleNamespace,), {"__slots__": ()})
        message.by_number, message.fields = [None] * _FIELD_NUMBERS, []
    for name, message in types.items():
        for row in tables[name].split(","):
            each = _Field()
            number, each.name, marked = row.split()
            if not 0 < int(number) < _FIELD_NUMBERS:
                raise ValueError(f"a field's number must lie below {_FIELD_NUMBERS}")
            each.number, each.repeated, each.deferred = int(number), "*" in marked, "@" in marked
            each.inner = types.get(marked.rstrip("!*@"))
            if each.inner is None:
                each.kind, each.wire, default = _FIELD_TYPES[marked.rstrip("!*")]
            else:
                each.kind, each.wire, default = _OF_MESSAGE, _AS_LENGTH, each.inner.record()
            setattr(message.record, each.name, () if each.repeated else default)
            message.required |= (1U if "!" in marked else 0U) << each.number
            message.by_number[each.number] = each
            message.fields.append(each)
    return types
