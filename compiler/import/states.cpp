#include "compiler/import/states.h"

#include <algorithm>

#include "compiler/import/input_shapes.h"
#include "compiler/import/messages.h"
#include "compiler/import/node_order.h"
#include "compiler/import/quantized_tensors.h"
#include "compiler/ir/ops.h"

namespace onnx2cpp::importer {
namespace {

bool has_extent(const std::vector<ir::Port>& ports, const Dim& extent) {
  return std::ranges::any_of(
      ports, [&](const ir::Port& port) { return std::ranges::count(port.shape, extent) > 0; });
}

void check_option(const GraphDef& graph, const std::string& output, const std::string& input) {
  if (std::ranges::count(graph.inputs, output, &InputDef::name) > 0 &&
      std::ranges::count(graph.outputs, input) > 0)
    fail<UsageError>("--state takes the output first: --state {}", shell_word(input + "=" + output));
  find_input(graph, input, "--state");
}

/// The zero point of the first quantized operator that reads the input's elements, or else 0.
int64_t zero_point_of(const GraphDef& graph, const ir::Port& input, const std::vector<std::string>& outputs) {
  using enum ElementType;
  if (input.type != Int8 && input.type != UInt8 && input.type != Int16 && input.type != UInt16) return 0;
  const QuantizedTensors tensors(graph, outputs);
  for (const QuantizationInputs& reader : tensors.readers_of(input.name)) {
    if (reader.zero_point.empty()) continue;
    const std::optional<double> zero_point = tensors.uniform_value(reader.zero_point);
    if (!zero_point) {
      fail(
          "the state {} has no single constant zero point to start from, in {}. Feed it back yourself, "
          "without --state",
          quote(input.name), describe(*reader.node));
    }
    return static_cast<int64_t>(*zero_point);
  }
  return 0;
}

/// A state is stored with these bits flipped, so that memory of all zeros holds its zero point.
ir::Value flip_bits(ir::Value x, int64_t bits) {
  if (bits == 0) return x;
  return x.builder->map(Op::Xor, {x, ir::full(*x.builder, Scalar::from_int(x.type(), bits), x.shape())});
}

}  // namespace

States::States(const GraphDef& graph, const ModelOptions& options, const std::vector<std::string>& outputs,
               ir::Signature& signature)
    : signature_(&signature) {
  for (const auto& [output, input] : options.states) {
    check_option(graph, output, input);
    if (std::ranges::count(signature.states, input, &ir::Port::name) > 0)
      fail<UsageError>("--state feeds two tensors to the input {}", quote(input));
    const auto port = std::ranges::find(signature.inputs, input, &ir::Port::name);
    const auto holds_it = [&](const Container& container) { return container.holds(input); };
    if (port == signature.inputs.end() || std::ranges::any_of(signature.containers, holds_it))
      fail<UsageError>("--state names {}, which is a constant, a sequence or an optional", quote(input));
    states_.push_back({output, port->shape, zero_point_of(graph, *port, outputs)});
    signature.states.push_back(*port);
    signature.inputs.erase(port);
  }
  for (const ir::RunTimeDim& dim : std::vector(signature.dims)) {
    if (has_extent(signature.states, dim.value)) keep_dim(dim);
  }
}

void States::keep_dim(const ir::RunTimeDim& dim) {
  const Dim::Atom& given = *dim.value.terms()[0].factors[0];
  const Dim symbol = Dim::symbol("kept_" + dim.symbol(), given.min, given.max);
  const Dim kept = dim.value.substitute({{dim.symbol(), symbol}});
  const bool shared = has_extent(signature_->inputs, dim.value);
  dims_.push_back({dim, shared ? dim.value : kept, length(signature_->hidden_dims)});
  signature_->hidden_dims.push_back({.source = ir::HiddenDim::Source::State, .symbol = symbol});
  for (ir::Port& port : signature_->states) std::ranges::replace(port.shape, dim.value, kept);
  if (shared) return;
  for (State& state : states_) std::ranges::replace(state.shape, dim.value, kept);
  std::erase_if(signature_->dims, [&](const ir::RunTimeDim& each) { return each.value == dim.value; });
}

void States::bind(ir::Builder& builder, std::map<std::string, Binding>& inputs) const {
  for (int i = 0; i < length(states_); ++i) {
    const auto& [name, type, shape, labels] = signature_->states[i];
    builder.set_origin(std::make_shared<ir::Origin>(name, "State"));
    const ir::Value stored = builder.parameter(ir::storage_type(type), shape);
    for (int axis = 0; axis < length(shape); ++axis)
      builder.require_equal(shape[axis], states_[i].shape[axis], "an input must fit the state");
    const ir::Value seen = flip_bits(ir::crop_to(stored, states_[i].shape), states_[i].zero_point);
    inputs[name] = {{from_storage(seen, type), type}, {name}};
  }
}

/// Checks that `next` may follow `current`, and returns it in a form whose bounds show that.
Dim States::next_extent(ir::Builder& builder, const Dim& current, const Dim& next, const std::string& what) {
  const auto dim = std::ranges::find(dims_, current, &KeptDim::seen);
  if (dim == dims_.end()) {
    builder.require_equal(current, next, what);
    return current;
  }
  if (next == current) {
    fail<UsageError>(
        "{0} is an extent of a state that the model never changes, so it would stay at its least. Give it "
        "one size with --dim or --shape",
        quote(dim->declared.name));
  }
  if (!dim->next) {
    ir::HiddenDim& hidden = signature_->hidden_dims[dim->hidden];
    const int64_t offset = dim->declared.value.constant_term(), step = dim->declared.step();
    builder.require_at_most(current.min(), next, what);
    builder.require_at_most(next, current.max(), what);
    builder.require_equal(modulo(next - offset, step), 0, what);
    hidden.next = clamp(floor_div(next - offset, step), hidden.symbol.min(), hidden.symbol.max());
    dim->next = next;
  }
  builder.require_equal(*dim->next, next, what);
  return min(next, current.max());
}

ir::Values States::results(std::span<const TypedValue> next) {
  ir::Values results;
  for (int i = 0; i < length(states_); ++i) {
    const State& state = states_[i];
    const ir::Port& port = signature_->states[i];
    if (next[i].is_container())
      fail<UsageError>("--state names {}, which is a sequence or an optional", quote(state.output));
    const ir::Value value = next[i].value;
    const std::string misfit =
        fmt::format("--state: {} is {} {}, which does not fit the input {}, {} {}", quote(state.output),
                    name_of(next[i].type), to_string(value.shape()), quote(port.name), name_of(port.type),
                    to_string(state.shape));
    if (next[i].type != port.type || value.rank() != length(port.shape)) throw UsageError(misfit);

    ir::Builder& builder = *value.builder;
    builder.set_origin(std::make_shared<ir::Origin>(state.output, "State"));
    Shape shape;
    try {
      for (int axis = 0; axis < value.rank(); ++axis)
        shape.push_back(next_extent(builder, state.shape[axis], value.dim(axis), misfit));
    } catch (const ShapeError&) {
      fail<UsageError>("{}. Give an extent that changes a range that holds it, as in --dim past=0..255",
                       misfit);
    }
    results.push_back(flip_bits(ir::crop_to(to_storage(value, port.type), shape), state.zero_point));
  }
  return results;
}

}  // namespace onnx2cpp::importer
