/* The 8-bit kernels: any run of any payload, and the vector code against the scalar definition. */
#include "quant8.h"
#include "harness.h"

static uint8_t scratch[PIO_QUANT8_SCRATCH_BYTES];

static bool finite_at(const uint8_t *value) { return (value[3] & 0x7f) != 0x7f || value[2] < 0x80; }

static void check_decode(input payload, size_t step, size_t first, size_t count) {
    size_t chunk = step + sizeof(pio_bounds), rest = payload.size % chunk;
    size_t total = payload.size / chunk * step + (rest > sizeof(pio_bounds) ? rest - sizeof(pio_bounds) : 0);
    if (!total) return;
    first %= total;
    count = total - first - count % (total - first);
    uint64_t start = first / step * chunk;
    uint8_t *scalar = malloc(4 * count), *vector = malloc(4 * count);
    pio_quant8_run run = {0, payload.data, start, start + sizeof(pio_bounds) + first % step, step, first % step,
                          vector, count};
    pio_active_level = best_level();
    assert(pio_quant8_decode(&run, NULL, 1) == 0);
    pio_active_level = PIO_SCALAR;
    file = payload, run.memory = NULL, run.target = scalar;
    assert(pio_quant8_decode(&run, scratch, 1) == 0);
    for (size_t at = 0; at < 4 * count; at += 4)
        assert(!memcmp(scalar + at, vector + at, 4) || (!finite_at(scalar + at) && !finite_at(vector + at)));
    free(scalar), free(vector);
}

static void check_encode(input values, size_t step) {
    size_t count = values.size / 4, size = count + (count + step - 1) / step * sizeof(pio_bounds);
    uint8_t *scalar = malloc(size), *vector = malloc(size);
    bool finite = true;
    for (size_t i = 0; i < count; i++) finite &= finite_at(values.data + 4 * i);
    pio_active_level = PIO_SCALAR;
    bool fits = pio_quant8_encode(values.data, count, step, scalar, 1);
    pio_active_level = best_level();
    bool agrees = fits == pio_quant8_encode(values.data, count, step, vector, 1);
    assert(!finite || (agrees && (!fits || !memcmp(scalar, vector, size))));
    free(scalar), free(vector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input in = {data, size};
    size_t choice = take(&in), first = take(&in), count = take(&in);
    if (choice & 1) check_encode(in, 1 + choice / 2);
    else check_decode(in, 1 + choice / 2, first, count);
    return 0;
}
