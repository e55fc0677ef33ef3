#include "cast_kernels.h"

#ifdef PIO_ARM
#include <arm_neon.h>

/* Loads and stores go through bytes, which need no alignment. */
static inline uint32x4_t load(const uint8_t *p) { return vreinterpretq_u32_u8(vld1q_u8(p)); }
static inline void store(uint8_t *p, uint32x4_t v) { vst1q_u8(p, vreinterpretq_u8_u32(v)); }
static inline void store_floats(uint8_t *p, float32x4_t v) { vst1q_u8(p, vreinterpretq_u8_f32(v)); }

static inline float32x4_t widen(uint16x4_t halves) { return vcvt_f32_f16(vreinterpret_f16_u16(halves)); }

static inline void f16_to_f32(const uint8_t *in, uint8_t *out) {
    store_floats(out, widen(vreinterpret_u16_u8(vld1_u8(in))));
}

static inline void f32_to_f16(const uint8_t *in, uint8_t *out) {
    vst1_u8(out, vreinterpret_u8_f16(vcvt_f16_f32(vreinterpretq_f32_u32(load(in)))));
}

static inline void bf16_to_f32(const uint8_t *in, uint8_t *out) {
    store(out, vshll_n_u16(vreinterpret_u16_u8(vld1_u8(in)), 16));
}

static inline void f32_to_bf16(const uint8_t *in, uint8_t *out) {
    uint32x4_t bits = load(in), magnitude = vandq_u32(bits, vdupq_n_u32(PIO_F32_MAGNITUDE));
    uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    uint32x4_t rounded = vaddq_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7fff)));
    uint32x4_t nan = vorrq_u32(veorq_u32(bits, magnitude), vdupq_n_u32(PIO_BF16_NAN << 16));
    uint32x4_t result = vbslq_u32(vcgtq_u32(magnitude, vdupq_n_u32(PIO_F32_INFINITY)), nan, rounded);
    vst1_u8(out, vreinterpret_u8_u16(vshrn_n_u32(result, 16)));
}

static inline void e5m2_to_f32(const uint8_t *in, uint8_t *out) {
    uint16x8_t halves = vshll_n_u8(vld1_u8(in), 8);
    store_floats(out, widen(vget_low_u16(halves)));
    store_floats(out + 16, widen(vget_high_u16(halves)));
}

static inline void e4m3_to_f32(const uint8_t *in, uint8_t *out) {
    uint16x8_t halves = vshll_n_u8(vld1_u8(in), 8), magnitude = vandq_u16(halves, vdupq_n_u16(0x7f00));
    uint16x8_t is_nan = vceqq_u16(magnitude, vdupq_n_u16(0x7f00));
    uint16x8_t moved = vbslq_u16(is_nan, vdupq_n_u16(0x7e00), vshrq_n_u16(magnitude, 1));
    uint16x8_t small = vorrq_u16(moved, veorq_u16(halves, magnitude));
    store_floats(out, vmulq_n_f32(widen(vget_low_u16(small)), 256.0f));
    store_floats(out + 16, vmulq_n_f32(widen(vget_high_u16(small)), 256.0f));
}

static inline uint16x4_t round_float8(uint32x4_t bits, pio_small_float f) {
    int32x4_t drop = vdupq_n_s32(f.fraction - 23);
    uint32x4_t magnitude = vandq_u32(bits, vdupq_n_u32(PIO_F32_MAGNITUDE)), grid = vdupq_n_u32(pio_subnormal_grid(f));
    uint32x4_t odd = vandq_u32(vshlq_u32(magnitude, drop), vdupq_n_u32(1));
    uint32x4_t normal = vaddq_u32(magnitude, vaddq_u32(odd, vdupq_n_u32(pio_rebias(f))));
    normal = vminq_u32(vshlq_u32(normal, drop), vdupq_n_u32(f.overflow));
    float32x4_t on_grid = vaddq_f32(vreinterpretq_f32_u32(magnitude), vreinterpretq_f32_u32(grid));
    uint32x4_t subnormal = vsubq_u32(vreinterpretq_u32_f32(on_grid), grid);
    uint32x4_t code = vbslq_u32(vcltq_u32(magnitude, vdupq_n_u32(pio_smallest_normal(f))), subnormal, normal);
    code = vbslq_u32(vcgtq_u32(magnitude, vdupq_n_u32(PIO_F32_INFINITY)), vdupq_n_u32(f.nan), code);
    return vmovn_u32(vorrq_u32(code, vshrq_n_u32(veorq_u32(bits, magnitude), 24)));
}

static inline void f32_to_float8(const uint8_t *in, uint8_t *out, pio_small_float f) {
    vst1_u8(out, vmovn_u16(vcombine_u16(round_float8(load(in), f), round_float8(load(in + 16), f))));
}

static inline void f32_to_e4m3(const uint8_t *in, uint8_t *out) { f32_to_float8(in, out, PIO_FORMAT_E4M3); }
static inline void f32_to_e5m2(const uint8_t *in, uint8_t *out) { f32_to_float8(in, out, PIO_FORMAT_E5M2); }

static inline void f32_to_f64(const uint8_t *in, uint8_t *out) {
    vst1q_u8(out, vreinterpretq_u8_f64(vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(in)))));
}

static inline void store_doubles(uint8_t *out, uint64x2_t bits) {
    vst1_u8(out, vreinterpret_u8_f32(vcvt_f32_f64(vreinterpretq_f64_u64(bits))));
}

static inline void f64_to_f32(const uint8_t *in, uint8_t *out) {
    store_doubles(out, vreinterpretq_u64_u8(vld1q_u8(in)));
}

static inline void f64_to_odd(const uint8_t *in, uint8_t *out) {
    uint64x2_t bits = vreinterpretq_u64_u8(vld1q_u8(in)), low = vdupq_n_u64(PIO_STICKY_BITS);
    store_doubles(out, vbicq_u64(vorrq_u64(bits, vaddq_u64(vandq_u64(bits, low), low)), low));
}

/* Sixteen values a turn, in steps of `lanes`. */
#define KERNEL(step, lanes, from, to)                                                                          \
    static size_t all_##step(const uint8_t *source, uint8_t *target, size_t count) {                          \
        size_t done = 0;                                                                                       \
        for (; done + 16 <= count; done += 16)                                                                 \
            for (size_t i = 0; i < 16; i += lanes) step(source + (done + i) * from, target + (done + i) * to); \
        return done;                                                                                           \
    }

KERNEL(f16_to_f32, 4, 2, 4)
KERNEL(bf16_to_f32, 4, 2, 4)
KERNEL(e4m3_to_f32, 8, 1, 4)
KERNEL(e5m2_to_f32, 8, 1, 4)
KERNEL(f64_to_f32, 2, 8, 4)
KERNEL(f32_to_f16, 4, 4, 2)
KERNEL(f32_to_bf16, 4, 4, 2)
KERNEL(f32_to_e4m3, 8, 4, 1)
KERNEL(f32_to_e5m2, 8, 4, 1)
KERNEL(f32_to_f64, 2, 4, 8)
KERNEL(f64_to_odd, 2, 8, 4)

const pio_cast_kernels pio_cast_neon = PIO_CAST_TABLE;
#endif
