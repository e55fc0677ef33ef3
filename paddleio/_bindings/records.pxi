# Record headers, one at a time or a whole file into a table.

cdef extern from "record.h" nogil:
    const int PIO_MAX_RANK, PIO_MAX_LOD_LEVELS
    ctypedef enum pio_status:
        PIO_OK
    ctypedef struct pio_fault:
        uint64_t offset, value
    ctypedef struct pio_record:
        uint64_t start, header_size, count
        int64_t dims[9]
        uint32_t lists, text_size
        uint8_t type, rank
    ctypedef struct pio_window:
        const uint8_t *data
        size_t size
        uint64_t start, file_size
    uint64_t pio_count_elements(pio_record *record)
    pio_status pio_parse_header(const uint8_t *data, size_t size, bint selected_rows, pio_record *record,
                                pio_fault *fault)
    size_t pio_scan_records(const pio_window *window, uint64_t *position, pio_record *records, size_t capacity,
                            uint64_t *wanted)

cdef enum:
    SMALLEST_WINDOW = 512
    LARGEST_WINDOW = 262144
    SMALL_RECORD = 8192  # reading through a record this small is cheaper than another system call

MAX_RANK = PIO_MAX_RANK
MAX_LOD_LEVELS = PIO_MAX_LOD_LEVELS
cdef tuple STATUS_NAMES = ("ok", "short", "version", "lod_levels", "lod_size", "row_count", "desc_size", "desc",
                           "no_type", "type", "rank", "dim", "too_large")


class HeaderFault(Exception):
    """args: the name of the status, the offset of the field in the record, and the field's value."""


cdef tuple describe(const pio_record *record):
    cdef int axis
    return record.type, tuple([record.dims[axis] for axis in range(record.rank)]), record.header_size, record.lists


def parse_header(data, bint selected_rows):
    """(type code, dims, size of the header, number of LoD levels or rows) of the record that `data` starts with."""
    cdef Py_buffer view
    cdef pio_record record
    cdef pio_fault fault
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    cdef pio_status status = pio_parse_header(<uint8_t *>view.buf, view.len, selected_rows, &record, &fault)
    PyBuffer_Release(&view)
    if status != PIO_OK:
        raise HeaderFault(STATUS_NAMES[<int>status], fault.offset, fault.value)
    return describe(&record)


cdef struct name_slot:
    uint32_t hashed, place  # counted from 1


cpdef bint has_repeats(list names) except -1:
    """A set would take five times the memory, and its page faults cost more than the search."""
    cdef size_t at, slot, slot_count = 2 * len(names) + 1
    cdef uint32_t hashed
    cdef name_slot *slots = <name_slot *>calloc(slot_count, sizeof(name_slot))
    if slots == NULL:
        raise MemoryError()
    try:
        for at in range(<size_t>len(names)):
            hashed = <uint32_t>PyObject_Hash(names[at])
            slot = hashed % slot_count
            while slots[slot].place:
                if slots[slot].hashed == hashed and names[slots[slot].place - 1] == names[at]:
                    return True
                slot = (slot + 1) % slot_count
            slots[slot] = name_slot(hashed, at + 1)
        return False
    finally:
        free(slots)


