#include "compiler/passes/chain_cost.h"

#include <algorithm>
#include <array>
#include <utility>

namespace onnx2cpp::passes {
namespace {

using namespace ir;

constexpr double kCallCycles = 100;
constexpr double kTransformSteps = 3;  // For each result and each matrix.
/// A kernel for a few rows has more partial tiles than one whose rows run together.
constexpr double kRowOverhead = 1.02;

double real(int64_t value) { return static_cast<double>(value); }

/// For memory that is used again after `distance` other bytes.
double cycles_per_byte(double distance, const Target& target) {
  constexpr double kSecondLevel = 1.0 / 32;
  constexpr double kLastLevel = 1.0 / 7;
  constexpr double kMainMemory = 1.0 / 4;
  if (distance <= real(target.l1_bytes)) return 0;
  const double caches = distance / real(target.l2_bytes);
  const double kept = std::clamp((1.3 - caches) / 0.7, 0.0, 1.0);
  return kept * kSecondLevel + (1 - kept) * (caches > 8 ? kMainMemory : kLastLevel);
}

/// Arithmetic hides only some of the waiting for memory.
double overlapped(double arithmetic, double memory) {
  return std::max(arithmetic, memory) + 0.4 * std::min(arithmetic, memory);
}

double ring_bytes(const Buffer& buffer, int64_t rows) {
  return real(std::min((buffer.row_pitch * rows).max(), buffer.size.max()) * bytes_of(buffer.type)) /
         real(buffer.strips);
}

}  // namespace

Workload::Workload(const Stage& stage, const std::vector<Buffer>& buffers, const Target& target) {
  const double results =
      real(element_count({stage.space.begin(), stage.space.begin() + stage.output_rank}).max());
  double terms = stage.reduction() < 0 ? 0 : real(element_count(stage.space).max());
  if (!stage.factors.empty()) terms = results * kTransformSteps * real(length(stage.factors));
  cycles = (terms + results * real(length(stage.formula))) / (2 * target.max_lanes);
  traffic[stage.output.buffer] = results * bytes_of(stage.formula.back().type);
  const int row_axis = row_axis_of(stage);
  for (const Expression& value : stage.formula) {
    if (value.kind != Expression::Kind::Load) continue;
    Dim elements = 1;
    for (int i = 0; i < stage.rank(); ++i)
      elements *= value.location.address.uses(i) || !value.operands.empty() ? stage.space[i] : 1;
    const double bytes =
        real(std::min(elements.max(), buffers[value.location.buffer].size.max()) * bytes_of(value.type));
    if (row_axis >= 0 && !value.location.address.uses(row_axis) && value.operands.empty()) {
      weight_bytes += bytes;
    } else {
      traffic[value.location.buffer] = std::max(traffic[value.location.buffer], bytes);
    }
  }
}

double cost_alone(const Workload& stage, const Target& target) {
  double bytes = 0;
  for (const auto& [buffer, touched] : stage.traffic) bytes += touched;
  return overlapped(stage.cycles, bytes * cycles_per_byte(bytes + stage.weight_bytes, target)) + kCallCycles;
}

double chain_footprint(std::span<const Workload* const> stages, const RowChain::Plan& plan,
                       const std::vector<Buffer>& buffers, bool counts_ports) {
  std::map<int, double> live;
  for (const Workload* stage : stages) {
    for (const auto& [buffer, bytes] : stage->traffic)
      live.try_emplace(buffer, counts_ports ? bytes : real(buffers[buffer].aligned_bytes()));
  }
  for (const auto& [buffer, rows] : plan.live_rows) live[buffer] = ring_bytes(buffers[buffer], rows);
  // Rings that last one trip share memory, and seldom are more than two of them live at once.
  std::array<double, 3> largest{};
  for (const int buffer : plan.fleeting) {
    largest[0] = std::exchange(live[buffer], 0);
    std::ranges::sort(largest);
  }
  double total = largest[1] + largest[2];
  for (const auto& [buffer, bytes] : live)
    total += counts_ports || buffers[buffer].kind == Buffer::Kind::Workspace ? bytes : 0;
  return total;
}

double cost_in_chain(std::span<const Workload* const> stages, const RowChain::Plan& plan,
                     const std::vector<Buffer>& buffers, const Target& target) {
  const double trips = real(plan.trips.max());
  const double footprint = chain_footprint(stages, plan, buffers, true);
  double per_trip = 0;
  int64_t strips = 1;
  for (const auto& [buffer, rows] : plan.live_rows) {
    per_trip += ring_bytes(buffers[buffer], rows);
    strips = std::max(strips, buffers[buffer].strips);
  }
  per_trip += std::max(footprint - per_trip, 0.0) / trips / real(strips);
  for (const Workload* stage : stages) per_trip += stage->weight_bytes;

  double total = 0;
  for (const Workload* stage : stages) {
    double memory = stage->weight_bytes * (trips * real(strips) - 1) * cycles_per_byte(per_trip, target);
    for (const auto& [buffer, bytes] : stage->traffic) {
      memory += bytes * cycles_per_byte(plan.live_rows.contains(buffer) ? per_trip : footprint, target);
    }
    total += overlapped(stage->cycles * kRowOverhead, memory) + trips * kCallCycles;
  }
  return total;
}

}  // namespace onnx2cpp::passes
