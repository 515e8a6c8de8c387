#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

std::string shuffle(std::string_view sources, int lanes, const std::function<std::string(int)>& source) {
  return format("shufflevector {}, <{} x i32> <{}>", sources, lanes,
                comma_list(lanes, [&](int lane) { return "i32 " + source(lane); }));
}

std::string conversion(const RowKey& key) {
  const auto sign = [](Type type) { return type == Type::Bool || is_unsigned(type) ? 'u' : 's'; };
  if (key.op == Op::Bitcast) return "bitcast $0 to $R";
  if (key.op == Op::Truncate) return format("fpto{}i $0 to $R", sign(key.result));
  if (is_float(key.type) && is_float(key.result)) {
    return key.result == Type::Float64 ? "fpext $0 to $R" : "fptrunc $0 to $R";
  }
  if (is_float(key.type)) return format("call $R @llvm.fpto{}i.sat($0)", sign(key.result));
  if (is_float(key.result)) return format("{}itofp $0 to $R", sign(key.type));
  // Going through a wider type suits every pair of widths, including Index, whose width is not known yet.
  return format("%wide = {}ext $0 to i128; trunc i128 %wide to $R", sign(key.type) == 'u' ? 'z' : 's');
}

/// Defines `%mask`, which is true in as many lanes as the Index operand `count` says.
std::string first_lanes_mask(int count, int lanes) {
  return format(
      "%count = zext ${0} to i128; %narrow = trunc i128 %count to i32;"
      "%first = insertelement <{1} x i32> poison, i32 %narrow, i32 0;"
      "%counts = shufflevector <{1} x i32> %first, <{1} x i32> poison, <{1} x i32> zeroinitializer;"
      "%mask = icmp sgt <{1} x i32> %counts, <{2}>;",
      count, lanes, comma_list(lanes, [](int lane) { return format("i32 {}", lane); }));
}

/// Such as "<4 x i8>". Of the 32-bit types, only Float32 has rows for partial access.
std::string moved_type(const RowKey& key, int lanes) {
  return format("<{} x {}>", lanes, is_float(key.type) ? "float" : format("i{}", 8 * bytes_of(key.type)));
}

/// Whether a narrow access stops short at a literal count. LLVM would take such a vector apart by elements.
bool moves_in_pieces(const RowKey& key) {
  return !is_float(key.type) && key.variant != kGeneral && key.variant < key.lanes;
}

/// Joins `step` for each power of two in the access's bytes, largest first. The piece is at `%at{0}`
/// and covers bytes `{0}` to `{1}`. It is an integer `{2}`, and lane `{4}` of the vector `{5}` seen as a
/// `{3}`.
std::string for_each_piece(const RowKey& key, std::string_view step) {
  const int size = bytes_of(key.type);
  std::string text;
  for (int piece = 8, done = 0; piece > 0; piece /= 2) {
    if ((key.variant * size & piece) == 0) continue;
    const std::string integer = format("i{}", 8 * piece);
    text += format(";%at{0} = getelementptr i8, $0, i32 {0};", done);
    text += format(fmt::runtime(step), done, done + piece, integer,
                   format("<{} x {}>", key.lanes * size / piece, integer), done / piece,
                   moved_type(key, key.lanes));
    done += piece;
  }
  return text;
}

/// LoadFirst and LoadNarrow.
std::string partial_load(const RowKey& key) {
  const int count = key.variant;
  const std::string whole = moved_type(key, key.lanes);
  std::string text;
  if (count == kGeneral) {
    text = first_lanes_mask(2, key.lanes) +
           format("%all = call {0} @llvm.masked.load(ptr align 1 %0, <{1} x i1> %mask, {0} zeroinitializer)",
                  whole, key.lanes);
  } else if (moves_in_pieces(key)) {
    text = format("%v0 = bitcast {0} zeroinitializer to {0}", whole) +
           for_each_piece(key,
                          "%piece{0} = load {2}, ptr %at{0}, align 1; %old{0} = bitcast {5} %v{0} to {3};"
                          "%new{0} = insertelement {3} %old{0}, {2} %piece{0}, i32 {4};"
                          "%v{1} = bitcast {3} %new{0} to {5}") +
           format("; %all = bitcast {0} %v{1} to {0}", whole, count * bytes_of(key.type));
  } else {
    const std::string part = moved_type(key, count);
    text = format("%part = load {}, $0, align 1; %all = ", part) +
           shuffle(format("{0} %part, {0} zeroinitializer", part), key.lanes,
                   [&](int lane) { return std::to_string(std::min(lane, count)); });
  }
  const std::string_view widen = is_float(key.type) ? "bitcast" : is_unsigned(key.type) ? "zext" : "sext";
  return format("{}; {} {} %all to $R", text, widen, whole);
}

