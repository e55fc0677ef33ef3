/* Reading a strided array in C order. */
#ifndef PIO_GATHER_H
#define PIO_GATHER_H

#include "types.h"

#define PIO_MAX_AXES 64

typedef struct {
    int rank;
    int64_t dims[PIO_MAX_AXES];
    int64_t strides[PIO_MAX_AXES]; /* in bytes; may be zero or negative */
    size_t width;
    size_t swap_width; /* reverse the bytes of each part of this size; 0 for native byte order */
} pio_layout;

/* Merge axes that step evenly into each other and pad to rank 2. Needed once before gathering. */
void pio_simplify_layout(pio_layout *layout);

/* Copy elements [first, first + count), numbered in C order, to a contiguous target. */
void pio_gather(const uint8_t *source, const pio_layout *layout, uint64_t first, uint64_t count, uint8_t *target);

#endif
