// SSE4, AVX2 and AVX-512. A Bool vector is a mask register with AVX-512, and a float vector without it.
// Integer vectors that have no row for moving lanes about go through the Float32 one.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

/// The names that go with one vector width.
struct Width {
  int lanes;
  int bits;
  std::string mm;  ///< The prefix of its intrinsics.
  std::string feature;

  /// Such as "_mm256_add_ps($0, $1)" for "add_ps($0, $1)". An `@` stands for the number of bits.
  std::string operator()(std::string_view call) const {
    std::string text = format("{}_{}", mm, call);
    if (const size_t at = text.find('@'); at != std::string::npos) text.replace(at, 1, std::to_string(bits));
    return text;
  }
  std::string mask_type() const { return lanes == 16 ? "__mmask16" : "__mmask8"; }
};

std::string rounding(const Width& mm, std::string_view mode, std::string_view operand) {
  return mm(format("{}_ps({}, _MM_FROUND_TO_{} | _MM_FROUND_NO_EXC)", mm.lanes == 16 ? "roundscale" : "round",
                   operand, mode));
}

void add_scalar(Table& table, const Width& sse) {
  const Rows real{table, Type::Float32};
  real.add(Op::Sqrt, "_mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss($0)))");
  for (const auto& [op, mode] :
       {std::pair(Op::Floor, "NEG_INF"), {Op::Ceil, "POS_INF"}, {Op::Round, "NEAREST_INT"}}) {
    real.with("sse4.1").add(op, format("_mm_cvtss_f32({})", rounding(sse, mode, "_mm_set_ss($0)")));
  }
  real.with("f16c").add(Op::LoadHalf, "_mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128($e)))");
  const Rows word{table, Type::UInt32};
  word.add(
      Op::Cpuid, "onnx2cpp_cpuid($0, $1, $n)",
      R"(%all = call {i32, i32, i32, i32} asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},0,2"($0, $1);)"
      "extractvalue {i32, i32, i32, i32} %all, $n");
  word.add(Op::Xgetbv, "onnx2cpp_xgetbv()", R"(call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0))");
}

void add_float(const Rows& rows, const Width& mm) {
  rows.add(Op::Neg, mm(format("xor_ps($0, {})", mm("set1_ps(-0.0f)"))));
  rows.add(Op::Abs, mm(format("andnot_ps({}, $0)", mm("set1_ps(-0.0f)"))));
  rows.add(Op::Sqrt, mm("sqrt_ps($0)"));
  rows.add(Op::Floor, rounding(mm, "NEG_INF", "$0"));
  rows.add(Op::Ceil, rounding(mm, "POS_INF", "$0"));
  rows.add(Op::Round, rounding(mm, "NEAREST_INT", "$0"));
  rows.add(Op::Add, mm("add_ps($0, $1)"));
  rows.add(Op::Sub, mm("sub_ps($0, $1)"));
  rows.add(Op::Mul, mm("mul_ps($0, $1)"));
  rows.add(Op::Div, mm("div_ps($0, $1)"));
  rows.with("fma").add(Op::Fma, mm("fmadd_ps($0, $1, $2)"));
  const std::string_view current_rounding = mm.lanes == 16 ? ", i32 4" : "";
  for (const auto& [op, name] : {std::pair(Op::PickMin, "min"), {Op::PickMax, "max"}}) {
    const std::string intrinsic =
        mm.lanes == 4 ? format("sse.{}.ps", name)
                      : format("{}.{}.ps.{}", mm.lanes == 8 ? "avx" : "avx512", name, mm.bits);
    rows.add(op, mm(format("{}_ps($0, $1)", name)),
             format("call $R @llvm.x86.{}($0, $1{})", intrinsic, current_rounding));
  }
  rows.with("avx512vl")
      .add(Op::Scale, mm("scalef_ps($0, $1)"),
           format("call $R @llvm.x86.avx512.mask.scalef.ps.{}($0, $1, $0, i{} -1{})", mm.bits,
                  std::max(mm.lanes, 8), current_rounding));
  rows.add(Op::Splat, mm("set1_ps($0)"));
  rows.add(Op::Pack, mm(format("setr_ps({})", operand_list('$', 0, mm.lanes))));
  rows.add(Op::Bitcast, "$0");
  rows.convert(Op::Truncate, Type::Int32, mm("cvttps_epi32($0)"));
  const std::string nearest = mm.lanes == 4   ? "sse2.cvtps2dq($0)"
                              : mm.lanes == 8 ? "avx.cvt.ps2dq.256($0)"
                                              : "avx512.mask.cvtps2dq.512($0, $R poison, i16 -1, i32 4)";
  rows.convert(Op::Nearest, Type::Int32, mm("cvtps_epi32($0)"), "call $R @llvm.x86." + nearest);
  rows.with("avx512vl").convert(Op::Truncate, Type::UInt32, mm("cvttps_epu32($0)"));
  rows.of(Type::Int32).convert(Op::Cast, Type::Float32, mm("cvtepi32_ps($0)"));
  rows.of(Type::UInt32).with("avx512vl").convert(Op::Cast, Type::Float32, mm("cvtepu32_ps($0)"));
}

