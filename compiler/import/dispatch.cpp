#include "compiler/import/dispatch.h"

#include <algorithm>
#include <set>

#include "compiler/import/messages.h"
#include "compiler/import/ops/common.h"
#include "compiler/import/strings.h"

namespace onnx2cpp::importer {
namespace {

bool is_string(const TypedValue& x) { return x.type == ElementType::String; }

/// Whether each element of each result is a copy of an input's element, or else zero.
bool only_moves_elements(const Call& call) {
  static const std::set<std::string_view> kMovers = {"ArrayFeatureExtractor",
                                                     "CenterCropPad",
                                                     "Compress",
                                                     "Concat",
                                                     "DepthToSpace",
                                                     "Expand",
                                                     "Flatten",
                                                     "Gather",
                                                     "GatherElements",
                                                     "GatherND",
                                                     "OneHot",
                                                     "Pad",
                                                     "Reshape",
                                                     "ReverseSequence",
                                                     "Scatter",
                                                     "ScatterElements",
                                                     "ScatterND",
                                                     "Slice",
                                                     "SpaceToDepth",
                                                     "Split",
                                                     "Squeeze",
                                                     "Tile",
                                                     "Transpose",
                                                     "Trilu",
                                                     "Unsqueeze",
                                                     "Where"};
  return kMovers.contains(call.node->op_type) && call.text("reduction", "none") == "none";
}

/// Replaces each string among the arguments by its position in the returned table. Position 0 has the
/// empty string, which so takes the place of zero.
Value number_strings(Call& call) {
  Values rows = {string_constant(*call.builder, {""}).value};
  Dim count = 1;
  for (Binding& argument : call.arguments) {
    if (!is_string(argument.typed)) continue;
    const Value strings = argument.typed.value;
    const Shape shape = onnx_shape(argument.typed);
    rows.push_back(reshape(strings, {element_count(shape), strings.dim(-1)}));
    const Value positions = iota(*call.builder, element_count(shape), Type::Int32);
    argument.typed = {reshape(positions + extent_like(positions, count), shape), ElementType::Int32};
    count += element_count(shape);
  }
  return concat(equally_wide(rows), 0);
}

bool casts_to_strings(const Operator& op, const Call& call) {
  if (op.name == "CastLike") return is_string(call.typed_input(1));
  return op.name == "Cast" &&
         call.attribute("to").ints == std::vector{static_cast<int64_t>(ElementType::String)};
}

TypedValue cast_to_strings(const TypedValue& x) {
  if (is_string(x)) return x;
  if (!is_integer(x.value.type())) {
    fail(
        "it cannot give strings for {}, since runtimes spell such values differently; cut the graph before "
        "it with --output",
        name_of(x.type));
  }
  return {decimal_strings(x.value), ElementType::String};
}

Results lower_on_strings(const Operator& op, Call call) {
  if (op.name == "Equal" && is_string(call.typed_input(0)) && is_string(call.typed_input(1)))
    return equal_strings(call.input(0), call.input(1));
  const bool only_measures = op.name == "Shape" || op.name == "Size";
  if (!only_measures && !only_moves_elements(call))
    fail("it does not take strings; cut the graph before it with --output");
  const Value table = number_strings(call);
  Results moved = op.lower(call);
  if (only_measures) return moved;
  TypedValues strings;
  for (const Value& positions : moved.values)
    strings.push_back({positions ? take(table, positions, 0) : positions, ElementType::String});
  return strings;
}

}  // namespace

void require_tensor_inputs(const Call& call) {
  for (int i = 0; i < call.input_count(); ++i) {
    const TypedValue& input = call.arguments[i].typed;
    if (input.is_container()) {
      fail("its input {} is {}, but must be a tensor", quote(call.node->inputs[i]),
           input.presence ? "an optional" : "a sequence");
    }
  }
}

Results lower_operator(const Operator& op, const Call& call) {
  if (op.takes != Takes::Anything) require_tensor_inputs(call);
  if (op.takes != Takes::Numbers) return op.lower(call);
  if (casts_to_strings(op, call)) return cast_to_strings(call.typed_input(0));
  if (std::ranges::any_of(call.arguments, is_string, &Binding::typed)) return lower_on_strings(op, call);
  Results results = op.lower(call);
  if (std::ranges::any_of(results.typed, is_string))
    fail("it cannot give strings; cut the graph before it with --output");
  return results;
}

}  // namespace onnx2cpp::importer
