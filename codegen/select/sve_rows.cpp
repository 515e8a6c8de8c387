// SVE, where its vectors have 256 bits. A Bool vector is a predicate. The C++ uses the types of no fixed
// size, which need no compiler flag, and the LLVM uses fixed ones.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr int kLanes = 8;
constexpr std::string_view kAll = "svptrue_b32()";

/// Adds the row of an intrinsic that takes a predicate, and leaves other lanes undefined.
void add_predicated(const Rows& rows, Op op, std::string_view name, std::string_view operands,
                    int variant = kGeneral) {
  rows.add(op, variant, format("sv{}_{}_x({}, {})", name, arm_suffix(rows.type), kAll, operands));
}

std::string first_lanes(int count_operand) { return format("svwhilelt_b32_s64(0, ${})", count_operand); }

void add_moves(const Rows& rows) {
  const std::string_view lane = arm_suffix(rows.type);
  add_arm_row(rows, Op::Splat, "svdup_n", "$0");
  add_arm_row(rows, Op::SplatLane, "svdup_lane", "$0, $n");
  // LLVM 22 turns a plain extraction of what is then narrowed into a bitcast that it cannot select.
  rows.add(Op::Extract, format("svlastb_{}(svwhilele_b32_s32(0, $n), $0)", lane),
           format("%all = call {0} @llvm.vector.insert({0} poison, $0, i64 0);"
                  "%first = call {1} @llvm.aarch64.sve.whilele.nxv4i1.i32(i32 0, i32 $n);"
                  "call $R @llvm.aarch64.sve.lastb({1} %first, {0} %all)",
                  is_float(rows.type) ? "<vscale x 4 x float>" : "<vscale x 4 x i32>", "<vscale x 4 x i1>"));
  add_arm_row(rows, Op::Select, "svsel", "$0, $1, $2");
  add_arm_row(rows, Op::ZipLow, "svzip1", "$0, $1");
  add_arm_row(rows, Op::ZipHigh, "svzip2", "$0, $1");
  add_arm_row(rows, Op::Evens, "svuzp1", "$0, $1");
  add_arm_row(rows, Op::Odds, "svuzp2", "$0, $1");
  add_arm_row(rows, Op::Pack, "svzip1",
              format("svdupq_n_{0}($0, $2, $4, $6), svdupq_n_{0}($1, $3, $5, $7)", lane));
  add_arm_row(rows, Op::Load, "svld1", format("{}, $p", kAll));
  add_arm_row(rows, Op::Store, "svst1", format("{}, $p, $2", kAll));
  rows.add(Op::Load, kAsBytes,
           format("svreinterpret_{}_u8(svld1_u8(svptrue_b8(), onnx2cpp_bytes($p)))", lane));
  rows.add(Op::Store, kAsBytes,
           format("svst1_u8(svptrue_b8(), onnx2cpp_bytes($p), svreinterpret_u8_{}($2))", lane));
}

void add_number(const Rows& rows) {
  add_moves(rows);
  for (const auto& [op, name] :
       {std::pair(Op::Add, "add"), {Op::Sub, "sub"}, {Op::Mul, "mul"}, {Op::Min, "min"}, {Op::Max, "max"}})
    add_predicated(rows, op, name, "$0, $1");
  for (const auto& [op, name] :
       {std::pair(Op::Equal, "svcmpeq"), {Op::Less, "svcmplt"}, {Op::LessEqual, "svcmple"}})
    add_arm_row(rows, op, name, format("{}, $0, $1", kAll));
  if (rows.type != Type::UInt32) add_predicated(rows, Op::Abs, "abs", "$0");
  for (const Type to : kArmLaneTypes) {
    const std::string types = format("{}_{}", arm_suffix(to), arm_suffix(rows.type));
    rows.convert(Op::Bitcast, to, to == rows.type ? "$0" : format("svreinterpret_{}($0)", types));
    if (is_float(to) == is_float(rows.type)) continue;
    const std::string convert = format("svcvt_{}_x({}, $0)", types, kAll);
    rows.convert(Op::Cast, to, convert);
    if (!is_float(to)) rows.convert(Op::Truncate, to, convert);
  }
}

void add_float(const Rows& rows) {
  for (const auto& [op, name] : {std::pair(Op::Neg, "neg"),
                                 {Op::Sqrt, "sqrt"},
                                 {Op::Floor, "rintm"},
                                 {Op::Ceil, "rintp"},
                                 {Op::Round, "rintn"}})
    add_predicated(rows, op, name, "$0");
  add_predicated(rows, Op::Div, "div", "$0, $1");
  add_predicated(rows, Op::Fma, "mla", "$2, $0, $1");
  // These move bytes, since a word may be unaligned.
  rows.add(Op::LoadFirst, "svreinterpret_f32_u8(svld1_u8(svwhilelt_b8_s64(0, 4 * $2), onnx2cpp_bytes($p)))");
  rows.add(Op::StoreFirst,
           "svst1_u8(svwhilelt_b8_s64(0, 4 * $3), onnx2cpp_bytes($p), svreinterpret_u8_f32($2))");
  rows.add(Op::LoadRepeated, 2, "svreinterpret_f32_u64(svdup_n_u64(onnx2cpp_load<uint64_t>($p)))");
  rows.add(Op::LoadRepeated, 4, "svreinterpret_f32_u8(svld1rq_u8(svptrue_b8(), onnx2cpp_bytes($p)))");
  rows.add(Op::LoadHalf, format("svcvt_f32_f16_x({0}, svreinterpret_f16_u32(svld1uh_u32({0}, $p)))", kAll));
}