void add_integer(const Rows& rows, const Width& mm) {
  const bool is_signed = rows.type == Type::Int32;
  const std::string_view lane = is_signed ? "epi32" : "epu32";
  if (is_signed) rows.add(Op::Abs, mm("abs_epi32($0)"));
  rows.add(Op::Add, mm("add_epi32($0, $1)"));
  rows.add(Op::Sub, mm("sub_epi32($0, $1)"));
  rows.add(Op::Mul, mm("mullo_epi32($0, $1)"));
  if (is_signed)
    rows.add(Op::MultiplyHigh, format("ONNX2CPP_MULTIPLY_HIGH({}, si{}, $0, $1)", mm.mm, mm.bits));
  rows.add(Op::Min, mm(format("min_{}($0, $1)", lane)));
  rows.add(Op::Max, mm(format("max_{}($0, $1)", lane)));
  rows.add(Op::And, mm("and_si@($0, $1)"));
  rows.add(Op::Or, mm("or_si@($0, $1)"));
  rows.add(Op::Xor, mm("xor_si@($0, $1)"));
  for (const auto& [op, name] :
       {std::pair(Op::ShiftLeft, "sll"), {Op::ShiftRight, is_signed ? "sra" : "srl"}}) {
    rows.add(op, kByLiteral, mm(format("{}i_epi32($0, #1)", name)));
    rows.with("avx2").add(op, kInRange, mm(format("{}v_epi32($0, $1)", name)));
  }
  const auto signed_operand = [&](int i) { return is_signed ? format("${}", i) : format("int32_t(${})", i); };
  rows.add(Op::Splat, mm(format("set1_epi32({})", signed_operand(0))));
  rows.add(Op::Pack, mm(format("setr_epi32({})", comma_list(mm.lanes, signed_operand))));
  rows.convert(Op::Bitcast, Type::Int32, "$0");
  rows.convert(Op::Bitcast, Type::UInt32, "$0");
  rows.convert(Op::Bitcast, Type::Float32, mm("castsi@_ps($0)"));
  rows.of(Type::Float32).convert(Op::Bitcast, rows.type, mm("castps_si@($0)"));
  for (const int variant : {kGeneral, kAsBytes}) {
    const auto address = [&](std::string_view qualifier) {
      return mm.lanes == 16 ? "$p" : format("reinterpret_cast<{}__m{}i*>($p)", qualifier, mm.bits);
    };
    rows.add(Op::Load, variant, mm(format("loadu_si@({})", address("const "))));
    rows.add(Op::Store, variant, mm(format("storeu_si@({}, $2)", address(""))));
  }
}

/// PMADDUBSW would saturate, so without VNNI the even and the odd bytes are widened for PMADDWD.
void add_dot(const Rows& rows, const Width& mm) {
  const std::string multiply = mm.lanes == 4   ? "sse2.pmadd.wd"
                               : mm.lanes == 8 ? "avx2.pmadd.wd"
                                               : "avx512.pmaddw.d.512";
  for (const int is_signed : {0, 1}) {
    rows.add(
        Op::Dot, is_signed,
        format("ONNX2CPP_DOT_{}({}, si{}, $0, $1, $2)", is_signed ? "SIGNED" : "UNSIGNED", mm.mm, mm.bits),
        dot_by_halves_llvm(mm.lanes, is_signed, "llvm.x86." + multiply));
  }
}

void add_vnni(const Rows& rows, const Width& mm) {
  rows.add(Op::Dot, 0, mm("dpbusd_epi32($0, $1, $2)"),
           format("%a = bitcast $1 to <{0} x i8>; %b = bitcast $2 to <{0} x i8>;"
                  "call $R @llvm.x86.avx512.vpdpbusd.{1}($0, <{0} x i8> %a, <{0} x i8> %b)",
                  4 * mm.lanes, mm.bits));
}

