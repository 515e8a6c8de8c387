// Helium, the vectors of Cortex-M55 and M85. A Bool vector is a predicate, with a bit for each byte.
// It has no division, root or shuffles, and its minimum and maximum of floats drop a NaN.
#include <fmt/format.h>

#include "codegen/ir/spelling.h"
#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr int kLanes = 4;

void add_by_scalar(const Rows& rows) {
  const std::string splat =
      "%first = insertelement $R poison, $1, i32 0;"
      "%all = shufflevector $R %first, $R poison, <4 x i32> zeroinitializer;";
  const std::string_view lane = arm_suffix(rows.type);
  const bool floating = is_float(rows.type);
  for (const auto& [op, name] :
       {std::pair(Op::AddScalar, "add"), {Op::SubScalar, "sub"}, {Op::MulScalar, "mul"}}) {
    rows.add(op, format("v{}q_n_{}($0, $1)", name, lane),
             format("{}{}{} $0, %all", splat, floating ? "f" : "", name));
  }
  rows.add(Op::FmaScalar, format("{}_n_{}($2, $0, $1)", floating ? "vfmaq" : "vmlaq", lane),
           splat + (floating ? "call $R @llvm.fma($0, $R %all, $2)"
                             : "%product = mul $0, %all; add $2, %product"));
  if (floating)
    rows.add(Op::FmaOntoScalar, "vfmasq_n_f32($0, $2, $1)", splat + "call $R @llvm.fma($0, $2, $R %all)");
}

void add_number(const Rows& rows) {
  add_arm_vector_rows(rows);
  add_by_scalar(rows);
  add_arm_row(rows, Op::Select, "vpselq", "$1, $2, $0");
  add_arm_row(rows, Op::Pack, "onnx2cpp_pack", "$0, $1, $2, $3");
  rows.add(Op::LoadIndexed,
           format("vldrwq_gather_shifted_offset_{}($p, vreinterpretq_u32_s32($2))", arm_suffix(rows.type)),
           "call $R @llvm.arm.mve.vldr.gather.offset($0, $2, i32 32, i32 2, i32 0)");
  if (is_float(rows.type)) return;
  const bool is_signed = rows.type == Type::Int32;
  add_arm_row(rows, Op::Equal, "vcmpeqq", "$0, $1");
  add_arm_row(rows, Op::Less, is_signed ? "vcmpgtq" : "vcmphiq", "$1, $0");
  add_arm_row(rows, Op::LessEqual, is_signed ? "vcmpgeq" : "vcmpcsq", "$1, $0");
  add_arm_row(rows, Op::Min, "vminq", "$0, $1");
  add_arm_row(rows, Op::Max, "vmaxq", "$0, $1");
}

void add_float(const Rows& rows) {
  add_arm_row(rows, Op::Floor, "vrndmq", "$0");
  add_arm_row(rows, Op::Ceil, "vrndpq", "$0");
  add_arm_row(rows, Op::Round, "vrndnq", "$0");
  rows.convert(Op::Nearest, Type::Int32, "vcvtnq_s32_f32($0)", "call $R @llvm.arm.mve.vcvtn(i32 0, $0)");
  rows.add(Op::LoadHalf, "onnx2cpp_load_halves($p)",
           "%narrow = load <4 x i16>, $0, align 2; %wide = zext <4 x i16> %narrow to <4 x i32>;"
           "%halves = bitcast <4 x i32> %wide to <8 x half>;"
           "call $R @llvm.arm.mve.vcvt.widen(<8 x half> %halves, i32 0)");
}

/// LLVM 22 turns `scalar > x` and `x == x` into Helium's "less than", which is true of a NaN. Its own
/// intrinsics are spared that. Clang must not see the operands, in the scalar loops that it vectorises
/// either.
void add_float_comparisons(const Rows& vector) {
  const std::string_view hidden = "onnx2cpp_hide($1), onnx2cpp_hide($0)";
  vector.add(Op::Less, format("vcmpgtq_f32({})", hidden), "call $R @llvm.arm.mve.cmp.gt($1, $0)");
  vector.add(Op::LessEqual, format("vcmpgeq_f32({})", hidden), "call $R @llvm.arm.mve.cmp.ge($1, $0)");
  vector.add(Op::Equal, "vcmpeqq_f32($0, onnx2cpp_hide($1))", "call $R @llvm.arm.mve.cmp.eq($0, $1)");
  const Rows scalar{vector.table, Type::Float32};
  scalar.add(Op::Less, "onnx2cpp_hide($0) < onnx2cpp_hide($1)");
  scalar.add(Op::LessEqual, "onnx2cpp_hide($0) <= onnx2cpp_hide($1)");
  scalar.add(Op::Equal, "$0 == onnx2cpp_hide($1)");
  scalar.add(Op::PickMin, "onnx2cpp_min<float>(onnx2cpp_hide($0), onnx2cpp_hide($1))");
  scalar.add(Op::PickMax, "onnx2cpp_max<float>(onnx2cpp_hide($0), onnx2cpp_hide($1))");
}

