// Asks the CPU whether it has a target's features, once.
#include <map>
#include <utility>

#include "codegen/select/expand.h"

namespace onnx2cpp::kernel {
namespace {

/// The values of the flag.
enum Answer : uint8_t { Unknown, Yes, No };

enum Register : uint8_t { Eax, Ebx, Ecx };

struct CpuidBit {
  int leaf;
  Register where;
  int bit;
};

Value cpuid(Builder& builder, int leaf, int where) {
  const ValueType word = number(Type::UInt32);
  return builder.add(Op::Cpuid, word, {builder.literal(word, leaf), builder.literal(word, 0)}, where);
}

Value has_all(Value word, uint32_t bits) { return equal(word & bits, bits); }

void check_x86(Builder& builder, const Target& target, const std::function<void()>& accept) {
  static const std::map<std::string, CpuidBit> kBits = {
      {"ssse3", {1, Ecx, 9}},     {"fma", {1, Ecx, 12}},        {"sse4.1", {1, Ecx, 19}},
      {"sse4.2", {1, Ecx, 20}},   {"avx", {1, Ecx, 28}},        {"avx2", {7, Ebx, 5}},
      {"avx512f", {7, Ebx, 16}},  {"avx512dq", {7, Ebx, 17}},   {"avx512bw", {7, Ebx, 30}},
      {"avx512vl", {7, Ebx, 31}}, {"avx512vnni", {7, Ecx, 11}}, {"f16c", {1, Ecx, 29}}};
  constexpr int kXgetbvEnabled = 27;
  constexpr uint32_t kAvxState = 0x06;
  constexpr uint32_t kAvx512State = 0xe6;

  std::map<std::pair<int, Register>, uint32_t> needed;
  for (const std::string& feature : target.features) {
    const CpuidBit& found = kBits.at(feature);
    needed[{found.leaf, found.where}] |= 1U << found.bit;
  }
  if (target.has("avx")) needed[{1, Ecx}] |= 1U << kXgetbvEnabled;
  const int last_leaf = needed.rbegin()->first.first;
  Value present = cpuid(builder, 0, Eax) >= last_leaf;
  for (const auto& [place, bits] : needed)
    present = present & has_all(cpuid(builder, place.first, place.second), bits);
  if (!target.has("avx")) return builder.branch(present, accept);
  // The operating system must save the wide registers too.
  builder.branch(present, [&] {
    const Value saved = builder.add(Op::Xgetbv, number(Type::UInt32), {});
    builder.branch(has_all(saved, target.has("avx512f") ? kAvx512State : kAvxState), accept);
  });
}

void check_aarch64(Builder& builder, const Target& target, const std::function<void()>& accept) {
  const auto has = [&](ArmRegister where, uint32_t field) {
    return ~equal(cpuid(builder, 0, where) & field, 0);
  };
  // The field for float16 vectors is 1 if they exist, and all ones only without NEON.
  Value present = has(Isar0, 0xf000);
  present = present & has(Pfr0, 0xf0);
  if (target.has("i8mm")) present = present & has(Isar1, 0xf00000);
  if (!target.has("sve")) return builder.branch(present, accept);
  builder.branch(present & has(Pfr0, 0xf0000), [&] { builder.branch(has(HasSve256, 1), accept); });
}

}  // namespace

Value check_cpu(Builder& builder, const Target& target, const std::string& flag) {
  const ValueType integer = number(Type::Int32);
  const Value remembered = builder.add({.op = Op::Global, .type = pointer(Type::Int32), .name = flag});
  builder.comment("Checks the CPU on the first call: 1 if it runs " + target.name + ", and 2 if not.");
  const Value answer = builder.variable("cpu", builder.load(remembered, 0));
  builder.branch(equal(answer, double{Unknown}), [&] {
    builder.assign(answer, builder.literal(integer, No));
    const auto accept = [&] { builder.assign(answer, builder.literal(integer, Yes)); };
    if (target.architecture == Architecture::X86) {
      check_x86(builder, target, accept);
    } else {
      check_aarch64(builder, target, accept);
    }
    builder.store(remembered, 0, answer);
  });
  return equal(answer, double{Yes});
}

}  // namespace onnx2cpp::kernel
