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

/// Where regions lie along one spatial axis of RoiAlign's input. Each is a vector with one entry a region.
struct RegionAxis {
  Value start;
  Value bin;  ///< The length of one bin.
};

RegionAxis region_axis(const Call& call, Value rois, int i) {
  const bool half_pixel =
      call.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == "half_pixel";
  const auto corner = [&](int column) {
    return pick(rois, 1, column) * call.real("spatial_scale") - (half_pixel ? 0.5 : 0);
  };
  const Value start = corner(1 - i);
  const Value size = half_pixel ? corner(3 - i) - start : maximum(corner(3 - i) - start, 1);
  return {start, size / call.count(i == 0 ? "output_height" : "output_width")};
}

/// Which of the samples in each bin to take along one axis, as a vector, and how many a bin has.
struct BinSamples {
  Value numbers;
  Value count;
};

/// Combines the chosen samples of each bin, from the space [roi, c, bin y, bin x, sample y, sample x].
Value sample_bins(const Call& call, Value rois, Value images, const std::array<BinSamples, 2>& chosen,
                  Op combine) {
  const Value x = call.input(0);
  const Shape space = {rois.dim(0),
                       x.dim(1),
                       call.count("output_height"),
                       call.count("output_width"),
                       chosen[0].numbers.dim(0),
                       chosen[1].numbers.dim(0)};
  const auto along = [&](Value vector, int axis) { return along_axis(vector, axis, length(space)); };
  // ONNX's maximum runs over the weighted corners, and not over the interpolated samples.
  Blend blend{move_axis(x, 1, 0), space, {ir::axis(1)}, {{{along(images, 0)}}}, combine};
  for (const int i : {0, 1}) {
    const RegionAxis region = region_axis(call, rois, i);
    const Value bin = along(region.bin, 0);
    const Value position = along(region.start, 0) +
                           along(iota(*call.builder, space[2 + i], bin.type()), 2 + i) * bin +
                           (along(chosen[i].numbers, 4 + i) + 0.5) * bin / chosen[i].count;
    const Value end = extent_like(rois, x.dim(2 + i));
    Samples samples = to_samples(filter_taps(clip(position, 0, end - 1), {}), x.dim(2 + i), "border");
    for (Sample& sample : samples) sample.inside = (position >= -1) & (position <= end);
    blend.axes.push_back(samples);
  }
  return reduce(combine, blend.result(), {4, 5}, false);
}

/// One region whose size decides how many samples its bins have. They are taken one at a time, so that
/// their number needs no room.
Value sample_adaptively(const Call& call, Value roi, Value image, Op combine) {
  constexpr int64_t kMostSamples = int64_t{1} << 24;  // Float32 counts exactly up to here.
  ir::Builder& builder = *call.builder;
  const auto count_along = [&](int i) {
    return maximum(ir::apply(Op::Ceil, {region_axis(call, roi, i).bin}), 0);
  };
  const Value rows = count_along(0);
  const Value columns = count_along(1);
  const Dim count = builder.bind(cast(rows * columns, Type::Int64), 0, kMostSamples);
  const Shape shape = {1, call.input(0).dim(1), call.count("output_height"), call.count("output_width")};
  const Value none = full(builder, identity_of(combine, call.input(0).type()), shape);
  const Value total = builder.loop(count, {none}, [&](const Dim& number, const Values& so_far) {
    const Value column = extent_like(columns, number) % columns;
    const Value row = (extent_like(columns, number) - column) / columns;
    const Value sample = sample_bins(call, roi, image, {{{row, rows}, {column, columns}}}, combine);
    return ir::Trip{{binary(combine, so_far[0], sample)}, {}};
  })[0];
  const Value taken = extent_like(total, count);
  return pick(select(taken > 0, combine == Op::Max ? total : total / taken, 0), 0, 0);
}

Value roi_align(const Call& call) {
  const Value rois = call.input(1);
  require_rank(call.input(0), 4, "its input");
  require_rank(rois, 2, "rois");
  call.builder->require_equal(rois.dim(1), 4, "the last extent of rois");
  const Value images = reshape(call.input(2), {rois.dim(0)});
  check_range(images, 0, call.input(0).dim(0) - 1);
  const Op combine = call.choice("mode", {"avg", "max"}) == "max" ? Op::Max : Op::Add;
  const int64_t ratio = call.integer("sampling_ratio");
  if (ratio < 1) {
    return call.builder->loop(rois.dim(0), {}, [&](const Dim& roi, const Values&) {
      return ir::Trip{{},
                      {sample_adaptively(call, slice(rois, 0, roi, 1), slice(images, 0, roi, 1), combine)}};
    })[0];
  }
  const BinSamples all{iota(*call.builder, ratio, rois.type()), extent_like(rois, ratio)};
  const Value total = sample_bins(call, rois, images, {all, all}, combine);
  return combine == Op::Max ? total : total / extent_like(total, Dim(ratio) * ratio);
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
      {"RoiAlign", roi_align},
  };
}

}  // namespace onnx2cpp::importer
