// A small pool of threads for the parallel_for hook of onnx2cpp_context. Valid as C99 and as C++11.
// No generated file includes it. It uses no heap, and needs Win32 or POSIX threads (-pthread).
//
//   static onnx2cpp_pool pool;
//   onnx2cpp_pool_start(&pool, 4);
//   context.parallel_for = onnx2cpp_pool_run;
//   context.user = &pool;
//   ...
//   onnx2cpp_pool_stop(&pool);
//
// The profiling hook and custom functions get the same `user`. To give them data of your own, make the
// pool the first member of a struct that holds it.
#ifndef ONNX2CPP_THREADS_H
#define ONNX2CPP_THREADS_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <sys/time.h>
#endif

// Changes whenever a change to this file would break code that was written before it.
#define ONNX2CPP_THREADS_VERSION 1

// The most threads in a pool, with the caller's. It decides the pool's size, so all files must agree on it.
#ifndef ONNX2CPP_MAX_THREADS
#define ONNX2CPP_MAX_THREADS 64
#endif

// How long a thread waits for work, or for the others, before it sleeps. Waking takes longer than many tasks.
#ifndef ONNX2CPP_SPIN_MICROSECONDS
#define ONNX2CPP_SPIN_MICROSECONDS 200
#endif

#ifdef __cplusplus
#define ONNX2CPP_CAST(type, value) static_cast<type>(value)
extern "C" {
#else
#define ONNX2CPP_CAST(type, value) ((type)(value))
#endif

// The tasks `first`, `first + step` and so on, below `count`.
typedef struct onnx2cpp_share {
  void (*task)(void* closure, int32_t index);
  void* closure;
  int32_t first, step, count;
} onnx2cpp_share;

enum { ONNX2CPP_WORKER_IDLE, ONNX2CPP_WORKER_BUSY, ONNX2CPP_WORKER_STOPPED };

// A thread, and its mailbox. The caller owns `share` while `state` is idle, and the thread while it is busy.
typedef struct onnx2cpp_worker {
  char padding[128];  // Keeps other threads' data out of the mailbox's cache lines.
  onnx2cpp_share share;
  long state;
  long sleepers;  // Those that wait for `changed`. It changes only under `mutex`.
#ifdef _WIN32
  HANDLE thread;
  SRWLOCK mutex;
  CONDITION_VARIABLE changed;
#else
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
#endif
} onnx2cpp_worker;

// It must not be moved or copied between its start and its stop. One that is all zeros runs tasks in turn.
typedef struct onnx2cpp_pool {
  long in_use;
  int32_t worker_count;
  onnx2cpp_worker workers[ONNX2CPP_MAX_THREADS - 1];
} onnx2cpp_pool;

// Atomics are sequentially consistent, so that a thread on its way to sleep cannot miss a change.
#if defined(__GNUC__) || defined(__clang__)
#define ONNX2CPP_ATOMIC_LOAD(address) __atomic_load_n(address, __ATOMIC_SEQ_CST)
#define ONNX2CPP_ATOMIC_SWAP(address, value) __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)
#else
#define ONNX2CPP_ATOMIC_LOAD(address) ReadAcquire(address)
#define ONNX2CPP_ATOMIC_SWAP(address, value) InterlockedExchange(address, value)
#endif

static inline void onnx2cpp_work(onnx2cpp_worker* worker);

#ifdef _WIN32
static inline void onnx2cpp_pause(void) { YieldProcessor(); }
static inline void onnx2cpp_yield(void) { SwitchToThread(); }
static inline void onnx2cpp_lock(onnx2cpp_worker* worker) { AcquireSRWLockExclusive(&worker->mutex); }
static inline void onnx2cpp_unlock(onnx2cpp_worker* worker) { ReleaseSRWLockExclusive(&worker->mutex); }
static inline void onnx2cpp_wake(onnx2cpp_worker* worker) { WakeAllConditionVariable(&worker->changed); }

static inline void onnx2cpp_sleep(onnx2cpp_worker* worker) {
  SleepConditionVariableSRW(&worker->changed, &worker->mutex, INFINITE, 0);
}

static inline int64_t onnx2cpp_microseconds(void) {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return ticks.QuadPart / rate.QuadPart * 1000000 + ticks.QuadPart % rate.QuadPart * 1000000 / rate.QuadPart;
}

static inline DWORD WINAPI onnx2cpp_thread_main(void* worker) {
  onnx2cpp_work(ONNX2CPP_CAST(onnx2cpp_worker*, worker));
  return 0;
}

static inline int onnx2cpp_start_worker(onnx2cpp_worker* worker) {
  InitializeSRWLock(&worker->mutex);
  InitializeConditionVariable(&worker->changed);
  worker->thread = CreateThread(NULL, 0, onnx2cpp_thread_main, worker, 0, NULL);
  return worker->thread != NULL;
}

static inline void onnx2cpp_join_worker(onnx2cpp_worker* worker) {
  WaitForSingleObject(worker->thread, INFINITE);
  CloseHandle(worker->thread);
}
#else
static inline void onnx2cpp_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");  // YIELD does nothing on most cores.
#endif
}

