// A dense convolution as a Transform of its input, one smaller convolution for each point of a block, and
// a Transform of the sums. Each spatial axis is either transformed or left direct, as a cost model decides.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/ir/evaluator.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/toom_cook.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;

/// It keeps a layer's error under about 3e-6 of its largest result.
constexpr double kMostErrorGrowth = 14;
constexpr int64_t kMostProducts = 8;

double real(int64_t value) { return static_cast<double>(value); }

/// An axis of the data, other than its channels.
struct Side {
  int data_axis = 0;
  int output = -1, tap = -1;  ///< Axes of the iteration space, where it has them.
  int64_t taps = 1, dilation = 1;
  bool has_unit_stride = false;

  int64_t block = 1;  ///< Results at a time. 1 is direct.
  /// A long kernel is cut into pieces of `block` taps, since their blocks of data are then those of
  /// neighbouring results.
  int64_t pieces = 1;

  bool is_direct() const { return block == 1; }
  int64_t piece_taps() const { return pieces > 1 ? block : taps; }
  int64_t products() const { return is_direct() ? 1 : block + piece_taps() - 1; }
};

using Sides = std::vector<Side>;

/// The ways to compute along the side.
Sides choices_for(const Side& side) {
  Sides choices{side};
  for (int64_t block = 2; side.has_unit_stride && side.taps >= 3 && block <= kMostProducts - 2; ++block) {
    for (const int64_t pieces : {int64_t{1}, ceil_div(side.taps, block).value()}) {
      Side choice = side;
      choice.block = block;
      choice.pieces = pieces;
      if (choice.products() >= 4 && choice.products() <= kMostProducts) choices.push_back(choice);
    }
  }
  return choices;
}

class Convolution {
 public:
  Convolution(const Candidate& candidate, const Target& target, double weight_bytes_per_cycle)
      : builder_(candidate.builder),
        node_(candidate.node),
        maps_(node_.as<Contract>()->maps),
        space_(iteration_space(node_)),
        data_(candidate.operands[0]),
        weights_(candidate.operands[1]),
        target_(target),
        weight_bytes_per_cycle_(weight_bytes_per_cycle) {}

  std::optional<Value> run() {
    if (!match()) return std::nullopt;
    Sides best = sides_;
    double least = 0.92 * cost(best);  // The model is rough, and the direct form is smaller and more exact.
    Sides trial = sides_;
    const std::function<void(size_t, double)> search = [&](size_t i, double error) {
      if (i == trial.size()) {
        if (const double cycles = cost(trial); cycles < least)
          std::tie(least, best) = std::pair(cycles, trial);
        return;
      }
      for (const Side& choice : choices_for(sides_[i])) {
        trial[i] = choice;
        const double growth = error * (choice.is_direct() ? 1 : error_growth(choice.products()));
        const auto transformed = std::ranges::count(std::span(trial).first(i + 1), false, &Side::is_direct);
        if (growth <= kMostErrorGrowth && transformed <= 2) search(i + 1, growth);
      }
    };
    search(0, 1);
    if (std::ranges::all_of(best, &Side::is_direct)) return std::nullopt;
    sides_ = best;
    const Array weights = transform_weights();
    const auto is_finite = [](float each) { return std::isfinite(each); };
    if (!std::all_of(weights.data<float>(), weights.data<float>() + weights.size(), is_finite))
      return std::nullopt;
    return transform_sums(multiply(transform_data(), builder_.constant(weights)));
  }

 private:
  /// Whether it has one axis of input channels, one of output channels, and otherwise only sides.
  bool match() {
    if (node_.type != Type::Float32 || data_.type() != node_.type || weights_.type() != node_.type ||
        !is_known(*weights_.node) || uniform_value(*weights_.node) || holds_whole_numbers(*weights_.node))
      return false;
    std::vector<int> uses(space_.size());
    for (int i = 0; i < data_.rank(); ++i) {
      const Affine& coordinate = maps_[0][i];
      const int last = coordinate.rank() - 1;
      if (last >= node_.rank() && coordinate == axis(last) && space_[last] == data_.dim(i) && depth_ < 0) {
        ++uses[depth_ = last];
        depth_of_data_ = i;
        continue;
      }
      Side& side = sides_.emplace_back(Side{.data_axis = i});
      for (int k = 0; k <= last; ++k) {
        if (!coordinate.uses(k)) continue;
        if (!coordinate.stride(k).is_constant() || coordinate.stride(k).value() < 0 ||
            std::exchange(k < node_.rank() ? side.output : side.tap, k) >= 0 ||
            uses_axis(maps_[1], k) != (k >= node_.rank()))
          return false;
        ++uses[k];
      }
      if (side.tap < 0) continue;
      if (!space_[side.tap].is_constant()) return false;
      side.taps = space_[side.tap].value();
      side.dilation = coordinate.stride(side.tap).value();
      side.has_unit_stride = side.output >= 0 && coordinate.stride(side.output) == 1;
    }
    for (int k = 0; k < length(space_); ++k) {
      if (uses[k] == 0 && space_[k] != 1 && k < node_.rank() && columns_ < 0) ++uses[columns_ = k];
      if (uses[k] != (space_[k] == 1 ? 0 : 1)) return false;
    }
    return depth_ >= 0 && columns_ >= 0 && space_[depth_].is_constant() && space_[columns_].is_constant() &&
           std::ranges::all_of(maps_[1], &Affine::is_static);
  }

