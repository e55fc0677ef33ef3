/* Every vector level against the scalar kernels, bit for bit. It needs no Python, so it runs under an emulator. */
#include <stdio.h>
#include <string.h>

#include "cast.h"
#include "cpu.h"

#define COUNT (6 * 65536)

static const int TYPES[] = {PIO_FLOAT64, PIO_FLOAT32, PIO_FLOAT16, PIO_BFLOAT16, PIO_E4M3, PIO_E5M2};
static uint8_t source[COUNT * 8 + 1], expected[COUNT * 8 + 1], found[COUNT * 8 + 1];

/* Every pattern of the top 16 bits, each over low bits that make ties, near-ties and noise. */
static void fill(size_t width) {
    uint64_t noise = 1;
    for (size_t i = 0; i < COUNT; i++) {
        noise = noise * UINT64_C(6364136223846793005) + 1;
        uint64_t tie = noise >> 58 << 42;
        uint64_t lows[] = {0, tie, tie + (UINT64_C(1) << (64 - 8 * width)), tie - 1, UINT64_MAX, noise >> 16};
        uint64_t bits = ((uint64_t)i << 48 | (lows[i >> 16] & (UINT64_MAX >> 16))) >> (64 - 8 * width);
        memcpy(source + 1 + i * width, &bits, width);
    }
}

static int differs(pio_level level, int from, int to, size_t count) {
    size_t checked = (size_t)pio_min((count + 32) * pio_width(to), sizeof found);
    memset(expected, 0xaa, checked);
    memset(found, 0xaa, checked);
    pio_active_level = PIO_SCALAR;
    pio_cast(source + 1, from, expected + 1, to, count);
    pio_active_level = level;
    pio_cast(source + 1, from, found + 1, to, count);
    if (!memcmp(expected, found, checked)) return 0;
    printf("level %d differs from type %d to type %d over %zu values\n", level, from, to, count);
    return 1;
}

int main(void) {
    int failures = 0;
    for (pio_level level = PIO_SCALAR; level < PIO_LEVEL_COUNT; level++) {
        if (!pio_level_supported(level)) continue;
        for (int from = 0; from < 6; from++) {
            fill(pio_width(TYPES[from]));
            for (int to = 0; to < 6; to++) {
                failures += differs(level, TYPES[from], TYPES[to], COUNT);
                for (size_t count = 0; count < 70; count++) failures += differs(level, TYPES[from], TYPES[to], count);
            }
        }
        printf("casts: level %d checked\n", level);
    }
    return failures != 0;
}
