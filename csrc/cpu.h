/* Which vector instructions the kernels use. */
#ifndef PIO_CPU_H
#define PIO_CPU_H

#include <stdbool.h>

#if defined(__x86_64__) || defined(_M_X64)
#define PIO_X86 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define PIO_ARM 1
#endif

/* Per-function targets keep the rest of the library runnable on any x86-64. */
#if defined(__GNUC__) || defined(__clang__)
#define PIO_TARGET_AVX2 __attribute__((target("avx2,f16c")))
#define PIO_TARGET_AVX512 __attribute__((target("avx512f")))
#else
#define PIO_TARGET_AVX2
#define PIO_TARGET_AVX512
#endif

/* AVX-512 includes AVX2. */
typedef enum { PIO_SCALAR, PIO_AVX2, PIO_AVX512, PIO_NEON, PIO_LEVEL_COUNT } pio_level;

/* Slow under a hypervisor: ask once. */
bool pio_level_supported(pio_level level);

/* Scalar until it is set. Set it only to a supported level. */
extern pio_level pio_active_level;

#endif
