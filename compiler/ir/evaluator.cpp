#include "compiler/ir/evaluator.h"

#include <algorithm>
#include <numeric>

#include "compiler/base/arithmetic.h"

namespace onnx2cpp::ir {
namespace {

using Extent = std::vector<int64_t>;
using Arrays = std::vector<Array>;

/// A static Affine, in a form that is quick to compute.
struct Strides {
  Strides(const Affine& affine, int rank) : offset(affine.offset().value()) {
    for (int i = 0; i < rank; ++i) steps.push_back(affine.stride(i).value());
  }
  int64_t at(const Extent& position) const {
    return std::inner_product(steps.begin(), steps.end(), position.begin(), offset);
  }
  int64_t offset;
  Extent steps;
};

/// Calls `action` for each position of `space` that is zero on the axis `line`.
template <typename Action>
void for_each_line(Extent space, int line, const Action& action) {
  if (std::ranges::count(space, 0) > 0) return;
  space[line] = 1;
  Extent position(space.size());
  for (int carry = 0; carry >= 0;) {
    action(position);
    for (carry = length(space) - 1; carry >= 0 && ++position[carry] == space[carry]; --carry)
      position[carry] = 0;
  }
}

/// The axis to run the inner loop along: the last that is long, or else the longest.
int line_axis(const Extent& space) {
  constexpr int64_t kLong = 16;
  int best = 0;
  for (int i = 0; i < length(space); ++i) {
    if (space[i] >= std::min(space[best], kLong)) best = i;
  }
  return best;
}

Affine address_in(const Array& array, const IndexMap& map) {
  return row_major_address(to_shape(array.shape())).through(map);
}

Array evaluate_map(Op op, Type type, const Extent& shape, const Arrays& operands) {
  if (op == Op::Bitcast) return {type, shape, {operands[0].bytes().begin(), operands[0].bytes().end()}};
  Array result(type, shape);
  const int64_t size = result.size();
  with_type(operands.back().type(), [&]<typename T>(T) {
    const T* a = operands[op == Op::Select ? 1 : 0].data<T>();
    const T* b = operands.back().data<T>();
    if (op == Op::Cast) {
      with_type(type,
                [&]<typename To>(To) { std::transform(a, a + size, result.data<To>(), cast_number<To, T>); });
    } else if (op == Op::Select) {
      for (int64_t i = 0; i < size; ++i) result.data<T>()[i] = operands[0].data<bool>()[i] ? a[i] : b[i];
    } else if (is_comparison(op)) {
      std::transform(a, a + size, b, result.data<bool>(), [op](T x, T y) { return compare(op, x, y); });
    } else {
      std::transform(a, a + size, b, result.data<T>(), [op](T x, T y) { return compute(op, x, y); });
    }
  });
  return result;
}

Array evaluate_concat(int axis, Type type, const Extent& shape, const Arrays& parts) {
  Array result(type, shape);
  const int64_t slabs = std::reduce(shape.begin(), shape.begin() + axis, int64_t{1}, std::multiplies());
  auto next = result.bytes().begin();
  for (int64_t slab = 0; slab < slabs; ++slab) {
    for (const Array& part : parts) {
      const size_t size = part.bytes().size() / slabs;
      next = std::ranges::copy(part.bytes().subspan(slab * size, size), next).out;
    }
  }
  return result;
}

/// Calls `action` with each row-major position in `space` and the position in `data` that it names.
template <typename Indexing, typename Action>
void for_each_indexed(const Indexing& indexing, Extent space, const Array& data,
                      std::span<const Array> indices, const Action& action) {
  if (data.size() == 0) return;
  const int rank = length(space);
  const Strides direct(address_in(data, indexing.map), rank + 1);
  const Strides dense(row_major_address(to_shape(data.shape())), length(data.shape()));
  space.push_back(1);
  int64_t next = 0;
  for_each_line(space, rank, [&](const Extent& position) {
    int64_t address = direct.at(position);
    for (int k = 0; k < length(indexing.axes); ++k) {
      const int axis = indexing.axes[k];
      address +=
          std::clamp<int64_t>(indices[k].at(next).as_int(), 0, data.shape()[axis] - 1) * dense.steps[axis];
    }
    action(next++, address);
  });
}

Array copy_of(const Array& array) {
  return {array.type(), array.shape(), {array.bytes().begin(), array.bytes().end()}};
}

Scalar combined(Op op, Scalar a, Scalar b) { return compute(op, a.type, std::array{a, b}); }

Array evaluate_gather(const Gather& gather, const Extent& shape, const Arrays& operands) {
  Array result(operands[0].type(), shape);
  for_each_indexed(gather, shape, operands[0], std::span(operands).subspan(1),
                   [&](int64_t i, int64_t address) { result.set(i, operands[0].at(address)); });
  return result;
}

Array evaluate_scatter(const Scatter& scatter, const Arrays& operands) {
  Array result = copy_of(operands[0]);
  for_each_indexed(
      scatter, operands[1].shape(), result, std::span(operands).subspan(2), [&](int64_t i, int64_t address) {
        const Scalar update = operands[1].at(i);
        result.set(address,
                   scatter.combine ? combined(*scatter.combine, result.at(address), update) : update);
      });
  return result;
}

Array evaluate_prefix(const Prefix& prefix, const Array& x) {
  Array result = copy_of(x);
  const Extent& shape = x.shape();
  const int64_t step =
      std::reduce(shape.begin() + prefix.axis + 1, shape.end(), int64_t{1}, std::multiplies());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (i / step % shape[prefix.axis] > 0)
      result.set(i, combined(prefix.combine, result.at(i - step), x.at(i)));
  }
  return result;
}

/// Folds one operand, or the product of two, into each result over a window.
class WindowFold {
 public:
  WindowFold(const Extent& shape, const Shape& window, const Arrays& operands, std::span<const IndexMap> maps)
      : shape_(shape), space_(shape), operands_(operands) {
    for (const Dim& extent : window) space_.push_back(extent.value());
    space_.push_back(1);
    line_ = line_axis(space_);
    addresses_.emplace_back(row_major_address(to_shape(shape)), length(space_));
    for (size_t k = 0; k < operands.size(); ++k) {
      addresses_.emplace_back(address_in(operands[k], maps[k]), length(space_));
      for (size_t i = 0; i < maps[k].size(); ++i) {
        const int64_t limit = operands[k].shape()[i];
        if (!maps[k][i].stays_within(limit, to_shape(space_)))
          guards_.emplace_back(Strides(maps[k][i], length(space_)), limit);
      }
    }
  }

