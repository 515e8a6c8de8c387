// Exercises the stub's pool, as C or as C++. Exits with 0 if all is well.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ONNX2CPP_MAX_THREADS 4
#include "onnx2cpp_threads.h"

#define EXPECT(condition) expect(condition, #condition)
enum { MostTasks = 9 };

static onnx2cpp_pool pool;

static void expect(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "not true: %s\n", condition);
  exit(1);
}

static void sleep_for(int milliseconds) { poll(NULL, 0, milliseconds); }

typedef struct Record {
  int runs[MostTasks];
  pthread_t threads[MostTasks];
} Record;

static void record_task(void* closure, int32_t index) {
  Record* const record = (Record*)closure;
  ++record->runs[index];
  record->threads[index] = pthread_self();
}

// Each task must run once, and task i on thread i % `threads`, unless that number is 0.
static void check_round(int32_t count, int32_t threads) {
  Record record = {{0}, {0}};
  onnx2cpp_pool_run(&pool, record_task, &record, count);
  for (int i = 0; i < MostTasks; ++i) EXPECT(record.runs[i] == (i < count));
  if (count == 0 || threads == 0) return;
  EXPECT(pthread_equal(record.threads[0], pthread_self()));
  for (int i = 0; i < count; ++i) {
    for (int k = 0; k < i; ++k)
      EXPECT((pthread_equal(record.threads[i], record.threads[k]) != 0) == (i % threads == k % threads));
  }
}

// It outlasts the caller's spinning, and uses the pool from inside the pool.
static void slow_task(void* closure, int32_t index) {
  sleep_for(3 * index);
  check_round(3, 1);
  record_task(closure, index);
}

static void* compete(void* unused) {
  for (int round = 0; round < 100; ++round) check_round(MostTasks, 0);
  return unused;
}

int main(void) {
  check_round(MostTasks, 1);
  for (int32_t asked = 0; asked <= ONNX2CPP_MAX_THREADS + 1; ++asked) {
    const int32_t threads = onnx2cpp_pool_start(&pool, asked);
    EXPECT(threads == (asked < 1 ? 1 : asked > ONNX2CPP_MAX_THREADS ? ONNX2CPP_MAX_THREADS : asked));
    for (int round = 0; round < 200; ++round) {
      if (round % 45 == 0) sleep_for(2);
      check_round(round % (MostTasks + 1), threads);
    }
    onnx2cpp_pool_stop(&pool);
  }

  onnx2cpp_pool_start(&pool, 3);
  Record record = {{0}, {0}};
  onnx2cpp_pool_run(&pool, slow_task, &record, 3);
  EXPECT(record.runs[0] == 1 && record.runs[1] == 1 && record.runs[2] == 1);

  pthread_t rival;
  EXPECT(pthread_create(&rival, NULL, compete, NULL) == 0);
  compete(NULL);
  pthread_join(rival, NULL);

  // Idle threads use no processor time.
  const clock_t before = clock();
  sleep_for(300);
  EXPECT(clock() - before < CLOCKS_PER_SEC / 20);
  onnx2cpp_pool_stop(&pool);
  check_round(MostTasks, 1);
  return 0;
}
