#include "codegen/kernels/formula_emitter.h"

#include <algorithm>

#include "codegen/kernels/lanes.h"

namespace onnx2cpp::kernel {

using ir::Expression;
using Kind = Expression::Kind;

FormulaEmitter::FormulaEmitter(Builder& builder, const StageFacts& facts, const Tiling& tiling,
                               std::map<int, Memory> memory, const std::vector<Span>& box)
    : builder_(builder), facts_(facts), tiling_(tiling), memory_(std::move(memory)), box_(box) {
  for (const int load : tiling.panels) panels_.try_emplace(load, facts, tiling, load);
}

Value FormulaEmitter::emit(int value, Point& point) {
  if (const auto known = point.values.find(value); known != point.values.end()) return known->second;
  const Expression& expression = facts_.stage.formula[value];
  Value result;
  switch (expression.kind) {
    case Kind::Literal: result = builder_.literal(expression.literal); break;
    case Kind::Coordinate:
      result = coordinate(expression, point, facts_.varies(value, point.lane_axis));
      break;
    case Kind::Load: result = load(value, point); break;
    case Kind::Compute: result = compute(value, point); break;
    default: bug("a reduction is needed before it is complete");
  }
  return point.values[value] = result;
}

Value FormulaEmitter::compute(int value, Point& point) {
  const std::vector<Expression>& formula = facts_.stage.formula;
  const Expression& expression = formula[value];
  const Op op = to_kernel_op(expression.op);
  if (op == Op::Add && is_float(expression.type) && point.lanes > 1) {
    for (const int side : {0, 1}) {
      const int product = expression.operands[side];
      if (formula[product].kind != Kind::Compute || formula[product].op != onnx2cpp::Op::Mul ||
          facts_.use_count(product) > 1)
        continue;
      return builder_.compute(
          Op::Fma, {emit(formula[product].operands[0], point), emit(formula[product].operands[1], point),
                    emit(expression.operands[1 - side], point)});
    }
  }
  Values operands;
  for (const int operand : expression.operands) operands.push_back(emit(operand, point));
  return compute_lanes(expression.op, expression.type, operands);
}

Value FormulaEmitter::lane_numbers(int lanes) {
  Values numbers;
  for (int lane = 0; lane < lanes; ++lane)
    numbers.push_back(builder_.literal(Scalar::from_int(Type::Int32, lane)));
  return builder_.add(Op::Pack, number(Type::Int32, lanes), numbers);
}

Value FormulaEmitter::int32(const Dim& dim) {
  if (dim.is_constant()) return builder_.literal(Scalar::from_int(Type::Int32, dim.value()));
  return builder_.convert(Op::Cast, builder_.index(dim), Type::Int32);
}

Value FormulaEmitter::lanes_in_use(const Point& point) {
  return lane_numbers(point.lanes) < int32(point.count);
}

Value FormulaEmitter::coordinate(const Expression& expression, const Point& point, bool varies) {
  const Dim first = expression.coordinate.at(point.position);
  if (!varies) return builder_.convert(Op::Cast, builder_.index(first), expression.type);
  const Value steps = lane_numbers(point.lanes) * int32(expression.coordinate.stride(point.lane_axis));
  return builder_.convert(Op::Cast, steps + int32(first), expression.type);
}

Dim FormulaEmitter::address(int value, const ir::Location& location, std::span<const Dim> position) const {
  const ir::Buffer& buffer = facts_.buffers[location.buffer];
  Dim element = location.address.at(position) - memory_.at(value).base;
  if (buffer.ring_rows == 0) return element;
  return element -
         floor_div(location.row->at(position), buffer.ring_rows) * buffer.row_pitch * buffer.ring_rows;
}

std::pair<Value, Dim> FormulaEmitter::reach(int value, std::span<const Dim> position) {
  const auto element_at = [&](std::span<const Dim> where) {
    if (const auto panels = panels_.find(value); panels != panels_.end()) {
      const Span& tile = box_[tiling_.column_axis];
      return panels->second.address(where, tile.begin, tile.count.value());
    }
    const Dim element = address(value, facts_.stage.formula[value].location, where);
    return facts_.has_aligned_groups(value) ? *exact_div(element, 4) : element;
  };
  const Value pointer = memory_.at(value).pointer;
  const Dim element = element_at(position);
  if (!facts_.target.is_microcontroller() || !facts_.is_in(StageFacts::Part::Terms, value) ||
      facts_.is_in(StageFacts::Part::Epilogue, value) || !facts_.stage.formula[value].operands.empty())
    return {pointer, element};
  // With few registers, all of a tile's loads must be at fixed offsets from one pointer.
  std::vector<Dim> corner;
  for (const Span& span : box_) corner.push_back(span.begin);
  const Dim start = element_at(corner);
  if (!(element - start).is_constant()) return {pointer, element};
  return {builder_.access(Op::Offset, pointer.type(), pointer, start * bytes_of(pointer.type().element)),
          element - start};
}

Dim FormulaEmitter::as_dim(Value lookup, const ir::Buffer& buffer) {
  const std::string symbol = fmt::format("lookup{}", lookup.id);
  builder_.bind(symbol, builder_.convert(Op::Cast, lookup, Type::Index));
  return Dim::symbol(symbol, 0, buffer.size.max());
}

Value FormulaEmitter::load(int value, Point& point) {
  const Expression& expression = facts_.stage.formula[value];
  const bool varies = facts_.varies(value, point.lane_axis);
  if (!varies && facts_.is_short_list(value) && point.position.back().is_constant())
    return builder_.literal(facts_.buffer_of(value).values.at(point.position.back().value()));
  auto [pointer, element] = reach(value, point.position);
  if (panels_.contains(value)) {
    const int lanes = varies ? point.lanes : 1;
    if (facts_.is_half(value))
      return builder_.access(Op::LoadHalf, number(Type::Float32, lanes), pointer, element);
    return load_lanes({pointer, element, lanes}, expression.type, lanes);
  }

  bool indexed = false;
  for (int k = 0; k < length(expression.operands); ++k) {
    const Value lookup = emit(expression.operands[k], point);
    if (lookup.lanes() > 1) {
      indexed = true;
      continue;
    }
    element += as_dim(lookup, facts_.buffer_of(value)) * expression.lookup_strides[k];
  }
  if (indexed) return load_indexed(value, point, element);

  // Halves have a vector's worth of padding after them.
  if (facts_.is_half(value))
    return builder_.access(Op::LoadHalf, number(Type::Float32, varies ? point.lanes : 1), pointer, element);
  if (tiling_.groups_columns() && point.lane_axis == tiling_.sum_axis) {
    return builder_.access(Op::LoadRepeated, number(expression.type, point.lanes), pointer, element,
                           {builder_.index(tiling_.sum_lanes)});
  }

  if (!varies) {
    const int depth = tiling_.by_lane_axis;
    if (point.lanes != tiling_.min_lanes || depth < 0 || box_[depth].count != point.lanes ||
        !facts_.is_contiguous(value, depth) || is_narrow(expression.type)) {
      return load_lanes({pointer, element, 1}, expression.type, 1);
    }
    const int64_t lane = (point.position[depth] - box_[depth].begin).value();
    const Value vector = load_lanes({pointer, element - facts_.stride(value, depth) * lane, point.lanes},
                                    expression.type, point.lanes);
    return builder_.add(Op::SplatLane, vector.type(), {vector}, lane);
  }
  if (facts_.is_contiguous(value, point.lane_axis))
    return load_lanes({pointer, element, point.count}, expression.type, point.lanes);
  const int across = tiling_.transposed_axis;
  if (across >= 0 && expression.type != Type::Bool && expression.operands.empty() &&
      facts_.is_contiguous(value, across) && box_[across].count != 1) {
    return load_transposed(value, point);
  }
  return load_lanes({pointer, element, point.count, facts_.stride(value, point.lane_axis)}, expression.type,
                    point.lanes);
}

Value FormulaEmitter::load_pair(int value, const Point& point, int which) {
  const auto [pointer, element] = reach(value, point.position);
  if (!facts_.has_aligned_groups(value)) return load_lanes({pointer, element + 2 * which, 1}, Type::Int32, 1);
  const Value both = builder_.load(pointer, element);
  return builder_.convert(Op::Cast, which == 0 ? both : both >> 32, Type::Int32);
}

Value FormulaEmitter::load_indexed(int value, Point& point, const Dim& address) {
  const Expression& expression = facts_.stage.formula[value];
  const Dim stride = facts_.stride(value, point.lane_axis);
  Value offsets = stride == 0 ? Value() : lane_numbers(point.lanes) * int32(stride);
  for (int k = 0; k < length(expression.operands); ++k) {
    Value lookup = emit(expression.operands[k], point);
    if (lookup.lanes() == 1) continue;
    if (expression.lookup_strides[k] != 1) lookup = lookup * int32(expression.lookup_strides[k]);
    offsets = offsets ? offsets + lookup : lookup;
  }
  if (point.count != point.lanes) offsets = select(lanes_in_use(point), offsets, 0);
  return builder_.access(Op::LoadIndexed, number(expression.type, point.lanes), memory_.at(value).pointer,
                         address, {offsets});
}

Value FormulaEmitter::load_transposed(int value, const Point& point) {
  // Each point of the tile asks for the whole square, and the builder reuses what the first one made.
  const int across = tiling_.transposed_axis;
  const int lanes = point.lanes;
  const int64_t row = (point.position[across] - box_[across].begin).value();
  const int64_t skipped = row / lanes * lanes;
  const Dim first = address(value, facts_.stage.formula[value].location, point.position) - row % lanes;
  const Dim width = min(box_[across].count - skipped, lanes);
  Values rows;
  for (int lane = 0; lane < lanes; ++lane) {
    const Dim element = first + facts_.stride(value, point.lane_axis) * (lane % point.count.value());
    rows.push_back(
        load_lanes({memory_.at(value).pointer, element, width}, facts_.stage.formula[value].type, lanes));
  }
  return interleave(rows)[row % lanes];
}

void FormulaEmitter::store_interleaved(const Point& point) {
  Values rows;
  for (int64_t i = 0; i < facts_.extent(tiling_.interleaved_axis); ++i) {
    Point next = point;
    next.position[tiling_.interleaved_axis] = i;
    rows.push_back(to_lanes(emit(length(facts_.stage.formula) - 1, next), point.lanes));
  }
  const Dim first = address(-1, facts_.stage.output, point.position);
  const int64_t total = point.count.value() * length(rows);
  rows = interleave(rows);
  for (int64_t done = 0; done < total; done += point.lanes)
    store_lanes({memory_.at(-1).pointer, first + done, min(total - done, point.lanes)},
                rows[done / point.lanes]);
}

void FormulaEmitter::prefetch_weights() {
  const auto& [load, panels] = *panels_.begin();
  Dim tile;
  int64_t tiles = 1;
  for (const Tiling::Reuse& along : *tiling_.panel_reuse) {
    const Dim number = floor_div(box_[along.axis].begin, tiling_.tile[along.axis]);
    tile = tile * along.tiles + (along.stops ? min(number, along.tiles - 1) : modulo(number, along.tiles));
    tiles *= along.tiles;
  }
  std::vector<Dim> corner;
  for (const Span& span : box_) corner.push_back(span.begin);
  int64_t terms = 1;
  for (const int axis : tiling_.window_order) terms *= box_[axis].count.max();
  const Span& columns = box_[tiling_.column_axis];
  const int64_t line = kAlignment / bytes_of(facts_.buffer_of(load).type);
  for (const Dim& element : panels.ahead(corner, columns.count.value(), terms, tile, tiles, line))
    builder_.access(Op::Prefetch, {}, memory_.at(load).pointer, element);
}

void FormulaEmitter::prefetch_epilogue(const Point& point) {
  const auto prefetch = [&](int value, const ir::Location& location) {
    if (facts_.is_distant(location.buffer) && location.address.stride(point.lane_axis) == 1)
      builder_.access(Op::Prefetch, {}, memory_.at(value).pointer, address(value, location, point.position));
  };
  prefetch(-1, facts_.stage.output);
  for (const int load : facts_.loads(StageFacts::Part::Epilogue)) {
    if (facts_.stage.formula[load].operands.empty()) prefetch(load, facts_.stage.formula[load].location);
  }
}

void FormulaEmitter::store_result(Point& point) {
  // A store of narrow lanes drops their high bits, so a last step that only does that is left out.
  int value = length(facts_.stage.formula) - 1;
  const Expression& last = facts_.stage.formula[value];
  if (last.kind == Kind::Compute && (last.op == onnx2cpp::Op::Cast || last.op == onnx2cpp::Op::Bitcast) &&
      is_integer(last.type) && is_narrow(last.type) &&
      is_integer(facts_.stage.formula[last.operands[0]].type) && point.lanes > 1 &&
      facts_.varies(value, point.lane_axis)) {
    value = last.operands[0];
  }
  const Value result = to_lanes(emit(value, point), point.lanes);
  const ir::Location& output = facts_.stage.output;
  const Value pointer = memory_.at(-1).pointer;
  Dim element = address(-1, output, point.position);
  for (int k = 0; k < length(facts_.stage.output_lookups); ++k) {
    element += as_dim(emit(facts_.stage.output_lookups[k], point), facts_.buffers[output.buffer]) *
               facts_.stage.output_lookup_strides[k];
  }
  store_lanes({pointer, element, point.count, point.lanes == 1 ? 1 : output.address.stride(point.lane_axis)},
              result);
}

}  // namespace onnx2cpp::kernel