/// LLVM 22 merges a conversion and a product with 2^n into one VCVT, and gets n wrong where the same number
/// is used nearby too. The same remedies keep the two apart.
void add_float_conversions(const Rows& vector) {
  for (const Type type : {Type::Int32, Type::UInt32}) {
    const int sign = is_unsigned(type) ? 1 : 0;
    vector.of(type).convert(Op::Cast, Type::Float32,
                            format("onnx2cpp_hide(vcvtq_f32_{}($0))", arm_suffix(type)),
                            format("call $R @llvm.arm.mve.vcvt.fp.int($0, i32 {})", sign));
    for (const Op op : {Op::Cast, Op::Truncate}) {
      vector.convert(op, type, format("vcvtq_{}_f32(onnx2cpp_hide($0))", arm_suffix(type)),
                     format("call $R @llvm.arm.mve.vcvt.int.fp($0, i32 {})", sign));
    }
  }
  const Rows scalar{vector.table, Type::Float32};
  for (const Type type : {Type::Int8, Type::UInt8, Type::Int16, Type::UInt16, Type::Int32, Type::UInt32}) {
    scalar.of(type).convert(Op::Cast, Type::Float32, "onnx2cpp_hide(float($0))");
    scalar.convert(Op::Truncate, type, format("{}(onnx2cpp_hide($0))", c_type(type)));
  }
}

/// These move bytes, since a word may be unaligned.
void add_partial_moves(const Rows& rows) {
  const auto mask = [](int count) {
    return format("%count = shl ${}, 2; %mask = call <16 x i1> @llvm.arm.mve.vctp8(i32 %count);", count);
  };
  rows.add(Op::LoadFirst, "onnx2cpp_load_words($p, $2)",
           mask(2) +
               "%bytes = call <16 x i8> @llvm.masked.load(ptr align 1 %0, <16 x i1> %mask, <16 x i8> "
               "zeroinitializer);"
               "bitcast <16 x i8> %bytes to $R");
  rows.add(Op::StoreFirst, "onnx2cpp_store_words($p, $2, $3)",
           mask(3) +
               "%bytes = bitcast $2 to <16 x i8>;"
               "call void @llvm.masked.store(<16 x i8> %bytes, ptr align 1 %0, <16 x i1> %mask)");
}

void add_narrow_moves(const Rows& rows) {
  const int size = bytes_of(rows.type);
  const std::string narrow = format("<4 x i{}>", 8 * size);
  const std::string widen = format("{}ext {} %narrow to $R", is_unsigned(rows.type) ? 'z' : 's', narrow);
  const std::string truncate = format("%narrow = trunc $2 to {};", narrow);
  const auto mask = [](int count) {
    return format("%mask = call <4 x i1> @llvm.arm.mve.vctp32(${});", count);
  };
  rows.add(Op::LoadNarrow, kLanes, "onnx2cpp_widen($p)",
           format("%narrow = load {}, $0, align {}; {}", narrow, size, widen));
  rows.add(Op::StoreNarrow, kLanes, format("onnx2cpp_narrow{}($p, $2)", 8 * size),
           format("{} store {} %narrow, $0, align {}", truncate, narrow, size));
  rows.add(Op::LoadNarrow, "onnx2cpp_widen($p, $2)",
           format("{0} %narrow = call {1} @llvm.masked.load(ptr align {2} %0, <4 x i1> %mask, {1} "
                  "zeroinitializer); {3}",
                  mask(2), narrow, size, widen));
  rows.add(Op::StoreNarrow, format("onnx2cpp_narrow{}($p, $2, $3)", 8 * size),
           format("{}{} call void @llvm.masked.store({} %narrow, ptr align {} %0, <4 x i1> %mask)", mask(3),
                  truncate, narrow, size));
}

void add_products(const Rows& rows) {
  rows.add(Op::MultiplyHigh, "vmulhq_s32($0, $1)");
  rows.add(Op::DotAll, "vmladavaq_s8($0, vreinterpretq_s8_s32($1), vreinterpretq_s8_s32($2))",
           "%a = bitcast $1 to <16 x i8>; %b = bitcast $2 to <16 x i8>;"
           "call $R @llvm.arm.mve.vmldava(i32 0, i32 0, i32 0, $0, <16 x i8> %a, <16 x i8> %b)");
}

void add_mask(const Rows& rows) {
  rows.add(Op::Not, "vpnot($0)");
  rows.add(Op::And, "mve_pred16_t($0 & $1)");
  rows.add(Op::Or, "mve_pred16_t($0 | $1)");
  rows.add(Op::Xor, "mve_pred16_t($0 ^ $1)");
  rows.add(Op::Bitcast, "$0");
}

}  // namespace

void add_helium_rows(Table& table) {
  const Rows real{table, Type::Float32, kLanes};
  for (const Type type : kArmLaneTypes) add_number(real.of(type));
  add_float(real);
  add_float_comparisons(real);
  add_float_conversions(real);
  add_partial_moves(real);
  for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type));
  add_products(real.of(Type::Int32));
  add_mask(real.of(Type::Bool));
}

}  // namespace onnx2cpp::kernel
