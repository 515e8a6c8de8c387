// What NEON and Helium spell alike.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

void add_conversions(const Rows& rows) {
  const std::string_view from = arm_suffix(rows.type);
  for (const Type to : kArmLaneTypes) {
    rows.convert(Op::Bitcast, to,
                 to == rows.type ? "$0" : format("vreinterpretq_{}_{}($0)", arm_suffix(to), from));
    if (is_float(to) == is_float(rows.type)) continue;
    // The instructions saturate as Cast does.
    const std::string convert = format("vcvtq_{}_{}($0)", arm_suffix(to), from);
    rows.convert(Op::Cast, to, convert);
    if (!is_float(to)) rows.convert(Op::Truncate, to, convert);
  }
}

void add_float(const Rows& rows) {
  add_arm_row(rows, Op::Neg, "vnegq", "$0");
  // LLVM is free to round twice on 32-bit Arm, where the generated math counts on once.
  rows.add(Op::Fma, "vfmaq_f32($2, $0, $1)",
           rows.table.target.is_32_bit() ? "call $R @llvm.fma($0, $1, $2)" : "");
}

void add_integer(const Rows& rows) {
  add_arm_row(rows, Op::And, "vandq", "$0, $1");
  add_arm_row(rows, Op::Or, "vorrq", "$0, $1");
  add_arm_row(rows, Op::Xor, "veorq", "$0, $1");
  const std::string count = rows.type == Type::Int32 ? "$1" : "vreinterpretq_s32_u32($1)";
  add_arm_row(rows, Op::ShiftLeft, "vshlq_n", "$0, #1", kByLiteral);
  add_arm_row(rows, Op::ShiftRight, "vshrq_n", "$0, #1", kByLiteral);
  add_arm_row(rows, Op::ShiftLeft, "vshlq", "$0, " + count, kInRange);
  add_arm_row(rows, Op::ShiftRight, "vshlq", format("$0, vnegq_s32({})", count), kInRange);
}

}  // namespace

std::string_view arm_suffix(Type type) {
  if (type == Type::Float32) return "f32";
  return type == Type::Int32 ? "s32" : "u32";
}

void add_arm_row(const Rows& rows, Op op, std::string_view name, std::string_view operands, int variant) {
  rows.add(op, variant, format("{}_{}({})", name, arm_suffix(rows.type), operands));
}

void add_arm_vector_rows(const Rows& rows) {
  const std::string_view lane = arm_suffix(rows.type);
  add_arm_row(rows, Op::Add, "vaddq", "$0, $1");
  add_arm_row(rows, Op::Sub, "vsubq", "$0, $1");
  add_arm_row(rows, Op::Mul, "vmulq", "$0, $1");
  if (rows.type != Type::UInt32) add_arm_row(rows, Op::Abs, "vabsq", "$0");
  add_arm_row(rows, Op::Splat, "vdupq_n", "$0");
  add_arm_row(rows, Op::Extract, "vgetq_lane", "$0, $n");
  add_arm_row(rows, Op::Load, "vld1q", "$p");
  add_arm_row(rows, Op::Store, "vst1q", "$p, $2");
  rows.add(Op::Load, kAsBytes, format("vreinterpretq_{}_u8(onnx2cpp_load_bytes($p))", lane));
  rows.add(Op::Store, kAsBytes, format("onnx2cpp_store_bytes($p, vreinterpretq_u8_{}($2))", lane));
  add_conversions(rows);
  if (is_float(rows.type)) {
    add_float(rows);
  } else {
    add_integer(rows);
  }
}

}  // namespace onnx2cpp::kernel
