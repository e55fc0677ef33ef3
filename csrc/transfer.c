#include "transfer.h"

#include "cast.h"
#include "parallel.h"

#define SMALL_READ ((size_t)16 << 10) /* below this a system call costs more than a second copy */
#define PREFAULT_FROM ((size_t)64 << 10)
#define WATCH_BLOCK 8192 /* values checked for overflow while they are still in cache */

typedef struct {
    uint8_t *scratch;
    uint8_t *overflowed; /* this job's flag, or NULL */
    /* The part of a file that the scratch space holds. */
    int descriptor;
    uint64_t start, end;
} worker_state;

static uint64_t target_bytes(const pio_job *job) { return job->count * pio_width(job->target_type); }
static uint64_t source_bytes(const pio_job *job) { return job->count * pio_width(job->source_type); }
static uint64_t tasks_for(uint64_t bytes) { return (bytes + PIO_TASK_BYTES - 1) / PIO_TASK_BYTES; }

/* Jobs are laid end to end and each task takes one stretch. A job longer than a task starts on a task's boundary and
 * is cut at the next ones; any other goes whole to the task in which it starts. */
uint64_t pio_plan_transfer(pio_transfer *transfer) {
    uint64_t position = 0;
    for (pio_job *job = transfer->jobs; job < transfer->jobs + transfer->job_count; job++) {
        if (target_bytes(job) > PIO_TASK_BYTES) position = tasks_for(position) * PIO_TASK_BYTES;
        job->position = position;
        position += target_bytes(job);
    }
    return tasks_for(position);
}

/* How many values may come out as NaN or infinity. e4m3 has no infinity, so one that went in would come out as NaN. */
static size_t spared(const uint8_t *values, int from, int to, size_t count) {
    size_t nonfinite = pio_count_nonfinite(values, from, count);
    return to == PIO_E4M3 ? nonfinite - pio_count_infinite(values, from, count) : nonfinite;
}

static void convert(const pio_job *job, const uint8_t *source, uint8_t *target, size_t count, uint8_t *overflowed) {
    int from = job->source_type, to = job->target_type;
    if (!overflowed || from == to || pio_width(to) > pio_width(from)) {
        pio_cast(source, from, target, to, count);
        return;
    }
    for (size_t done = 0; done < count; done += WATCH_BLOCK) {
        size_t length = (size_t)pio_min(WATCH_BLOCK, count - done);
        const uint8_t *in = source + done * pio_width(from);
        uint8_t *out = target + done * pio_width(to);
        pio_cast(in, from, out, to, length);
        size_t nonfinite = pio_count_nonfinite(out, to, length);
        if (nonfinite && nonfinite > spared(in, from, to, length)) *overflowed = 1;
    }
}

static bool is_small_read(const pio_job *job) { return job->descriptor >= 0 && source_bytes(job) <= SMALL_READ; }

/* One read serves this job and the small ones that follow it closely in the file. */
static int read_small(const pio_job *job, const pio_job *jobs_end, worker_state *w) {
    uint64_t end = job->offset + source_bytes(job);
    if (w->descriptor != job->descriptor || job->offset < w->start || end > w->end) {
        w->descriptor = job->descriptor;
        w->start = job->offset;
        w->end = end;
        for (const pio_job *next = job + 1; next < jobs_end; next++) {
            uint64_t next_end = next->offset + source_bytes(next);
            if (!is_small_read(next) || next->descriptor != job->descriptor || next->offset < w->end ||
                next->offset - w->end > SMALL_READ || next_end - w->start > PIO_SCRATCH_BYTES)
                break;
            w->end = next_end;
        }
        int error = pio_read_at(job->descriptor, w->start, w->scratch, (size_t)(w->end - w->start));
        if (error && w->end > end) { /* the fault may belong to a later job */
            w->end = end;
            error = pio_read_at(job->descriptor, w->start, w->scratch, (size_t)(end - w->start));
        }
        if (error) return error;
    }
    convert(job, w->scratch + (job->offset - w->start), job->target, (size_t)job->count, w->overflowed);
    return 0;
}

/* Unconverted elements of a file or a strided view. */
static int fetch(const pio_job *job, uint64_t first, size_t count, uint8_t *target) {
    size_t width = pio_width(job->source_type);
    if (!job->layout) return pio_read_at(job->descriptor, job->offset + first * width, target, count * width);
    pio_gather(job->memory, job->layout, job->offset + first, count, target);
    return 0;
}

static int move(const pio_job *job, uint64_t first, size_t count, worker_state *w) {
    size_t source_width = pio_width(job->source_type), target_width = pio_width(job->target_type);
    uint8_t *target = job->target + first * target_width;
    if (job->descriptor < 0 && !job->layout) {
        convert(job, job->memory + job->offset + first * source_width, target, count, w->overflowed);
        return 0;
    }
    if (count * target_width >= PREFAULT_FROM) pio_prefault(target, count * target_width);
    if (job->source_type == job->target_type) return fetch(job, first, count, target);
    w->descriptor = -1;
    for (size_t done = 0, length; done < count; done += length) {
        length = (size_t)pio_min(PIO_SCRATCH_BYTES / source_width, count - done);
        int error = fetch(job, first + done, length, w->scratch);
        if (error) return error;
        convert(job, w->scratch, target + done * target_width, length, w->overflowed);
    }
    return 0;
}

static const pio_job *first_job_from(const pio_transfer *transfer, uint64_t position) {
    size_t low = 0, high = transfer->job_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (transfer->jobs[middle].position < position) low = middle + 1;
        else high = middle;
    }
    return transfer->jobs + low;
}

static void run_task(void *context, uint64_t task, int worker) {
    const pio_transfer *transfer = context;
    const uint64_t start = task * PIO_TASK_BYTES;
    const pio_job *job = first_job_from(transfer, start), *end = first_job_from(transfer, start + PIO_TASK_BYTES);
    pio_failure *failure = &transfer->failures[worker];
    worker_state w = {transfer->scratch + (size_t)worker * PIO_SCRATCH_BYTES, NULL, -1, 0, 0};
    if (job > transfer->jobs && target_bytes(job - 1) > PIO_TASK_BYTES) job--;
    for (; job < end && !failure->error; job++) {
        size_t index = (size_t)(job - transfer->jobs), width = pio_width(job->target_type);
        uint64_t first = job->position < start ? (start - job->position) / width : 0;
        if (first >= job->count) continue;
        if (transfer->overflowed) w.overflowed = transfer->overflowed + (size_t)worker * transfer->job_count + index;
        size_t count = (size_t)pio_min(job->count - first, PIO_TASK_BYTES / width);
        int error = is_small_read(job) ? read_small(job, end, &w) : move(job, first, count, &w);
        if (error) *failure = (pio_failure){error, index};
    }
}

void pio_run_transfer(pio_transfer *transfer, uint64_t first_task, uint64_t end_task, int threads) {
    pio_parallel(run_task, transfer, first_task, end_task, threads);
}
