// Any contraction is a batch of matrix products once its axes are sorted by the operand that follows them.
// A convolution's matrix of patches is never stored: a work-item finds each element from its row and term.
#include <algorithm>
#include <limits>

#include "codegen/kernels/gpu_kernels.h"

namespace onnx2cpp::kernel {
namespace {

/// One operand, and the side of the result that only it varies along.
struct Side {
  int value = 0;
  std::vector<int> axes;
  Dim count;
  int64_t items = 1;  ///< The work-items across the group's tile.
  int64_t each = 1;   ///< The results of each. They lie `items` apart, so neighbours store side by side.

  Value first;   ///< Of the group's tile.
  Value offset;  ///< Of this work-item's first result in that tile.
  Value memory;  ///< The tile of the operand, term by term.

  int64_t tile() const { return items * each; }
  /// It is odd, so that work-items that store a row's terms use different banks.
  int64_t pitch() const { return tile() + 1; }
  Dim tiles() const { return ceil_div(count, tile()); }
};

class GroupProduct {
 public:
  GroupProduct(Builder& builder, const StageFacts& facts, FormulaEmitter& formula)
      : builder_(builder),
        facts_(facts),
        stage_(facts.stage),
        formula_(formula),
        product_(stage_.formula[stage_.reduction()]),
        group_size_(facts.target.group_size),
        rows_{product_.operands[0]},
        columns_{product_.operands[1]},
        position_(stage_.rank()) {
    for (int axis = 0; axis < stage_.output_rank; ++axis) {
      const bool in_rows = facts.varies(rows_.value, axis);
      (in_rows == facts.varies(columns_.value, axis) ? batch_ : (in_rows ? rows_ : columns_).axes)
          .push_back(axis);
    }
    for (int axis = stage_.output_rank; axis < stage_.rank(); ++axis) window_.push_back(axis);
    for (Side* side : {&rows_, &columns_}) side->count = count_of(stage_.space, side->axes);
    terms_ = count_of(stage_.space, window_);
    depth_ = terms_.max() <= 8 ? 8 : 16;
  }

  bool applies() const {
    constexpr int64_t kFewest = 4;
    return (product_.type == Type::Float32 || product_.type == Type::Int32) &&
           std::min({rows_.count.max(), columns_.count.max(), terms_.max()}) >= kFewest &&
           std::ranges::none_of(stage_.guards, [&](const ir::Guard& guard) {
             return follows(guard, rows_) && follows(guard, columns_);
           });
  }

  Launch emit() {
    if (rows_.axes.back() > columns_.axes.back()) std::swap(rows_, columns_);
    choose_tile();
    rows_.memory = group_memory(builder_, "rows", product_.type, depth_ * rows_.pitch());
    columns_.memory = group_memory(builder_, "columns", product_.type, depth_ * columns_.pitch());
    find_place();
    for (int64_t i = 0; i < rows_.each * columns_.each; ++i)
      sums_.push_back(builder_.variable("sum", zero()));
    builder_.loop("first_term", builder_.index(0), builder_.index(terms_), depth_, [&](Value first_term) {
      fill(rows_, columns_, first_term);
      fill(columns_, rows_, first_term);
      builder_.add(Op::Barrier, {}, {});
      builder_.loop("k", 0, depth_, [&](const Dim& term) { multiply(term); });
      builder_.add(Op::Barrier, {}, {});
    });
    store_results();
    return {groups() * group_size_, static_cast<int>(group_size_)};
  }

 private:
  static bool follows(const ir::Guard& guard, const Side& side) {
    return std::ranges::any_of(side.axes, [&](int axis) { return guard.coordinate.uses(axis); });
  }
  Dim groups() const { return count_of(stage_.space, batch_) * rows_.tiles() * columns_.tiles(); }
  Value zero() { return builder_.literal(number(product_.type), 0); }

  /// Instructions for one term, over all work-items. Those that the device has room for cost as if they ran.
  double cost() const {
    constexpr double kFillInstructions = 16;
    const double fills =
        static_cast<double>(rows_.tile() + columns_.tile()) / static_cast<double>(group_size_);
    const auto own = static_cast<double>(rows_.each * columns_.each + rows_.each + columns_.each);
    return static_cast<double>(std::max<int64_t>(groups().max() * group_size_, facts_.target.busy_items)) *
           (own + kFillInstructions * fills);
  }

  void choose_tile() {
    // Both tiles then stay within the 16 KiB of group memory that every device has.
    const int64_t longest = std::min<int64_t>(group_size_, 64);
    double least = std::numeric_limits<double>::infinity();
    std::pair best(rows_, columns_);
    for (columns_.items = group_size_ / 4; columns_.items >= 4; columns_.items /= 2) {
      rows_.items = group_size_ / columns_.items;
      for (rows_.each = 1; rows_.each <= 4 && rows_.tile() <= longest; rows_.each *= 2) {
        for (columns_.each = 1; columns_.each <= 4 && columns_.tile() <= longest; columns_.each *= 2) {
          if (cost() >= least) continue;
          least = cost();
          best = {rows_, columns_};
        }
      }
    }
    std::tie(rows_, columns_) = best;
  }

