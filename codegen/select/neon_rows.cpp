// NEON, on AArch64 and on ARMv7. A Bool vector is a uint32x4_t of all ones or all zeros.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

using fmt::format;

constexpr int kLanes = 4;

void add_scalar(Table& table) {
  const Rows real{table, Type::Float32};
  // These go through a vector because the C functions may be calls into the math library.
  for (const auto& [op, name] :
       {std::pair(Op::Sqrt, "vsqrt"), {Op::Floor, "vrndm"}, {Op::Ceil, "vrndp"}, {Op::Round, "vrndn"}}) {
    real.add(op, format("vget_lane_f32({}_f32(vdup_n_f32($0)), 0)", name));
  }
  real.add(Op::LoadHalf, "vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16($e))), 0)");
}

void add_feature_registers(const Rows& word) {
  for (const auto& [which, name] : {std::pair(Isar0, "ISAR0"), {Isar1, "ISAR1"}, {Pfr0, "PFR0"}}) {
    word.add(Op::Cpuid, which, format("onnx2cpp_arm_{}()", name),
             format(R"(%all = call i64 asm sideeffect "mrs ${{0}}, ID_AA64{}_EL1", "=r"();)"
                    "%high = lshr i64 %all, {}; trunc i64 %high to i32",
                    name, which == Pfr0 ? 16 : 32));
  }
  // The word is RDVL X0, which an assembler without SVE would refuse by name.
  word.add(Op::Cpuid, HasSve256, "onnx2cpp_has_sve256()",
           R"(%bytes = call i64 asm sideeffect ".inst 0x04bf5020", "={x0}"();)"
           "%fits = icmp eq i64 %bytes, 32; zext i1 %fits to i32");
}

void add_number(const Rows& rows) {
  add_arm_vector_rows(rows);
  add_arm_row(rows, Op::Min, "vminq", "$0, $1");
  add_arm_row(rows, Op::Max, "vmaxq", "$0, $1");
  add_arm_row(rows, Op::Equal, "vceqq", "$0, $1");
  add_arm_row(rows, Op::Less, "vcltq", "$0, $1");
  add_arm_row(rows, Op::LessEqual, "vcleq", "$0, $1");
  add_arm_row(rows, Op::Select, "vbslq", "$0, $1, $2");
  rows.add(Op::Pack,
           format("vsetq_lane_{0}($3, vsetq_lane_{0}($2, vsetq_lane_{0}($1, vdupq_n_{0}($0), 1), 2), 3)",
                  arm_suffix(rows.type)));
}

void add_partial_moves(const Rows& rows) {
  for (int count = 1; count < kLanes; ++count) {
    rows.add(Op::LoadFirst, count, format("onnx2cpp_load_first<{}>($p)", count));
    rows.add(Op::StoreFirst, count, format("onnx2cpp_store_first<{}>($p, $2)", count));
  }
}

