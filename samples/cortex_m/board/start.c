// Starts a program on QEMU's MPS2 and MPS3 boards. Newlib's semihosting (--specs=rdimon.specs) gives it the
// host's files and terminal. On a real board, the vendor's start-up code and linker script replace this
// folder.
#include <stddef.h>
#include <stdint.h>

enum { FaultStatus = 99, StackBytes = 1 << 18 };

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are newlib's names.
void _start(void);
void _exit(int status);
extern char __stack[], end[];

// Semihosting's own fails on mps3-an547.
void* _sbrk(ptrdiff_t bytes) {
  static char* top = end;
  if (bytes > __stack - StackBytes - top) return (void*)-1;
  top += bytes;
  return top - bytes;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void reset(void) {
#if defined(__ARM_FP)
  *(volatile uint32_t*)0xE000ED88 |= 0xFU << 20;  // CPACR: turns on the FPU and Helium.
#elif !defined(__ARM_FEATURE_UNALIGNED)
  *(volatile uint32_t*)0xE000ED14 |= 1U << 3;  // CCR: a larger core traps unaligned accesses, as an M0 does.
#endif
  __asm__ volatile("dsb; isb");
  _start();
}

static void fault(void) { _exit(FaultStatus); }

__attribute__((section(".vectors"), used)) static const struct {
  const void* stack;
  void (*handlers[7])(void);
} vectors = {__stack, {reset, fault, fault, fault, fault, fault, fault}};
