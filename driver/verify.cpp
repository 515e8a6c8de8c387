#include "onnx2cpp/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/import/outline.h"
#include "compiler/ir/evaluator.h"
#include "driver/compare.h"
#include "driver/containers.h"
#include "driver/executable.h"
#include "driver/tensors.h"
#include "driver/test_data.h"

namespace onnx2cpp {
namespace driver {
namespace {

/// What one side of a trial gave.
struct Outcome {
  onnx2cpp_status status = ONNX2CPP_OK;
  std::vector<Tensor> outputs;
};

Outcome run_compiled(const Executable& executable, const Arguments& arguments) {
  Call call(executable, arguments);
  const onnx2cpp_status status = call.invoke();
  return {status, status == ONNX2CPP_OK ? call.outputs() : std::vector<Tensor>()};
}

Outcome run_evaluator(const ir::Model& model, const Arguments& arguments) {
  std::vector<ir::Array> arrays;
  for (const Tensor& input : arguments.inputs)
    arrays.push_back(input.absent ? ir::Array() : ir::to_array(input));
  std::map<std::string, Dim> symbols;
  for (size_t slot = 0; slot < arguments.dims.size(); ++slot) {
    const ir::RunTimeDim& dim = model.signature.dims[slot];
    if (dim.from_caller)
      symbols[dim.symbol()] = (arguments.dims[slot] - dim.value.constant_term()) / dim.step();
  }
  for (const ir::HiddenDim& hidden : model.signature.hidden_dims) {
    if (hidden.source != ir::HiddenDim::Source::Presence) continue;
    const bool absent = arguments.inputs[hidden.input].absent;
    symbols[hidden.symbol.name()] = absent ? 0 : 1;
    if (!absent) continue;
    const ir::Node& parameter = *model.graph.parameters[hidden.input];
    std::vector<int64_t> shape;
    for (const Dim& extent : parameter.shape) shape.push_back(extent.substitute(symbols).value());
    arrays[hidden.input] = ir::Array(parameter.type, shape);
  }
  const ir::Evaluation evaluation = ir::evaluate(model.graph, arrays, symbols);

  Outcome outcome{static_cast<onnx2cpp_status>(evaluation.status)};
  for (const ir::Array& result : evaluation.results) {
    outcome.outputs.push_back(to_tensor(model.signature.outputs[outcome.outputs.size()].type, result));
  }
  if (outcome.status != ONNX2CPP_OK) return outcome;
  std::vector<int64_t> dims;
  for (const ir::RunTimeDim& dim : model.signature.dims)
    dims.push_back(dim.value.substitute(evaluation.symbols).value());
  mark_absent(model.signature, dims, outcome.outputs);
  return outcome;
}

void add_new(std::vector<std::string>& messages, const std::vector<std::string>& more) {
  for (const std::string& message : more) {
    if (std::ranges::count(messages, message) == 0) messages.push_back(message);
  }
}

class Verifier {
 public:
  Verifier(std::filesystem::path model, Options options, const VerifyOptions& verify_options)
      : model_(std::move(model)), options_(std::move(options)), verify_options_(verify_options) {}

  Verification run() && {
    if (verify_options_.test_data.empty()) {
      check_seeded_inputs();
    } else {
      for (const std::filesystem::path& set : find_data_sets(verify_options_.test_data)) check_data_set(set);
    }
    if (result_.trials.empty()) {
      fail<UsageError>(
          "{}: nothing could be compared, because the model refuses the inputs: {}. Give it suitable ones "
          "with --test-data or --input",
          model_.string(), onnx2cpp_status_text(refusal_));
    }
    return std::move(result_);
  }

 private:
  void check_seeded_inputs() {
    const Inputs& given = verify_options_.inputs;
    const Report& report = build_for(given).report();
    std::optional<std::vector<int64_t>> previous_dims;
    for (const double size : {1.0, 0.4, 0.0}) {
      const Inputs inputs = with_seeded_inputs(report, given, size);
      const std::vector<int64_t> dims = bind_inputs(report, inputs).dims;
      const bool leaves_some_out = std::ranges::any_of(
          report.inputs, [&](const TensorInfo& each) { return !inputs.contains(each.name); });
      if (std::exchange(previous_dims, dims) == dims && !leaves_some_out) continue;
      std::string source = inputs.size() == given.size() ? "the given inputs" : "seeded inputs";
      if (leaves_some_out) source += " without the optional ones";
      for (size_t slot = 0; slot < dims.size(); ++slot) {
        if (report.dims[slot].from_caller)
          source += fmt::format(", {}={}", report.dims[slot].identifier, dims[slot]);
      }
      check_with_evaluator(source, *executable_, inputs);
      if (verify_options_.per_layer) check_layers(source, inputs);
    }
  }