void add_mask(const Rows& rows) {
  add_arm_row(rows, Op::And, "vandq", "$0, $1");
  add_arm_row(rows, Op::Or, "vorrq", "$0, $1");
  add_arm_row(rows, Op::Xor, "veorq", "$0, $1");
  add_arm_row(rows, Op::Not, "vmvnq", "$0");
  rows.add(Op::Bitcast, "$0");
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

void add_matrix_product(const Rows& rows) {
  rows.with("i8mm").add(Op::DotPairs, "vmmlaq_s32($0, vreinterpretq_s8_s32($1), onnx2cpp_low_halves($2, $3))",
                        "%pairs = shufflevector $2, $3, <4 x i32> <i32 0, i32 1, i32 4, i32 5>;"
                        "%a = bitcast $1 to <16 x i8>; %b = bitcast $R %pairs to <16 x i8>;"
                        "call $R @llvm.aarch64.neon.smmla($0, <16 x i8> %a, <16 x i8> %b)");
}

void add_packs(const Rows& rows) {
  const auto pack = [](int lanes, int bits) {
    const std::string narrow = format("<{} x i{}>", lanes, bits / 2);
    return format(
        "%a = bitcast $0 to {0}; %b = bitcast $1 to {0};"
        "%low = call {1} @llvm.aarch64.neon.sqxtn({0} %a); %high = call {1} @llvm.aarch64.neon.sqxtn({0} %b);"
        "%both = shufflevector {1} %low, {1} %high, <{2} x i32> <{4}>; bitcast <{2} x i{3}> %both to $R",
        format("<{} x i{}>", lanes, bits), narrow, 2 * lanes, bits / 2,
        comma_list(2 * lanes, [](int i) { return format("i32 {}", i); }));
  };
  rows.add(Op::PackHalves, "onnx2cpp_pack_halves($0, $1)", pack(4, 32));
  rows.add(Op::PackBytes, "onnx2cpp_pack_bytes($0, $1)", pack(8, 16));
  rows.add(Op::AddHalves, "onnx2cpp_add_halves($0, $1)",
           "%a = bitcast $0 to <8 x i16>; %b = bitcast $1 to <8 x i16>;"
           "%sum = call <8 x i16> @llvm.sadd.sat(<8 x i16> %a, <8 x i16> %b); bitcast <8 x i16> %sum to $R");
}

void add_aarch64(const Rows& real) {
  add_scalar(real.table);
  for (const Type type : kArmLaneTypes) {
    const Rows rows = real.of(type);
    add_arm_row(rows, Op::SplatLane, "vdupq_laneq", "$0, $n");
    add_arm_row(rows, Op::ZipLow, "vzip1q", "$0, $1");
    add_arm_row(rows, Op::ZipHigh, "vzip2q", "$0, $1");
    add_arm_row(rows, Op::Evens, "vuzp1q", "$0, $1");
    add_arm_row(rows, Op::Odds, "vuzp2q", "$0, $1");
  }
  add_arm_row(real, Op::Sqrt, "vsqrtq", "$0");
  add_arm_row(real, Op::Floor, "vrndmq", "$0");
  add_arm_row(real, Op::Ceil, "vrndpq", "$0");
  add_arm_row(real, Op::Round, "vrndnq", "$0");
  real.convert(Op::Nearest, Type::Int32, "vcvtnq_s32_f32($0)", "call $R @llvm.aarch64.neon.fcvtns($0)");
  add_arm_row(real, Op::Div, "vdivq", "$0, $1");
  add_arm_row(real, Op::FmaLane, "vfmaq_laneq", "$2, $0, $1, $n");
  real.add(Op::LoadHalf, "vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16($p)))");
  add_dot(real.of(Type::Int32));
  add_matrix_product(real.of(Type::Int32));
  add_packs(real.of(Type::Int32));
  add_float16_rows(real.with("fullfp16"),
                   "vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_f16(vcvt_f16_f32($0))))",
                   "vreinterpretq_s32_f16(vfmaq_f16(vreinterpretq_f16_s32($0), vreinterpretq_f16_s32($1), "
                   "vreinterpretq_f16_s32($2)))",
                   "onnx2cpp_sum_float16($0)");
  add_feature_registers({real.table, Type::UInt32});
}

/// See onnx2cpp_dot.
std::string armv7_dot_llvm() {
  const auto half = [](int which, int count, std::string_view vector) {
    return format("shufflevector {0}, <{1} x i{2}> poison, <{3} x i32> <{4}>", vector, 2 * count, 64 / count,
                  count, comma_list(count, [&](int i) { return format("i32 {}", which * count + i); }));
  };
  std::string text = "%a = bitcast $1 to <16 x i8>; %b = bitcast $2 to <16 x i8>;";
  for (const int part : {0, 1}) {
    const std::string pairs = format("<4 x i32> %pairs{}", part);
    text += format(
        "%a{0} = {1}; %b{0} = {2};"
        "%products{0} = call <8 x i16> @llvm.arm.neon.vmulls(<8 x i8> %a{0}, <8 x i8> %b{0});"
        "%pairs{0} = call $R @llvm.arm.neon.vpaddls(<8 x i16> %products{0}); %low{0} = {3}; %high{0} = {4};"
        "%dots{0} = call <2 x i32> @llvm.arm.neon.vpadd(<2 x i32> %low{0}, <2 x i32> %high{0});",
        part, half(part, 8, "<16 x i8> %a"), half(part, 8, "<16 x i8> %b"), half(0, 2, pairs),
        half(1, 2, pairs));
  }
  return text +
         "%dots = shufflevector <2 x i32> %dots0, <2 x i32> %dots1, <4 x i32> <i32 0, i32 1, i32 2, i32 3>;"
         "add $0, %dots";
}

/// ARMv7 takes lanes from a half of a vector, and has no division, root or rounding of vectors.
void add_armv7(const Rows& real) {
  for (const Type type : kArmLaneTypes) {
    const Rows rows = real.of(type);
    const std::string_view suffix = arm_suffix(type);
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto of = [&](std::string_view vector) {
        return format("vget_{}_{}({}), {}", lane < 2 ? "low" : "high", suffix, vector, lane % 2);
      };
      add_arm_row(rows, Op::SplatLane, "vdupq_lane", of("$0"), lane);
      if (is_float(type)) add_arm_row(rows, Op::FmaLane, "vmlaq_lane", "$2, $0, " + of("$1"), lane);
    }
    rows.add(Op::ZipLow, format("vzipq_{}($0, $1).val[0]", suffix));
    rows.add(Op::ZipHigh, format("vzipq_{}($0, $1).val[1]", suffix));
    rows.add(Op::Evens, format("vuzpq_{}($0, $1).val[0]", suffix));
    rows.add(Op::Odds, format("vuzpq_{}($0, $1).val[1]", suffix));
  }
  real.add(Op::LoadHalf, "onnx2cpp_load_halves($p)",
           "%halves = load <4 x i16>, $0, align 2; call $R @llvm.arm.neon.vcvthf2fp(<4 x i16> %halves)");
  real.of(Type::Int32).add(Op::Dot, 1, "onnx2cpp_dot($0, $1, $2)", armv7_dot_llvm());
}

}  // namespace

