#include "transfer.h"

#include <string.h>

#include "cast.h"
#include "parallel.h"
#include "text.h"

#define SMALL_READ ((size_t)16 << 10) /* below this a system call costs more than a second copy */
#define HALF_SCRATCH (PIO_SCRATCH_BYTES / 2)
#define TEXT_BLOCK (PIO_HUGE_PAGE / 32) /* well under HALF_SCRATCH */
#define PREFAULT_FROM ((size_t)64 << 10)
#define PROBE_EVERY (PIO_HUGE_PAGE * 143 / 9) /* not round, or each probe could hit a header */
#define TASKS_PER_FETCH 4
#define FETCHES_AT_ONCE 8 /* each has a request or two in the disk's queue */
#define WATCH_BLOCK 8192 /* values checked for overflow while they are still in cache */

typedef struct {
    uint8_t *scratch;
    uint8_t *overflowed; /* this job's flag, or NULL */
    /* The part of a file that the scratch space holds. */
    int descriptor;
    uint64_t start, end;
} worker_state;

static uint64_t target_bytes(const pio_job *job) { return job->count * pio_width(job->target_type); }
static uint64_t source_bytes(const pio_job *job) {
    return job->text_size ? job->text_size : job->count * pio_width(job->source_type);
}
static uint64_t tasks_for(uint64_t bytes) { return (bytes + PIO_TASK_BYTES - 1) / PIO_TASK_BYTES; }

/* Asks for one byte in every so many. If most have to come from the disk, the few pages that are cached stand in the way
 * of huge ones, so they are dropped: those of the probes and of the headers. */
static bool is_cold(const pio_transfer *transfer) {
    const pio_job *end = transfer->jobs + transfer->job_count;
    uint64_t passed = 0, next_probe = PROBE_EVERY / 2, cold = 0, probes = 0;
    for (const pio_job *job = transfer->jobs; job < end; passed += source_bytes(job++))
        for (; next_probe < passed + source_bytes(job); next_probe += PROBE_EVERY, probes++) {
            uint64_t offset = job->offset + (next_probe - passed);
            if (job->descriptor < 0 || !pio_is_cold(job->descriptor, offset)) continue;
            pio_uncache(job->descriptor, offset);
            cold++;
        }
    if (2 * cold <= probes) return false;
    for (const pio_job *job = transfer->jobs; job < end; job++)
        if (job->descriptor >= 0 && source_bytes(job) >= PIO_SCRATCH_BYTES) pio_uncache(job->descriptor, job->offset);
    return true;
}

/* Jobs are laid end to end and each task takes one stretch. A job longer than a task starts on a task's boundary and
 * is cut at the next ones, unless it is text; any other goes whole to the task in which it starts. */
