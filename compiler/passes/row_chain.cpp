#include "compiler/passes/row_chain.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/passes/accumulate_rows.h"

namespace onnx2cpp::passes {

using namespace ir;

namespace {

/// The first stage's scale, which stages that enlarge the picture divide.
constexpr int64_t kFirstScale = int64_t{256} * 81 * 25;

/// Without those that it crops.
Dim stored_elements(const Stage& stage) {
  Dim count = 1;
  for (const Guard& crop : stage.crops) count *= crop.limit;
  for (int i = 0; i < stage.output_rank; ++i) {
    if (std::ranges::none_of(stage.crops, [&](const Guard& crop) { return crop.coordinate.uses(i); }))
      count *= stage.space[i];
  }
  return count;
}

/// Copies what `writer` stores from `source` to its real place.
Stage copy_of(const Stage& writer, int source) {
  Stage copy{
      .space = {writer.space.begin(), writer.space.begin() + writer.output_rank},
      .output_rank = writer.output_rank,
      .formula = {{.kind = Expression::Kind::Load,
                   .type = writer.formula.back().type,
                   .location = writer.output}},
      .crops = writer.crops,
      .output = writer.output,
      .origins = writer.origins,
      .description = to_string(Shape(writer.space.begin(), writer.space.begin() + writer.output_rank))};
  copy.formula[0].location.buffer = source;
  return copy;
}

}  // namespace

void make_ring(Buffer& buffer, int64_t rows) {
  if ((buffer.row_pitch * rows).max() < buffer.size.max()) buffer.ring_rows = rows;
}

int row_axis_of(const Stage& stage) {
  if (accumulates_rows(stage)) return stage.serial_axis;
  const std::optional<Affine>& row = stage.output.row;
  for (int i = 0; row && row->is_static() && i < row->rank(); ++i) {
    const Affine within = row->with_stride(i, 0);
    if (row->uses(i) && within.lowest(stage.space) == 0 && within.highest(stage.space) + 1 == row->stride(i))
      return i;
  }
  return -1;
}

const RowChain::Link* RowChain::writer_of(int buffer) const {
  const auto found =
      std::ranges::find(links_, buffer, [](const Link& link) { return link.stage->output.buffer; });
  return found == links_.end() ? nullptr : &*found;
}

bool RowChain::is_private(int buffer) const {
  return buffers_[buffer].kind == Buffer::Kind::Workspace && chain_uses_.at(buffer) == uses_[buffer];
}

std::optional<RowsRead> rows_read(const Stage& stage, int axis, const Location& location) {
  if (!location.row || !location.row->is_static() || location.row->stride(axis).value() <= 0)
    return std::nullopt;
  const Affine window = location.row->with_stride(axis, 0);
  const Dim first = window.lowest(stage.space);
  const Dim last = window.highest(stage.space);
  if (!first.is_constant() || !last.is_constant()) return std::nullopt;
  return RowsRead{location.buffer, location.row->stride(axis).value(), first.value(), last.value()};
}

bool RowChain::append(const Stage& stage) {
  const Location& output = stage.output;
  const int row_axis = row_axis_of(stage);
  const bool accumulates = accumulates_rows(stage);
  if ((stage.in_place && !accumulates) || row_axis < 0 || buffers_[output.buffer].row_pitch == 1 ||
      std::ranges::count(stage.factors, row_axis, &Factor::output_axis) > 0)
    return false;
  const Link* sibling = writer_of(output.buffer);
  // Earlier links may still need what the stage would overwrite.
  if (sibling == nullptr && chain_uses_.contains(output.buffer)) return false;

  const int64_t height = accumulates ? 1 : output.row->stride(row_axis).value();
  Link link{&stage, row_axis, height, sibling != nullptr ? sibling->scale / sibling->height * height : 0};
  for (const Expression& value : stage.formula) {
    if (value.kind != Expression::Kind::Load) continue;
    const Link* writer = writer_of(value.location.buffer);
    if (writer == nullptr) {
      if (value.location.buffer == output.buffer && !accumulates) return false;
      continue;
    }
    const std::optional<RowsRead> read = rows_read(stage, row_axis, value.location);
    const int64_t scale = read ? writer->scale / writer->height * read->stride : 0;
    if (!read || (link.scale != 0 && link.scale != scale)) return false;
    link.scale = scale;
    link.reads.push_back(*read);
  }
  if (link.scale == 0) {
    // A side branch that starts from outside the chain keeps pace with a link of its own height.
    const auto peer = std::ranges::find(links_, stage.space[row_axis],
                                        [](const Link& other) { return other.stage->space[other.axis]; });
    if (peer == links_.end() && !links_.empty()) return false;
    link.scale = links_.empty() ? kFirstScale * height : peer->scale;
  }
  if (link.scale % height != 0 || link.scale > kFirstScale * kFirstScale) return false;
  links_.push_back(std::move(link));
  for (const int buffer : buffers_of({stage})) ++chain_uses_[buffer];
  return true;
}

RowChain::Plan RowChain::plan(int64_t rows, bool is_fine) const {
  int64_t common_scale = 1;
  for (const Link& link : links_) common_scale = std::lcm(common_scale, link.scale);
  Plan plan{std::vector<Pace>(links_.size())};
  std::map<int, std::pair<int64_t, int64_t>> needed;  // Rows of a buffer, before and after a band.
  int64_t warm_up = 0;
  for (int i = size() - 1; i >= 0; --i) {
    const Link& link = links_[i];
    Pace& pace = plan.paces[i];
    pace.unit = common_scale / link.scale;
    pace.rows = rows * pace.unit;
    if (const auto found = needed.find(link.stage->output.buffer); found != needed.end()) {
      // Others need every row, whichever ones the chain skips.
      const int64_t least = is_private(link.stage->output.buffer) ? std::numeric_limits<int64_t>::min() : 0;
      pace.before = std::max(ceil_div(found->second.first, link.height).value(), least);
      pace.lead = pace.after = std::max(ceil_div(found->second.second, link.height).value(), least);
    }
    warm_up = std::max(warm_up, ceil_div(pace.lead, pace.rows).value());
    for (const RowsRead& read : link.reads) {
      const std::pair margins(read.stride * pace.before - read.first,
                              read.stride * (pace.after - 1) + read.last + 1);
      auto& most = needed.try_emplace(read.buffer, margins).first->second;
      most = {std::max(most.first, margins.first), std::max(most.second, margins.second)};
    }
  }

  // Trips are added at the start for the leads to build up.
  for (int i = 0; i < size(); ++i) {
    Pace& pace = plan.paces[i];
    pace.lead -= warm_up * pace.rows;
    plan.trips = max(plan.trips, ceil_div(links_[i].stage->space[links_[i].axis] - pace.lead, pace.rows));
  }
  constexpr int64_t kMostParts = 64;
  if (is_fine && std::ranges::all_of(links_, [](const Link& link) { return link.height == 1; }))
    plan.parts = std::min(std::ranges::max(plan.paces, {}, &Pace::unit).unit, kMostParts);
  count_live_rows(plan);
  return plan;
}

void RowChain::count_live_rows(Plan& plan) const {
  std::set<int> lasting;
  for (int64_t part = 0; part < plan.parts; ++part) {
    // For each buffer: the first row that is still needed, the first new one, and the end of the new ones.
    std::map<int, std::array<int64_t, 3>> spans;
    std::set<int> read;
    for (int i = 0; i < size(); ++i) {
      const Link& link = links_[i];
      const int64_t begin = plan.end_after(i, part).value();
      const int64_t first = begin * link.height;
      const int64_t end = plan.end_after(i, part + 1).value() * link.height;
      auto& span = spans.try_emplace(link.stage->output.buffer, std::array{first, first, end}).first->second;
      if (span[1] != first || span[2] != end) lasting.insert(link.stage->output.buffer);
      span = {std::min(span[0], first), span[1], std::max(span[2], end)};
      for (const RowsRead& source : link.reads) {
        int64_t& needed = spans.at(source.buffer)[0];
        needed = std::min(needed, source.stride * begin + source.first);
        read.insert(source.buffer);
      }
    }
    for (const auto& [buffer, span] : spans) {
      if (span[0] < span[1]) lasting.insert(buffer);
      if (!is_private(buffer) && !read.contains(buffer)) continue;
      int64_t& rows = (is_private(buffer) ? plan.live_rows : plan.passing_rows)[buffer];
      rows = std::max(rows, span[2] - span[0]);
    }
  }
  // A ring wraps only between the rows that its writer stores together.
  for (auto* rings : {&plan.live_rows, &plan.passing_rows}) {
    for (auto& [buffer, rows] : *rings) {
      int64_t height = 1;
      for (const Link& link : links_) {
        if (link.stage->output.buffer == buffer) height = std::lcm(height, link.height);
      }
      rows = ceil_div(rows, height).value() * height;
    }
  }
  for (const auto& [buffer, live] : plan.live_rows) {
    if (!lasting.contains(buffer)) plan.fleeting.push_back(buffer);
  }
}

LoopStep RowChain::to_loop(const Plan& plan, const std::string& counter, std::vector<Buffer>& buffers) const {
  for (const auto& [id, rows] : plan.live_rows) make_ring(buffers[id], rows);
  for (const int id : plan.fleeting) buffers[id].lasts_one_trip = true;
  LoopStep loop{.counter = counter, .trips = plan.trips * plan.parts, .tiles_rows = true};
  const Dim trip = counter_symbol(counter, loop.trips);
  for (int i = 0; i < size(); ++i) {
    Stage stage = *links_[i].stage;
    stage.rows = {links_[i].axis, max(plan.end_after(i, trip), 0),
                  min(plan.end_after(i, trip + 1), stage.space[links_[i].axis]),
                  ceil_div(plan.paces[i].rows, plan.parts).value()};
    loop.body.push_back({std::move(stage)});
  }
  return loop;
}

int RowChain::position_in_loop(int position, const Plan& plan, bool has_tasks) const {
  const auto is_copied = [&](const Link& link) {
    return has_tasks && plan.passing_rows.contains(link.stage->output.buffer);
  };
  return position + static_cast<int>(std::ranges::count_if(std::span(links_).first(position), is_copied));
}

std::optional<LoopStep> RowChain::to_tasks(const Plan& plan, int tasks, const std::string& counter,
                                           std::vector<Buffer>& buffers) const {
  Dim units;
  int64_t warm_up = 0;
  double work = 0;
  double repeated = 0;
  std::map<int, Dim> written;
  for (int i = 0; i < size(); ++i) {
    const Pace& pace = plan.paces[i];
    const Stage& stage = *links_[i].stage;
    if (accumulates_rows(stage)) return std::nullopt;
    const Dim& extent = stage.space[links_[i].axis];
    units = max(units, ceil_div(extent, pace.unit));
    warm_up = std::max(warm_up, ceil_div(pace.lead + pace.before, pace.rows).value());
    const auto terms = static_cast<double>(stage.factors.empty() ? element_count(stage.space).max() : 0);
    work += terms;
    repeated += terms * static_cast<double>(std::max<int64_t>(pace.before + pace.after, 0) * (tasks - 1)) /
                static_cast<double>(extent.max());
    written[stage.output.buffer] += stored_elements(stage);
  }
  // What the chain both reads and leaves behind goes through a ring, so the chain must make all of it.
  const auto is_partial = [&](const auto& entry) {
    return !always_at_most(buffers[entry.first].size, written[entry.first]);
  };
  if (plan.parts > 1 || repeated > 0.15 * work || units.max() < 4 * tasks ||
      std::ranges::any_of(plan.passing_rows, is_partial))
    return std::nullopt;

  std::map<int, int> rings;
  for (const auto* rows : {&plan.live_rows, &plan.passing_rows}) {
    for (const auto& [id, count] : *rows) {
      Buffer ring = buffers[id];
      ring.kind = Buffer::Kind::Workspace;
      ring.copies = tasks;
      make_ring(ring, count);
      rings[id] = length(buffers);
      buffers.push_back(ring);
    }
  }

  const Dim task = Dim::symbol(kTask, 0, tasks - 1);
  const Dim first = floor_div(units * task, tasks);
  const Dim last = floor_div(units * (task + 1), tasks);
  LoopStep loop{.counter = counter, .tiles_rows = true, .tasks = tasks};
  for (const Pace& pace : plan.paces) {
    loop.trips = max(loop.trips, warm_up + ceil_div(ceil_div(units, tasks) * pace.unit +
                                                        std::max<int64_t>(pace.after, 0) - pace.lead,
                                                    pace.rows));
  }
  const Dim trip = counter_symbol(counter, loop.trips);
  for (int i = 0; i < size(); ++i) {
    const Pace& pace = plan.paces[i];
    const Link& link = links_[i];
    const auto add = [&](Stage stage, int64_t before, int64_t after) {
      const Dim begin = first * pace.unit + (trip - warm_up) * pace.rows + pace.lead;
      stage.rows = {link.axis, max(max(begin, first * pace.unit - before), 0),
                    min(min(begin + pace.rows, last * pace.unit + after), stage.space[link.axis]), pace.rows};
      loop.body.push_back({std::move(stage)});
    };
    add(*link.stage, pace.before, pace.after);
    for_each_location(loop.body.back(), false, [&](Location& location) {
      if (rings.contains(location.buffer)) location.buffer = rings[location.buffer];
    });
    const int buffer = link.stage->output.buffer;
    if (plan.passing_rows.contains(buffer)) add(copy_of(*link.stage, rings[buffer]), 0, 0);
  }
  return loop;
}

}  // namespace onnx2cpp::passes
