/* Files and pages, on POSIX and Windows. Errors are errno values. */
#ifndef PIO_SYSTEM_H
#define PIO_SYSTEM_H

#include "types.h"

#define PIO_END_OF_FILE (-1)
#ifndef PIO_HUGE_PAGE /* fuzzing makes it small */
#define PIO_HUGE_PAGE ((size_t)2 << 20)
#endif

/* Read exactly `size` bytes at an offset, from any thread. Returns 0, PIO_END_OF_FILE or an error. */
int pio_read_at(int descriptor, uint64_t offset, uint8_t *target, size_t size);

/* A mapping that does not need the descriptor afterwards, or NULL. What is written to it never reaches the file. */
void *pio_map(int descriptor, size_t size, bool writable);
void pio_unmap(void *address, size_t size);

/* Memory for a large array, placed so that huge pages can cover it from its first byte. Release it with free(). */
void *pio_allocate_large(size_t size);

/* Fault in memory that is about to be written, in one call instead of one trap per page. Only a hint. */
void pio_prefault(uint8_t *address, size_t size);

/* Whether this byte of a file had to come from its disk. False where the system does not tell. */
bool pio_is_cold(int descriptor, uint64_t offset);

/* Bring part of a file into the page cache in whole huge pages, and start on what follows. Only a hint. */
void pio_fetch(int descriptor, uint64_t offset, size_t size);

/* Drop the page of this byte and its neighbours from the cache, where they would stand in a huge page's way. */
void pio_uncache(int descriptor, uint64_t offset);

typedef struct {
    uint8_t *start;
    size_t size;
} pio_range;

typedef struct {
    pio_range *ranges; /* in mappings of files */
    size_t count;
    uintptr_t thread;
    int process; /* that has the thread, or 0 */
    bool stop;
} pio_mapper;

/* On a thread of its own, enter the cached pages of these ranges into the page table. It goes backwards, to meet a
 * reader half-way, and ends at the first page that is not cached. Only a hint. Stop it before anything is unmapped. */
void pio_start_mapper(pio_mapper *mapper);
void pio_stop_mapper(pio_mapper *mapper);

#endif
