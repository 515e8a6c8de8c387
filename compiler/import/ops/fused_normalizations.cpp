// The layer normalizations that ONNX Runtime's optimiser joins with their neighbours.
#include "compiler/import/ops/common.h"

namespace onnx2cpp::importer {
namespace {

struct Normalized {
  Value y;
  Value mean;
  Value inverse_deviation;
};

/// Normalizes the axes from `first_axis` on. The simplified form takes the mean to be 0. `bias` may be null.
Normalized normalize(Value x, int first_axis, bool simplified, double epsilon, Value scale, Value bias) {
  const std::vector<int> axes = axis_range(normalize_axis(first_axis, x.rank()), x.rank());
  const Value average = simplified ? scalar_like(x, 0) : mean(x, axes, true);
  const Value inverse = 1 / sqrt(mean(power(x - average, 2), axes, true) + epsilon);
  Value y = cast((x - average) * inverse, scale.type()) * broadcast_to(scale, x.shape());
  if (bias) y = y + broadcast_to(bias, x.shape());
  return {y, broadcast_to(average, inverse.shape()), inverse};
}

constexpr double kFusedEpsilon = 1e-12;

TypedValues simplified_normalization(const Call& call) {
  const Value x = call.input(0);
  const Normalized result = normalize(x, normalize_axis(call.integer("axis", -1), x.rank()), true,
                                      call.real("epsilon", 1e-5), call.input(1), {});
  return {{result.y, call.typed_input(1).type},
          convert(result.inverse_deviation, element_type(call.integer("stash_type", 1)))};
}

Lowering skip_normalization(bool simplified) {
  return [simplified](const Call& call) {
    const ElementType type = call.typed_input(0).type;
    Value x = call.input(0) + broadcast_to(call.input(1), call.input(0).shape());
    if (const Value bias = call.optional_input(simplified ? 3 : 4)) x = x + broadcast_to(bias, x.shape());
    const Normalized result = normalize(x, -1, simplified, call.real("epsilon", kFusedEpsilon), call.input(2),
                                        simplified ? Value() : call.optional_input(3));
    return TypedValues{{result.y, type},
                       convert(result.mean, ElementType::Float32),
                       convert(result.inverse_deviation, ElementType::Float32),
                       {x, type}};
  };
}

Value embedding(Value table, Value ids) {
  require_rank(table, 2, "an embedding");
  check_range(ids, 0, table.dim(0) - 1);
  return take(table, ids, 0);
}

TypedValues embed_normalization(const Call& call) {
  const Value ids = call.input(0);
  require_rank(ids, 2, "input_ids");
  const Value positions = call.input(3);
  require_rank(positions, 2, "an embedding");
  if (!call.has_input(8))
    call.builder->require_at_most(ids.dim(1), positions.dim(0), "the sequence's length");
  Value x = embedding(call.input(2), ids);
  x = x + broadcast_to(
              call.has_input(8) ? embedding(positions, call.input(8)) : slice(positions, 0, 0, ids.dim(1)),
              x.shape());
  if (call.has_input(1)) x = x + broadcast_to(embedding(call.input(4), call.input(1)), x.shape());

  const Value mask = call.has_input(7) ? call.input(7) : scalar_like(ids, 0);
  const Value lengths = sum(cast(equal(broadcast_to(mask, ids.shape()), 1), Type::Int32), {1}, false);
  const ElementType type = call.typed_input(2).type;
  return {
      {normalize(x, -1, false, call.real("epsilon", kFusedEpsilon), call.input(5), call.input(6)).y, type},
      {lengths, ElementType::Int32},
      {x, type}};
}

}  // namespace

Operators fused_normalization_operators() {
  return {
      // ONNX does not define it, but ONNX Runtime writes it in ONNX's domain.
      {"SimplifiedLayerNormalization", simplified_normalization},
      {"EmbedLayerNormalization", embed_normalization, "", kMicrosoftDomain},
      {"SkipLayerNormalization", skip_normalization(false), "", kMicrosoftDomain},
      {"SkipSimplifiedLayerNormalization", skip_normalization(true), "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
