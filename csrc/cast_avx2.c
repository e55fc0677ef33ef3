#include "cast_kernels.h"

#ifdef PIO_X86
#include <immintrin.h>

#define STEP static inline PIO_TARGET_AVX2

STEP __m256i load(const uint8_t *p) { return _mm256_loadu_si256((const __m256i *)p); }
STEP __m128i load_half(const uint8_t *p) { return _mm_loadu_si128((const __m128i *)p); }
STEP __m256 load_floats(const uint8_t *p) { return _mm256_castsi256_ps(load(p)); }
STEP void store(uint8_t *p, __m256i v) { _mm256_storeu_si256((__m256i *)p, v); }
STEP void store_half(uint8_t *p, __m128i v) { _mm_storeu_si128((__m128i *)p, v); }
STEP void store_floats(uint8_t *p, __m256 v) { store(p, _mm256_castps_si256(v)); }
STEP __m256i splat(uint32_t value) { return _mm256_set1_epi32((int)value); }

STEP void f16_to_f32(const uint8_t *in, uint8_t *out) { store_floats(out, _mm256_cvtph_ps(load_half(in))); }

STEP void f32_to_f16(const uint8_t *in, uint8_t *out) {
    store_half(out, _mm256_cvtps_ph(load_floats(in), _MM_FROUND_TO_NEAREST_INT));
}

STEP void bf16_to_f32(const uint8_t *in, uint8_t *out) {
    store(out, _mm256_slli_epi32(_mm256_cvtepu16_epi32(load_half(in)), 16));
}

STEP __m256i round_bf16(__m256i bits) {
    __m256i magnitude = _mm256_and_si256(bits, splat(PIO_F32_MAGNITUDE));
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), splat(1));
    __m256i rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, splat(0x7fff)));
    __m256i nan = _mm256_or_si256(_mm256_xor_si256(bits, magnitude), splat(PIO_BF16_NAN << 16));
    __m256i is_nan = _mm256_cmpgt_epi32(magnitude, splat(PIO_F32_INFINITY));
    return _mm256_srli_epi32(_mm256_blendv_epi8(rounded, nan, is_nan), 16);
}

STEP void f32_to_bf16(const uint8_t *in, uint8_t *out) {
    __m256i packed = _mm256_packus_epi32(round_bf16(load(in)), round_bf16(load(in + 32)));
    store(out, _mm256_permute4x64_epi64(packed, 0xd8));
}

STEP __m128i bytes_as_halves(const uint8_t *in) {
    return _mm_unpacklo_epi8(_mm_setzero_si128(), _mm_loadl_epi64((const __m128i *)in));
}

STEP void e5m2_to_f32(const uint8_t *in, uint8_t *out) { store_floats(out, _mm256_cvtph_ps(bytes_as_halves(in))); }

STEP void e4m3_to_f32(const uint8_t *in, uint8_t *out) {
    __m128i halves = bytes_as_halves(in), magnitude = _mm_and_si128(halves, _mm_set1_epi16(0x7f00));
    __m128i is_nan = _mm_cmpeq_epi16(magnitude, _mm_set1_epi16(0x7f00));
    __m128i moved = _mm_blendv_epi8(_mm_srli_epi16(magnitude, 1), _mm_set1_epi16(0x7e00), is_nan);
    __m256 small = _mm256_cvtph_ps(_mm_or_si128(moved, _mm_xor_si128(halves, magnitude)));
    store_floats(out, _mm256_mul_ps(small, _mm256_set1_ps(256.0f)));
}

