#include "compiler/import/ops/common.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnx2cpp::importer {

void require_rank(Value x, int rank, std::string_view what) {
  if (x.rank() != rank)
    fail<ShapeError>("{} must have rank {}, but its shape is {}", what, rank, to_string(x.shape()));
}

void require_rank_at_least(Value x, int rank, std::string_view what) {
  if (x.rank() < rank) {
    fail<ShapeError>("{} must have rank {} or more, but its shape is {}", what, rank, to_string(x.shape()));
  }
}

void require_count(size_t count, size_t expected, std::string_view what) {
  if (count != expected) fail<ShapeError>("{} must have {} entries, but has {}", what, expected, count);
}

int64_t fixed(const Dim& extent, std::string_view what) {
  if (!extent.is_constant()) {
    fail("{} is {}, but cannot be left to run time; fix the dimension with --dim or --shape", what, extent);
  }
  return extent.value();
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int> normalize_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> normalized;
  for (const int64_t each : axes) {
    const int axis = normalize_axis(each, rank);
    if (std::ranges::count(normalized, axis) > 0) fail<ShapeError>("axis {} is given twice", axis);
    normalized.push_back(axis);
  }
  return normalized;
}

std::vector<int> axes_or_all(const std::vector<int64_t>& axes, int rank) {
  return axes.empty() ? axis_range(0, rank) : normalize_axes(axes, rank);
}

Shape extents_of(Value x, int first, int end) {
  require_rank_at_least(x, std::max(first, end), "an input");
  return {x.shape().begin() + first, x.shape().begin() + std::max(first, end)};
}

Value split_axis(Value x, int axis, const Shape& extents) {
  return reshape(x, join(join(extents_of(x, 0, axis), extents), extents_of(x, axis + 1)));
}

IndexMap axes_from(int first, int count) {
  IndexMap map;
  for (int i = 0; i < count; ++i) map.push_back(ir::axis(first + i));
  return map;
}

Dim divide_evenly(ir::Builder& builder, const Dim& total, const Dim& parts, std::string_view what) {
  if (parts == 0) fail<ShapeError>("{} cannot be divided into 0 parts", what);
  if (const std::optional<Dim> quotient = exact_div(total, parts)) return *quotient;
  if (total.is_constant() && parts.is_constant()) {
    fail<ShapeError>("{} is {}, which is not a multiple of {}", what, total, parts);
  }
  const Dim quotient = floor_div(total, parts);
  builder.require_equal(quotient * parts, total, what);
  return quotient;
}

Dim from_end(const Dim& position, const Dim& extent) {
  if (position.min() >= 0) return position;
  if (position.max() < 0) return position + extent;
  return position + extent * clamp(-position, 0, 1);
}

Type position_type(const Dim& extent) {
  return extent.max() < std::numeric_limits<int32_t>::max() ? Type::Int32 : Type::Int64;
}

Value sum(Value x, const std::vector<int>& axes, bool keep_dims) {
  return reduce(Op::Add, x, axes, keep_dims);
}

Value mean(Value x, const std::vector<int>& axes, bool keep_dims) {
  Dim count = 1;
  for (const int axis : axes) count *= x.dim(axis);
  return sum(x, axes, keep_dims) / extent_like(x, count);
}

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  if (is_float(x.type()) || factor == std::trunc(factor)) return x * factor;
  return cast(cast(x, Type::Float64) * factor, x.type());
}

Value power(Value x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 4) return power(x * x, 2);
  if (!is_float(x.type())) return cast(power(cast(x, Type::Float64), exponent), x.type());
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5 || exponent == -1 || exponent == -2) return 1 / power(x, -exponent);
  return binary(Op::Pow, x, exponent);
}

Value dilate(Value x, int axis, int64_t step) {
  if (step == 1) return x;
  const Dim extent = x.dim(axis);
  Shape shape = x.shape();
  shape[axis] *= step;
  const Value spread = pad(unsqueeze(x, axis + 1), axis + 1, 0, step - 1, scalar_like(x, 0));
  return slice(reshape(spread, shape), axis, 0, max((extent - 1) * step + 1, 0));
}

void check_range(Value indices, const Dim& low, const Dim& high) {
  const auto known = known_array(indices);
  if (!known) {
    const Value wide = indices.type() == position_type(high) ? indices : cast(indices, Type::Int64);
    indices.builder->check((wide >= extent_like(wide, low)) & (wide <= extent_like(wide, high)),
                           Status::BadIndex);
    return;
  }
  if (known->size() == 0) return;
  const auto [least, greatest] = std::ranges::minmax(known->to_ints());
  for (const int64_t index : {least, greatest}) {
    if (index < low.min() || index > high.max()) {
      fail<ShapeError>("the index {} is outside the range from {} to {}", index, low, high);
    }
  }
  indices.builder->require_at_most(low, least, "an index");
  indices.builder->require_at_most(greatest, high, "an index");
}

Value reflect(Value positions, const Dim& extent) {
  const Value period = extent_like(positions, (extent - 1) * 2);
  const Value phase = abs(positions) % period;
  return minimum(phase, period - phase);
}

}  // namespace onnx2cpp::importer