  template <typename T>
  Array run(Op combine) const {
    // Floats accumulate in double, so that the reference is better than any order of summation.
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
    const Type type = operands_[0].type();
    const Type wide_type = is_float(type) ? Type::Float64 : type;
    const Array totals = copy_strided(Array(identity_of(combine, wide_type)), 0, shape_);
    const bool product = operands_.size() == 2;
    const int64_t step = addresses_[0].steps[line_];
    const int64_t a_step = addresses_[1].steps[line_];
    const int64_t b_step = addresses_.back().steps[line_];
    Wide* total = totals.data<Wide>();
    const T* a = operands_.front().data<T>();
    const T* b = operands_.back().data<T>();
    for_each_line(space_, line_, [&](const Extent& position) {
      const auto [begin, end] = valid_part(position);
      const int64_t at = addresses_[0].at(position);
      const int64_t a_at = addresses_[1].at(position);
      const int64_t b_at = addresses_.back().at(position);
      for (int64_t i = begin; i < end; ++i) {
        Wide& sum = total[at + i * step];
        const Wide x = a[a_at + i * a_step];
        if (!product) {
          sum = compute(combine, sum, x);
        } else if constexpr (std::is_floating_point_v<T>) {
          sum += x * b[b_at + i * b_step];
        } else {
          sum = compute(Op::Add, sum, compute(Op::Mul, x, b[b_at + i * b_step]));
        }
      }
    });
    return evaluate_map(Op::Cast, type, shape_, {totals});
  }

