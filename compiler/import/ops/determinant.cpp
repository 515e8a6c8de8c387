// Det, by Gaussian elimination with partial pivoting.
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// Clears column `k` of [batch, n, n] below the diagonal. Rows up to `k` are not read again, so they
/// are left to hold anything.
ir::Trip eliminate(Value matrices, Value product, const Dim& k) {
  ir::Builder& builder = *matrices.builder;
  const Shape& shape = matrices.shape();
  const Value row = iota(builder, shape[1], Type::Int32);
  const Value diagonal = extent_like(row, k);
  const Value sizes = select(row >= diagonal, abs(pick(matrices, 2, k)), -1);
  const Value is_largest = equal(sizes, reduce(Op::Max, sizes, {1}, true)) | is_nan(sizes);
  const Value chosen = reduce(Op::Max, select(is_largest, row, 0), {1}, true);

  const Value pivot_row = builder.gather(matrices, {ir::axis(0), 0, ir::axis(1)}, {1},
                                         {broadcast_to(chosen, {shape[0], shape[2]})});
  const Value pivot = slice(pivot_row, 1, k, 1);
  const Value swapped = select(unsqueeze(equal(row, chosen), 2), slice(matrices, 1, k, 1), matrices);
  const Value factors = select(equal(pivot, 0), 0, pick(swapped, 2, k) / pivot);
  return {{swapped - unsqueeze(factors, 2) * unsqueeze(pivot_row, 1),
           product * select(equal(chosen, diagonal), pivot, -pivot)}};
}

Value det(const Call& call) {
  const Value x = call.input(0);
  require_rank_at_least(x, 2, "its input");
  const Dim size = call.builder->require_equal(x.dim(-2), x.dim(-1), "the matrices must be square");
  const Shape batch = extents_of(x, 0, x.rank() - 2);
  const Value ones = broadcast_to(scalar_like(x, 1), {element_count(batch), 1});
  if (size == 0) return reshape(ones, batch);
  const Values results = call.builder->loop(
      size, {reshape(x, {element_count(batch), size, size}), ones},
      [](const Dim& k, const Values& carried) { return eliminate(carried[0], carried[1], k); });
  return reshape(results[1], batch);
}

}  // namespace

Operators determinant_operators() { return {{"Det", det}}; }

}  // namespace onnx2cpp::importer
