#include "compiler/passes/stage_writer.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace onnx2cpp::passes {

using namespace ir;
using Kind = Expression::Kind;

/// Builds one stage, by following operands back from its result until they are in memory.
class StageWriter::Formula {
 public:
  Formula(StageWriter& writer, const Node& result, const Location& destination)
      : writer_(writer), placement_(writer.placement_), result_(result) {
    stage_.space = result.shape;
    stage_.output_rank = result.rank();
    stage_.output = destination;
  }

  /// The node's element at `position`, which is given in the stage's axes.
  int read(const Node& node, const IndexMap& position) {
    if (const std::optional<Scalar> value = uniform_value(node)) return literal(*value);
    if (const auto* view = node.as<View>()) return read(*node.operands[0], compose(view->map, position));
    if (const std::optional<Location> location = placement_.location(node))
      return load(node, location->through(position));
    for (auto [known, end] = fused_.equal_range(&node); known != end; ++known) {
      if (known->second.first == position) return known->second.second;
    }
    const int value = compute(node, position);
    fused_.emplace(&node, std::pair(position, value));
    return value;
  }

  int compute(const Node& node, const IndexMap& position) {
    const int value =
        std::visit(Overloaded{
                       [&](const Index&) { return coordinate(position[0], node.type); },
                       [&](const Extents& p) { return choose_extent(node, p, position); },
                       [&](const Map& p) {
                         std::vector<int> operands;
                         for (const Node* operand : node.operands)
                           operands.push_back(read(*operand, position));
                         return apply(p.op, node.type, operands);
                       },
                       [&](const Gather& p) { return gather(node, p, position); },
                       [&](const Reduce& p) { return reduction(node, Kind::Reduce, p.combine, {&p.map, 1}); },
                       [&](const Contract& p) { return reduction(node, Kind::Contract, Op::Add, p.maps); },
                       [&](const Transform&) { return transform(node); },
                       [](const auto&) -> int { bug("a node is neither in memory nor computable"); },
                   },
                   node.primitive);
    if (node.origin && std::ranges::count(stage_.origins, node.origin) == 0) {
      stage_.origins.insert(
          node.is<Reduce, Contract, Transform>() ? stage_.origins.begin() : stage_.origins.end(),
          node.origin);
    }
    return value;
  }

  int load(const Node& node, const Location& location, std::vector<int> lookups = {},
           std::vector<Dim> strides = {}) {
    const std::string shape = to_string(node.shape);
    if (std::ranges::count(operand_shapes_, shape) == 0) operand_shapes_.push_back(shape);
    return add({.kind = Kind::Load,
                .type = node.type,
                .operands = std::move(lookups),
                .location = location,
                .lookup_strides = std::move(strides)});
  }

  /// Writes the updates over the data, which is already in place.
  void scatter(const Scatter& scatter) {
    const Node& updates = *result_.operands[1];
    const IndexMap position = identity_map(updates.shape);
    stage_.space = updates.shape;
    stage_.output_rank = updates.rank();
    stage_.in_place = true;
    for (int k = 0; k < length(scatter.axes); ++k) {
      stage_.output_lookups.push_back(
          clamped_index(*result_.operands[k + 2], position, result_.shape[scatter.axes[k]]));
      stage_.output_lookup_strides.push_back(stage_.output.address.stride(scatter.axes[k]));
    }
    stage_.output = stage_.output.through(scatter.map);
    const int update = read(updates, position);
    if (!scatter.combine) {
      finish(update);
      return;
    }
    const int old = load(result_, stage_.output, stage_.output_lookups, stage_.output_lookup_strides);
    finish(apply(*scatter.combine, result_.type, {old, update}));
  }

  /// Computes the first slice of a prefix, or each later one from the slice before.
  void prefix(const Prefix& prefix, bool first) {
    const Dim& extent = result_.shape[prefix.axis];
    stage_.space[prefix.axis] = first ? min(extent, 1) : max(extent - 1, 0);
    IndexMap position = identity_map(stage_.space);
    const Location previous = stage_.output.through(position);
    position[prefix.axis] = position[prefix.axis] + (first ? 0 : 1);
    stage_.output = stage_.output.through(position);
    stage_.in_place = true;
    stage_.serial_axis = first ? -1 : prefix.axis;
    const int next = read(*result_.operands[0], position);
    finish(first ? next : apply(prefix.combine, result_.type, {load(result_, previous), next}));
  }

  void finish(int value) {
    if (value != length(stage_.formula) - 1) apply(Op::Cast, result_.type, {value});
    if (transform_ != nullptr) use_block_axes(*transform_);
    if (std::ranges::count(stage_.space, Dim(0)) > 0) return;
    if (stage_.origins.empty() && result_.origin) stage_.origins.push_back(result_.origin);
    stage_.description = fmt::format("{}{}{}", fmt::join(operand_shapes_, ", "),
                                     operand_shapes_.empty() ? "" : " -> ", to_string(result_.shape));
    writer_.steps_.push_back({std::move(stage_)});
  }

