/* Prints the float32 multiply-adds per second of one core, in the widest vectors that it has.
   Compile with -O2 -march=native -ffp-contract=fast. */
#include <stdio.h>
#include <time.h>

/* There are enough independent chains to hide the latency, and few enough to stay in registers. */
#ifdef __AVX512F__
enum { Lanes = 16, Chains = 24 };
#elif defined(__AVX__)
enum { Lanes = 8, Chains = 12 };
#elif defined(__aarch64__)
enum { Lanes = 4, Chains = 24 };
#else
enum { Lanes = 4, Chains = 12 };
#endif
enum { Steps = 200000, Trials = 200 };

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

/* Being volatile keeps the compiler from working out the result, or dropping it. */
static volatile Vector unknown;

static void multiply_add(void) {
  const Vector factor = unknown;
  Vector sums[Chains];
#pragma GCC unroll 32
  for (int chain = 0; chain < Chains; ++chain) sums[chain] = unknown;
  for (int step = 0; step < Steps; ++step) {
#pragma GCC unroll 32
    for (int chain = 0; chain < Chains; ++chain) sums[chain] += sums[chain] * factor;
  }
#pragma GCC unroll 32
  for (int chain = 0; chain < Chains; ++chain) unknown = sums[chain];
}

int main(void) {
  double best = 0;
  for (int trial = 0; trial < Trials; ++trial) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    multiply_add();
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double seconds = (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
    const double rate = (double)Steps * Chains * Lanes / seconds;
    if (rate > best) best = rate;
  }
  printf("%.0f\n", best);
  return 0;
}