 private:
  /// The stretch of a line that lies inside every operand.
  std::pair<int64_t, int64_t> valid_part(const Extent& position) const {
    int64_t begin = 0;
    int64_t end = space_[line_];
    for (const auto& [coordinate, limit] : guards_) {
      const int64_t first = coordinate.at(position);
      const int64_t step = coordinate.steps[line_];
      const auto outside = [&](int64_t i) { return first + i * step < 0 || first + i * step >= limit; };
      while (begin < end && outside(begin)) begin = step == 0 ? end : begin + 1;
      while (begin < end && outside(end - 1)) --end;
    }
    return {begin, end};
  }

  Extent shape_, space_;
  Arrays operands_;
  int line_;
  std::vector<Strides> addresses_;  // The result's, then the operands'.
  std::vector<std::pair<Strides, int64_t>> guards_;
};

/// For each position in a block of a Transform, its distance from the block's start along `coordinate`.
Extent block_offsets(const Affine& coordinate, const Transform& transform, int side) {
  Extent offsets{0};
  for (int k = 0; k < length(transform.matrices); ++k) {
    const int64_t step = coordinate.stride(length(transform.blocks) + k).value();
    Extent longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < transform.matrices[k].shape()[side]; ++i) longer.push_back(offset + i * step);
    }
    offsets = longer;
  }
  return offsets;
}

/// Where the blocks of a Transform lie in its operand (side 1) or its result (side 0).
class Blocks {
 public:
  Blocks(const Transform& transform, const Array& array, int side) {
    const IndexMap& map = side == 0 ? transform.target : transform.source;
    Shape space = transform.blocks;
    for (const Array& matrix : transform.matrices) space.emplace_back(matrix.shape()[side]);
    const auto add = [&](const Affine& coordinate, int64_t limit) {
      ranges_.push_back(
          {{coordinate, length(transform.blocks)}, block_offsets(coordinate, transform, side), limit});
    };
    add(address_in(array, map), array.size());
    for (int i = 0; i < length(map); ++i) {
      if (!map[i].stays_within(array.shape()[i], space)) add(map[i], array.shape()[i]);
    }
  }

  /// Of each element of the block at `position`. Those outside the array are -1.
  void find(const Extent& position, Extent& addresses) const {
    addresses = ranges_[0].offsets;
    const int64_t start = ranges_[0].start.at(position);
    for (int64_t& address : addresses) address += start;
    for (const Range& range : std::span(ranges_).subspan(1)) {
      const int64_t first = range.start.at(position);
      for (size_t i = 0; i < addresses.size(); ++i) {
        if (first + range.offsets[i] < 0 || first + range.offsets[i] >= range.limit) addresses[i] = -1;
      }
    }
  }

 private:
  struct Range {
    Strides start;
    Extent offsets;
    int64_t limit;
  };
  std::vector<Range> ranges_;  // The address, then the coordinates that can leave the array.
};

