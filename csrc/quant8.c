#include <float.h>
#include <string.h>

#include "parallel.h"
#include "quant8_kernels.h"
#include "system.h"

#define BOUNDS_BYTES sizeof(pio_bounds)
#define TASK_ELEMENTS (PIO_HUGE_PAGE / sizeof(float))

/* NULL where the scalar loops, which are the definition, do everything. */
static inline const pio_quant8_kernels *kernels_for(size_t count) {
    if (count < PIO_QUANT8_LANES) return NULL;
#if defined(PIO_X86)
    if (pio_active_level >= PIO_AVX2) return &pio_quant8_avx2;
#elif defined(PIO_ARM)
    if (pio_active_level == PIO_NEON) return &pio_quant8_neon;
#endif
    return NULL;
}

static inline float value_at(const uint8_t *values, size_t i) {
    float value;
    memcpy(&value, values + i * sizeof value, sizeof value);
    return value;
}

static inline void decode_codes(pio_bounds bounds, const uint8_t *codes, uint8_t *values, size_t count) {
    const pio_quant8_kernels *kernels = kernels_for(count);
    float unit = (bounds.high - bounds.low) / 255.0f;
    for (size_t i = kernels ? kernels->decode(codes, values, count, bounds.low, unit) : 0; i < count; i++) {
        float scaled = (float)codes[i] * unit, value = scaled + bounds.low;
        memcpy(values + i * sizeof value, &value, sizeof value);
    }
}

/* `bytes` starts at a code of the chunk with these bounds, of which `left` elements remain. */
static void decode_chunks(pio_bounds bounds, const uint8_t *bytes, uint64_t left, uint64_t step, uint8_t *values,
                          size_t count) {
    for (;; left = step) {
        size_t length = (size_t)pio_min(left, count);
        decode_codes(bounds, bytes, values, length);
        if ((count -= length) == 0) return;
        memcpy(&bounds, bytes + length, BOUNDS_BYTES);
        bytes += length + BOUNDS_BYTES;
        values += length * sizeof(float);
    }
}

static int decode_part(const pio_quant8_run *run, uint64_t first, size_t count, uint8_t *scratch) {
    uint64_t chunk = (run->skipped + first) / run->step, inside = (run->skipped + first) % run->step;
    uint64_t offset = run->codes_offset + first + chunk * BOUNDS_BYTES;
    uint64_t bounds_offset = chunk ? offset - inside - BOUNDS_BYTES : run->bounds_offset;
    pio_bounds bounds;
    if (run->memory) {
        memcpy(&bounds, run->memory + bounds_offset, BOUNDS_BYTES);
    } else {
        size_t size = count + (size_t)((inside + count - 1) / run->step) * BOUNDS_BYTES;
        int error = pio_read_at(run->descriptor, bounds_offset, (uint8_t *)&bounds, BOUNDS_BYTES);
        if (error || (error = pio_read_at(run->descriptor, offset, scratch, size)) != 0) return error;
    }
    const uint8_t *bytes = run->memory ? run->memory + offset : scratch;
    decode_chunks(bounds, bytes, run->step - inside, run->step, run->target + first * sizeof(float), count);
    return 0;
}

typedef struct {
    const pio_quant8_run *run;
    uint8_t *scratch;
    int errors[PIO_MAX_THREADS];
} decoding;

static void decode_task(void *context, uint64_t task, int worker) {
    decoding *job = context;
    const pio_quant8_run *run = job->run;
    uint8_t *scratch = run->memory ? NULL : job->scratch + (size_t)worker * PIO_QUANT8_SCRATCH_BYTES;
    uint64_t first = task * TASK_ELEMENTS, end = pio_min(first + TASK_ELEMENTS, run->count);
    uint64_t part = PIO_QUANT8_SCRATCH_BYTES / (2 + BOUNDS_BYTES / run->step); /* fits the scratch, bounds and all */
    for (; first < end && !job->errors[worker]; first += part)
        job->errors[worker] = decode_part(run, first, (size_t)pio_min(part, end - first), scratch);
}