void add_integer(const Rows& rows) {
  for (const auto& [op, name] : {std::pair(Op::And, "and"), {Op::Or, "orr"}, {Op::Xor, "eor"}})
    add_predicated(rows, op, name, "$0, $1");
  const bool is_signed = rows.type == Type::Int32;
  for (const auto& [op, name] :
       {std::pair(Op::ShiftLeft, "lsl"), {Op::ShiftRight, is_signed ? "asr" : "lsr"}}) {
    add_predicated(rows, op, format("{}_n", name), "$0, #1", kByLiteral);
    add_predicated(rows, op, name, is_signed ? "$0, svreinterpret_u32_s32($1)" : "$0, $1", kInRange);
  }
}

void add_narrow_moves(const Rows& rows) {
  const char size = bytes_of(rows.type) == 1 ? 'b' : 'h';
  const std::string element = format("int{}_t", 8 * bytes_of(rows.type));
  const bool has_sign = !is_unsigned(rows.type);
  for (const int count : {kGeneral, kLanes}) {
    rows.add(Op::LoadNarrow, count,
             format("svld1{}{}_s32({}, reinterpret_cast<const {}{}*>($p))", has_sign ? 's' : 'u', size,
                    count == kLanes ? kAll : first_lanes(2), has_sign ? "" : "u", element));
    rows.add(Op::StoreNarrow, count,
             format("svst1{}_s32({}, reinterpret_cast<{}*>($p), $2)", size,
                    count == kLanes ? kAll : first_lanes(3), element));
  }
}

/// Calls an intrinsic of LLVM's on a sum and two vectors of bytes, which it takes only as scalable types.
std::string byte_products(std::string_view name, std::string_view second) {
  const std::string_view words = "<vscale x 4 x i32>";
  const std::string_view bytes = "<vscale x 16 x i8>";
  std::string text;
  for (const auto& [value, operand] :
       {std::pair<char, std::string_view>('s', "$0"), {'a', "$1"}, {'b', second}}) {
    text += format(
        "%{0} = call {1} @llvm.vector.insert({1} poison, {2}, i64 0); %{0}8 = bitcast {1} %{0} to {3};",
        value, words, operand, bytes);
  }
  return text + format(
                    "%all = call {0} @llvm.aarch64.sve.{1}({0} %s, {2} %a8, {2} %b8);"
                    "call $R @llvm.vector.extract({0} %all, i64 0)",
                    words, name, bytes);
}

void add_products(const Rows& rows) {
  add_predicated(rows, Op::MultiplyHigh, "mulh", "$0, $1");
  rows.add(Op::Dot, 1, "svdot_s32($0, svreinterpret_s8_s32($1), svreinterpret_s8_s32($2))",
           byte_products("sdot", "$2"));
  rows.add(Op::DotPairs,
           "svmmla_s32($0, svreinterpret_s8_s32($1), "
           "svreinterpret_s8_s64(svtrn1_s64(svreinterpret_s64_s32($2), svreinterpret_s64_s32($3))))",
           "%x = bitcast $2 to <4 x i64>; %y = bitcast $3 to <4 x i64>;"
           "%both = shufflevector <4 x i64> %x, <4 x i64> %y, <4 x i32> <i32 0, i32 4, i32 2, i32 6>;"
           "%pairs = bitcast <4 x i64> %both to $R;" +
               byte_products("smmla", "$R %pairs"));
}

void add_mask(const Rows& rows) {
  for (const auto& [op, name] : {std::pair(Op::And, "and"), {Op::Or, "orr"}, {Op::Xor, "eor"}})
    rows.add(op, format("sv{}_b_z({}, $0, $1)", name, kAll));
  rows.add(Op::Not, format("svnot_b_z({}, $0)", kAll));
  rows.add(Op::Bitcast, "$0");
}

}  // namespace

void add_sve_rows(Table& table) {
  const Rows real{table, Type::Float32, kLanes, "sve"};
  for (const Type type : kArmLaneTypes) add_number(real.of(type));
  add_float(real);
  for (const Type type : {Type::Int32, Type::UInt32}) add_integer(real.of(type));
  for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type));
  add_products(real.of(Type::Int32));
  add_mask(real.of(Type::Bool));
  const auto widened = [](std::string_view words) {
    return format("svcvt_f32_f16_x({}, svreinterpret_f16_s32({}))", kAll, words);
  };
  add_float16_rows(real, format("svreinterpret_s32_f16(svcvt_f16_f32_z({}, $0))", kAll),
                   "svreinterpret_s32_f16(svmla_f16_x(svptrue_b16(), svreinterpret_f16_s32($0), "
                   "svreinterpret_f16_s32($1), svreinterpret_f16_s32($2)))",
                   format("svadd_f32_x({}, {}, {})", kAll, widened("$0"),
                          widened(format("svasr_n_s32_x({}, $0, 16)", kAll))));
}

}  // namespace onnx2cpp::kernel
