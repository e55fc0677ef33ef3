# paddle-mobile's 8-bit weights.

cdef extern from "quant8.h" nogil:
    const int PIO_FLOAT32
    const size_t PIO_QUANT8_SCRATCH_BYTES
    ctypedef struct pio_bounds:
        float low, high
    const pio_bounds PIO_NO_BOUNDS
    ctypedef struct pio_quant8_run:
        int descriptor
        const uint8_t *memory
        uint64_t bounds_offset, codes_offset, step, skipped
        uint8_t *target
        uint64_t count
    int pio_quant8_decode(const pio_quant8_run *run, uint8_t *scratch, int threads)
    bint pio_quant8_fits(pio_bounds bounds)
    pio_bounds pio_quant8_widen(pio_bounds bounds, const uint8_t *values, size_t count)
    void pio_quant8_codes(pio_bounds bounds, const uint8_t *values, uint8_t *codes, size_t count)
    bint pio_quant8_encode(const uint8_t *values, size_t count, size_t step, uint8_t *payload, int threads)


def quant8_decode(source, uint64_t bounds_offset, uint64_t codes_offset, uint64_t step, uint64_t skipped,
                  cnp.ndarray target not None, Py_ssize_t threads):
    """Fill `target` from a Descriptor or a uint8 array, starting `skipped` elements into a chunk."""
    cdef pio_quant8_run run = pio_quant8_run(-1, NULL, bounds_offset, codes_offset, step, skipped,
                                             contiguous_data(target, PIO_FLOAT32, True), cnp.PyArray_SIZE(target))
    cdef int error, workers = <int>max(1, min(threads, <Py_ssize_t>PIO_MAX_THREADS))
    cdef uint8_t *scratch = NULL
    cdef uint64_t size
    if skipped >= step:
        raise ValueError("the first element lies outside its chunk")
    if run.count == 0:
        return
    if isinstance(source, Descriptor):
        run.descriptor = (<Descriptor>source).number
        scratch = <uint8_t *>malloc(workers * PIO_QUANT8_SCRATCH_BYTES)
        if scratch == NULL:
            raise MemoryError()
    else:
        run.memory = contiguous_data(source, PIO_UINT8, False)
        size = cnp.PyArray_SIZE(<cnp.ndarray>source)
        if (size < 8 or bounds_offset > size - 8 or codes_offset > size
                or run.count + 8 * ((skipped + run.count - 1) // step) > size - codes_offset):
            raise ValueError("the source is too short")
    with nogil:
        error = pio_quant8_decode(&run, scratch, workers)
    free(scratch)
    if error:
        raise read_error(error)


def quant8_encode(cnp.ndarray values not None, size_t step, Py_ssize_t threads):
    """The payload of whole chunks of finite values, or None if one would not decode to such."""
    cdef const uint8_t *data = contiguous_data(values, PIO_FLOAT32, False)
    cdef size_t count = cnp.PyArray_SIZE(values)
    cdef int workers = <int>max(1, min(threads, <Py_ssize_t>PIO_MAX_THREADS))
    cdef bytes payload = PyBytes_FromStringAndSize(NULL, count + 8 * ((count + step - 1) // step))
    cdef uint8_t *target = <uint8_t *>PyBytes_AsString(payload)
    cdef bint fits
    with nogil:
        fits = pio_quant8_encode(data, count, step, target, workers)
    return payload if fits else None


def quant8_bounds(cnp.ndarray values not None, tuple before):
    """The bounds of a chunk that goes on with these finite values. `before` is None at its start."""
    cdef const uint8_t *data = contiguous_data(values, PIO_FLOAT32, False)
    cdef size_t count = cnp.PyArray_SIZE(values)
    cdef pio_bounds bounds = PIO_NO_BOUNDS
    if before is not None:
        bounds.low, bounds.high = before
    with nogil:
        bounds = pio_quant8_widen(bounds, data, count)
    return bounds.low, bounds.high


def quant8_fits(float low, float high):
    return pio_quant8_fits(pio_bounds(low, high))


def quant8_codes(cnp.ndarray values not None, float low, float high):
    cdef const uint8_t *data = contiguous_data(values, PIO_FLOAT32, False)
    cdef size_t count = cnp.PyArray_SIZE(values)
    cdef pio_bounds bounds = pio_bounds(low, high)
    cdef bytes codes = PyBytes_FromStringAndSize(NULL, count)
    cdef uint8_t *target = <uint8_t *>PyBytes_AsString(codes)
    with nogil:
        pio_quant8_codes(bounds, data, target, count)
    return codes
