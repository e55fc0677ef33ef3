# Making result arrays, and looking into them.

cdef extern from "cast.h" nogil:
    size_t pio_width(uint64_t type)
    bint pio_is_float(int type)
    size_t pio_count_nonfinite(const uint8_t *values, int type, size_t count)

cdef extern from "system.h":
    """
    /* NumPy's own allocator starts a large array anywhere, so up to 2 MiB of it miss the huge pages. Through a
     * handler the array still owns its memory. */
    static void *large_malloc(void *context, size_t size) { (void)context; return pio_allocate_large(size); }
    static void *large_calloc(void *context, size_t count, size_t width) { (void)context; return calloc(count, width); }
    static void *large_realloc(void *context, void *old, size_t size) { (void)context; return realloc(old, size); }
    static void large_free(void *context, void *old, size_t size) { (void)context; (void)size; free(old); }
    static PyDataMem_Handler large_handler = {
        "paddleio", 1, {NULL, large_malloc, large_calloc, large_realloc, large_free}};
    static PyObject *make_large_handler(void) { return PyCapsule_New(&large_handler, "mem_handler", NULL); }
    #define allocate_array(dtype, rank, dims) PyArray_NewFromDescr(&PyArray_Type, dtype, rank, dims, NULL, NULL, 0, NULL)
    """
    const size_t PIO_HUGE_PAGE
    void *pio_allocate_large(size_t size)
    object make_large_handler()
    object PyDataMem_SetHandler(object handler)
    object allocate_array(cnp.dtype dtype, int rank, cnp.npy_intp *dims)

cdef object large_handler_capsule = make_large_handler()


cdef cnp.ndarray new_array(int rank, cnp.npy_intp *dims, cnp.dtype dtype, uint64_t nbytes):
    Py_INCREF(dtype)  # NumPy steals it
    if nbytes < PIO_HUGE_PAGE:
        return allocate_array(dtype, rank, dims)
    previous = PyDataMem_SetHandler(large_handler_capsule)
    try:
        return allocate_array(dtype, rank, dims)
    finally:
        PyDataMem_SetHandler(previous)


def empty(shape, cnp.dtype dtype not None):
    cdef cnp.npy_intp dims[64]
    cdef int axis, rank = len(shape)
    cdef uint64_t nbytes = dtype.itemsize
    if rank > 64:
        raise ValueError(f"an array cannot have {rank} axes")
    for axis in range(rank):
        dims[axis] = shape[axis]
        nbytes *= dims[axis]
    return new_array(rank, dims, dtype, nbytes)


cdef uint8_t *contiguous_data(cnp.ndarray array, int code, bint writable) except? NULL:
    if not cnp.PyArray_IS_C_CONTIGUOUS(array) or <size_t>cnp.PyArray_ITEMSIZE(array) != pio_width(code):
        raise ValueError(f"expected a C-contiguous array of type code {code}")
    if writable and not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("the target array is read-only")
    return <uint8_t *>cnp.PyArray_DATA(array)


def count_nonfinite(cnp.ndarray array not None, int code):
    cdef const uint8_t *data = contiguous_data(array, code, False)
    cdef size_t found, count = cnp.PyArray_SIZE(array)
    with nogil:
        found = pio_count_nonfinite(data, code, count)
    return found


cdef void *with_room(void *items, size_t *capacity, size_t used, size_t width) except NULL:
    if used < capacity[0]:
        return items
    cdef size_t size = (2 * used + 16) * width
    cdef bint to_huge_pages = PIO_HUGE_PAGE // 8 < size <= 4 * PIO_HUGE_PAGE  # beyond, realloc moves pages, not bytes
    if to_huge_pages:
        size += -size % PIO_HUGE_PAGE
    cdef void *grown = pio_allocate_large(size) if to_huge_pages else realloc(items, size)
    if grown == NULL:
        raise MemoryError()
    if to_huge_pages:
        memcpy(grown, items, used * width)
        free(items)
    capacity[0] = size // width
    return grown
