// Makes MinGW's GCC take the path that the stub has for Visual Studio 2017, and refuse what that lacks.
#include <immintrin.h>
#include <intrin.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <windows.h>

#undef __GNUC__
#undef __x86_64__
#define _MSC_VER 1910
#pragma GCC poison __attribute__ __attribute __asm__ __asm asm __extension__ __typeof__ __restrict__ __int128
#pragma GCC poison __builtin_memcpy __builtin_prefetch __builtin_fabsf __builtin_fmaf __atomic_load_n
