/* Moving tensors from files, memory or strided views into contiguous arrays, converting on the way. */
#ifndef PIO_TRANSFER_H
#define PIO_TRANSFER_H

#include "gather.h"
#include "system.h"

/* One task fills this much of a target: a whole huge page, so that two threads never wait for the same one. */
#define PIO_TASK_BYTES PIO_HUGE_PAGE
#define PIO_SCRATCH_BYTES ((size_t)256 << 10)
#define PIO_BAD_TEXT (-2)

typedef struct {
    int descriptor;           /* the source is this file, or `memory` if it is negative */
    const uint8_t *memory;
    const pio_layout *layout; /* NULL if the source is contiguous */
    uint64_t offset;          /* in bytes; in elements with a layout */
    uint8_t *target;
    uint64_t count;
    int source_type, target_type;
    uint32_t text_size; /* 0, or that of the text which holds the elements; see text.h */
    uint64_t position;  /* set by pio_plan_transfer */
} pio_job;

typedef struct {
    int error; /* as from pio_read_at, or PIO_BAD_TEXT */
    size_t job;
} pio_failure;

typedef struct {
    pio_job *jobs;
    size_t job_count;
    uint8_t *scratch;      /* PIO_SCRATCH_BYTES for each thread */
    pio_failure *failures; /* one for each thread, zeroed */
    uint8_t *overflowed;   /* NULL, or for each thread one flag per job: a value lay outside the new type's range */
    bool is_cold;          /* set by pio_plan_transfer: most of the bytes have to come from a disk */
} pio_transfer;

/* Share the jobs out and return the number of tasks. */
uint64_t pio_plan_transfer(pio_transfer *transfer);

void pio_run_transfer(pio_transfer *transfer, uint64_t first_task, uint64_t end_task, int threads);

#endif