void add_vector_masks(const Rows& real, const Width& mm) {
  real.add(Op::Equal, mm(mm.lanes == 4 ? "cmpeq_ps($0, $1)" : "cmp_ps($0, $1, _CMP_EQ_OQ)"));
  real.add(Op::Less, mm(mm.lanes == 4 ? "cmplt_ps($0, $1)" : "cmp_ps($0, $1, _CMP_LT_OQ)"));
  real.add(Op::LessEqual, mm(mm.lanes == 4 ? "cmple_ps($0, $1)" : "cmp_ps($0, $1, _CMP_LE_OQ)"));
  real.add(Op::Select, mm("blendv_ps($2, $1, $0)"));
  const auto as_mask = [&](std::string_view call) { return mm(format("castsi@_ps({})", mm(call))); };
  real.of(Type::Int32).add(Op::Less, as_mask("cmpgt_epi32($1, $0)"));
  for (const Type type : {Type::Int32, Type::UInt32})
    real.of(type).add(Op::Equal, as_mask("cmpeq_epi32($0, $1)"));
  const Rows mask = real.of(Type::Bool);
  mask.add(Op::And, mm("and_ps($0, $1)"));
  mask.add(Op::Or, mm("or_ps($0, $1)"));
  mask.add(Op::Xor, mm("xor_ps($0, $1)"));
  mask.add(Op::Bitcast, "$0");
}

void add_mask_registers(const Rows& real, const Width& mm) {
  real.add(Op::Equal, mm("cmp_ps_mask($0, $1, _CMP_EQ_OQ)"));
  real.add(Op::Less, mm("cmp_ps_mask($0, $1, _CMP_LT_OQ)"));
  real.add(Op::LessEqual, mm("cmp_ps_mask($0, $1, _CMP_LE_OQ)"));
  real.add(Op::Select, mm("mask_blend_ps($0, $2, $1)"));
  for (const auto& [type, lane] : {std::pair(Type::Int32, "epi32"), {Type::UInt32, "epu32"}}) {
    const Rows integer = real.of(type);
    integer.add(Op::Equal, mm(format("cmpeq_{}_mask($0, $1)", lane)));
    integer.add(Op::Less, mm(format("cmplt_{}_mask($0, $1)", lane)));
    integer.add(Op::LessEqual, mm(format("cmple_{}_mask($0, $1)", lane)));
    integer.add(Op::Select, mm("mask_blend_epi32($0, $2, $1)"));
  }
  const Rows mask = real.of(Type::Bool);
  const int bits = std::max(mm.lanes, 8);
  mask.add(Op::Not, format("_knot_mask{}($0)", bits));
  mask.add(Op::And, format("_kand_mask{}($0, $1)", bits));
  mask.add(Op::Or, format("_kor_mask{}($0, $1)", bits));
  mask.add(Op::Xor, format("_kxor_mask{}($0, $1)", bits));
  mask.add(Op::Bitcast, "$0");
}

/// The 128-bit part of a float vector that holds `lane`.
std::string quarter(const Width& mm, std::string_view vector, int lane) {
  if (mm.lanes == 4) return std::string(vector);
  if (lane < 4) return mm(format("castps@_ps128({})", vector));
  return mm(format("{}_ps({}, {})", mm.lanes == 8 ? "extractf128" : "extractf32x4", vector, lane / 4));
}

