// What every back end must compute, on a target's types and widths.
#pragma once

#include <vector>

#include "tests/unit/backend/harness.h"

namespace onnx2cpp::kernel::test {

/// The exact operations, against compiler/base/arithmetic.h. Scalars other than Float32 are selected alike on
/// every target, so they are included only if `every_type`.
void add_arithmetic_cases(std::vector<Case>& cases, const Target& target, bool every_type);
void add_dot_cases(std::vector<Case>& cases, const Target& target);
/// Products of halves and high words, DotAll, and the sequences that selection fuses for 32-bit Arm.
void add_fixed_point_cases(std::vector<Case>& cases, const Target& target);
/// What quantized kernels need besides: narrow accesses, float16, words of four bytes, and rounding to
/// integers.
void add_quantized_cases(std::vector<Case>& cases, const Target& target);
/// The Float32 functions, against the C library in double precision.
void add_math_cases(std::vector<Case>& cases, const Target& target);
/// Shuffles, loads and stores.
void add_movement_cases(std::vector<Case>& cases, const Target& target);

}  // namespace onnx2cpp::kernel::test
