#include "driver/describe.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/import/quantized_tensors.h"
#include "driver/names.h"
#include "driver/tensors.h"

namespace onnx2cpp::driver {
namespace {

TensorInfo describe_port(const ir::Port& port, const std::vector<ir::RunTimeDim>& dims, Scope& parameters) {
  TensorInfo tensor{port.name, parameters.declare(port.name, "tensor"), port.type};
  tensor.labels = port.labels;
  for (const Dim& extent : port.shape) {
    tensor.max_shape.push_back(extent.max());
    tensor.dims.emplace_back();
    if (extent.is_constant()) continue;
    const auto dim = std::ranges::find(dims, extent, &ir::RunTimeDim::value);
    ensure(dim != dims.end(), "every extent of the signature is a constant or one of its dims");
    tensor.dims.back() = dim - dims.begin();
  }
  return tensor;
}

StateInfo describe_state(const ir::Port& port) {
  StateInfo state{.name = port.name, .type = port.type};
  for (const Dim& extent : port.shape)
    state.shape.push_back(
        {extent.min(), extent.max(), extent.is_constant() ? 1 : extent.terms()[0].coefficient});
  return state;
}

LayerInfo describe_layer(const kernel::Layer& layer) {
  LayerInfo info{layer.function,      layer.kind,        layer.description, {},
                 layer.multiply_adds, layer.bytes_moved, layer.target};
  for (const auto& origin : layer.origins) {
    if (origin) info.nodes.push_back({origin->name, origin->op_type});
  }
  return info;
}

std::vector<std::string> outside_symbols(const kernel::Module& module) {
  std::set<std::string> symbols;
  for (const kernel::Function& function : module.functions) {
    if (function.role == kernel::Function::Role::External) symbols.insert(function.name);
    for (const kernel::Instruction& instruction : function.instructions) {
      if (instruction.op == kernel::Op::CallLibrary && module.launches.sites.empty())
        symbols.insert(instruction.name);
    }
  }
  return {symbols.begin(), symbols.end()};
}

}  // namespace

Report describe(const ir::Model& model, const kernel::Program& program) {
  const ir::Signature& signature = model.signature;
  Report report;
  report.name = program.module.name;

  Scope parameters(report.name);
  for (const ir::Port& port : signature.inputs)
    report.inputs.push_back(describe_port(port, signature.dims, parameters));
  for (const ir::Port& port : signature.outputs)
    report.outputs.push_back(describe_port(port, signature.dims, parameters));

  Scope fields(report.name);
  for (const ir::RunTimeDim& dim : signature.dims) {
    const Extent bounds{std::max<int64_t>(dim.value.min(), 0), dim.value.max(), dim.step()};
    report.dims.push_back({dim.name, fields.declare(dim.name, "dim"), bounds, dim.from_caller});
  }

  report.containers = signature.containers;
  for (const kernel::Layer& layer : program.layers) report.layers.push_back(describe_layer(layer));
  report.workspace_bytes = program.workspace_bytes;
  for (const ir::Port& port : signature.states) report.states.push_back(describe_state(port));
  report.state_bytes = program.state_bytes;
  report.custom_functions = model.custom_functions;
  report.weight_bytes = std::ssize(program.module.weights);
  report.outside_symbols = outside_symbols(program.module);
  report.draws_random_numbers =
      std::ranges::count(signature.hidden_dims, ir::HiddenDim::Source::Seed, &ir::HiddenDim::source) > 0;
  report.notes = model.notes;
  report.warnings = model.warnings;
  return report;
}

void describe_quantization(const std::filesystem::path& file, Report& report) {
  const auto may_be_quantized = [](const TensorInfo& tensor) {
    return bits_of(tensor.type) <= (is_float(tensor.type) ? 8 : 16) && tensor.type != ElementType::Bool &&
           tensor.type != ElementType::String;
  };
  if (std::ranges::none_of(report.inputs, may_be_quantized) &&
      std::ranges::none_of(report.outputs, may_be_quantized))
    return;
  std::vector<std::string> computed;
  for (const TensorInfo& output : report.outputs) computed.push_back(output.name);
  for (const StateInfo& state : report.states) computed.push_back(state.output);
  const importer::GraphDef graph = importer::read_document(file).graph;
  const importer::QuantizedTensors tensors(graph, computed);
  for (TensorInfo& input : report.inputs | std::views::filter(may_be_quantized))
    input.quantization = tensors.as_read(input.name);
  for (TensorInfo& output : report.outputs | std::views::filter(may_be_quantized))
    output.quantization = tensors.as_written(output.name);
}

}  // namespace onnx2cpp::driver
