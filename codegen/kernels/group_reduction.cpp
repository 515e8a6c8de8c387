#include <algorithm>
#include <bit>

#include "codegen/kernels/gpu_kernels.h"

namespace onnx2cpp::kernel {
namespace {

int64_t power_below(int64_t count) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(count, 1))));
}

class GroupReduction {
 public:
  GroupReduction(Builder& builder, const StageFacts& facts, FormulaEmitter& formula)
      : builder_(builder),
        facts_(facts),
        stage_(facts.stage),
        formula_(formula),
        reduction_(stage_.formula[stage_.reduction()]),
        group_size_(facts.target.group_size) {
    for (int axis = 0; axis < stage_.rank(); ++axis)
      (axis < stage_.output_rank ? outputs_ : window_).push_back(axis);
    results_ = count_of(stage_.space, outputs_);
    terms_ = count_of(stage_.space, window_);
    results_are_adjacent_ = std::ranges::any_of(facts.loads(StageFacts::Part::Terms), [&](int load) {
      return !outputs_.empty() && facts.is_contiguous(load, outputs_.back());
    });
    lanes_ = choose_lanes();
  }

  bool gains() const { return lanes_ > 1; }

  Launch emit() {
    const int64_t results_in_group = group_size_ / lanes_;
    partial_ = group_memory(builder_, "partial", reduction_.type, group_size_);
    const Value item = work_item(builder_, InGroup);
    const Value divisor = builder_.index(results_are_adjacent_ ? results_in_group : lanes_);
    Value lane = apply(Op::Rem, {item, divisor});
    Value slot = item / divisor;
    if (results_are_adjacent_) std::swap(lane, slot);
    const Value result = work_item(builder_, OfGroup) * builder_.index(results_in_group) + slot;
    const Value exists = result < builder_.index(results_);
    Point point{std::vector<Dim>(stage_.rank())};
    locate(result, stage_.space, outputs_, point.position);

    const Value total =
        builder_.variable("total", builder_.literal(identity_of(reduction_.op, reduction_.type)));
    builder_.branch(exists, [&] {
      builder_.loop("k", lane, builder_.index(terms_), lanes_,
                    [&](Value term) { add_term(total, point, term); });
    });

    // Two rounds of short loops cost less than a barrier for each halving.
    constexpr int64_t kMostInOneRound = 16;
    const Dim own = as_dim(item, group_size_);
    const int64_t distance = results_are_adjacent_ ? results_in_group : 1;
    int64_t left = lanes_;
    builder_.store(partial_, own, total);
    builder_.add(Op::Barrier, {}, {});
    if (left > kMostInOneRound) {
      left = kMostInOneRound / 2;
      builder_.branch(lane < builder_.index(left), [&] {
        gather(total, own, lanes_ / left, left * distance);
        builder_.store(partial_, own, total);
      });
      builder_.add(Op::Barrier, {}, {});
    }
    builder_.branch(exists & equal(lane, 0), [&] {
      gather(total, own, left, distance);
      point.values[stage_.reduction()] = total;
      formula_.store_result(point);
    });
    return {ceil_div(results_, results_in_group) * group_size_, static_cast<int>(group_size_)};
  }

 private:
  /// Enough work-items to fill the device, and to make neighbours read neighbouring memory.
  int64_t choose_lanes() const {
    constexpr int64_t kFewestTermsEach = 4;
    constexpr int64_t kFewestTerms = 32;
    constexpr int64_t kNeighbours = 16;
    if (terms_.max() < kFewestTerms) return 1;
    const int64_t to_fill = facts_.target.busy_items / std::max<int64_t>(results_.max(), 1);
    const int64_t wanted =
        results_are_adjacent_
            ? std::min(to_fill, group_size_ / std::min(power_below(results_.max()), kNeighbours / 2))
            : std::max(to_fill, kNeighbours);
    return power_below(std::min({wanted, terms_.max() / kFewestTermsEach, group_size_}));
  }

  void combine(Value total, Value x) {
    builder_.assign(total, builder_.compute(to_kernel_op(reduction_.op), {total, x}));
  }

  void add_term(Value total, Point point, Value term) {
    locate(term, stage_.space, window_, point.position);
    Value valid;
    for (const ir::Guard& guard : stage_.guards) valid = and_guard(builder_, valid, guard, point.position);
    const auto add = [&] {
      const Value first = formula_.emit(reduction_.operands[0], point);
      combine(total, facts_.is_contraction() ? first * formula_.emit(reduction_.operands[1], point) : first);
    };
    if (!valid) return add();
    builder_.branch(valid, add);
  }

  void gather(Value total, const Dim& own, int64_t count, int64_t distance) {
    builder_.loop("other", 1, count,
                  [&](const Dim& other) { combine(total, builder_.load(partial_, own + other * distance)); });
  }

  Builder& builder_;
  const StageFacts& facts_;
  const ir::Stage& stage_;
  FormulaEmitter& formula_;
  const ir::Expression& reduction_;
  int64_t group_size_;
  std::vector<int> outputs_, window_;
  Dim results_, terms_;
  bool results_are_adjacent_ =
      false;           ///< Whether their terms lie side by side, rather than those of one result.
  int64_t lanes_ = 1;  ///< The work-items for each result.
  Value partial_;
};

}  // namespace

std::optional<Launch> emit_group_reduction(Builder& builder, const StageFacts& facts,
                                           FormulaEmitter& formula) {
  GroupReduction reduction(builder, facts, formula);
  return reduction.gains() ? std::optional(reduction.emit()) : std::nullopt;
}

}  // namespace onnx2cpp::kernel
