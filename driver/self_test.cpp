#include "driver/self_test.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "driver/compare.h"
#include "driver/names.h"
#include "driver/reference.h"
#include "driver/rounding_spread.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

using namespace fmt::literals;

/// Inputs that the model accepts, and what it gives in the last of some calls after a reset.
struct Example {
  Arguments arguments;
  int calls = 1;
  Outcome outcome;
};

Example find_example(const Compilation& compiled, const Inputs& given) {
  const Report& report = compiled.report;
  onnx2cpp_status refusal = ONNX2CPP_OK;
  // The inputs take flash, so they are small, but the least extents would leave most loops out.
  for (const double size : {0.25, 0.0, 1.0}) {
    const Arguments arguments = bind_inputs(report, with_seeded_inputs(report, given, size));
    Reference reference(compiled.model);
    const Outcome first = reference.run(arguments);
    refusal = first.status;
    if (refusal != ONNX2CPP_OK) continue;
    if (report.states.empty()) return {arguments, 1, first};
    const Outcome second = reference.run(arguments);
    return second.status == ONNX2CPP_OK ? Example{arguments, 2, second} : Example{arguments, 1, first};
  }
  fail<UsageError>("--self-test: the model refuses the inputs: {}. Give it suitable ones with --input",
                   onnx2cpp_status_text(refusal));
}

/// The example's outputs from code for `generic`, which is the same on every machine of an architecture.
std::vector<Tensor> compiled_outputs(const std::filesystem::path& file, const Options& options,
                                     const Example& example) {
  const Executable executable(
      file, {.model = options.model, .target = "generic", .weight_type = options.weight_type}, {});
  Memory state = reset_state(executable.report());
  Call call(executable, example.arguments, state);
  for (int i = 0; i < example.calls; ++i) call.invoke_or_throw();
  return call.outputs();
}

/// Right code must pass, so each output also gets twice the room that such code needs here. That matters
/// where weights are narrowed, and where the inputs make a model magnify its rounding.
std::vector<Allowance> allowances(const std::filesystem::path& file, const Options& options,
                                  Compilation& compiled, const Example& example) {
  RoundingSpread spread(compiled.model, example.arguments);
  while (spread.measure_once_more()) continue;
  const std::vector<Leeway> leeways = quantized_results(compiled.model.graph, {});
  std::vector<Allowance> result;
  for (const Tensor& actual : compiled_outputs(file, options, example)) {
    const size_t i = result.size();
    const std::string& name = compiled.report.outputs[i].name;
    Allowance& allowance = result.emplace_back(leeways[i], spread.of_output(i));
    const Comparison usual = compare(name, actual, example.outcome.outputs[i], allowance, {});
    allowance.spread += 2 * usual.largest_error;
    if (usual.mismatch.empty()) continue;
    if (!std::isfinite(allowance.spread) ||
        !compare(name, actual, example.outcome.outputs[i], allowance, {}).mismatch.empty()) {
      fail<UsageError>("--self-test: on these inputs, rounding decides {:?}: {}. Give others with --input",
                       name, usual.mismatch);
    }
    compiled.report.notes.push_back(fmt::format(
        "the self-test lets {:?} be off by {:.3g}, since rounding moves it by {:.3g} on these inputs", name,
        allowance.spread, usual.largest_error));
  }
  return result;
}

/// The step between the elements that are checked. It shares no factor with an extent, so it meets every
/// column.
int64_t stride_for(const Tensor& output) {
  constexpr int64_t kMostChecked = 4096;
  const int64_t elements = count_elements(output.shape);
  if (output.absent || elements <= kMostChecked || bits_of(output.type) < 8) return 1;
  int64_t stride = (elements + kMostChecked - 1) / kMostChecked;
  while (std::gcd(stride, elements) != 1) ++stride;
  return stride;
}

Tensor every_nth(const Tensor& tensor, int64_t stride) {
  if (stride == 1) return tensor;
  const int64_t size = bits_of(tensor.type) / 8;
  Tensor result{tensor.type, {0}};
  for (int64_t at = 0; at < std::ssize(tensor.bytes); at += stride * size, ++result.shape[0])
    result.bytes.insert(result.bytes.end(), tensor.bytes.begin() + at, tensor.bytes.begin() + at + size);
  return result;
}

/// Words, unlike bytes, are aligned for every element type in C99 too. There is always at least one.
std::vector<uint64_t> words_of(const Tensor& tensor) {
  std::vector<uint64_t> words(std::max<size_t>(1, (tensor.bytes.size() + 7) / 8));
  std::ranges::copy(tensor.bytes, reinterpret_cast<std::byte*>(words.data()));
  return words;
}

std::string define_array(const std::string& name, const Tensor& tensor) {
  constexpr size_t kPerLine = 5;
  std::string text = fmt::format("  static const uint64_t {}[] = {{", name);
  const std::vector<uint64_t> words = words_of(tensor);
  for (size_t i = 0; i < words.size(); ++i)
    text += fmt::format("{}{:#018x},", i % kPerLine == 0 ? "\n      " : " ", words[i]);
  return text + "\n  };\n";
}

