/* Conversion between the six floating types: to nearest, ties to even, in one rounding. */
#ifndef PIO_CAST_H
#define PIO_CAST_H

#include "types.h"

/* The types are equal (a copy) or both floating. The buffers may be unaligned and must not overlap. */
void pio_cast(const uint8_t *source, int source_type, uint8_t *target, int target_type, size_t count);

/* How many values of a floating type are NaN or infinite. */
size_t pio_count_nonfinite(const uint8_t *values, int type, size_t count);

/* How many of those are infinite. */
size_t pio_count_infinite(const uint8_t *values, int type, size_t count);

#endif