STEP __m256i round_float8(__m256i bits, pio_small_float f) {
    const int dropped = 23 - f.fraction;
    __m256i magnitude = _mm256_and_si256(bits, splat(PIO_F32_MAGNITUDE)), grid = splat(pio_subnormal_grid(f));
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(magnitude, dropped), splat(1));
    __m256i normal = _mm256_add_epi32(magnitude, _mm256_add_epi32(odd, splat(pio_rebias(f))));
    normal = _mm256_min_epu32(_mm256_srli_epi32(normal, dropped), splat(f.overflow));
    __m256 on_grid = _mm256_add_ps(_mm256_castsi256_ps(magnitude), _mm256_castsi256_ps(grid));
    __m256i subnormal = _mm256_sub_epi32(_mm256_castps_si256(on_grid), grid);
    __m256i code = _mm256_blendv_epi8(normal, subnormal, _mm256_cmpgt_epi32(splat(pio_smallest_normal(f)), magnitude));
    if (f.nan != f.overflow)
        code = _mm256_blendv_epi8(code, splat(f.nan), _mm256_cmpgt_epi32(magnitude, splat(PIO_F32_INFINITY)));
    return _mm256_or_si256(code, _mm256_srli_epi32(_mm256_xor_si256(bits, magnitude), 24));
}

STEP void f32_to_float8(const uint8_t *in, uint8_t *out, pio_small_float f) {
    __m256i words = _mm256_packus_epi32(round_float8(load(in), f), round_float8(load(in + 32), f));
    __m256i bytes = _mm256_packus_epi16(words, words);
    store_half(out, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

STEP void f32_to_e4m3(const uint8_t *in, uint8_t *out) { f32_to_float8(in, out, PIO_FORMAT_E4M3); }
STEP void f32_to_e5m2(const uint8_t *in, uint8_t *out) { f32_to_float8(in, out, PIO_FORMAT_E5M2); }

STEP void f32_to_f64(const uint8_t *in, uint8_t *out) {
    store(out, _mm256_castpd_si256(_mm256_cvtps_pd(_mm_castsi128_ps(load_half(in)))));
}

STEP void store_doubles(uint8_t *out, __m256i bits) {
    store_half(out, _mm_castps_si128(_mm256_cvtpd_ps(_mm256_castsi256_pd(bits))));
}

STEP void f64_to_f32(const uint8_t *in, uint8_t *out) { store_doubles(out, load(in)); }

STEP void f64_to_odd(const uint8_t *in, uint8_t *out) {
    __m256i bits = load(in), low = _mm256_set1_epi64x(PIO_STICKY_BITS);
    __m256i sticky = _mm256_add_epi64(_mm256_and_si256(bits, low), low);
    store_doubles(out, _mm256_andnot_si256(low, _mm256_or_si256(bits, sticky)));
}

/* Sixteen values a turn, in steps of `lanes`. The hardware prefetcher stops at each 4 KiB page; ours does not. */
#define KERNEL(step, lanes, from, to)                                                                  \
    static PIO_TARGET_AVX2 size_t all_##step(const uint8_t *source, uint8_t *target, size_t count) {  \
        size_t done = 0;                                                                               \
        for (; done + 16 <= count; done += 16) {                                                       \
            _mm_prefetch((const char *)((uintptr_t)source + done * from + PIO_PREFETCH_BYTES), _MM_HINT_T0); \
            for (size_t i = 0; i < 16; i += lanes) step(source + (done + i) * from, target + (done + i) * to); \
        }                                                                                              \
        return done;                                                                                   \
    }

KERNEL(f16_to_f32, 8, 2, 4)
KERNEL(bf16_to_f32, 8, 2, 4)
KERNEL(e4m3_to_f32, 8, 1, 4)
KERNEL(e5m2_to_f32, 8, 1, 4)
KERNEL(f64_to_f32, 4, 8, 4)
KERNEL(f32_to_f16, 8, 4, 2)
KERNEL(f32_to_bf16, 16, 4, 2)
KERNEL(f32_to_e4m3, 16, 4, 1)
KERNEL(f32_to_e5m2, 16, 4, 1)
KERNEL(f32_to_f64, 4, 4, 8)
KERNEL(f64_to_odd, 4, 8, 4)

const pio_cast_kernels pio_cast_avx2 = PIO_CAST_TABLE;
#endif
