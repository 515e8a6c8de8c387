// On a scalar microcontroller a dense 8-bit layer reads its input as Int16. Where RAM counts, rows that must
// be kept stay 8 bits wide, and each reader widens those under its window into scratch that all share.
#pragma once

#include <map>

#include "compiler/ir/schedule.h"

namespace onnx2cpp::passes {

/// For each buffer that holds as UInt8 what is read as Int16: the value that a zero byte stands for.
using ByteOrigins = std::map<int, int64_t>;

/// Before chains are chosen: gives those buffers the type UInt8, so that they are planned at that size. The
/// schedule is not valid again until `widen_rows`.
ByteOrigins narrow_buffers(ir::Schedule& schedule);

void widen_rows(ir::Schedule& schedule, const ByteOrigins& origins);

}  // namespace onnx2cpp::passes
