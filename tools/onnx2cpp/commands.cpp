#include "tools/onnx2cpp/commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "onnx2cpp/catalog.h"
#include "onnx2cpp/generate.h"
#include "onnx2cpp/loaded_model.h"
#include "onnx2cpp/tensor_file.h"
#include "onnx2cpp/verify.h"
#include "tools/onnx2cpp/depfile.h"
#include "tools/onnx2cpp/interrupts.h"
#include "tools/onnx2cpp/progress.h"
#include "tools/onnx2cpp/text.h"

namespace onnx2cpp::cli {
namespace {

/// Returns what `work` does with the request's options, and shows its progress meanwhile.
auto with_progress(const Request& request, const auto& work) {
  Options options = request.options;
  if (!options.dump_after.empty()) return work(options);  // The two would share a line.
  Progress progress;
  options.progress = [&](std::string_view activity) { progress.set(activity); };
  return work(options);
}

LoadedModel load(const Request& request) {
  return with_progress(
      request, [&](const Options& options) { return LoadedModel(request.model, options, request.inputs); });
}

/// Notes belong to the results. Warnings go where errors do.
void print_remarks(const std::vector<std::string>& notes, const std::vector<std::string>& warnings) {
  for (const std::string& note : notes) fmt::println("note: {}", printable(note));
  for (const std::string& warning : warnings) print_message("warning", warning);
}

std::vector<Row> summary(const Report& report) {
  std::vector<Row> rows = {{"model", report.name}, {"target", report.target}};
  if (report.threads > 1) rows.push_back({"threads", std::to_string(report.threads)});
  int64_t tensor_bytes = 0;
  for (const auto& [kind, tensors] :
       {std::pair("input", &report.inputs), std::pair("output", &report.outputs)}) {
    for (const TensorInfo& tensor : *tensors) {
      rows.push_back({kind, tensor.name, report.type_and_shape(tensor)});
      tensor_bytes += tensor.max_bytes();
    }
  }
  for (const DimInfo& dim : report.dims) {
    rows.push_back(
        {"dim", dim.identifier, to_string(dim.bounds) + (dim.from_caller ? "" : ", set by the call")});
  }
  for (const StateInfo& state : report.states)
    rows.push_back({"state", state.name, type_and_shape(state.type, state.shape)});
  const std::string state = report.states.empty() ? "" : format_bytes(report.state_bytes) + " of state and ";
  rows.push_back(
      {"RAM", fmt::format("{} of workspace, plus {}{} of inputs and outputs",
                          format_bytes(report.workspace_bytes), state, format_bytes(tensor_bytes))});
  rows.push_back({"flash", fmt::format("{} of weights{}, plus code", format_bytes(report.weight_bytes),
                                       report.weights_file.empty() ? "" : " in " + report.weights_file)});
  if (!report.outside_symbols.empty())
    rows.push_back({"needs", fmt::format("{}", fmt::join(report.outside_symbols, ", "))});
  return rows;
}

/// Such as "conv1 (Conv, Relu)": the main node's name, and the operators of all that were fused with it.
std::string describe_nodes(const LayerInfo& layer) {
  if (layer.nodes.empty()) return "";
  std::vector<std::string> operators;
  for (const NodeInfo& node : layer.nodes) {
    if (std::ranges::count(operators, node.op_type) == 0) operators.push_back(node.op_type);
  }
  const std::string& name = layer.nodes[0].name;
  return fmt::format("{}{}({})", name, name.empty() ? "" : " ", fmt::join(operators, ", "));
}

std::vector<std::filesystem::path> source_files(const Request& request) {
  std::vector<std::filesystem::path> files = model_files(request.model);
  files.insert(files.end(), request.constant_files.begin(), request.constant_files.end());
  return files;
}

void generate_command(const Request& request) {
  if (request.check) {
    check_model(request.model, request.options, request.emit);
    return;
  }
  std::string folder = request.folder;
  const GeneratedCode code = with_progress(request, [&](const Options& options) {
    GeneratedCode generated = generate(request.model, options, request.emit);
    if (folder.empty()) folder = generated.report.name;
    if (options.progress) options.progress("writing files");
    const DeferredInterrupts deferred;
    // It goes first, so that a failure to write it leaves the folder as it was.
    if (!request.depfile.empty()) {
      write_depfile(request.depfile, std::filesystem::path(folder) / (generated.report.name + ".json"),
                    source_files(request));
    }
    write_folder(generated, folder);
    return generated;
  });

  std::vector<Row> rows = summary(code.report);
  rows.push_back({"folder", folder});
  rows.push_back({"files", fmt::format("{}", fmt::join(std::views::keys(code.files), " "))});
  print_table("<<<", rows);
  print_remarks(code.report.notes, code.report.warnings);
}

struct Inspection {
  Report report;
  std::optional<Timing> timing;
};

/// With `--html` the layers are timed too, or a note says why they could not be.
Inspection inspect_model(const Request& request, Options options) {
  if (request.html.empty()) return {inspect(request.model, options)};
  options.profile = true;
  try {
    const LoadedModel model(request.model, options, request.inputs);
    if (options.progress) options.progress("timing the layers");
    return {model.report(), model.benchmark(request.inputs, request.seconds)};
  } catch (const UsageError& error) {
    if (!request.inputs.empty()) throw;
    Report report = inspect(request.model, options);
    report.notes.push_back(fmt::format("the layers are not timed: {}", error.what()));
    return {std::move(report)};
  }
}

void inspect_command(const Request& request) {
  const auto [report, timing] =
      with_progress(request, [&](const Options& options) { return inspect_model(request, options); });
  if (!request.html.empty()) {
    const DeferredInterrupts deferred;
    write_html(report, timing, request.html);
  }
  if (request.json) {
    fmt::print("{}", to_json(report, timing));
    return;
  }
  std::vector<Row> layers = {{"#", "MACs", "moves", "kernel", "shapes", "node"}};
  std::set<std::string> kernels;
  for (const LayerInfo& layer : report.layers) {
    const std::string kind = layer.target == report.target ? layer.kind : layer.target + " " + layer.kind;
    layers.push_back({std::to_string(layers.size() - 1), format_count(layer.multiply_adds),
                      format_bytes(layer.bytes_moved), kind, layer.shapes, describe_nodes(layer)});
    kernels.insert(layer.function);
  }
  print_table(">>><<<", layers);
  fmt::println("");

  std::vector<Row> rows = summary(report);
  rows.push_back({"kernels", fmt::format("{}, for {} layers", kernels.size(), report.layers.size())});
  rows.push_back({"MACs", format_count(report.multiply_adds())});
  if (!request.html.empty()) rows.push_back({"page", request.html});
  print_table("<<<", rows);
  print_remarks(report.notes, report.warnings);
}

void run_command(const Request& request) {
  LoadedModel model = load(request);
  const Report& report = model.report();
  print_remarks({}, report.warnings);  // They may explain a failure.
  const std::vector<Tensor> outputs = model.run(request.inputs);

  const std::filesystem::path folder = request.folder.empty() ? report.name + "_outputs" : request.folder;
  std::vector<std::string> names;
  for (const TensorInfo& output : report.outputs) names.push_back(output.name);
  const std::vector<std::string> files = npy_file_names(names);
  {
    const DeferredInterrupts deferred;
    write_npy_files(outputs, files, folder);
  }
  std::vector<Row> rows;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].absent) {
      rows.push_back({names[i], "absent"});
      continue;
    }
    rows.push_back({names[i], fmt::format("{}{}", name_of(outputs[i].type), outputs[i].shape),
                    (folder / files[i]).string()});
  }
  print_table("<<<", rows);
  print_remarks(report.notes, {});
}

