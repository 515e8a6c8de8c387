// Helpers for WebAssembly's SIMD. Only a model's NAME.cpp includes this.
#ifndef ONNX2CPP_WASM_H
#define ONNX2CPP_WASM_H

#if !defined(__wasm_simd128__)
#error \
    "This model needs WebAssembly's SIMD. Compile with -msimd128, or generate it again with another --target."
#endif

#include <wasm_simd128.h>

#include "onnx2cpp_kernel.h"

/// Reads fewer than 16 bytes, and zeroes the others. Each bit of `Bytes` is one move.
template <int Bytes>
static inline v128_t onnx2cpp_load_low(const void* address) {
  const char* const bytes = static_cast<const char*>(address);
  v128_t low = Bytes >= 8   ? wasm_v128_load64_zero(bytes)
               : Bytes >= 4 ? wasm_v128_load32_zero(bytes)
                            : wasm_i32x4_splat(0);
  if (Bytes > 8 && (Bytes & 4)) low = wasm_v128_load32_lane(bytes + 8, low, 2);
  if (Bytes & 2) low = wasm_v128_load16_lane(bytes + (Bytes & 12), low, (Bytes & 12) / 2);
  if (Bytes & 1) low = wasm_v128_load8_lane(bytes + (Bytes - 1), low, Bytes - 1);
  return low;
}

template <int Bytes>
static inline void onnx2cpp_store_low(void* address, v128_t low) {
  char* const bytes = static_cast<char*>(address);
  if (Bytes & 8) wasm_v128_store64_lane(bytes, low, 0);
  if (Bytes & 4) wasm_v128_store32_lane(bytes + (Bytes & 8), low, (Bytes & 8) / 4);
  if (Bytes & 2) wasm_v128_store16_lane(bytes + (Bytes & 12), low, (Bytes & 12) / 2);
  if (Bytes & 1) wasm_v128_store8_lane(bytes + (Bytes - 1), low, Bytes - 1);
}

/// The low 16 or 8 bits of each lane, side by side.
static inline v128_t onnx2cpp_narrow16(v128_t x) { return wasm_i16x8_shuffle(x, x, 0, 2, 4, 6, 0, 2, 4, 6); }

static inline v128_t onnx2cpp_narrow8(v128_t x) {
  return wasm_i8x16_shuffle(x, x, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12);
}

static inline v128_t onnx2cpp_multiply_high(v128_t a, v128_t b) {
  return wasm_i32x4_shuffle(wasm_i64x2_extmul_low_i32x4(a, b), wasm_i64x2_extmul_high_i32x4(a, b), 1, 3, 5,
                            7);
}

static inline v128_t onnx2cpp_even_bytes(v128_t x) { return wasm_i16x8_shr(wasm_i16x8_shl(x, 8), 8); }

/// These add to each 32-bit lane of `sum` the products of its four bytes in `a` and in `b`, which are signed.
static inline v128_t onnx2cpp_dot_widened(v128_t sum, v128_t evens, v128_t odds, v128_t b) {
  return wasm_i32x4_add(wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(evens, onnx2cpp_even_bytes(b))),
                        wasm_i32x4_dot_i16x8(odds, wasm_i16x8_shr(b, 8)));
}

static inline v128_t onnx2cpp_dot_signed(v128_t sum, v128_t a, v128_t b) {
  return onnx2cpp_dot_widened(sum, onnx2cpp_even_bytes(a), wasm_i16x8_shr(a, 8), b);
}

static inline v128_t onnx2cpp_dot_unsigned(v128_t sum, v128_t a, v128_t b) {
  return onnx2cpp_dot_widened(sum, wasm_v128_and(a, wasm_i16x8_splat(0xff)), wasm_u16x8_shr(a, 8), b);
}

#endif  // ONNX2CPP_WASM_H
