// Macros and small helpers for the code that onnx2cpp generates. Only a model's NAME.cpp includes this.
// It defines ONNX2CPP_USE_X86 or ONNX2CPP_USE_NEON first if it needs those intrinsics.
#ifndef ONNX2CPP_KERNEL_VERSION
#define ONNX2CPP_KERNEL_VERSION 1

#include <stddef.h>
#include <stdint.h>

#include "onnx2cpp_runtime.h"

static_assert(sizeof(int) >= 4 && sizeof(ptrdiff_t) >= 4, "Generated code needs a CPU of at least 32 bits.");
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Generated code needs a little-endian CPU."
#endif

// The generated math relies on infinities, NaN and the order of additions, and gains nothing from
// -ffast-math.
#if defined(__clang__)
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#pragma float_control(precise, on)
#endif
#elif defined(__GNUC__)
#if defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-finite-math-only")
#endif
#elif defined(_MSC_VER)
#pragma float_control(precise, on)
#endif

// A kernel is never inlined, nor analysed together with its caller. That keeps its restrict pointers in
// force, and lets consecutive kernels use the same bytes of the workspace as different types.
// Predictive commoning would keep a sliding window's inputs in registers that the sums need, and
// expression replacement would load each input again for each tap. Before version 12, the attribute that
// turns them off also reset other options.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#define ONNX2CPP_KERNEL __attribute__((noipa, optimize("no-predictive-commoning", "no-tree-ter")))
#elif defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#define ONNX2CPP_KERNEL __attribute__((noipa))
#elif defined(__GNUC__) || defined(__clang__)
#define ONNX2CPP_KERNEL __attribute__((noinline))
#elif defined(_MSC_VER)
#define ONNX2CPP_KERNEL __declspec(noinline)
#else
#define ONNX2CPP_KERNEL
#endif

// For kernels whose products take several instructions. Before it allocates registers, GCC would move those
// so far from their uses that it spills the sums.
// On a Cortex-M it would also hoist operands out of loops, only to keep them on the stack, copy pointers to
// step them, and spend two instructions on each byte to store four at once.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12 && defined(__ARM_ARCH_PROFILE) && \
    __ARM_ARCH_PROFILE == 'M'
#define ONNX2CPP_UNSCHEDULED_KERNEL                                                                         \
  __attribute__((noipa,                                                                                     \
                 optimize("no-predictive-commoning", "no-schedule-insns", "no-tree-ter", "no-tree-reassoc", \
                          "no-tree-loop-im", "no-tree-pre", "no-move-loop-invariants", "no-gcse",           \
                          "no-store-merging", "no-tree-slp-vectorize", "no-auto-inc-dec")))
#elif defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#define ONNX2CPP_UNSCHEDULED_KERNEL \
  __attribute__((                   \
      noipa, optimize("no-predictive-commoning", "no-schedule-insns", "no-tree-ter", "no-tree-reassoc")))
#else
#define ONNX2CPP_UNSCHEDULED_KERNEL ONNX2CPP_KERNEL
#endif

#if defined(__GNUC__) || defined(__clang__)
#define ONNX2CPP_TARGET(features) __attribute__((target(features)))
#define ONNX2CPP_MATH(function) __builtin_##function
#define ONNX2CPP_COPY __builtin_memcpy
#define ONNX2CPP_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define ONNX2CPP_INFINITY __builtin_huge_valf()
#define ONNX2CPP_NAN __builtin_nanf("")
#else
#include <math.h>
#include <string.h>
#define ONNX2CPP_TARGET(features)
#define ONNX2CPP_MATH(function) ::function
#define ONNX2CPP_COPY memcpy
#define ONNX2CPP_PREFETCH(address) static_cast<void>(address)
#define ONNX2CPP_INFINITY onnx2cpp_bitcast<float>(0x7f800000u)
#define ONNX2CPP_NAN onnx2cpp_bitcast<float>(0x7fc00000u)
#endif

