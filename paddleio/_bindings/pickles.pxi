# The steps of a pickle that every tensor repeats. `_formats/pickles/machine.py` takes the others, on the same stack.
# The tuples and bytes that describe an array become objects only if something else than a plain tensor is made of them.

cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size)
    void PyObject_GC_Track(void *value)
    void PyObject_GC_UnTrack(void *value)

cdef enum:
    LONGEST_SHORT_STRING = 255
    LONGEST_GLOBAL = 1024
    DEEPEST_NODE = 2  # a state holds a shape. Anything deeper becomes objects, so that nothing here recurses far.

# A value is a handle: a number, or the place of a node or a Python object, times KINDS, plus its kind.
ctypedef int64_t handle
cdef enum:
    NUMBER, OBJECT, TUPLE, BYTES, KINDS
cdef enum:
    FALSE_HANDLE = OBJECT
    TRUE_HANDLE = KINDS + OBJECT
    NONE_HANDLE = 2 * KINDS + OBJECT

cdef struct node:
    uint64_t first, size  # of a tuple's items, or of bytes in the file
    uint32_t made  # the place of its object, or 0 if nobody has asked for that
    uint32_t depth

cdef struct handles:
    handle *items
    size_t count, capacity


cdef inline int add_handle(handles *array, handle value) except -1:
    if array.count == array.capacity:
        array.items = <handle *>with_room(array.items, &array.capacity, array.count, sizeof(handle))
    array.items[array.count] = value
    array.count += 1
    return 0


cdef dict OPCODES_BY_OPERAND_SIZE = {1: b"\x80\x82\x8a\x8cCKUhq", 2: b"\x83M", 4: b"\x84\x8bBJTXjr",
                                     8: b"\x8d\x8e\x95\x96G"}
OPERAND_SIZES = bytes([sum([size for size, opcodes in OPCODES_BY_OPERAND_SIZE.items() if opcode in opcodes])
                       for opcode in range(256)])
cdef uint8_t[256] operand_sizes
memcpy(operand_sizes, PyBytes_AsString(OPERAND_SIZES), 256)


@cython.final
@cython.no_gc
cdef class Span:
    """A string that is still in the file. `kind` "latin1" is bytes stored as text, and "python2" may be either."""

    cdef readonly object storage
    cdef readonly uint64_t offset, size
    cdef readonly str kind
    cdef public object value  # once it has been read

    def __init__(self, storage, offset, size, kind):
        self.storage, self.offset, self.size, self.kind = storage, offset, size, kind


@cython.final
@cython.no_gc
cdef class Dtype:
    cdef readonly object name  # such as "f4" or "U12", or a type of ml_dtypes
    cdef readonly bint big_endian

    def __init__(self, name):
        self.name = name


@cython.final
cdef class NdArray:
    """`value` is an Entry for a tensor, or else what takes the array's place. A plain tensor is a row until then."""

    cdef object made, entry_of
    cdef size_t row

    def __init__(self, value):
        self.made = value

    @property
    def value(self):
        if self.made is None and self.entry_of is not None:
            self.made = self.entry_of(self.row)
        return self.made

    @value.setter
    def value(self, value):
        if self.entry_of is not None:
            PyObject_GC_Track(<void *>self)
        self.made, self.entry_of = value, None


cdef Py_ssize_t ascii_length(text) noexcept:
    """-1 for anything but an ASCII string."""
    cdef Py_ssize_t size
    if type(text) is not str:
        return -1
    if PyUnicode_AsUTF8AndSize(text, &size) == NULL:  # it has surrogates
        PyErr_Clear()
        return -1
    return size if size == len(<str>text) else -1


def plain_tensors(dict items not None, Py_ssize_t longest_key):
    """The ASCII keys whose values are rows of the table, their total length, those rows, and the other items."""
    cdef list names = [], rows = []
    cdef dict others = {}
    cdef Py_ssize_t length, total = 0
    for key, value in items.items():
        length = ascii_length(key)
        if type(value) is NdArray and (<NdArray>value).entry_of is not None and 0 <= length <= longest_key:
            names.append(key)
            rows.append((<NdArray>value).row)
            total += length
        else:
            others[key] = value
    return names, total, rows, others


