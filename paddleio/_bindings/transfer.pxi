# Queueing copies and conversions, and running them without the GIL.

cdef extern from "parallel.h":
    const int PIO_MAX_THREADS

cdef extern from "transfer.h" nogil:
    const size_t PIO_SCRATCH_BYTES
    const int PIO_BAD_TEXT, PIO_UINT8, PIO_INT64, PIO_COMPLEX64, PIO_COMPLEX128
    ctypedef struct pio_layout:
        int rank
        int64_t dims[64]
        int64_t strides[64]
        size_t width, swap_width
    ctypedef struct pio_job:
        int descriptor
        const uint8_t *memory
        const pio_layout *layout
        uint64_t offset
        uint8_t *target
        uint64_t count
        int source_type, target_type
        uint32_t text_size
    ctypedef struct pio_failure:
        int error
        size_t job
    ctypedef struct pio_transfer:
        pio_job *jobs
        size_t job_count
        uint8_t *scratch
        pio_failure *failures
        uint8_t *overflowed
    void pio_simplify_layout(pio_layout *layout)
    uint64_t pio_plan_transfer(pio_transfer *transfer)
    void pio_run_transfer(pio_transfer *transfer, uint64_t first_task, uint64_t end_task, int threads)

cdef extern from "text.h" nogil:
    const size_t PIO_NOT_TEXT
    size_t pio_decode_text(const uint8_t *text, size_t size, uint8_t *target, size_t room)

cdef enum:
    TASKS_BETWEEN_SIGNALS = 128  # per thread: Ctrl-C is noticed within a fraction of a second


class TransferFailure(Exception):
    """args: the number of the job, and the EOFError or OSError that stopped it, or None if its text is damaged."""


def decode_text(cnp.ndarray text not None):
    """The bytes that protocol 2 stores as this text, or None if it is damaged."""
    cdef size_t size = cnp.PyArray_SIZE(text)
    cdef cnp.ndarray values = empty((size,), cnp.PyArray_DescrFromType(cnp.NPY_UINT8))
    cdef const uint8_t *source = contiguous_data(text, PIO_UINT8, False)
    cdef uint8_t *target = contiguous_data(values, PIO_UINT8, True)
    with nogil:
        size = pio_decode_text(source, size, target, size)
    return None if size == PIO_NOT_TEXT else values[:size]


