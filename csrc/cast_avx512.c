/* Only the conversions that are bound by arithmetic. The others measure no faster than with AVX2. */
#include "cast_kernels.h"

#ifdef PIO_X86
#include <immintrin.h>

#define STEP static inline PIO_TARGET_AVX512

STEP __m512i splat(uint32_t value) { return _mm512_set1_epi32((int)value); }

STEP void f32_to_bf16(__m512i bits, uint8_t *out) {
    __m512i magnitude = _mm512_and_si512(bits, splat(PIO_F32_MAGNITUDE));
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), splat(1));
    __m512i rounded = _mm512_add_epi32(bits, _mm512_add_epi32(odd, splat(0x7fff)));
    __mmask16 is_nan = _mm512_cmpgt_epi32_mask(magnitude, splat(PIO_F32_INFINITY));
    rounded = _mm512_mask_or_epi32(rounded, is_nan, _mm512_xor_si512(bits, magnitude), splat(PIO_BF16_NAN << 16));
    _mm256_storeu_si256((__m256i *)out, _mm512_cvtepi32_epi16(_mm512_srli_epi32(rounded, 16)));
}

STEP void f32_to_float8(__m512i bits, uint8_t *out, pio_small_float f) {
    const unsigned dropped = 23u - (unsigned)f.fraction;
    __m512i magnitude = _mm512_and_si512(bits, splat(PIO_F32_MAGNITUDE)), grid = splat(pio_subnormal_grid(f));
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(magnitude, dropped), splat(1));
    __m512i code = _mm512_add_epi32(magnitude, _mm512_add_epi32(odd, splat(pio_rebias(f))));
    code = _mm512_min_epu32(_mm512_srli_epi32(code, dropped), splat(f.overflow));
    __m512 on_grid = _mm512_add_ps(_mm512_castsi512_ps(magnitude), _mm512_castsi512_ps(grid));
    __mmask16 is_subnormal = _mm512_cmplt_epi32_mask(magnitude, splat(pio_smallest_normal(f)));
    code = _mm512_mask_sub_epi32(code, is_subnormal, _mm512_castps_si512(on_grid), grid);
    code = _mm512_mask_mov_epi32(code, _mm512_cmpgt_epi32_mask(magnitude, splat(PIO_F32_INFINITY)), splat(f.nan));
    code = _mm512_or_si512(code, _mm512_srli_epi32(_mm512_xor_si512(bits, magnitude), 24));
    _mm_storeu_si128((__m128i *)out, _mm512_cvtepi32_epi8(code));
}

STEP void f32_to_e4m3(__m512i bits, uint8_t *out) { f32_to_float8(bits, out, PIO_FORMAT_E4M3); }
STEP void f32_to_e5m2(__m512i bits, uint8_t *out) { f32_to_float8(bits, out, PIO_FORMAT_E5M2); }

#define KERNEL(step, to)                                                                                   \
    static PIO_TARGET_AVX512 size_t all_##step(const uint8_t *source, uint8_t *target, size_t count) {    \
        size_t done = 0;                                                                                   \
        for (; done + 16 <= count; done += 16) {                                                           \
            _mm_prefetch((const char *)((uintptr_t)source + done * 4 + PIO_PREFETCH_BYTES), _MM_HINT_T0); \
            step(_mm512_loadu_si512(source + done * 4), target + done * to);                               \
        }                                                                                                  \
        return done;                                                                                       \
    }

KERNEL(f32_to_bf16, 2)
KERNEL(f32_to_e4m3, 1)
KERNEL(f32_to_e5m2, 1)

const pio_cast_kernels pio_cast_avx512 = {
    .from_float32 = {[PIO_BFLOAT16] = all_f32_to_bf16, [PIO_E4M3] = all_f32_to_e4m3, [PIO_E5M2] = all_f32_to_e5m2}};
#endif
