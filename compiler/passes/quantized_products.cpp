// Products of quantized tensors, as sums of products of their 8-bit codes:
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x - zx)
// The second term is a bias, and the third is absent where w - zw fits 8 bits, as symmetric weights do.
#include <algorithm>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/quantized_values.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr int64_t kLargestTerm = 255 * 255;
constexpr int64_t kBytesPerDot = 4;

bool fits_int8(const Array& values) {
  return std::all_of(values.data<int32_t>(), values.data<int32_t>() + values.size(),
                     [](int32_t each) { return each == static_cast<int8_t>(each); });
}

class Product {
 public:
  Product(const Node& node, int weights_side, Builder& builder, const Target& target)
      : builder_(builder),
        target_(target),
        shape_(node.shape),
        space_(iteration_space(node)),
        data_map_(node.as<Contract>()->maps[1 - weights_side]),
        weights_map_(node.as<Contract>()->maps[weights_side]) {}

  bool codes_are_shared = false;

  /// Takes the weights, indexed by the axes of the iteration space. Returns whether they are usable.
  bool set_weights(const Quantized& weights) {
    const auto* constant = viewed(*weights.codes.node).as<Constant>();
    if (constant == nullptr || !is_known(*weights.zero_point.node)) return false;
    Value codes = builder_.constant(constant->values);
    if (const auto* view = weights.codes.node->as<View>())
      codes = builder_.view(codes, weights.codes.shape(), view->map);
    Shape used = space_;
    for (int i = 0; i < length(used); ++i) used[i] = uses_axis(weights_map_, i) ? used[i] : 1;
    if (!is_known(*codes.node) || !is_static(used) || !stays_within(weights_map_, codes.shape()) ||
        !always_at_most(element_count(used), element_count(codes.shape())) ||
        !std::ranges::all_of(weights_map_, &Affine::is_static) || !take_scale(weights.scale, weights_map_)) {
      return false;
    }
    const Value centered = builder_.view(cast(codes, Type::Int32) - weights.zero_point, used, weights_map_);
    if (is_known(*centered.node) && fits_int8(known_values(*centered.node))) {
      weights_ = cast(centered, Type::Int8);
      return true;
    }
    const Quantized shifted = with_code_type({codes, weights.zero_point}, Type::Int8);
    weights_ = builder_.view(shifted.codes, used, weights_map_);
    weights_zero_ = for_results(shifted.zero_point, weights_map_);
    return static_cast<bool>(weights_zero_);
  }

  /// Float data, with the weights widened inside the kernel.
  std::optional<Value> of_floats(Value data) {
    if (weights_zero_ || data.type() != Type::Float32) return std::nullopt;
    return scaled(sum_of_products(data, Type::Float32));
  }

  std::optional<Value> of_codes(Quantized data, Type type) {
    data = with_code_type(data, activation_type(target_));
    const Value zero = for_results(data.zero_point, data_map_);
    const Dim terms = element_count(window());
    if (!zero || !terms.is_constant() || terms.value() > std::numeric_limits<int32_t>::max() / kLargestTerm ||
        !take_scale(data.scale, data_map_)) {
      return std::nullopt;
    }
    if (prefers_halves(data)) return scaled(cast(sum_of_products(centered_halves(data), Type::Int32), type));
    const bool skips_padding = uniform_value(*zero.node) == Scalar{Type::Int32, 0};
    const bool makes_patches = target_.vector_dot_to_scalar && !weights_zero_ && has_short_rows();
    const bool lengthened = !weights_zero_ && !makes_patches && lengthen_short_window();
    if ((lengthened || makes_patches || !skips_padding) && !stays_within(data_map_, data.codes.shape())) {
      const Value fill{&builder_, &viewed(*data.zero_point.node)};
      if (element_count(fill.shape()) != 1) return std::nullopt;
      data.codes = padded(data.codes, cast(fill, data.codes.type()));
    }

    if (makes_patches) data.codes = patches(data.codes);

    // Without a dot product, float multiply-adds are the quickest way to widen, and small sums are exact in
    // them.
    const bool in_floats = is_depthwise() && target_.fused_multiply_add && !target_.dot_product &&
                           terms.value() * kLargestTerm < (1 << std::numeric_limits<float>::digits);
    const Type sum_type = in_floats ? Type::Float32 : Type::Int32;
    const Value weight_sums = sum_over_window(weights_, identity_map(weights_.shape()));

    Value sum = sum_of_products(data.codes, sum_type);

    sum = sum + cast(-zero * weight_sums, sum.type());
    if (weights_zero_)
      sum = sum -
            cast(weights_zero_ * (sum_over_window(data.codes, data_map_) - zero * terms.value()), sum.type());
    return scaled(cast(sum, type));
  }

