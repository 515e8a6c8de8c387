// What onnx2cpp_kernel.h lacks for 32-bit Arm, from the Cortex-M3 up. Only a model's NAME.cpp includes this.
// It defines ONNX2CPP_USE_DSP, ONNX2CPP_USE_NEON or ONNX2CPP_USE_HELIUM first if it needs those instructions.
#ifndef ONNX2CPP_ARM_H
#define ONNX2CPP_ARM_H

#if !defined(__arm__) || !defined(__GNUC__) || !defined(__ARM_FEATURE_SAT)
#error "This model was generated for 32-bit Arm. Compile it with GCC or Clang, and the -mcpu of its --target."
#elif defined(ONNX2CPP_USE_DSP) && !defined(__ARM_FEATURE_SIMD32)
#error "This model needs Arm's DSP instructions. Compile it with the -mcpu of its --target."
#elif defined(ONNX2CPP_USE_NEON) && !(defined(__ARM_NEON) && defined(__ARM_FEATURE_FMA))
#error "This model needs NEON. Compile it with -mfpu=neon-vfpv4, and -mfloat-abi=hard or softfp."
#elif defined(ONNX2CPP_USE_HELIUM) && !(defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2))
#error "This model needs Helium with floats. Compile it with its -mcpu, and -mfloat-abi=hard or softfp."
#endif

#include "onnx2cpp_kernel.h"

// Each of these is the instruction that it is named after. They are assembly because GCC's intrinsics do not
// take in a rotation or a shift, and it has none for SMMUL and SMMLA.