void add_float16_rows(const Rows& real, std::string narrow, std::string multiply_add, std::string sum) {
  const int lanes = real.lanes;
  const std::string halves = format("<{} x half>", 2 * lanes);
  real.convert(
      Op::ToFloat16, Type::Int32, std::move(narrow),
      format("%halves = fptrunc $0 to <{0} x half>; %bits = bitcast <{0} x half> %halves to <{0} x i16>;"
             "zext <{0} x i16> %bits to $R",
             lanes));
  const Rows words = real.of(Type::Int32);
  words.add(Op::FmaFloat16, std::move(multiply_add),
            format("%sum = bitcast $0 to {0}; %a = bitcast $1 to {0}; %b = bitcast $2 to {0};"
                   "%all = call {0} @llvm.fma({0} %a, {0} %b, {0} %sum); bitcast {0} %all to $R",
                   halves));
  const auto pick = [&](int first) {
    return format("shufflevector <{0} x float> %wide, <{0} x float> poison, <{1} x i32> <{2}>", 2 * lanes,
                  lanes, comma_list(lanes, [&](int i) { return format("i32 {}", 2 * i + first); }));
  };
  words.convert(Op::SumFloat16, Type::Float32, std::move(sum),
                format("%halves = bitcast $0 to {0}; %wide = fpext {0} %halves to <{1} x float>;"
                       "%a = {2}; %b = {3}; fadd $R %a, %b",
                       halves, 2 * lanes, pick(0), pick(1)));
}

void add_neon_rows(Table& table) {
  const Rows real{table, Type::Float32, kLanes};
  for (const Type type : kArmLaneTypes) add_number(real.of(type));
  add_partial_moves(real);
  for (const Type type : kNarrowTypes) add_narrow_moves(real.of(type));
  add_mask(real.of(Type::Bool));
  real.of(Type::Int32).add(Op::MultiplyHigh, "onnx2cpp_multiply_high($0, $1)");
  if (table.target.is_32_bit()) {
    add_armv7(real);
  } else {
    add_aarch64(real);
  }
}

}  // namespace onnx2cpp::kernel
