# Many small arrays on one huge page: a page fault for every 4 KiB would be half the cost of loading them.

cdef extern from "system.h":
    """
    /* An array keeps the capsule of the handler that allocated it, so a slab is freed with the last of its arrays. */
    typedef struct {
        PyDataMem_Handler handler;
        char *start;
        size_t room;
    } slab;
    static size_t slab_bytes(uint64_t size) { return size > (64 << 10) ? 0 : size ? ((size_t)size + 15) / 16 * 16 : 16; }
    static size_t into_slab(slab *s, void *address) { return (uintptr_t)address - (uintptr_t)s->start; }
    static void *slab_malloc(void *context, size_t size) {
        slab *s = context;
        size_t taken = slab_bytes(size);
        if (!taken || taken > s->room) return malloc(size);
        s->room -= taken;
        return s->start + (PIO_HUGE_PAGE - s->room - taken);
    }
    static void *slab_realloc(void *context, void *old, size_t size) {
        size_t at = into_slab(context, old);
        if (at >= PIO_HUGE_PAGE) return realloc(old, size);
        void *moved = malloc(size);
        return moved ? memcpy(moved, old, pio_min(size, PIO_HUGE_PAGE - at)) : NULL;
    }
    static void slab_free(void *context, void *old, size_t size) {
        (void)size;
        if (into_slab(context, old) >= PIO_HUGE_PAGE) free(old);
    }
    static slab *slab_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, "mem_handler"); }
    static void drop_slab(PyObject *capsule) {
        free(slab_of(capsule)->start);
        free(slab_of(capsule));
    }
    static PyObject *make_slab(void) {
        slab *s = malloc(sizeof *s);
        char *start = pio_allocate_large(PIO_HUGE_PAGE);
        PyObject *capsule = s && start ? PyCapsule_New(s, "mem_handler", drop_slab) : PyErr_NoMemory();
        if (capsule)
            *s = (slab){{"paddleio", 1, {s, slab_malloc, large_calloc, slab_realloc, slab_free}}, start, PIO_HUGE_PAGE};
        else free(s), free(start);
        return capsule;
    }
    """
    ctypedef struct slab:
        size_t room
    size_t slab_bytes(uint64_t size)
    slab *slab_of(object capsule)
    object make_slab()
    object PyDataMem_GetHandler()


@cython.final
cdef class Slabs:
    """In this context NumPy takes small arrays from slabs, while enough are to come to fill half of one."""

    cdef uint64_t to_come
    cdef object usual, latest, active  # handlers

    def __cinit__(self, uint64_t small_bytes):
        self.to_come = small_bytes

    def __enter__(self):
        self.usual = self.active = PyDataMem_GetHandler()

    def __exit__(self, *_):
        self.activate(self.usual)

    cdef int activate(self, handler) except -1:
        if handler is not self.active:
            PyDataMem_SetHandler(handler)
            self.active = handler
        return 0

    cdef int prepare(self, uint64_t nbytes) except -1:
        cdef size_t taken = slab_bytes(nbytes)
        if self.latest is None or taken > slab_of(self.latest).room:
            self.latest = make_slab() if taken and self.to_come >= PIO_HUGE_PAGE // 2 else None
        self.to_come -= taken
        return self.activate(self.latest if taken and self.latest is not None else self.usual)
