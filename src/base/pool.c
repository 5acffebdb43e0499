/* The thread pool, on POSIX and Windows threads. */
#include "base/pool.h"
#include "base/machine.h"

#if defined(NNTRAIN_NO_THREADS) || defined(__TINYC__)
#elif defined(_WIN32)
#define NNTI_THREADS
#include <windows.h>

typedef HANDLE nnti_thread;
typedef struct nnti_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} nnti_monitor;

static void nnti_serve(void *worker);
static DWORD WINAPI nnti_thread_main(void *worker) {
    nnti_serve(worker);
    return 0;
}
static int nnti_thread_start(nnti_thread *thread, void *worker) {
    *thread = CreateThread(NULL, 0, nnti_thread_main, worker, 0, NULL);
    return *thread != NULL;
}
static void nnti_thread_join(nnti_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}
static int nnti_monitor_open(nnti_monitor *m) {
    InitializeSRWLock(&m->lock);
    InitializeConditionVariable(&m->changed);
    return 1;
}
static void nnti_monitor_close(nnti_monitor *m) { (void)m; }
static void nnti_monitor_lock(nnti_monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static void nnti_monitor_unlock(nnti_monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static void nnti_monitor_wait(nnti_monitor *m) { SleepConditionVariableSRW(&m->changed, &m->lock, INFINITE, 0); }
static void nnti_monitor_wake(nnti_monitor *m) { WakeAllConditionVariable(&m->changed); }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) { return InterlockedExchangeAdd(value, amount); }
static long nnti_shared_get(nnti_shared *value) { return InterlockedOr(value, 0); }
static int nnti_shared_swap(nnti_shared *value, long from, long to) {
    return InterlockedCompareExchange(value, to, from) == from;
}
static void nnti_pause(void) { YieldProcessor(); }
static long nnti_own_process(void) { return 0; }

#elif (defined(__unix__) || defined(__APPLE__)) && defined(__GNUC__)
#define NNTI_THREADS
#include <pthread.h>
#include <unistd.h>

typedef pthread_t nnti_thread;
typedef struct nnti_monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} nnti_monitor;