// GCC would repeat a load in each instruction that uses it, and wide loads are what limits a sliding window.
#if defined(__GNUC__) && !defined(__clang__)
#define ONNX2CPP_ONCE(load)              \
  __extension__({                        \
    auto onnx2cpp_loaded = (load);       \
    __asm__("" : "+v"(onnx2cpp_loaded)); \
    onnx2cpp_loaded;                     \
  })
#else
#define ONNX2CPP_ONCE(load) (load)
#endif

// For a helper of an instruction or two, which -Os would otherwise call.
#if defined(__arm__) && defined(__GNUC__)
#define ONNX2CPP_INLINE static inline __attribute__((always_inline))
#else
#define ONNX2CPP_INLINE static inline
#endif

/// Hides where a pointer came from, or the compiler would keep a register for each offset from it.
template <typename T>
ONNX2CPP_INLINE T* onnx2cpp_fresh(T* pointer) {
#if defined(__GNUC__)
  __asm__ volatile("" : "+r"(pointer));
#endif
  return pointer;
}

// A model may well compare a number with itself or with the least of its type. GCC 12 also reports its own
// AVX-512 intrinsics as reading uninitialised values.
#if defined(__clang__)
#define ONNX2CPP_BEGIN_CODE                                                                       \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wtautological-compare\"") \
      _Pragma("clang diagnostic ignored \"-Wself-assign\"")
#define ONNX2CPP_END_CODE _Pragma("clang diagnostic pop")
#elif defined(__GNUC__)
#define ONNX2CPP_BEGIN_CODE                                                                   \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wtautological-compare\"") \
      _Pragma("GCC diagnostic ignored \"-Wtype-limits\"")                                     \
          _Pragma("GCC diagnostic ignored \"-Wbool-compare\"")                                \
              _Pragma("GCC diagnostic ignored \"-Wuninitialized\"")                           \
                  _Pragma("GCC diagnostic ignored \"-Wmaybe-uninitialized\"")
#define ONNX2CPP_END_CODE _Pragma("GCC diagnostic pop")
#else
#define ONNX2CPP_BEGIN_CODE
#define ONNX2CPP_END_CODE
#endif

#if defined(__arm__) && defined(__GNUC__) && !defined(__ARM_FEATURE_UNALIGNED)
// On a Cortex-M0, GCC would call memcpy for each number.
template <typename T>
struct __attribute__((packed, may_alias)) onnx2cpp_unaligned {
  T value;
};

template <typename T>
ONNX2CPP_INLINE T onnx2cpp_load(const void* address) {
  return static_cast<const onnx2cpp_unaligned<T>*>(address)->value;
}

template <typename T>
ONNX2CPP_INLINE void onnx2cpp_store(void* address, T value) {
  static_cast<onnx2cpp_unaligned<T>*>(address)->value = value;
}
#else
/// Reads memory of any type and alignment.
template <typename T>
ONNX2CPP_INLINE T onnx2cpp_load(const void* address) {
  T value;
  ONNX2CPP_COPY(&value, address, sizeof value);
  return value;
}

template <typename T>
ONNX2CPP_INLINE void onnx2cpp_store(void* address, T value) {
  ONNX2CPP_COPY(address, &value, sizeof value);
}
#endif

template <typename To, typename From>
ONNX2CPP_INLINE To onnx2cpp_bitcast(From value) {
  return onnx2cpp_load<To>(&value);
}

/// The tensor that starts `bytes` after `base`.
template <typename T>
static inline T* onnx2cpp_at(const void* base, ptrdiff_t bytes) {
  return static_cast<T*>(static_cast<void*>(static_cast<char*>(const_cast<void*>(base)) + bytes));
}

/// One of an array or struct of pointers.
template <typename T>
static inline T* onnx2cpp_pointer(const void* pointers, size_t position) {
  return static_cast<T*>(onnx2cpp_load<void*>(static_cast<const char*>(pointers) + position * sizeof(void*)));
}

