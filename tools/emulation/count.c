// A QEMU plugin that counts how often each block of instructions runs during one call.
//
// Its arguments are four, in this order: entry=ADDRESS,caller=ADDRESS,caller_size=BYTES,out=PATH. Counting
// starts at the entry, and stops on the return to its caller. Each line of the file has a block's address,
// its number of instructions, and its count.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no qemu-plugin.h.
struct qemu_plugin_tb;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb* block, void (*call)(unsigned, void*),
                                          int flags, void* data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void*), void* data);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb* block);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb* block);

int qemu_plugin_version = 1;  // That of QEMU 7 and 8.

typedef struct Block {
  uint64_t address, instructions, count;
  struct Block* next;
} Block;

static uint64_t entry, caller, caller_size, is_counting;
static FILE* file;
static Block* blocks;

static void on_execute(unsigned cpu, void* data) {
  Block* block = data;
  if (block->address == entry) is_counting = 1;
  if (block->address - caller < caller_size) is_counting = 0;
  block->count += is_counting;
}

static void on_translate(uint64_t id, struct qemu_plugin_tb* translated) {
  Block* block = malloc(sizeof *block);
  if (!block) abort();
  *block = (Block){qemu_plugin_tb_vaddr(translated), qemu_plugin_tb_n_insns(translated), 0, blocks};
  blocks = block;
  qemu_plugin_register_vcpu_tb_exec_cb(translated, on_execute, 0, block);
}

static void report(uint64_t id, void* data) {
  for (const Block* block = blocks; block; block = block->next) {
    if (block->count > 0)
      fprintf(file, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", block->address, block->instructions,
              block->count);
  }
  fclose(file);
}

static const char* value_of(const char* argument) { return strchr(argument, '=') + 1; }

int qemu_plugin_install(uint64_t id, const void* info, int argc, char** argv) {
  if (argc != 4) return 1;
  entry = strtoull(value_of(argv[0]), NULL, 0);
  caller = strtoull(value_of(argv[1]), NULL, 0);
  caller_size = strtoull(value_of(argv[2]), NULL, 0);
  file = fopen(value_of(argv[3]), "w");
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_atexit_cb(id, report, NULL);
  return file == NULL;
}
