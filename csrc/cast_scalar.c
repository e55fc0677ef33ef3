/* The definition of each conversion. Vector kernels match it bit for bit. */
#include <string.h>

#include "cast_kernels.h"

static inline float as_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

static inline uint32_t as_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    return bits;
}

static inline uint32_t narrow_magnitude(uint32_t bits, pio_small_float f) {
    uint32_t magnitude = bits & PIO_F32_MAGNITUDE, grid = pio_subnormal_grid(f);
    int dropped = 23 - f.fraction;
    if (magnitude > PIO_F32_INFINITY) return f.nan;
    if (magnitude < pio_smallest_normal(f)) return as_bits(as_float(magnitude) + as_float(grid)) - grid;
    uint32_t rounded = (magnitude + pio_rebias(f) + (magnitude >> dropped & 1)) >> dropped;
    return rounded < f.overflow ? rounded : f.overflow;
}

static inline uint16_t f32_to_f16(uint32_t bits) {
    uint32_t nan_payload = (bits & PIO_F32_MAGNITUDE) > PIO_F32_INFINITY ? bits >> 13 & 0x3ff : 0;
    return (uint16_t)((bits >> 16 & 0x8000) | narrow_magnitude(bits, PIO_FORMAT_F16) | nan_payload);
}

static inline uint16_t f32_to_bf16(uint32_t bits) {
    if ((bits & PIO_F32_MAGNITUDE) > PIO_F32_INFINITY) return (uint16_t)((bits >> 16 & 0x8000) | PIO_BF16_NAN);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline uint8_t f32_to_e4m3(uint32_t bits) {
    return (uint8_t)((bits >> 24 & 0x80) | narrow_magnitude(bits, PIO_FORMAT_E4M3));
}

static inline uint8_t f32_to_e5m2(uint32_t bits) {
    return (uint8_t)((bits >> 24 & 0x80) | narrow_magnitude(bits, PIO_FORMAT_E5M2));
}

static inline uint32_t f16_to_f32(uint32_t half) {
    uint32_t sign = (half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude < 0x400) return sign | as_bits((float)magnitude * 0x1p-24f);
    if (magnitude < 0x7c00) return sign | ((magnitude << 13) + (112u << 23));
    return sign | PIO_F32_INFINITY | magnitude << 13 | (magnitude > 0x7c00 ? 0x400000 : 0);
}

static inline uint32_t bf16_to_f32(uint32_t half) { return half << 16; }

static inline uint32_t e5m2_to_f32(uint32_t byte) { return f16_to_f32(byte << 8); }

/* Moved into the fields of a float16, an e4m3 value is 256 times too small. */
static inline float e4m3_to_f32(uint32_t byte) {
    uint32_t magnitude = (byte & 0x7f) == 0x7f ? 0x7e00 : (byte & 0x7f) << 7;
    return as_float(f16_to_f32((byte & 0x80) << 8 | magnitude)) * 256.0f;
}

static inline float f64_to_f32(double value) { return (float)value; }

static inline double f32_to_f64(float value) { return value; }

static inline float f64_to_odd(uint64_t bits) {
    double value;
    bits = (bits | ((bits & PIO_STICKY_BITS) + PIO_STICKY_BITS)) & ~PIO_STICKY_BITS;
    memcpy(&value, &bits, 8);
    return (float)value;
}

#define KERNEL(convert, from, to)                                                        \
    static size_t all_##convert(const uint8_t *source, uint8_t *target, size_t count) { \
        for (size_t i = 0; i < count; i++) {                                             \
            from value;                                                                  \
            memcpy(&value, source + i * sizeof(from), sizeof(from));                     \
            to result = convert(value);                                                  \
            memcpy(target + i * sizeof(to), &result, sizeof(to));                        \
        }                                                                                \
        return count;                                                                    \
    }

KERNEL(f16_to_f32, uint16_t, uint32_t)
KERNEL(bf16_to_f32, uint16_t, uint32_t)
KERNEL(e4m3_to_f32, uint8_t, float)
KERNEL(e5m2_to_f32, uint8_t, uint32_t)
KERNEL(f64_to_f32, double, float)
KERNEL(f32_to_f16, uint32_t, uint16_t)
KERNEL(f32_to_bf16, uint32_t, uint16_t)
KERNEL(f32_to_e4m3, uint32_t, uint8_t)
KERNEL(f32_to_e5m2, uint32_t, uint8_t)
KERNEL(f32_to_f64, float, double)
KERNEL(f64_to_odd, uint64_t, float)

const pio_cast_kernels pio_cast_scalar = PIO_CAST_TABLE;
