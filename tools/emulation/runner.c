// Calls one model of a test program once, in memory that shows any access that it should not make.
//
// Usage: PROGRAM POSITION [SEED], where the program's table `models` has the model at that position.
// Standard input holds 64-bit integers and raw bytes:
//   the number of dimensions, and each one
//   the workspace's size and slack
//   the number of inputs, and each one's size, slack and bytes; the size -1 makes a null pointer
//   the number of outputs, and each one's size and slack
// A slack of -1 makes the memory start at a page, rather than end near one.
// Standard output gets the status, the bytes of stack that the call used, the dimensions and the bytes of
// each output. If THREADS is defined, tasks run on a pool of that many.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "onnx2cpp_runtime.h"
#ifdef THREADS
#include "onnx2cpp_threads.h"
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

typedef onnx2cpp_status Invoke(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
extern Invoke* const models[];

// As a float this is a NaN, which spreads from any value that is read before it is written.
enum { Garbage = 0xff, Guard = 0xa5, MostTensors = 256 };

// `size` bytes that end `slack` bytes before a page that cannot be touched. Guard bytes fill the
// rest of its pages.
typedef struct {
  unsigned char *pages, *data;
  size_t page_bytes, size;
} Block;

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "runner: %s\n", otherwise);
  exit(1);
}

static void read_bytes(void* bytes, size_t size) {
  require(fread(bytes, 1, size, stdin) == size, "short input");
}

static size_t read_size(void) {
  int64_t value;
  read_bytes(&value, sizeof value);
  return (size_t)value;
}

static size_t read_count(void) {
  const size_t count = read_size();
  require(count <= MostTensors, "too many tensors");
  return count;
}

static Block read_block(void) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  Block block = {0};
  block.size = read_size();
  const size_t given_slack = read_size(), slack = given_slack == SIZE_MAX ? 0 : given_slack;
  if (block.size == SIZE_MAX) return block;
  block.page_bytes = ((block.size + slack) / page + 2) * page;
  unsigned char* fenced =
      mmap(NULL, block.page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(fenced != MAP_FAILED, "out of memory");
  block.pages = fenced + page;
  require(mprotect(block.pages, block.page_bytes, PROT_READ | PROT_WRITE) == 0, "out of memory");
  block.data = given_slack == SIZE_MAX ? block.pages : block.pages + block.page_bytes - slack - block.size;
  memset(block.pages, Guard, block.page_bytes);
  memset(block.data, Garbage, block.size);
  ASAN_POISON_MEMORY_REGION(block.pages, (size_t)(block.data - block.pages));
  ASAN_POISON_MEMORY_REGION(block.data + block.size,
                            (size_t)(block.pages + block.page_bytes - block.data) - block.size);
  return block;
}

static void check_guards(Block block, const char* otherwise) {
  ASAN_UNPOISON_MEMORY_REGION(block.pages, block.page_bytes);
  for (unsigned char* byte = block.pages; byte < block.data; ++byte) require(*byte == Guard, otherwise);
  for (unsigned char* byte = block.data + block.size; byte < block.pages + block.page_bytes; ++byte) {
    require(*byte == Guard, otherwise);
  }
}

// It is a macro because a call would move the pointer.
#if defined(__arm__) || defined(__aarch64__)
enum { WatchedStackBytes = 1 << 16 };
#define READ_STACK_POINTER(top) __asm__ volatile("mov %0, sp" : "=r"(top))
#else
enum { WatchedStackBytes = 0 };
#define READ_STACK_POINTER(top) (top) = NULL
#endif

int main(int argc, char** argv) {
  require(argc >= 2, "expected a model's position");
  int64_t dims[MostTensors];
  const size_t dim_count = read_count();
  read_bytes(dims, dim_count * sizeof *dims);

  const Block workspace = read_block();
  onnx2cpp_context context = {0};
  context.workspace = workspace.data;
  if (argc > 2) context.seed = strtoul(argv[2], NULL, 10);

  const void* inputs[MostTensors];
  const size_t input_count = read_count();
  for (size_t i = 0; i < input_count; ++i) {
    const Block block = read_block();
    inputs[i] = block.data;
    if (!block.data) continue;
    read_bytes(block.data, block.size);
    require(mprotect(block.pages, block.page_bytes, PROT_READ) == 0, "cannot protect an input");
  }

  Block blocks[MostTensors];
  void* outputs[MostTensors];
  const size_t output_count = read_count();
  for (size_t i = 0; i < output_count; ++i) {
    blocks[i] = read_block();
    outputs[i] = blocks[i].data;
  }

#ifdef THREADS
  static onnx2cpp_pool pool;
  require(onnx2cpp_pool_start(&pool, THREADS) == THREADS, "cannot start threads");
  context.parallel_for = onnx2cpp_pool_run;
  context.user = &pool;
#endif
  Invoke* const invoke = models[strtol(argv[1], NULL, 10)];
  volatile unsigned char* top;
  READ_STACK_POINTER(top);
  for (int depth = WatchedStackBytes; depth > 0; --depth) top[-depth] = Guard;
  const int64_t status = invoke(&context, inputs, outputs, dim_count ? dims : NULL);
  int64_t stack_bytes = WatchedStackBytes;
  while (stack_bytes > 0 && top[-stack_bytes] == Guard) --stack_bytes;
#ifdef THREADS
  onnx2cpp_pool_stop(&pool);
#endif

  check_guards(workspace, "the model wrote outside its workspace");
  fwrite(&status, sizeof status, 1, stdout);
  fwrite(&stack_bytes, sizeof stack_bytes, 1, stdout);
  fwrite(dims, sizeof *dims, dim_count, stdout);
  for (size_t i = 0; i < output_count; ++i) {
    check_guards(blocks[i], "the model wrote outside an output");
    fwrite(blocks[i].data, 1, blocks[i].size, stdout);
  }
  return 0;
}
