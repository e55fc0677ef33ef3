#include "cast.h"

#include <math.h>
#include <string.h>

#include "cast_kernels.h"

#define BLOCK 2048 /* float32 values that stay in the first-level cache between two kernels */

static const pio_cast_kernels *active_kernels(void) {
#if defined(PIO_X86)
    if (pio_active_level >= PIO_AVX2) return &pio_cast_avx2;
#elif defined(PIO_ARM)
    if (pio_active_level == PIO_NEON) return &pio_cast_neon;
#endif
    return &pio_cast_scalar;
}

static pio_kernel choose(const pio_cast_kernels *kernels, int from, int to, bool last_step) {
    if (from == PIO_FLOAT32) return kernels->from_float32[to];
    return from == PIO_FLOAT64 && !last_step ? kernels->round_to_odd : kernels->to_float32[from];
}

/* One of the two types is float32. */
static void step(const uint8_t *source, int from, uint8_t *target, int to, size_t count, bool last_step) {
    pio_kernel kernel = choose(active_kernels(), from, to, last_step);
#if defined(PIO_X86)
    pio_kernel widest = choose(&pio_cast_avx512, from, to, last_step);
    if (widest && pio_active_level == PIO_AVX512) kernel = widest;
#endif
    size_t done = kernel(source, target, count);
    pio_kernel rest = choose(&pio_cast_scalar, from, to, last_step);
    rest(source + done * pio_width(from), target + done * pio_width(to), count - done);
}

void pio_cast(const uint8_t *source, int from, uint8_t *target, int to, size_t count) {
    if (from == to) {
        memcpy(target, source, count * pio_width(from));
    } else if (from == PIO_FLOAT32 || to == PIO_FLOAT32) {
        step(source, from, target, to, count, true);
    } else {
        uint8_t middle[BLOCK * 4];
        for (size_t done = 0; done < count; done += BLOCK) {
            size_t length = (size_t)pio_min(BLOCK, count - done);
            step(source + done * pio_width(from), from, middle, PIO_FLOAT32, length, false);
            step(middle, PIO_FLOAT32, target + done * pio_width(to), to, length, true);
        }
    }
}

/* Counting in the element's own width, 128 at a time, lets the compiler keep every vector lane busy. */
#define COUNT_ALL_ONES(type, mask)                                    \
    for (size_t done = 0; done < count; done += 128) {                \
        size_t length = (size_t)pio_min(128, count - done);           \
        type found = 0, bits;                                         \
        for (size_t i = 0; i < length; i++) {                         \
            memcpy(&bits, values + (done + i) * sizeof bits, sizeof bits); \
            found += (type)((bits & mask) == mask);                   \
        }                                                             \
        total += (size_t)found;                                       \
    }

size_t pio_count_nonfinite(const uint8_t *values, int type, size_t count) {
    size_t total = 0;
    switch (type) {
    case PIO_FLOAT64: COUNT_ALL_ONES(uint64_t, UINT64_C(0x7ff0000000000000)) break;
    case PIO_FLOAT32: COUNT_ALL_ONES(uint32_t, PIO_F32_INFINITY) break;
    case PIO_FLOAT16: COUNT_ALL_ONES(uint16_t, 0x7c00) break;
    case PIO_BFLOAT16: COUNT_ALL_ONES(uint16_t, 0x7f80) break;
    case PIO_E4M3: COUNT_ALL_ONES(uint8_t, 0x7f) break;
    case PIO_E5M2: COUNT_ALL_ONES(uint8_t, 0x7c) break;
    }
    return total;
}

size_t pio_count_infinite(const uint8_t *values, int type, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        pio_cast(values + i * pio_width(type), type, (uint8_t *)&value, PIO_FLOAT64, 1);
        total += isinf(value) != 0;
    }
    return total;
}