cdef class RecordTable:
    """Dense tensors that lie in one file, with no Python object for any of them."""

    cdef pio_record *records
    cdef size_t count, capacity

    def __dealloc__(self):
        free(self.records)

    def __len__(self):
        return self.count

    cdef const pio_record *at(self, size_t row) except NULL:
        if row >= self.count:
            raise IndexError(row)
        return &self.records[row]

    cdef int push(self, const pio_record *record) except -1:
        self.records = <pio_record *>with_room(self.records, &self.capacity, self.count, sizeof(pio_record))
        self.records[self.count] = record[0]
        self.count += 1
        return 0

    def append(self, uint64_t start, uint64_t header_size, int code, tuple shape not None):
        cdef pio_record record
        cdef int axis
        if len(shape) > PIO_MAX_RANK or not pio_width(code):
            raise ValueError("no record has this type and shape")
        record.start, record.header_size, record.type, record.rank = start, header_size, code, len(shape)
        record.lists = record.text_size = 0
        for axis in range(record.rank):
            record.dims[axis] = shape[axis]
        if pio_count_elements(&record):
            raise ValueError("no record has so many elements")
        self.push(&record)

    def scan(self, read, uint64_t position, uint64_t file_size, size_t limit):
        """Append up to `limit` whole records, getting bytes from `read(offset, size)`. Returns where they end."""
        cdef Py_buffer view
        cdef pio_window window
        cdef uint64_t wanted = 1, ahead = SMALLEST_WINDOW
        cdef size_t found, room, total
        limit += self.count
        while wanted and position < file_size and self.count < limit:
            data = read(position, min(max(ahead, wanted + wanted), file_size - position))
            PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
            try:
                window = pio_window(<uint8_t *>view.buf, view.len, position, file_size)
                total = found = room = 0
                while found == room and self.count < limit:
                    self.records = <pio_record *>with_room(self.records, &self.capacity, self.count, sizeof(pio_record))
                    room = min(self.capacity, limit) - self.count
                    found = pio_scan_records(&window, &position, self.records + self.count, room, &wanted)
                    self.count += found
                    total += found
            finally:
                PyBuffer_Release(&view)
            if position - window.start >= total * SMALL_RECORD:
                ahead = SMALLEST_WINDOW
            elif ahead < <uint64_t>LARGEST_WINDOW:
                ahead *= 2
            PyErr_CheckSignals()
        return position

    def header(self, size_t row):
        """Where the record starts, followed by what `parse_header` gives."""
        cdef const pio_record *record = self.at(row)
        return (record.start, *describe(record))

    def text_size(self, size_t row):
        return self.at(row).text_size

    def codes(self):
        cdef size_t row
        return {self.records[row].type for row in range(self.count)}

    def retype(self, int old, int new):
        cdef size_t row
        if pio_width(old) != pio_width(new):
            raise ValueError("the types differ in width")
        for row in range(self.count):
            if self.records[row].type == old:
                self.records[row].type = new

    def extents(self):
        """Two rows of uint64: where each record starts, and the bytes of its values."""
        cdef cnp.ndarray extents = empty((2, self.count), cnp.PyArray_DescrFromType(cnp.NPY_UINT64))
        cdef uint64_t *data = <uint64_t *>cnp.PyArray_DATA(extents)
        cdef size_t row
        for row in range(self.count):
            data[row] = self.records[row].start
            data[self.count + row] = self.records[row].count * pio_width(self.records[row].type)
        return extents

    def rows_with_lod(self):
        cdef size_t row
        return [row for row in range(self.count) if self.records[row].lists]

    def queue(self, Transfer transfer not None, source, uint64_t base, cnp.ndarray rows not None, list names not None,
              dict results not None):
        """New arrays for these rows by name, to be filled by `transfer`. `results` maps a stored code to (code, dtype)."""
        cdef const pio_record *record
        cdef cnp.npy_intp dims[9]
        cdef int axis, code = 0, stored_code = -1
        cdef Py_ssize_t at
        cdef cnp.dtype dtype = None
        cdef dict arrays = {}
        cdef uint64_t small_bytes = 0
        cdef const int64_t *row = <int64_t *>contiguous_data(rows, PIO_INT64, False)
        if len(names) != cnp.PyArray_SIZE(rows):
            raise ValueError("each row needs a name")
        for at in range(len(names)):
            record = self.at(row[at])
            if record.type != stored_code:
                stored_code = record.type
                code, dtype = results[stored_code]
            small_bytes += slab_bytes(record.count * pio_width(code))
        cdef Slabs slabs = Slabs(small_bytes)
        with slabs:
            for at in range(len(names)):
                record = self.at(row[at])
                if record.type != stored_code:
                    stored_code = record.type
                    code, dtype = results[stored_code]
                for axis in range(record.rank):
                    dims[axis] = record.dims[axis]
                slabs.prepare(record.count * pio_width(code))
                arrays[names[at]] = array = new_array(record.rank, dims, dtype, record.count * pio_width(code))
                transfer.add(source, base + record.start + record.header_size, stored_code, array, code,
                             record.text_size)
        return arrays
