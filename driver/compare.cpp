#include "driver/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/import/strings.h"
#include "compiler/ir/array.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

Tolerance tolerance_for(ElementType type, Allowance allowance, const std::vector<double>& expected,
                        const VerifyOptions& options) {
  if (allowance.leeway == Leeway::OneStep) return {options.rtol.value_or(0), options.atol.value_or(1)};
  double relative = 1e-3;
  double share_of_largest = 1e-5;
  // One rounding of a 16-bit float would use up the usual tolerance, so these count its steps.
  if (type == ElementType::Float16 || type == ElementType::BFloat16) {
    const double epsilon = type == ElementType::Float16 ? 0x1p-10 : 0x1p-7;
    relative = 4 * epsilon;
    share_of_largest = epsilon;
  }
  if (allowance.leeway == Leeway::ManySteps) share_of_largest = 0.03;
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double absolute = share_of_largest * largest + 1e-7;
  const bool in_whole_steps = !is_float(type) && allowance.leeway == Leeway::ManySteps;
  return {options.rtol.value_or(relative),
          options.atol.value_or((in_whole_steps ? std::ceil(absolute) : absolute) + allowance.spread)};
}

bool is_approximate(ElementType type, Allowance allowance) {
  const bool quantized = allowance.leeway != Leeway::None || allowance.spread > 0;
  // Wider integers are indices or counts, which are right or wrong.
  return is_float(type) || (quantized && type != ElementType::Bool && bits_of(type) <= 16);
}

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.relative * std::abs(expected) + tolerance.absolute;
}

std::vector<int64_t> coordinates_of(int64_t position, std::vector<int64_t> shape) {
  for (int axis = length(shape) - 1; axis >= 0; --axis) {
    const int64_t extent = shape[axis];
    shape[axis] = position % extent;
    position /= extent;
  }
  return shape;
}

/// Says how they differ. The room that each has for its bytes does not count.
std::string compare_strings(const Tensor& actual, const Tensor& expected) {
  const std::vector<int64_t> shape(actual.shape.begin(), actual.shape.end() - 1);
  const std::vector<int64_t> expected_shape(expected.shape.begin(), expected.shape.end() - 1);
  if (shape != expected_shape) return fmt::format("it has {} strings, expected {}", shape, expected_shape);
  const std::vector<std::string> ours = importer::texts_of(actual);
  const std::vector<std::string> theirs = importer::texts_of(expected);
  const auto [our, their] = std::ranges::mismatch(ours, theirs);
  if (our == ours.end()) return "";
  return fmt::format("the string at {} is {:?}, expected {:?}", coordinates_of(our - ours.begin(), shape),
                     *our, *their);
}

}  // namespace

Comparison compare(const std::string& name, const Tensor& actual, const Tensor& expected, Allowance allowance,
                   const VerifyOptions& options) {
  Comparison result{name};
  if (actual.absent || expected.absent) {
    if (actual.absent != expected.absent)
      result.mismatch = actual.absent ? "it is absent" : "it should be absent";
    return result;
  }
  if (actual.type == ElementType::String && expected.type == ElementType::String) {
    result.mismatch = compare_strings(actual, expected);
    return result;
  }
  if (actual.type != expected.type || actual.shape != expected.shape) {
    result.mismatch = fmt::format("it is {}, expected {}", type_and_shape(actual), type_and_shape(expected));
    return result;
  }
  const ir::Array our_values = values_of(actual);
  const ir::Array their_values = values_of(expected);
  const std::vector<double> ours = our_values.to_doubles();
  const std::vector<double> theirs = their_values.to_doubles();
  const Tolerance tolerance = tolerance_for(expected.type, allowance, theirs, options);
  const bool floats = is_float(expected.type);
  const bool approximate = is_approximate(expected.type, allowance);

  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    result.largest_error = std::fmax(result.largest_error, std::abs(ours[i] - theirs[i]));
    const bool right =
        approximate ? is_close(ours[i], theirs[i], tolerance) : our_values.at(i) == their_values.at(i);
    if (!right && wrong++ == 0) first = i;
  }
  if (wrong == 0) return result;

  const auto print = [&](const ir::Array& values) {
    return floats ? fmt::format("{:.9g}", values.at(first).as_double()) : values.at(first).str();
  };
  result.mismatch = fmt::format(
      "{} of {} values differ, by up to {:.3g}. The first, at {}, is {}, expected {}", wrong, ours.size(),
      result.largest_error, coordinates_of(first, expected.shape), print(our_values), print(their_values));
  return result;
}

std::pair<Tensor, Tensor> accepted_range(const Tensor& expected, Allowance allowance) {
  const ElementType type = expected.type;
  // A step of a float of one byte is beyond the tolerance anyway.
  if (expected.absent || type == ElementType::String || !is_approximate(type, allowance) ||
      (is_float(type) && bits_of(type) <= 8))
    return {expected, expected};
  const ir::Array values = values_of(expected);
  const std::vector<double> middles = values.to_doubles();
  const Tolerance tolerance = tolerance_for(type, allowance, middles, {});
  const double codes = std::ldexp(1.0, bits_of(type));
  const double lowest = is_unsigned(values.type()) ? 0 : -codes / 2;
  const auto limit = [&](double direction) {
    std::vector<double> limits = middles;
    for (double& value : limits) {
      if (!std::isfinite(value)) continue;
      const double room = direction * (tolerance.relative * std::abs(value) + tolerance.absolute);
      value =
          is_float(type) ? value + room : std::clamp(value + std::trunc(room), lowest, lowest + codes - 1);
    }
    return from_doubles(type, expected.shape, limits);
  };
  return {limit(-1), limit(1)};
}

}  // namespace onnx2cpp::driver
