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

static int64_t read_some(int descriptor, uint64_t offset, uint8_t *target, size_t size) {
    return pread(descriptor, target, size, (off_t)offset);
}

void *pio_map(int descriptor, size_t size, bool writable) {
    void *address = writable ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0)
                             : mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    return address == MAP_FAILED ? NULL : address;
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
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it harmlessly */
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
#else
void *pio_allocate_large(size_t size) { return malloc(size); }

void pio_prefault(uint8_t *address, size_t size) { (void)address, (void)size; }
#endif
