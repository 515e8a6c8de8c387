// The rows that every target has: scalars, in plain C++.
#include <fmt/format.h>

#include <array>

#include "codegen/ir/spelling.h"
#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr std::array kTypes = {Type::Bool,   Type::Int8,    Type::UInt8,   Type::Int16,
                               Type::UInt16, Type::Int32,   Type::UInt32,  Type::Int64,
                               Type::UInt64, Type::Float32, Type::Float64, Type::Index};

void add_common(const Rows& rows) {
  const std::string name = c_type(rows.type);
  rows.add(Op::Equal, "$0 == $1");
  rows.add(Op::Select, "$0 ? $1 : $2");
  rows.add(Op::Bitcast, "$0");
  rows.add(Op::Load, "$e");
  rows.add(Op::Store, "$e = $2");
  rows.add(Op::Load, kAsBytes, format("onnx2cpp_load<{}>($p)", name));
  rows.add(Op::Store, kAsBytes, format("onnx2cpp_store<{}>($p, $2)", name));
  if (rows.table.target.has_caches) rows.add(Op::Prefetch, "ONNX2CPP_PREFETCH($p)");
  if (rows.type == Type::Bool) return;
  rows.add(Op::Less, "$0 < $1");
  rows.add(Op::LessEqual, "$0 <= $1");
}

void add_conversions(const Rows& rows) {
  for (const Type to : kTypes) {
    if (to == rows.type || to == Type::Bool) continue;
    const std::string cast = format("{}($0)", c_type(to));
    rows.convert(is_float(rows.type) && !is_float(to) ? Op::Truncate : Op::Cast, to, cast);
    if (is_float(rows.type) != is_float(to) && bytes_of(rows.type) == bytes_of(to)) {
      rows.convert(Op::Bitcast, to, format("onnx2cpp_bitcast<{}>($0)", c_type(to)));
    }
  }
}

void add_bool(const Rows& rows) {
  rows.add(Op::Not, "!$0");
  rows.add(Op::And, "$0 && $1");
  rows.add(Op::Or, "$0 || $1");
  rows.add(Op::Xor, "$0 != $1");
}

void add_float(const Rows& rows) {
  rows.add(Op::Neg, "-$0");
  rows.add(Op::Abs, rows.type == Type::Float32 ? "ONNX2CPP_MATH(fabsf)($0)" : "ONNX2CPP_MATH(fabs)($0)");
  rows.add(Op::Add, "$0 + $1");
  rows.add(Op::Sub, "$0 - $1");
  rows.add(Op::Mul, "$0 * $1");
  rows.add(Op::Div, "$0 / $1");
  rows.add(Op::Fma, "$0 * $1 + $2");
  // Left to itself, GCC fuses by context, so that results would differ with how loops are shared among
  // threads.
  const Target& target = rows.table.target;
  if (rows.type == Type::Float32 && (target.has("fma") || target.architecture == Architecture::AArch64))
    rows.with(target.has("fma") ? "fma" : "").add(Op::Fma, "ONNX2CPP_MATH(fmaf)($0, $1, $2)");
  rows.add(Op::PickMin, "$0 < $1 ? $0 : $1");
  rows.add(Op::PickMax, "$0 > $1 ? $0 : $1");
}

void add_integer(const Rows& rows) {
  const std::string name = c_type(rows.type);
  const bool is_promoted = bytes_of(rows.type) < 4;
  const auto plain = [&](const std::string& text) {
    return is_promoted ? format("{}({})", name, text) : text;
  };
  // Signed overflow is undefined in C++, and narrow types compute as int, so both go through unsigned types.
  const std::string wide = bytes_of(rows.type) == 8 ? "uint64_t" : "uint32_t";
  const auto wrapping = [&](char sign) {
    if (name == wide || rows.type == Type::Index) return format("$0 {} $1", sign);
    return format("{0}({1}($0) {2} {1}($1))", name, wide, sign);
  };
  rows.add(Op::Add, wrapping('+'));
  rows.add(Op::Sub, wrapping('-'));
  rows.add(Op::Mul, wrapping('*'));
  rows.add(Op::Div, kInRange, plain("$0 / $1"));
  rows.add(Op::Rem, kInRange, plain("$0 % $1"));
  rows.add(Op::Min, format("onnx2cpp_min<{}>($0, $1)", name));
  rows.add(Op::Max, format("onnx2cpp_max<{}>($0, $1)", name));
  rows.add(Op::Not, plain("~$0"));
  rows.add(Op::And, plain("$0 & $1"));
  rows.add(Op::Or, plain("$0 | $1"));
  rows.add(Op::Xor, plain("$0 ^ $1"));
  for (const auto& [variant, count] : {std::pair(kInRange, "$1"), std::pair(kByLiteral, "#1")}) {
    rows.add(Op::ShiftLeft, variant,
             name == wide ? format("$0 << {}", count) : format("{}({}($0) << {})", name, wide, count));
    rows.add(Op::ShiftRight, variant, plain(format("$0 >> {}", count)));
  }
}

}  // namespace

void add_scalar_rows(Table& table) {
  for (const Type type : kTypes) {
    const Rows rows{table, type};
    add_common(rows);
    add_conversions(rows);
    if (type == Type::Bool) add_bool(rows);
    if (is_float(type)) add_float(rows);
    if (is_integer(type)) add_integer(rows);
  }
  const Rows word{table, Type::Int32};
  word.add(Op::Load, kAtomic, "onnx2cpp_load_flag($p)");
  word.add(Op::Store, kAtomic, "onnx2cpp_store_flag($p, $2)");
  // On a Cortex-M0, this would call the compiler's library.
  if (!table.target.is_32_bit() || table.target.has("thumb2"))
    word.add(Op::MultiplyHigh, "int32_t((int64_t($0) * $1) >> 32)");
}

}  // namespace onnx2cpp::kernel
