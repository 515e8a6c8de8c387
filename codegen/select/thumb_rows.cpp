// The scalar instructions of 32-bit Arm: Thumb-2's saturation, and the DSP extension.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

void add_saturation(const Rows& rows) {
  for (const auto& [op, name] : {std::pair(Op::SaturateSigned, "ssat"), {Op::SaturateUnsigned, "usat"}}) {
    rows.add(op, format("onnx2cpp_{}<$n>($0)", name), format("call $R @llvm.arm.{}($0, i32 $n)", name));
    // The brackets hide the comma from intrinsics that are macros.
    rows.add(op, kByLiteral, format("(onnx2cpp_{}<$n, #1>($0))", name),
             format("%shifted = ashr $0, #1; call $R @llvm.arm.{}(i32 %shifted, i32 $n)", name));
  }
}

void add_dsp(const Rows& rows) {
  for (const int pair : {0, 1}) {
    const auto rotated = [&](int operand) {
      return format("%word = call i32 @llvm.fshr(${0}, ${0}, i32 {1});", operand, 8 * pair);
    };
    rows.add(Op::WidenPair, pair, format("onnx2cpp_sxtb16<{}>($0)", 8 * pair),
             rotated(0) + "call $R @llvm.arm.sxtb16(i32 %word)");
    rows.add(Op::WidenPairAdd, pair, format("onnx2cpp_sxtab16<{}>($0, $1)", 8 * pair),
             rotated(1) + "call $R @llvm.arm.sxtab16($0, i32 %word)");
  }
  const auto add_to_sum = [&](Op op, int variant, std::string_view name) {
    rows.add(op, variant, format("onnx2cpp_{}($0, $1, $2)", name),
             format("call $R @llvm.arm.{}($1, $2, $0)", name));
  };
  add_to_sum(Op::DualMultiplyAdd, kGeneral, "smlad");
  int halves = 0;
  for (const char* name : {"smlabb", "smlatb", "smlabt", "smlatt"})
    add_to_sum(Op::HalfMultiplyAdd, halves++, name);
  rows.add(Op::MultiplyHigh, "onnx2cpp_smmul($0, $1)");
  rows.add(Op::MultiplyHighAdd, "onnx2cpp_smmla($0, $1, $2)",
           "%a = sext $1 to i64; %b = sext $2 to i64; %product = mul nsw i64 %a, %b;"
           "%wide = lshr i64 %product, 32; %high = trunc i64 %wide to i32; add $0, %high");
}

}  // namespace

void add_thumb_rows(Table& table) {
  const Rows word{table, Type::Int32};
  if (table.target.has("thumb2")) add_saturation(word);
  if (table.target.has("dsp")) add_dsp(word);
  if (table.target.has("dsp") && table.target.max_lanes == 1)
    word.of(Type::Int64).add(Op::Load, "onnx2cpp_ldrd($p)");
  // Code without vectors must also compile where the FPU is turned off.
  if (table.target.max_lanes > 1) word.of(Type::Float32).add(Op::Sqrt, "onnx2cpp_sqrt($0)");
}

}  // namespace onnx2cpp::kernel