static inline void onnx2cpp_call_hook(const void* hook, const void* user, int32_t argument) {
  onnx2cpp_bitcast<void (*)(void*, int32_t)>(hook)(const_cast<void*>(user), argument);
}

template <typename Closure>
static void onnx2cpp_run_closure(void* closure, int32_t index) {
  (*static_cast<Closure*>(closure))(index);
}

/// Calls `task(arguments..., index)` for each index below `count`, through the context's hook if it has one.
template <typename Task, typename... Arguments>
static void onnx2cpp_parallel(const void* context, int32_t count, Task task, Arguments... arguments) {
  const onnx2cpp_context& hooks = *static_cast<const onnx2cpp_context*>(context);
  auto closure = [=](int32_t index) { task(arguments..., index); };
  if (hooks.parallel_for != nullptr) {
    hooks.parallel_for(hooks.user, onnx2cpp_run_closure<decltype(closure)>, &closure, count);
  } else {
    for (int32_t index = 0; index < count; ++index) closure(index);
  }
}

template <typename T>
ONNX2CPP_INLINE T onnx2cpp_min(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
ONNX2CPP_INLINE T onnx2cpp_max(T a, T b) {
  return a > b ? a : b;
}

/// Threads may race to set a flag, always to the same value.
template <typename T>
static inline T onnx2cpp_load_flag(const T* flag) {
#if defined(__GNUC__) || defined(__clang__)
  return __atomic_load_n(flag, __ATOMIC_RELAXED);
#else
  return *static_cast<const volatile T*>(flag);
#endif
}

template <typename T>
static inline void onnx2cpp_store_flag(T* flag, T value) {
#if defined(__GNUC__) || defined(__clang__)
  __atomic_store_n(flag, value, __ATOMIC_RELAXED);
#else
  *static_cast<volatile T*>(flag) = value;
#endif
}

#endif  // ONNX2CPP_KERNEL_VERSION

#if defined(ONNX2CPP_USE_X86) && !defined(ONNX2CPP_HAS_X86)
#define ONNX2CPP_HAS_X86
#if !defined(__x86_64__) && !defined(_M_X64)
#error "This model was generated for x86-64. Generate it again with the --target that you compile for."
#endif

ONNX2CPP_BEGIN_CODE
#include <immintrin.h>
ONNX2CPP_END_CODE

#if defined(__GNUC__) || defined(__clang__)
// Integer accumulators have these types. To GCC, __m512i and its kin have 64-bit lanes, and it copies or
// spills such a variable on every trip of a loop that computes with it in 32-bit ones.
typedef int32_t onnx2cpp_i32x4 __attribute__((vector_size(16)));
typedef int32_t onnx2cpp_i32x8 __attribute__((vector_size(32)));
typedef int32_t onnx2cpp_i32x16 __attribute__((vector_size(64)));

static inline uint32_t onnx2cpp_cpuid(uint32_t leaf, uint32_t subleaf, int which) {
  uint32_t registers[4];
  __asm__ volatile("cpuid"
                   : "=a"(registers[0]), "=b"(registers[1]), "=c"(registers[2]), "=d"(registers[3])
                   : "0"(leaf), "2"(subleaf));
  return registers[which];
}

static inline uint32_t onnx2cpp_xgetbv() {
  uint32_t low;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}
#else
#include <intrin.h>

// Not every Visual Studio 2017 has these.
#if defined(_MSC_VER) && _MSC_VER < 1920
#undef _mm256_zextps128_ps256
#define _mm256_zextps128_ps256(x) _mm256_insertf128_ps(_mm256_setzero_ps(), x, 0)
#define _knot_mask8(a) __mmask8(~(a))
#define _kand_mask8(a, b) __mmask8((a) & (b))
#define _kor_mask8(a, b) __mmask8((a) | (b))
#define _kxor_mask8(a, b) __mmask8((a) ^ (b))
#if !defined(_knot_mask16)
#define _knot_mask16(a) __mmask16(~(a))
#define _kand_mask16(a, b) __mmask16((a) & (b))
#define _kor_mask16(a, b) __mmask16((a) | (b))
#define _kxor_mask16(a, b) __mmask16((a) ^ (b))
#endif
#endif

typedef __m128i onnx2cpp_i32x4;
typedef __m256i onnx2cpp_i32x8;
typedef __m512i onnx2cpp_i32x16;

static inline uint32_t onnx2cpp_cpuid(uint32_t leaf, uint32_t subleaf, int which) {
  int registers[4];
  __cpuidex(registers, int(leaf), int(subleaf));
  return uint32_t(registers[which]);
}

static inline uint32_t onnx2cpp_xgetbv() { return uint32_t(_xgetbv(0)); }
#endif

template <int Lane>
static inline float onnx2cpp_lane(__m128 vector) {
  return _mm_cvtss_f32(Lane == 0 ? vector : _mm_shuffle_ps(vector, vector, Lane));
}

/// Reads `Count` lanes, and zeroes the others.
template <int Count>
static inline __m128 onnx2cpp_load_first(const float* address) {
  if (Count == 4) return _mm_loadu_ps(address);
  if (Count == 1) return _mm_set_ss(onnx2cpp_load<float>(address));
  const __m128 pair = _mm_castpd_ps(_mm_set_sd(onnx2cpp_load<double>(address)));
  return Count == 2 ? pair : _mm_movelh_ps(pair, _mm_set_ss(onnx2cpp_load<float>(address + 2)));
}

template <int Count>
static inline void onnx2cpp_store_first(float* address, __m128 vector) {
  if (Count == 4) return _mm_storeu_ps(address, vector);
  if (Count >= 2) onnx2cpp_store(address, _mm_cvtsd_f64(_mm_castps_pd(vector)));
  if (Count != 2) onnx2cpp_store(address + (Count - 1), onnx2cpp_lane<Count - 1>(vector));
}

/// Reads up to 16 bytes, and zeroes the others. Each bit of `Bytes` is one move.
template <int Bytes>
ONNX2CPP_TARGET("sse4.1")
static inline __m128i onnx2cpp_load_low(const void* address) {
  const char* const bytes = static_cast<const char*>(address);
  if (Bytes == 16) return _mm_loadu_si128(static_cast<const __m128i*>(address));
  __m128i low = Bytes >= 8   ? _mm_loadl_epi64(static_cast<const __m128i*>(address))
                : Bytes >= 4 ? _mm_cvtsi32_si128(onnx2cpp_load<int32_t>(bytes))
                : Bytes >= 2 ? _mm_cvtsi32_si128(onnx2cpp_load<uint16_t>(bytes))
                             : _mm_cvtsi32_si128(onnx2cpp_load<uint8_t>(bytes));
  if (Bytes > 8 && (Bytes & 4)) low = _mm_insert_epi32(low, onnx2cpp_load<int32_t>(bytes + 8), 2);
  if (Bytes > 4 && (Bytes & 2))
    low = _mm_insert_epi16(low, onnx2cpp_load<int16_t>(bytes + (Bytes & 12)), (Bytes & 12) / 2);
  if (Bytes > 2 && (Bytes & 1)) low = _mm_insert_epi8(low, bytes[Bytes - 1], Bytes - 1);
  return low;
}

template <int Bytes>
ONNX2CPP_TARGET("sse4.1")
static inline void onnx2cpp_store_low(void* address, __m128i low) {
  char* const bytes = static_cast<char*>(address);
  if (Bytes & 16) _mm_storeu_si128(static_cast<__m128i*>(address), low);
  if (Bytes & 8) _mm_storel_epi64(static_cast<__m128i*>(address), low);
  if (Bytes & 4) onnx2cpp_store(bytes + (Bytes & 8), _mm_extract_epi32(low, (Bytes & 8) / 4));
  if (Bytes & 2) onnx2cpp_store(bytes + (Bytes & 12), uint16_t(_mm_extract_epi16(low, (Bytes & 12) / 2)));
  if (Bytes & 1) bytes[Bytes - 1] = char(_mm_extract_epi8(low, Bytes - 1));
}

/// The low 8 or 16 `bits` of each of four or eight lanes, side by side at the start of a __m128i.
#define ONNX2CPP_NARROW4(bits, x) _mm_shuffle_epi8(x, _mm_set1_epi64x(ONNX2CPP_LOW_BYTES(bits)))
#define ONNX2CPP_NARROW8(bits, x)                                                                       \
  _mm256_castsi256_si128(                                                                               \
      _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(x, _mm256_set1_epi64x(ONNX2CPP_LOW_BYTES(bits))), \
                                  _mm256_setr_epi32(0, bits == 8 ? 4 : 1, 4, 5, 0, 0, 0, 0)))
