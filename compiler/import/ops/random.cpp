// Random operators. Each number is a hash of its position and of a key, so there is no state to keep.
#include "compiler/import/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/import/limits.h"
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

/// A bijection on UInt32 in which each bit changes every other: MurmurHash3's finaliser.
Value scramble(Value x) {
  x = (x ^ (x >> 16)) * 0x85ebca6b;
  x = (x ^ (x >> 13)) * 0xc2b2ae35;
  return x ^ (x >> 16);
}

/// Makes the numbers of one node, at one trip of each loop around it.
class Generator {
 public:
  explicit Generator(const Call& call) : builder_(call.builder), key_{word(0x243f6a88), word(0x13198a2e)} {
    if (call.has("seed")) {
      const auto seed = std::bit_cast<uint64_t>(call.real("seed"));
      absorb(word(static_cast<uint32_t>(seed)));
      absorb(word(static_cast<uint32_t>(seed >> 32)));
    } else {
      for (const unsigned char letter : call.node->outputs.at(0)) absorb(word(letter));
    }
    absorb(word(call.count_draw()));
    absorb(dim_value(*builder_, seed_symbol(), Type::UInt32));
    for (const Dim& counter : builder_->loop_counters()) absorb(dim_value(*builder_, counter, Type::UInt32));
  }

  /// Values in [0, 1) that use the whole precision of `type`, a float. Each call gives others.
  Value uniform(const Shape& shape, Type type) {
    const auto top_bits = [&](int count) {
      return cast(cast(next_words(shape) >> (32 - count), Type::Int32), type) * std::ldexp(1.0, -count);
    };
    if (type == Type::Float32) return top_bits(24);
    const Value coarse = top_bits(27);
    return coarse + top_bits(26) * 0x1p-27;
  }

  /// The Box-Muller transform.
  Value normal(const Shape& shape, Type type) {
    const Value radius = sqrt(log(1 - uniform(shape, type)) * -2);
    return radius * ir::apply(Op::Cos, {uniform(shape, type) * (2 * std::numbers::pi)});
  }

 private:
  Value word(int64_t value) const { return builder_->constant(Scalar::from_int(Type::UInt32, value)); }

  void absorb(Value x) {
    key_[0] = scramble(key_[0] ^ x);
    key_[1] = scramble(key_[1] + key_[0]);
  }

  Value next_words(const Shape& shape) {
    absorb(word(1));
    // Adding before the cast keeps the positions from being folded into a table.
    const Value position = reshape(builder_->index(element_count(shape)), shape) + cast(key_[0], Type::Int64);
    return scramble(scramble(cast(position, Type::UInt32)) ^ key_[1]);
  }

  ir::Builder* builder_;
  std::array<Value, 2> key_;
};

ElementType dtype(const Call& call) {
  return call.has("dtype") ? element_type(call.integer("dtype")) : call.typed_input(0).type;
}

Type float_type(ElementType type) {
  if (!is_float(compute_type(type))) fail("it draws floats, not {}", name_of(type));
  return compute_type(type);
}

/// The attribute, or for the Like operators the input's.
Shape drawn_shape(const Call& call) {
  if (call.has_input(0)) return call.input(0).shape();
  const Shape shape = to_shape(call.attribute("shape").ints);
  kRank.check(length(shape));
  for (const Dim& extent : shape) call.builder->require_at_most(0, extent, "an extent of the shape");
  return shape;
}

TypedValue random_uniform(const Call& call) {
  const Value unit = Generator(call).uniform(drawn_shape(call), float_type(dtype(call)));
  return {unit * (call.real("high") - call.real("low")) + call.real("low"), dtype(call)};
}

TypedValue random_normal(const Call& call) {
  const Value standard = Generator(call).normal(drawn_shape(call), float_type(dtype(call)));
  return {standard * call.real("scale") + call.real("mean"), dtype(call)};
}

TypedValue bernoulli(const Call& call) {
  const Value chance = call.input(0);
  const Value unit = Generator(call).uniform(chance.shape(), float_type(call.typed_input(0).type));
  return {cast(unit < chance, compute_type(dtype(call))), dtype(call)};
}

/// A sample is the number of classes whose running total its draw has reached.
TypedValue multinomial(const Call& call) {
  const Value logits = call.input(0);
  require_rank(logits, 2, "its input");
  call.builder->require_at_most(1, logits.dim(1), "the number of classes");
  const Value totals = call.builder->prefix(Op::Add, exp(logits - reduce(Op::Max, logits, {1}, true)), 1);
  const Value draws = Generator(call).uniform({logits.dim(0), call.count("sample_size")}, logits.type()) *
                      slice(totals, 1, logits.dim(1) - 1, 1);
  const Value reached = unsqueeze(totals, 1) <= unsqueeze(draws, 2);
  return convert(sum(cast(reached, Type::Int32), {2}, false), dtype(call));
}

Values dropout(const Call& call) {
  const Value x = call.input(0);
  Value ratio = scalar_like(x, 0);
  if (call.has_input(2))
    ratio =
        select(call.scalar(2), call.has_input(1) ? cast(call.scalar(1), x.type()) : scalar_like(x, 0.5), 0);
  if (const std::optional<Scalar> known = uniform_value(*ratio.node); known && known->as_double() == 0)
    return {x, full(*call.builder, Scalar::from_int(call.opset < 10 ? x.type() : Type::Bool, 1), x.shape())};
  const Value kept = Generator(call).uniform(x.shape(), float_type(call.typed_input(0).type)) >= ratio;
  return {select(kept, x * (1 / (1 - ratio)), 0), kept};
}

}  // namespace

bool reads_seed(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const std::unique_ptr<ir::Node>& node) {
    if (const auto* loop = node->as<ir::Loop>()) return reads_seed(*loop->body);
    if (const auto* choice = node->as<ir::If>())
      return reads_seed(*choice->branches[0]) || reads_seed(*choice->branches[1]);
    return node->is<ir::Extents>() && node->as<ir::Extents>()->values == Shape{seed_symbol()};
  });
}

Operators random_operators() {
  return {
      {"Bernoulli", bernoulli},
      {"Dropout", dropout},
      {"Multinomial", multinomial},
      {"RandomNormal", random_normal},
      {"RandomNormalLike", random_normal},
      {"RandomUniform", random_uniform},
      {"RandomUniformLike", random_uniform},
  };
}

}  // namespace onnx2cpp::importer