static inline void onnx2cpp_yield(void) { sched_yield(); }
static inline void onnx2cpp_lock(onnx2cpp_worker* worker) { pthread_mutex_lock(&worker->mutex); }
static inline void onnx2cpp_unlock(onnx2cpp_worker* worker) { pthread_mutex_unlock(&worker->mutex); }
static inline void onnx2cpp_wake(onnx2cpp_worker* worker) { pthread_cond_broadcast(&worker->changed); }
static inline void onnx2cpp_sleep(onnx2cpp_worker* worker) {
  pthread_cond_wait(&worker->changed, &worker->mutex);
}

// Strict C99 hides clock_gettime. If this clock is set, a thread only goes to sleep sooner.
static inline int64_t onnx2cpp_microseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec * INT64_C(1000000) + now.tv_usec;
}

static inline void* onnx2cpp_thread_main(void* worker) {
  onnx2cpp_work(ONNX2CPP_CAST(onnx2cpp_worker*, worker));
  return NULL;
}

static inline int onnx2cpp_start_worker(onnx2cpp_worker* worker) {
  if (pthread_mutex_init(&worker->mutex, NULL) != 0) return 0;
  if (pthread_cond_init(&worker->changed, NULL) == 0) {
    if (pthread_create(&worker->thread, NULL, onnx2cpp_thread_main, worker) == 0) return 1;
    pthread_cond_destroy(&worker->changed);
  }
  pthread_mutex_destroy(&worker->mutex);
  return 0;
}

static inline void onnx2cpp_join_worker(onnx2cpp_worker* worker) {
  pthread_join(worker->thread, NULL);
  pthread_cond_destroy(&worker->changed);
  pthread_mutex_destroy(&worker->mutex);
}
#endif

static inline void onnx2cpp_set_state(onnx2cpp_worker* worker, long state) {
  ONNX2CPP_ATOMIC_SWAP(&worker->state, state);
  if (ONNX2CPP_ATOMIC_LOAD(&worker->sleepers) == 0) return;
  // A sleeper holds the mutex from its last look at the state until it sleeps.
  onnx2cpp_lock(worker);
  onnx2cpp_unlock(worker);
  onnx2cpp_wake(worker);
}

// Whether the state became another within a few microseconds.
static inline int onnx2cpp_spin_while(const onnx2cpp_worker* worker, long state) {
  for (int i = 0; i < 64; ++i) {
    if (ONNX2CPP_ATOMIC_LOAD(&worker->state) != state) return 1;
    onnx2cpp_pause();
  }
  return 0;
}