def length_of_names(dict items not None, Py_ssize_t longest_key):
    """The total length of the keys, or None unless keys and values are all ASCII strings, and no value is empty."""
    cdef Py_ssize_t length, total = 0
    for key, value in items.items():
        length = ascii_length(key)
        if not 0 <= length <= longest_key or ascii_length(value) < 1:
            return None
        total += length
    return total


@cython.final
cdef class PickleStack:
    """A little-endian array in C order becomes a row of `table`. `builder` gets every other call."""

    cdef readonly list marks
    cdef readonly dict globals  # the two lines of a GLOBAL opcode, to what they name
    cdef readonly RecordTable table
    cdef public uint64_t at  # in the window. After an error, just past the opcode or its operand.
    cdef public uint64_t skipped  # bytes of payloads and long strings
    cdef handles stack, items, memo  # the memo while its keys count from 0
    cdef node *nodes
    cdef size_t node_count, node_capacity
    cdef list objects
    cdef dict sparse_memo, codes
    cdef bint is_sparse
    cdef object builder, storage, entry_of, reconstruct, from_buffer, make_dtype
    cdef uint64_t file_size

    def __init__(self, storage, builder, RecordTable table not None, entry_of):
        self.objects, self.marks, self.sparse_memo, self.globals = [False, True, None], [], {}, {}
        self.storage, self.file_size, self.table, self.entry_of = storage, storage.size, table, entry_of
        self.builder, self.codes = builder, builder.codes
        self.reconstruct, self.from_buffer, self.make_dtype = builder.RECONSTRUCT, builder.FROM_BUFFER, builder.DTYPE

    def __dealloc__(self):
        free(self.stack.items)
        free(self.items.items)
        free(self.memo.items)
        free(self.nodes)

    def __len__(self):
        return self.stack.count

    @property
    def memo_size(self):
        return self.memo.count + len(self.sparse_memo)

    cpdef int push(self, value) except -1:
        self.objects.append(value)
        return add_handle(&self.stack, (len(self.objects) - 1) * KINDS + OBJECT)

    def pop(self):
        return self.object_of(self.take())

    def top(self):
        return self.object_of(self.peek())

    def duplicate(self):
        add_handle(&self.stack, self.peek())

    def pop_from(self, size_t first):
        cdef size_t at
        values = [self.object_of(self.stack.items[at]) for at in range(first, self.stack.count)]
        self.stack.count = min(first, self.stack.count)
        return values

    cdef inline handle peek(self) except? -1:
        if not self.stack.count:
            raise IndexError("the stack is empty")
        return self.stack.items[self.stack.count - 1]

    cdef handle take(self) except? -1:
        cdef handle value = self.peek()
        self.stack.count -= 1
        return value

    cdef object_of(self, handle value):
        cdef int kind = value & (KINDS - 1)
        cdef int64_t place = value >> 2
        cdef size_t at
        if kind == NUMBER:
            return place
        if kind == OBJECT:
            return self.objects[place]
        cdef node found = self.nodes[place]
        if found.made:
            return self.objects[found.made]
        if kind == BYTES:
            made = Span(self.storage, found.first, found.size, "bytes")
        else:
            made = tuple([self.object_of(self.items.items[found.first + at]) for at in range(found.size)])
        self.nodes[place].made, self.nodes[place].depth = len(self.objects), 0
        self.objects.append(made)
        return made

    cdef node *node_of(self, handle value, int kind) noexcept:
        return &self.nodes[value >> 2] if value & (KINDS - 1) == kind else NULL

    cdef inline int push_node(self, int kind, uint64_t first, uint64_t size, uint32_t depth) except -1:
        if self.node_count == self.node_capacity:
            self.nodes = <node *>with_room(self.nodes, &self.node_capacity, self.node_count, sizeof(node))
        self.nodes[self.node_count] = node(first, size, 0, depth)
        self.node_count += 1
        return add_handle(&self.stack, (self.node_count - 1) * KINDS + kind)

    cdef int make_tuple(self, Py_ssize_t start) except -1:
        cdef size_t at, first = min(<size_t>max(start, 0), self.stack.count), size = self.stack.count - first
        cdef uint32_t depth = 0
        cdef node *inner
        for at in range(first, self.stack.count):
            inner = self.node_of(self.stack.items[at], TUPLE)
            if inner != NULL:
                if inner.depth == DEEPEST_NODE:
                    self.object_of(self.stack.items[at])
                depth = max(depth, inner.depth)
            add_handle(&self.items, self.stack.items[at])
        self.stack.count = first
        return self.push_node(TUPLE, self.items.count - size, size, depth + 1)

    cdef inline int remember(self, uint64_t key) except -1:
        if key < self.memo.count:
            self.memo.items[key] = self.peek()
        elif key == self.memo.count and not self.is_sparse:
            add_handle(&self.memo, self.peek())
        else:
            self.sparse_memo[key], self.is_sparse = self.peek(), True
        return 0

    cdef const handle *parts_of(self, handle value, size_t count) noexcept:
        cdef node *found = self.node_of(value, TUPLE)
        return self.items.items + found.first if found != NULL and found.size == count else NULL

    cdef bint fill(self, NdArray array, handle type_handle, handle shape, handle values) except -1:
        """Whether these are the parts of a plain tensor. If so, `array` is now its row."""
        cdef node *dims = self.node_of(shape, TUPLE)
        cdef node *data = self.node_of(values, BYTES)
        cdef pio_record record
        cdef size_t axis
        cdef handle dim
        dtype = self.object_of(type_handle)
        if type(dtype) is not Dtype or dims == NULL or data == NULL or dims.size > <size_t>PIO_MAX_RANK:
            return False
        code = self.codes.get((<Dtype>dtype).name)
        if code is None or (<Dtype>dtype).big_endian:
            return False
        record.start, record.header_size, record.lists, record.type, record.rank = data.first, 0, 0, code, dims.size
        for axis in range(dims.size):
            dim = self.items.items[dims.first + axis]
            if dim < 0 or dim & (KINDS - 1) != NUMBER:
                return False
            record.dims[axis] = dim >> 2
        if pio_count_elements(&record) or record.count * pio_width(record.type) != data.size:
            return False
        array.made, array.entry_of, array.row = None, self.entry_of, self.table.count
        PyObject_GC_UnTrack(<void *>array)  # a row is in no cycle, and collecting would cost a tenth of the time
        self.table.push(&record)
        return True

    cdef call(self, function, handle given):
        cdef const handle *parts = self.parts_of(given, 4)
        if function is self.reconstruct and self.node_of(given, TUPLE) != NULL:
            return NdArray.__new__(NdArray)
        if function is self.from_buffer and parts != NULL:
            order, array = self.object_of(parts[3]), NdArray.__new__(NdArray)
            if type(order) is str and order == "C" and self.fill(array, parts[1], parts[2], parts[0]):
                return array
        if function is self.make_dtype and self.parts_of(given, 3) != NULL:
            name = self.object_of(self.parts_of(given, 3)[0])
            if type(name) is str:
                return Dtype(name)
        return self.builder.call(function, self.object_of(given))

    cdef int build(self, target, handle state) except -1:
        cdef const handle *parts = self.parts_of(state, 5)
        if type(target) is NdArray and parts != NULL and parts[3] == FALSE_HANDLE:
            if self.fill(target, parts[2], parts[1], parts[4]):
                return 0
        if type(target) is Dtype:
            parts = self.parts_of(state, 8)
            order = self.object_of(parts[1]) if parts != NULL else PyObject_GetItem(self.object_of(state), 1)
            (<Dtype>target).big_endian = order == ">"
        else:
            self.builder.build(target, self.object_of(state))
        return 0

    cdef int set_items(self, size_t first) except -1:
        cdef size_t at = first
        target = self.object_of(self.stack.items[first - 1]) if 0 < first <= self.stack.count else None
        while type(target) is dict and at + 1 < self.stack.count:
            key = self.object_of(self.stack.items[at])
            if type(key) is not str:
                break
            (<dict>target)[key] = self.object_of(self.stack.items[at + 1])
            at += 2
        others = self.pop_from(at)
        self.stack.count = min(first, self.stack.count)
        self.builder.set_items(self.top(), others)
        return 0

    cdef bint push_text(self, const uint8_t *window, size_t size, uint64_t length, const char *errors) except -1:
        if length > LONGEST_SHORT_STRING or length > size - self.at:
            return False
        self.at += length
        self.push(PyUnicode_DecodeUTF8(<const char *>window + self.at - length, length, errors))
        return True

    cdef bint push_bytes(self, uint64_t offset, uint64_t length) except -1:
        if length > self.file_size - offset:
            return False
        self.push_node(BYTES, offset, length, 0)
        self.at += length
        self.skipped += length if length > LONGEST_SHORT_STRING else 0
        return True

    cdef bint push_global(self, const uint8_t *window, size_t size) except -1:
        cdef size_t end = self.at, lines = 0
        while lines < 2 and end < min(size, self.at + LONGEST_GLOBAL):
            lines += window[end] == c"\n"
            end += 1
        named = self.globals.get(PyBytes_FromStringAndSize(<const char *>window + self.at, end - self.at))
        if named is None:
            return False
        self.push(named)
        self.at = end
        return True

    cdef inline bint step(self, int opcode, uint64_t operand, const uint8_t *window, size_t size, uint64_t base) except -1:
        cdef handle given
        if opcode == 0x94:  # MEMOIZE
            self.remember(self.memo.count + (len(self.sparse_memo) if self.is_sparse else 0))
        elif opcode in (c'q', c'r'):  # BINPUT, LONG_BINPUT
            self.remember(operand)
        elif opcode in (c'h', c'j'):  # BINGET, LONG_BINGET
            given = self.memo.items[operand] if operand < self.memo.count else <handle>self.sparse_memo[operand]
            add_handle(&self.stack, given)
        elif opcode in (c'K', c'M'):  # BININT1, BININT2
            add_handle(&self.stack, operand * KINDS + NUMBER)
        elif opcode == c'J':  # BININT
            add_handle(&self.stack, <handle><int32_t>operand * KINDS + NUMBER)
        elif opcode in (0x88, 0x89):  # NEWTRUE, NEWFALSE
            add_handle(&self.stack, TRUE_HANDLE if opcode == 0x88 else FALSE_HANDLE)
        elif opcode == c'N':  # NONE
            add_handle(&self.stack, NONE_HANDLE)
        elif opcode == c')':  # EMPTY_TUPLE
            self.make_tuple(self.stack.count)
        elif opcode in (0x85, 0x86, 0x87):  # TUPLE1 to TUPLE3
            self.make_tuple(<Py_ssize_t>self.stack.count - (opcode - 0x84))
        elif opcode == c'(':  # MARK
            self.marks.append(self.stack.count)
        elif opcode == c't':  # TUPLE
            self.make_tuple(self.marks.pop())
        elif opcode == c'u':  # SETITEMS
            self.set_items(self.marks.pop())
        elif opcode == c'R':  # REDUCE
            given = self.take()
            made = self.call(self.object_of(self.peek()), given)
            self.take()
            self.push(made)
        elif opcode == c'b':  # BUILD
            given = self.take()
            self.build(self.object_of(self.peek()), given)
        elif opcode in (0x8c, c'X'):  # SHORT_BINUNICODE, BINUNICODE
            return self.push_text(window, size, operand, "surrogatepass")
        elif opcode == c'U':  # SHORT_BINSTRING
            return self.push_text(window, size, operand, "surrogateescape")
        elif opcode in (c'C', c'B', 0x8e, 0x96):  # SHORT_BINBYTES, BINBYTES, BINBYTES8, BYTEARRAY8
            return self.push_bytes(base + self.at, operand)
        else:
            return opcode == c'c' and self.push_global(window, size)  # GLOBAL
        return True

    def run(self, bytes window not None, uint64_t base):
        """Goes on from `at`, and stops before a step that is not its own or not all in the window."""
        cdef const uint8_t *data = <const uint8_t *>PyBytes_AsString(window)
        cdef size_t size = len(window), start, width, at
        cdef uint64_t operand
        while self.at < size:
            start, width, operand = self.at, operand_sizes[data[self.at]], 0
            if start + width >= size:
                break
            for at in range(width):
                operand |= <uint64_t>data[start + 1 + at] << 8 * at
            self.at += 1 + width
            if not self.step(data[start], operand, data, size, base):
                self.at = start
                break
