#include "parallel.h"

#include <stdbool.h>

typedef struct {
    pio_task run;
    void *context;
    int64_t next, end, workers;
} task_queue;

static void work(task_queue *queue);

#ifdef _WIN32
#include <process.h>
#include <windows.h>
typedef HANDLE thread;
static int64_t take(int64_t *counter) { return InterlockedIncrement64(counter) - 1; }
static unsigned __stdcall thread_main(void *queue) { work(queue); return 0; }
static bool start(thread *t, task_queue *queue) {
    *t = (HANDLE)_beginthreadex(NULL, 0, thread_main, queue, 0, NULL);
    return *t != NULL;
}
static void join(thread t) { WaitForSingleObject(t, INFINITE); CloseHandle(t); }
#else
#include <pthread.h>
typedef pthread_t thread;
static int64_t take(int64_t *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
static void *thread_main(void *queue) { work(queue); return NULL; }
static bool start(thread *t, task_queue *queue) { return pthread_create(t, NULL, thread_main, queue) == 0; }
static void join(thread t) { pthread_join(t, NULL); }
#endif

static void work(task_queue *queue) {
    int worker = (int)take(&queue->workers);
    for (int64_t task; (task = take(&queue->next)) < queue->end;) queue->run(queue->context, (uint64_t)task, worker);
}

void pio_parallel(pio_task run, void *context, uint64_t first, uint64_t end, int threads) {
    task_queue queue = {run, context, (int64_t)first, (int64_t)end, 0};
    thread helpers[PIO_MAX_THREADS];
    int started = 0;
    while (started + 1 < threads && started + 1 < PIO_MAX_THREADS && first + (uint64_t)started + 1 < end &&
           start(&helpers[started], &queue))
        started++;
    work(&queue);
    while (started) join(helpers[--started]);
}
