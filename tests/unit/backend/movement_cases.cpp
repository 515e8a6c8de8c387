// Every case here reads consecutive Int32 numbers that end at unreadable memory, and moves them as `type`.
#include <fmt/format.h>

#include "tests/unit/backend/cases.h"

namespace onnx2cpp::kernel::test {
namespace {

using fmt::format;
using Body = std::function<void(Builder&, Value input, Value output)>;

/// In place of a position in the input.
constexpr int kZero = -1;
constexpr int kLeftAlone = -2;

class Movement {
 public:
  Movement(std::vector<Case>& cases, const Target& target, Type type, int lanes)
      : cases_(cases), target_(target), vector_(number(type, lanes)), lanes_(lanes) {}

  void add_shuffles() const {
    const int lanes = lanes_;
    const auto pair = [&](Op op, const std::function<int(int)>& source) {
      add(std::string(name_of(op)), 2 * lanes, lanes, source, [=, *this](Builder& kernel, Value x, Value y) {
        const Value first = kernel.load(x, 0, lanes);
        kernel.store(y, 0, kernel.add(op, vector_, {first, kernel.load(x, lanes, lanes)}));
      });
    };
    pair(Op::ZipLow, [=](int i) { return i / 2 + i % 2 * lanes; });
    pair(Op::ZipHigh, [=](int i) { return (i + lanes) / 2 + (i + lanes) % 2 * lanes; });
    pair(Op::Evens, [](int i) { return 2 * i; });
    pair(Op::Odds, [](int i) { return 2 * i + 1; });
    add(
        "SplatLane", lanes, lanes * lanes, [=](int i) { return i / lanes; },
        [=, *this](Builder& kernel, Value x, Value y) {
          for (int lane = 0; lane < lanes; ++lane) {
            kernel.store(y, lane * lanes,
                         kernel.add(Op::SplatLane, vector_, {kernel.load(x, 0, lanes)}, lane));
          }
        });
    add(
        "Extract and Pack", lanes, lanes, [=](int i) { return lanes - 1 - i; },
        [=, *this](Builder& kernel, Value x, Value y) {
          Values scalars;
          for (int lane = lanes - 1; lane >= 0; --lane)
            scalars.push_back(kernel.extract(kernel.load(x, 0, lanes), lane));
          kernel.store(y, 0, kernel.add(Op::Pack, vector_, scalars));
        });
    add(
        "Splat", 1, lanes, [](int) { return 0; },
        [=](Builder& kernel, Value x, Value y) {
          kernel.store(y, 0, kernel.splat(kernel.load(x, 0), lanes));
        });
  }

  void add_partial_moves() const {
    const int lanes = lanes_;
    add(
        "one lane over a whole vector", 2 * lanes, lanes, [=](int i) { return i == 0 ? lanes : i; },
        [=](Builder& kernel, Value x, Value y) {
          kernel.store(y, 0, kernel.load(x, 0, lanes));
          kernel.store(y, 0, kernel.load(x, lanes, lanes), 1);
        });
    for (int count = 1; count <= lanes; ++count) {
      for (const bool at_run_time : {false, true}) {
        if (at_run_time && (!target_.masked_access || (count != 1 && count < lanes - 1))) continue;
        const auto source = [=](int i) {
          return i % lanes < count ? i % lanes : i < lanes ? kZero : kLeftAlone;
        };
        add(format("first {}", count), count, 2 * lanes, source,
            [=, *this](Builder& kernel, Value x, Value y) {
              const Value amount = at_run_time ? unknown(x, count, count) : kernel.index(count);
              const Value loaded = kernel.access(Op::LoadFirst, vector_, x, 0, {amount});
              kernel.store(y, 0, loaded);
              kernel.access(Op::StoreFirst, {}, y, lanes, {loaded, amount});
            });
      }
    }
  }

  void add_strided_moves(int stride, int count, bool at_run_time) const {
    const int span = (count - 1) * std::abs(stride) + 1;
    const int first = stride < 0 ? span - 1 : 0;
    const auto source = [=](int i) { return i < span && (stride == 0 || i % stride == 0) ? i : kLeftAlone; };
    add(format("{} by a stride of {}", count, stride), span, span + lanes_, source,
        [=, *this](Builder& kernel, Value x, Value y) {
          const Value step = at_run_time ? unknown(x, span, stride) : kernel.index(stride);
          const Value loaded = kernel.access(Op::LoadStrided, vector_, x, first, {kernel.index(count), step});
          kernel.access(Op::StoreStrided, {}, y, first, {loaded, kernel.index(count), step});
        });
  }

  void add_gather() const {
    const int lanes = lanes_;
    const auto offset = [](int lane) { return lane * 7 % 11 - 5; };
    add(
        "LoadIndexed", 11, lanes, [=](int i) { return 5 + offset(i); },
        [=, *this](Builder& kernel, Value x, Value y) {
          Values offsets;
          for (int lane = 0; lane < lanes; ++lane)
            offsets.push_back(kernel.literal(number(Type::Int32), offset(lane)));
          kernel.store(y, 0,
                       kernel.access(Op::LoadIndexed, vector_, x, 5,
                                     {kernel.add(Op::Pack, number(Type::Int32, lanes), offsets)}));
        });
  }

