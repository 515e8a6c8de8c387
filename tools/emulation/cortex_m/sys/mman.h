// Anonymous mappings from the heap, for test programs on a Cortex-M or WASI. Nothing is protected there.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): these are the names that POSIX gives.
#include <malloc.h>
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers): C includes this too.
#include <unistd.h>

#ifdef __wasi__
#define memalign aligned_alloc
#endif

enum { PROT_NONE, PROT_READ, PROT_WRITE, MAP_PRIVATE, MAP_ANONYMOUS };
#define MAP_FAILED NULL

#define sysconf(name) 256
#define mmap(address, size, protection, flags, file, offset) memalign(sysconf(_SC_PAGESIZE), size)
#define mprotect(address, size, protection) 0
#define munmap(address, size) free(address)
// NOLINTEND(readability-identifier-naming)