#define ONNX2CPP_LOW_BYTES(bits) (bits == 8 ? 0x0c080400 : 0x0d0c090805040100)

/// These add to each 32-bit lane of `sum` the products of its four bytes in `a` and in `b`, which are signed.
/// `mm` and `si` are the prefix and suffix of the intrinsics of that width.
#define ONNX2CPP_DOT_UNSIGNED(mm, si, sum, a, b) \
  ONNX2CPP_DOT_WIDENED(mm, sum, mm##_and_##si(a, mm##_set1_epi16(0xff)), mm##_srli_epi16(a, 8), b)
#define ONNX2CPP_DOT_SIGNED(mm, si, sum, a, b) \
  ONNX2CPP_DOT_WIDENED(mm, sum, mm##_srai_epi16(mm##_slli_epi16(a, 8), 8), mm##_srai_epi16(a, 8), b)
#define ONNX2CPP_DOT_WIDENED(mm, sum, evens, odds, b)                                                    \
  mm##_add_epi32(mm##_add_epi32(sum, mm##_madd_epi16(evens, mm##_srai_epi16(mm##_slli_epi16(b, 8), 8))), \
                 mm##_madd_epi16(odds, mm##_srai_epi16(b, 8)))

/// The high word of each lane's signed product, from those of the even lanes and of the odd ones.
#define ONNX2CPP_MULTIPLY_HIGH(mm, si, a, b)                                                 \
  mm##_or_##si(mm##_srli_epi64(mm##_mul_epi32(a, b), 32),                                    \
               mm##_and_##si(mm##_mul_epi32(mm##_srli_epi64(a, 32), mm##_srli_epi64(b, 32)), \
                             mm##_slli_epi64(mm##_set1_epi32(-1), 32)))

/// Lanes 0 to 7 are those of `a`, and 8 to 15 those of `b`.
#define ONNX2CPP_SHUFFLE8(a, b, i0, i1, i2, i3, i4, i5, i6, i7)                                             \
  _mm256_blend_ps(_mm256_permutevar8x32_ps(a, _mm256_setr_epi32(i0, i1, i2, i3, i4, i5, i6, i7)),           \
                  _mm256_permutevar8x32_ps(b, _mm256_setr_epi32(i0, i1, i2, i3, i4, i5, i6, i7)),           \
                  i0 / 8 + i1 / 8 * 2 + i2 / 8 * 4 + i3 / 8 * 8 + i4 / 8 * 16 + i5 / 8 * 32 + i6 / 8 * 64 + \
                      i7 / 8 * 128)

#endif  // ONNX2CPP_USE_X86

#if defined(ONNX2CPP_USE_NEON) && !defined(ONNX2CPP_HAS_NEON)
#define ONNX2CPP_HAS_NEON
// onnx2cpp_arm.h checks for ARMv7's.
#if !defined(__aarch64__) && !defined(_M_ARM64) && !defined(ONNX2CPP_ARM_H)
#error "This model was generated for AArch64. Generate it again with the --target that you compile for."
#endif

#include <arm_neon.h>

// Where -mcpu already gives dot products, the attribute would only stop helpers from being inlined.
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define ONNX2CPP_DOT_PRODUCTS
#else
#define ONNX2CPP_DOT_PRODUCTS ONNX2CPP_TARGET("arch=armv8.2-a+dotprod+fp16")
#endif

#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8) && \
    defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define ONNX2CPP_MATRIX_PRODUCTS
#else
#define ONNX2CPP_MATRIX_PRODUCTS ONNX2CPP_TARGET("arch=armv8.2-a+dotprod+fp16+i8mm")
#endif

/// These give 32 bits of an ID register, which Linux lets programs read. Elsewhere every feature is assumed.
#if defined(__linux__)
#define ONNX2CPP_DEFINE_ID_REGISTER(name, first_bit)               \
  static inline uint32_t onnx2cpp_arm_##name() {                   \
    uint64_t bits;                                                 \
    __asm__ volatile("mrs %0, ID_AA64" #name "_EL1" : "=r"(bits)); \
    return uint32_t(bits >> first_bit);                            \
  }
#else
#define ONNX2CPP_DEFINE_ID_REGISTER(name, first_bit) \
  static inline uint32_t onnx2cpp_arm_##name() { return UINT32_MAX; }
#endif
ONNX2CPP_DEFINE_ID_REGISTER(ISAR0, 32)
ONNX2CPP_DEFINE_ID_REGISTER(ISAR1, 32)
ONNX2CPP_DEFINE_ID_REGISTER(PFR0, 16)

static inline uint8x16_t onnx2cpp_load_bytes(const void* address) {
  return vld1q_u8(static_cast<const uint8_t*>(address));
}

static inline void onnx2cpp_store_bytes(void* address, uint8x16_t bytes) {
  vst1q_u8(static_cast<uint8_t*>(address), bytes);
}

/// Reads `Count` lanes, fewer than four, and zeroes the others.
template <int Count>
static inline float32x4_t onnx2cpp_load_first(const float* address) {
  if (Count == 1) return vsetq_lane_f32(onnx2cpp_load<float>(address), vdupq_n_f32(0), 0);
  const float32x4_t pair =
      vcombine_f32(vreinterpret_f32_u8(vld1_u8(reinterpret_cast<const uint8_t*>(address))), vdup_n_f32(0));
  return Count == 2 ? pair : vsetq_lane_f32(onnx2cpp_load<float>(address + 2), pair, 2);
}

template <int Count>
static inline void onnx2cpp_store_first(float* address, float32x4_t vector) {
  if (Count >= 2) vst1_u8(reinterpret_cast<uint8_t*>(address), vreinterpret_u8_f32(vget_low_f32(vector)));
  if (Count != 2) onnx2cpp_store(address + (Count - 1), vgetq_lane_f32(vector, Count - 1));
}

/// Reads up to 8 bytes, but not 5 or 7, and zeroes the others.
template <int Bytes>
static inline uint8x8_t onnx2cpp_load_low(const void* address) {
  const uint8_t* const bytes = static_cast<const uint8_t*>(address);
  if (Bytes == 8) return vld1_u8(bytes);
  const uint8x8_t low = vcreate_u8(Bytes >= 4   ? onnx2cpp_load<uint32_t>(bytes)
                                   : Bytes >= 2 ? onnx2cpp_load<uint16_t>(bytes)
                                                : bytes[0]);
  if (Bytes == 6)
    return vreinterpret_u8_u16(
        vset_lane_u16(onnx2cpp_load<uint16_t>(bytes + 4), vreinterpret_u16_u8(low), 2));
  return Bytes == 3 ? vld1_lane_u8(bytes + 2, low, 2) : low;
}

template <int Bytes>
static inline void onnx2cpp_store_low(void* address, uint8x8_t low) {
  uint8_t* const bytes = static_cast<uint8_t*>(address);
  if (Bytes & 8) vst1_u8(bytes, low);
  if (Bytes & 4) onnx2cpp_store(bytes, vget_lane_u32(vreinterpret_u32_u8(low), 0));
  if (Bytes & 2)
    onnx2cpp_store(bytes + (Bytes & 4), vget_lane_u16(vreinterpret_u16_u8(low), (Bytes & 4) / 2));
  if (Bytes & 1) vst1_lane_u8(bytes + (Bytes - 1), low, Bytes - 1);
}

/// The low 16 or 8 bits of each lane, side by side.
static inline uint8x8_t onnx2cpp_narrow16(int32x4_t lanes) { return vreinterpret_u8_s16(vmovn_s32(lanes)); }

#if defined(__aarch64__) || defined(_M_ARM64)
static inline uint8x8_t onnx2cpp_narrow8(int32x4_t lanes) {
  return vuzp1_u8(onnx2cpp_narrow16(lanes), onnx2cpp_narrow16(lanes));
}

static inline int32x4_t onnx2cpp_multiply_high(int32x4_t a, int32x4_t b) {
  return vuzp2q_s32(vreinterpretq_s32_s64(vmull_s32(vget_low_s32(a), vget_low_s32(b))),
                    vreinterpretq_s32_s64(vmull_high_s32(a, b)));
}

/// These saturate. The vectors stay of one type, whatever their lanes hold.
static inline int32x4_t onnx2cpp_pack_halves(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s32_s16(vqmovn_high_s32(vqmovn_s32(a), b));
}

static inline int32x4_t onnx2cpp_add_halves(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s32_s16(vqaddq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)));
}