void print_trials(const Verification& result) {
  print_remarks(result.notes, result.warnings);
  for (const Trial& trial : result.trials) {
    fmt::println("{}: {}", printable(trial.description), trial.passed() ? "passed" : "FAILED");
    if (!trial.failure.empty()) fmt::println("  {}", printable(trial.failure));
    std::vector<Row> rows;
    for (const auto& [tensor, largest_error, mismatch] : trial.comparisons) {
      rows.push_back({mismatch.empty() ? "  ok" : "  MISMATCH", tensor,
                      mismatch.empty() ? fmt::format("largest error {:.3g}", largest_error) : mismatch});
    }
    print_table("<<<", rows);
  }
}

ExitStatus verify_command(const Request& request) {
  const Verification result = with_progress(request, [&](const Options& options) {
    return verify(request.model, options,
                  {request.test_data, request.inputs, request.per_layer, request.rtol, request.atol});
  });
  if (request.json) {
    fmt::print("{}", to_json(result));
  } else {
    print_trials(result);
  }
  // With --per-layer the last trial that fails has every tensor, in the order of the graph.
  for (const Trial& trial : std::views::reverse(result.trials)) {
    if (trial.passed()) continue;
    const auto first = std::ranges::find_if(trial.comparisons,
                                            [](const Comparison& each) { return !each.mismatch.empty(); });
    const std::string reason = first == trial.comparisons.end()
                                   ? trial.failure
                                   : fmt::format("the first tensor that differs is {:?}", first->tensor);
    print_message("mismatch", fmt::format("{}: {}", request.model, reason));
    return ExitStatus::Mismatch;
  }
  return ExitStatus::Success;
}

/// In billions a second. Empty where there is nothing to count.
std::string format_rate(int64_t amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", static_cast<double>(amount) / seconds / 1e9) : "";
}

