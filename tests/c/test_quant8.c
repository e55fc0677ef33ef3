/* Every supported level of the 8-bit kernels against the scalar one: all tail lengths, odd addresses, hard values. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "quant8.h"

enum { NORMAL, ZEROS, HALVES, SUBNORMAL, NEGATIVE, CONSTANT, ANY_EXPONENT, STYLES };

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (uint32_t)(state >> 32);
}

static float sample(int style, size_t i) {
    uint32_t bits = next_random();
    float value = (float)(bits >> 8) / (1 << 24);
    switch (style) {
    case NORMAL: return value - 0.5f;
    case ZEROS: return bits % 4 ? value : bits & 4 ? 0.0f : -0.0f;
    case HALVES: return i % 7 == 0 ? 0 : i % 7 == 1 ? 255 : i % 7 == 2 ? 0.49999997f : (float)(bits % 510) / 2;
    case NEGATIVE: return -value;
    case CONSTANT: return 3.25f;
    case SUBNORMAL: bits &= 0x807fffff; break;
    default: bits &= 0xfeffffff;
    }
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The payload, then its values from element `first` on, in one exactly sized block at an odd address. */
static uint8_t *round_trip(pio_level level, const uint8_t *values, size_t count, size_t step, size_t first,
                           size_t *size) {
    size_t payload = count + 8 * ((count + step - 1) / step), chunk = first / step;
    *size = 1 + payload + 4 * (count - first);
    uint8_t *block = calloc(*size, 1);
    int threads = level == PIO_SCALAR ? 1 : 3;
    pio_active_level = level;
    block[0] = pio_quant8_encode(values, count, step, block + 1, threads);
    pio_quant8_run run = {-1, block + 1, chunk * (step + 8), first + 8 * chunk + 8, step, first % step,
                          block + 1 + payload, count - first};
    pio_quant8_decode(&run, NULL, threads);
    return block;
}

static int differences(pio_level level, int style, size_t count, size_t step) {
    uint8_t *values = malloc(4 * count + 1);
    for (size_t i = 0; i < count; i++) {
        float value = sample(style, i);
        memcpy(values + 1 + 4 * i, &value, sizeof value);
    }
    size_t size, first = count % 2 ? next_random() % count : 0;
    uint8_t *expected = round_trip(PIO_SCALAR, values + 1, count, step, first, &size);
    uint8_t *found = round_trip(level, values + 1, count, step, first, &size);
    int differs = memcmp(expected, found, size) != 0;
    if (differs) printf("level %d differs: style %d, %zu values, step %zu\n", (int)level, style, count, step);
    free(values);
    free(expected);
    free(found);
    return differs;
}

int main(void) {
    int failures = 0, levels = 0;
    for (int level = 0; level < PIO_LEVEL_COUNT; level++) {
        if (!pio_level_supported((pio_level)level)) continue;
        levels++;
        for (int style = 0; style < STYLES; style++)
            for (size_t count = 1; count <= 130; count++)
                for (size_t step = 1; step <= count; step += 1 + step / 24)
                    failures += differences((pio_level)level, style, count, step);
        failures += differences((pio_level)level, NORMAL, 1200000, 1171);
    }
    printf("quant8: %d levels, %d differences\n", levels, failures);
    return failures != 0;
}
