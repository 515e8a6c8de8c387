// AArch64's NEON, which every such CPU has. A Bool vector is a uint32x4_t of all ones or all zeros.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr int kLanes = 4;

std::string_view suffix(Type type) {
  if (type == Type::Float32) return "f32";
  return type == Type::Int32 ? "s32" : "u32";
}

/// Adds the row whose intrinsic is `name`, with the suffix of the rows' type.
void add(const Rows& rows, Op op, std::string_view name, std::string_view operands, int variant = kGeneral) {
  rows.add(op, variant, format("{}_{}({})", name, suffix(rows.type), operands));
}

void add_scalar(Table& table) {
  const Rows real{table, Type::Float32};
  // These go through a vector because the C functions may be calls into the math library.
  for (const auto& [op, name] :
       {std::pair(Op::Sqrt, "vsqrt"), {Op::Floor, "vrndm"}, {Op::Ceil, "vrndp"}, {Op::Round, "vrndn"}}) {
    real.add(op, format("vget_lane_f32({}_f32(vdup_n_f32($0)), 0)", name));
  }
  real.add(Op::LoadHalf, "vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16($e))), 0)");
  Rows{table, Type::UInt32}.add(
      Op::Cpuid, "onnx2cpp_arm_features()",
      R"(%all = call i64 asm sideeffect "mrs ${0}, ID_AA64ISAR0_EL1", "=r"(); %high = lshr i64 %all, 32;)"
      "trunc i64 %high to i32");
}

void add_number(const Rows& rows) {
  const std::string_view lane = suffix(rows.type);
  add(rows, Op::Add, "vaddq", "$0, $1");
  add(rows, Op::Sub, "vsubq", "$0, $1");
  add(rows, Op::Mul, "vmulq", "$0, $1");
  add(rows, Op::Min, "vminq", "$0, $1");
  add(rows, Op::Max, "vmaxq", "$0, $1");
  add(rows, Op::Equal, "vceqq", "$0, $1");
  add(rows, Op::Less, "vcltq", "$0, $1");
  add(rows, Op::LessEqual, "vcleq", "$0, $1");
  add(rows, Op::Select, "vbslq", "$0, $1, $2");
  add(rows, Op::Splat, "vdupq_n", "$0");
  add(rows, Op::SplatLane, "vdupq_laneq", "$0, $n");
  add(rows, Op::Extract, "vgetq_lane", "$0, $n");
  add(rows, Op::ZipLow, "vzip1q", "$0, $1");
  add(rows, Op::ZipHigh, "vzip2q", "$0, $1");
  add(rows, Op::Evens, "vuzp1q", "$0, $1");
  add(rows, Op::Odds, "vuzp2q", "$0, $1");
  add(rows, Op::Load, "vld1q", "$p");
  add(rows, Op::Store, "vst1q", "$p, $2");
  rows.add(Op::Load, kAsBytes, format("vreinterpretq_{}_u8(onnx2cpp_load_bytes($p))", lane));
  rows.add(Op::Store, kAsBytes, format("onnx2cpp_store_bytes($p, vreinterpretq_u8_{}($2))", lane));
  rows.add(
      Op::Pack,
      format("vsetq_lane_{0}($3, vsetq_lane_{0}($2, vsetq_lane_{0}($1, vdupq_n_{0}($0), 1), 2), 3)", lane));
  for (const Type to : {Type::Float32, Type::Int32, Type::UInt32}) {
    rows.convert(Op::Bitcast, to,
                 to == rows.type ? "$0" : format("vreinterpretq_{}_{}($0)", suffix(to), lane));
    if (is_float(to) == is_float(rows.type)) continue;
    // FCVTZS and FCVTZU saturate as Cast does.
    const std::string convert = format("vcvtq_{}_{}($0)", suffix(to), lane);
    rows.convert(Op::Cast, to, convert);
    if (!is_float(to)) rows.convert(Op::Truncate, to, convert);
  }
}

void add_float(const Rows& rows) {
  add(rows, Op::Neg, "vnegq", "$0");
  add(rows, Op::Abs, "vabsq", "$0");
  add(rows, Op::Sqrt, "vsqrtq", "$0");
  add(rows, Op::Floor, "vrndmq", "$0");
  add(rows, Op::Ceil, "vrndpq", "$0");
  add(rows, Op::Round, "vrndnq", "$0");
  rows.convert(Op::Nearest, Type::Int32, "vcvtnq_s32_f32($0)", "call $R @llvm.aarch64.neon.fcvtns($0)");
  add(rows, Op::Div, "vdivq", "$0, $1");
  add(rows, Op::Fma, "vfmaq", "$2, $0, $1");
  add(rows, Op::FmaLane, "vfmaq_laneq", "$2, $0, $1, $n");
  rows.add(Op::LoadHalf, "vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16($p)))");
  for (int count = 1; count < kLanes; ++count) {
    rows.add(Op::LoadFirst, count, format("onnx2cpp_load_first<{}>($p)", count));
    rows.add(Op::StoreFirst, count, format("onnx2cpp_store_first<{}>($p, $2)", count));
  }
}

void add_bitwise(const Rows& rows) {
  add(rows, Op::And, "vandq", "$0, $1");
  add(rows, Op::Or, "vorrq", "$0, $1");
  add(rows, Op::Xor, "veorq", "$0, $1");
}