/// StoreFirst and StoreNarrow.
std::string partial_store(const RowKey& key) {
  const int count = key.variant;
  const std::string whole = moved_type(key, key.lanes);
  const std::string text = format("%all = {} $2 to {};", is_float(key.type) ? "bitcast" : "trunc", whole);
  if (count == kGeneral) {
    return text + first_lanes_mask(3, key.lanes) +
           format("call void @llvm.masked.store({} %all, ptr align 1 %0, <{} x i1> %mask)", whole, key.lanes);
  }
  if (moves_in_pieces(key)) {
    return text +
           for_each_piece(key,
                          "%v{0} = bitcast {5} %all to {3}; %piece{0} = extractelement {3} %v{0}, i32 {4};"
                          "store {2} %piece{0}, ptr %at{0}, align 1");
  }
  const std::string part =
      shuffle(format("{0} %all, {0} poison", whole), count, [](int lane) { return std::to_string(lane); });
  return text + format("%part = {}; store {} %part, $0, align 1", part, moved_type(key, count));
}

std::string whole_access(const RowKey& key) {
  if (key.variant == kAtomic) {
    return key.op == Op::Load ? "load atomic $R, $0 monotonic, align 4"
                              : "store atomic $2, $0 monotonic, align 4";
  }
  if (key.type == Type::Bool) {
    return key.op == Op::Load ? "%byte = load i8, $0; icmp ne i8 %byte, 0"
                              : "%byte = zext $2 to i8; store i8 %byte, $0";
  }
  const std::string access = key.op == Op::Load ? "load $R, $0" : "store $2, $0";
  if (key.variant == kAsBytes) return access + ", align 1";
  return key.lanes > 1 ? access + ", align 4" : access;
}

std::string multiply_high(int lanes) {
  return format(
      "%a = sext $0 to {0}; %b = sext $1 to {0}; %product = mul nsw {0} %a, %b;"
      "%high = lshr {0} %product, {1}; trunc {0} %high to $R",
      lanes == 1 ? "i64" : format("<{} x i64>", lanes), lanes == 1 ? "32" : "splat (i64 32)");
}

std::string pack(int lanes) {
  std::string text = "%v0 = insertelement $R poison, $0, i32 0";
  for (int lane = 1; lane < lanes; ++lane) {
    const std::string result = lane + 1 < lanes ? format("%v{} = ", lane) : "";
    text += format("; {0}insertelement $R %v{1}, ${2}, i32 {2}", result, lane - 1, lane);
  }
  return text;
}

}  // namespace

std::string dot_by_halves_llvm(int lanes, bool is_signed, std::string_view intrinsic) {
  const std::string halves = format("<{} x i16>", 2 * lanes);
  const auto split = [&](int operand, bool keeps_sign) {
    return format(
        "%all{0} = bitcast ${0} to {1}; %high{0} = shl {1} %all{0}, splat (i16 8);"
        "%even{0} = {2} {1} %high{0}, splat (i16 8); %odd{0} = {2} {1} %all{0}, splat (i16 8);",
        operand, halves, keeps_sign ? "ashr" : "lshr");
  };
  return split(1, is_signed) + split(2, true) +
         format(
             "%even = call $R @{0}({1} %even1, {1} %even2); %half = add $0, %even;"
             "%odd = call $R @{0}({1} %odd1, {1} %odd2); add $R %half, %odd",
             intrinsic, halves);
}

