// Index arithmetic: how a position in one space names an element of a tensor.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/base/dim.h"

namespace onnx2cpp::ir {

/// offset + stride(0) * i0 + stride(1) * i1 + ..., where i0, i1, ... are the axes of some space.
/// Write one as `axis(2) * stride + axis(5) * dilation - pad`.
class Affine {
 public:
  Affine(Dim offset = 0) : offset_(std::move(offset)) {}  // NOLINT(google-explicit-constructor)
  Affine(int64_t offset) : offset_(offset) {}             // NOLINT(google-explicit-constructor)

  const Dim& offset() const { return offset_; }
  Dim stride(int axis) const { return axis < rank() ? strides_[axis] : Dim(0); }
  bool uses(int axis) const { return axis < rank() && strides_[axis] != 0; }
  /// One more than the last axis that it uses.
  int rank() const { return static_cast<int>(strides_.size()); }
  Affine with_stride(int axis, const Dim& stride) const;

  Dim at(std::span<const Dim> position) const;
  /// The same function of another space, whose positions give this space's through `map`.
  Affine through(std::span<const Affine> map) const;
  /// The least and greatest values over a space that is not empty.
  Dim lowest(const Shape& space) const;
  Dim highest(const Shape& space) const;
  /// Whether it is certain to stay within [0, limit).
  bool stays_within(const Dim& limit, const Shape& space) const;
  Affine substitute(const std::map<std::string, Dim>& values) const;
  bool is_static() const;
  void collect_symbols(std::map<std::string, Dim>& symbols) const;
  std::string str() const;

  bool operator==(const Affine&) const = default;
  friend Affine operator+(const Affine& a, const Affine& b);
  friend Affine operator*(const Affine& a, const Dim& factor);
  friend Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }

 private:
  Dim offset_;
  std::vector<Dim> strides_;  // Never ends in zero.
};

/// The coordinate along one axis.
inline Affine axis(int position) { return Affine().with_stride(position, 1); }

/// One coordinate for each axis of a tensor.
using IndexMap = std::vector<Affine>;

/// The identity on `shape`, in the canonical form that leaves out axes of extent 1.
IndexMap identity_map(const Shape& shape);
IndexMap compose(const IndexMap& outer, const IndexMap& inner);
/// Leaves out the axes of `space` that have extent 1.
IndexMap without_unit_axes(const IndexMap& map, const Shape& space);
bool uses_axis(const IndexMap& map, int axis);
/// The position of an element in a dense tensor whose axes lie in `order`, outermost first.
Affine dense_address(const Shape& shape, std::span<const int> order);
Affine row_major_address(const Shape& shape);
/// 0, 1, ... rank - 1.
std::vector<int> natural_order(int rank);
std::string to_string(const IndexMap& map);

}  // namespace onnx2cpp::ir
