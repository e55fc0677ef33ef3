#include "quant8_kernels.h"

#ifdef PIO_X86
#include <immintrin.h>

#define KERNEL static inline PIO_TARGET_AVX2

KERNEL __m256 load(const uint8_t *values, size_t i) {
    return _mm256_castsi256_ps(_mm256_loadu_si256((const __m256i *)(values + 4 * i)));
}

KERNEL void decode_eight(const uint8_t *codes, uint8_t *values, size_t i, __m256 low, __m256 unit) {
    __m256 levels = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(codes + i))));
    __m256 result = _mm256_add_ps(_mm256_mul_ps(levels, unit), low);
    _mm256_storeu_si256((__m256i *)(values + 4 * i), _mm256_castps_si256(result));
}

KERNEL size_t decode(const uint8_t *codes, uint8_t *values, size_t count, float low, float unit) {
    __m256 lows = _mm256_set1_ps(low), units = _mm256_set1_ps(unit);
    for (size_t i = 0; i + 8 < count; i += 8) decode_eight(codes, values, i, lows, units);
    decode_eight(codes, values, count - 8, lows, units); /* overlapping is quicker than a scalar tail */
    return count;
}

KERNEL size_t widen(const uint8_t *values, size_t count, pio_bounds *bounds) {
    __m256 low = _mm256_set1_ps(bounds->low), high = _mm256_set1_ps(bounds->high);
    size_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256 first = load(values, i), second = load(values, i + 8);
        low = _mm256_min_ps(low, _mm256_min_ps(first, second));
        high = _mm256_max_ps(high, _mm256_max_ps(first, second));
    }
    float lows[8], highs[8];
    _mm256_storeu_ps(lows, low);
    _mm256_storeu_ps(highs, high);
    for (int lane = 0; lane < 8; lane++) {
        bounds->low = lows[lane] < bounds->low ? lows[lane] : bounds->low;
        bounds->high = highs[lane] > bounds->high ? highs[lane] : bounds->high;
    }
    return i;
}

/* No instruction rounds halves away from zero, and adding 0.5 first would round up the float just below it. */
KERNEL __m256i code_eight(__m256 values, __m256 low, __m256 width) {
    __m256 level = _mm256_mul_ps(_mm256_div_ps(_mm256_sub_ps(values, low), width), _mm256_set1_ps(255.0f));
    __m256i whole = _mm256_cvttps_epi32(level);
    __m256 up = _mm256_cmp_ps(_mm256_sub_ps(level, _mm256_cvtepi32_ps(whole)), _mm256_set1_ps(0.5f), _CMP_GE_OQ);
    return _mm256_sub_epi32(whole, _mm256_castps_si256(up));
}

KERNEL size_t to_codes(const uint8_t *values, uint8_t *codes, size_t count, float low, float width) {
    __m256 lows = _mm256_set1_ps(low), widths = _mm256_set1_ps(width);
    size_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256i first = code_eight(load(values, i), lows, widths);
        __m256i second = code_eight(load(values, i + 8), lows, widths);
        __m256i words = _mm256_permute4x64_epi64(_mm256_packus_epi32(first, second), 0xd8);
        __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
        _mm_storeu_si128((__m128i *)(codes + i), bytes);
    }
    return i;
}

const pio_quant8_kernels pio_quant8_avx2 = {decode, widen, to_codes};
#endif