void add_shuffles(const Rows& rows, const Width& mm) {
  for (int lane = 0; lane < mm.lanes; ++lane) {
    const std::string part = quarter(mm, "$0", lane);
    rows.add(Op::Extract, lane, format("onnx2cpp_lane<{}>({})", lane % 4, part));
  }
  if (mm.lanes == 4) {
    rows.add(Op::SplatLane, "_mm_shuffle_ps($0, $0, 0x55 * $n)");
    rows.add(Op::ZipLow, "_mm_unpacklo_ps($0, $1)");
    rows.add(Op::ZipHigh, "_mm_unpackhi_ps($0, $1)");
    rows.add(Op::Evens, "_mm_shuffle_ps($0, $1, 0x88)");
    rows.add(Op::Odds, "_mm_shuffle_ps($0, $1, 0xdd)");
  } else if (mm.lanes == 8) {
    rows.add(Op::SplatLane, "_mm256_permutevar8x32_ps($0, _mm256_set1_epi32($n))");
    for (const auto& [op, halves] : {std::pair(Op::ZipLow, "0x20"), {Op::ZipHigh, "0x31"}}) {
      rows.add(op,
               format("_mm256_permute2f128_ps(_mm256_unpacklo_ps($0, $1), _mm256_unpackhi_ps($0, $1), {})",
                      halves));
    }
    for (const auto& [op, pairs] : {std::pair(Op::Evens, "0x88"), {Op::Odds, "0xdd"}}) {
      rows.add(op, format("_mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_shuffle_ps($0, $1, "
                          "{})), 0xd8))",
                          pairs));
    }
    rows.add(Op::Shuffle, format("ONNX2CPP_SHUFFLE8($0, $1, {})", operand_list('#', 2, 8)));
  } else {
    rows.add(Op::SplatLane, "_mm512_permutexvar_ps(_mm512_set1_epi32($n), $0)");
  }
  const auto permute = [&](const std::string& sources) {
    return mm(format("permutex2var_ps($0, {}, $1)", mm(format("setr_epi32({})", sources))));
  };
  const Rows avx512 = rows.with("avx512vl");
  avx512.add(Op::Shuffle, permute(operand_list('#', 2, mm.lanes)));
  if (mm.lanes == 4) return;
  for (const Op op : {Op::ZipLow, Op::ZipHigh, Op::Evens, Op::Odds}) {
    avx512.add(op, permute(comma_list(mm.lanes,
                                      [&](int i) { return std::to_string(source_lane(op, mm.lanes, i)); })));
  }
}

/// Without AVX-512, a literal count uses plain moves where it can: VMASKMOV stores are very slow on AMD Zen.
void add_partial_moves(const Rows& rows, const Width& mm) {
  const auto mask = [&](std::string_view count) {
    return mm(
        format("cmpgt_epi32({}, {})", mm(format("set1_epi32(int32_t({}))", count)),
               mm(format("setr_epi32({})", comma_list(mm.lanes, [](int i) { return std::to_string(i); })))));
  };
  rows.with("avx2").add(Op::LoadFirst, mm(format("maskload_ps($p, {})", mask("$2"))));
  rows.with("avx2").add(Op::StoreFirst, mm(format("maskstore_ps($p, {}, $2)", mask("$3"))));
  for (int count = 1; count < mm.lanes; ++count) {
    const std::string low = quarter(mm, "$2", 0);
    if (count > 4) {
      rows.add(Op::StoreFirst, count,
               format("_mm_storeu_ps($p, {}); onnx2cpp_store_first<{}>($p + 4, {})", low, count - 4,
                      quarter(mm, "$2", 4)));
      continue;
    }
    const std::string load = format("onnx2cpp_load_first<{}>($p)", count);
    rows.add(Op::LoadFirst, count, mm.lanes == 4 ? load : format("_mm256_zextps128_ps256({})", load));
    rows.add(Op::StoreFirst, count, format("onnx2cpp_store_first<{}>($p, {})", count, low));
  }
}

/// Reads up to 16 bytes, or 32, into an integer vector.
std::string load_bytes(int bytes) {
  return bytes > 16 ? "_mm256_loadu_si256(reinterpret_cast<const __m256i*>($p))"
                    : format("onnx2cpp_load_low<{}>($p)", bytes);
}

void add_memory(const Rows& rows, const Width& mm) {
  for (const int variant : {kGeneral, kAsBytes}) {
    rows.add(Op::Load, variant, mm("loadu_ps($p)"));
    rows.add(Op::Store, variant, mm("storeu_ps($p, $2)"));
  }
  rows.with("f16c").add(Op::LoadHalf, mm(format("cvtph_ps({})", load_bytes(2 * mm.lanes))));
  if (rows.table.target.has("avx512vl")) {
    rows.add(Op::LoadFirst, mm(format("maskz_loadu_ps({}((1u << $2) - 1), $p)", mm.mask_type())));
    rows.add(Op::StoreFirst, mm(format("mask_storeu_ps($p, {}((1u << $3) - 1), $2)", mm.mask_type())));
  } else {
    add_partial_moves(rows, mm);
  }
  if (mm.lanes > 4) {
    rows.add(Op::LoadRepeated, 2, mm(format("castpd_ps({})", mm("set1_pd(onnx2cpp_load<double>($p))"))));
    const std::string four = "_mm_castsi128_ps(onnx2cpp_load_low<16>($p))";
    rows.add(
        Op::LoadRepeated, 4,
        mm.lanes == 8 ? format("_mm256_set_m128({0}, {0})", four) : mm(format("broadcast_f32x4({})", four)));
  }
  if (mm.lanes == 8) {
    rows.add(
        Op::LoadIndexed, "_mm256_i32gather_ps($p, $2, 4)",
        "call $R @llvm.x86.avx2.gather.d.ps.256($R zeroinitializer, $0, $2, $R splat (float -1.0), i8 4)");
  } else if (mm.lanes == 16) {
    rows.add(Op::LoadIndexed, "_mm512_i32gather_ps($2, $p, 4)",
             "call $R @llvm.x86.avx512.mask.gather.dps.512($R zeroinitializer, $0, $2, <16 x i1> splat (i1 "
             "true), i32 4)");
  }
}

