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
constexpr double kSecondLevelBytesPerCycle = 20;
constexpr double kUnrollingPenalty = 1.1;  // Larger code must earn its place.
constexpr double kHalvingPenalty = 1.06;
constexpr int64_t kMostPixels = 14;
constexpr int64_t kMostUnrolledTaps = 9;

double real(int64_t value) { return static_cast<double>(value); }

/// The sum of `cost` over the tiles that cover `extent`.
template <typename Cost>
double over_tiles(int64_t extent, int64_t tile, const Cost& cost) {
  const int64_t whole = extent / tile;
  return (whole > 0 ? real(whole) * cost(tile) : 0) + (extent % tile > 0 ? cost(extent % tile) : 0);
}

/// The axes of a register tile. Any may be -1.
struct Axes {
  int columns = -1;
  int pixels = -1;
  int taps = -1;  ///< A window axis that is unrolled, so that neighbouring pixels share what they load.
  int64_t most_columns = std::numeric_limits<int64_t>::max();
};

class Planner {
 public:
  explicit Planner(const StageFacts& facts)
      : facts_(facts),
        stage_(facts.stage),
        target_(facts.target),
        operands_(facts.loads(Part::Terms)),
        best_(stage_) {
    for (int axis = stage_.output_rank; axis < stage_.rank(); ++axis) window_size_ *= facts.extent(axis);
    // Arm has no operands in memory, so compilers give each literal a register.
    const auto literals =
        std::ranges::count(stage_.formula, ir::Expression::Kind::Literal, &ir::Expression::kind);
    if (target_.paired_loads) hoisted_literals_ = std::clamp<int64_t>(literals - 1, 0, 8);
  }

  Tiling run() {
    if (!facts_.has_simple_guards()) return best_;
    for (int axis = stage_.output_rank - 1; axis >= -1; --axis) {
      for (int pixel_axis = stage_.output_rank - 1; pixel_axis >= -1; --pixel_axis) {
        if (pixel_axis == axis && axis >= 0) continue;

        if (facts_.favors_size) {
          try_vectors_of_results({axis, pixel_axis, -1, 2});
          if (stage_.rank() > stage_.output_rank) try_vectors_of_terms({axis, pixel_axis, -1, 2}, 0);
          continue;
        }
        try_vectors_of_results({axis, pixel_axis, sliding_axis(axis, pixel_axis)});
        // With one column, a broadcast serves a single product unless the taps share it.
        const int shared_taps = target_.multiply_by_lane ? -1 : sliding_axis(-1, pixel_axis);
        if (sliding_axis(axis, pixel_axis) < 0 && shared_taps >= 0 && axis >= 0)
          try_vectors_of_results({axis, pixel_axis, shared_taps, 2});
        if (stage_.rank() == stage_.output_rank) continue;
        try_vectors_of_terms({axis, pixel_axis}, 0);
        for (const int group : {2, 4}) try_vectors_of_terms({axis, pixel_axis}, group);
        if (shared_taps < 0 || shared_taps == stage_.rank() - 1) continue;
        for (const int group : {0, 2, 4}) try_vectors_of_terms({axis, pixel_axis, shared_taps, 1}, group);
      }
    }
    unroll_small_window();
    block_for_cache(best_.column_axis);
    constexpr int64_t kFewestTermsToHideAMiss = 16;
    best_.prefetches_epilogue =
        facts_.is_contraction() && window_size_ >= kFewestTermsToHideAMiss && best_.lanes >= 8;
    return best_;
  }

 private:
  int64_t extent(int axis) const { return axis < 0 ? 1 : facts_.extent(axis); }

  double latency() const { return target_.is_microcontroller() ? 1 : kLatency; }

  int64_t most_pixels(int axis) const {
    if (!facts_.favors_size) return std::min(extent(axis), kMostPixels);
    return facts_.is_guarded(axis) ? 1 : std::min<int64_t>(extent(axis), 2);
  }

  /// The cycles to fetch a tile's code once. That keeps the tiles of small or slow reductions small.
  double fetching_cost(const Axes& axes, int64_t vectors) const {
    if (facts_.is_contraction()) return 0;
    const double terms = (facts_.compute_cost(Part::Terms) + 1) * real(extent(axes.taps));
    return kLatency * real(vectors) * (terms + facts_.compute_cost(Part::Epilogue) + 1);
  }

