// Resize and Upsample, one axis at a time. Positions and weights are vectors made by the builder, so
// they fold into tables unless an extent is left to run time. They are computed in float32, in ONNX
// Runtime's order, since rounding decides which neighbour is nearest.
#include <algorithm>
#include <cmath>

#include "compiler/import/bounds.h"
#include "compiler/import/ops/fractions.h"
#include "compiler/import/ops/interpolation.h"

namespace onnx2cpp::importer {
namespace {

struct ResizeAxis {
  Dim input;
  Dim output;
  std::optional<float> scale;  ///< Unset where it is output / input, and that varies at run time.
  bool scale_given = false;    ///< Whether the output's extent was rounded from it.
  Value crop_start;            ///< These two are set only for tf_crop_and_resize.
  Value crop_end;
};

using ResizeAxes = std::vector<ResizeAxis>;

/// Upsample, and Resize in opset 10.
bool is_early(const Call& call) { return call.node->op_type == "Upsample" || call.opset < 11; }

std::string_view coordinate_mode(const Call& call) {
  if (is_early(call)) return "asymmetric";
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

bool has_elements(const Call& call, int position) {
  return call.has_input(position) && element_count(call.input(position).shape()) != 0;
}

Dim scaled_extent(const Dim& input, float scale) {
  if (!(scale > 0) || !std::isfinite(scale)) fail("a scale is {}, but must be positive", scale);
  if (scale == 1) return input;
  if (const std::optional<Dim> exact = floor_of_product(input, scale)) return *exact;
  const auto extent = static_cast<float>(fixed(input, "an extent that is scaled by a fraction"));
  return Scalar::from_double(Type::Int64, scale * extent).as_int();
}

std::vector<double> read_scales(const Call& call) {
  if (call.has("width_scale")) return {1, 1, call.real("height_scale"), call.real("width_scale")};
  if (call.has("scales")) return call.reals("scales");
  const int position = is_early(call) ? 1 : 2;
  if (!has_elements(call, position)) fail("it has neither scales nor sizes");
  return call.constant(position).to_doubles();
}

void apply_scales(const std::vector<double>& scales, const std::vector<int>& chosen, ResizeAxes& axes) {
  require_count(scales.size(), chosen.size(), "scales");
  for (int i = 0; i < length(chosen); ++i) {
    ResizeAxis& axis = axes[chosen[i]];
    axis.scale = static_cast<float>(scales[i]);
    axis.scale_given = true;
    axis.output = scaled_extent(axis.input, *axis.scale);
  }
}

std::optional<float> known_ratio(const Dim& output, const Dim& input) {
  if (output.is_constant() && input.is_constant())
    return static_cast<float>(output.value()) / static_cast<float>(input.value());
  const std::optional<Dim> whole = exact_div(output, input);
  if (!whole || !whole->is_constant()) return std::nullopt;
  return static_cast<float>(whole->value());
}

void apply_sizes(const Call& call, const std::vector<int>& chosen, ResizeAxes& axes) {
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" || call.flag("antialias")) call.dims(3);  // These need the scales themselves.
  const Values sizes = elements_of(call.input(3));
  require_count(sizes.size(), chosen.size(), "sizes");
  for (int i = 0; i < length(chosen); ++i) {
    ResizeAxis& axis = axes[chosen[i]];
    const Dim size = to_extent(call, {3}, sizes[i], given_bound(call, 0, chosen[i], length(axes)));
    if (size == axis.input) continue;
    call.builder->require_at_most(1, axis.input, "an extent that is resized");
    axis.output = size;
    axis.scale = known_ratio(axis.output, axis.input);
  }
  if (policy == "stretch") return;
  std::vector<float> scales;
  for (const int axis : chosen) {
    fixed(axes[axis].input, "an extent whose aspect ratio is kept");
    fixed(axes[axis].output, "a size whose aspect ratio is kept");
    scales.push_back(*axes[axis].scale);
  }
  const float scale = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  for (const int axis : chosen) {
    axes[axis].scale = scale;
    axes[axis].output = std::llround(scale * static_cast<float>(axes[axis].input.value()));
  }
}

ResizeAxes read_axes(const Call& call) {
  ResizeAxes axes;
  for (const Dim& extent : call.input(0).shape()) axes.push_back({extent, extent, 1.0F});
  const std::vector<int> chosen = axes_or_all(call.integers("axes"), length(axes));
  if (has_elements(call, 3)) {
    if (is_early(call)) fail("it has sizes, which need opset 11, so the model is invalid");
    apply_sizes(call, chosen, axes);
  } else {
    apply_scales(read_scales(call), chosen, axes);
  }
  if (coordinate_mode(call) != "tf_crop_and_resize") return axes;
  const Value roi = reshape(cast(call.input(1), Type::Float32), {2, length(chosen)});
  for (int i = 0; i < length(chosen); ++i) {
    axes[chosen[i]].crop_start = pick(pick(roi, 0, 0), 0, i);
    axes[chosen[i]].crop_end = pick(pick(roi, 0, 1), 0, i);
  }
  return axes;
}

bool is_unchanged(const ResizeAxis& axis) {
  const auto is = [](Value bound, double value) {
    if (!bound) return true;
    const auto known = known_array(bound);
    return known && known->at(0).as_double() == value;
  };
  return axis.scale == 1.0F && axis.output == axis.input && is(axis.crop_start, 0) && is(axis.crop_end, 1);
}

/// Whether the output's extent may be less than the input's times the scale.
bool may_be_rounded(const ResizeAxis& axis) {
  if (!axis.scale_given) return false;
  if (axis.input.is_constant())
    return *axis.scale * static_cast<float>(axis.input.value()) != static_cast<float>(axis.output.value());
  return floor_of_product(-axis.input, *axis.scale) != -axis.output;
}

/// Where in the input each element of the output lies.
Value source_coordinates(const Call& call, const ResizeAxis& axis) {
  const std::string_view mode = coordinate_mode(call);
  const Value x = iota(*call.builder, axis.output, Type::Float32);
  const Value input = extent_like(x, axis.input);
  const Value output = extent_like(x, axis.output);
  const Value scale = axis.scale ? scalar_like(x, *axis.scale) : output / input;
  if (mode == "asymmetric") return x / scale;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
  if (mode == "half_pixel") return (x + 0.5) / scale - 0.5;
  if (mode == "pytorch_half_pixel") return select(output > 1, (x + 0.5) / scale - 0.5, 0);
  if (mode == "half_pixel_symmetric")
    return input / 2 * (1 - output / (scale * input)) + (x + 0.5) / scale - 0.5;
  // ONNX aligns the corners with the output's length before it is rounded down.
  const Value length = axis.scale_given ? scale * input : output;
  if (may_be_rounded(axis)) {
    call.note(
        "corners are aligned with a length that is not whole, as ONNX defines; ONNX Runtime rounds it down");
  }
  if (mode == "align_corners") return select(length > 1, x * (input - 1) / (length - 1), 0);
  const Value start = axis.crop_start;
  const Value end = axis.crop_end;
  return select(length > 1, start * (input - 1) + x * (end - start) * (input - 1) / (length - 1),
                (start + end) * 0.5 * (input - 1));
}

Value to_indices(Value positions, const ResizeAxis& axis) {
  return cast(clip(positions, 0, extent_like(positions, axis.input - 1)), position_type(axis.input));
}

Value nearest_indices(const Call& call, const ResizeAxis& axis) {
  const Value x = source_coordinates(call, axis);
  std::string_view mode =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_early(call)) mode = *axis.scale < 1 ? "ceil" : "floor";
  if (mode == "floor") return to_indices(floor(x), axis);
  if (mode == "round_prefer_ceil") return to_indices(floor(x + 0.5), axis);
  return to_indices(ir::apply(Op::Ceil, {mode == "ceil" ? x : x - 0.5}), axis);
}

/// How often each element is repeated, if resizing the axis does no more than that.
std::optional<Dim> repeat_count(const Call& call, const ResizeAxis& axis, bool nearest) {
  if (axis.crop_start) return std::nullopt;
  if (axis.input == 1) return axis.output;
  std::optional<Dim> count = exact_div(axis.output, axis.input);
  if (!nearest || !count || !count->is_constant() || count->value() < 1) return std::nullopt;
  // With a whole scale, only align_corners makes a position depend on the extent, so the greatest
  // extent speaks for all.
  if (!axis.input.is_constant() && coordinate_mode(call) == "align_corners") return std::nullopt;
  const int64_t greatest = axis.input.max();
  const auto indices =
      known_array(nearest_indices(call, {greatest, *count * greatest, axis.scale, axis.scale_given}));
  if (!indices) return std::nullopt;
  for (int64_t i = 0; i < indices->size(); ++i) {
    if (indices->at(i).as_int() != i / count->value()) return std::nullopt;
  }
  return count;
}

Value repeat_elements(Value x, const Shape& counts) {
  Shape copies;
  Shape result;
  IndexMap map;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool broadcast = x.dim(axis) == 1;
    map.push_back(broadcast ? Affine() : ir::axis(length(copies)));
    if (!broadcast) copies.push_back(x.dim(axis));
    if (broadcast || counts[axis] != 1) copies.push_back(counts[axis]);
    result.push_back(x.dim(axis) * counts[axis]);
  }
  return reshape(x.builder->view(x, copies, map), result);
}

Value interpolate(const Call& call, Value x, int position, const ResizeAxis& axis, bool cubic) {
  Filter filter{cubic, call.real("cubic_coeff_a", Filter().cubic_coefficient)};
  if (call.flag("antialias")) {
    if (!axis.scale) fail("antialias needs a scale that is known; fix the dimensions with --dim or --shape");
    if (axis.output != 0) filter.scale = std::min(*axis.scale, 1.0F);
  }
  Value coordinates = source_coordinates(call, axis);
  const bool plain_linear = !cubic && filter.scale == 1;
  if (plain_linear) coordinates = clip(coordinates, 0, extent_like(coordinates, axis.input - 1));
  std::vector<Tap> taps = filter_taps(coordinates, filter);
  const bool exclude = call.flag("exclude_outside") && !plain_linear;
  Value total;
  for (Tap& tap : taps) {
    if (exclude) tap.weight = select(is_inside(tap.position, axis.input), tap.weight, 0);
    total = total ? total + tap.weight : tap.weight;
  }
  Value y;
  for (const Tap& tap : taps) {
    const Value weight = cast(exclude || filter.scale != 1 ? tap.weight / total : tap.weight, x.type());
    const Value term =
        take(x, to_indices(tap.position, axis), position) * along_axis(weight, position, x.rank());
    y = y ? y + term : term;
  }
  return y;
}

Value round_to(Value x, Type type) {
  if (x.type() == type) return x;
  const double low = identity_of(Op::Max, type).as_double();
  return cast(clip(ir::apply(Op::Round, {x}), low, identity_of(Op::Min, type).as_double()), type);
}

Value resize(const Call& call) {
  const Value input = call.input(0);
  const ResizeAxes axes = read_axes(call);
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const bool nearest = mode == "nearest";
  Value x = input;
  if (!nearest && !is_float(x.type())) x = cast(x, bytes_of(x.type()) < 4 ? Type::Float32 : Type::Float64);
  Shape repeats(axes.size(), 1);
  Value inside;
  for (int i = x.rank() - 1; i >= 0; --i) {
    const ResizeAxis& axis = axes[i];
    if (is_unchanged(axis)) continue;
    if (const std::optional<Dim> count = repeat_count(call, axis, nearest)) {
      repeats[i] = *count;
      continue;
    }
    x = nearest ? take(x, nearest_indices(call, axis), i) : interpolate(call, x, i, axis, mode == "cubic");
    if (!axis.crop_start) continue;
    const Value inside_axis = along_axis(is_inside(source_coordinates(call, axis), axis.input), i, x.rank());
    inside = inside ? inside & inside_axis : inside_axis;
  }
  if (inside) x = select(inside, x, call.real("extrapolation_value"));
  return repeat_elements(round_to(x, input.type()), repeats);
}

constexpr std::string_view kLimits =
    "an extent that is left to run time needs a scale that acts as a simple fraction, or sizes without "
    "antialias or an aspect ratio to keep";

}  // namespace

Operators resize_operators() { return {{"Resize", resize, kLimits}, {"Upsample", resize, kLimits}}; }

}  // namespace onnx2cpp::importer
