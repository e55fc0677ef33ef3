# Descriptors and mappings that last as long as anything refers to them.

cdef extern from "system.h" nogil:
    const int PIO_END_OF_FILE
    int pio_read_at(int descriptor, uint64_t offset, uint8_t *target, size_t size)
    void *pio_map(int descriptor, size_t size, bint writable)
    void pio_unmap(void *address, size_t size)
    ctypedef struct pio_range:
        uint8_t *start
        size_t size
    ctypedef struct pio_mapper:
        pio_range *ranges
        size_t count
    void pio_start_mapper(pio_mapper *mapper)
    void pio_stop_mapper(pio_mapper *mapper)

cdef object close_descriptor = os.close


cdef object read_error(int error):
    return EOFError() if error == PIO_END_OF_FILE else OSError(error, os.strerror(error))


cdef class Descriptor:
    """Owns a file descriptor. Only the last reference closes it, so no thread can close it under another's read."""

    cdef readonly int number
    cdef object close  # kept here, since module globals are gone when the interpreter ends

    def __cinit__(self, int number):
        self.number = number
        self.close = close_descriptor

    def __dealloc__(self):
        if self.close is not None:
            self.close(self.number)

    def read(self, uint64_t offset, Py_ssize_t size):
        cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
        cdef uint8_t *target = <uint8_t *>PyBytes_AsString(data)
        cdef int error
        with nogil:
            error = pio_read_at(self.number, offset, target, size)
        if error:
            raise read_error(error)
        return data


@cython.final
cdef class Mapper:
    cdef pio_mapper mapper

    def __dealloc__(self):
        free(self.mapper.ranges)


def map_ahead(list maps not None, list arrays not None):
    """Spare these arrays on new `maps` their page faults, in the background, until one of the maps goes."""
    cdef Mapper shared = Mapper()
    cdef cnp.ndarray array
    cdef Py_ssize_t at
    shared.mapper.ranges, shared.mapper.count = <pio_range *>calloc(len(arrays), sizeof(pio_range)), len(arrays)
    if shared.mapper.ranges == NULL or not maps:
        return
    for at, array in enumerate(arrays):
        shared.mapper.ranges[at] = pio_range(<uint8_t *>cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))
    for each in maps:
        (<FileMap?>each).ahead = shared
    pio_start_mapper(&shared.mapper)


@cython.no_gc
cdef class FileMap:
    """Read-only or copied on writing. Unlike `mmap.mmap` it holds no descriptor: a model can have thousands of files."""

    cdef void *address
    cdef size_t size
    cdef bint writable
    cdef Mapper ahead

    def __cinit__(self, Descriptor file not None, size_t size, bint writable=False):
        self.address = pio_map(file.number, size, writable)
        self.size, self.writable = size, writable
        if self.address == NULL:
            raise OSError("the file cannot be mapped")

    def __dealloc__(self):
        if self.ahead is not None:
            with cython.critical_section(self.ahead):
                pio_stop_mapper(&self.ahead.mapper)
        if self.address != NULL:
            pio_unmap(self.address, self.size)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.address, self.size, not self.writable, flags)