Array evaluate_transform(const Transform& transform, const Extent& shape, const Array& x) {
  Array result(Type::Float32, shape);
  const Blocks sources(transform, x, 1);
  const Blocks targets(transform, result, 0);
  Extent space = static_extents(transform.blocks);
  space.push_back(1);
  Extent addresses;
  std::vector<double> block;
  std::vector<double> product;
  for_each_line(space, length(space) - 1, [&](const Extent& position) {
    sources.find(position, addresses);
    block.resize(addresses.size());
    std::ranges::transform(addresses, block.begin(),
                           [&](int64_t at) { return at < 0 ? 0 : x.data<float>()[at]; });
    // Each step multiplies along the first axis and moves it last.
    for (const Array& matrix : transform.matrices) {
      const int64_t rows = matrix.shape()[0];
      const int64_t columns = matrix.shape()[1];
      const int64_t rest = std::ssize(block) / columns;
      const double* factors = matrix.data<double>();
      product.resize(rest * rows);
      for (int64_t i = 0; i < rest; ++i) {
        for (int64_t row = 0; row < rows; ++row) {
          double sum = 0;
          for (int64_t k = 0; k < columns; ++k) sum += factors[row * columns + k] * block[k * rest + i];
          product[i * rows + row] = sum;
        }
      }
      block.swap(product);
    }
    targets.find(position, addresses);
    for (size_t i = 0; i < block.size(); ++i) {
      if (addresses[i] >= 0) result.data<float>()[addresses[i]] = static_cast<float>(block[i]);
    }
  });
  return result;
}

using Symbols = std::map<std::string, Dim>;

Extent resolve(const Shape& shape, const Symbols& symbols) {
  Extent extents;
  for (const Dim& dim : shape) extents.push_back(std::max<int64_t>(dim.substitute(symbols).value(), 0));
  return extents;
}

Evaluation evaluate_if(const If& choice, const Arrays& operands, const Symbols& symbols) {
  const auto split = operands.begin() + 1 + length(choice.branches[0]->parameters);
  if (operands[0].at(0).bits != 0)
    return evaluate(*choice.branches[0], {operands.begin() + 1, split}, symbols);
  return evaluate(*choice.branches[1], {split, operands.end()}, symbols);
}

Evaluation evaluate_loop(const Loop& loop, Arrays operands, Symbols symbols) {
  const int64_t trips = resolve({loop.trips}, symbols)[0];
  Arrays stacks;
  for (const Node* result : std::span(loop.body->results).subspan(loop.carried)) {
    Extent shape = resolve(result->shape, symbols);
    shape.insert(shape.begin(), trips);
    stacks.emplace_back(result->type, shape);
  }
  for (int64_t trip = 0; trip < trips && (!loop.conditional || operands[0].at(0).bits != 0); ++trip) {
    symbols[loop.counter] = trip;
    Evaluation step = evaluate(*loop.body, operands, symbols);
    if (step.status != Status::Ok) return step;
    std::copy_n(step.results.begin(), loop.carried, operands.begin());
    for (size_t k = 0; k < stacks.size(); ++k) {
      const auto bytes = step.results[loop.carried + k].bytes();
      std::ranges::copy(bytes, stacks[k].bytes().begin() + trip * std::ssize(bytes));
    }
  }
  operands.resize(loop.carried);
  operands.insert(operands.end(), stacks.begin(), stacks.end());
  return {Status::Ok, operands};
}

}  // namespace

Array copy_strided(const Array& source, const Affine& address, const std::vector<int64_t>& shape) {
  const Affine dense = row_major_address(to_shape(shape));
  if (address == dense && element_count(to_shape(shape)) == source.size()) return source.reshaped(shape);
  Array result(source.type(), shape);
  Extent space = shape;
  space.push_back(1);
  const int line = line_axis(space);
  const Strides from(address, length(space));
  const Strides to(dense, length(space));
  with_type(source.type(), [&]<typename T>(T) {
    const int64_t count = space[line];
    const int64_t from_step = from.steps[line];
    const int64_t to_step = to.steps[line];
    for_each_line(space, line, [&](const Extent& position) {
      const T* in = source.data<T>() + from.at(position);
      T* out = result.data<T>() + to.at(position);
      for (int64_t i = 0; i < count; ++i) out[i * to_step] = in[i * from_step];
    });
  });
  return result;
}

