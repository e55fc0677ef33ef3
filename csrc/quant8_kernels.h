/* What each instruction set provides. A kernel does a leading part of the values and returns its length. */
#ifndef PIO_QUANT8_KERNELS_H
#define PIO_QUANT8_KERNELS_H

#include "cpu.h"
#include "quant8.h"

#define PIO_QUANT8_LANES 16 /* no kernel does anything with fewer values */

typedef struct {
    size_t (*decode)(const uint8_t *codes, uint8_t *values, size_t count, float low, float unit);
    size_t (*widen)(const uint8_t *values, size_t count, pio_bounds *bounds); /* a zero may get either sign */
    size_t (*codes)(const uint8_t *values, uint8_t *codes, size_t count, float low, float width);
} pio_quant8_kernels;

extern const pio_quant8_kernels pio_quant8_avx2, pio_quant8_neon;

#endif