void print_layer_times(const std::vector<LayerInfo>& layers, const std::vector<double>& times) {
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  std::vector<Row> rows = {{"#", "us", "share", "GFLOP/s", "GB/s", "kernel", "shapes", "node"}};
  for (size_t i = 0; i < layers.size(); ++i) {
    const LayerInfo& layer = layers[i];
    rows.push_back({std::to_string(i), fmt::format("{:.2f}", times[i] * 1e6),
                    fmt::format("{:.1f}%", 100 * times[i] / total),
                    format_rate(2 * layer.multiply_adds, times[i]), format_rate(layer.bytes_moved, times[i]),
                    layer.kind, layer.shapes, describe_nodes(layer)});
  }
  print_table(">>>>><<<", rows);
  fmt::println("");
}

void bench_command(const Request& request) {
  const LoadedModel model = load(request);
  const Report& report = model.report();
  const Timing timing = model.benchmark(request.inputs, request.seconds);
  if (request.json) {
    fmt::print("{}", to_json(report, timing));
    return;
  }
  if (report.profile) print_layer_times(report.layers, timing.layer_seconds);
  const std::string rate = format_rate(2 * report.multiply_adds(), timing.median_seconds);
  fmt::println("{} on {}: median {}, best {}, {} runs{}", report.name, report.target,
               format_seconds(timing.median_seconds), format_seconds(timing.best_seconds),
               format_count(timing.runs), rate.empty() ? "" : ", " + rate + " GFLOP/s");
  print_remarks(report.notes, report.warnings);
}

void quantize_command(const Request& request) {
  const QuantizeReport report = with_progress(request, [&](const Options& shown) {
    QuantizeOptions options = request.quantize;
    // It keeps working files throughout, which the exception removes.
    const DeferredInterrupts deferred;
    options.progress = [&](std::string_view activity) {
      if (DeferredInterrupts::is_waiting()) throw Error("interrupted");
      shown.progress(activity);
    };
    return quantize(request.model, request.quantized_model, options);
  });
  std::vector<Row> rows = {{"SNR, dB", "largest error", "operator", "node"}};
  std::vector<std::string> notes;
  const auto add_row = [&](const QuantizationError& error, const std::string& kind, const std::string& name) {
    const bool compared = error.other_shapes < report.samples;
    rows.push_back({compared ? fmt::format("{:.1f}", error.signal_to_noise_db()) : "",
                    compared ? fmt::format("{:.3g}", error.largest_error) : "", kind, name});
    if (error.other_shapes == 0) return;
    notes.push_back(
        fmt::format("{:?} has another shape than in the float model for {} samples, which do not count",
                    error.tensor, error.other_shapes));
  };
  for (const QuantizationError& layer : report.layers) add_row(layer, layer.op_type, layer.node);
  for (const QuantizationError& output : report.outputs) add_row(output, "output", output.tensor);
  print_table(">><<", rows);
  fmt::println("");
  print_table("<<", {{"samples", format_count(report.samples)}, {"file", request.quantized_model}});
  print_remarks(notes, {});
}

void ops_command(const Request& request) {
  std::vector<Row> rows = {{"Operator", "Domain", "Opsets", "Limits"}};
  for (const OperatorInfo& op : operators()) {
    rows.push_back({op.name, op.domain, to_string(Extent{op.first_opset, op.last_opset}), op.limits});
  }
  if (!request.markdown) {
    print_table("<<<<", rows);
    return;
  }
  fmt::println(
      "# Operators\n\nonnx2cpp compiles these {} operators. `onnx2cpp ops --markdown` prints this page.\n",
      rows.size() - 1);
  print_markdown_table(rows);
}

void targets_command(const Request& request) {
  std::vector<Row> rows = {{"Target", "Description"}};
  if (request.markdown) {
    for (const TargetInfo& target : targets()) rows.push_back({"`" + target.name + "`", target.description});
    print_markdown_table(rows);
    return;
  }
  rows = {{"Target", "Runs here", "Description"}};
  for (const TargetInfo& target : targets()) {
    const char* const runs = target.runs_here ? "yes" : "no";
    rows.push_back({target.name, target.is_gpu ? "with a device" : runs, target.description});
  }
  print_table("<<<", rows);
}

}  // namespace

ExitStatus execute(Request request) {
  request.options.dump = [](std::string_view stage, std::string_view text) {
    fmt::println("==== after {} ====", stage);
    for (const auto line : std::views::split(text, '\n'))
      fmt::println("{}", printable({line.begin(), line.end()}));
    // A later stage may crash, which is when a dump matters most.
    std::fflush(stdout);
  };
  switch (request.command) {
    case Command::Generate: generate_command(request); break;
    case Command::Inspect: inspect_command(request); break;
    case Command::Run: run_command(request); break;
    case Command::Verify: return verify_command(request);
    case Command::Bench: bench_command(request); break;
    case Command::Quantize: quantize_command(request); break;
    case Command::Ops: ops_command(request); break;
    case Command::Targets: targets_command(request); break;
  }
  return ExitStatus::Success;
}

}  // namespace onnx2cpp::cli
