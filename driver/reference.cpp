#include "driver/reference.h"

#include "driver/containers.h"

namespace onnx2cpp::driver {
namespace {

std::vector<int64_t> extents_of(const Shape& shape, const std::map<std::string, Dim>& symbols) {
  std::vector<int64_t> extents;
  for (const Dim& extent : shape) extents.push_back(extent.substitute(symbols).value());
  return extents;
}

}  // namespace

Reference::Reference(const ir::Model& model) : model_(&model) {
  for (const ir::HiddenDim& dim : model.signature.hidden_dims) {
    if (dim.source == ir::HiddenDim::Source::State) state_symbols_[dim.symbol.name()] = dim.symbol.min();
  }
  for (const ir::Port& port : model.signature.states) {
    std::vector<int64_t> shape;
    for (const Dim& extent : port.shape) shape.push_back(extent.min());
    states_.emplace_back(ir::storage_type(port.type), shape);
  }
}

ir::Evaluation Reference::evaluate(const Arguments& arguments, const ir::Intercept& intercept) const {
  std::vector<ir::Array> arrays;
  for (const Tensor& input : arguments.inputs)
    arrays.push_back(input.absent ? ir::Array() : ir::to_array(input));
  arrays.insert(arrays.end(), states_.begin(), states_.end());
  std::map<std::string, Dim> symbols = state_symbols_;
  for (size_t slot = 0; slot < arguments.dims.size(); ++slot) {
    const ir::RunTimeDim& dim = model_->signature.dims[slot];
    if (dim.from_caller)
      symbols[dim.symbol()] = (arguments.dims[slot] - dim.value.constant_term()) / dim.step();
  }
  for (const ir::HiddenDim& hidden : model_->signature.hidden_dims) {
    if (hidden.source == ir::HiddenDim::Source::Seed) symbols[hidden.symbol.name()] = 0;
    if (hidden.source != ir::HiddenDim::Source::Presence) continue;
    const bool absent = arguments.inputs[hidden.input].absent;
    symbols[hidden.symbol.name()] = absent ? 0 : 1;
    const ir::Node& parameter = *model_->graph.parameters[hidden.input];
    if (absent) arrays[hidden.input] = ir::Array(parameter.type, extents_of(parameter.shape, symbols));
  }
  return ir::evaluate(model_->graph, arrays, symbols, intercept);
}

void Reference::advance(ir::Evaluation& evaluation) {
  states_.assign(evaluation.results.end() - std::ssize(states_), evaluation.results.end());
  evaluation.results.resize(evaluation.results.size() - states_.size());
  for (const ir::HiddenDim& dim : model_->signature.hidden_dims) {
    if (dim.source == ir::HiddenDim::Source::State)
      state_symbols_[dim.symbol.name()] = dim.next.substitute(evaluation.symbols);
  }
}

Outcome Reference::run(const Arguments& arguments, const ir::Intercept& intercept) {
  ir::Evaluation evaluation = evaluate(arguments, intercept);
  Outcome outcome{static_cast<onnx2cpp_status>(evaluation.status)};
  if (outcome.status != ONNX2CPP_OK) return outcome;
  advance(evaluation);

  for (const ir::Array& result : evaluation.results) {
    const ir::Port& port = model_->signature.outputs[outcome.outputs.size()];
    outcome.outputs.push_back({port.type,
                               extents_of(port.shape, evaluation.symbols),
                               {result.bytes().begin(), result.bytes().end()}});
  }
  for (const ir::RunTimeDim& dim : model_->signature.dims)
    outcome.dims.push_back(dim.value.substitute(evaluation.symbols).value());
  mark_absent(model_->signature, outcome.dims, outcome.outputs);
  return outcome;
}

Outcome Reference::run_beside(const Arguments& arguments, const Outcome& theirs,
                              const std::set<const ir::Node*>& shared) {
  std::map<size_t, ir::Array> own;
  Outcome outcome = run(arguments, [&](const ir::Node& node, ir::Array& value) {
    if (!shared.contains(&node)) return;
    const ir::Array computed = value;
    for (size_t i = 0; i < theirs.outputs.size(); ++i) {
      if (model_->graph.results[i] != &node) continue;
      own[i] = computed;
      if (theirs.outputs[i].shape == computed.shape()) value = ir::to_array(theirs.outputs[i]);
    }
  });
  if (outcome.status != ONNX2CPP_OK) return outcome;
  for (const auto& [i, value] : own)
    outcome.outputs[i].bytes.assign(value.bytes().begin(), value.bytes().end());
  return outcome;
}

}  // namespace onnx2cpp::driver