Array evaluate(const Primitive& primitive, Type type, const std::vector<int64_t>& shape,
               const std::vector<Array>& operands) {
  const auto fold = [&](Op combine, const Shape& window, std::span<const IndexMap> maps) {
    Arrays converted = operands;
    for (Array& operand : converted) {
      if (operand.type() != type) operand = evaluate_map(Op::Cast, type, operand.shape(), {operand});
    }
    const WindowFold folder(shape, window, converted, maps);
    return with_type(type, [&]<typename T>(T) { return folder.run<T>(combine); });
  };
  return std::visit(
      Overloaded{
          [&](const Constant& p) { return p.values; },
          [&](const Extents& p) { return Array::from_ints(type, shape, static_extents(p.values)); },
          [&](const Index&) {
            Array result(type, shape);
            std::iota(result.data<int64_t>(), result.data<int64_t>() + result.size(), 0);
            return result;
          },
          [&](const View& p) { return copy_strided(operands[0], address_in(operands[0], p.map), shape); },
          [&](const Merge&) { return operands[0].reshaped(shape); },
          [&](const Concat& p) { return evaluate_concat(p.axis, type, shape, operands); },
          [&](const Map& p) { return evaluate_map(p.op, type, shape, operands); },
          [&](const Reduce& p) { return fold(p.combine, p.window, {&p.map, 1}); },
          [&](const Contract& p) { return fold(Op::Add, p.window, p.maps); },
          [&](const Transform& p) { return evaluate_transform(p, shape, operands[0]); },
          [&](const Gather& p) { return evaluate_gather(p, shape, operands); },
          [&](const Scatter& p) { return evaluate_scatter(p, operands); },
          [&](const Prefix& p) { return evaluate_prefix(p, operands[0]); },
          [](const auto&) -> Array { bug("the primitive has no value of its own"); },
      },
      primitive);
}

Array known_values(const Node& node) {
  Arrays operands;
  for (const Node* operand : node.operands) operands.push_back(known_values(*operand));
  return evaluate(node.primitive, node.type, static_extents(node.shape), operands);
}

Evaluation evaluate(const Graph& graph, const std::vector<Array>& arguments, Symbols symbols,
                    const Intercept& intercept) {
  std::vector<Arrays> values(graph.nodes.size());
  std::vector<int> uses_left;
  for (const auto& users : users_of(graph)) uses_left.push_back(length(users));

  for (const auto& node : graph.nodes) {
    Arrays operands;
    for (const Node* operand : node->operands) {
      operands.push_back(values[operand->id][node->is<Result>() ? node->as<Result>()->position : 0]);
      if (--uses_left[operand->id] == 0) values[operand->id].clear();
    }
    const auto value = [](Array array) { return Evaluation{Status::Ok, {std::move(array)}}; };
    Evaluation step = std::visit(
        Overloaded{
            [&](const Parameter& p) { return value(arguments.at(p.position)); },
            [&](const Result&) { return value(operands[0]); },
            [&](const Check& p) {
              return Evaluation{operands[0].at(0).bits != 0 ? Status::Ok : p.failure, {}};
            },
            [&](const Bind& p) {
              const int64_t count = operands[0].at(0).as_int();
              symbols[p.symbol.name()] = count;
              return Evaluation{
                  count >= p.symbol.min() && count <= p.symbol.max() ? Status::Ok : Status::BadShape, {}};
            },
            [](const External& p) -> Evaluation {
              fail("the function {} is the user's own, so the model cannot be evaluated here", p.function);
            },
            [&](const If& p) { return evaluate_if(p, operands, symbols); },
            [&](const Loop& p) { return evaluate_loop(p, operands, symbols); },
            [&](const auto& p) {
              return value(
                  evaluate(substitute(p, symbols), node->type, resolve(node->shape, symbols), operands));
            },
        },
        node->primitive);
    if (step.status != Status::Ok) return step;
    if (intercept && !step.results.empty()) intercept(*node, step.results[0]);
    values[node->id] = std::move(step.results);
  }
  Evaluation evaluation{Status::Ok, {}, std::move(symbols)};
  for (const Node* result : graph.results) evaluation.results.push_back(values[result->id][0]);
  return evaluation;
}

}  // namespace onnx2cpp::ir
