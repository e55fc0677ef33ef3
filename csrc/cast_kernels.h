/* What each instruction set provides. Every conversion passes through float32. */
#ifndef PIO_CAST_KERNELS_H
#define PIO_CAST_KERNELS_H

#include "cpu.h"
#include "types.h"

/* Converts a leading part of the values and returns its length; the scalar kernel does the rest. */
typedef size_t (*pio_kernel)(const uint8_t *source, uint8_t *target, size_t count);

typedef struct {
    pio_kernel to_float32[PIO_TYPE_COUNT];
    pio_kernel from_float32[PIO_TYPE_COUNT];
    /* float64 to float32 on the way to a narrower type. It rounds to odd at 12 fraction bits, two more than float16
     * has, so that the second rounding gives what a direct one would. */
    pio_kernel round_to_odd;
} pio_cast_kernels;

extern const pio_cast_kernels pio_cast_scalar, pio_cast_avx2, pio_cast_avx512, pio_cast_neon;

/* Each instruction set gives its kernels the same names. */
#define PIO_CAST_TABLE                                                                                      \
    {{[PIO_FLOAT16] = all_f16_to_f32, [PIO_BFLOAT16] = all_bf16_to_f32, [PIO_E4M3] = all_e4m3_to_f32,      \
      [PIO_E5M2] = all_e5m2_to_f32, [PIO_FLOAT64] = all_f64_to_f32},                                       \
     {[PIO_FLOAT16] = all_f32_to_f16, [PIO_BFLOAT16] = all_f32_to_bf16, [PIO_E4M3] = all_f32_to_e4m3,      \
      [PIO_E5M2] = all_f32_to_e5m2, [PIO_FLOAT64] = all_f32_to_f64},                                       \
     all_f64_to_odd}

#define PIO_PREFETCH_BYTES 2048
#define PIO_STICKY_BITS ((UINT64_C(1) << 40) - 1)
#define PIO_F32_INFINITY 0x7f800000
#define PIO_F32_MAGNITUDE 0x7fffffff
#define PIO_BF16_NAN 0x7fc0

/* A float narrower than float32, by its fraction bits, its exponent bias and the codes of overflow and NaN. */
typedef struct {
    int fraction, bias;
    uint32_t overflow, nan;
} pio_small_float;

#define PIO_FORMAT_F16 ((pio_small_float){10, 15, 0x7c00, 0x7e00})
#define PIO_FORMAT_E4M3 ((pio_small_float){3, 7, 0x7f, 0x7f})
#define PIO_FORMAT_E5M2 ((pio_small_float){2, 15, 0x7c, 0x7e})

/* The next three are float32 bit patterns. */
static inline uint32_t pio_smallest_normal(pio_small_float f) { return (uint32_t)(128 - f.bias) << 23; }

/* The float whose last place is the smallest subnormal of f: adding it rounds a value to that grid. */
static inline uint32_t pio_subnormal_grid(pio_small_float f) { return (uint32_t)(151 - f.bias - f.fraction) << 23; }

/* Adding this moves the exponent to the bias of f and adds just under half of its last place. */
static inline uint32_t pio_rebias(pio_small_float f) {
    return (1u << (22 - f.fraction)) - 1 - ((uint32_t)(127 - f.bias) << 23);
}

#endif
