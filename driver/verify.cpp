#include "onnx2cpp/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "compiler/import/outline.h"
#include "driver/compare.h"
#include "driver/containers.h"
#include "driver/executable.h"
#include "driver/quantized_results.h"
#include "driver/reference.h"
#include "driver/rounding_spread.h"
#include "driver/tensors.h"
#include "driver/test_data.h"

namespace onnx2cpp {
namespace driver {
namespace {

Outcome run_with_seed(const Executable& executable, const Arguments& arguments, Memory& state,
                      uintptr_t seed) {
  Call call(executable, arguments, state);
  call.context().seed = seed;
  const onnx2cpp_status status = call.invoke();
  return {status, status == ONNX2CPP_OK ? call.outputs() : std::vector<Tensor>()};
}

/// The results that are among the `quantized` tensors, and are integers of a byte or more.
std::set<const ir::Node*> nodes_of(const ir::Model& model, const std::set<std::string>& quantized) {
  std::set<const ir::Node*> nodes;
  for (size_t i = 0; i < model.signature.outputs.size(); ++i) {
    const ir::Port& port = model.signature.outputs[i];
    if (quantized.contains(port.name) && !is_float(port.type) && !ir::is_packed(port.type))
      nodes.insert(model.graph.results[i]);
  }
  return nodes;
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
      check_test_data(find_data_sets(verify_options_.test_data));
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
  /// Refuses results that change with the seed. A model may draw numbers that these inputs keep from them.
  Outcome run_compiled(const Executable& executable, const Arguments& arguments, Memory& state) const {
    const Report& report = executable.report();
    if (!report.draws_random_numbers) return run_with_seed(executable, arguments, state, 0);
    const auto refuse = [&](const std::string& what) {
      fail(
          "{}: {} depends on random draws, which no two generators share. Verify what comes before them with "
          "--output",
          model_.string(), what);
    };
    constexpr uintptr_t kSeeds = 16;
    const Memory before = state;
    Outcome outcome = run_with_seed(executable, arguments, state, 0);
    for (uintptr_t seed = 1; seed < kSeeds; ++seed) {
      Memory other_state = before;
      const Outcome other = run_with_seed(executable, arguments, other_state, seed);
      if (other.status != outcome.status) refuse("the status");
      for (size_t i = 0; i < outcome.outputs.size(); ++i) {
        if (other.outputs[i].bytes != outcome.outputs[i].bytes)
          refuse(fmt::format("output {:?}", report.outputs[i].name));
      }
      if (!std::equal(state.data(), state.data() + report.state_bytes, other_state.data()))
        refuse("the state");
    }
    return outcome;
  }

  void check_seeded_inputs() {
    const Inputs& given = verify_options_.inputs;
    const Report& report = build_for(given).report();
    refuse_states(report, given);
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

  /// Sets that leave the states out are one stream. Those that have them each stand alone, so they judge
  /// a build without states, and the evaluator judges the build with them.
  void check_test_data(const std::vector<std::filesystem::path>& sets) {
    const bool data_has_states = !options_.model.states.empty() && has_all_inputs(sets[0], model_);
    if (data_has_states) {
      Options stateless = options_;
      stateless.model.states.clear();
      result_ = Verifier(model_, stateless, verify_options_).run();
      for (Trial& trial : result_.trials) trial.description += ", without --state";
    }
    const std::set<std::string> left_out = data_has_states ? std::set<std::string>() : state_inputs();
    for (const std::filesystem::path& set : sets)
      check_data_set(set, read_inputs(set, model_, left_out),
                     !data_has_states && options_.model.outputs.empty());
  }

  void check_data_set(const std::filesystem::path& set, const Inputs& inputs, bool use_its_outputs) {
    const int earlier_builds = builds_;
    const Executable& executable = build_for(inputs);
    const Report& report = executable.report();
    if (use_its_outputs) {
      if (!report.states.empty() && earlier_builds > 0 && builds_ > earlier_builds) {
        fail<UsageError>(
            "{} has other shapes or constants than the set before it, so one build cannot keep the state "
            "between "
            "them. Bound the dimensions with --dim, and give the constants with --const",
            set.string());
      }
      const Outcome expected{ONNX2CPP_OK, read_outputs(set, model_, report)};
      const Arguments arguments = bind_inputs(report, inputs);
      judge(set.string(), executable, arguments, run_compiled(executable, arguments, stream_), expected);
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
    for (const auto& [output, input] : options_.model.states) outputs.push_back(output);
    Options options = options_;
    const ComputedTensors tensors = computed_tensors(model_, outputs);
    options.model.outputs = tensors.all;
    check_with_evaluator("every tensor for " + source, Executable(model_, options, inputs), inputs,
                         tensors.quantized);
  }

  /// A model with states gets the inputs several times over, from a reset.
  void check_with_evaluator(const std::string& source, const Executable& executable, const Inputs& inputs,
                            const std::set<std::string>& quantized = {}) {
    const std::set<const ir::Node*> shared = nodes_of(executable.model(), quantized);
    const Report& report = executable.report();
    const Arguments arguments = bind_inputs(report, inputs);
    Memory compiled_state = reset_state(report);
    Reference reference(executable.model());
    announce(options_, "running the evaluator");
    const int calls = report.states.empty() ? 1 : 3;
    for (int call = 1; call <= calls; ++call) {
      const std::string trial = calls == 1 ? source : fmt::format("{}, call {}", source, call);
      const Outcome actual = run_compiled(executable, arguments, compiled_state);
      const Outcome expected = reference.run_beside(arguments, actual, shared);
      if (expected.status != ONNX2CPP_OK && actual.status == expected.status) {
        refusal_ = expected.status;
        result_.notes.push_back(fmt::format("the code and the evaluator both refuse {}: {}", trial,
                                            onnx2cpp_status_text(refusal_)));
        return;
      }
      judge(trial + ", against the compiler's own evaluator", executable, arguments, actual, expected,
            shared);
    }
  }

  std::set<std::string> state_inputs() const {
    const auto inputs = std::views::values(options_.model.states);
    return {inputs.begin(), inputs.end()};
  }

  void judge(const std::string& description, const Executable& executable, const Arguments& arguments,
             const Outcome& actual, const Outcome& expected, const std::set<const ir::Node*>& shared = {}) {
    const Report& report = executable.report();
    const bool failed_before = !result_.passed();
    Trial& trial = result_.trials.emplace_back(description);
    if (actual.status != expected.status) {
      trial.failure = fmt::format("the code returned {:?}, expected {:?}",
                                  onnx2cpp_status_text(actual.status), onnx2cpp_status_text(expected.status));
      return;
    }
    if (expected.outputs.size() > report.outputs.size())
      trial.failure = "the expected sequences and optionals have more tensors than the code can give";
    const std::vector<Leeway> leeways = quantized_results(executable.model().graph, shared);
    const auto compare_output = [&](size_t i, double spread) {
      return compare(report.outputs[i].name, actual.outputs[i], expected.outputs[i], {leeways[i], spread},
                     verify_options_);
    };
    for (size_t i = 0; i < report.outputs.size(); ++i) trial.comparisons.push_back(compare_output(i, 0));
    // The evaluator is slow, and cannot take up a state in the middle of a stream.
    if (!trial.passed() && !failed_before && shared.empty() && report.states.empty() && !verify_options_.atol)
      allow_for_ties(trial, RoundingSpread(executable.model(), arguments), compare_output);
  }

  /// Compares again what failed, with room for how far the rounding of near ties moves it.
  void allow_for_ties(Trial& trial, RoundingSpread spread,
                      const std::function<Comparison(size_t output, double spread)>& compare_output) {
    announce(options_, "measuring the effect of rounding");
    while (!trial.passed() && spread.measure_once_more()) {
      for (size_t i = 0; i < trial.comparisons.size(); ++i) {
        Comparison& comparison = trial.comparisons[i];
        if (comparison.mismatch.empty()) continue;
        comparison = compare_output(i, spread.of_output(i));
        if (!comparison.mismatch.empty()) continue;
        result_.notes.push_back(fmt::format(
            "{}: {:?} is off by {:.3g}, and passes because the rounding of near ties moves it by {:.3g}",
            trial.description, comparison.tensor, comparison.largest_error, spread.of_output(i)));
      }
    }
  }

  /// Keeps the last build if it has the same shapes, and took no value of the last inputs as a constant.
  const Executable& build_for(const Inputs& inputs) {
    auto shapes = with_shapes_of(model_, options_.model, inputs).shapes;
    for (const std::string& state : state_inputs()) shapes.erase(state);
    if (!executable_ || shapes != shapes_ || executable_->report().inputs.size() != shapes.size()) {
      executable_.emplace(model_, options_, inputs);
      ++builds_;
      stream_ = reset_state(executable_->report());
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
  int builds_ = 0;
  Memory stream_{0, 0};  ///< The state of `executable_` from one set of test data to the next.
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