  Dim results(const Side& side) const { return side.output < 0 ? 1 : space_[side.output]; }
  /// With a dilation, each of the phases between two taps has blocks of its own.
  Dim blocks(const Side& side) const { return ceil_div(results(side), side.block * side.dilation); }

  double cost(const Sides& sides) const {
    double outputs = 1;  // Blocks, or single results.
    double inputs = 1;
    double products = 1;
    double taps = 1;
    double passes = 0;
    for (const Side& side : sides) {
      const bool direct = side.is_direct();
      outputs *= real((direct ? results(side) : blocks(side) * side.dilation).max());
      inputs *=
          real((direct ? data_.dim(side.data_axis) : (blocks(side) + side.pieces - 1) * side.dilation).max());
      products *= real(side.products());
      taps *= real(direct ? side.taps : side.pieces);
      passes += direct ? 0 : real(side.products()) / 6;
    }
    const auto vectors = [&](int k, int lanes) {
      return real(ceil_div(space_[k], lanes).value() * lanes) / target_.max_lanes;
    };
    const double depth = real(space_[depth_].value());
    // Each sum also costs a store, and a tile of few positions waits for its weights.
    const double sums = products * vectors(columns_, target_.min_lanes);
    const double arithmetic =
        (outputs + 1) * sums * (taps * depth * (target_.fused_multiply_add ? 0.5 : 1) + 2);
    const double weight_bytes = products * taps * depth * real(space_[columns_].value()) * 4;
    // Unless the weights stay in the cache while blocks pass, the blocks go to the next level and back.
    const double block_bytes = products * (inputs * depth + outputs * real(space_[columns_].value())) * 4;
    const double cache = real(target_.l2_bytes);
    const double spilled =
        passes > 0 && weight_bytes > cache / 2 ? std::max(block_bytes - cache / 2, 0.0) : 0;
    const double waiting = weight_bytes / weight_bytes_per_cycle_;
    const double transforms = products * (inputs * vectors(depth_, target_.max_lanes) * (3 + 1.3 * passes) +
                                          outputs * vectors(columns_, target_.max_lanes) * (2 + passes));
    return std::max(arithmetic, waiting) + 0.25 * std::min(arithmetic, waiting) +
           (passes > 0 ? transforms + spilled / 6 + 500 : 0);
  }

  /// Adds an axis to a shape, and gives its coordinate.
  static Affine append(Shape& shape, const Dim& extent) {
    shape.push_back(extent);
    return axis(length(shape) - 1);
  }

  /// Finishes a Transform whose other side has the axes of its blocks, with those of a block before the last.
  Shape with_dense_side(Transform& transform, IndexMap& map, const Shape& blocks) const {
    transform.blocks = blocks;
    Shape shape(blocks.begin(), blocks.end() - 1);
    for (int i = 0; i < length(shape); ++i) map.push_back(axis(i));
    int within = length(blocks);
    for (const Side& side : sides_) {
      if (side.is_direct()) continue;
      shape.emplace_back(side.products());
      map.push_back(axis(within++));
    }
    shape.push_back(blocks.back());
    map.push_back(axis(length(blocks) - 1));
    return shape;
  }

  /// The axes of blocks before the channels: one for each side, and one more for a transformed side's phase.
  int outer_rank() const {
    return length(sides_) + static_cast<int>(std::ranges::count(sides_, false, &Side::is_direct));
  }

  /// Adds the side's blocks and phases, and gives the coordinate along it.
  static Affine in_blocks(const Side& side, Shape& shape, const Dim& count, int within) {
    const Affine block = append(shape, count);
    return (block * side.block + axis(within)) * side.dilation + append(shape, side.dilation);
  }

  Value transform_data() {
    Transform transform{.source = IndexMap(data_.rank())};
    Shape blocks;
    for (const Side& side : sides_) {
      Affine& coordinate = transform.source[side.data_axis];
      if (side.is_direct()) {
        coordinate = append(blocks, data_.dim(side.data_axis));
        continue;
      }
      coordinate = in_blocks(side, blocks, this->blocks(side) + side.pieces - 1,
                             outer_rank() + 1 + length(transform.matrices)) +
                   maps_[0][side.data_axis].offset();
      transform.matrices.push_back(toom_cook(side.block, side.piece_taps()).inputs);
    }
    transform.source[depth_of_data_] = append(blocks, space_[depth_]);
    const Shape shape = with_dense_side(transform, transform.target, blocks);
    return builder_.add(transform, Type::Float32, shape, {data_});
  }

