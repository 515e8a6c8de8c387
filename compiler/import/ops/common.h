// What several families of operators share.
#pragma once

#include <limits>

#include "compiler/import/operators.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {

using ir::Affine;
using ir::IndexMap;
using ir::normalize_axis;
using ir::Value;
using ir::Values;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Checks. Each throws ShapeError, naming `what`.

void require_rank(Value x, int rank, std::string_view what);
void require_rank_at_least(Value x, int rank, std::string_view what);
void require_count(size_t count, size_t expected, std::string_view what);
/// The value of an extent that may not be left to run time.
int64_t fixed(const Dim& extent, std::string_view what);

// Axes and shapes

/// first, first + 1, ... up to but not including `end`.
std::vector<int> axis_range(int first, int end);
/// Throws ShapeError if an axis is out of range or repeated.
std::vector<int> normalize_axes(const std::vector<int64_t>& axes, int rank);
/// The same, but no axes means all of them.
std::vector<int> axes_or_all(const std::vector<int64_t>& axes, int rank);
/// The extents of axes [first, end), or of all from `first` on.
Shape extents_of(Value x, int first, int end);
inline Shape extents_of(Value x, int first) { return extents_of(x, first, x.rank()); }
/// Replaces one axis of `x` by several.
Value split_axis(Value x, int axis, const Shape& extents);
/// The coordinates of `count` consecutive axes.
IndexMap axes_from(int first, int count);
/// `total / parts`, which must be whole.
Dim divide_evenly(ir::Builder& builder, const Dim& total, const Dim& parts, std::string_view what);
/// `position`, counted from the end if it is negative.
Dim from_end(const Dim& position, const Dim& extent);

template <typename T>
std::vector<T> join(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Values

/// A scalar of the type of `x` that holds `extent`.
inline Value extent_like(Value x, const Dim& extent) { return dim_value(*x.builder, extent, x.type()); }
/// The vector 0, 1, 2, ... in `type`.
inline Value iota(ir::Builder& builder, const Dim& extent, Type type) {
  return cast(builder.index(extent), type);
}
/// Int32 if it can hold every position below `extent`, since vectors hold more of those.
Type position_type(const Dim& extent);
inline Value is_nan(Value x) { return ~equal(x, x); }
Value sum(Value x, const std::vector<int>& axes, bool keep_dims);
Value mean(Value x, const std::vector<int>& axes, bool keep_dims);
/// `x * factor`, or `x` itself if that is 1.
Value scaled(Value x, double factor);
/// `x` to a power that is known, with multiplications and square roots where those suffice.
Value power(Value x, double exponent);
/// Puts `step - 1` zeros between the elements along `axis`.
Value dilate(Value x, int axis, int64_t step);
/// Makes the run fail with Status::BadIndex unless each of `indices` is in [low, high].
void check_range(Value indices, const Dim& low, const Dim& high);
/// Reflects integer positions into [0, extent), about the first and last element.
Value reflect(Value positions, const Dim& extent);

}  // namespace onnx2cpp::importer