uint64_t pio_plan_transfer(pio_transfer *transfer) {
    uint64_t position = 0;
    if (!transfer->job_count) return 0; /* `jobs` may be NULL */
    for (pio_job *job = transfer->jobs; job < transfer->jobs + transfer->job_count; job++) {
        if (target_bytes(job) > PIO_TASK_BYTES) position = tasks_for(position) * PIO_TASK_BYTES;
        job->position = position;
        position += target_bytes(job);
    }
    transfer->is_cold = is_cold(transfer);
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

/* A whole job, since its elements can only be found by counting. Without `text` that is read into the first half of the
 * scratch space. It is decoded into the second, which may be left with part of an element. */
static int move_text(const pio_job *job, const uint8_t *text, worker_state *w) {
    const size_t width = pio_width(job->source_type), target_width = pio_width(job->target_type);
    uint8_t *values = w->scratch + HALF_SCRATCH;
    uint64_t done = 0;
    size_t held = 0;
    if (target_bytes(job) >= PREFAULT_FROM) pio_prefault(job->target, (size_t)target_bytes(job));
    if (!text) w->descriptor = -1;
    for (size_t at = 0, size; at < job->text_size; at += size) {
        size = (size_t)pio_min(TEXT_BLOCK, job->text_size - at);
        const uint8_t *block = text ? text + at : w->scratch;
        int error = text ? 0 : pio_read_at(job->descriptor, job->offset + at, w->scratch, size);
        if (error) return error;
        size -= at + size < job->text_size && block[size - 1] >= 0xC2; /* half a character */
        size_t room = (size_t)pio_min(size, (job->count - done) * width - held);
        size_t added = pio_decode_text(block, size, values + held, room);
        if (added == PIO_NOT_TEXT) return PIO_BAD_TEXT;
        size_t count = (held + added) / width;
        convert(job, values, job->target + done * target_width, count, w->overflowed);
        held = (held + added) % width;
        memmove(values, values + count * width, held);
        done += count;
    }
    return done == job->count ? 0 : PIO_BAD_TEXT;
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
                next->offset - w->end > SMALL_READ || next_end - w->start > HALF_SCRATCH)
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
    const uint8_t *source = w->scratch + (job->offset - w->start);
    if (job->text_size) return move_text(job, source, w);
    convert(job, source, job->target, (size_t)job->count, w->overflowed);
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
    if (job->text_size) return move_text(job, job->descriptor < 0 ? job->memory + job->offset : NULL, w);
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

/* The jobs that fill the targets from position `start` to `stop`, up to *end. */
static const pio_job *jobs_between(const pio_transfer *transfer, uint64_t start, uint64_t stop, const pio_job **end) {
    const pio_job *job = first_job_from(transfer, start);
    *end = first_job_from(transfer, stop);
    return job > transfer->jobs && target_bytes(job - 1) > PIO_TASK_BYTES ? job - 1 : job;
}

/* How many elements of such a job belong there, from *first on. */
static size_t part_between(const pio_job *job, uint64_t start, uint64_t stop, uint64_t *first) {
    uint64_t width = pio_width(job->target_type), last = job->count;
    if (target_bytes(job) > PIO_TASK_BYTES) last = pio_min(last, (stop - job->position) / width);
    *first = job->position < start ? (start - job->position) / width : 0;
    if (job->text_size) return *first ? 0 : (size_t)job->count;
    return *first < last ? (size_t)(last - *first) : 0;
}

static void run_task(void *context, uint64_t task, int worker) {
    const pio_transfer *transfer = context;
    const uint64_t start = task * PIO_TASK_BYTES, stop = start + PIO_TASK_BYTES;
    pio_failure *failure = &transfer->failures[worker];
    worker_state w = {transfer->scratch + (size_t)worker * PIO_SCRATCH_BYTES, NULL, -1, 0, 0};
    for (const pio_job *end, *job = jobs_between(transfer, start, stop, &end); job < end && !failure->error; job++) {
        uint64_t first;
        size_t index = (size_t)(job - transfer->jobs), count = part_between(job, start, stop, &first);
        if (!count) continue;
        if (transfer->overflowed) w.overflowed = transfer->overflowed + (size_t)worker * transfer->job_count + index;
        int error = is_small_read(job) ? read_small(job, end, &w) : move(job, first, count, &w);
        if (error) *failure = (pio_failure){error, index};
    }
}

/* Only long stretches of a file, since more is read than they need. */
static void fetch_between(const pio_transfer *transfer, uint64_t start, uint64_t stop) {
    uint64_t from = 0, first;
    bool continues = false;
    for (const pio_job *end, *job = jobs_between(transfer, start, stop, &end); job < end; job++) {
        uint64_t width = pio_width(job->source_type), count = part_between(job, start, stop, &first);
        if (job->text_size && !count) continue;
        uint64_t to = job->offset + (job->text_size ? job->text_size : (first + count) * width);
        if (!continues) from = job->offset + first * width;
        continues = job + 1 < end && job[1].descriptor == job->descriptor && job[1].offset - to <= SMALL_READ;
        if (!continues && job->descriptor >= 0 && to - from >= PIO_HUGE_PAGE)
            pio_fetch(job->descriptor, from, (size_t)(to - from));
    }
}

typedef struct {
    pio_transfer *transfer;
    uint64_t first_task, end_task;
    int threads;
} task_range;

static void fetch_group(void *context, uint64_t group, int worker) {
    const task_range *range = context;
    uint64_t task = range->first_task + group * TASKS_PER_FETCH, end = pio_min(task + TASKS_PER_FETCH, range->end_task);
    fetch_between(range->transfer, task * PIO_TASK_BYTES, end * PIO_TASK_BYTES);
    (void)worker;
}

/* Threads that take turns at a file look like random access to Linux. It would then cache the file 4 KiB at a time, at
 * half the speed, and every later read and mapping would be slower too. */
static void run_group(void *context, uint64_t group, int worker) {
    const task_range *range = context;
    uint64_t task = range->first_task + group * TASKS_PER_FETCH, end = pio_min(task + TASKS_PER_FETCH, range->end_task);
    fetch_group(context, group, worker);
    while (task < end) run_task(range->transfer, task++, worker);
}

/* While a few threads copy, the disk would be idle. So a second team, which only waits for it, goes ahead of them. */
static void run_team(void *context, uint64_t team, int worker) {
    const task_range *range = context;
    uint64_t groups = (range->end_task - range->first_task + TASKS_PER_FETCH - 1) / TASKS_PER_FETCH;
    if (team == 0) pio_parallel(run_group, context, 0, groups, range->threads);
    else pio_parallel(fetch_group, context, 0, groups, FETCHES_AT_ONCE - range->threads);
    (void)worker;
}

void pio_run_transfer(pio_transfer *transfer, uint64_t first_task, uint64_t end_task, int threads) {
    task_range range = {transfer, first_task, end_task, threads};
    if (transfer->is_cold) pio_parallel(run_team, &range, 0, threads < FETCHES_AT_ONCE ? 2 : 1, 2);
    else pio_parallel(run_task, transfer, first_task, end_task, threads);
}