  /// Its axes are each side's taps or pieces, the input channels, the points and the output channels.
  Array transform_weights() const {
    Shape used = space_;
    for (int k = 0; k < length(used); ++k) used[k] = uses_axis(maps_[1], k) ? used[k] : 1;
    const Array all = known_values(*weights_.node);
    const Array source =
        copy_strided(all, row_major_address(weights_.shape()).through(maps_[1]), static_extents(used));
    Transform transform{.source = IndexMap(used.size())};
    Shape blocks;
    for (const Side& side : sides_) {
      Affine tap = append(blocks, side.is_direct() ? side.taps : side.pieces);
      if (!side.is_direct()) {
        tap = tap * side.block + axis(length(sides_) + 2 + length(transform.matrices));
        transform.matrices.push_back(toom_cook(side.block, side.piece_taps()).weights);
      }
      if (side.tap >= 0) transform.source[side.tap] = tap;
    }
    for (const int channels : {depth_, columns_})
      transform.source[channels] = append(blocks, space_[channels]);
    const Shape shape = with_dense_side(transform, transform.target, blocks);
    return evaluate(transform, Type::Float32, static_extents(shape), {source});
  }

  Value multiply(Value data, Value weights) {
    const int rank = data.rank();
    Shape shape;
    Shape window;
    IndexMap data_map;
    IndexMap weights_map;
    for (const Side& side : sides_) {
      const Affine position = append(shape, side.is_direct() ? results(side) : blocks(side));
      weights_map.push_back(axis(rank + length(window)));
      window.emplace_back(side.is_direct() ? side.taps : side.pieces);
      if (side.is_direct()) {
        const Affine& old = maps_[0][side.data_axis];
        data_map.push_back(position * (side.output < 0 ? 0 : old.stride(side.output)) +
                           weights_map.back() * side.dilation + old.offset());
      } else {
        data_map.insert(data_map.end(), {position + weights_map.back(), append(shape, side.dilation)});
      }
    }
    const Affine channel = axis(rank + length(window));
    window.push_back(space_[depth_]);
    weights_map.push_back(channel);
    while (length(shape) < rank - 1) {
      data_map.push_back(append(shape, data.dim(length(shape))));
      weights_map.push_back(data_map.back());
    }
    data_map.push_back(channel);
    weights_map.push_back(append(shape, space_[columns_]));
    return builder_.contract(data, weights, shape, window, data_map, weights_map);
  }

  Value transform_sums(Value sums) {
    Transform transform{.target = IndexMap(node_.rank())};
    Shape blocks;
    for (const Side& side : sides_) {
      const Affine coordinate = side.is_direct() ? append(blocks, results(side))
                                                 : in_blocks(side, blocks, this->blocks(side),
                                                             outer_rank() + 1 + length(transform.matrices));
      if (side.output >= 0) transform.target[side.output] = coordinate;
      if (!side.is_direct()) transform.matrices.push_back(toom_cook(side.block, side.piece_taps()).results);
    }
    transform.target[columns_] = append(blocks, space_[columns_]);
    with_dense_side(transform, transform.source, blocks);
    return builder_.add(transform, Type::Float32, node_.shape, {sums});
  }

  Builder& builder_;
  const Node& node_;
  const std::array<IndexMap, 2>& maps_;
  Shape space_;
  Value data_, weights_;
  const Target& target_;
  double weight_bytes_per_cycle_;
  Sides sides_;
  int depth_ = -1, depth_of_data_ = -1, columns_ = -1;
};

/// Weights come from the second-level cache, the last one or main memory, by how many the model has.
double weight_bytes_per_cycle(const Graph& graph, const Target& target) {
  int64_t bytes = 0;
  for (const auto& node : graph.nodes) {
    if (const auto* constant = node->as<Constant>()) bytes += std::ssize(constant->values.bytes());
  }
  if (bytes <= target.l2_bytes / 4) return 20;
  return bytes <= 8 * target.l2_bytes ? 7 : 3.5;
}

}  // namespace

Graph winograd(const Graph& graph, const Target& target) {
  const double bandwidth = weight_bytes_per_cycle(graph, target);
  return rewrite(graph, [&](const Candidate& candidate) {
    // A target with no vectors, or a microcontroller, is likely to have no room for larger weights.
    return candidate.node.is<Contract>() && target.max_lanes > 1 && !target.is_microcontroller()
               ? Convolution(candidate, target, bandwidth).run()
               : std::nullopt;
  });
}

}  // namespace onnx2cpp::passes
