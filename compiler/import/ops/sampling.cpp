// Operators that read an image at coordinates that come from data.
#include "compiler/import/ops/interpolation.h"
#include "compiler/import/ops/window.h"

namespace onnx2cpp::importer {
namespace {

/// One element along one axis of the data. All three broadcast to the result.
struct Sample {
  Value index;
  Value weight;  ///< Null for 1.
  Value inside;  ///< Where it is false, the element counts as 0. Null for always true.
};

using Samples = std::vector<Sample>;

/// Blends elements along the last axes of `data`, whose other coordinates `leading` gives.
struct Blend {
  Value data;
  Shape shape;
  IndexMap leading;
  std::vector<Samples> axes;
  Op combine = Op::Add;

  Value result(const Values& indices = {}) const {
    if (indices.size() == axes.size()) {
      const IndexMap map = join(leading, IndexMap(axes.size()));
      return data.builder->gather(data, map, axis_range(length(leading), data.rank()), indices);
    }
    Value total;
    for (const Sample& sample : axes[indices.size()]) {
      Value term = result(join(indices, {broadcast_to(sample.index, shape)}));
      if (sample.weight) term = term * cast(sample.weight, term.type());
      if (sample.inside) term = select(sample.inside, term, 0);
      total = total ? binary(combine, total, term) : term;
    }
    return total;
  }
};

/// `padding` is as GridSample names it. A gather clamps, which is what "border" asks for.
Samples to_samples(const std::vector<Tap>& taps, const Dim& extent, std::string_view padding,
                   bool align_corners = false) {
  Samples samples;
  for (const auto& [position, weight] : taps) {
    position.builder->require_at_most(1, extent, "an extent of the sampled input");
    Value index = cast(position, position_type(extent * 4));
    if (padding == "reflection") {
      // Without aligned corners the mirrors lie between elements, so reflect on a grid twice as fine.
      index = align_corners ? reflect(index, extent) : reflect(index * 2 + 1, extent * 2 + 1) / 2;
    }
    samples.push_back({index, weight, padding == "zeros" ? is_inside(position, extent) : Value()});
  }
  return samples;
}

Value grid_sample(const Call& call) {
  const Value input = call.input(0);
  const Value grid = call.input(1);
  require_rank_at_least(input, 3, "its input");
  require_rank(grid, input.rank(), "the grid");
  const int spatial_rank = input.rank() - 2;
  call.builder->require_equal(grid.dim(0), input.dim(0), "the batch size");
  call.builder->require_equal(grid.dim(-1), spatial_rank, "the grid's last extent");
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool align_corners = call.flag("align_corners");

  const Value x = mode == "nearest" || is_float(input.type()) ? input : cast(input, Type::Float64);
  Blend blend{x, join(extents_of(x, 0, 2), extents_of(grid, 1, grid.rank() - 1)), axes_from(0, 2)};
  for (int i = 0; i < spatial_rank; ++i) {
    // The grid lists coordinates from the last axis to the first, each in [-1, 1].
    const Value normalized = unsqueeze(pick(grid, grid.rank() - 1, spatial_rank - 1 - i), 1) + 1;
    const Value extent = extent_like(grid, x.dim(2 + i));
    const Value position = align_corners ? normalized / 2 * (extent - 1) : (normalized * extent - 1) / 2;
    const std::vector<Tap> taps = mode == "nearest" ? std::vector<Tap>{{ir::apply(Op::Round, {position})}}
                                                    : filter_taps(position, {mode.ends_with("cubic")});
    blend.axes.push_back(to_samples(taps, x.dim(2 + i), padding, align_corners));
  }
  return cast(blend.result(), input.type());
}

/// The samples of RoiAlign along spatial axis `i`, in the space [roi, c, bin y, bin x, sample y, sample x].
Samples roi_samples(const Call& call, int i, const Shape& space) {
  const Value rois = call.input(1) * call.real("spatial_scale");
  const bool half_pixel =
      call.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == "half_pixel";
  const auto corner = [&](int column) {
    return along_axis(pick(rois, 1, column) - (half_pixel ? 0.5 : 0), 0, length(space));
  };
  const auto steps = [&](int axis) {
    return along_axis(iota(*call.builder, space[axis], rois.type()), axis, length(space));
  };
  const Value start = corner(1 - i);
  const Value size = half_pixel ? corner(3 - i) - start : maximum(corner(3 - i) - start, 1);
  const Value bin = size / space[2 + i].value();
  const Value position = start + steps(2 + i) * bin + (steps(4 + i) + 0.5) * bin / space[4 + i].value();
  const Dim extent = call.input(0).dim(2 + i);
  const Value end = extent_like(rois, extent);
  Samples samples = to_samples(filter_taps(clip(position, 0, end - 1), {}), extent, "border");
  for (Sample& sample : samples) sample.inside = (position >= -1) & (position <= end);
  return samples;
}

Value roi_align(const Call& call) {
  require_rank(call.input(0), 4, "its input");
  require_rank(call.input(1), 2, "rois");
  call.builder->require_equal(call.input(1).dim(1), 4, "the last extent of rois");
  const int64_t ratio = call.integer("sampling_ratio");
  if (ratio < 1)
    fail("an adaptive sampling_ratio is not supported; export the model with a fixed one, such as 2");
  const Value x = call.input(0);
  const Shape space = {call.input(1).dim(0),       x.dim(1), call.count("output_height"),
                       call.count("output_width"), ratio,    ratio};
  const Value images = reshape(call.input(2), {space[0]});
  check_range(images, 0, x.dim(0) - 1);
  const Samples image = {{along_axis(images, 0, length(space))}};
  // ONNX's maximum runs over the weighted corners, and not over the interpolated samples.
  const Op combine = call.choice("mode", {"avg", "max"}) == "max" ? Op::Max : Op::Add;
  const Blend blend{move_axis(x, 1, 0),
                    space,
                    {ir::axis(1)},
                    {image, roi_samples(call, 0, space), roi_samples(call, 1, space)},
                    combine};
  return combine == Op::Max ? reduce(Op::Max, blend.result(), {4, 5}, false)
                            : mean(blend.result(), {4, 5}, false);
}

/// Samples the input at every displaced tap, which leaves a matrix product.
Value deform_conv(const Call& call) {
  ir::Builder& builder = *call.builder;
  const Value x = call.input(0);
  const Value w = call.input(1);
  require_rank_at_least(x, 3, "its input");
  const Window window = sliding_window(call, extents_of(x, 2), extents_of(w, 2));
  const int rank = length(window);
  const Shape outputs = output_extents(window);
  const Shape taps_by_outputs = join(kernel_extents(window), outputs);
  const Dim batch = x.dim(0);
  const Dim offset_groups = call.has("offset_group") ? call.count("offset_group") : 1;
  const Dim channels = divide_evenly(builder, x.dim(1), offset_groups, "the number of channels");

  const Shape per_group = {batch, offset_groups, 1};
  const Value offsets =
      reshape(call.input(2), join(join(per_group, kernel_extents(window)), join({rank}, outputs)));
  Blend blend{split_axis(x, 1, {offset_groups, channels}),
              join({batch, offset_groups, channels}, taps_by_outputs), axes_from(0, 3)};
  for (int i = 0; i < rank; ++i) {
    const auto steps = [&](int axis) {
      return along_axis(iota(builder, blend.shape[axis], x.type()), axis, length(blend.shape));
    };
    const Value regular = steps(3 + rank + i) * window[i].stride + steps(3 + i) * window[i].dilation -
                          extent_like(x, window[i].before);
    blend.axes.push_back(
        to_samples(filter_taps(regular + pick(offsets, 3 + rank, i), {}), window[i].input, "zeros"));
  }
  Value columns = blend.result();
  if (call.has_input(4)) columns = columns * reshape(call.input(4), join(per_group, taps_by_outputs));

  const Dim groups = call.has("group") ? call.count("group") : 1;
  const Dim depth = element_count(extents_of(w, 1));
  const Value filters =
      reshape(w, {groups, divide_evenly(builder, w.dim(0), groups, "the number of output channels"), depth});
  const Value y = reshape(matmul(filters, reshape(columns, {batch, groups, depth, element_count(outputs)})),
                          join({batch, w.dim(0)}, outputs));
  return call.has_input(3) ? y + along_axis(reshape(call.input(3), {w.dim(0)}), 1, y.rank()) : y;
}

}  // namespace

Operators sampling_operators() {
  return {
      {"DeformConv", deform_conv},
      {"GridSample", grid_sample},
      {"RoiAlign", roi_align, "sampling_ratio must be at least 1"},
  };
}

}  // namespace onnx2cpp::importer