int pio_quant8_decode(const pio_quant8_run *run, uint8_t *scratch, int threads) {
    decoding job = {run, scratch, {0}};
    pio_parallel(decode_task, &job, 0, (run->count + TASK_ELEMENTS - 1) / TASK_ELEMENTS, threads);
    for (int worker = 0; worker < threads && worker < PIO_MAX_THREADS; worker++)
        if (job.errors[worker]) return job.errors[worker];
    return 0;
}

bool pio_quant8_fits(pio_bounds bounds) {
    const uint8_t highest = 255;
    float value;
    decode_codes(bounds, &highest, (uint8_t *)&value, 1);
    return value <= FLT_MAX;
}

pio_bounds pio_quant8_widen(pio_bounds bounds, const uint8_t *values, size_t count) {
    const pio_quant8_kernels *kernels = kernels_for(count);
    float before = bounds.low;
    size_t done = kernels ? kernels->widen(values, count, &bounds) : 0;
    if (done && bounds.low == 0) { /* the first zero keeps its sign */
        bounds.low = before;
        for (size_t i = 0; i < done && bounds.low != 0; i++) bounds.low = value_at(values, i);
    }
    for (size_t i = done; i < count; i++) {
        float value = value_at(values, i);
        bounds.low = value < bounds.low ? value : bounds.low;
        bounds.high = value > bounds.high ? value : bounds.high;
    }
    return bounds;
}

void pio_quant8_codes(pio_bounds bounds, const uint8_t *values, uint8_t *codes, size_t count) {
    const pio_quant8_kernels *kernels = kernels_for(count);
    float width = bounds.high - bounds.low;
    if (width == 0) { /* the converter gets NaN, which x86 turns into the code 0 */
        memset(codes, 0, count);
        return;
    }
    for (size_t i = kernels ? kernels->codes(values, codes, count, bounds.low, width) : 0; i < count; i++) {
        float level = (value_at(values, i) - bounds.low) / width * 255.0f;
        int whole = level >= 0 && level <= 255 ? (int)level : 0; /* in range, unless another thread changed a value */
        codes[i] = (uint8_t)(whole + (level - (float)whole >= 0.5f));
    }
}

typedef struct {
    const uint8_t *values;
    size_t count, step, chunks_per_task;
    uint8_t *payload;
    bool overflowed[PIO_MAX_THREADS];
} encoding;

static void encode_task(void *context, uint64_t task, int worker) {
    encoding *job = context;
    size_t chunk = (size_t)task * job->chunks_per_task, end = chunk + job->chunks_per_task;
    for (; chunk < end && chunk * job->step < job->count; chunk++) {
        size_t first = chunk * job->step, length = (size_t)pio_min(job->step, job->count - first);
        const uint8_t *values = job->values + first * sizeof(float);
        uint8_t *target = job->payload + first + chunk * BOUNDS_BYTES;
        pio_bounds bounds = pio_quant8_widen(PIO_NO_BOUNDS, values, length);
        memcpy(target, &bounds, BOUNDS_BYTES);
        pio_quant8_codes(bounds, values, target + BOUNDS_BYTES, length);
        if (!pio_quant8_fits(bounds)) job->overflowed[worker] = true;
    }
}

bool pio_quant8_encode(const uint8_t *values, size_t count, size_t step, uint8_t *payload, int threads) {
    encoding job = {values, count, step, TASK_ELEMENTS / 8 / step + 1, payload, {false}};
    size_t per_task = job.chunks_per_task * step;
    pio_parallel(encode_task, &job, 0, (count + per_task - 1) / per_task, threads);
    for (int worker = 0; worker < threads && worker < PIO_MAX_THREADS; worker++)
        if (job.overflowed[worker]) return false;
    return true;
}