  /// Lanes of four bytes each, through byte pointers.
  void add_moves_through_bytes() const {
    const int lanes = lanes_;
    const auto source = [=](int i) { return i < lanes ? i + 1 : 2 * (i - lanes); };
    add("bytes", 2 * lanes, 2 * lanes, source, [=, *this](Builder& kernel, Value x, Value y) {
      const Value from = kernel.access(Op::Offset, const_pointer(Type::Int8), x, 1);
      const Value to = kernel.access(Op::Offset, pointer(Type::Int8), y, 0);
      kernel.access(Op::Prefetch, {}, from, 4096);
      kernel.store(to, 0, kernel.access(Op::Load, vector_, from, 3));
      kernel.store(to, 4 * lanes,
                   kernel.access(Op::LoadStrided, vector_, from, -1, {kernel.index(lanes), kernel.index(8)}));
    });
  }

 private:
  /// `value` as an Index that depends on the input, which has `size` elements.
  static Value unknown(Value input, int size, int value) {
    Builder& kernel = *input.builder;
    const Value first = kernel.convert(Op::Bitcast, kernel.load(input, 0), Type::Int32);
    return kernel.convert(Op::Cast, first, Type::Index) - (length(tail_numbers()) - size + 1 - value);
  }

  /// `source` gives the position in the input that each element of the output comes from.
  void add(const std::string& name, int inputs, int outputs, const std::function<int(int)>& source,
           const Body& body) const {
    const Type type = vector_.element;
    Numbers input(tail_numbers().end() - inputs, tail_numbers().end());
    for (Scalar& x : input) x.type = type;
    Case item{.name = format("{} of {} in {} lanes", name, name_of(type), lanes_),
              .inputs = {input},
              .reads_tail = true};
    for (int i = 0; i < outputs; ++i) {
      const int from = source(i);
      item.expected.push_back(from == kLeftAlone ? std::nullopt
                                                 : std::optional(from == kZero ? Scalar{type} : input[from]));
    }
    item.body = [=](Builder& kernel, const Values& pointers, Value output) {
      body(kernel, pointers[0], output);
    };
    cases_.push_back(std::move(item));
  }

  std::vector<Case>& cases_;
  const Target& target_;
  ValueType vector_;
  int lanes_;
};

Numbers counting(Type type, int count) {
  Numbers values;
  for (int i = 1; i <= count; ++i) values.push_back(Scalar::from_int(type, i));
  return values;
}

Case multiply_by_lanes(int lanes) {
  Case item{.name = format("Fma of SplatLane in {} lanes", lanes),
            .inputs = {counting(Type::Float32, lanes)}};
  for (int i = 1; i <= lanes; ++i)
    item.expected.emplace_back(Scalar::from_int(Type::Float32, i * lanes + 2 * i + 1));
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 0, lanes);
    const Value variable = kernel.variable("x", x);
    const Value first = kernel.add(Op::SplatLane, x.type(), {variable}, 0);
    kernel.assign(variable, kernel.literal(x.type(), 1));
    const Value sum = fma(kernel.add(Op::SplatLane, x.type(), {x}, lanes - 1), x, variable);
    kernel.store(output, 0, fma(x + x, first, sum));
  };
  return item;
}

Case splat_mask(int lanes) {
  Case item{.name = format("Bool splats in {} lanes", lanes), .inputs = {counting(Type::Int32, 1)}};
  for (const int value : {1, 0, 1, 0})
    item.expected.insert(item.expected.end(), lanes, Scalar::from_int(Type::Int32, value));
  item.body = [=](Builder& kernel, const Values& inputs, Value output) {
    const Value x = kernel.load(inputs[0], 0);
    const ValueType flag = number(Type::Bool);
    const Values flags = {x > 0, x < 0, kernel.literal(flag, 1), kernel.literal(flag, 0)};
    for (int i = 0; i < length(flags); ++i) {
      kernel.store(output, i * lanes, kernel.convert(Op::Cast, kernel.splat(flags[i], lanes), Type::Int32));
    }
  };
  return item;
}

}  // namespace

void add_movement_cases(std::vector<Case>& cases, const Target& target) {
  for (const int lanes : widths_of(target)) {
    cases.push_back(multiply_by_lanes(lanes));
    cases.push_back(splat_mask(lanes));
    for (const Type type : {Type::Float32, Type::Int32, Type::UInt32}) {
      const Movement movement(cases, target, type, lanes);
      movement.add_shuffles();
      movement.add_gather();
      movement.add_moves_through_bytes();
      if (type != Type::UInt32) movement.add_partial_moves();
      movement.add_strided_moves(3, lanes, true);
      for (const int stride : {-2, 0, 1, 2, 3, 4, 5, 8, 17}) {
        if (type != Type::Float32 && stride != 2 && stride != 3) continue;
        movement.add_strided_moves(stride, lanes, false);
        if (lanes > 1) movement.add_strided_moves(stride, lanes / 2 + 1, false);
        if (lanes > 1) movement.add_strided_moves(stride, 2, false);
      }
    }
  }
}

}  // namespace onnx2cpp::kernel::test
