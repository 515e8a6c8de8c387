// A microcontroller runs one instruction at a time, and has about a dozen registers, so these costs count
// instructions, and a tile has only a few sums.
#include <limits>

#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {
namespace {

constexpr int64_t kMostTaps = 5;
constexpr int64_t kUnrolledInstructions = 160;
/// Clang starts many of a block's loads at once, and keeps those vectors on the stack.
constexpr int64_t kUnrolledInDeepVectorSums = 128;
constexpr int64_t kDeepSteps = 16;
constexpr double kLoopInstructions = 4;
constexpr int kEvenRegisters = 6;  // The only ones that Helium sums into.

double real(int64_t value) { return static_cast<double>(value); }

class Planner {
 public:
  explicit Planner(const StageFacts& facts)
      : facts_(facts),
        stage_(facts.stage),
        loads_(facts.loads(StageFacts::Part::Terms)),
        depth_(stage_.rank() - 1),
        uses_vectors_(facts.target.max_lanes > 1),
        uses_pairs_(facts.multiplies_bytes() && !uses_vectors_) {}

  Tiling run() {
    for (int columns = -1; columns < stage_.output_rank; ++columns) {
      // The first of equals wins, and near pixels are within reach of one pointer.
      for (int pixels = stage_.output_rank - 1; pixels >= -1; --pixels) {
        // Columns share the data, or in small code at least the loops. Pixels share the weights.
        const bool shares_loops =
            facts_.favors_size && pixels < 0 && !facts_.is_guarded(columns) && !facts_.multiplies_bytes();
        if ((facts_.varies(data(), columns) && !shares_loops) || facts_.varies(weights(), pixels) ||
            (columns >= 0 && columns == pixels))
          continue;
        for (int64_t width = 1; width <= std::min<int64_t>(extent(columns), 8); ++width) {
          for (int64_t height = 1; height <= std::min<int64_t>(extent(pixels), 8); ++height)
            consider(columns, width, pixels, height);
        }
      }
    }
    return best_;
  }

 private:
  int data() const { return loads_[facts_.buffer_of(loads_[0]).kind == ir::Buffer::Kind::Constant ? 1 : 0]; }
  int weights() const { return loads_[loads_[0] == data() ? 1 : 0]; }
  int64_t extent(int axis) const { return axis < 0 ? 1 : facts_.extent(axis); }

  /// The short window axis that moves the data as `pixels` does, or -1.
  int sliding_axis(int pixels) const {
    for (int axis = depth_;
         pixels >= 0 && !facts_.multiplies_bytes() && !facts_.favors_size && axis >= stage_.output_rank;
         --axis) {
      const std::optional<Dim> step = exact_div(facts_.stride(data(), pixels), facts_.stride(data(), axis));
      if (step && step->is_constant() && step->value() > 0 && step->value() < extent(axis) &&
          facts_.has_fixed_extent(axis) && extent(axis) <= kMostTaps)
        return axis;
    }
    return -1;
  }

  bool fits(int64_t width, int64_t height, int64_t taps) const {
    if (uses_vectors_) return width * height <= kEvenRegisters && width + 1 <= facts_.target.vector_registers;
    // Besides the sums: two pointers, a loop's counter and its end, the weights that the pixels share, and
    // one pixel's data.
    const int64_t operands = ((height > 1 ? width * taps : 1) + 1) * (uses_pairs_ ? 2 : 1);
    return width * height + operands + 4 <= facts_.target.scalar_registers;
  }

  /// For one step along the depth: a term, a word of them or a vector of words.
  double step_cost(int columns, int64_t width, int pixels, int64_t height, int taps) const {
    double data_loads = real(facts_.varies(data(), columns) ? width : height);
    if (taps >= 0) {
      const double stride =
          real(facts_.stride(data(), pixels).max()) / real(facts_.stride(data(), taps).max());
      data_loads = (real(height - 1) * stride + real(extent(taps))) / real(extent(taps));
    }
    return uses_pairs_ ? real(3 * width + 2 * width * height) +
                             (facts_.has_aligned_groups(data()) ? 1 : 2) * data_loads
                       : real(width + width * height) + data_loads;
  }