  /// The remainder and the quotient.
  std::pair<Value, Value> split(Value x, const Dim& divisor) {
    if (divisor == 1) return {builder_.index(0), x};
    const Value by = builder_.index(max(divisor, 1));
    return {apply(Op::Rem, {x, by}), x / by};
  }

  void find_place() {
    item_ = work_item(builder_, InGroup);
    std::tie(columns_.offset, rows_.offset) = split(item_, columns_.items);
    Value group = work_item(builder_, OfGroup);
    for (Side* side : {&columns_, &rows_}) {
      const auto [tile, rest] = split(group, side->tiles());
      side->first = side->tiles() == 1 ? tile : tile * builder_.index(side->tile());
      group = rest;
    }
    locate(group, stage_.space, batch_, position_);
  }

  /// Adds to `valid` that x is below `count`, unless whole steps reach just that.
  Value and_below(Value valid, Value x, const Dim& count, int64_t step) {
    if (exact_div(count, step)) return valid;
    const Value below = x < builder_.index(count);
    return valid ? valid & below : below;
  }

  void when(Value condition, const std::function<void()>& work) {
    if (!condition) return work();
    builder_.branch(condition, work);
  }

  bool has_adjacent_terms(const Side& side) const {
    return std::ranges::any_of(facts_.loads(StageFacts::Part::Terms), [&](int load) {
      return facts_.varies(load, side.axes.back()) && facts_.is_contiguous(load, window_.back());
    });
  }

  /// Copies the operand's tile to the group's memory, with zeros for padding and beyond its ends.
  void fill(const Side& side, const Side& other, Value first_term) {
    const bool by_terms = has_adjacent_terms(side);
    const int64_t width = by_terms ? depth_ : side.tile();
    const int64_t height = by_terms ? side.tile() : depth_;
    const int64_t step = group_size_ / width;
    const std::pair<Value, Value> own = split(item_, width);
    builder_.loop("part", 0, ceil_div(height, step), [&](const Dim& part) {
      const Value line = part == 0 ? own.second : own.second + builder_.index(part * step);
      const Value term_in_tile = by_terms ? own.first : line;
      const Value place_in_tile = by_terms ? line : own.first;
      when(and_below({}, line, height, step), [&] {
        const Value term = first_term + term_in_tile;
        const Value place = side.first + place_in_tile;
        Point point{position_};
        locate(term, stage_.space, window_, point.position);
        locate(place, stage_.space, side.axes, point.position);
        Value valid = and_below(and_below({}, term, terms_, depth_), place, side.count, side.tile());
        for (const ir::Guard& guard : stage_.guards) {
          if (!follows(guard, other)) valid = and_guard(builder_, valid, guard, point.position);
        }
        const Value element = builder_.variable("element", zero());
        when(valid, [&] { builder_.assign(element, formula_.emit(side.value, point)); });
        builder_.store(side.memory,
                       as_dim(term_in_tile, depth_) * side.pitch() + as_dim(place_in_tile, side.tile()),
                       element);
      });
    });
  }

  void multiply(const Dim& term) {
    const auto factors = [&](const Side& side) {
      Values values;
      const Dim first = term * side.pitch() + as_dim(side.offset, side.items);
      for (int64_t i = 0; i < side.each; ++i)
        values.push_back(builder_.load(side.memory, first + i * side.items));
      return values;
    };
    const Values left = factors(rows_);
    const Values right = factors(columns_);
    for (size_t i = 0; i < sums_.size(); ++i) {
      const Value a = left[i / right.size()];
      const Value b = right[i % right.size()];
      builder_.assign(sums_[i], is_float(product_.type) ? fma(a, b, sums_[i]) : sums_[i] + a * b);
    }
  }

  /// Calls `work` with the side's coordinates set, for each of this work-item's results along it.
  void for_each_result(const Side& side, const std::function<void(int64_t)>& work) {
    for (int64_t i = 0; i < side.each && i * side.items < side.count.max(); ++i) {
      const Value own = side.first + side.offset;
      const Value place = i == 0 ? own : own + builder_.index(i * side.items);
      when(and_below({}, place, side.count, side.tile()), [&] {
        locate(place, stage_.space, side.axes, position_);
        work(i);
      });
    }
  }

  void store_results() {
    for_each_result(rows_, [&](int64_t row) {
      for_each_result(columns_, [&](int64_t column) {
        Point point{position_};
        point.values[stage_.reduction()] = sums_[row * columns_.each + column];
        formula_.store_result(point);
      });
    });
  }

  Builder& builder_;
  const StageFacts& facts_;
  const ir::Stage& stage_;
  FormulaEmitter& formula_;
  const ir::Expression& product_;
  int64_t group_size_;
  Side rows_, columns_;
  std::vector<int> batch_, window_;
  Dim terms_;
  int64_t depth_ = 1;  ///< The terms in a tile.
  std::vector<Dim> position_;
  Value item_;
  Values sums_;
};

}  // namespace

std::optional<Launch> emit_group_product(Builder& builder, const StageFacts& facts, FormulaEmitter& formula) {
  if (!facts.is_contraction()) return std::nullopt;
  GroupProduct product(builder, facts, formula);
  return product.applies() ? std::optional(product.emit()) : std::nullopt;
}

}  // namespace onnx2cpp::kernel
