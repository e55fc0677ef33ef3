# The steps of a pickle that every tensor repeats. `_formats/pickles/machine.py` takes the others, on the same stack.
# An array, and the tuples and bytes that describe it, become objects only when that module asks for them.

cdef extern from "Python.h":
    void PyObject_GC_Track(void *instance)
    void PyObject_GC_UnTrack(void *instance)
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size)

cdef enum:
    LONGEST_SHORT_STRING = 255
    LONGEST_GLOBAL = 1024
    DEEPEST_NODE = 2  # a state holds a shape. Anything deeper becomes objects, so that nothing here recurses far.

# A value is a handle: a number, or the place of a node or a Python object, times KINDS, plus its kind.
ctypedef int64_t handle
cdef enum:
    NUMBER, OBJECT, TUPLE, ARRAY, BYTES, TEXT, LATIN1, PYTHON2
cdef tuple SPAN_KINDS = ("bytes", "text", "latin1", "python2")  # from BYTES on
cdef enum:
    KIND_BITS = 3
    KINDS = 1 << KIND_BITS
    FALSE_HANDLE = OBJECT
    TRUE_HANDLE = KINDS + OBJECT
    NONE_HANDLE = 2 * KINDS + OBJECT

cdef struct node:
    uint64_t first, size  # of a tuple's items, of a string in the file, or of an array's rows in the table: one, or none yet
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


cdef double big_endian_float(const uint8_t *data) noexcept:
    cdef uint64_t bits = 0
    cdef double value = 0
    cdef int at
    for at in range(8):
        bits = bits << 8 | data[at]
    memcpy(&value, &bits, 8)
    return value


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
    """`value` is an Entry for a tensor, or else what takes the array's place. That of a `row` is made on demand."""

    cdef readonly int64_t row  # in the table, or -1
    cdef readonly object name  # the internal one that Paddle paired it with
    cdef object made, entry_of
    cdef bint is_reached
    cdef bint is_paired  # it stands for a whole Tensor, so a tuple around it is the user's

    def __cinit__(self):
        self.row = -1

    def __init__(self, value):
        self.value = value

    cdef void take_row(self, int64_t row, entry_of) noexcept:
        self.row, self.entry_of = row, entry_of
        PyObject_GC_UnTrack(<void *>self)  # a tensor is in no cycle, and the collector would visit each again and again

    @property
    def value(self):
        if self.made is None and self.row >= 0:
            self.made = self.entry_of(self.row)
        return self.made

    @value.setter
    def value(self, value):
        if self.row >= 0:
            PyObject_GC_Track(<void *>self)
        self.made, self.row = value, -1


def rows_of(list arrays not None):
    cdef cnp.ndarray rows = empty((len(arrays),), cnp.PyArray_DescrFromType(cnp.NPY_INT64))
    cdef Py_ssize_t at
    for at, array in enumerate(arrays):
        (<int64_t *>cnp.PyArray_DATA(rows))[at] = (<NdArray?>array).row
    return rows


