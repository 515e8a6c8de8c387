// All the C library that generated code may need, for Linux on Arm and RISC-V.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#include <stddef.h>

int main(void);

void* memset(void* to, int value, size_t size) {
  for (size_t i = 0; i < size; ++i) ((char*)to)[i] = (char)value;
  return to;
}

void* memmove(void* to, const void* from, size_t size) {
  for (size_t done = 0; done < size; ++done) {
    const size_t i = to < from ? done : size - 1 - done;
    ((char*)to)[i] = ((const char*)from)[i];
  }
  return to;
}

void* memcpy(void* to, const void* from, size_t size) { return memmove(to, from, size); }

void _start(void) {
  const long status = main();
#if defined(__riscv)
  __asm__ volatile("mv a0, %0; li a7, 93; ecall" : : "r"(status));
#elif defined(__aarch64__)
  __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(status));
#endif
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
