// A register tile holds the results for several vectors along one axis, times several positions along
// another, the pixel axis. An operand that varies along only one of them is loaded once for the other.
#include <cmath>
#include <limits>

#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {
namespace {

using Part = StageFacts::Part;

constexpr double kLatency = 4;  // Of adding to an accumulator.
constexpr int kBusyAccumulators = 8;
constexpr int64_t kMostPixels = 14;
constexpr int64_t kMostUnrolledTaps = 7;

double real(int64_t value) { return static_cast<double>(value); }

/// The sum of `cost` over the tiles that cover `extent`.
template <typename Cost>
double over_tiles(int64_t extent, int64_t tile, const Cost& cost) {
  const int64_t whole = extent / tile;
  return (whole > 0 ? real(whole) * cost(tile) : 0) + (extent % tile > 0 ? cost(extent % tile) : 0);
}

class Planner {
 public:
  explicit Planner(const StageFacts& facts)
      : facts_(facts),
        stage_(facts.stage),
        target_(facts.target),
        operands_(facts.loads(Part::Terms)),
        best_(stage_) {
    for (int axis = stage_.output_rank; axis < stage_.rank(); ++axis) window_size_ *= facts.extent(axis);
  }

  Tiling run() {
    if (!facts_.has_simple_guards()) return best_;
    for (int axis = stage_.output_rank - 1; axis >= -1; --axis) {
      for (int pixel_axis = stage_.output_rank - 1; pixel_axis >= -1; --pixel_axis) {
        if (pixel_axis == axis && axis >= 0) continue;
        try_vectors_of_results(axis, pixel_axis);
        if (stage_.rank() > stage_.output_rank) try_vectors_of_terms(axis, pixel_axis);
      }
    }
    return best_;
  }

 private:
  int64_t extent(int axis) const { return axis < 0 ? 1 : facts_.extent(axis); }

  /// How many times the tiles along two axes are repeated along the others.
  double repeats(int axis, int pixel_axis) const {
    double product = 1;
    for (int i = 0; i < stage_.output_rank; ++i)
      product *= i == axis || i == pixel_axis ? 1 : real(extent(i));
    return product;
  }

  /// The window axis along which an operand moves as it does along `pixel_axis`, if its taps overlap.
  int sliding_axis(int axis, int pixel_axis) const {
    for (const int load : operands_) {
      if (!facts_.varies(load, axis) || !facts_.varies(load, pixel_axis)) continue;
      for (int taps = stage_.rank() - 1; taps >= stage_.output_rank; --taps) {
        const int64_t tap_stride = facts_.stride(load, taps).max();
        const int64_t pixel_stride = facts_.stride(load, pixel_axis).max();
        if (facts_.has_fixed_extent(taps) && extent(taps) <= kMostUnrolledTaps && tap_stride > 0 &&
            pixel_stride > 0 && (tap_stride % pixel_stride == 0 || pixel_stride % tap_stride == 0) &&
            tap_stride <= pixel_stride * kMostPixels / 2 && pixel_stride <= tap_stride * extent(taps)) {
          return taps;
        }
      }
    }
    return -1;
  }

  bool emulates_dot() const { return facts_.multiplies_bytes() && !target_.dot_product; }

  double combining_cost() const {
    if (emulates_dot()) return 2;
    return target_.fused_multiply_add || !facts_.is_contraction() ? 0.5 : 1;
  }

  /// The cycles for one term of each of `columns` by `pixels` accumulators. `vector_axis` is where lanes run.
  double step_cost(int axis, int pixel_axis, int vector_axis, int64_t columns, int64_t pixels,
                   int64_t count) const {
    const int taps = vector_axis == axis ? sliding_axis(axis, pixel_axis) : -1;
    double loads = 0;
    for (const int load : operands_) {
      double pixel_loads = facts_.varies(load, pixel_axis) ? real(pixels) : 1;
      if (taps >= 0 && pixel_loads > 1) {
        const double ratio = real(facts_.stride(load, pixel_axis).max()) /
                             real(std::max<int64_t>(facts_.stride(load, taps).max(), 1));
        pixel_loads = std::min(pixel_loads, (pixel_loads * std::max(ratio, 1.0) +
                                             real(extent(taps) - 1) / std::min(ratio, 1.0)) /
                                                real(extent(taps)));
      }
      const double each =
          vector_axis == axis && facts_.can_repack(load) ? 0.5 : facts_.load_cost(load, vector_axis, count);
      loads += each * pixel_loads * (facts_.varies(load, axis) ? real(columns) : 1);
    }
    const double per_term = combining_cost() + facts_.compute_cost(Part::Terms);
    const double arithmetic = real(columns * pixels) * per_term;
    // Units are never quite independent, which also makes the tile with the fewest loads win a tie.
    return std::max(arithmetic, loads) + 0.2 * std::min(arithmetic, loads) + 0.2;
  }