/// `x >> Shift`, clamped to a signed or an unsigned number of `Bits`.
#define ONNX2CPP_DEFINE_SATURATE(name, least)                                                       \
  template <int Bits, int Shift = 0>                                                                \
  ONNX2CPP_INLINE int32_t onnx2cpp_##name(int32_t x) {                                              \
    int32_t result;                                                                                 \
    if (Shift == 0) {                                                                               \
      __asm__(#name " %0, %2, %1" : "=r"(result) : "r"(x), "n"(Bits));                              \
    } else {                                                                                        \
      __asm__(#name " %0, %2, %1, asr %3" : "=r"(result) : "r"(x), "n"(Bits), "n"(Shift));          \
    }                                                                                               \
    if (result < (least) || result > (least) + ((int64_t(1) << Bits) - 1)) __builtin_unreachable(); \
    return result;                                                                                  \
  }
ONNX2CPP_DEFINE_SATURATE(ssat, -(int64_t(1) << (Bits - 1)))
ONNX2CPP_DEFINE_SATURATE(usat, 0)

#if defined(__ARM_FEATURE_SIMD32)
/// Bytes 0 and 2 of the rotated word, as signed 16-bit halves.
template <int Rotation>
ONNX2CPP_INLINE int32_t onnx2cpp_sxtb16(int32_t word) {
  int32_t result;
  __asm__("sxtb16 %0, %1, ror %2" : "=r"(result) : "r"(word), "n"(Rotation));
  return result;
}

template <int Rotation>
ONNX2CPP_INLINE int32_t onnx2cpp_sxtab16(int32_t halves, int32_t word) {
  int32_t result;
  __asm__("sxtab16 %0, %1, %2, ror %3" : "=r"(result) : "r"(halves), "r"(word), "n"(Rotation));
  return result;
}

ONNX2CPP_INLINE int32_t onnx2cpp_smmul(int32_t a, int32_t b) {
  int32_t result;
  __asm__("smmul %0, %1, %2" : "=r"(result) : "r"(a), "r"(b));
  return result;
}

#if defined(__thumb2__)
/// LDRD into any two registers. Compilers would insist on neighbours, and spill sums to free them.
ONNX2CPP_INLINE int64_t onnx2cpp_ldrd(const int64_t* address) {
  uint32_t low, high;
  __asm__("ldrd %0, %1, %2" : "=&r"(low), "=&r"(high) : "m"(*address));
  return int64_t(uint64_t(high) << 32 | low);
}
#endif

#define ONNX2CPP_DEFINE_MULTIPLY_ADD(name)                                     \
  ONNX2CPP_INLINE int32_t onnx2cpp_##name(int32_t sum, int32_t a, int32_t b) { \
    __asm__(#name " %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));             \
    return sum;                                                                \
  }
ONNX2CPP_DEFINE_MULTIPLY_ADD(smlad)
ONNX2CPP_DEFINE_MULTIPLY_ADD(smlabb)
ONNX2CPP_DEFINE_MULTIPLY_ADD(smlabt)
ONNX2CPP_DEFINE_MULTIPLY_ADD(smlatb)
ONNX2CPP_DEFINE_MULTIPLY_ADD(smlatt)

/// What it adds to is most often shared, and must outlive it.
ONNX2CPP_INLINE int32_t onnx2cpp_smmla(int32_t sum, int32_t a, int32_t b) {
  int32_t result;
  __asm__("smmla %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
  return result;
}
#endif

#if defined(__ARM_FP)
/// `sqrtf` may be a call into the math library.
ONNX2CPP_INLINE float onnx2cpp_sqrt(float x) {
  float root;
  __asm__("vsqrt.f32 %0, %1" : "=t"(root) : "t"(x));
  return root;
}
#endif

#endif  // ONNX2CPP_ARM_H

#if defined(ONNX2CPP_USE_NEON) && !defined(ONNX2CPP_HAS_ARMV7_NEON)
#define ONNX2CPP_HAS_ARMV7_NEON
#include "onnx2cpp_kernel.h"

static inline uint8x8_t onnx2cpp_narrow8(int32x4_t lanes) {
  return vreinterpret_u8_s8(vmovn_s16(vcombine_s16(vmovn_s32(lanes), vmovn_s32(lanes))));
}

/// The intrinsic would need -mfp16-format.
static inline float32x4_t onnx2cpp_load_halves(const uint16_t* address) {
  float32x4_t lanes;
  __asm__("vcvt.f32.f16 %q0, %P1" : "=w"(lanes) : "w"(vld1_u16(address)));
  return lanes;
}

static inline int32x4_t onnx2cpp_multiply_high(int32x4_t a, int32x4_t b) {
  return vcombine_s32(vshrn_n_s64(vmull_s32(vget_low_s32(a), vget_low_s32(b)), 32),
                      vshrn_n_s64(vmull_s32(vget_high_s32(a), vget_high_s32(b)), 32));
}

static inline int32x2_t onnx2cpp_dot_half(int32x2_t a, int32x2_t b) {
  const int32x4_t pairs = vpaddlq_s16(vmull_s8(vreinterpret_s8_s32(a), vreinterpret_s8_s32(b)));
  return vpadd_s32(vget_low_s32(pairs), vget_high_s32(pairs));
}

/// Adds to each lane of `sum` the products of its four signed bytes in `a` and in `b`.
static inline int32x4_t onnx2cpp_dot(int32x4_t sum, int32x4_t a, int32x4_t b) {
  return vaddq_s32(sum, vcombine_s32(onnx2cpp_dot_half(vget_low_s32(a), vget_low_s32(b)),
                                     onnx2cpp_dot_half(vget_high_s32(a), vget_high_s32(b))));
}

#endif  // ONNX2CPP_USE_NEON

#if defined(ONNX2CPP_USE_HELIUM) && !defined(ONNX2CPP_HAS_HELIUM)
#define ONNX2CPP_HAS_HELIUM
#include <arm_mve.h>

/// GCC would build each list that is not constant in its own 16 bytes of the stack.
#define ONNX2CPP_DEFINE_PACK(suffix, Vector, Lane)                                       \
  ONNX2CPP_INLINE Vector onnx2cpp_pack_##suffix(Lane a, Lane b, Lane c, Lane d) {        \
    if (__builtin_constant_p(a) && __builtin_constant_p(b) && __builtin_constant_p(c) && \
        __builtin_constant_p(d))                                                         \
      return Vector{a, b, c, d};                                                         \
    const Vector pair = vsetq_lane_##suffix(b, vdupq_n_##suffix(a), 1);                  \
    return vsetq_lane_##suffix(d, vsetq_lane_##suffix(c, pair, 2), 3);                   \
  }
ONNX2CPP_DEFINE_PACK(f32, float32x4_t, float)
ONNX2CPP_DEFINE_PACK(s32, int32x4_t, int32_t)
ONNX2CPP_DEFINE_PACK(u32, uint32x4_t, uint32_t)

/// Gives `x` back. Clang 22 miscompiles some comparisons and conversions of floats if it sees their operands.
template <typename T>
ONNX2CPP_INLINE T onnx2cpp_hide(T x) {
#if defined(__clang__)
  __asm__("" : "+w"(x));
#endif
  return x;
}

ONNX2CPP_INLINE float32x4_t onnx2cpp_load_halves(const uint16_t* address) {
#if defined(__clang__)
  return vcvtbq_f32_f16(vreinterpretq_f16_u32(vldrhq_u32(address)));
#else
  // GNU as 2.40 doubles the numbers of this instruction's registers, which leaves only q0 as it is.
  register uint32x4_t lanes __asm__("q0") = vldrhq_u32(address);
  __asm__("vcvtb.f32.f16 %q0, %q0" : "+w"(lanes));
  return vreinterpretq_f32_u32(lanes);
#endif
}

/// The predicate of the first `count` lanes.
ONNX2CPP_INLINE mve_pred16_t onnx2cpp_first(ptrdiff_t count) { return vctp32q(uint32_t(count)); }

/// The same, for a store. GCC 12 takes such a store to write every lane, and would drop an earlier one to the
/// lanes that it leaves.
ONNX2CPP_INLINE mve_pred16_t onnx2cpp_first_stored(ptrdiff_t count) {
#if !defined(__clang__) && __GNUC__ < 13
  __asm__ volatile("" ::: "memory");
#endif
  return onnx2cpp_first(count);
}

// Unlike those of words, these moves allow any alignment.
ONNX2CPP_INLINE uint8x16_t onnx2cpp_load_bytes(const void* address) {
  return vldrbq_u8(static_cast<const uint8_t*>(address));
}

ONNX2CPP_INLINE void onnx2cpp_store_bytes(void* address, uint8x16_t bytes) {
  vstrbq_u8(static_cast<uint8_t*>(address), bytes);
}

/// Reads `count` lanes, and zeroes the others.
ONNX2CPP_INLINE float32x4_t onnx2cpp_load_words(const void* address, ptrdiff_t count) {
  return vreinterpretq_f32_u8(vldrbq_z_u8(static_cast<const uint8_t*>(address), onnx2cpp_first(count)));
}

ONNX2CPP_INLINE void onnx2cpp_store_words(void* address, float32x4_t lanes, ptrdiff_t count) {
  vstrbq_p_u8(static_cast<uint8_t*>(address), vreinterpretq_u8_f32(lanes), onnx2cpp_first_stored(count));
}

/// These read four narrow numbers, or `count`, into a lane each.
#define ONNX2CPP_DEFINE_WIDEN(Given, Element, load, suffix)                                                \
  ONNX2CPP_INLINE int32x4_t onnx2cpp_widen(const Given* address) {                                         \
    return int32x4_t(load##_##suffix(reinterpret_cast<const Element*>(address)));                          \
  }                                                                                                        \
  ONNX2CPP_INLINE int32x4_t onnx2cpp_widen(const Given* address, ptrdiff_t count) {                        \
    return int32x4_t(load##_z_##suffix(reinterpret_cast<const Element*>(address), onnx2cpp_first(count))); \
  }
ONNX2CPP_DEFINE_WIDEN(bool, uint8_t, vldrbq, u32)
ONNX2CPP_DEFINE_WIDEN(int8_t, int8_t, vldrbq, s32)
ONNX2CPP_DEFINE_WIDEN(uint8_t, uint8_t, vldrbq, u32)
ONNX2CPP_DEFINE_WIDEN(int16_t, int16_t, vldrhq, s32)
ONNX2CPP_DEFINE_WIDEN(uint16_t, uint16_t, vldrhq, u32)

/// These write the low `bits` of four lanes, or of `count`.
#define ONNX2CPP_DEFINE_NARROW(bits, store)                                                     \
  ONNX2CPP_INLINE void onnx2cpp_narrow##bits(void* address, int32x4_t lanes) {                  \
    store##_s32(static_cast<int##bits##_t*>(address), lanes);                                   \
  }                                                                                             \
  ONNX2CPP_INLINE void onnx2cpp_narrow##bits(void* address, int32x4_t lanes, ptrdiff_t count) { \
    store##_p_s32(static_cast<int##bits##_t*>(address), lanes, onnx2cpp_first_stored(count));   \
  }
ONNX2CPP_DEFINE_NARROW(8, vstrbq)
ONNX2CPP_DEFINE_NARROW(16, vstrhq)

#endif  // ONNX2CPP_USE_HELIUM