std::string portable_llvm(const RowKey& key) {
  const bool floating = is_float(key.type);
  const char sign = is_unsigned(key.type) ? 'u' : 's';
  const auto arithmetic = [&](std::string_view name) {
    return format("{}{}{} $0, %1", floating ? "f" : "", name, key.type == Type::Index ? " nsw" : "");
  };
  const auto compare = [&](std::string_view order) {
    return floating ? format("fcmp o{} $0, %1", order) : format("icmp {}{} $0, %1", sign, order);
  };
  const auto splat_lane = [&](std::string_view vector, std::string_view lane) {
    return format("shufflevector {}, $R poison, <{} x i32> splat (i32 {})", vector, key.lanes, lane);
  };
  switch (key.op) {
    case Op::Neg: return floating ? "fneg $0" : "sub $R zeroinitializer, %0";
    case Op::Abs: return floating ? "call $R @llvm.fabs($0)" : "call $R @llvm.abs($0, i1 false)";
    case Op::Not: return key.lanes == 1 ? "xor $0, -1" : "xor $0, splat (i1 true)";
    case Op::Sqrt: return "call $R @llvm.sqrt($0)";
    case Op::Floor: return "call $R @llvm.floor($0)";
    case Op::Ceil: return "call $R @llvm.ceil($0)";
    case Op::Round: return "call $R @llvm.roundeven($0)";
    case Op::Cast:
    case Op::Bitcast:
    case Op::Truncate: return conversion(key);
    case Op::Add: return arithmetic("add");
    case Op::Sub: return arithmetic("sub");
    case Op::Mul: return arithmetic("mul");
    case Op::MultiplyHigh: return multiply_high(key.lanes);
    case Op::Div: return format("{}div $0, %1", floating ? 'f' : sign);
    case Op::Rem: return format("{}rem $0, %1", sign);
    case Op::Min:
      return floating ? "call $R @llvm.minimum($0, $1)" : format("call $R @llvm.{}min($0, $1)", sign);
    case Op::Max:
      return floating ? "call $R @llvm.maximum($0, $1)" : format("call $R @llvm.{}max($0, $1)", sign);
    case Op::PickMin: return "%first = fcmp olt $0, %1; select i1 %first, $0, $1";
    case Op::PickMax: return "%first = fcmp ogt $0, %1; select i1 %first, $0, $1";
    case Op::And: return "and $0, %1";
    case Op::Or: return "or $0, %1";
    case Op::Xor: return "xor $0, %1";
    case Op::ShiftLeft: return "shl $0, %1";
    case Op::ShiftRight: return sign == 'u' ? "lshr $0, %1" : "ashr $0, %1";
    case Op::Equal: return floating ? "fcmp oeq $0, %1" : "icmp eq $0, %1";
    case Op::Less: return compare("lt");
    case Op::LessEqual: return compare("le");
    case Op::Select: return "select $0, $1, $2";
    case Op::Fma: return "call $R @llvm.fmuladd($0, $1, $2)";
    case Op::FmaLane:
      return "%lane = " + splat_lane("$1", "$n") + "; call $R @llvm.fmuladd($0, $R %lane, $2)";
    case Op::Splat: return "%first = insertelement $R poison, $0, i32 0; " + splat_lane("$R %first", "0");
    case Op::SplatLane: return splat_lane("$0", "$n");
    case Op::Pack: return pack(key.lanes);
    case Op::Extract: return "extractelement $0, i32 $n";
    case Op::ZipLow:
    case Op::ZipHigh:
    case Op::Evens:
    case Op::Odds:
      return shuffle("$0, $1", key.lanes,
                     [&](int lane) { return std::to_string(source_lane(key.op, key.lanes, lane)); });
    case Op::Shuffle: return shuffle("$0, $1", key.lanes, [](int lane) { return format("#{}", lane + 2); });
    case Op::Load:
    case Op::Store: return whole_access(key);
    case Op::LoadFirst:
    case Op::LoadNarrow: return partial_load(key);
    case Op::LoadHalf:
      return format("%halves = load {0}, $0, align 2; fpext {0} %halves to $R",
                    key.lanes == 1 ? "half" : format("<{} x half>", key.lanes));
    case Op::LoadRepeated:
      return format("%part = load {}, $0, align 1; ", moved_type(key, key.variant)) +
             shuffle(format("{0} %part, {0} poison", moved_type(key, key.variant)), key.lanes,
                     [&](int lane) { return std::to_string(lane % key.variant); });
    case Op::StoreFirst:
    case Op::StoreNarrow: return partial_store(key);
    case Op::Prefetch: return "call void @llvm.prefetch($0, i32 0, i32 2, i32 1)";
    default: bug(format("LLVM has no portable {}", name_of(key.op)));
  }
}

}  // namespace onnx2cpp::kernel