static inline int32x4_t onnx2cpp_pack_bytes(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s32_s8(
      vqmovn_high_s16(vqmovn_s16(vreinterpretq_s16_s32(a)), vreinterpretq_s16_s32(b)));
}

static inline float32x4_t onnx2cpp_sum_float16(int32x4_t pairs) {
  const float16x8_t halves = vreinterpretq_f16_s32(pairs);
  return vpaddq_f32(vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves));
}

static inline int8x16_t onnx2cpp_low_halves(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s8_s32(vcombine_s32(vget_low_s32(a), vget_low_s32(b)));
}

/// The first two bytes of every lane, and then the last two.
static inline int8x16_t onnx2cpp_pairs(int32x4_t lanes) {
  const uint8x16_t order = vcombine_u8(vcreate_u8(0x0d0c090805040100), vcreate_u8(0x0f0e0b0a07060302));
  return vqtbl1q_s8(vreinterpretq_s8_s32(lanes), order);
}

/// SDOT, for CPUs that lack it: four instructions, and one for each operand that its Dots share. Products are
/// widened before any two are added, since -128 * -128 twice does not fit 16 bits.
#define ONNX2CPP_DOT(sum, a, b)                                                                           \
  vpadalq_s16(vpadalq_s16(sum, vmull_s8(vget_low_s8(onnx2cpp_pairs(a)), vget_low_s8(onnx2cpp_pairs(b)))), \
              vmull_high_s8(onnx2cpp_pairs(a), onnx2cpp_pairs(b)))
#endif

#endif  // ONNX2CPP_USE_NEON

#if defined(ONNX2CPP_USE_SVE) && !defined(ONNX2CPP_SVE)
#if defined(__ARM_FEATURE_SVE_MATMUL_INT8) && defined(__ARM_FEATURE_DOTPROD)
#define ONNX2CPP_SVE
#else
#define ONNX2CPP_SVE ONNX2CPP_TARGET("arch=armv8.2-a+dotprod+fp16+i8mm+sve")
#endif

#include <arm_sve.h>

static inline uint32_t onnx2cpp_has_sve256() {
  uint64_t bytes = 32;
#if defined(__linux__)
  // The word is RDVL X0, which an assembler without SVE would refuse by name.
  __asm__ volatile(".inst 0x04bf5020\n\tmov %0, x0" : "=r"(bytes) : : "x0");
#endif
  return bytes == 32 ? 1 : 0;
}

static inline const uint8_t* onnx2cpp_bytes(const void* address) {
  return static_cast<const uint8_t*>(address);
}
static inline uint8_t* onnx2cpp_bytes(void* address) { return static_cast<uint8_t*>(address); }
#endif  // ONNX2CPP_USE_SVE
