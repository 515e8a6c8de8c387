#pragma once

#include <map>
#include <vector>

#include "codegen/ir/builder.h"
#include "compiler/ir/array.h"

namespace onnx2cpp::kernel {

/// Straight code that multiplies by a small Float64 matrix. Zeros cost nothing, and a pair of terms that
/// several rows have in the same ratio is added once.
class LinearMap {
 public:
  explicit LinearMap(const ir::Array& matrix);

  /// Takes a value for each column, and gives one for each row.
  Values operator()(Values values) const;

 private:
  using Row = std::map<int, double>;  ///< Over the columns, and then the shared pairs.

  bool share_a_pair();

  int columns_;
  std::vector<Row> pairs_, rows_;
};

}  // namespace onnx2cpp::kernel