static void nnti_serve(void *worker);
static void *nnti_thread_main(void *worker) {
    nnti_serve(worker);
    return NULL;
}
static int nnti_thread_start(nnti_thread *thread, void *worker) {
    return pthread_create(thread, NULL, nnti_thread_main, worker) == 0;
}
static void nnti_thread_join(nnti_thread thread) { pthread_join(thread, NULL); }
static int nnti_monitor_open(nnti_monitor *m) {
    if (pthread_mutex_init(&m->lock, NULL) != 0) return 0;
    if (pthread_cond_init(&m->changed, NULL) == 0) return 1;
    pthread_mutex_destroy(&m->lock);
    return 0;
}
static void nnti_monitor_close(nnti_monitor *m) {
    pthread_cond_destroy(&m->changed);
    pthread_mutex_destroy(&m->lock);
}
static void nnti_monitor_lock(nnti_monitor *m) { pthread_mutex_lock(&m->lock); }
static void nnti_monitor_unlock(nnti_monitor *m) { pthread_mutex_unlock(&m->lock); }
static void nnti_monitor_wait(nnti_monitor *m) { pthread_cond_wait(&m->changed, &m->lock); }
static void nnti_monitor_wake(nnti_monitor *m) { pthread_cond_broadcast(&m->changed); }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) {
    return __atomic_fetch_add(value, amount, __ATOMIC_SEQ_CST);
}
static long nnti_shared_get(nnti_shared *value) { return __atomic_load_n(value, __ATOMIC_SEQ_CST); }
static int nnti_shared_swap(nnti_shared *value, long from, long to) {
    return __atomic_compare_exchange_n(value, &from, to, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}
static void nnti_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
static long nnti_own_process(void) { return (long)getpid(); }
#endif

#ifdef NNTI_THREADS
enum { NNTI_IDLE, NNTI_POSTED, NNTI_BUSY, NNTI_QUIT };

/* Spinning for a few hundred microseconds bridges the serial stretches of a step; a wake-up would cost as
 * much as the step. */
enum { NNTI_SPINS = 8000 };

typedef struct nnti_worker {
    nnti_shared state, sleepers;
    nnti_task task;
    void *context;
    size_t part, parts;
    int started;  /* -1 where that failed */
    long process; /* that has the thread; a forked child has only this record of it */
    nnti_thread thread;
    nnti_monitor monitor;
    char apart[64]; /* keeps the next worker's state off this one's cache lines */
} nnti_worker;

struct nnti_pool {
    size_t size;
    nnti_worker *workers; /* [0] stands for the caller and is unused */
};

/* Returns the worker's state once it is `one` or `other`. */
static long nnti_await(nnti_worker *w, long one, long other) {
    long state;
    for (int spin = 0; spin < NNTI_SPINS; spin++) {
        state = nnti_shared_get(&w->state);
        if (state == one || state == other) return state;
        nnti_pause();
    }
    nnti_monitor_lock(&w->monitor);
    nnti_shared_add(&w->sleepers, 1);
    while ((state = nnti_shared_get(&w->state)) != one && state != other) nnti_monitor_wait(&w->monitor);
    nnti_shared_add(&w->sleepers, -1);
    nnti_monitor_unlock(&w->monitor);
    return state;
}

static void nnti_announce(nnti_worker *w, long from, long to) {
    nnti_shared_swap(&w->state, from, to);
    if (!nnti_shared_get(&w->sleepers)) return;
    nnti_monitor_lock(&w->monitor);
    nnti_monitor_wake(&w->monitor);
    nnti_monitor_unlock(&w->monitor);
}

static void nnti_serve(void *worker) {
    nnti_worker *w = (nnti_worker *)worker;
    nnti_flush_denormals();
    while (nnti_await(w, NNTI_POSTED, NNTI_QUIT) == NNTI_POSTED) {
        if (!nnti_shared_swap(&w->state, NNTI_POSTED, NNTI_BUSY)) continue;
        w->task(w->context, w->part, w->parts);
        nnti_announce(w, NNTI_BUSY, NNTI_IDLE);
    }
}

static int nnti_worker_start(nnti_worker *w) {
    w->process = nnti_own_process();
    if (!nnti_monitor_open(&w->monitor)) return -1;
    if (nnti_thread_start(&w->thread, w)) return 1;
    nnti_monitor_close(&w->monitor);
    return -1;
}

NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err) {
    nnti_pool *pool = threads > 1 ? NNTI_NEW(nnti_pool, 1, err) : NULL;
    if (!pool) return NULL;
    pool->size = threads;
    pool->workers = NNTI_NEW(nnti_worker, threads, err);
    if (pool->workers) return pool;
    nnti_free(pool);
    return NULL;
}

NNTI_FN size_t nnti_pool_size(const nnti_pool *pool) { return pool ? pool->size : 1; }

NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context) {
    parts = pool ? nnti_max(1, nnti_min(parts, pool->size)) : 1;
    for (size_t k = 1; k < parts; k++) {
        nnti_worker *w = &pool->workers[k];
        if (nnti_shared_get(&w->sleepers) && w->process != nnti_own_process()) memset(w, 0, sizeof *w);
        if (!w->started) w->started = nnti_worker_start(w);
        w->task = task;
        w->context = context;
        w->part = k;
        w->parts = parts;
        nnti_announce(w, NNTI_IDLE, NNTI_POSTED);
    }
    task(context, 0, parts);
    for (size_t k = 1; k < parts; k++)
        if (nnti_shared_swap(&pool->workers[k].state, NNTI_POSTED, NNTI_IDLE)) task(context, k, parts);
    for (size_t k = 1; k < parts; k++) nnti_await(&pool->workers[k], NNTI_IDLE, NNTI_IDLE);
}

NNTI_FN void nnti_pool_free(nnti_pool *pool) {
    if (!pool) return;
    for (size_t k = 1; k < pool->size; k++) {
        nnti_worker *w = &pool->workers[k];
        if (w->started != 1 || w->process != nnti_own_process()) continue;
        nnti_announce(w, NNTI_IDLE, NNTI_QUIT);
        nnti_thread_join(w->thread);
        nnti_monitor_close(&w->monitor);
    }
    nnti_free(pool->workers);
    nnti_free(pool);
}

#else
NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err) {
    (void)threads, (void)err;
    return NULL;
}

NNTI_FN size_t nnti_pool_size(const nnti_pool *pool) {
    (void)pool;
    return 1;
}

NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context) {
    (void)pool, (void)parts;
    task(context, 0, 1);
}

NNTI_FN void nnti_pool_free(nnti_pool *pool) { (void)pool; }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) {
    long before = *value;
    *value = before + amount;
    return before;
}
#endif