/// The fields of onnx2cpp_expected that say how elements are ordered. Those that must be equal need none.
std::string order_of(const Tensor& least, const Tensor& most) {
  const ElementType type = least.type;
  const int bits = bits_of(type);
  const bool has_infinity = is_float(type) && bits >= 16;
  const bool has_sign = has_infinity || (least.bytes != most.bytes && !is_unsigned(values_of(least).type()));
  return fmt::format("{}, {:#x}, {:#x}", bits, has_sign ? uint64_t{1} << (bits - 1) : 0,
                     has_infinity ? words_of(from_doubles(type, {}, {HUGE_VAL})).front() : 0);
}

/// C has no empty arrays.
template <typename Item>
std::string list_of(const std::vector<Item>& items, const char* placeholder, const char* separator = ", ") {
  return items.empty() ? placeholder : fmt::format("{}", fmt::join(items, separator));
}

void check_ram(const Report& report, const Options& options, int64_t added) {
  if (!options.max_ram || report.workspace_bytes + report.state_bytes <= *options.max_ram) return;
  fail<UsageError>(
      "--self-test adds {} bytes to the workspace for the outputs, which takes it beyond --max-ram. Lower "
      "--max-ram by as much, or leave one of them out",
      added);
}

}  // namespace

std::string add_self_test(const std::filesystem::path& file, const Options& options, Compilation& compiled,
                          const Inputs& given) {
  Report& report = compiled.report;
  if (!report.custom_functions.empty())
    fail<UsageError>("--self-test cannot know what your custom functions give. Cut the graph with --output");
  refuse_states(report, given);
  announce(options, "running the evaluator");
  const Example example = find_example(compiled, given);
  const std::vector<Allowance> allowed = allowances(file, options, compiled, example);

  std::string arrays;
  std::vector<std::string> inputs, expected;
  for (const Tensor& input : example.arguments.inputs) {
    inputs.push_back(input.absent ? "NULL" : fmt::format("input{}", inputs.size()));
    if (!input.absent) arrays += define_array(inputs.back(), input);
  }
  const int64_t own_workspace = report.workspace_bytes;
  for (size_t i = 0; i < report.outputs.size(); ++i) {
    const Tensor& output = example.outcome.outputs[i];
    const int64_t stride = stride_for(output);
    auto [least, most] = accepted_range(output, allowed[i]);
    for (Tensor* bound : {&least, &most}) *bound = every_nth(*bound, stride);
    const bool is_exact = least.bytes == most.bytes;
    arrays += define_array(fmt::format("least{}", i), least);
    if (!is_exact) arrays += define_array(fmt::format("most{}", i), most);
    expected.push_back(fmt::format("{{{0}, {1}, {2}, {3}, least{4}, {5}{4}}}", report.workspace_bytes,
                                   output.absent ? 0 : count_elements(least.shape), stride,
                                   order_of(least, most), i, is_exact ? "least" : "most"));
    report.workspace_bytes += (report.outputs[i].max_bytes() + kAlignment - 1) / kAlignment * kAlignment;
  }
  check_ram(report, options, report.workspace_bytes - own_workspace);
  report.has_self_test = true;

  return fmt::format(
      R"(// The self-test of the model {name}. {name}.h includes this. Generated by onnx2cpp. Do not edit.
#include "onnx2cpp_self_test.h"

// Runs the model on known inputs. Returns ONNX2CPP_OK if the outputs are right, ONNX2CPP_SELF_TEST_FAILED if
// they are not, or the status of a run that failed. It resets any state.
static inline onnx2cpp_status {name}_self_test(const onnx2cpp_context* context) {{
{arrays}  static const void* const inputs[] = {{{inputs}}};
  static const onnx2cpp_expected expected[] = {{
      {expected}}};
  static const int64_t expected_dims[] = {{{expected_dims}}};
  int64_t dims[] = {{{dims}}};
  void* outputs[{prefix}_OUTPUT_COUNT + 1];
  const onnx2cpp_test test = {{
      {name}_invoke, {calls}, {prefix}_WORKSPACE_BYTES, {prefix}_STATE_BYTES, {prefix}_OUTPUT_COUNT,
      {prefix}_DIM_COUNT, inputs, expected, expected_dims, outputs, dims}};
  return onnx2cpp_run_test(context, &test);
}}
)",
      "name"_a = report.name, "prefix"_a = upper_case(report.name), "arrays"_a = arrays,
      "inputs"_a = list_of(inputs, "NULL"),
      "expected"_a = list_of(expected, "{0, 0, 1, 8, 0, 0, NULL, NULL}", ",\n      "),
      "expected_dims"_a = list_of(example.outcome.dims, "0"), "dims"_a = list_of(example.arguments.dims, "0"),
      "calls"_a = example.calls);
}

}  // namespace onnx2cpp::driver
