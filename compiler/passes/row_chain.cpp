#include "compiler/passes/row_chain.h"

#include <algorithm>
#include <numeric>

namespace onnx2cpp::passes {

using namespace ir;

const RowChain::Link* RowChain::writer_of(int buffer) const {
  const auto found =
      std::ranges::find(links_, buffer, [](const Link& link) { return link.stage->output.buffer; });
  return found == links_.end() ? nullptr : &*found;
}

std::optional<RowChain::Read> RowChain::read_of(const Stage& stage, int axis, const Location& location) {
  if (!location.row || !location.row->is_static() || location.row->stride(axis).value() <= 0)
    return std::nullopt;
  const Affine window = location.row->with_stride(axis, 0);
  const Dim first = window.lowest(stage.space);
  const Dim last = window.highest(stage.space);
  if (!first.is_constant() || !last.is_constant()) return std::nullopt;
  return Read{location.buffer, location.row->stride(axis).value(), first.value(), last.value()};
}

bool RowChain::append(const Stage& stage) {
  const Location& output = stage.output;
  const int row_axis = output.row ? output.row->rank() - 1 : -1;
  if (stage.in_place || row_axis < 0 || *output.row != axis(row_axis) ||
      buffers_[output.buffer].row_pitch == 1)
    return false;
  const Link* sibling = writer_of(output.buffer);
  // Earlier links may still need what the stage would overwrite.
  if (sibling == nullptr && chain_uses_.contains(output.buffer)) return false;

  Link link{&stage, row_axis, sibling != nullptr ? sibling->scale : 0};
  for (const Expression& value : stage.formula) {
    if (value.kind != Expression::Kind::Load) continue;
    const Link* writer = writer_of(value.location.buffer);
    if (writer == nullptr) {
      if (value.location.buffer == output.buffer) return false;
      continue;
    }
    const std::optional<Read> read = read_of(stage, row_axis, value.location);
    if (!read || (link.scale != 0 && link.scale != writer->scale * read->stride)) return false;
    link.scale = writer->scale * read->stride;
    link.reads.push_back(*read);
  }
  if (link.scale == 0) {
    // A side branch that starts from outside the chain keeps pace with a link of its own height.
    const auto peer = std::ranges::find(links_, stage.space[row_axis],
                                        [](const Link& other) { return other.stage->space[other.axis]; });
    if (peer == links_.end() && !links_.empty()) return false;
    link.scale = links_.empty() ? 1 : peer->scale;
  }
  links_.push_back(std::move(link));
  for (const int buffer : buffers_of({stage})) ++chain_uses_[buffer];
  return true;
}

RowChain::Plan RowChain::plan(int64_t rows) const {
  int64_t common_scale = 1;
  for (const Link& link : links_) common_scale = std::lcm(common_scale, link.scale);
  Plan plan{std::vector<Pace>(links_.size())};
  std::map<int, int64_t> needed_lead;
  int64_t warm_up = 0;
  for (int i = size() - 1; i >= 0; --i) {
    Pace& pace = plan.paces[i];
    const auto needed = needed_lead.find(links_[i].stage->output.buffer);
    pace = {rows * common_scale / links_[i].scale, needed == needed_lead.end() ? 0 : needed->second};
    warm_up = std::max(warm_up, ceil_div(pace.lead, pace.rows).value());
    for (const Read& read : links_[i].reads) {
      const int64_t lead = read.stride * (pace.lead - 1) + read.last + 1;
      int64_t& most = needed_lead.try_emplace(read.buffer, lead).first->second;
      most = std::max(most, lead);
    }
  }

  // The rows of each buffer that one trip touches, after trips were added for the leads to build up.
  std::map<int, std::pair<int64_t, int64_t>> touched;
  const auto touch = [&](int buffer, int64_t first, int64_t end) {
    auto& span = touched.try_emplace(buffer, first, end).first->second;
    span = {std::min(span.first, first), std::max(span.second, end)};
  };
  for (int i = 0; i < size(); ++i) {
    Pace& pace = plan.paces[i];
    const Link& link = links_[i];
    pace.lead -= warm_up * pace.rows;
    plan.trips = max(plan.trips, ceil_div(link.stage->space[link.axis] - pace.lead, pace.rows));
    touch(link.stage->output.buffer, pace.lead, pace.lead + pace.rows);
    for (const Read& read : link.reads)
      touch(read.buffer, read.stride * pace.lead + read.first, read.stride * pace.lead + read.first);
  }
  for (const auto& [buffer, span] : touched) {
    if (buffers_[buffer].kind == Buffer::Kind::Workspace && chain_uses_.at(buffer) == uses_[buffer]) {
      plan.live_rows[buffer] = span.second - span.first;
    }
  }
  return plan;
}

LoopStep RowChain::to_loop(const Plan& plan, const std::string& counter, std::vector<Buffer>& buffers) const {
  for (const auto& [id, rows] : plan.live_rows) {
    Buffer& buffer = buffers[id];
    if ((buffer.row_pitch * rows).max() < buffer.size.max()) buffer.ring_rows = rows;
  }
  LoopStep loop{.counter = counter, .trips = plan.trips, .tiles_rows = true};
  const Dim trip = counter_symbol(counter, plan.trips);
  for (int i = 0; i < size(); ++i) {
    Stage stage = *links_[i].stage;
    const Dim begin = trip * plan.paces[i].rows + plan.paces[i].lead;
    stage.rows = {links_[i].axis, max(begin, 0),
                  min(begin + plan.paces[i].rows, stage.space[links_[i].axis])};
    loop.body.push_back({std::move(stage)});
  }
  return loop;
}

}  // namespace onnx2cpp::passes
