#include "codegen/kernels/formula_emitter.h"

#include <algorithm>
#include <utility>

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
    case Kind::Load:
      result = load(value, point);
      if (facts_.target.paired_loads) load_neighbour(value, point);
      break;
    case Kind::Compute: result = compute(value, point); break;
    default: bug("a reduction is needed before it is complete");
  }
  return point.values[value] = result;
}

Value FormulaEmitter::compute(int value, Point& point) {
  const std::vector<Expression>& formula = facts_.stage.formula;
  const Expression& expression = formula[value];
  const Op op = to_kernel_op(expression.op);
  // A code that was just clamped into range need not be narrowed and widened again.
  if (op == Op::Cast && expression.type == Type::Int32 && facts_.as_clamped(expression.operands[0]))
    return emit(formula[expression.operands[0]].operands[0], point);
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

Dim FormulaEmitter::element_at(int value, std::span<const Dim> position) const {
  if (const auto panels = panels_.find(value); panels != panels_.end()) {
    const Span& tile = box_[tiling_.column_axis];
    return panels->second.address(position, tile.begin, tile.count.value());
  }
  const Dim element = address(value, facts_.stage.formula[value].location, position);
  return facts_.has_aligned_groups(value) ? *exact_div(element, 4) : element;
}

/// Compilers cannot see through such a pointer. So they neither keep one for each offset, which a
/// microcontroller has no registers for, nor hold constants in registers that the sums need.
bool FormulaEmitter::needs_own_pointer(int value) const {
  if (facts_.stage.reduction() < 0 || !facts_.stage.formula[value].operands.empty()) return false;
  if (facts_.target.is_microcontroller()) return true;
  const auto is_unrolled = [&](int axis) { return box_[axis].begin.is_constant(); };
  return tiling_.reloads_constants && facts_.buffer_of(value).kind == ir::Buffer::Kind::Constant &&
         (facts_.is_in(StageFacts::Part::Epilogue, value) ||
          std::ranges::all_of(tiling_.window_order, is_unrolled));
}

std::pair<Value, Dim> FormulaEmitter::reach(int value, std::span<const Dim> position) {
  const Value pointer = memory_.at(value).pointer;
  const Dim element = element_at(value, position);
  if (!needs_own_pointer(value)) return {pointer, element};
  std::vector<Dim> corner;
  for (const Span& span : box_) corner.push_back(span.begin);
  const bool is_term = !facts_.is_in(StageFacts::Part::Epilogue, value);
  Dim start = element_at(value, corner);
  // Constants that lie side by side then share the pointer.
  if (!is_term && facts_.buffer_of(value).kind == ir::Buffer::Kind::Constant)
    start = start - start.constant_term();
  if (!(element - start).is_constant()) return {pointer, element};
  const int64_t size = bytes_of(pointer.type().element);
  const Value near = builder_.access(Op::Offset, pointer.type(), pointer, start * size);
  if (!is_term || !facts_.target.is_microcontroller() || tiling_.lanes == 1 ||
      is_narrow(facts_.stage.formula[value].type))
    return {near, element - start};
  // Helium's loads reach 508 bytes either way, so farther ones share another pointer.
  const int64_t span = 1008 / size;
  const int64_t middle = floor_div(element - start + span / 2, span).value() * span;
  return {middle == 0 ? near : builder_.access(Op::Offset, pointer.type(), near, middle * size),
          element - start - middle};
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
    // A matrix instruction reads no further lanes.
    return builder_.access(facts_.target.repeating_loads ? Op::LoadRepeated : Op::LoadFirst,
                           number(expression.type, point.lanes), pointer, element,
                           {builder_.index(tiling_.sum_lanes)});
  }

  if (!varies) {
    const int depth = tiling_.by_lane_axis;
    if (point.lanes != tiling_.min_lanes || depth < 0 || !exact_div(box_[depth].count, point.lanes) ||
        !facts_.is_contiguous(value, depth) || is_narrow(expression.type)) {
      return load_lanes({pointer, element, 1}, expression.type, 1);
    }
    const int64_t lane = (point.position[depth] - box_[depth].begin).value() % point.lanes;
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

/// Loads the tile's next vector early, if the two can become one instruction. The builder reuses it later.
void FormulaEmitter::load_neighbour(int value, const Point& point) {
  const int axis = tiling_.column_axis;
  const Expression& expression = facts_.stage.formula[value];
  const bool lies_beside =
      panels_.contains(value) || (tiling_.sum_axis < 0 && axis >= 0 && facts_.is_contiguous(value, axis));
  if (!lies_beside || point.lanes == 1 || !facts_.is_in(StageFacts::Part::Terms, value) ||
      facts_.is_guarded(axis) || is_narrow(expression.type) || !expression.operands.empty() ||
      !box_[axis].count.is_constant())
    return;
  const int64_t step = tiling_.sum_axis < 0 ? point.lanes : tiling_.columns_per_sum();
  const int64_t offset = (point.position[axis] - box_[axis].begin).value();
  if (offset % (2 * step) != 0 || offset + 2 * step > box_[axis].count.value()) return;
  Point next = point;
  next.position[axis] += step;
  load(value, next);
}

Values FormulaEmitter::spread_factors(int data, int weights, const Point& point) {
  const Span& columns = box_[tiling_.column_axis];
  const int64_t vector = (point.position[tiling_.column_axis] - columns.begin).value() / 4;
  const auto [panel, place] = reach(weights, point.position);
  const Value spread = builder_.load(panel, place, point.lanes);
  if (point.lanes > 1 && vector % 2 == 0 && 4 * vector + 8 <= columns.count.value())
    builder_.load(panel, place + 4, point.lanes);

  const auto [pointer, element] = reach(data, point.position);
  if (point.count != 4) {
    Value word;
    for (int i = 0; i < point.count.value(); ++i) {
      const Value byte = builder_.convert(Op::Cast, builder_.load(pointer, element + i), Type::Int32) & 0xff;
      word = i == 0 ? byte : word | (byte << (8 * i));
    }
    return {word, spread};
  }
  const int64_t lane = vector % 4;
  const int64_t words = std::min<int64_t>(columns.count.value() / 4 - (vector - lane), 4);
  if (words == 1) return {load_lanes({pointer, element, 1}, Type::Int32, 1), spread};
  const Value all = load_lanes({pointer, element - 4 * lane, words}, Type::Int32, 4);
  return {builder_.add(Op::SplatLane, all.type(), {all}, lane), spread};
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

Value FormulaEmitter::stored_form(int value, Point& point) {
  const Value result = to_lanes(emit(value, point), point.lanes);
  if (!facts_.stores_halves()) return result;
  const Value bits = builder_.add(Op::ToFloat16, number(Type::Int32, point.lanes), {result});
  return point.lanes == 1 ? builder_.convert(Op::Cast, bits, Type::UInt16) : bits;
}

void FormulaEmitter::store_interleaved(const Point& point) {
  Values rows;
  for (int64_t i = 0; i < facts_.extent(tiling_.interleaved_axis); ++i) {
    Point next = point;
    next.position[tiling_.interleaved_axis] = i;
    rows.push_back(stored_form(length(facts_.stage.formula) - 1, next));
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

/// Holds back a whole vector of 8-bit results that were clamped into range, which packing does for nothing.
bool FormulaEmitter::hold_codes(Point& point) {
  const ir::Stage& stage = facts_.stage;
  const std::optional<StageFacts::Clamped> code = facts_.as_clamped(length(stage.formula) - 1);
  if (!facts_.target.saturating_packs || !code || stage.formula.back().type != Type::Int8 ||
      point.lanes == 1 || point.count != point.lanes || stage.output.address.stride(point.lane_axis) != 1 ||
      !stage.output_lookups.empty() || stage.serial_axis >= 0)
    return false;
  const Dim element = address(-1, stage.output, point.position);
  if (element != held_.start + length(held_.vectors) * point.lanes) finish_stores();
  if (held_.vectors.empty()) held_ = {{}, element, code->zero_point};
  Value steps = to_lanes(emit(code->value, point), point.lanes);
  if (code->low + code->zero_point > INT8_MIN)
    steps = apply(Op::Max, {steps, static_cast<double>(code->low)});
  if (code->high + code->zero_point < INT8_MAX)
    steps = apply(Op::Min, {steps, static_cast<double>(code->high)});
  held_.vectors.push_back(steps);
  if (length(held_.vectors) == 4) finish_stores();
  return true;
}

void FormulaEmitter::finish_stores() {
  const Values vectors = std::exchange(held_.vectors, {});
  const int count = length(vectors);
  Values halves;
  for (int i = 0; i < count; i += 2) {
    halves.push_back(builder_.compute(Op::PackHalves, {vectors[i], vectors[std::min(i + 1, count - 1)]}));
    if (held_.zero_point == 0) continue;
    const Value both = builder_.literal(Scalar::from_int(Type::Int32, (held_.zero_point & 0xffff) * 0x10001));
    halves.back() = builder_.compute(Op::AddHalves, {halves.back(), both});
  }
  if (count == 0) return;
  const Value bytes = builder_.compute(Op::PackBytes, {halves.front(), halves.back()});
  builder_.store(memory_.at(-1).pointer, held_.start, bytes, count * bytes.lanes() / 4);
}

void FormulaEmitter::store_result(Point& point) {
  if (hold_codes(point)) return;
  // A store of narrow lanes drops their high bits, so a last step that only does that is left out.
  int value = length(facts_.stage.formula) - 1;
  const Expression& last = facts_.stage.formula[value];
  if (last.kind == Kind::Compute && (last.op == onnx2cpp::Op::Cast || last.op == onnx2cpp::Op::Bitcast) &&
      is_integer(last.type) && is_narrow(last.type) &&
      is_integer(facts_.stage.formula[last.operands[0]].type) && point.lanes > 1 &&
      facts_.varies(value, point.lane_axis)) {
    value = last.operands[0];
  }
  const Value result = stored_form(value, point);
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