  void consider(int columns, int64_t width, int pixels, int64_t height) {
    const int taps = height > 1 ? sliding_axis(pixels) : -1;
    if (width * height > 1 && !fits(width, height, extent(taps))) return;
    const int64_t lanes = facts_.target.max_lanes;
    const int inner = taps >= 0 ? taps : depth_;
    const int64_t steps = ceil_div(extent(inner), lanes).value();
    int64_t unroll = taps >= 0 ? steps : 1;
    if (taps < 0 && !facts_.favors_size && !facts_.is_guarded(inner)) {
      unroll = std::clamp<int64_t>(
          (uses_vectors_ && steps > kDeepSteps ? kUnrolledInDeepVectorSums : kUnrolledInstructions) /
              static_cast<int64_t>(step_cost(columns, width, pixels, height, taps)),
          1, steps);

      unroll = ceil_div(steps, ceil_div(steps, unroll)).value();
    }
    double all_steps = real(steps);
    for (int axis = stage_.output_rank; axis < stage_.rank(); ++axis)
      all_steps *= axis == inner ? 1 : real(extent(axis));

    double cost = 0;
    int copies = 0;
    for (const auto& [across, w] :
         {std::pair(extent(columns) / width, width), {1, extent(columns) % width}}) {
      for (const auto& [down, h] :
           {std::pair(extent(pixels) / height, height), {1, extent(pixels) % height}}) {
        if (w * h == 0) continue;
        ++copies;
        cost += real(across * down) *
                (all_steps * (step_cost(columns, w, pixels, h, taps) + kLoopInstructions / real(unroll)) +
                 real(4 * w * h + 2 * w) + 3 * kLoopInstructions);
      }
    }
    cost /= real(extent(columns) * extent(pixels));
    if (facts_.favors_size) cost *= real(copies + (height > 1 && facts_.is_guarded(pixels) ? 2 : 0));
    if (cost >= least_) return;
    least_ = cost;
    best_ = tiled(columns, width, pixels, height);
    std::erase(best_.window_order, inner);
    best_.window_order.push_back(inner);
    best_.tile[inner] = unroll * lanes;
    best_.slides = taps >= 0;
    // A small window is unrolled whole, in the rows that touch no padding.
    const int outer = best_.window_order[0];
    const bool is_short = best_.slides || (uses_vectors_ && unroll == steps && steps <= kMostTaps / 2 + 1 &&
                                           !facts_.favors_size);
    if (is_short && best_.window_order.size() == 2 && facts_.has_fixed_extent(outer) &&
        extent(outer) <= kMostTaps / 2 + 1) {
      best_.tile[outer] = extent(outer);
      best_.splits_rows = true;
    }
  }

  Tiling tiled(int columns, int64_t width, int pixels, int64_t height) const {
    Tiling tiling(stage_);
    if (columns >= 0) tiling.set_tile(columns, width);
    if (pixels >= 0) tiling.set_tile(pixels, height);
    tiling.column_axis = columns;
    tiling.peels_borders = !facts_.favors_size;
    if (uses_vectors_) {
      tiling.sum_axis = depth_;
      tiling.lanes = tiling.min_lanes = tiling.sum_lanes = facts_.target.max_lanes;
      tiling.sums_to_scalars = true;
      // Along pixels only two pointers move, and along columns three, which leaves too few registers.
      const int last = stage_.output_rank - 1;
      if (columns == last && last > 0 && extent(last - 1) >= 4 * tiling.tile[last - 1])
        std::swap(tiling.loops[last], tiling.loops[last - 1]);
    }
    if (width > 1 && extent(depth_) % facts_.target.max_lanes == 0 && facts_.has_fixed_extent(depth_) &&
        facts_.varies(weights(), depth_) && facts_.can_repack(weights()) &&
        facts_.varies(weights(), columns) && facts_.has_fixed_extent(columns) &&
        !facts_.is_guarded(columns)) {
      tiling.panels = {weights()};
    }
    return tiling;
  }

  const StageFacts& facts_;
  const ir::Stage& stage_;
  std::vector<int> loads_;
  int depth_;
  bool uses_vectors_, uses_pairs_;
  Tiling best_{stage_};
  double least_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::optional<Tiling> plan_scalar_sums(const StageFacts& facts) {
  const ir::Stage& stage = facts.stage;
  if (!facts.target.is_microcontroller() || !facts.is_contraction() ||
      is_float(stage.formula[stage.reduction()].type) || stage.rank() == stage.output_rank ||
      !facts.has_simple_guards() || facts.loads(StageFacts::Part::Terms).size() != 2)
    return std::nullopt;
  const bool fills_vectors = facts.target.vector_dot_to_scalar && facts.multiplies_bytes() &&
                             facts.can_vectorize(StageFacts::Part::Terms, stage.rank() - 1) &&
                             facts.extent(stage.rank() - 1) > 1;
  return facts.target.max_lanes == 1 || fills_vectors ? std::optional(Planner(facts).run()) : std::nullopt;
}

}  // namespace onnx2cpp::kernel
