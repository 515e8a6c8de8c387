// Vectors of any element type of up to 32 bits. Kernel IR has only 32-bit lanes, so narrower integers
// are held extended to Int32, and wrapped back into their range after arithmetic.
#pragma once

#include "codegen/ir/builder.h"

namespace onnx2cpp::kernel {

/// `x` in `lanes` lanes of the type that vectors hold it in.
Value to_lanes(Value x, int lanes);

/// `op`, whose result is of `type`. If any operand is a vector, the result is one.
Value compute_lanes(onnx2cpp::Op op, Type type, Values operands);
/// Brings a value that was computed in wider lanes into the range of `type`.
Value wrap_lanes(Value x, Type type);

/// Lane 0 of each vector, then lane 1 of each, and so on. Their number is a power of two.
Values interleave(Values vectors);

/// Elements that lie `stride` apart, of which only the first `count` are touched.
struct LaneAccess {
  Value pointer;
  Dim position;
  Dim count;
  Dim stride = 1;
};

Value load_lanes(const LaneAccess& access, Type type, int lanes);
/// Stores the low bits of each lane, so the value need not be wrapped.
void store_lanes(const LaneAccess& access, Value x);

}  // namespace onnx2cpp::kernel
