#include "tests/unit/backend/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstring>
#include <limits>

#include "codegen/select/select.h"
#include "compiler/base/status.h"

namespace onnx2cpp::kernel::test {
namespace {

constexpr char kUntouched = 0x5a;

void align(std::string& bytes) { bytes.resize((bytes.size() + 7) / 8 * 8, kUntouched); }

int64_t append(std::string& bytes, const Numbers& numbers) {
  const auto start = static_cast<int64_t>(bytes.size());
  for (const Scalar& x : numbers) bytes.append(reinterpret_cast<const char*>(&x.bits), bytes_of(x.type));
  align(bytes);
  return start;
}

Type output_type(const Case& item) {
  return std::ranges::find_if(item.expected, [](const auto& x) { return x.has_value(); })->value().type;
}

bool agrees(const Case& item, Scalar actual, Scalar expected) {
  if (actual == expected) return true;
  if (!is_float(expected.type)) return false;
  const double a = actual.as_double();
  const double b = expected.as_double();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (a == 0 && b == 0) return item.any_zero;
  if (std::isinf(a) || std::isinf(b)) return false;
  const bool is_single = expected.type == Type::Float32;
  const int exponent = std::max(std::ilogb(b), is_single ? -126 : -1022);
  return std::abs(a - b) <= std::max(item.absolute, std::ldexp(item.ulps, exponent - (is_single ? 23 : 52)));
}

bool is_subnormal(Scalar x) {
  return x.type == Type::Float32 && std::fpclassify(static_cast<float>(x.as_double())) == FP_SUBNORMAL;
}

/// Whether flushing subnormal numbers explains the difference in element `i`.
bool is_flushed(const Case& item, int i, Scalar actual) {
  if (!item.is_elementwise) return false;
  return (is_subnormal(*item.expected[i]) && actual.as_double() == 0) ||
         std::ranges::any_of(item.inputs, [&](const Numbers& input) { return is_subnormal(input[i]); });
}

/// The first wrong element, in words, or nothing.
std::string first_fault(const Case& item, const Target& target, const char* output) {
  const Type type = output_type(item);
  Scalar untouched{type};
  std::memset(&untouched.bits, kUntouched, bytes_of(type));
  for (int i = 0; i < length(item.expected); ++i) {
    Scalar actual{type};
    std::memcpy(&actual.bits, output + i * bytes_of(type), bytes_of(type));
    if (item.expected[i] ? agrees(item, actual, *item.expected[i]) : actual == untouched) continue;
    if (target.flushes_subnormals && is_flushed(item, i, actual)) continue;
    std::string operands;
    for (const Numbers& input : item.inputs) operands += i < length(input) ? " " + input[i].str() : "";
    return fmt::format("{} [{}] of{} is {}, not {}", item.name, i, operands, actual.str(),
                       item.expected[i] ? item.expected[i]->str() : "left alone");
  }
  return "";
}

/// The cases as one module, with their data.
struct Program {
  Module module{.name = "subject"};
  std::string input;
  std::string output;
  std::vector<int64_t> output_starts;
};

Program link(const std::vector<Case>& cases) {
  Program program;
  std::vector<std::vector<int64_t>> input_starts;
  for (const Case& item : cases) {
    Builder kernel(fmt::format("case{}", program.module.functions.size()), Function::Role::Kernel);
    Values inputs;
    input_starts.emplace_back();
    for (const Numbers& numbers : item.inputs) {
      inputs.push_back(kernel.parameter("x", const_pointer(numbers.front().type)));
      input_starts.back().push_back(append(program.input, numbers));
    }
    item.body(kernel, inputs, kernel.parameter("y", pointer(output_type(item))));
    program.module.functions.push_back(kernel.finish());
    program.module.functions.back().comment = {item.name};
    program.output_starts.push_back(length(program.output));
    program.output.append(item.expected.size() * bytes_of(output_type(item)), kUntouched);
    align(program.output);
  }
  append(program.input, tail_numbers());
  add_entry(program.module, [&](Builder& entry, Value input, Value output) {
    for (int i = 0; i < length(cases); ++i) {
      const Case& item = cases[i];
      Values arguments;
      for (int k = 0; k < length(item.inputs); ++k) {
        const Type type = item.inputs[k].front().type;
        const int64_t start = item.reads_tail && k + 1 == length(item.inputs)
                                  ? length(program.input) - length(item.inputs[k]) * bytes_of(type)
                                  : input_starts[i][k];
        arguments.push_back(entry.access(Op::Offset, const_pointer(type), input, start));
      }
      arguments.push_back(
          entry.access(Op::Offset, pointer(output_type(item)), output, program.output_starts[i]));
      entry.call(fmt::format("case{}", i), {}, arguments);
    }
  });
  return program;
}

}  // namespace

void add_entry(Module& module, const std::function<void(Builder&, Value, Value)>& body) {
  const ValueType status = number(Type::Int32);
  Builder entry(module.name + "_invoke", Function::Role::Entry, status);
  const auto finish = [&](Status code) {
    entry.add(Op::Return, {}, {entry.literal(status, static_cast<int>(code))});
  };
  entry.parameter("context", const_pointer(Type::UInt8));
  const Value inputs = entry.parameter("inputs", const_pointer(Type::UInt8));
  const Value outputs = entry.parameter("outputs", const_pointer(Type::UInt8));
  entry.parameter("dims", pointer(Type::Int64));
  entry.branch(~entry.add(Op::CpuSupported, number(Type::Bool), {}), [&] { finish(Status::UnsupportedCpu); });
  const Value input = entry.add(Op::LoadPointer, const_pointer(Type::UInt8), {inputs});
  body(entry, input, entry.add(Op::LoadPointer, pointer(Type::UInt8), {outputs}));
  finish(Status::Ok);
  module.functions.push_back(entry.finish());
}

Module module_of(const std::string& target_name, Type type,
                 const std::function<Value(Value, Value)>& formula) {
  const Target target = find_target(target_name);
  const int lanes = target.max_lanes;
  Builder kernel("layer", Function::Role::Kernel);
  const Value x = kernel.parameter("x", const_pointer(type));
  const Value y = kernel.parameter("y", pointer(type));
  const Value first = kernel.load(x, 0, lanes);
  kernel.store(y, 0, formula(first, kernel.load(x, lanes, lanes)));
  Module module{.name = "subject", .functions = {kernel.finish()}};
  add_entry(module, [&](Builder& entry, Value input, Value output) {
    const Value source = entry.access(Op::Offset, const_pointer(type), input, 0);
    entry.call("layer", {}, {source, entry.access(Op::Offset, pointer(type), output, 0)});
  });
  return select_instructions(module, target);
}

const Numbers& tail_numbers() {
  static const Numbers kNumbers = [] {
    Numbers numbers;
    for (int i = 1; i <= 512; ++i) numbers.push_back(Scalar::from_int(Type::Int32, i));
    return numbers;
  }();
  return kNumbers;
}

Case elementwise(std::string name, int lanes, std::vector<Numbers> inputs,
                 const std::function<Value(const Values&)>& formula,
                 const std::function<Scalar(const Numbers&)>& reference) {
  const int count = (length(inputs.front()) + lanes - 1) / lanes * lanes;
  for (Numbers& input : inputs) input.resize(count, Scalar(input.front()));
  Case item{.name = fmt::format("{} in {} lanes", name, lanes),
            .inputs = std::move(inputs),
            .is_elementwise = true};
  for (int i = 0; i < count; ++i) {
    Numbers operands;
    for (const Numbers& input : item.inputs) operands.push_back(input[i]);
    item.expected.emplace_back(reference(operands));
  }
  item.body = [=](Builder& kernel, const Values& pointers, Value output) {
    kernel.loop("i", 0, count / lanes, [&](const Dim& i) {
      Values operands;
      for (const Value x : pointers) operands.push_back(kernel.load(x, i * lanes, lanes));
      kernel.store(output, i * lanes, formula(operands));
    });
  };
  return item;
}

void check(const std::vector<Case>& cases, const std::vector<Route>& routes) {
  const Program program = link(cases);
  for (const Route& route : routes) {
    INFO(route.target << " through " << (route.kind == Route::Kind::Cpp ? route.compiler : "LLVM"));
    const Target target = find_target(route.target);
    const Module selected = select_instructions(program.module, target);
    const Outcome outcome = run(selected, route, program.input, program.output);
    REQUIRE(outcome.status == 0);
    for (int i = 0; i < length(cases); ++i) {
      const std::string fault =
          first_fault(cases[i], target, outcome.output.data() + program.output_starts[i]);
      INFO(fault);
      CHECK(fault.empty());
    }
  }
}

std::vector<int> widths_of(const Target& target) {
  std::vector<int> widths = {1};
  for (int lanes = std::max(target.min_lanes, 2); lanes <= target.max_lanes; lanes *= 2)
    widths.push_back(lanes);
  return widths;
}

Numbers edge_values(Type type) {
  if (type == Type::Bool) return {Scalar::from_int(type, 0), Scalar::from_int(type, 1)};
  Numbers values;
  if (is_float(type)) {
    using Limits = std::numeric_limits<float>;
    for (const double size : std::initializer_list<double>{0,
                                                           Limits::denorm_min(),
                                                           1e-39,
                                                           Limits::min(),
                                                           1e-20,
                                                           0.3,
                                                           0.5,
                                                           1,
                                                           1.5,
                                                           2,
                                                           2.5,
                                                           3,
                                                           7.75,
                                                           200,
                                                           40000,
                                                           0x1p23 - 0.5,
                                                           0x1p23 + 1,
                                                           0x1p31 - 128,
                                                           0x1p31,
                                                           0x1p32 - 256,
                                                           0x1p32,
                                                           0x1p63,
                                                           0x1p64,
                                                           Limits::max(),
                                                           Limits::infinity(),
                                                           Limits::quiet_NaN()}) {
      values.push_back(Scalar::from_double(type, size));
      values.push_back(Scalar::from_double(type, -size));
    }
    return values;
  }
  const int bits = 8 * bytes_of(type);
  const auto top = static_cast<int64_t>(uint64_t{1} << (bits - 1));
  for (const int64_t x :
       std::initializer_list<int64_t>{0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1, 100, 256, top,
                                      top | 1, ~top, 0x1000001, 0x123456789abcdef}) {
    values.push_back(Scalar::from_int(type, x));
  }
  return values;
}

std::vector<Numbers> all_pairs(const Numbers& values) {
  std::vector<Numbers> pairs(2);
  for (const Scalar& a : values) {
    pairs[0].insert(pairs[0].end(), values.size(), a);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

}  // namespace onnx2cpp::kernel::test