 private:
  Shape window() const { return {space_.begin() + length(shape_), space_.end()}; }

  bool stays_within(const IndexMap& map, const Shape& shape) const {
    for (int i = 0; i < length(map); ++i) {
      if (!map[i].stays_within(shape[i], space_)) return false;
    }
    return true;
  }

  /// An operand's scale or zero point for each result. Null if it changes within a window.
  Value for_results(Value parameter, IndexMap map) const {
    if (const auto* view = parameter.node->as<View>()) {
      map = compose(view->map, map);
      parameter = parameter.operand(0);
    }
    const auto ignores_window = [&](const Affine& coordinate) { return coordinate.rank() <= length(shape_); };
    return std::ranges::all_of(map, ignores_window) && stays_within(map, parameter.shape())
               ? builder_.view(parameter, shape_, map)
               : Value();
  }

  bool take_scale(Value scale, const IndexMap& map) {
    if (!scale) return true;
    const Value factor = for_results(scale, map);
    if (factor) scale_ = scale_ ? scale_ * factor : factor;
    return static_cast<bool>(factor);
  }

  Value scaled(Value sum) const { return scale_ ? sum * scale_ : sum; }

  Value sum_of_products(Value data, Type type) {
    return builder_.contract(data, weights_, shape_, window(), data_map_, identity_map(weights_.shape()),
                             type);
  }

  Value sum_over_window(Value codes, const IndexMap& map) {
    Shape varying = shape_;
    for (int i = 0; i < length(varying); ++i) varying[i] = uses_axis(map, i) ? varying[i] : 1;
    return broadcast_to(builder_.reduce(Op::Add, cast(codes, Type::Int32), varying, window(), map), shape_);
  }

  /// The most input channels that one result sums over.
  int64_t depth() const {
    int64_t longest = 1;
    for (const Affine& coordinate : data_map_) {
      const int last = coordinate.rank() - 1;
      if (last >= length(shape_) && !slides(coordinate)) longest = std::max(longest, space_[last].max());
    }
    return longest;
  }

  /// Whether it moves with an output axis that the weights do not depend on, as along an image.
  bool slides(const Affine& coordinate) const {
    for (int i = 0; i < length(shape_); ++i) {
      if (coordinate.uses(i) && weights_.dim(i) == 1) return true;
    }
    return false;
  }

  bool is_depthwise() const {
    for (int i = 0; i < length(shape_); ++i) {
      if (weights_.dim(i) != 1 && !uses_axis(data_map_, i)) return false;
    }
    return depth() == 1;
  }

  /// With too few channels to fill a dot product, its bytes come from a row of the window, which
  /// therefore gets zero weights up to a whole number of them, and must not be cut short by padding.
  bool lengthen_short_window() {
    if ((target_.max_lanes == 1 && !target_.dual_multiply) || depth() >= kBytesPerDot || is_depthwise() ||
        data_map_.empty())
      return false;
    const int taps = data_map_.back().rank() - 1;
    if (taps < length(shape_) || data_map_.back().stride(taps) != 1 || !slides(data_map_.back()) ||
        weights_.dim(taps) != space_[taps])
      return false;
    const Dim length = ceil_div(space_[taps], kBytesPerDot) * kBytesPerDot;
    weights_ = pad(weights_, taps, 0, length - space_[taps], scalar_like(weights_, 0));
    space_[taps] = length;
    return true;
  }

  /// Whether a first layer's few channels leave a vector of bytes mostly empty.
  bool has_short_rows() const {
    return depth() < kBytesPerDot && !is_depthwise() && element_count(window()).max() > depth() &&
           std::ranges::equal(window(), std::span(weights_.shape()).subspan(shape_.size()));
  }

  /// Copies the window of each pixel into one run, in which the first axis of the window is the last.
  Value patches(Value codes) {
    const int rank = length(shape_);
    Shape pixels = shape_;
    for (int i = 0; i < rank; ++i) pixels[i] = uses_axis(data_map_, i) ? pixels[i] : 1;
    const auto joined = [&](Value x) {
      Shape shape(x.shape().begin(), x.shape().begin() + rank);
      shape.push_back(element_count(window()));
      return reshape(move_axis(x, rank, -1), shape);
    };
    pixels.insert(pixels.end(), space_.begin() + rank, space_.end());
    const Value runs = joined(builder_.view(codes, pixels, data_map_));
    weights_ = joined(weights_);
    space_.resize(rank);
    space_.push_back(runs.dim(-1));
    data_map_ = identity_map(runs.shape());
    return runs;
  }