  /// The registers that a tile needs besides its accumulators.
  int64_t operand_registers(int axis, int pixel_axis, int64_t columns, int64_t pixels) const {
    const bool holds_columns = pixels > 1 && std::ranges::any_of(operands_, [&](int load) {
                                 return facts_.varies(load, axis) && !facts_.varies(load, pixel_axis);
                               });
    const int taps = sliding_axis(axis, pixel_axis);
    const int64_t temporaries =
        (target_.fused_multiply_add ? 1 : 2) + (facts_.compute_cost(Part::Terms) > 0 ? 4 : 0);
    // Emulating a dot product splits each operand in two.
    return (temporaries + (holds_columns ? columns * extent(taps) : 0)) * (emulates_dot() ? 2 : 1) +
           (emulates_dot() ? 2 : 0);
  }

  /// The window axis to run innermost: the longest on which no guard depends, as channels are.
  int depth_axis() const {
    int depth = stage_.rank() > stage_.output_rank ? stage_.rank() - 1 : -1;
    for (int i = stage_.rank() - 2; i >= stage_.output_rank; --i) {
      if (facts_.is_guarded(depth) && !facts_.is_guarded(i) && extent(i) <= 4) depth = i;
    }
    return depth;
  }

  bool multiplies_by_lane(int axis, int depth) const {
    return target_.multiply_by_lane && facts_.is_contraction() && !emulates_dot() && axis >= 0 &&
           depth >= 0 && extent(depth) >= 4 && !facts_.is_guarded(depth) &&
           facts_.can_vectorize(Part::Terms, depth) && std::ranges::any_of(operands_, [&](int load) {
             return !facts_.varies(load, axis) && facts_.is_contiguous(load, depth) &&
                    !is_narrow(stage_.formula[load].type);
           });
  }

  /// Independent sums for each result, where the tile alone would wait for its own additions.
  int64_t chains_for(int64_t accumulators, int depth, int64_t step) const {
    if (depth < 0 || facts_.is_guarded(depth)) return 1;
    return std::clamp<int64_t>(std::min(kBusyAccumulators / accumulators, extent(depth) / step / 2), 1, 4);
  }

