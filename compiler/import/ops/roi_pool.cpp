// MaxRoiPool. The bins' sizes come from data, so each takes a masked maximum along a whole axis.
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// Rounds halves away from zero.
Value nearest(Value x) {
  const Value whole = floor(abs(x));
  const Value magnitude = select(abs(x) - whole < 0.5, whole, whole + 1);
  return select(x < 0, -magnitude, magnitude);
}

/// Whether each bin covers each position of an axis, as [bin, position]. Both corners are scalars.
Value coverage(Value first, Value last, int64_t bins, const Dim& extent) {
  ir::Builder& builder = *first.builder;
  const Value bin_size = maximum(last - first + 1, 1) / bins;
  const Value bin = unsqueeze(iota(builder, bins, first.type()), 1);
  const Value offset = iota(builder, extent, first.type()) - first;
  return (offset >= floor(bin * bin_size)) & (offset < ir::apply(Op::Ceil, {(bin + 1) * bin_size}));
}

/// Pools `image`, [channel, y, x], over the region with `corners` x1, y1, x2, y2.
Value pool_region(Value image, Value corners, const std::vector<int64_t>& bins) {
  const Value rows = coverage(pick(corners, 0, 1), pick(corners, 0, 3), bins[0], image.dim(1));
  const Value columns = coverage(pick(corners, 0, 0), pick(corners, 0, 2), bins[1], image.dim(2));
  const Value bands = reduce(Op::Max, select(unsqueeze(rows, 2), unsqueeze(image, 1), -kInfinity), {2}, true);
  const Value greatest = reduce(Op::Max, select(columns, bands, -kInfinity), {3}, false);
  return select(reduce(Op::Or, rows, {1}, true) & reduce(Op::Or, columns, {1}, false), greatest, 0);
}

Value max_roi_pool(const Call& call) {
  const Value x = call.input(0);
  const Value rois = call.input(1);
  require_rank(x, 4, "its input");
  require_rank(rois, 2, "rois");
  call.builder->require_equal(rois.dim(1), 5, "the last extent of rois");
  const std::vector<int64_t> bins = call.integers("pooled_shape");
  require_count(bins.size(), 2, "pooled_shape");
  call.builder->require_at_most(1, std::min(bins[0], bins[1]), "an extent of pooled_shape");
  const Value images = cast(pick(rois, 1, 0), Type::Int32);
  check_range(images, 0, x.dim(0) - 1);
  const Value corners = nearest(slice(rois, 1, 1, 4) * call.real("spatial_scale"));
  return call.builder->loop(rois.dim(0), {}, [&](const Dim& roi, const Values&) {
    return ir::Trip{{}, {pool_region(take(x, pick(images, 0, roi), 0), pick(corners, 0, roi), bins)}};
  })[0];
}

}  // namespace

Operators roi_pool_operators() { return {{"MaxRoiPool", max_roi_pool}}; }

}  // namespace onnx2cpp::importer
