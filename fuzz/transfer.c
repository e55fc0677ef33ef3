/* Transfers from a file, from memory, from text and from any strided layout, against a plain loop with scalar casts. */
#include "transfer.h"
#include "cast.h"
#include "harness.h"
#include "text.h"

#define MOST_JOBS 3
#define MOST_ELEMENTS 96

static const int TYPES[] = {PIO_FLOAT16, PIO_FLOAT32, PIO_FLOAT64, PIO_BFLOAT16, PIO_E4M3, PIO_E5M2, PIO_COMPLEX128};
enum { FLOAT_TYPES = 6, ALL_TYPES = 7, FROM_FILE = 0, FROM_MEMORY = 1 };
static uint8_t scratch[PIO_SCRATCH_BYTES];

/* A layout that fits the file, and the number of its elements, or 0. `origin` is the offset of its first element. */
static uint64_t take_layout(input *in, pio_layout *layout, int64_t *origin) {
    int64_t count = 1, end = (int64_t)layout->width;
    layout->rank = take(in) % 6;
    layout->swap_width = take(in) & 1 && layout->width > 1 ? pio_min(layout->width, 8) : 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t size = layout->dims[axis] = 1 + take(in) % 72, stride = layout->strides[axis] = (int8_t)take(in);
        if (stride < 0) *origin -= (size - 1) * stride;
        end += (size - 1) * llabs(stride);
        count *= size;
    }
    return (uint64_t)end <= file.size ? (uint64_t)count : 0;
}

static void plain_gather(const uint8_t *source, const pio_layout *layout, uint64_t element, uint8_t *target) {
    for (int axis = layout->rank - 1; axis >= 0; element /= (uint64_t)layout->dims[axis--])
        source += (int64_t)(element % (uint64_t)layout->dims[axis]) * layout->strides[axis];
    for (size_t i = 0; i < layout->width; i++) target[i] = source[layout->swap_width ? i ^ (layout->swap_width - 1) : i];
}

/* Fills the job, and returns what it must produce, or NULL if the file is too short or its text is bad. */
static uint8_t *take_job(input *in, pio_job *job, pio_layout *layout) {
    uint8_t values[MOST_ELEMENTS * 16];
    int from = take(in) % ALL_TYPES, to = take(in) % FLOAT_TYPES, source = take(in) % 4;
    *job = (pio_job){source == FROM_FILE ? 0 : -1, file.data, NULL, take(in), NULL, take(in) % MOST_ELEMENTS,
                     TYPES[from], TYPES[from < FLOAT_TYPES ? to : from], 0, 0};
    size_t width = layout->width = pio_width(job->source_type);
    const uint8_t *plain = values;
    if (source > FROM_MEMORY) {
        int64_t origin = 0;
        uint64_t total = take_layout(in, layout, &origin);
        job->memory += total ? origin : 0;
        job->offset = total ? job->offset * job->offset % total : 0;
        job->count = pio_min(job->count, total - job->offset);
        for (size_t i = 0; i < job->count; i++) plain_gather(job->memory, layout, job->offset + i, values + i * width);
        pio_simplify_layout(layout);
        job->layout = layout;
    } else if (source == FROM_MEMORY) {
        job->offset %= file.size;
        job->count = pio_min(job->count, (file.size - job->offset) / width);
    }
    size_t size = job->count * pio_width(job->target_type);
    job->target = malloc(size);
    if (!job->layout && job->count) {
        size_t stored = job->count * width, leads = take(in) % 16;
        if (job->offset + stored > file.size) return NULL;
        plain = file.data + job->offset;
        if (leads && job->offset + stored + leads - 1 <= file.size) {
            job->text_size = (uint32_t)(stored + leads - 1);
            if (pio_decode_text(plain, job->text_size, values, stored) != stored) return NULL;
            plain = values;
        }
    }
    uint8_t *expected = malloc(size);
    pio_cast(plain, job->source_type, expected, job->target_type, job->count);
    return expected;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static pio_layout layouts[MOST_JOBS];
    pio_job jobs[MOST_JOBS];
    uint8_t *expected[MOST_JOBS], overflowed[MOST_JOBS] = {0};
    pio_failure failure = {0, 0};
    input in = file = (input){data, size};
    if (!size) return 0;
    uint8_t choice = take(&in);
    pio_transfer transfer = {jobs, 1 + choice % MOST_JOBS, scratch, &failure, choice & 128 ? overflowed : NULL, false};
    file_is_cold = (choice & 60) == 60; /* seldom, since it starts threads */
    pio_active_level = PIO_SCALAR;
    for (size_t i = 0; i < transfer.job_count; i++) expected[i] = take_job(&in, &jobs[i], &layouts[i]);
    pio_active_level = best_level() == PIO_AVX512 && choice & 64 ? PIO_AVX2 : best_level();
    pio_run_transfer(&transfer, 0, pio_plan_transfer(&transfer), 1);
    bool failed = false;
    for (size_t i = 0; i < transfer.job_count; i++) {
        int error = jobs[i].text_size ? PIO_BAD_TEXT : PIO_END_OF_FILE;
        if (!failed && (failed = !expected[i])) assert(failure.error == error && failure.job == i);
        if (!failed) assert(!memcmp(jobs[i].target, expected[i], jobs[i].count * pio_width(jobs[i].target_type)));
        free(jobs[i].target), free(expected[i]);
    }
    assert(failed || !failure.error);
    return 0;
}
