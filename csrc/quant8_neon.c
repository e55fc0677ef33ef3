#include "quant8_kernels.h"

#ifdef PIO_ARM
#include <arm_neon.h>

/* Loads and stores go through bytes, which need no alignment. */
static inline float32x4_t load(const uint8_t *values, size_t i) {
    return vreinterpretq_f32_u8(vld1q_u8(values + 4 * i));
}

static inline void decode_four(uint16x4_t codes, uint8_t *values, float32x4_t low, float32x4_t unit) {
    vst1q_u8(values, vreinterpretq_u8_f32(vaddq_f32(vmulq_f32(vcvtq_f32_u32(vmovl_u16(codes)), unit), low)));
}

static size_t decode(const uint8_t *codes, uint8_t *values, size_t count, float low, float unit) {
    float32x4_t lows = vdupq_n_f32(low), units = vdupq_n_f32(unit);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        uint16x8_t wide = vmovl_u8(vld1_u8(codes + i));
        decode_four(vget_low_u16(wide), values + 4 * i, lows, units);
        decode_four(vget_high_u16(wide), values + 4 * i + 16, lows, units);
    }
    return i;
}

static size_t widen(const uint8_t *values, size_t count, pio_bounds *bounds) {
    float32x4_t low = vdupq_n_f32(bounds->low), high = vdupq_n_f32(bounds->high);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        float32x4_t first = load(values, i), second = load(values, i + 4);
        low = vminq_f32(low, vminq_f32(first, second));
        high = vmaxq_f32(high, vmaxq_f32(first, second));
    }
    *bounds = (pio_bounds){vminvq_f32(low), vmaxvq_f32(high)};
    return i;
}

static inline uint16x4_t code_four(float32x4_t values, float32x4_t low, float32x4_t width) {
    return vmovn_u32(vcvtaq_u32_f32(vmulq_n_f32(vdivq_f32(vsubq_f32(values, low), width), 255.0f)));
}

static size_t to_codes(const uint8_t *values, uint8_t *codes, size_t count, float low, float width) {
    float32x4_t lows = vdupq_n_f32(low), widths = vdupq_n_f32(width);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        uint16x4_t first = code_four(load(values, i), lows, widths);
        uint16x4_t second = code_four(load(values, i + 4), lows, widths);
        vst1_u8(codes + i, vmovn_u16(vcombine_u16(first, second)));
    }
    return i;
}

const pio_quant8_kernels pio_quant8_neon = {decode, widen, to_codes};
#endif