  /// How many times the tiles along two axes are repeated along the others.
  double repeats(int axis, int pixel_axis) const {
    double product = 1;
    for (int i = 0; i < stage_.output_rank; ++i)
      product *= i == axis || i == pixel_axis ? 1 : real(extent(i));
    return product;
  }

  /// The window axis along which an operand moves as it does along `pixel_axis`, if its taps overlap. Unless
  /// `axis` is -1, the operand must vary along that too.
  int sliding_axis(int axis, int pixel_axis) const {
    for (const int load : operands_) {
      if ((axis >= 0 && !facts_.varies(load, axis)) || !facts_.varies(load, pixel_axis)) continue;
      for (int taps = stage_.rank() - 1; taps >= stage_.output_rank; --taps) {
        const int64_t tap_stride = facts_.stride(load, taps).max();
        const int64_t pixel_stride = facts_.stride(load, pixel_axis).max();
        if (facts_.has_fixed_extent(taps) && extent(taps) <= kMostUnrolledTaps && tap_stride > 0 &&
            pixel_stride > 0 && (tap_stride % pixel_stride == 0 || pixel_stride % tap_stride == 0) &&
            tap_stride <= pixel_stride * kMostPixels / 2 &&
            pixel_stride < tap_stride * extent(taps) + (axis >= 0 ? 1 : 0)) {
          return taps;
        }
      }
    }
    return -1;
  }

  bool emulates_dot() const { return facts_.multiplies_bytes() && !target_.dot_product; }

  /// Whether dot products can take the channels of a depthwise stage as they lie. See
  /// Tiling::spreads_weights.
  bool can_spread(int axis) const {
    const std::optional<std::pair<int, int>> bytes = facts_.single_bytes();
    return bytes && target_.multiply_by_lane && axis >= 0 && operands_.size() == 2 &&
           std::ranges::count(operands_, bytes->first) == 1 &&
           std::ranges::count(operands_, bytes->second) == 1 &&
           stage_.formula[bytes->first].operands.empty() && facts_.is_contiguous(bytes->first, axis) &&
           !facts_.can_repack(bytes->first) && is_panel(bytes->second, axis);
  }

  bool is_panel(int load, int axis) const {
    return facts_.varies(load, axis) && facts_.can_repack(load) && facts_.has_fixed_extent(axis) &&
           !facts_.is_guarded(axis);
  }

  double combining_cost() const {
    if (emulates_dot()) return 2;
    return target_.fused_multiply_add || !facts_.is_contraction() ? 0.5 : 1;
  }

  /// The cycles for one term of each of `columns` by `pixels` accumulators. `vector_axis` is where lanes run.
  double step_cost(const Axes& axes, int vector_axis, int64_t columns, int64_t pixels, int64_t count,
                   int64_t terms = 1) const {
    const auto [axis, pixel_axis, taps, most_columns] = axes;
    double loads = 0;
    const bool spreads = vector_axis == axis && can_spread(axis);
    for (const int load : operands_) {
      double pixel_loads = facts_.varies(load, pixel_axis) ? real(pixels) : 1;
      if (taps >= 0 && pixel_loads > 1) {
        const double ratio = real(facts_.stride(load, pixel_axis).max()) /
                             real(std::max<int64_t>(facts_.stride(load, taps).max(), 1));
        pixel_loads = std::min(pixel_loads, (pixel_loads * std::max(ratio, 1.0) +
                                             real(extent(taps) - 1) / std::min(ratio, 1.0)) /
                                                real(extent(taps)));
      }
      double each = facts_.can_repack(load) ? 0.5 : facts_.load_cost(load, vector_axis, count);
      // Cores load only one 512-bit vector in a cycle, even if it is a broadcast.
      if (count > 8) each = std::max(each, 1.0);
      if (target_.is_microcontroller() && is_narrow(stage_.formula[load].type) &&
          is_float(stage_.formula[stage_.reduction()].type))
        each *= 2;
      // Helium's widening loads reach 127 bytes, and each farther one needs an addition.
      if (target_.is_microcontroller() && is_narrow(stage_.formula[load].type) && pixel_axis >= 0 &&
          facts_.stride(load, pixel_axis).max() > 127)
        each += 0.5;
      // One load of bytes serves four vectors of sums.
      const int64_t vectors = spreads && !facts_.can_repack(load) ? (columns + 3) / 4 : columns;
      loads += each * pixel_loads * (facts_.varies(load, axis) ? real(vectors) : 1);
    }
    const double each_pixel = facts_.compute_cost(Part::Terms, pixel_axis);
    // No instruction takes two float16 from a lane, so they are first copied to all.
    const double copies = facts_.multiplies_halves() && target_.multiply_by_lane ? real(pixels) / 2 : 0;
    const double arithmetic = copies + real(columns) * (real(pixels) * (combining_cost() + each_pixel) +
                                                        facts_.compute_cost(Part::Terms) - each_pixel);
    // Weights that do not stay in the first-level cache come at the second's pace.
    const double panel_bytes = real(window_size_ * count * 4) * real(columns) / real(terms);
    if (target_.has_caches && pixels > 1 && facts_.is_contraction() &&
        panel_bytes > 0.6 * real(target_.l1_bytes))
      loads = std::max(loads, real(columns * count * 4) / kSecondLevelBytesPerCycle);
    if (target_.is_microcontroller()) return arithmetic + loads + 1;  // It runs one instruction at a time.
    // Units are never quite independent, which also makes the tile with the fewest loads win a tie.
    return std::max(arithmetic, loads) + 0.2 * std::min(arithmetic, loads) + 0.2;
  }

