// The operations of quantized kernels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

using fmt::format;

Scalar integer(int64_t value) { return Scalar::from_int(Type::Int32, value); }

/// Numbers in which every byte varies, in its sign too.
Numbers scattered(Type type, int count) {
  Numbers values;
  for (int64_t i = 1; i <= count; ++i)
    values.push_back(Scalar::from_int(type, type == Type::Bool ? i % 3 % 2 : i * 0x9e3779b1));
  return values;
}

/// `count` as a literal, or read from `counts` where the compiler cannot see it.
Value count_operand(Value counts, int count, bool at_run_time) {
  Builder& kernel = *counts.builder;
  return at_run_time ? kernel.convert(Op::Cast, kernel.load(counts, 0), Type::Index) : kernel.index(count);
}

/// Loads `count` elements, and then as many again that end at unreadable memory.
Case load_narrow(Type type, int lanes, int count, bool at_run_time) {
  // The tail's last bytes, such as 255, 1, 0, 0, 0, 2, 0, 0, are not all valid as Bool.
  const Type tail_type = type == Type::Bool ? Type::UInt8 : type;
  const int size = bytes_of(type);
  Case item{.name = format("LoadNarrow of {} {} in {} lanes", count, name_of(type), lanes),
            .inputs = {scattered(type, lanes + 1), {integer(count)}, {}},
            .reads_tail = true};
  for (int at = 4 * length(tail_numbers()) - count * size; length(item.inputs[2]) < count; at += size)
    item.inputs[2].push_back(Scalar::from_int(tail_type, tail_numbers()[at / 4].as_int() >> (at % 4 * 8)));
  for (int i = 0; i < lanes; ++i)
    item.expected.emplace_back(integer(i < count ? item.inputs[0][i + 1].as_int() : 0));
  for (int i = 0; i < lanes; ++i)
    item.expected.emplace_back(integer(i < count ? item.inputs[2][i].as_int() : 0));
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value amount = count_operand(inputs[1], count, at_run_time);
    const ValueType vector = number(Type::Int32, lanes);
    kernel.store(output, 0, kernel.access(Op::LoadNarrow, vector, inputs[0], 1, {amount}));
    kernel.store(output, lanes, kernel.access(Op::LoadNarrow, vector, inputs[2], 0, {amount}));
  };
  return item;
}

Case store_narrow(Type type, int lanes, int count, bool at_run_time) {
  Case item{.name = format("StoreNarrow of {} {} in {} lanes", count, name_of(type), lanes),
            .inputs = {{}, {integer(count)}},
            .expected = std::vector<std::optional<Scalar>>(lanes + 16)};
  for (const Scalar& x : scattered(type == Type::Bool ? type : Type::Int32, lanes))
    item.inputs[0].push_back(integer(x.as_int()));
  for (int i = 0; i < count; ++i) item.expected[i + 1] = Scalar::from_int(type, item.inputs[0][i].as_int());
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 0, lanes);
    kernel.access(Op::StoreNarrow, {}, output, 1, {x, count_operand(inputs[1], count, at_run_time)});
  };
  return item;
}

/// A broadcast, a whole load and a partial one, each at another odd address.
Case load_words(int lanes) {
  const int count = std::max(lanes - 1, 1);
  Case item{.name = format("unaligned words in {} lanes", lanes),
            .inputs = {scattered(Type::UInt8, 4 * lanes + 3)}};
  const auto word = [&](int at) {
    int64_t bits = 0;
    for (int i = 0; i < 4; ++i) bits |= item.inputs[0][at + i].as_int() << (8 * i);
    return integer(bits);
  };
  item.expected.assign(lanes, word(1));
  for (int i = 0; i < lanes; ++i) item.expected.emplace_back(word(2 + 4 * i));
  for (int i = 0; i < lanes; ++i) item.expected.emplace_back(i < count ? word(3 + 4 * i) : integer(0));
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const ValueType vector = number(Type::Int32, lanes);
    kernel.store(output, 0, kernel.splat(kernel.access(Op::Load, number(Type::Int32), inputs[0], 1), lanes));
    kernel.store(output, lanes, kernel.access(Op::Load, vector, inputs[0], 2));
    kernel.store(output, 2 * lanes,
                 kernel.access(Op::LoadFirst, vector, inputs[0], 3, {kernel.index(count)}));
  };
  return item;
}

Case round_to_integer(Op conversion, int lanes) {
  Numbers values = edge_values(Type::Float32);
  if (conversion == Op::Truncate)
    std::erase_if(values,
                  [](Scalar x) { return std::isnan(x.as_double()) || std::abs(x.as_double()) >= 0x1p31; });
  return elementwise(
      format("{} of Round", name_of(conversion)), lanes, {values},
      [=](const Values& x) {
        return x[0].builder->convert(conversion, apply(Op::Round, {x[0]}), Type::Int32);
      },
      [](const Numbers& x) {
        const double whole = std::clamp<double>(std::nearbyint(x[0].as_double()), INT32_MIN, INT32_MAX);
        return integer(std::isnan(whole) ? 0 : static_cast<int64_t>(whole));
      });
}

/// Some CPUs convert and scale by a power of two in one instruction. The 8 of 2^8 is an offset in bytes here
/// too.
Case scale_by_256(Type from, int lanes) {
  const bool to_float = from == Type::Int32;
  const Type to = to_float ? Type::Float32 : Type::Int32;
  const double factor = to_float ? 0x1p-8 : 0x1p8;
  Case item{.name = format("{} by {} in {} lanes", name_of(from), factor, lanes),
            .inputs = {Numbers(2, {from})}};
  for (int i = 0; i < lanes; ++i) {
    item.inputs[0].push_back(Scalar::from_int(from, 100 - 77 * i));
    item.expected.emplace_back(Scalar::from_double(to, (100 - 77 * i) * factor));
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 2, lanes);
    kernel.store(
        output, 0,
        to_float ? kernel.convert(Op::Cast, x, to) * factor : kernel.convert(Op::Cast, x * factor, to));
  };
  return item;
}