@cython.final
cdef class PickleStack:
    """A little-endian array in C order becomes a row of `table`. `builder` gets every other call."""

    cdef readonly dict globals  # the two lines of a GLOBAL opcode, to what they name
    cdef readonly RecordTable table
    cdef public uint64_t at  # in the window. After an error, just past the opcode or its operand.
    cdef public uint64_t skipped  # bytes of payloads and long strings
    cdef handles stack, marks, items, memo  # the memo while its keys count from 0
    cdef node *nodes
    cdef size_t node_count, node_capacity
    cdef list objects
    cdef dict sparse_memo, codes
    cdef bint is_sparse
    cdef object builder, storage, entry_of, persistent
    cdef object reconstruct, from_buffer, make_dtype, make_dict, same_tuple, encode  # the calls that are taken here
    cdef uint64_t file_size

    def __init__(self, storage, builder, RecordTable table not None, entry_of):
        self.objects, self.sparse_memo, self.globals = [False, True, None], {}, {}
        self.storage, self.file_size, self.table, self.entry_of = storage, storage.size, table, entry_of
        self.builder, self.codes, self.persistent = builder, builder.codes, builder.persistent
        self.reconstruct, self.from_buffer, self.make_dtype = builder.USUAL[:3]
        self.make_dict, self.same_tuple, self.encode = builder.USUAL[3:]

    def __dealloc__(self):
        free(self.stack.items)
        free(self.marks.items)
        free(self.items.items)
        free(self.memo.items)
        free(self.nodes)

    def __len__(self):
        return self.stack.count

    @property
    def memo_size(self):
        return self.memo.count + len(self.sparse_memo)

    @property
    def mark_count(self):
        return self.marks.count

    cpdef Py_ssize_t pop_mark(self) except -1:
        if not self.marks.count:
            raise IndexError("there is no mark")
        self.marks.count -= 1
        return self.marks.items[self.marks.count]

    cpdef int push(self, value) except -1:
        return add_handle(&self.stack, self.new_object(value))

    def pop(self):
        return self.object_of(self.take())

    cpdef top(self):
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

    cdef inline int replace_top(self, handle value) except -1:
        self.take()
        return add_handle(&self.stack, value)

    cdef inline handle new_object(self, value) except -1:
        self.objects.append(value)
        return (len(self.objects) - 1) * KINDS + OBJECT

    cdef object_of(self, handle value):
        cdef int kind = value & (KINDS - 1)
        cdef int64_t place = value >> KIND_BITS
        cdef size_t at
        if kind == NUMBER:
            return place
        if kind == OBJECT:
            return self.objects[place]
        cdef node found = self.nodes[place]
        if found.made:
            return self.objects[found.made]
        if kind >= BYTES:
            made = Span(self.storage, found.first, found.size, SPAN_KINDS[kind - BYTES])
        elif kind == ARRAY:
            made = NdArray.__new__(NdArray)
            if found.size:
                (<NdArray>made).take_row(found.first, self.entry_of)
        else:
            made = tuple([self.object_of(self.items.items[found.first + at]) for at in range(found.size)])
        self.nodes[place].made, self.nodes[place].depth = len(self.objects), 0
        self.objects.append(made)
        return made

    cdef node *node_of(self, handle value, int kind) noexcept:
        return &self.nodes[value >> KIND_BITS] if value & (KINDS - 1) == kind else NULL

    cdef inline handle new_node(self, int kind, uint64_t first, uint64_t size, uint32_t depth) except -1:
        if self.node_count == self.node_capacity:
            self.nodes = <node *>with_room(self.nodes, &self.node_capacity, self.node_count, sizeof(node))
        self.nodes[self.node_count] = node(first, size, 0, depth)
        self.node_count += 1
        return (self.node_count - 1) * KINDS + kind

    cdef handle made_node(self, int kind, uint64_t first, uint64_t size, made) except -1:
        cdef handle value = self.new_node(kind, first, size, 0)
        self.nodes[value >> KIND_BITS].made = self.new_object(made) >> KIND_BITS
        return value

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
        return add_handle(&self.stack, self.new_node(TUPLE, self.items.count - size, size, depth + 1))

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

    cdef bint holds(self, int kind, const node *data, uint64_t nbytes) except -1:
        """Whether a string has this many bytes. Of long text that is only known when it is read."""
        if kind != LATIN1:
            return data.size == nbytes
        if data.size <= LONGEST_SHORT_STRING:
            return <uint64_t>len(self.objects[data.made]) == nbytes
        return nbytes <= data.size <= 2 * nbytes

    cdef bint fill(self, handle array, handle type_handle, handle shape, handle values) except -1:
        """Whether these are the parts of a plain tensor. If so, `array` now has a row."""
        cdef node *target = self.node_of(array, ARRAY)
        cdef node *dims = self.node_of(shape, TUPLE)
        cdef int kind = values & (KINDS - 1)
        cdef node *data = self.node_of(values, kind) if kind in (BYTES, LATIN1, PYTHON2) else NULL
        cdef pio_record record
        cdef size_t axis
        cdef handle dim
        dtype = self.object_of(type_handle)
        if type(dtype) is not Dtype or target == NULL or target.made or dims == NULL or data == NULL:
            return False
        code = self.codes.get((<Dtype>dtype).name)
        if code is None or (<Dtype>dtype).big_endian or dims.size > <size_t>PIO_MAX_RANK:
            return False
        record.start, record.header_size, record.lists, record.type, record.rank = data.first, 0, 0, code, dims.size
        for axis in range(dims.size):
            dim = self.items.items[dims.first + axis]
            if dim < 0 or dim & (KINDS - 1) != NUMBER:
                return False
            record.dims[axis] = dim >> KIND_BITS
        if pio_count_elements(&record) or not self.holds(kind, data, record.count * pio_width(record.type)):
            return False
        record.text_size = data.size if kind == LATIN1 else 0
        target.first, target.size = self.table.count, 1
        self.table.push(&record)
        return True

    cdef int reduce(self, handle given) except -1:
        cdef const handle *parts = self.parts_of(given, 4)
        cdef handle array
        function = self.object_of(self.peek())
        if function is self.reconstruct and self.node_of(given, TUPLE) != NULL:
            return self.replace_top(self.new_node(ARRAY, 0, 0, 0))
        if function is self.from_buffer and parts != NULL:
            order, array = self.object_of(parts[3]), self.new_node(ARRAY, 0, 0, 0)
            if type(order) is str and order == "C" and self.fill(array, parts[1], parts[2], parts[0]):
                return self.replace_top(array)
        if function is self.make_dtype and self.parts_of(given, 3) != NULL:
            name = self.object_of(self.parts_of(given, 3)[0])
            if type(name) is str:
                return self.replace_top(self.new_object(Dtype(name)))
        if function is self.make_dict and given & (KINDS - 1) == TUPLE and not self.node_of(given, TUPLE).size:
            return self.replace_top(self.new_object({}))
        if function is self.same_tuple and (parts := self.parts_of(given, 1)) != NULL:
            if self.node_of(parts[0], TUPLE) != NULL:
                return self.replace_top(self.unpaired(parts[0]))
        if function is self.encode and (parts := self.parts_of(given, 2)) != NULL:
            if self.node_of(parts[0], TEXT) != NULL and self.is_latin1(parts[1]):
                return self.replace_top(self.encoded(self.node_of(parts[0], TEXT)[0]))
        return self.replace_top(self.new_object(self.builder.call(function, self.object_of(given))))

    cdef handle unpaired(self, handle items) except -1:
        """Paddle pickles a Tensor as `tuple((name, array))`. If that is what these are, the array takes the name."""
        cdef const handle *parts = self.parts_of(items, 2)
        if parts == NULL or self.node_of(parts[1], ARRAY) == NULL or ascii_length(name := self.object_of(parts[0])) < 0:
            return items
        cdef NdArray array = self.object_of(parts[1])
        if array.row < 0:
            return items
        array.name, array.is_paired = name, True
        return parts[1]

    cdef inline bint is_latin1(self, handle codec) except -1:
        return type(name := self.object_of(codec)) is str and name == "latin1"

    cdef handle encoded(self, node text) except -1:
        if text.size > LONGEST_SHORT_STRING:
            return self.new_node(LATIN1, text.first, text.size, 0)
        return self.made_node(LATIN1, text.first, text.size, (<str>self.objects[text.made]).encode("latin1"))

    cdef int build(self, handle state) except -1:
        cdef const handle *parts = self.parts_of(state, 5)
        if parts != NULL and parts[3] == FALSE_HANDLE and self.fill(self.peek(), parts[2], parts[1], parts[4]):
            return 0
        target = self.top()
        if type(target) is Dtype:
            parts = self.parts_of(state, 8)
            order = self.object_of(parts[1]) if parts != NULL else PyObject_GetItem(self.object_of(state), 1)
            (<Dtype>target).big_endian = order == ">"
        else:
            self.builder.build(target, self.object_of(state))
        return 0

    cdef int set_items(self, size_t first) except -1:
        cdef size_t at = first
        container = self.object_of(self.stack.items[first - 1]) if 0 < first <= self.stack.count else None
        while type(container) is dict and at + 1 < self.stack.count:
            key = self.object_of(self.stack.items[at])
            if type(key) is not str and self.stack.items[at] & (KINDS - 1) != NUMBER:
                break
            (<dict>container)[key] = self.object_of(self.stack.items[at + 1])
            at += 2
        others = self.pop_from(at) if at < self.stack.count else []
        self.stack.count = min(first, self.stack.count)
        if others or type(container) is not dict:
            self.builder.set_items(self.top(), others)
        return 0

    cdef bint push_text(self, int kind, const uint8_t *window, size_t size, uint64_t base, uint64_t length) except -1:
        """A short string is an object at once. Unless `kind` is OBJECT it may be an array's, so it has a node."""
        if length > LONGEST_SHORT_STRING:
            return self.push_span(kind, base + self.at, length)
        if length > size - self.at:
            return False
        cdef const char *errors = "surrogatepass"
        if kind == PYTHON2:
            errors = "surrogateescape"
        self.at += length
        text = PyUnicode_DecodeUTF8(<const char *>window + self.at - length, length, errors)
        if kind == OBJECT:
            self.push(text)
        else:
            add_handle(&self.stack, self.made_node(kind, base + self.at - length, length, text))
        return True

    cdef bint push_span(self, int kind, uint64_t offset, uint64_t length) except -1:
        if length > self.file_size - offset:
            return False
        add_handle(&self.stack, self.new_node(kind, offset, length, 0))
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
        elif opcode == c'G':  # BINFLOAT
            self.push(big_endian_float(window + self.at - 8))
        elif opcode == c'N':  # NONE
            add_handle(&self.stack, NONE_HANDLE)
        elif opcode == c')':  # EMPTY_TUPLE
            self.make_tuple(self.stack.count)
        elif opcode in (0x85, 0x86, 0x87):  # TUPLE1 to TUPLE3
            self.make_tuple(<Py_ssize_t>self.stack.count - (opcode - 0x84))
        elif opcode == c'(':  # MARK
            add_handle(&self.marks, self.stack.count)
        elif opcode == c't':  # TUPLE
            self.make_tuple(self.pop_mark())
        elif opcode == c'u':  # SETITEMS
            self.set_items(self.pop_mark())
        elif opcode == c's':  # SETITEM
            self.set_items(self.stack.count - 2 if self.stack.count > 2 else 0)
        elif opcode == c'}':  # EMPTY_DICT
            self.push({})
        elif opcode == c'R':  # REDUCE
            self.reduce(self.take())
        elif opcode == c'b':  # BUILD
            self.build(self.take())
        elif opcode == c'Q':  # BINPERSID
            if self.persistent is None:
                return False
            self.push(self.persistent(self.object_of(self.take())))
        elif opcode == 0x95:  # FRAME
            return operand <= self.file_size - (base + self.at)
        elif opcode in (0x8c, c'X'):  # SHORT_BINUNICODE, BINUNICODE
            return self.push_text(OBJECT if opcode == 0x8c else TEXT, window, size, base, operand)
        elif opcode in (c'U', c'T'):  # SHORT_BINSTRING, BINSTRING
            return self.push_text(PYTHON2, window, size, base, operand)
        elif opcode in (c'C', c'B', 0x8e, 0x96):  # SHORT_BINBYTES, BINBYTES, BINBYTES8, BYTEARRAY8
            return self.push_span(BYTES, base + self.at, operand)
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
