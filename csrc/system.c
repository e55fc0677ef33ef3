#define _GNU_SOURCE 1
#define _FILE_OFFSET_BITS 64
#include "system.h"

#include <errno.h>
#include <stdlib.h>

#define LARGEST_READ ((size_t)1 << 30)

#ifdef _WIN32
#include <io.h>
#include <windows.h>

static int64_t read_some(int descriptor, uint64_t offset, uint8_t *target, size_t size) {
    OVERLAPPED position = {0};
    DWORD received;
    position.Offset = (DWORD)offset;
    position.OffsetHigh = (DWORD)(offset >> 32);
    if (ReadFile((HANDLE)_get_osfhandle(descriptor), target, (DWORD)size, &received, &position)) return received;
    errno = EIO;
    return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

void *pio_map(int descriptor, size_t size, bool writable) {
    DWORD protection = writable ? PAGE_WRITECOPY : PAGE_READONLY;
    HANDLE mapping = CreateFileMappingW((HANDLE)_get_osfhandle(descriptor), NULL, protection, 0, 0, NULL);
    if (!mapping) return NULL;
    void *address = MapViewOfFile(mapping, writable ? FILE_MAP_COPY : FILE_MAP_READ, 0, 0, size);
    CloseHandle(mapping);
    return address;
}

void pio_unmap(void *address, size_t size) {
    (void)size;
    UnmapViewOfFile(address);
}
#else
#include <sys/mman.h>
#include <unistd.h>

#ifdef __linux__
#define UNRESERVED MAP_NORESERVE /* or a file larger than the memory is refused */
#else
#define UNRESERVED 0
#endif

static int64_t read_some(int descriptor, uint64_t offset, uint8_t *target, size_t size) {
    return pread(descriptor, target, size, (off_t)offset);
}

void *pio_map(int descriptor, size_t size, bool writable) {
    void *address = writable ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | UNRESERVED, descriptor, 0)
                             : mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (address == MAP_FAILED) return NULL;
#ifdef __linux__
    if (writable) madvise(address, size, MADV_HUGEPAGE); /* what is not cached is then read in huge pages */
#endif
    return address;
}

void pio_unmap(void *address, size_t size) { munmap(address, size); }
#endif

int pio_read_at(int descriptor, uint64_t offset, uint8_t *target, size_t size) {
    for (size_t done = 0; done < size;) {
        int64_t received = read_some(descriptor, offset + done, target + done, pio_min(size - done, LARGEST_READ));
        if (received == 0) return PIO_END_OF_FILE;
        if (received > 0) done += (size_t)received;
        else if (errno != EINTR) return errno;
    }
    return 0;
}

#ifdef __linux__
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#ifndef MADV_POPULATE_WRITE /* Linux 5.14; older kernels refuse them harmlessly */
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

void *pio_allocate_large(size_t size) {
    void *address;
    if (posix_memalign(&address, PIO_HUGE_PAGE, size)) return NULL;
    madvise(address, size, MADV_HUGEPAGE);
    return address;
}

void pio_prefault(uint8_t *address, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), into_page = (uintptr_t)address % page;
    /* Memory that malloc has recycled has its pages already, and walking them would cost a fifth of the read. */
    unsigned char resident;
    if (!mincore((void *)((uintptr_t)(address + size / 2) / page * page), 1, &resident) && (resident & 1)) return;
    madvise((void *)((uintptr_t)address - into_page), size + into_page, MADV_POPULATE_WRITE);
}

bool pio_is_cold(int descriptor, uint64_t offset) {
    struct rusage before, after;
    uint8_t byte;
    return !getrusage(RUSAGE_THREAD, &before) && !pio_read_at(descriptor, offset, &byte, 1) &&
           !getrusage(RUSAGE_THREAD, &after) && after.ru_inblock > before.ru_inblock;
}

void pio_fetch(int descriptor, uint64_t offset, size_t size) {
    size_t into_page = offset % PIO_HUGE_PAGE, length = into_page + size;
    uint8_t *address = mmap(NULL, length, PROT_READ, MAP_SHARED, descriptor, (off_t)(offset - into_page));
    if (address == MAP_FAILED) return;
    madvise(address, length, MADV_HUGEPAGE);
    /* Past the end of the file this fails, without a signal. */
    for (size_t at = 0; at < length; at += PIO_HUGE_PAGE) madvise(address + at, 1, MADV_POPULATE_READ);
    munmap(address, length);
}

void pio_uncache(int descriptor, uint64_t offset) {
    const uint64_t reach = 16 << 10;
    posix_fadvise(descriptor, (off_t)(offset - pio_min(offset, reach)), (off_t)(2 * reach), POSIX_FADV_DONTNEED);
}

/* Whether the stretch was cached. Of a file that the user may not write to, mincore says that everything is. */
static bool map_cached(uint8_t *start, size_t size) {
    const size_t fault_around = 64 << 10; /* what Linux maps for one fault */
    struct rusage before, after;
    unsigned char resident;
    if (mincore(start, 1, &resident) || !(resident & 1) || getrusage(RUSAGE_THREAD, &before)) return false;
    for (size_t at = 0; at < size; at += fault_around)
        if (madvise(start + at, 1, MADV_POPULATE_READ)) return false;
    if (getrusage(RUSAGE_THREAD, &after)) return false;
    return after.ru_majflt == before.ru_majflt && after.ru_inblock == before.ru_inblock;
}

static void *run_mapper(void *context) {
    const pio_mapper *mapper = context;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t number = mapper->count; number--;) {
        pio_range range = mapper->ranges[number];
        size_t into_page = (uintptr_t)range.start % page;
        for (size_t end = into_page + range.size, first; end; end = first) {
            first = (end - 1) / PIO_HUGE_PAGE * PIO_HUGE_PAGE;
            if (__atomic_load_n(&mapper->stop, __ATOMIC_RELAXED)) return NULL;
            if (!map_cached(range.start - into_page + first, end - first)) return NULL;
        }
    }
    return NULL;
}

void pio_start_mapper(pio_mapper *mapper) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_mapper, mapper)) return;
    mapper->thread = (uintptr_t)thread;
    mapper->process = getpid();
}

void pio_stop_mapper(pio_mapper *mapper) {
    __atomic_store_n(&mapper->stop, true, __ATOMIC_RELAXED);
    if (mapper->process == getpid()) pthread_join((pthread_t)mapper->thread, NULL); /* a fork has no such thread */
    mapper->process = 0;
}
#else
void *pio_allocate_large(size_t size) { return malloc(size); }

void pio_prefault(uint8_t *address, size_t size) { (void)address, (void)size; }

bool pio_is_cold(int descriptor, uint64_t offset) { return (void)descriptor, (void)offset, false; }

void pio_fetch(int descriptor, uint64_t offset, size_t size) { (void)descriptor, (void)offset, (void)size; }

void pio_uncache(int descriptor, uint64_t offset) { (void)descriptor, (void)offset; }

void pio_start_mapper(pio_mapper *mapper) { (void)mapper; }

void pio_stop_mapper(pio_mapper *mapper) { (void)mapper; }
#endif
