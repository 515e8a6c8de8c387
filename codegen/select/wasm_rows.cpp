// WebAssembly's 128-bit SIMD. Every vector is a v128_t, and a Bool lane is all ones or all zeros.
// Its minimum and maximum of floats are slow in browsers, so those expand into PickMin and PickMax.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr int kLanes = 4;
constexpr std::array kLaneTypes = {Type::Float32, Type::Int32, Type::UInt32};

/// What the names of intrinsics call four lanes of `type`.
std::string_view shape(Type type) {
  if (is_float(type)) return "f32x4";
  return is_unsigned(type) ? "u32x4" : "i32x4";
}

/// The same for an operation that is the same with either sign.
std::string_view signless_shape(Type type) { return is_float(type) ? "f32x4" : "i32x4"; }

void add_scalar(Table& table) {
  for (const auto& [op, name] :
       {std::pair(Op::Sqrt, "sqrt"), {Op::Floor, "floor"}, {Op::Ceil, "ceil"}, {Op::Round, "rint"}}) {
    Rows{table, Type::Float32}.add(op, format("ONNX2CPP_MATH({}f)($0)", name));
  }
  Rows{table, Type::Int32}.add(Op::MultiplyHigh, "int32_t((int64_t($0) * $1) >> 32)");
}

void add_number(const Rows& rows) {
  for (const auto& [op, name] :
       {std::pair(Op::Add, "add"), {Op::Sub, "sub"}, {Op::Mul, "mul"}, {Op::Equal, "eq"}}) {
    rows.add(op, format("wasm_{}_{}($0, $1)", signless_shape(rows.type), name));
  }
  const std::string_view lanes = shape(rows.type);
  rows.add(Op::Less, format("wasm_{}_lt($0, $1)", lanes));
  rows.add(Op::LessEqual, format("wasm_{}_le($0, $1)", lanes));
  rows.add(Op::Select, "wasm_v128_bitselect($1, $2, $0)");
  rows.add(Op::Neg, format("wasm_{}_neg($0)", signless_shape(rows.type)));
  if (rows.type != Type::UInt32) rows.add(Op::Abs, format("wasm_{}_abs($0)", lanes));
  for (const Type to : kLaneTypes) rows.convert(Op::Bitcast, to, "$0");
}

void add_float(const Rows& rows) {
  for (const auto& [op, name] :
       {std::pair(Op::Sqrt, "sqrt"), {Op::Floor, "floor"}, {Op::Ceil, "ceil"}, {Op::Round, "nearest"}}) {
    rows.add(op, format("wasm_f32x4_{}($0)", name));
  }
  rows.add(Op::Div, "wasm_f32x4_div($0, $1)");
  // These give their first operand if either is NaN.
  rows.add(Op::PickMin, "wasm_f32x4_pmin($1, $0)", "call $R @llvm.wasm.pmin($1, $0)");
  rows.add(Op::PickMax, "wasm_f32x4_pmax($1, $0)", "call $R @llvm.wasm.pmax($1, $0)");
}

void add_bitwise(const Rows& rows) {
  rows.add(Op::And, "wasm_v128_and($0, $1)");
  rows.add(Op::Or, "wasm_v128_or($0, $1)");
  rows.add(Op::Xor, "wasm_v128_xor($0, $1)");
}

/// All lanes shift by one count, so a vector of counts goes lane by lane.
void add_integer(const Rows& rows) {
  const std::string_view lanes = shape(rows.type);
  add_bitwise(rows);
  rows.add(Op::Min, format("wasm_{}_min($0, $1)", lanes));
  rows.add(Op::Max, format("wasm_{}_max($0, $1)", lanes));
  rows.add(Op::ShiftLeft, kByLiteral, "wasm_i32x4_shl($0, #1)");
  rows.add(Op::ShiftRight, kByLiteral, format("wasm_{}_shr($0, #1)", lanes));
  rows.convert(Op::Cast, Type::Float32, format("wasm_f32x4_convert_{}($0)", lanes));
  // The instruction saturates as Cast does.
  for (const Op op : {Op::Cast, Op::Truncate})
    rows.of(Type::Float32).convert(op, rows.type, format("wasm_{}_trunc_sat_f32x4($0)", lanes));
}

void add_moves(const Rows& rows) {
  const std::string_view lanes = shape(rows.type);
  rows.add(Op::Splat, format("wasm_{}_splat($0)", lanes));
  rows.add(Op::Pack, format("wasm_{}_make($0, $1, $2, $3)", lanes));
  rows.add(Op::Extract, format("wasm_{}_extract_lane($0, $n)", lanes));
  rows.add(Op::SplatLane, "wasm_i32x4_shuffle($0, $0, $n, $n, $n, $n)");
  rows.add(Op::Shuffle, format("wasm_i32x4_shuffle($0, $1, {})", operand_list('#', 2, kLanes)));
  for (const Op op : {Op::ZipLow, Op::ZipHigh, Op::Evens, Op::Odds}) {
    const auto source = [&](int lane) { return std::to_string(source_lane(op, kLanes, lane)); };
    rows.add(op, format("wasm_i32x4_shuffle($0, $1, {})", comma_list(kLanes, source)));
  }
  for (const int variant : {kGeneral, kAsBytes}) {
    rows.add(Op::Load, variant, "wasm_v128_load($p)");
    rows.add(Op::Store, variant, "wasm_v128_store($p, $2)");
  }
}

void add_partial_moves(const Rows& rows) {
  for (int count = 1; count < kLanes; ++count) {
    rows.add(Op::LoadFirst, count, format("onnx2cpp_load_low<{}>($p)", 4 * count));
    rows.add(Op::StoreFirst, count, format("onnx2cpp_store_low<{}>($p, $2)", 4 * count));
  }
}

void add_narrow_moves(const Rows& rows) {
  const int size = bytes_of(rows.type);
  const char sign = is_unsigned(rows.type) ? 'u' : 'i';
  for (int count = 1; count <= kLanes; ++count) {
    std::string loaded = format("onnx2cpp_load_low<{}>($p)", count * size);
    if (size == 1) loaded = format("wasm_{0}16x8_extend_low_{0}8x16({1})", sign, loaded);
    rows.add(Op::LoadNarrow, count, format("wasm_{0}32x4_extend_low_{0}16x8({1})", sign, loaded));
    rows.add(Op::StoreNarrow, count,
             format("onnx2cpp_store_low<{}>($p, onnx2cpp_narrow{}($2))", count * size, 8 * size));
  }
}

void add_products(const Rows& rows) {
  rows.add(Op::MultiplyHigh, "onnx2cpp_multiply_high($0, $1)");
  for (const int is_signed : {0, 1}) {
    rows.add(Op::Dot, is_signed, format("onnx2cpp_dot_{}($0, $1, $2)", is_signed ? "signed" : "unsigned"),
             dot_by_halves_llvm(kLanes, is_signed, "llvm.wasm.dot"));
  }
}

}  // namespace

void add_wasm_rows(Table& table) {
  add_scalar(table);
  const Rows real{table, Type::Float32, kLanes};
  for (const Type type : kLaneTypes) {
    add_number(real.of(type));
    add_moves(real.of(type));
    if (is_integer(type)) add_integer(real.of(type));
  }
  add_float(real);
  add_partial_moves(real);
  for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type));
  add_products(real.of(Type::Int32));
  const Rows mask = real.of(Type::Bool);
  add_bitwise(mask);
  mask.add(Op::Not, "wasm_v128_not($0)");
  mask.add(Op::Bitcast, "$0");
}

}  // namespace onnx2cpp::kernel
