/* Element types, numbered as in Paddle's VarType. */
#ifndef PIO_TYPES_H
#define PIO_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "paddleio views little-endian files in place and needs a little-endian CPU"
#endif

enum {
    PIO_BOOL = 0,
    PIO_INT16 = 1,
    PIO_INT32 = 2,
    PIO_INT64 = 3,
    PIO_FLOAT16 = 4,
    PIO_FLOAT32 = 5,
    PIO_FLOAT64 = 6,
    PIO_UINT8 = 20,
    PIO_INT8 = 21,
    PIO_BFLOAT16 = 22,
    PIO_COMPLEX64 = 23,
    PIO_COMPLEX128 = 24,
    PIO_E4M3 = 32,
    PIO_E5M2 = 33,
    PIO_UINT16 = 36,
    PIO_UINT32 = 37,
    PIO_UINT64 = 38,
    PIO_TYPE_COUNT
};

/* Bytes per element, or 0 for a code that is no element type. */
static inline size_t pio_width(uint64_t type) {
    switch (type) {
    case PIO_BOOL: case PIO_UINT8: case PIO_INT8: case PIO_E4M3: case PIO_E5M2: return 1;
    case PIO_INT16: case PIO_UINT16: case PIO_FLOAT16: case PIO_BFLOAT16: return 2;
    case PIO_INT32: case PIO_UINT32: case PIO_FLOAT32: return 4;
    case PIO_INT64: case PIO_UINT64: case PIO_FLOAT64: case PIO_COMPLEX64: return 8;
    case PIO_COMPLEX128: return 16;
    default: return 0;
    }
}

static inline bool pio_is_float(int type) {
    return type == PIO_FLOAT16 || type == PIO_FLOAT32 || type == PIO_FLOAT64 || type == PIO_BFLOAT16 ||
           type == PIO_E4M3 || type == PIO_E5M2;
}

static inline uint64_t pio_min(uint64_t a, uint64_t b) { return a < b ? a : b; }

#endif