  void try_vectors_of_results(int axis, int pixel_axis) {
    const bool vectors =
        axis >= 0 && facts_.can_vectorize(Part::Terms, axis) && facts_.can_vectorize(Part::Epilogue, axis);
    const int64_t lanes = vectors ? target_.max_lanes : 1;
    const int vector_axis = vectors ? axis : -1;
    const int taps = sliding_axis(axis, pixel_axis);
    const int depth = taps >= 0 ? taps : depth_axis();
    const bool by_lane = vectors && taps < 0 && multiplies_by_lane(axis, depth);
    const int64_t count = std::min(extent(axis), lanes);
    const double epilogue = facts_.epilogue_cost(vector_axis, count);
    const int64_t most_columns = std::min<int64_t>(ceil_div(extent(axis), lanes).value(), kBusyAccumulators);

    for (int64_t columns = 1; columns <= most_columns; ++columns) {
      for (int64_t pixels = 1; pixels <= std::min(extent(pixel_axis), kMostPixels); ++pixels) {
        const int64_t others =
            operand_registers(axis, pixel_axis, columns, pixels) + (by_lane ? pixels - 1 : 0);
        if (columns * pixels + others > target_.vector_registers) break;
        const int64_t chains = taps >= 0 ? 1 : chains_for(columns * pixels, depth, 1);
        double cost =
            repeats(axis, pixel_axis) * over_tiles(extent(axis), columns * lanes, [&](int64_t width) {
              const int64_t used = (width + lanes - 1) / lanes;
              return over_tiles(extent(pixel_axis), pixels, [&](int64_t height) {
                const double step =
                    std::max(step_cost(axis, pixel_axis, axis, used, height, count), kLatency / real(chains));
                return real(window_size_) * step + real(used * height) * epilogue + 2 * kLatency;
              });
            });
        // The padded ends of a lane axis are computed one position at a time.
        if (vectors && facts_.is_guarded(axis)) {
          cost += repeats(axis, -1) * real(window_size_) * kLatency *
                  real(std::min(extent(axis), border_width(axis)));
        }
        if (cost >= least_) continue;
        least_ = cost;
        best_ = tiled(axis, columns * lanes, pixel_axis, pixels);
        if (vectors) use_lanes(axis);
        best_.masks_remainder =
            vectors && facts_.can_mask(Part::Terms, axis) && facts_.can_mask(Part::Epilogue, axis);
        best_.chains = static_cast<int>(chains);
        best_.slides = taps >= 0;
        best_.by_lane_axis = by_lane ? depth : -1;
        run_innermost(depth, by_lane ? target_.min_lanes : chains);
        for (const int load : operands_) {
          if (facts_.varies(load, axis) && facts_.can_repack(load) && facts_.has_fixed_extent(axis) &&
              !facts_.is_guarded(axis)) {
            best_.panels.push_back(load);
          }
        }
        block_for_cache(axis);
      }
    }
  }