  /// The registers that a tile needs besides its accumulators.
  int64_t operand_registers(const Axes& axes, int64_t columns, int64_t pixels) const {
    const bool holds_columns =
        pixels > 1 && std::ranges::any_of(operands_, [&](int load) {
          return (axes.columns < 0 || facts_.varies(load, axes.columns)) && !facts_.varies(load, axes.pixels);
        });
    const int64_t temporaries = (target_.fused_multiply_add && !facts_.multiplies_halves() ? 1 : 2) +
                                (facts_.compute_cost(Part::Terms) > 0 ? 4 : 0);
    // Emulating a dot product splits each operand in two.
    return (temporaries + (holds_columns ? columns * extent(axes.taps) : 0)) * (emulates_dot() ? 2 : 1) +
           (emulates_dot() ? 2 : 0) + hoisted_literals_;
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

  /// The vectors of data that one trip along the depth takes lane by lane. They divide it evenly.
  int64_t lane_steps(int depth, int64_t columns, int64_t pixels) const {
    constexpr int64_t kMostVectors = 60;
    constexpr int64_t kReach = 16;  // Of a paired load, in steps of one column.
    if (target_.in_order || facts_.favors_size || !facts_.has_fixed_extent(depth)) return 1;
    int64_t steps = std::min<int64_t>({kMostVectors / (columns * pixels), kReach / columns, 4});
    while (steps > 1 && extent(depth) % (steps * target_.min_lanes) != 0) --steps;
    return steps;
  }

  /// Independent sums for each result, where the tile alone would wait for its own additions.
  int64_t chains_for(int64_t accumulators, int depth, int64_t step) const {
    if (depth < 0 || facts_.is_guarded(depth) || target_.is_microcontroller() || facts_.favors_size) return 1;
    // A float sum's error grows with its length, which in a global pool is thousands of terms.
    constexpr int64_t kLongSum = 1024;
    if (!facts_.is_contraction() && is_float(stage_.formula[stage_.reduction()].type) &&
        extent(depth) / step >= kLongSum)
      return std::max<int64_t>(target_.vector_registers / 2 / accumulators, 1);
    return std::clamp<int64_t>(std::min(kBusyAccumulators / accumulators, extent(depth) / step / 2), 1, 4);
  }

  void try_vectors_of_results(const Axes& axes) {
    const int axis = axes.columns;
    const int pixel_axis = axes.pixels;
    const int taps = axes.taps;
    const bool vectors =
        axis >= 0 && facts_.can_vectorize(Part::Terms, axis) && facts_.can_vectorize(Part::Epilogue, axis);
    const int64_t lanes = vectors ? target_.max_lanes : 1;
    const int vector_axis = vectors ? axis : -1;
    const int depth = taps >= 0 ? taps : depth_axis();
    const bool by_lane = vectors && taps < 0 && multiplies_by_lane(axis, depth);
    const int64_t count = std::min(extent(axis), lanes);
    const double epilogue = facts_.epilogue_cost(vector_axis, count);
    const int64_t most_columns =
        std::min<int64_t>({ceil_div(extent(axis), lanes).value(), kBusyAccumulators, axes.most_columns});

    for (int64_t columns = 1; columns <= most_columns; ++columns) {
      for (int64_t pixels = 1; pixels <= most_pixels(pixel_axis); ++pixels) {
        const int64_t others = operand_registers(axes, columns, pixels) + (by_lane ? pixels - 1 : 0);
        if (columns * pixels + others > target_.vector_registers) break;
        const bool waits = columns * pixels < kBusyAccumulators && axes.most_columns <= 2;
        const int64_t chains = taps >= 0 ? (waits ? 2 : 1) : chains_for(columns * pixels, depth, 1);
        double cost =
            repeats(axis, pixel_axis) * over_tiles(extent(axis), columns * lanes, [&](int64_t width) {
              const int64_t used = (width + lanes - 1) / lanes;
              return over_tiles(extent(pixel_axis), pixels, [&](int64_t height) {
                const double step =
                    std::max(step_cost(axes, axis, used, height, count), latency() / real(chains));
                return real(window_size_) * step + real(used * height) * epilogue + 2 * kLatency;
              });
            });
        // The padded ends of a lane axis are computed one position at a time.
        if (vectors && facts_.is_guarded(axis)) {
          cost += repeats(axis, -1) * real(window_size_) * kLatency *
                  real(std::min(extent(axis), border_width(axis)));
        }
        if (axes.most_columns <= 2) cost *= kUnrollingPenalty;
        cost += fetching_cost(axes, columns * pixels);
        // The remainder of a run-time extent is covered by halving the tile, again and again.
        if (pixel_axis >= 0 && !stage_.space[pixel_axis].is_constant() &&
            !std::has_single_bit(static_cast<uint64_t>(pixels)))
          cost *= kHalvingPenalty;

        if (cost >= least_) continue;
        least_ = cost;
        best_ = tiled(axis, columns * lanes, pixel_axis, pixels);
        if (vectors) use_lanes(axis);
        best_.masks_remainder =
            vectors && facts_.can_mask(Part::Terms, axis) && facts_.can_mask(Part::Epilogue, axis);
        best_.chains = static_cast<int>(chains);
        best_.slides = taps >= 0;
        best_.by_lane_axis = by_lane ? depth : -1;
        best_.spreads_weights = vectors && can_spread(axis);
        best_.reloads_constants =
            target_.paired_loads && columns * (pixels + 2) > target_.vector_registers / 2;
        run_innermost(depth, by_lane ? lane_steps(depth, columns, pixels) * target_.min_lanes : chains);
        for (const int load : operands_) {
          if (is_panel(load, axis)) best_.panels.push_back(load);
        }
      }
    }
  }

  /// Whether a vector can hold `group` terms of each of several columns.
  bool can_group(int axis, int depth, int group) const {
    if (axis < 0 || !facts_.is_contraction() || operands_.size() != 2 || facts_.is_guarded(axis) ||
        facts_.is_guarded(depth) || !facts_.has_fixed_extent(axis) || !facts_.has_fixed_extent(depth) ||
        extent(depth) % group != 0 || !facts_.can_vectorize(Part::Epilogue, axis))
      return false;
    const int weights = operands_[facts_.varies(operands_[0], axis) ? 0 : 1];
    const int data = operands_[weights == operands_[0] ? 1 : 0];
    return facts_.can_repack(weights) && facts_.varies(weights, depth) && facts_.varies(weights, axis) &&
           !facts_.varies(data, axis) && facts_.is_contiguous(data, depth) &&
           !is_narrow(stage_.formula[data].type) && !facts_.is_half(data) &&
           std::ranges::none_of(stage_.formula, [](const ir::Expression& value) {
             return value.kind == ir::Expression::Kind::Coordinate;
           });
  }

  /// A `group` of 0 gives each result whole vectors.
  void try_vectors_of_terms(const Axes& axes, int group) {
    const int axis = axes.columns;
    const int pixel_axis = axes.pixels;
    const int depth = stage_.rank() - 1;
    const auto contiguous = [&](int load) {
      return !facts_.varies(load, depth) || facts_.is_contiguous(load, depth);
    };
    if (!facts_.can_vectorize(Part::Terms, depth) || !std::ranges::all_of(operands_, contiguous) ||
        std::ranges::any_of(operands_, [&](int load) { return facts_.is_short_list(load); }))
      return;
    const bool pairs = group == 2 && target_.matrix_product && facts_.multiplies_bytes() && axes.taps < 0 &&
                       pixel_axis >= 0 && !facts_.is_guarded(pixel_axis) &&
                       facts_.varies(stage_.formula[stage_.reduction()].operands[1], axis) &&
                       !facts_.varies(stage_.formula[stage_.reduction()].operands[1], pixel_axis);
    if (group > 0 && (!(target_.repeating_loads || pairs) || !can_group(axis, depth, group))) return;
    const auto sums = [&](int64_t pixels) { return pairs ? (pixels + 1) / 2 : pixels; };
    const int64_t lanes =
        group > 0
            ? target_.max_lanes
            : std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent(depth)))),
                                  target_.min_lanes, target_.max_lanes);
    const int64_t terms = group > 0 ? group : lanes;
    const int64_t each = lanes / terms;  // Columns in a vector.
    const bool vector_results = axis >= 0 && facts_.can_vectorize(Part::Epilogue, axis);
    const double steps = real(window_size_ / extent(depth) * ceil_div(extent(depth), terms).value());
    const int64_t most_columns = std::min(
        {ceil_div(extent(axis), each).value(), group > 0 ? kBusyAccumulators : lanes, axes.most_columns});

    for (int64_t columns = 1; columns <= most_columns; ++columns) {
      for (int64_t pixels = 1; pixels <= most_pixels(pixel_axis); ++pixels) {
        if (columns * sums(pixels) + operand_registers(axes, columns, pixels) + 1 > target_.vector_registers)
          break;
        const int64_t chains = axes.taps >= 0 || pairs ? 1 : chains_for(columns * pixels, depth, terms);
        double cost =
            repeats(axis, pixel_axis) * over_tiles(extent(axis), columns * each, [&](int64_t width) {
              const int64_t used = (width + each - 1) / each;
              double combining = 0;
              for (int64_t left = used, done = 1; done < terms; done *= 2)
                combining += 2 * real(left = (left + 1) / 2);
              const double finish = vector_results ? real((width + lanes - 1) / lanes) *
                                                         facts_.epilogue_cost(axis, std::min(width, lanes))
                                                   : real(width) * facts_.epilogue_cost(-1, 1);
              return over_tiles(extent(pixel_axis), pixels, [&](int64_t height) {
                const double step = std::max(step_cost(axes, depth, used, sums(height), lanes, terms) +
                                                 (pairs ? real(sums(height)) / 2 : 0),
                                             latency() / real(chains));
                return steps * step + real(height) * (combining + finish) + 2 * kLatency;
              });
            });
        if (axes.taps >= 0) cost *= kUnrollingPenalty;
        if (group > 0) cost *= kUnrollingPenalty;
        cost += fetching_cost(axes, columns * pixels);
        if (cost >= least_) continue;
        least_ = cost;
        best_ = tiled(axis, columns * each, pixel_axis, pixels);
        use_lanes(vector_results ? axis : -1);
        best_.lanes = static_cast<int>(lanes);
        best_.sum_axis = depth;
        best_.sum_lanes = static_cast<int>(terms);
        best_.chains = static_cast<int>(chains);
        best_.tile[depth] = terms * (pairs ? 2 : chains);
        best_.paired_axis = pairs ? pixel_axis : -1;
        best_.masks_remainder = facts_.can_mask(Part::Terms, depth);
        best_.slides = axes.taps >= 0;
        if (best_.slides) best_.tile[axes.taps] = extent(axes.taps);
        if (group > 0) best_.panels = {operands_[facts_.varies(operands_[0], axis) ? 0 : 1]};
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
    const bool has_list =
        std::ranges::any_of(operands_, [&](int load) { return facts_.is_short_list(load); });
    best_.tile[depth] =
        best_.slides || has_list || (short_channels && best_.by_lane_axis < 0) ? extent(depth) : unroll;
  }

  /// A microcontroller spends a tenth of a depthwise stage on counting the rows of its window.
  void unroll_small_window() {
    if (!target_.is_microcontroller() || !best_.slides || best_.window_order.size() != 2) return;
    const int rows = best_.window_order[0];
    if (facts_.has_fixed_extent(rows) && !facts_.is_guarded(rows) && window_size_ <= kMostUnrolledTaps)
      best_.tile[rows] = extent(rows);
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

  /// Where the weights do not fit the first-level cache, moves the loops that they vary with outwards, so
  /// that one tile's weights serve as many pixels as the second-level cache holds the data of.
  void block_for_cache(int axis) {
    if (axis < 0 || !facts_.is_contraction() || operands_.size() < 2 || !target_.has_caches) return;
    const auto shared = std::ranges::find_if(operands_, [&](int load) { return !facts_.varies(load, axis); });
    const int weights = *std::ranges::max_element(
        operands_, {}, [&](int load) { return std::pair(facts_.varies(load, axis), bytes_touched(load)); });
    if (shared == operands_.end()) {
      if (best_.tile[axis] < extent(axis)) block_channels(axis, bytes_of(stage_.formula[operands_[1]].type));
      return;
    }
    if (bytes_touched(weights) <= target_.l1_bytes / 2) return;

    std::vector<Tiling::Loop>& loops = best_.loops;
    const auto reusing = std::ranges::stable_partition(
        loops, [&](const Tiling::Loop& loop) { return facts_.varies(weights, loop.axis); });
    const std::vector<Tiling::Loop> pixel_loops(reusing.begin(), reusing.end());
    // Loops that the data varies with too, as groups do, stay outside any blocks of pixels.
    auto position = std::ranges::find(loops, axis, &Tiling::Loop::axis);
    int64_t bytes = bytes_touched(*shared);
    for (auto loop = loops.begin(); loop != position; ++loop)
      bytes /= facts_.varies(*shared, loop->axis) ? extent(loop->axis) : 1;
    const bool needs_blocks = bytes > target_.l2_bytes / 2 && best_.tile[axis] < extent(axis);
    std::vector<Tiling::Reuse> reuse;
    for (const Tiling::Loop& loop : pixel_loops) {
      int64_t tiles = ceil_div(extent(loop.axis), loop.step).value();
      if (needs_blocks && bytes > target_.l2_bytes / 3) {
        const int64_t blocks = std::min(ceil_div(bytes, target_.l2_bytes / 3).value(), tiles);
        tiles = ceil_div(tiles, blocks).value();
        const auto at = position - loops.begin();
        if (tiles == 1)
          std::erase_if(loops, [&](const Tiling::Loop& each) { return each.axis == loop.axis; });
        position = loops.insert(loops.begin() + at, {loop.axis, tiles * loop.step}) + 1;
        bytes /= blocks;
      }
      // A run may have only a few of the tiles, so the first ones do all the prefetching.
      const bool may_be_fewer = !stage_.space[loop.axis].is_constant();
      reuse.push_back(
          {loop.axis,
           may_be_fewer ? std::min(tiles, ceil_div(best_.tile[axis], target_.max_lanes).value()) : tiles,
           may_be_fewer});
    }
    plan_prefetching(weights, reuse);
  }

  int64_t bytes_touched(int load) const {
    Dim elements = 1;
    for (int i = 0; i < stage_.rank(); ++i) elements *= facts_.varies(load, i) ? extent(i) : 1;
    const int64_t bytes =
        (elements * (facts_.is_half(load) ? 2 : bytes_of(stage_.formula[load].type))).value();
    return std::min(bytes, facts_.buffer_of(load).aligned_bytes());
  }

  /// Weights that come from beyond the second-level cache stall the first tile that reads them, which
  /// matters where few tiles follow.
  void plan_prefetching(int weights, const std::vector<Tiling::Reuse>& reuse) {
    constexpr int64_t kMostTiles = 100;
    int64_t tiles = 1;
    for (const Tiling::Reuse& along : reuse) tiles *= along.tiles;
    if (facts_.weights_are_cold && !stage_.rows && best_.panels == std::vector{weights} && tiles > 1 &&
        tiles <= kMostTiles)
      best_.panel_reuse = reuse;
  }

  const StageFacts& facts_;
  const ir::Stage& stage_;
  const Target& target_;
  std::vector<int> operands_;
  int64_t window_size_ = 1;
  int64_t hoisted_literals_ = 0;
  Tiling best_;
  double least_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Tiling plan_reduction(const StageFacts& facts) { return Planner(facts).run(); }

}  // namespace onnx2cpp::kernel