  /// A scalar core multiplies 16-bit numbers as quickly as bytes, or two at a time. With the zero point taken
  /// off, padding is zero and need not be stored.
  bool prefers_halves(const Quantized& data) const {
    if (!target_.is_microcontroller() || target_.max_lanes > 1 || weights_zero_) return false;
    return (target_.dual_multiply && !is_depthwise()) ||
           (uniform_value(*data.zero_point.node) != Scalar{Type::Int32, 0} &&
            !stays_within(data_map_, data.codes.shape()));
  }

  Value centered_halves(const Quantized& data) {
    Value codes = data.codes;
    // Codes that were just clamped into range need not be narrowed first.
    const auto is_bound = [&](Value x, Op op) {
      const std::optional<Scalar> bound =
          x.node->is_map(op) ? uniform_value(*x.operand(1).node) : std::nullopt;
      return bound && x.type() == Type::Int32 &&
             Scalar::from_int(codes.type(), bound->as_int()).as_int() == bound->as_int();
    };
    if (!codes_are_shared && codes.node->is_map(Op::Cast) && is_bound(codes.operand(0), Op::Min) &&
        is_bound(codes.operand(0).operand(0), Op::Max))
      codes = codes.operand(0);
    Value halves = cast(cast(codes, Type::Int32) - data.zero_point, Type::Int16);
    if (!target_.dual_multiply || is_depthwise()) return halves;
    const Value zero = scalar_like(halves, 0);
    if (depth() == 1) return lengthen_short_window() ? padded(halves, zero, halves.rank() - 1) : halves;
    for (int i = 0; i < halves.rank(); ++i) {
      const int channels = data_map_[i].rank() - 1;
      if (channels < length(shape_) || data_map_[i] != axis(channels) || space_[channels] != depth() ||
          halves.dim(i) != depth() || weights_.dim(channels) != depth())
        continue;
      const int64_t missing = modulo(-depth(), kBytesPerDot).value();
      weights_ = pad(weights_, channels, 0, missing, scalar_like(weights_, 0));
      space_[channels] += missing;
      return pad(halves, i, 0, missing, zero);
    }
    return halves;
  }

  /// Stores the padding, whose code is not zero, beside the data.
  Value padded(Value codes, Value fill, int first_axis = 0) {
    for (int i = codes.rank() - 1; i >= first_axis; --i) {
      const Dim before = max(-data_map_[i].lowest(space_), 0);
      codes = pad(codes, i, before, max(data_map_[i].highest(space_) + 1 - codes.dim(i), 0), fill);
      data_map_[i] = data_map_[i] + before;
    }
    return codes;
  }

  Builder& builder_;
  const Target& target_;
  Shape shape_, space_;
  IndexMap data_map_, weights_map_;
  Value weights_, weights_zero_, scale_;
};

/// 16-bit codes as two products, of their high and their low bytes.
std::optional<Value> of_wide_codes(const Product& product, const Quantized& data, Type type) {
  if (!data.scale) return std::nullopt;
  const int offset = is_unsigned(data.codes.type()) ? 0 : 1 << 15;
  const Value codes = cast(data.codes, Type::Int32) + offset;
  const Value zero_point = data.zero_point + offset;
  const std::optional<Value> high =
      Product(product).of_codes({cast(codes >> 8, Type::UInt8), zero_point >> 8, data.scale * 256}, type);
  const std::optional<Value> low =
      Product(product).of_codes({cast(codes, Type::UInt8), zero_point & 0xFF, data.scale}, type);
  return high && low ? std::optional(*high + *low) : std::nullopt;
}

}  // namespace

std::optional<Value> integer_product(const Candidate& candidate, const Target& target) {
  if (!candidate.node.is<Contract>()) return std::nullopt;
  for (const int side : {1, 0}) {
    const std::optional<Quantized> weights = as_quantized(candidate.operands[side]);
    Product product(candidate.node, side, candidate.builder, target);
    if (!weights || !product.set_weights(*weights)) continue;
    const Value data = candidate.operands[1 - side];
    if (const std::optional<Quantized> codes = as_quantized(data)) {
      product.codes_are_shared = candidate.is_shared(data) || candidate.is_shared(codes->codes);
      if (const std::optional<Value> result = Product(product).of_codes(*codes, candidate.node.type))
        return result;
    }
    // Vectors without a dot product are quicker over floats than over two bytes.
    if (const std::optional<Quantized> codes = as_quantized(data, 2);
        codes && (target.dot_product || target.max_lanes == 1)) {
      if (const std::optional<Value> result = of_wide_codes(product, *codes, candidate.node.type))
        return result;
    }
    return product.of_floats(data);
  }
  return std::nullopt;
}

}  // namespace onnx2cpp::passes