 private:
  int add(Expression value) {
    const auto same = std::ranges::find(stage_.formula, value);
    if (same != stage_.formula.end()) return static_cast<int>(same - stage_.formula.begin());
    stage_.formula.push_back(std::move(value));
    return length(stage_.formula) - 1;
  }

  int literal(Scalar value) { return add({.kind = Kind::Literal, .type = value.type, .literal = value}); }

  int coordinate(const Affine& value, Type type) {
    if (value.rank() == 0 && value.is_static())
      return literal(Scalar::from_int(type, value.offset().value()));
    return add({.kind = Kind::Coordinate, .type = type, .coordinate = value});
  }

  int apply(Op op, Type type, std::vector<int> operands) {
    return add({.kind = Kind::Compute, .type = type, .op = op, .operands = std::move(operands)});
  }

  int choose_extent(const Node& node, const Extents& extents, const IndexMap& position) {
    int value = coordinate(extents.values[0], node.type);
    for (int i = 1; i < length(extents.values); ++i) {
      const int here = apply(Op::Equal, Type::Bool,
                             {coordinate(row_major_address(node.shape).through(position), Type::Int32),
                              coordinate(i, Type::Int32)});
      value = apply(Op::Select, node.type, {here, coordinate(extents.values[i], node.type), value});
    }
    return value;
  }

  /// The index as an Int32 or Int64 in [0, limit).
  int clamped_index(const Node& index, const IndexMap& position, const Dim& limit) {
    int value = read(index, position);
    const Type type = bytes_of(index.type) < 4 || index.type == Type::Int32 ? Type::Int32 : Type::Int64;
    if (type != index.type) value = apply(Op::Cast, type, {value});
    const Node& source = viewed(viewed(index).is<Gather>() ? *viewed(index).operands[0] : index);
    if (const auto* table = source.as<Constant>()) {
      const auto in_range = [&](int64_t each) { return each >= 0 && each < limit.min(); };
      if (std::ranges::all_of(table->values.to_ints(), in_range)) return value;
    }
    value =
        apply(Op::Min, type, {value, coordinate(min(limit - 1, identity_of(Op::Min, type).as_int()), type)});
    return apply(Op::Max, type, {value, coordinate(0, type)});
  }

  int gather(const Node& node, const Gather& gather, const IndexMap& position) {
    const Node& data = *node.operands[0];
    Location location = writer_.in_memory(data);
    std::vector<int> lookups;
    std::vector<Dim> strides;
    for (int k = 0; k < length(gather.axes); ++k) {
      lookups.push_back(clamped_index(*node.operands[k + 1], position, data.shape[gather.axes[k]]));
      strides.push_back(location.address.stride(gather.axes[k]));
      if (location.row && location.row->uses(gather.axes[k])) location.row.reset();
    }
    return load(data, location.through(compose(gather.map, position)), lookups, strides);
  }

  int reduction(const Node& node, Kind kind, Op combine, std::span<const IndexMap> maps) {
    stage_.space = iteration_space(node);
    std::vector<int> operands;
    for (int k = 0; k < length(maps); ++k) {
      const Node& operand = *node.operands[k];
      add_guards(stage_.guards, maps[k], operand.shape);
      const std::optional<Location> transposed =
          kind == Kind::Contract ? transpose_for_vectors(node, k) : std::nullopt;
      const int value = transposed ? load(operand, transposed->through(maps[k])) : read(operand, maps[k]);
      operands.push_back(operand.type == node.type ? value : apply(Op::Cast, node.type, {value}));
    }
    return add({.kind = kind, .type = node.type, .op = combine, .operands = operands});
  }

  /// The node's own axes follow the result's until the formula is complete.
  int transform(const Node& node) {
    transform_ = &node;
    const Transform& transform = *node.as<Transform>();
    const Node& operand = *node.operands[0];
    const int blocks = length(transform.blocks);
    const int count = length(transform.matrices);
    IndexMap columns;
    for (int i = 0; i < blocks + count; ++i)
      columns.push_back(axis(node.rank() + i + (i < blocks ? 0 : count)));
    const IndexMap source = compose(transform.source, columns);
    const Shape space = iteration_space(node);
    stage_.space.insert(stage_.space.end(), space.begin(), space.end());
    add_guards(stage_.guards, source, operand.shape);

    Location location = writer_.in_memory(operand);
    const int channels = node.rank() + blocks - 1;
    if (location.address.through(source).stride(channels) != 1) {
      AxisOrder order = natural_order(operand.rank());
      std::ranges::stable_partition(order, [&](int i) { return !source[i].uses(channels); });
      location = writer_.duplicate(operand, order);
    }
    return add(
        {.kind = Kind::Reduce, .type = node.type, .operands = {load(operand, location.through(source))}});
  }

