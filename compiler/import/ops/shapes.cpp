// Operators that rearrange or repeat the elements of one tensor.
#include <algorithm>

#include "compiler/import/bounds.h"
#include "compiler/import/limits.h"
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// The shape that Reshape is given. Entries that data decides come out as plain extents, or as -1 for
/// one that follows from the others.
Shape requested_shape(const Call& call) {
  const Value x = call.input(0);
  if (call.opset < 5 && !call.has_input(1)) return to_shape(call.integers("shape"));
  Values entries = elements_of(call.input(1));
  Shape shape;
  std::vector<int> open;
  for (const Value& entry : entries) {
    if (!known_dim(entry)) open.push_back(length(shape));
    shape.push_back(known_dim(entry).value_or(-1));
  }
  if (open.empty()) return shape;

  Value product = dim_value(*call.builder, 1);
  for (int axis = 0; axis < length(entries); ++axis) {
    Value& entry = entries[axis];
    if (axis < x.rank() && !call.flag("allowzero"))
      entry = select(equal(entry, 0), extent_like(entry, x.dim(axis)), entry);
    product = product * select(equal(entry, -1), 1, entry);
  }
  const Value size = extent_like(product, element_count(x.shape()));
  if (std::ranges::count(shape, Dim(-1)) == 1) {
    call.builder->check(equal(entries[open[0]], -1) | equal(product, size), Status::BadShape);
    return shape;
  }
  for (const int axis : open) {
    const Value inferred = equal(entries[axis], -1);
    const Value extent = select(inferred, size / product, entries[axis]);
    // The input's size bounds each extent, but their product would be a useless capacity.
    std::optional<int64_t> bound = given_bound(call, 0, axis, length(shape));
    if (!bound) bound = upper_bound(entries[axis]);
    if (!bound) fail_as_unbounded(call, 0, {1});
    shape[axis] = to_extent(call, {1}, extent, bound);
  }
  return shape;
}

Value reshape_operator(const Call& call) {
  const Value x = call.input(0);
  Shape shape = requested_shape(call);
  kRank.check(length(shape));
  std::optional<int> inferred;
  for (int axis = 0; axis < length(shape); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = x.dim(axis);
    if (shape[axis] == -1 && !inferred) {
      inferred = axis;
      shape[axis] = 1;
    }
    call.builder->require_at_most(0, shape[axis], "an extent of the new shape");
  }
  if (inferred) {
    shape[*inferred] =
        divide_evenly(*call.builder, element_count(x.shape()), element_count(shape), "the input's size");
  }
  return reshape(x, shape);
}

Value flatten(const Call& call) {
  const Value x = call.input(0);
  const int axis =
      call.integer("axis") == x.rank() ? x.rank() : normalize_axis(call.integer("axis"), x.rank());
  return reshape(x, {element_count(extents_of(x, 0, axis)), element_count(extents_of(x, axis))});
}

Value squeeze_operator(const Call& call) {
  Value x = call.input(0);
  std::vector<int64_t> given = call.ints_from(1, "axes");
  for (int64_t& axis : given) axis = normalize_axis(axis, x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const Dim extent = x.dim(axis);
    if (given.empty() && !extent.is_constant() && extent.min() <= 1) {
      // The rank cannot vary, so the axis stays and the run fails where it would have gone.
      call.builder->check(~equal(dim_value(*call.builder, extent), 1), Status::BadShape);
      call.note("it has no axes, so the run fails if " + extent.str() + " is 1");
    }
    if (given.empty() ? extent == 1 : std::ranges::count(given, axis) > 0) x = squeeze(x, axis);
  }
  return x;
}

Value unsqueeze_operator(const Call& call) {
  Value x = call.input(0);
  const std::vector<int64_t> given = call.ints_from(1, "axes");
  kRank.check(x.rank() + length(given));
  std::vector<int> axes = normalize_axes(given, x.rank() + length(given));
  std::ranges::sort(axes);
  for (const int axis : axes) x = unsqueeze(x, axis);
  return x;
}

Value transpose_operator(const Call& call) {
  const Value x = call.input(0);
  std::vector<int> order = axes_or_all(call.integers("perm"), x.rank());
  if (call.integers("perm").empty()) std::ranges::reverse(order);
  require_count(order.size(), x.rank(), "perm");
  return transpose(x, order);
}

Value expand(const Call& call) {
  const Value x = call.input(0);
  const Values entries = elements_of(call.input(1));
  const int rank = std::max(x.rank(), length(entries));
  Shape shape;
  for (int from_back = length(entries); from_back > 0; --from_back) {
    const Value entry = entries[entries.size() - from_back];
    const Dim own = from_back <= x.rank() ? x.dim(-from_back) : 1;
    if (own.min() > 1 && !known_dim(entry)) {
      call.builder->check(equal(entry, 1) | equal(entry, extent_like(entry, own)), Status::BadShape);
      shape.push_back(own);
    } else {
      shape.push_back(to_extent(call, {1}, entry, given_bound(call, 0, rank - from_back, rank)));
    }
  }
  return broadcast_to(x, broadcast_shapes(*call.builder, x.shape(), shape));
}

Value tile(const Call& call) {
  const Value x = call.input(0);
  Shape repeats(x.rank(), 1);
  if (call.has_input(2)) {  // Opset 1 repeats one axis.
    repeats[normalize_axis(call.constant_scalar(2).as_int(), x.rank())] = call.dim(1);
  } else {
    const Values entries = elements_of(call.input(1));
    require_count(entries.size(), x.rank(), "repeats");
    for (int axis = 0; axis < x.rank(); ++axis) {
      std::optional<int64_t> bound = given_bound(call, 0, axis, x.rank());
      if (bound) *bound /= std::max<int64_t>(x.dim(axis).min(), 1);
      repeats[axis] = to_extent(call, {1}, entries[axis], bound);
    }
  }
  Shape copies;
  Shape result;
  IndexMap map;
  for (int axis = 0; axis < x.rank(); ++axis) {
    call.builder->require_at_most(0, repeats[axis], "a number of repeats");
    if (repeats[axis] != 1) copies.push_back(repeats[axis]);
    map.push_back(ir::axis(length(copies)));
    copies.push_back(x.dim(axis));
    result.push_back(repeats[axis] * x.dim(axis));
  }
  return reshape(call.builder->view(x, copies, map), result);
}

Value depth_to_space(const Call& call) {
  const Value x = call.input(0);
  require_rank(x, 4, "its input");
  const Dim block = call.count("blocksize");
  const Dim channels = divide_evenly(*call.builder, x.dim(1), block * block, "the number of channels");
  const Value moved = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? transpose(split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                          : transpose(split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(moved, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(const Call& call) {
  const Value x = call.input(0);
  require_rank(x, 4, "its input");
  const Dim block = call.count("blocksize");
  const Dim height = divide_evenly(*call.builder, x.dim(2), block, "the height");
  const Dim width = divide_evenly(*call.builder, x.dim(3), block, "the width");
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace

Operators shape_operators() {
  return {
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {.name = "Identity",
       .lower = [](const Call& call) { return call.typed_input(0); },
       .takes = Takes::Anything},
      {"Reshape", reshape_operator},
      {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze_operator},
      {"Tile", tile},
      {"Transpose", transpose_operator},
      {"Unsqueeze", unsqueeze_operator},
  };
}

}  // namespace onnx2cpp::importer
