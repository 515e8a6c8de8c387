#include "compiler/ir/affine.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "compiler/base/check.h"

namespace onnx2cpp::ir {

Affine Affine::with_stride(int axis, const Dim& stride) const {
  Affine result = *this;
  result.strides_.resize(std::max(rank(), axis + 1));
  result.strides_[axis] = stride;
  while (!result.strides_.empty() && result.strides_.back() == 0) result.strides_.pop_back();
  return result;
}

Dim Affine::at(std::span<const Dim> position) const {
  Dim sum = offset_;
  for (int i = 0; i < rank(); ++i) sum += strides_[i] * position[i];
  return sum;
}

Affine Affine::through(std::span<const Affine> map) const {
  ensure(rank() <= length(map), "an index map is too short");
  Affine sum = offset_;
  for (int i = 0; i < rank(); ++i) {
    if (uses(i)) sum = sum + map[i] * strides_[i];
  }
  return sum;
}

Dim Affine::lowest(const Shape& space) const {
  Dim sum = offset_;
  for (int i = 0; i < rank(); ++i) sum += min(strides_[i], 0) * (space[i] - 1);
  return sum;
}

Dim Affine::highest(const Shape& space) const { return -(*this * -1).lowest(space); }

bool Affine::stays_within(const Dim& limit, const Shape& space) const {
  return always_at_most(0, lowest(space)) && always_less(highest(space), limit);
}

Affine Affine::substitute(const std::map<std::string, Dim>& values) const {
  Affine result = offset_.substitute(values);
  for (int i = 0; i < rank(); ++i) result = result.with_stride(i, strides_[i].substitute(values));
  return result;
}

void Affine::collect_symbols(std::map<std::string, Dim>& symbols) const {
  offset_.collect_symbols(symbols);
  for (const Dim& stride : strides_) stride.collect_symbols(symbols);
}

bool Affine::is_static() const { return offset_.is_constant() && onnx2cpp::is_static(strides_); }

std::string Affine::str() const {
  std::string text;
  for (int i = 0; i < rank(); ++i) {
    if (!uses(i)) continue;
    if (!text.empty()) text += " + ";
    text += fmt::format("{}i{}", strides_[i] == 1 ? "" : to_string(Shape{strides_[i]}) + "*", i);
  }
  if (text.empty()) return offset_.str();
  return offset_ == 0 ? text : text + " + " + offset_.str();
}

Affine operator+(const Affine& a, const Affine& b) {
  Affine sum = a.offset_ + b.offset_;
  for (int i = 0; i < std::max(a.rank(), b.rank()); ++i) sum.strides_.push_back(a.stride(i) + b.stride(i));
  while (!sum.strides_.empty() && sum.strides_.back() == 0) sum.strides_.pop_back();
  return sum;
}

Affine operator*(const Affine& a, const Dim& factor) {
  if (factor == 0) return {};
  Affine product = a.offset_ * factor;
  for (const Dim& stride : a.strides_) product.strides_.push_back(stride * factor);
  return product;
}

IndexMap identity_map(const Shape& shape) {
  IndexMap map;
  for (int i = 0; i < length(shape); ++i) map.push_back(shape[i] == 1 ? Affine() : axis(i));
  return map;
}

IndexMap compose(const IndexMap& outer, const IndexMap& inner) {
  IndexMap map;
  for (const Affine& coordinate : outer) map.push_back(coordinate.through(inner));
  return map;
}

IndexMap without_unit_axes(const IndexMap& map, const Shape& space) {
  return compose(map, identity_map(space));
}

bool uses_axis(const IndexMap& map, int axis) {
  return std::ranges::any_of(map, [&](const Affine& coordinate) { return coordinate.uses(axis); });
}

Affine dense_address(const Shape& shape, std::span<const int> order) {
  Affine address;
  Dim stride = 1;
  for (int i = length(order) - 1; i >= 0; --i) {
    if (shape[order[i]] != 1) address = address.with_stride(order[i], stride);
    stride *= shape[order[i]];
  }
  return address;
}

std::vector<int> natural_order(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Affine row_major_address(const Shape& shape) { return dense_address(shape, natural_order(length(shape))); }

std::string to_string(const IndexMap& map) {
  std::string text;
  for (const Affine& coordinate : map) text += (text.empty() ? "" : ", ") + coordinate.str();
  return "[" + text + "]";
}

}  // namespace onnx2cpp::ir