  void use_block_axes(const Node& node) {
    const Transform& transform = *node.as<Transform>();
    const Shape space = iteration_space(node);
    const int count = length(transform.matrices);
    IndexMap map = transform.target;
    for (int i = 0; i < length(space); ++i) map.push_back(axis(i));
    stage_.change_space(space, length(space) - count, without_unit_axes(map, space));
    add_guards(stage_.crops, without_unit_axes(transform.target, space), node.shape);
    for (int k = 0; k < count; ++k)
      stage_.factors.push_back(
          {stage_.output_rank - count + k, stage_.output_rank + k, transform.matrices[k]});
  }

  void add_guards(std::vector<Guard>& guards, const IndexMap& map, const Shape& shape) const {
    for (int i = 0; i < length(shape); ++i) {
      if (!map[i].stays_within(shape[i], stage_.space)) guards.push_back({map[i], shape[i]});
    }
  }

  /// Copies an operand that a product reads many times, if its vectors would not be contiguous.
  std::optional<Location> transpose_for_vectors(const Node& product, int k) {
    constexpr int64_t kLeastReuse = 4;
    const Node& operand = *product.operands[k];
    const IndexMap& map = product.as<Contract>()->maps[k];
    const std::optional<Location> location = placement_.location(operand);
    if (!location || is_known(operand) ||
        element_count(stage_.space).max() < kLeastReuse * element_count(operand.shape).max()) {
      return std::nullopt;
    }
    // Lanes run along the result's innermost axis. An operand that they share is instead read a word of bytes
    // at a time.
    const Affine address = location->address.through(map);
    int along = innermost_axis(product.shape, placement_.order(product));
    if (along >= 0 && !address.uses(along) && bytes_of(operand.type) <= 2) {
      along = -1;
      for (int i = product.rank(); i < stage_.rank(); ++i) {
        if (address.stride(i) == 1 && stage_.space[i].max() >= kLeastReuse && stays_inside(operand, map, i))
          return std::nullopt;
        if (along < 0 && address.uses(i) && stays_inside(operand, map, i)) along = i;
      }
    }
    if (along < 0 || !address.uses(along) || address.stride(along) == 1) return std::nullopt;
    // Against constant weights, vectors can as well run along channels that are contiguous.
    for (int i = product.rank(); i < stage_.rank() && is_known(*product.operands[1 - k]); ++i) {
      if (address.stride(i) == 1 && stage_.space[i].max() >= 2 * kLeastReuse && bytes_of(operand.type) > 2)
        return std::nullopt;
    }
    AxisOrder order = placement_.order(operand);
    std::ranges::stable_partition(order, [&](int i) { return !map[i].uses(along); });
    if (dense_address(operand.shape, order).through(map).stride(along) != 1) return std::nullopt;
    return writer_.duplicate(operand, order);
  }

  /// Whether no guard depends on `axis`.
  bool stays_inside(const Node& operand, const IndexMap& map, int axis) const {
    for (int i = 0; i < operand.rank(); ++i) {
      if (map[i].uses(axis) && !map[i].stays_within(operand.shape[i], stage_.space)) return false;
    }
    return true;
  }

  StageWriter& writer_;
  Placement& placement_;
  const Node& result_;
  Stage stage_;
  const Node* transform_ = nullptr;
  std::multimap<const Node*, std::pair<IndexMap, int>> fused_;
  std::vector<std::string> operand_shapes_;
};

void StageWriter::compute(const Node& node) {
  const Location home = *placement_.location(node);
  if (const auto* scatter = node.as<Scatter>()) {
    copy(*node.operands[0], home);
    Formula(*this, node, home).scatter(*scatter);
  } else if (const auto* prefix = node.as<Prefix>()) {
    for (const bool first : {true, false}) Formula(*this, node, home).prefix(*prefix, first);
  } else {
    Formula formula(*this, node, home);
    formula.finish(formula.compute(node, identity_map(node.shape)));
  }
}

void StageWriter::copy(const Node& node, const Location& destination) {
  const std::optional<Location> source = placement_.location(node);
  if (source && source->buffer == destination.buffer && source->address == destination.address) return;
  Formula formula(*this, node, destination);
  formula.finish(formula.read(node, identity_map(node.shape)));
}

void StageWriter::copy(const Node& like, const Location& source, const Location& destination) {
  Formula formula(*this, like, destination);
  formula.finish(formula.load(like, source));
}

Location StageWriter::in_memory(const Node& node) {
  const std::optional<Location> location = placement_.location(node);
  return location ? *location : duplicate(node, placement_.order(node));
}

Location StageWriter::duplicate(const Node& node, const AxisOrder& order) {
  const Location location = placement_.allocate(node.type, node.shape, order);
  copy(node, location);
  return location;
}

}  // namespace onnx2cpp::passes
