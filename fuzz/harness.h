/* Shared by the C harnesses. Every buffer has its exact size, so that ASan sees a step of one byte outside it. */
#ifndef PIO_HARNESS_H
#define PIO_HARNESS_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "system.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} input;

static inline uint8_t take(input *in) { return in->size ? (in->size--, *in->data++) : 0; }

static inline uint8_t *copy_of(const uint8_t *data, size_t size) { return memcpy(malloc(size), data, size); }

static inline pio_level best_level(void) {
    static pio_level best = PIO_LEVEL_COUNT;
    if (best == PIO_LEVEL_COUNT)
        for (best--; best != PIO_SCALAR && !pio_level_supported(best);) best--;
    return best;
}

/* In place of system.c: the file behind every descriptor is this buffer, which spares a system call per input. */
static input file;

int pio_read_at(int descriptor, uint64_t offset, uint8_t *target, size_t size) {
    (void)descriptor;
    if (offset > file.size || size > file.size - offset) return PIO_END_OF_FILE;
    memcpy(target, file.data + offset, size);
    return 0;
}

void pio_prefault(uint8_t *address, size_t size) { (void)address, (void)size; }

bool file_is_cold;

bool pio_is_cold(int descriptor, uint64_t offset) { return (void)offset, descriptor >= 0 && file_is_cold; }

void pio_fetch(int descriptor, uint64_t offset, size_t size) { assert(descriptor >= 0 && offset + size < 1 << 16); }

void pio_uncache(int descriptor, uint64_t offset) { assert(descriptor >= 0 && offset < 1 << 16); }

#endif