  void check_data_set(const std::filesystem::path& set) {
    const Inputs inputs = read_inputs(set, model_);
    const Executable& executable = build_for(inputs);
    const Report& report = executable.report();
    if (options_.model.outputs.empty()) {
      const Outcome expected{ONNX2CPP_OK, read_outputs(set, model_, report)};
      judge(set.string(), report, run_compiled(executable, bind_inputs(report, inputs)), expected);
    } else {
      check_with_evaluator("the inputs of " + set.string(), executable, inputs);
    }
    if (verify_options_.per_layer) check_layers("the inputs of " + set.string(), inputs);
  }

  /// Builds the model again with every tensor that it computes as an output.
  void check_layers(const std::string& source, const Inputs& inputs) {
    std::vector<std::string> outputs;
    for (const TensorInfo& output : executable_->report().outputs) outputs.push_back(output.name);
    for (const Container& container : executable_->report().containers) outputs.push_back(container.name);
    Options options = options_;
    options.model.outputs = computed_tensors(model_, outputs);
    check_with_evaluator("every tensor for " + source, Executable(model_, options, inputs), inputs);
  }

  void check_with_evaluator(const std::string& source, const Executable& executable, const Inputs& inputs) {
    const Arguments arguments = bind_inputs(executable.report(), inputs);
    const Outcome actual = run_compiled(executable, arguments);
    const Outcome expected = run_evaluator(executable.model(), arguments);
    if (expected.status != ONNX2CPP_OK && actual.status == expected.status) {
      refusal_ = expected.status;
      result_.notes.push_back(fmt::format("the code and the evaluator both refuse {}: {}", source,
                                          onnx2cpp_status_text(refusal_)));
      return;
    }
    judge(source + ", against the compiler's own evaluator", executable.report(), actual, expected);
  }

  void judge(const std::string& description, const Report& report, const Outcome& actual,
             const Outcome& expected) {
    Trial& trial = result_.trials.emplace_back(description);
    if (actual.status != expected.status) {
      trial.failure = fmt::format("the code returned {:?}, expected {:?}",
                                  onnx2cpp_status_text(actual.status), onnx2cpp_status_text(expected.status));
      return;
    }
    if (expected.outputs.size() > report.outputs.size())
      trial.failure = "the expected sequences and optionals have more tensors than the code can give";
    for (size_t i = 0; i < report.outputs.size(); ++i) {
      trial.comparisons.push_back(
          compare(report.outputs[i].name, actual.outputs[i], expected.outputs[i], verify_options_));
    }
  }

  /// Keeps the last build if it has the same shapes, and took no value of the last inputs as a constant.
  const Executable& build_for(const Inputs& inputs) {
    auto shapes = with_shapes_of(model_, options_.model, inputs).shapes;
    if (!executable_ || shapes != shapes_ || executable_->report().inputs.size() != shapes.size()) {
      executable_.emplace(model_, options_, inputs);
      shapes_ = std::move(shapes);
      add_new(result_.notes, executable_->report().notes);
      add_new(result_.warnings, executable_->report().warnings);
    }
    return *executable_;
  }

  std::filesystem::path model_;
  Options options_;
  const VerifyOptions& verify_options_;
  std::optional<Executable> executable_;
  std::map<std::string, std::vector<Extent>> shapes_;  ///< What `executable_` was built for.
  onnx2cpp_status refusal_ = ONNX2CPP_OK;
  Verification result_;
};

}  // namespace
}  // namespace driver

bool Trial::passed() const {
  return failure.empty() &&
         std::ranges::all_of(comparisons, [](const Comparison& each) { return each.mismatch.empty(); });
}

bool Verification::passed() const { return std::ranges::all_of(trials, &Trial::passed); }

Verification verify(const std::filesystem::path& model, const Options& options,
                    const VerifyOptions& verify_options) {
  return driver::Verifier(model, options, verify_options).run();
}

}  // namespace onnx2cpp