/// Every float16, compared by its bits. CPUs set a NaN's quiet bit, so the kernel does too, and those that
/// flush subnormal numbers also have only one NaN.
Case load_half(int lanes, bool has_one_nan) {
  constexpr int kCount = 1 << 16;
  constexpr int64_t kQuiet = 0x400000;
  Case item{.name = format("LoadHalf in {} lanes", lanes), .inputs = {{}}};
  item.inputs[0].push_back(Scalar::from_int(Type::UInt16, 0));
  for (int64_t half = 0; half < kCount; ++half) {
    const int exponent = static_cast<int>(half >> 10 & 31);
    const int64_t fraction = half & 1023;
    const double size =
        std::ldexp(static_cast<double>(fraction + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25);
    auto bits = static_cast<int64_t>(Scalar::from_double(Type::Float32, size).bits);
    if (exponent == 31) bits = 0x7f800000 | fraction << 13 | (fraction != 0 ? kQuiet : 0);
    item.inputs[0].push_back(Scalar::from_int(Type::UInt16, half));
    const bool is_replaced = has_one_nan && exponent == 31 && fraction != 0;
    item.expected.emplace_back(integer(is_replaced ? 0x7f800000 | kQuiet : bits | (half >> 15) << 31));
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    kernel.loop("i", 0, kCount / lanes, [&](const Dim& i) {
      const Value x = kernel.access(Op::LoadHalf, number(Type::Float32, lanes), inputs[0], i * lanes + 1);
      const Value bits = kernel.convert(Op::Bitcast, x, Type::Int32);
      kernel.store(output, i * lanes, select(equal(x, x), bits, bits | kQuiet));
    });
  };
  return item;
}

Scalar dot(Scalar start, Scalar a, Scalar b, bool is_signed) {
  int64_t sum = start.as_int();
  for (int shift = 0; shift < 32; shift += 8) {
    const auto byte = static_cast<uint8_t>(a.bits >> shift);
    sum += (is_signed ? static_cast<int8_t>(byte) : byte) * static_cast<int8_t>(b.bits >> shift);
  }
  return integer(sum);
}

/// Each lane in turn as the first factor, and then as the second. The odd ones are read as scalars.
Case dot_by_lanes(int lanes, bool is_signed) {
  const Numbers words = scattered(Type::Int32, 2 * lanes);
  Case item{.name = format("Dot of SplatLane in {} lanes", lanes), .inputs = {words}};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < lanes; ++i)
      item.expected.emplace_back(dot(words[i], words[lanes + lane], words[i], is_signed));
    for (int i = 0; i < lanes; ++i)
      item.expected.emplace_back(dot(words[i], words[i], words[lanes + lane], is_signed));
  }
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 0, lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const Value splat =
          lane % 2 == 1 ? kernel.splat(kernel.load(inputs[0], lanes + lane), lanes)
                        : kernel.add(Op::SplatLane, x.type(), {kernel.load(inputs[0], lanes, lanes)}, lane);
      kernel.store(output, 2 * lane * lanes, kernel.add(Op::Dot, x.type(), {x, splat, x}, is_signed));
      kernel.store(output, (2 * lane + 1) * lanes, kernel.add(Op::Dot, x.type(), {x, x, splat}, is_signed));
    }
  };
  return item;
}

}  // namespace

void add_dot_cases(std::vector<Case>& cases, const Target& target) {
  Numbers words;
  for (const int64_t word : {0U, 0xffffffffU, 0x80808080U, 0x7f7f7f7fU, 0x01807fffU, 0x12f456c8U})
    words.push_back(integer(word));
  for (const int lanes : widths_of(target)) {
    for (const bool is_signed : {false, true}) {
      const auto formula = [=](const Values& x) {
        return x[0].builder->add(Op::Dot, x[0].type(), {x[1], x[0], x[1]}, is_signed);
      };
      const auto reference = [=](const Numbers& x) { return dot(x[1], x[0], x[1], is_signed); };
      cases.push_back(elementwise(is_signed ? "signed Dot" : "unsigned Dot", lanes, all_pairs(words), formula,
                                  reference));
      cases.push_back(dot_by_lanes(lanes, is_signed));
    }
  }
}

void add_quantized_cases(std::vector<Case>& cases, const Target& target) {
  for (const int lanes : widths_of(target)) {
    cases.push_back(load_words(lanes));
    for (const Type from : {Type::Int32, Type::Float32}) cases.push_back(scale_by_256(from, lanes));
    cases.push_back(load_half(lanes, lanes > 1 && target.flushes_subnormals));
    cases.push_back(round_to_integer(Op::Cast, lanes));
    cases.push_back(round_to_integer(Op::Truncate, lanes));
    for (const Type type : {Type::Int8, Type::UInt8, Type::Int16, Type::UInt16, Type::Bool}) {
      for (int count = 1; count <= lanes; ++count) {
        // With masks, most counts differ only in a number.
        const bool is_masked = target.masked_narrow_access;
        if (is_masked && count > 1 && count < lanes - 1) continue;
        for (const bool at_run_time : {false, true}) {
          if (at_run_time && !is_masked) continue;
          cases.push_back(load_narrow(type, lanes, count, at_run_time));
          cases.push_back(store_narrow(type, lanes, count, at_run_time));
        }
      }
    }
  }
}

}  // namespace onnx2cpp::kernel::test
