/* paddle-mobile's 8-bit weights. A payload is a run of chunks: two float32 bounds, then one code per element.
 * Every chunk but the last has `step` elements. No pointer needs alignment. */
#ifndef PIO_QUANT8_H
#define PIO_QUANT8_H

#include "types.h"

#define PIO_QUANT8_SCRATCH_BYTES ((size_t)256 << 10)

typedef struct {
    float low, high;
} pio_bounds;

/* What the converter starts each chunk with. `high` is the smallest normal float, so it never ends up below that. */
#define PIO_NO_BOUNDS ((pio_bounds){3.40282347e+38f, 1.17549435e-38f})

/* A run of elements to decode, which may start and end inside a chunk. Offsets count from the source's start. */
typedef struct {
    int descriptor;
    const uint8_t *memory; /* used instead of the descriptor, unless NULL */
    uint64_t bounds_offset, codes_offset; /* of the first element's chunk, and of its code */
    uint64_t step, skipped; /* skipped: the elements of that chunk before the first */
    uint8_t *target;
    uint64_t count;
} pio_quant8_run;

/* `scratch` holds PIO_QUANT8_SCRATCH_BYTES for each thread, and only a descriptor needs it. Returns as pio_read_at. */
int pio_quant8_decode(const pio_quant8_run *run, uint8_t *scratch, int threads);

/* Whether every code decodes to a finite value. Rounding can carry the highest one past its bound. */
bool pio_quant8_fits(pio_bounds bounds);

/* The values below are finite float32. */
pio_bounds pio_quant8_widen(pio_bounds bounds, const uint8_t *values, size_t count);
void pio_quant8_codes(pio_bounds bounds, const uint8_t *values, uint8_t *codes, size_t count);

/* Whole chunks: `payload` takes count + 8 * ceil(count / step) bytes. False if a chunk does not fit. */
bool pio_quant8_encode(const uint8_t *values, size_t count, size_t step, uint8_t *payload, int threads);

#endif