void add_shifts(const Rows& rows) {
  const std::string count = rows.type == Type::Int32 ? "$1" : "vreinterpretq_s32_u32($1)";
  add(rows, Op::ShiftLeft, "vshlq_n", "$0, #1", kByLiteral);
  add(rows, Op::ShiftRight, "vshrq_n", "$0, #1", kByLiteral);
  add(rows, Op::ShiftLeft, "vshlq", "$0, " + count, kInRange);
  add(rows, Op::ShiftRight, "vshlq", format("$0, vnegq_s32({})", count), kInRange);
}

void add_narrow_moves(const Rows& rows) {
  const int size = bytes_of(rows.type);
  const char sign = is_unsigned(rows.type) ? 'u' : 's';
  for (int count = 1; count <= kLanes; ++count) {
    std::string loaded = format("onnx2cpp_load_low<{}>($p)", count * size);
    if (rows.type != Type::UInt8) loaded = format("vreinterpret_{}{}_u8({})", sign, 8 * size, loaded);
    if (size == 1) loaded = format("vget_low_{0}16(vmovl_{0}8({1}))", sign, loaded);
    loaded = format("vmovl_{}16({})", sign, loaded);
    rows.add(Op::LoadNarrow, count, sign == 'u' ? format("vreinterpretq_s32_u32({})", loaded) : loaded);
    rows.add(Op::StoreNarrow, count,
             format("onnx2cpp_store_low<{}>($p, onnx2cpp_narrow{}($2))", count * size, 8 * size));
  }
}

/// See ONNX2CPP_DOT.
std::string widening_dot_llvm() {
  std::string text = "%sum0 = bitcast $0 to $R;";
  for (const int operand : {1, 2}) {
    text += format(
        "%bytes{0} = bitcast ${0} to <16 x i8>;"
        "%pairs{0} = call <16 x i8> @llvm.aarch64.neon.tbl1(<16 x i8> %bytes{0}, <16 x i8> <{1}>);",
        operand, comma_list(16, [](int i) { return format("i8 {}", i % 8 / 2 * 4 + i / 8 * 2 + i % 2); }));
  }
  for (const int half : {0, 1}) {
    text += format(
        "%a{0} = shufflevector <16 x i8> %pairs1, <16 x i8> poison, <8 x i32> <{1}>;"
        "%b{0} = shufflevector <16 x i8> %pairs2, <16 x i8> poison, <8 x i32> <{1}>;"
        "%products{0} = call <8 x i16> @llvm.aarch64.neon.smull(<8 x i8> %a{0}, <8 x i8> %b{0});"
        "%added{0} = call $R @llvm.aarch64.neon.saddlp(<8 x i16> %products{0});"
        "{2}add $R %sum{0}, %added{0}",
        half, comma_list(8, [&](int i) { return format("i32 {}", 8 * half + i); }),
        half == 0 ? "%sum1 = " : "");
    if (half == 0) text += ";";
  }
  return text;
}

void add_dot(const Rows& rows) {
  rows.add(Op::Dot, 1, "ONNX2CPP_DOT($0, $1, $2)", widening_dot_llvm());
  const auto sdot = [](std::string_view factor) {
    return format(
        "%a = bitcast $1 to <16 x i8>; %b = bitcast {} to <16 x i8>;"
        "call $R @llvm.aarch64.neon.sdot($0, <16 x i8> %a, <16 x i8> %b)",
        factor);
  };
  const std::string_view operands = "$0, vreinterpretq_s8_s32($1), vreinterpretq_s8_s32($2)";
  const auto sdot_lane = [&](std::string_view vector) {
    return format("%lane = shufflevector {}, $R poison, <4 x i32> splat (i32 $n);{}", vector,
                  sdot("$R %lane"));
  };
  const Rows dotprod = rows.with("dotprod");
  dotprod.add(Op::Dot, 1, format("vdotq_s32({})", operands), sdot("$2"));
  dotprod.add(Op::DotLane, format("vdotq_laneq_s32({}, $n)", operands), sdot_lane("$2"));
  // GCC would spend a DUP on each Splat of a load that has an offset.
  dotprod.add(Op::DotLane, kByScalar,
              "vdotq_lane_s32($0, vreinterpretq_s8_s32($1), vcreate_s8(uint32_t($2)), 0)",
              "%first = insertelement $R poison, $2, i32 0;" + sdot_lane("$R %first"));
}

}  // namespace

void add_neon_rows(Table& table) {
  add_scalar(table);
  const Rows real{table, Type::Float32, kLanes};
  add_number(real);
  add_float(real);
  for (const Type type : {Type::Int32, Type::UInt32}) {
    add_number(real.of(type));
    add_bitwise(real.of(type));
    add_shifts(real.of(type));
  }
  add(real.of(Type::Int32), Op::Abs, "vabsq", "$0");
  add_dot(real.of(Type::Int32));
  for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type));
  const Rows mask = real.of(Type::Bool);
  add_bitwise(mask);
  add(mask, Op::Not, "vmvnq", "$0");
  mask.add(Op::Bitcast, "$0");
}

}  // namespace onnx2cpp::kernel
