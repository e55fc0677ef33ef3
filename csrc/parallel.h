/* Running numbered tasks on several threads. Threads last for one call, so there is no pool for fork to break. */
#ifndef PIO_PARALLEL_H
#define PIO_PARALLEL_H

#include <stdint.h>

#define PIO_MAX_THREADS 256

/* `worker` is below the number of threads, and no two tasks with the same one run at once. */
typedef void (*pio_task)(void *context, uint64_t task, int worker);

/* Run tasks [first, end). The caller works too, and does everything if no thread can be started. */
void pio_parallel(pio_task run, void *context, uint64_t first, uint64_t end, int threads);

#endif