  void try_vectors_of_terms(int axis, int pixel_axis) {
    const int depth = stage_.rank() - 1;
    const auto contiguous = [&](int load) {
      return !facts_.varies(load, depth) || facts_.is_contiguous(load, depth);
    };
    if (!facts_.can_vectorize(Part::Terms, depth) || !std::ranges::all_of(operands_, contiguous)) return;
    const int64_t lanes =
        std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent(depth)))),
                            target_.min_lanes, target_.max_lanes);
    const bool vector_results = axis >= 0 && facts_.can_vectorize(Part::Epilogue, axis);
    const double steps = real(window_size_ / extent(depth) * ceil_div(extent(depth), lanes).value());

    for (int64_t columns = 1; columns <= std::min(extent(axis), lanes); ++columns) {
      for (int64_t pixels = 1; pixels <= std::min<int64_t>(extent(pixel_axis), kBusyAccumulators); ++pixels) {
        if (columns * pixels + operand_registers(axis, pixel_axis, columns, pixels) + 1 >
            target_.vector_registers)
          break;
        const int64_t chains = chains_for(columns * pixels, depth, lanes);
        const double cost =
            repeats(axis, pixel_axis) * over_tiles(extent(axis), columns, [&](int64_t width) {
              const double gather_lanes = 1.5 * (real(width - 1) + std::log2(real(lanes) / real(width)) + 1);
              const double finish = vector_results ? facts_.epilogue_cost(axis, width)
                                                   : real(width) * facts_.epilogue_cost(-1, 1);
              return over_tiles(extent(pixel_axis), pixels, [&](int64_t height) {
                const double step = std::max(step_cost(axis, pixel_axis, depth, width, height, lanes),
                                             kLatency / real(chains));
                return steps * step + real(height) * (gather_lanes + finish) + 2 * kLatency;
              });
            });
        if (cost >= least_) continue;
        least_ = cost;
        best_ = tiled(axis, columns, pixel_axis, pixels);
        use_lanes(vector_results ? axis : -1);
        best_.lanes = static_cast<int>(lanes);
        best_.sum_axis = depth;
        best_.chains = static_cast<int>(chains);
        best_.tile[depth] = lanes * chains;
        best_.masks_remainder = facts_.can_mask(Part::Terms, depth);
        block_for_cache(axis);
      }
    }
  }

  int64_t border_width(int axis) const {
    int64_t width = 0;
    for (const ir::Guard& guard : stage_.guards) {
      if (!guard.coordinate.uses(axis)) continue;
      const Dim outside = max(-guard.coordinate.lowest(stage_.space), 0) +
                          max(guard.coordinate.highest(stage_.space) + 1 - guard.limit, 0);
      width = std::max(width, ceil_div(outside.max(), guard.coordinate.stride(axis)).value());
    }
    return width;
  }

  Tiling tiled(int axis, int64_t width, int pixel_axis, int64_t pixels) const {
    Tiling tiling(stage_);
    if (axis >= 0) tiling.set_tile(axis, width);
    if (pixel_axis >= 0) tiling.set_tile(pixel_axis, pixels);
    tiling.column_axis = axis;
    return tiling;
  }

  void use_lanes(int axis) {
    best_.lane_axis = axis;
    best_.lanes = target_.max_lanes;
    best_.min_lanes = target_.min_lanes;
  }

  void run_innermost(int depth, int64_t unroll) {
    if (depth < 0) return;
    std::erase(best_.window_order, depth);
    best_.window_order.push_back(depth);
    const bool short_channels = !facts_.is_guarded(depth) && facts_.has_fixed_extent(depth) &&
                                extent(depth) <= 4 && stage_.rank() - stage_.output_rank != 2;
    best_.tile[depth] = best_.slides || (short_channels && best_.by_lane_axis < 0) ? extent(depth) : unroll;
  }

  /// Runs a depthwise stage for a block of channels at a time, so that the rows under its window stay in
  /// the first-level cache.
  void block_channels(int axis, int64_t element) {
    if (axis < 2 || !best_.slides || extent(axis - 2) == 1 || !facts_.has_fixed_extent(axis)) return;
    const int64_t rows = window_size_ / extent(best_.window_order.back()) + 1;
    const int64_t tiles =
        std::max<int64_t>(target_.l1_bytes / 2 / (rows * extent(axis - 1) * element * best_.tile[axis]), 1);
    if (tiles * best_.tile[axis] < extent(axis))
      best_.loops.insert(best_.loops.begin() + axis - 2, {axis, tiles * best_.tile[axis]});
  }

  /// Where the weights do not fit the first-level cache, moves their loop outwards, so that one tile's
  /// weights serve as many pixels as the second-level cache holds the data of.
  void block_for_cache(int axis) {
    if (axis < 0 || best_.tile[axis] >= extent(axis) || !facts_.is_contraction() || operands_.size() != 2)
      return;
    const int weights = operands_[facts_.varies(operands_[0], axis) ? 0 : 1];
    const int data = operands_[facts_.varies(operands_[0], axis) ? 1 : 0];
    const int64_t element = bytes_of(stage_.formula[weights].type);
    if (facts_.varies(data, axis)) {
      block_channels(axis, element);
      return;
    }
    if (window_size_ * extent(axis) * element <= target_.l1_bytes / 2) return;

    std::vector<Tiling::Loop>& loops = best_.loops;
    const Tiling::Loop columns = loops[axis];
    loops.erase(loops.begin() + axis);
    auto position = loops.end();
    for (; position != loops.begin() && !facts_.varies(weights, (position - 1)->axis); --position) {
      const Tiling::Loop loop = *(position - 1);
      const int64_t fitting =
          target_.l2_bytes / 4 /
          std::max<int64_t>(
              std::abs(facts_.stride(data, loop.axis).max()) * bytes_of(facts_.buffer_of(data).type), 1);
      if (fitting >= extent(loop.axis)) continue;
      const int64_t tiles = ceil_div(extent(loop.axis), loop.step).value();
      const int64_t blocks = ceil_div(tiles, std::max<int64_t>(fitting / loop.step, 1)).value();
      const int64_t block = ceil_div(tiles, blocks).value() * loop.step;
      if (block > loop.step) position = loops.insert(position - 1, {loop.axis, block}) + 1;
      break;
    }
    loops.insert(position, columns);
  }

  const StageFacts& facts_;
  const ir::Stage& stage_;
  const Target& target_;
  std::vector<int> operands_;
  int64_t window_size_ = 1;
  Tiling best_;
  double least_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Tiling plan_reduction(const StageFacts& facts) { return Planner(facts).run(); }

}  // namespace onnx2cpp::kernel