/// The low `bits` of each of the first `count` lanes of `$2`, side by side, without AVX-512.
std::string shuffled_narrow(const Width& mm, int bits, int count) {
  if (count > 4) return format("ONNX2CPP_NARROW8({}, $2)", bits);
  return format("ONNX2CPP_NARROW4({}, {})", bits, mm.lanes == 4 ? "$2" : "_mm256_castsi256_si128($2)");
}

void add_narrow_moves(const Rows& rows, const Width& mm) {
  const int size = bytes_of(rows.type);
  const int bits = 8 * size;
  const bool has_masks = rows.table.target.has("avx512vl");
  const bool is_long = mm.lanes * size > 16;
  const auto widen = [&](const std::string& elements) {
    return mm(format("cvtep{}{}_epi32({})", is_unsigned(rows.type) ? 'u' : 'i', bits, elements));
  };
  if (has_masks) {
    rows.add(Op::LoadNarrow, widen(format("_mm{}_maskz_loadu_epi{}({}((1u << $2) - 1), $p)",
                                          is_long ? "256" : "", bits, mm.mask_type())));
    // LLVM 22 turns its portable masked store of one truncated lane into a store of all 32 bits.
    rows.add(Op::StoreNarrow,
             mm(format("mask_cvtepi32_storeu_epi{}($p, {}((1u << $3) - 1), $2)", bits, mm.mask_type())),
             format("%wide = zext $3 to i128; %count = trunc i128 %wide to i32; %limit = shl i32 1, %count;"
                    "%lanes = add i32 %limit, -1; %mask = trunc i32 %lanes to i{0};"
                    "call void @llvm.x86.avx512.mask.pmov.d{1}.mem.{2}($0, $2, i{0} %mask)",
                    std::max(mm.lanes, 8), size == 1 ? 'b' : 'w', mm.bits));
  }
  for (int count = has_masks ? mm.lanes : 1; count <= mm.lanes; ++count) {
    const std::string narrow =
        has_masks ? mm(format("cvtepi32_epi{}($2)", bits)) : shuffled_narrow(mm, bits, count);
    rows.add(Op::LoadNarrow, count, widen(load_bytes(count * size)));
    rows.add(Op::StoreNarrow, count,
             is_long ? format("_mm256_storeu_si256(reinterpret_cast<__m256i*>($p), {})", narrow)
                     : format("onnx2cpp_store_low<{}>($p, {})", count * size, narrow));
  }
}

}  // namespace

void add_x86_rows(Table& table) {
  const Width sse{4, 128, "_mm", "sse4.1"};
  add_scalar(table, sse);
  for (const Width& mm : {sse, Width{8, 256, "_mm256", "avx2"}, Width{16, 512, "_mm512", "avx512f"}}) {
    if (!table.target.has(mm.feature)) continue;
    const Rows real{table, Type::Float32, mm.lanes, mm.feature};
    add_float(real, mm);
    add_integer(real.of(Type::Int32), mm);
    add_integer(real.of(Type::UInt32), mm);
    add_shuffles(real, mm);
    add_memory(real, mm);
    for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type), mm);
    if (table.target.has("avx512vl")) {
      add_mask_registers(real.with("avx512vl"), mm);
    } else {
      add_vector_masks(real, mm);
    }
    if (table.target.has("avx512vnni")) {
      add_vnni(real.of(Type::Int32).with("avx512vnni"), mm);
    } else {
      add_dot(real.of(Type::Int32), mm);
    }
  }
}

}  // namespace onnx2cpp::kernel
