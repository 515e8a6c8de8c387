#include "compiler/passes/byte_rings.h"

#include <algorithm>
#include <set>

#include "compiler/passes/row_chain.h"

namespace onnx2cpp::passes {
namespace {

using namespace ir;
using Kind = Expression::Kind;

struct Interval {
  int64_t low = INT32_MIN, high = INT32_MAX;
};

/// Bounds of an integer value of the formula, or those of Int32 where none is known.
Interval bounds_of(const Stage& stage, int position) {
  const Expression& value = stage.formula[position];
  Interval whole;
  if (value.type == Type::UInt8) {
    whole = {0, UINT8_MAX};
  } else if (value.type == Type::Int8) {
    whole = {INT8_MIN, INT8_MAX};
  } else if (value.type == Type::Int16) {
    whole = {INT16_MIN, INT16_MAX};
  } else if (value.type != Type::Int32) {
    return whole;
  }
  if (value.kind == Kind::Literal) return {value.literal.as_int(), value.literal.as_int()};
  if (value.kind != Kind::Compute) return whole;
  const auto operand = [&](int i) { return bounds_of(stage, value.operands[i]); };
  Interval found = whole;
  if (value.op == Op::Cast) {
    found = operand(0);
  } else if (value.op == Op::Min || value.op == Op::Max || value.op == Op::Add || value.op == Op::Sub) {
    const Interval a = operand(0);
    const Interval b = operand(1);
    if (value.op == Op::Min) found = {std::min(a.low, b.low), std::min(a.high, b.high)};
    if (value.op == Op::Max) found = {std::max(a.low, b.low), std::max(a.high, b.high)};
    if (value.op == Op::Add) found = {a.low + b.low, a.high + b.high};
    if (value.op == Op::Sub) found = {a.low - b.high, a.high - b.low};
  }
  return found.low >= whole.low && found.high <= whole.high ? found : whole;
}

/// Makes the stage store its result plus `addend`, as `type`.
void convert_result(Stage& stage, int64_t addend, Type type) {
  std::vector<Expression>& formula = stage.formula;
  const auto cast_to = [&](Type to) {
    formula.push_back({.kind = Kind::Compute, .type = to, .op = Op::Cast, .operands = {length(formula) - 1}});
  };
  const bool was_cast = formula.back().kind == Kind::Compute && formula.back().op == Op::Cast &&
                        formula.back().operands[0] == length(formula) - 2 &&
                        formula[formula.size() - 2].type == Type::Int32;
  if (was_cast) {
    formula.pop_back();
  } else {
    cast_to(Type::Int32);
  }
  if (addend != 0) {
    formula.push_back({.type = Type::Int32, .literal = Scalar::from_int(Type::Int32, addend)});
    formula.push_back({.kind = Kind::Compute,
                       .type = Type::Int32,
                       .op = Op::Add,
                       .operands = {length(formula) - 2, length(formula) - 1}});
  }
  cast_to(type);
}

/// Whether the stage only adds a constant to the bytes of another buffer, which is laid out like its own.
bool only_widens(const Stage& stage, const std::vector<Buffer>& buffers) {
  const Expression& load = stage.formula[0];
  if (load.kind != Kind::Load || !load.operands.empty() || load.location.address != stage.output.address)
    return false;
  const Buffer& from = buffers[load.location.buffer];
  const Buffer& to = buffers[stage.output.buffer];
  const auto keeps_distances = [&](const Expression& value) {
    if (value.kind != Kind::Compute) return value.kind == Kind::Literal;
    return value.op == Op::Cast ? bytes_of(value.type) > 1
                                : (value.op == Op::Add || value.op == Op::Sub) &&
                                      stage.formula[value.operands[1]].kind == Kind::Literal;
  };
  return from.kind == Buffer::Kind::Workspace && from.type == Type::UInt8 && from.size == to.size &&
         from.row_pitch == to.row_pitch &&
         std::ranges::all_of(std::span(stage.formula).subspan(1), keeps_distances);
}

/// Whether each of the stage's loads from the buffer is of a known window of rows.
bool reads_by_rows(const Stage& stage, int buffer) {
  return row_axis_of(stage) >= 0 && std::ranges::all_of(stage.formula, [&](const Expression& value) {
           return value.location.buffer != buffer ||
                  (value.operands.empty() && rows_read(stage, row_axis_of(stage), value.location));
         });
}

bool reads_widely(const Expression& value, const ByteOrigins& origins) {
  return value.kind == Kind::Load && value.type == Type::Int16 && origins.contains(value.location.buffer);
}

/// Points the load at new scratch, and returns the stage that fills that with the rows it is about to read.
Stage widening_for(const Stage& reader, Location& load, int64_t origin, std::vector<Buffer>& buffers) {
  Buffer scratch{
      .type = Type::Int16, .size = buffers[load.buffer].size, .row_pitch = buffers[load.buffer].row_pitch};
  const Shape space{floor_div(scratch.size, scratch.row_pitch), scratch.row_pitch};
  Stage stage{.space = space,
              .output_rank = 2,
              .formula = {{.kind = Kind::Load,
                           .type = Type::UInt8,
                           .location = {load.buffer, row_major_address(space), axis(0)}}},
              .output = {length(buffers), row_major_address(space), axis(0)},
              .origins = reader.origins,
              .description = to_string(space)};
  convert_result(stage, origin, Type::Int16);
  if (const std::optional<RowRange>& rows = reader.rows) {
    const RowsRead read = *rows_read(reader, rows->axis, load);
    const int64_t most = (rows->most - 1) * read.stride + read.last - read.first + 1;
    const Dim begin = max(rows->begin * read.stride + read.first, 0);
    const Dim end = min((rows->end - 1) * read.stride + read.last + 1, space[0]);
    // Nothing is needed in a trip in which the reader is idle.
    stage.rows = {0, begin, min(end, begin + (rows->end - rows->begin) * most), most};
    make_ring(scratch, most);
    scratch.lasts_one_trip = true;
  }
  load.buffer = length(buffers);
  buffers.push_back(scratch);
  return stage;
}

void insert_widenings(Steps& steps, std::vector<Buffer>& buffers, const ByteOrigins& origins) {
  Steps result;
  for (Step& step : steps) {
    if (auto* loop = std::get_if<LoopStep>(&step.action)) insert_widenings(loop->body, buffers, origins);
    if (auto* stage = std::get_if<Stage>(&step.action)) {
      for (Expression& value : stage->formula) {
        if (reads_widely(value, origins))
          result.push_back(
              {widening_for(*stage, value.location, origins.at(value.location.buffer), buffers)});
      }
    }
    result.push_back(std::move(step));
  }
  steps = std::move(result);
}

}  // namespace

ByteOrigins narrow_buffers(Schedule& schedule) {
  std::vector<Buffer>& buffers = schedule.buffers;
  struct Users {
    std::vector<int> writers, readers;
    bool are_stages = true;
  };
  std::vector<Users> users(buffers.size());
  for (int i = 0; i < length(schedule.steps); ++i) {
    const auto* stage = std::get_if<Stage>(&schedule.steps[i].action);
    for (const int id : buffers_of(schedule.steps[i])) {
      users[id].are_stages &= stage != nullptr && !(stage->in_place && stage->output.buffer == id);
      (stage != nullptr && stage->output.buffer == id ? users[id].writers : users[id].readers).push_back(i);
    }
  }
  const auto stage_at = [&](int i) -> Stage& { return std::get<Stage>(schedule.steps[i].action); };

  ByteOrigins origins;
  std::set<int, std::greater<>> needless;
  for (int id = 0; id < length(buffers); ++id) {
    Buffer& buffer = buffers[id];
    const auto& [writers, readers, are_stages] = users[id];
    if (buffer.kind != Buffer::Kind::Workspace || buffer.type != Type::Int16 || !are_stages ||
        writers.size() != 1 || !exact_div(buffer.size, buffer.row_pitch) ||
        !std::ranges::all_of(readers, [&](int i) { return reads_by_rows(stage_at(i), id); }))
      continue;
    const Stage& writer = stage_at(writers[0]);
    const Interval bounds = bounds_of(writer, length(writer.formula) - 1);
    if (bounds.high - bounds.low > UINT8_MAX) continue;
    const int source = writer.formula[0].location.buffer;
    if (!only_widens(writer, buffers) || !users[source].are_stages ||
        users[source].writers.back() > writers[0] || origins.contains(source)) {
      buffer.type = Type::UInt8;
      origins[id] = bounds.low;
      continue;
    }
    origins[source] = bounds.low;
    needless.insert(writers[0]);
    for (const int reader : readers) {
      for_each_location(schedule.steps[reader], false, [&](Location& location) {
        if (location.buffer == id) location.buffer = source;
      });
    }
  }
  for (const int position : needless) schedule.steps.erase(schedule.steps.begin() + position);
  return origins;
}

void widen_rows(Schedule& schedule, const ByteOrigins& origins) {
  std::set<int> read_whole;
  for_each_stage(schedule.steps, [&](const Stage& stage) {
    for (const Expression& value : stage.formula) {
      if (!stage.rows && reads_widely(value, origins)) read_whole.insert(value.location.buffer);
    }
  });
  ByteOrigins kept = origins;
  for_each_stage(schedule.steps, [&](Stage& stage) {
    const int id = stage.output.buffer;
    if (!origins.contains(id) || stage.formula.back().type != Type::Int16) return;
    if (schedule.buffers[id].lasts_one_trip || read_whole.contains(id)) {
      // The scratch would be as large as the buffer, so that may as well be wide.
      schedule.buffers[id].type = Type::Int16;
      kept.erase(id);
    } else {
      convert_result(stage, -origins.at(id), Type::UInt8);
    }
  });
  insert_widenings(schedule.steps, schedule.buffers, kept);
}

}  // namespace onnx2cpp::passes