static inline void onnx2cpp_wait_while(onnx2cpp_worker* worker, long state) {
  if (onnx2cpp_spin_while(worker, state)) return;
  const int64_t start = onnx2cpp_microseconds();
  for (int64_t waited = 0; waited >= 0 && waited < ONNX2CPP_SPIN_MICROSECONDS;
       waited = onnx2cpp_microseconds() - start) {
    onnx2cpp_yield();  // The thread that is awaited may be waiting for this very core.
    if (onnx2cpp_spin_while(worker, state)) return;
  }
  onnx2cpp_lock(worker);
  ONNX2CPP_ATOMIC_SWAP(&worker->sleepers, worker->sleepers + 1);
  while (ONNX2CPP_ATOMIC_LOAD(&worker->state) == state) onnx2cpp_sleep(worker);
  ONNX2CPP_ATOMIC_SWAP(&worker->sleepers, worker->sleepers - 1);
  onnx2cpp_unlock(worker);
}

static inline void onnx2cpp_run_share(onnx2cpp_share share) {
  for (int64_t index = share.first; index < share.count; index += share.step)
    share.task(share.closure, ONNX2CPP_CAST(int32_t, index));
}

static inline void onnx2cpp_work(onnx2cpp_worker* worker) {
  for (;;) {
    onnx2cpp_wait_while(worker, ONNX2CPP_WORKER_IDLE);
    if (ONNX2CPP_ATOMIC_LOAD(&worker->state) == ONNX2CPP_WORKER_STOPPED) return;
    onnx2cpp_run_share(worker->share);
    onnx2cpp_set_state(worker, ONNX2CPP_WORKER_IDLE);
  }
}

// Starts a pool of `threads`, of which the caller is one. Returns how many it has: fewer beyond
// ONNX2CPP_MAX_THREADS or if the system refuses more, but at least 1. Any number runs any model.
static inline int32_t onnx2cpp_pool_start(onnx2cpp_pool* pool, int32_t threads) {
  int32_t running = 1;
  for (; running < threads && running < ONNX2CPP_MAX_THREADS; ++running) {
    onnx2cpp_worker* const worker = &pool->workers[running - 1];
    worker->state = ONNX2CPP_WORKER_IDLE;
    worker->sleepers = 0;
    if (!onnx2cpp_start_worker(worker)) break;
  }
  pool->in_use = 0;
  pool->worker_count = running - 1;
  return running;
}

// The hook, whose `user` is the pool. Of N threads, thread i % N runs task i, so that it finds its part of a
// tensor in its own cache. The caller is thread 0. While another call uses the pool, it runs them all.
static inline void onnx2cpp_pool_run(void* user, void (*task)(void* closure, int32_t index), void* closure,
                                     int32_t count) {
  onnx2cpp_pool* const pool = ONNX2CPP_CAST(onnx2cpp_pool*, user);
  onnx2cpp_share share = {task, closure, 0, 1, count};
  if (count <= 1 || ONNX2CPP_ATOMIC_SWAP(&pool->in_use, 1) != 0) {
    onnx2cpp_run_share(share);
    return;
  }
  const int32_t helpers = count - 1 < pool->worker_count ? count - 1 : pool->worker_count;
  share.step = helpers + 1;
  for (int32_t i = 0; i < helpers; ++i) {
    pool->workers[i].share = share;
    pool->workers[i].share.first = i + 1;
    onnx2cpp_set_state(&pool->workers[i], ONNX2CPP_WORKER_BUSY);
  }
  onnx2cpp_run_share(share);
  for (int32_t i = 0; i < helpers; ++i) onnx2cpp_wait_while(&pool->workers[i], ONNX2CPP_WORKER_BUSY);
  ONNX2CPP_ATOMIC_SWAP(&pool->in_use, 0);
}

// Ends the pool's threads. No call may be using it. It may be started again.
static inline void onnx2cpp_pool_stop(onnx2cpp_pool* pool) {
  for (; pool->worker_count > 0; --pool->worker_count) {
    onnx2cpp_worker* const worker = &pool->workers[pool->worker_count - 1];
    onnx2cpp_set_state(worker, ONNX2CPP_WORKER_STOPPED);
    onnx2cpp_join_worker(worker);
  }
}

#ifdef __cplusplus
}
#endif

#endif  // ONNX2CPP_THREADS_H
