#include "cpu.h"

#include <stdint.h>

pio_level pio_active_level = PIO_SCALAR;

#ifdef PIO_X86
#ifdef _MSC_VER
#include <intrin.h>
static void cpuid(int leaf, uint32_t out[4]) { __cpuidex((int *)out, leaf, 0); }
static uint64_t saved_registers(void) { return _xgetbv(0); }
#else
#include <cpuid.h>
static void cpuid(int leaf, uint32_t out[4]) { __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]); }
static uint64_t saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}
#endif

static bool has_avx2(void) {
    const uint32_t osxsave_avx_f16c = 7u << 27, avx2 = 1u << 5, xmm_ymm = 6;
    uint32_t registers[4];
    cpuid(0, registers);
    if (registers[0] < 7) return false;
    cpuid(1, registers);
    if ((registers[2] & osxsave_avx_f16c) != osxsave_avx_f16c) return false;
    if ((saved_registers() & xmm_ymm) != xmm_ymm) return false;
    cpuid(7, registers);
    return registers[1] & avx2;
}

static bool has_avx512(void) {
    const uint32_t avx512f = 1u << 16, masks_and_zmm = 0xe0;
    uint32_t registers[4];
    if (!has_avx2() || (saved_registers() & masks_and_zmm) != masks_and_zmm) return false;
    cpuid(7, registers);
    return registers[1] & avx512f;
}
#endif

bool pio_level_supported(pio_level level) {
#if defined(PIO_X86)
    if (level == PIO_AVX2) return has_avx2();
    if (level == PIO_AVX512) return has_avx512();
#elif defined(PIO_ARM)
    if (level == PIO_NEON) return true;
#endif
    return level == PIO_SCALAR;
}