@cython.final
cdef class Transfer:
    """Jobs that each fill one contiguous array, numbered in the order they were added. Runs once."""

    cdef pio_transfer transfer
    cdef size_t capacity
    cdef list borrowed
    cdef object last_source
    cdef readonly uint64_t nbytes

    def __cinit__(self):
        self.borrowed = []

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.transfer.job_count):
            free(<void *>self.transfer.jobs[i].layout)
        free(self.transfer.jobs)
        free(self.transfer.scratch)
        free(self.transfer.failures)
        free(self.transfer.overflowed)

    def __len__(self):
        return self.transfer.job_count

    cdef int push(self, pio_job job, source, cnp.ndarray target) except -1:
        cdef pio_transfer *t = &self.transfer
        if job.source_type != job.target_type and not (pio_is_float(job.source_type) and pio_is_float(job.target_type)):
            raise ValueError("the core converts between floating types only")
        job.target = contiguous_data(target, job.target_type, True)
        job.count = cnp.PyArray_SIZE(target)
        t.jobs = <pio_job *>with_room(t.jobs, &self.capacity, t.job_count, sizeof(pio_job))
        if source is not self.last_source:
            self.borrowed.append(source)
            self.last_source = source
        self.borrowed.append(target)
        t.jobs[t.job_count] = job
        t.job_count += 1
        self.nbytes += job.count * max(pio_width(job.source_type), pio_width(job.target_type))
        return 0

    cpdef add(self, source, uint64_t offset, int source_code, cnp.ndarray target, int target_code, uint32_t text_size=0):
        """Fill `target` from the bytes, or the text of this size, at an offset of a Descriptor or a uint8 array."""
        cdef pio_job job = pio_job(-1, NULL, NULL, offset, NULL, 0, source_code, target_code, text_size)
        cdef uint64_t size, nbytes = cnp.PyArray_SIZE(target) * pio_width(source_code)
        if isinstance(source, Descriptor):
            job.descriptor = (<Descriptor>source).number
        else:
            job.memory = contiguous_data(source, PIO_UINT8, False)
            size = cnp.PyArray_SIZE(<cnp.ndarray>source)
            if offset > size or max(nbytes, text_size) > size - offset:
                raise ValueError("the source is too short")
        self.push(job, source, target)

    def add_array(self, cnp.ndarray source not None, uint64_t first, int source_code, cnp.ndarray target not None,
                  int target_code):
        """Fill `target` from an array of any layout and byte order, starting at element `first` in C order."""
        cdef pio_job job = pio_job(-1, <uint8_t *>cnp.PyArray_DATA(source), NULL, first, NULL, 0, source_code,
                                   target_code, 0)
        cdef uint64_t size = cnp.PyArray_SIZE(source)
        cdef size_t width = cnp.PyArray_ITEMSIZE(source)
        cdef bint swapped = width > 1 and cnp.PyArray_ISBYTESWAPPED(source)
        cdef pio_layout *layout
        cdef int axis
        if width != pio_width(source_code) or first > size or <uint64_t>cnp.PyArray_SIZE(target) > size - first:
            raise ValueError("the source does not hold these elements")
        if cnp.PyArray_IS_C_CONTIGUOUS(source) and not swapped:
            job.offset = first * width
            self.push(job, source, target)
            return
        layout = <pio_layout *>calloc(1, sizeof(pio_layout))
        if layout == NULL:
            raise MemoryError()
        layout.rank = cnp.PyArray_NDIM(source)
        for axis in range(layout.rank):
            layout.dims[axis] = cnp.PyArray_DIM(source, axis)
            layout.strides[axis] = cnp.PyArray_STRIDE(source, axis)
        layout.width = width
        if swapped:
            layout.swap_width = width // 2 if source_code in (PIO_COMPLEX64, PIO_COMPLEX128) else width
        pio_simplify_layout(layout)
        job.layout = layout
        try:
            self.push(job, source, target)
        except BaseException:
            free(layout)
            raise

    def run(self, Py_ssize_t threads, bint watch_overflow):
        """Returns the numbers of the jobs in which a finite value overflowed, if those are watched."""
        cdef pio_transfer *t = &self.transfer
        cdef uint64_t first = 0, end, tasks = pio_plan_transfer(t)
        cdef size_t i, workers = max(1, min(threads, <Py_ssize_t>PIO_MAX_THREADS, <Py_ssize_t>tasks))
        cdef pio_failure failure = pio_failure(0, t.job_count)
        if t.scratch != NULL:
            raise ValueError("a Transfer runs once")
        t.scratch = <uint8_t *>malloc(workers * PIO_SCRATCH_BYTES)
        t.failures = <pio_failure *>calloc(workers, sizeof(pio_failure))
        if watch_overflow:
            t.overflowed = <uint8_t *>calloc(workers, t.job_count + 1)
        if t.scratch == NULL or t.failures == NULL or (watch_overflow and t.overflowed == NULL):
            raise MemoryError()
        while first < tasks:
            end = min(tasks, first + workers * TASKS_BETWEEN_SIGNALS)
            with nogil:
                pio_run_transfer(t, first, end, <int>workers)
            for i in range(workers):
                if t.failures[i].error and t.failures[i].job < failure.job:
                    failure = t.failures[i]
            if failure.error:
                raise TransferFailure(failure.job, None if failure.error == PIO_BAD_TEXT else read_error(failure.error))
            PyErr_CheckSignals()
            first = end
        if not watch_overflow:
            return []
        return sorted({i % t.job_count for i in range(workers * t.job_count) if t.overflowed[i]})
