#include "onnx2cpp/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "compiler/import/messages.h"
#include "compiler/import/outline.h"
#include "compiler/import/quantized_tensors.h"
#include "compiler/import/rewrite.h"
#include "compiler/import/spelling.h"
#include "compiler/quantizer/fold.h"
#include "compiler/quantizer/qdq.h"
#include "driver/calibration.h"
#include "driver/files.h"
#include "driver/inputs.h"
#include "driver/tensors.h"

namespace onnx2cpp {
namespace driver {
namespace {

namespace fs = std::filesystem;
using Tensors = std::map<std::string, Tensor>;
using Ranges = std::map<std::string, quantizer::Range>;

std::span<const float> floats_of(const Tensor& tensor) {
  return {reinterpret_cast<const float*>(tensor.bytes.data()), tensor.bytes.size() / sizeof(float)};
}

void add_error(QuantizationError& error, const Tensor& actual, const Tensor& expected) {
  if (actual.shape != expected.shape || actual.absent != expected.absent) {
    ++error.other_shapes;
    return;
  }
  if (expected.absent) return;
  const std::vector<double> ours = to_doubles(actual), theirs = to_doubles(expected);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (!std::isfinite(theirs[i])) continue;
    const double difference = ours[i] - theirs[i];
    error.signal += theirs[i] * theirs[i];
    error.noise += difference * difference;
    error.largest_error = std::max(error.largest_error, std::abs(difference));
  }
}

class Quantizer {
 public:
  /// It keeps its files in `folder`.
  Quantizer(fs::path model, const fs::path& folder, const QuantizeOptions& options)
      : model_(std::move(model)),
        float_file_(folder / "float.onnx"),
        quantized_file_(folder / "quantized.onnx"),
        options_(options),
        samples_(find_samples(options.calibration, model_)) {}

  const fs::path& quantized_file() const { return quantized_file_; }

  QuantizeReport run() {
    // The user's own file goes first, so that its faults are reported under its name.
    announce("running the model");
    const Tensors original_outputs = SampleRunner(model_, options_for({})).run(samples_[0]);
    quantizer::Network network = read_network();
    quantizer::fold_into_products(network);
    const quantizer::Plan plan = quantizer::plan_quantization(network);
    if (plan.layers.empty()) {
      fail(
          "{}: there is nothing to quantize. That takes a float32 Conv, ConvTranspose, Gemm or MatMul in the "
          "main graph, which --keep-float does not name",
          model_.string());
    }

    QuantizeReport report{std::ssize(samples_)};
    std::set<std::string> compared(network.outputs.begin(), network.outputs.end());
    for (const auto& [node, result] : plan.layers) {
      report.layers.push_back({result, node->name, node->op_type});
      compared.insert(result);
    }
    for (const std::string& name : network.outputs) {
      const auto output = original_outputs.find(name);
      if (output != original_outputs.end() && output->second.type != ElementType::String)
        report.outputs.push_back({name});
    }
    Ranges ranges;
    std::set<std::string> watched = compared;
    for (const std::string& owner : std::views::values(plan.range_owners)) {
      ranges[owner] = {};
      watched.insert(owner);
    }

    announce("calibrating");
    SampleRunner reference(float_file_, options_for(watched));
    check_conversion(reference.run(samples_[0]), original_outputs);
    find_extremes(reference, ranges);
    narrow_ranges(reference, ranges);
    const quantizer::QdqGraph graph = quantizer::make_qdq_graph(network, plan, ranges);
    write_file(quantized_file_, importer::model_with_nodes(float_file_, graph.nodes, graph.initializers));

    SampleRunner quantized(quantized_file_, options_for(compared));
    for (const Sample& sample : samples_) {
      announce("measuring the error");
      const Tensors actual = quantized.run(sample), expected = reference.run(sample);
      for (std::vector<QuantizationError>* errors : {&report.layers, &report.outputs}) {
        for (QuantizationError& error : *errors)
          add_error(error, actual.at(error.tensor), expected.at(error.tensor));
      }
    }
    return report;
  }

 private:
  void announce(std::string_view activity) const {
    if (options_.progress) options_.progress(activity);
  }

  /// No tensors stand for the model's outputs.
  Options options_for(const std::set<std::string>& tensors) const {
    Options options{.name = "model"};
    options.model.dims = options_.dims;
    options.model.outputs.assign(tensors.begin(), tensors.end());
    return options;
  }

  quantizer::Network read_network() const {
    std::string normalized;
    importer::with_place(model_.string(),
                         [&] { normalized = importer::normalized_model(model_, quantizer::kQdqOpset); });
    write_file(float_file_, normalized);
    const importer::GraphDef graph = importer::read_document(float_file_).graph;
    if (const auto node = std::ranges::find_if(graph.nodes, importer::quantizes); node != graph.nodes.end()) {
      fail("{}: it is quantized already, in node {:?} ({}). Give quantize the float model", model_.string(),
           node->name, node->op_type);
    }
    std::set<std::string> nodes;
    for (const importer::NodeDef& node : graph.nodes) nodes.insert(node.name);
    for (const std::string& name : options_.keep_float) {
      if (nodes.contains(name)) continue;
      fail<UsageError>(
          "--keep-float names {:?}{}, which is not a node of {}. A run without it prints the layers' names",
          name, importer::suggestion(name, nodes), model_.string());
    }

    Options options = options_for({});
    options.model.outputs = quantizer::tensors_to_describe(graph);
    quantizer::Network network =
        quantizer::make_network(graph, compile_for(float_file_, options, samples_[0].read()).model);
    network.kept_nodes = options_.keep_float;
    return network;
  }

  /// ONNX's converter does not keep the meaning of every old operator.
  void check_conversion(const Tensors& converted, const Tensors& original) const {
    constexpr double kLeastDb = 50;
    for (const auto& [name, expected] : original) {
      if (!is_float(expected.type)) continue;
      QuantizationError error;
      add_error(error, converted.at(name), expected);
      if (error.other_shapes == 0 && error.signal_to_noise_db() >= kLeastDb) continue;
      fail(
          "{0}: ONNX's conversion to opset {1} changes the output {2:?}. Export the model at opset {1} or "
          "later",
          model_.string(), quantizer::kQdqOpset, name);
    }
  }

  void find_extremes(SampleRunner& reference, Ranges& ranges) const {
    for (const Sample& sample : samples_) {
      announce("calibrating");
      const Tensors tensors = reference.run(sample);
      for (auto& [name, range] : ranges) {
        const std::span<const float> values = floats_of(tensors.at(name));
        if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
          fail<UsageError>(
              "{} gives the tensor {:?} a NaN or an infinity, which int8 cannot hold. Remove the sample, or "
              "name the layers that read the tensor with --keep-float",
              sample.path.string(), name);
        }
        range.include(values);
      }
    }
  }

  void narrow_ranges(SampleRunner& reference, Ranges& ranges) const {
    std::map<std::string, quantizer::Histogram> histograms(ranges.begin(), ranges.end());
    for (const Sample& sample : samples_) {
      announce("calibrating");
      const Tensors tensors = reference.run(sample);
      for (auto& [name, histogram] : histograms) histogram.add(floats_of(tensors.at(name)));
    }
    for (const auto& [name, histogram] : histograms) ranges[name] = histogram.best_range();
  }

  fs::path model_;
  fs::path float_file_;  ///< The model as `normalized_model` gives it.
  fs::path quantized_file_;
  const QuantizeOptions& options_;
  std::vector<Sample> samples_;
};

}  // namespace
}  // namespace driver

double QuantizationError::signal_to_noise_db() const {
  return noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise);
}

QuantizeReport quantize(const std::filesystem::path& model, const std::filesystem::path& output,
                        const QuantizeOptions& options) {
  namespace fs = std::filesystem;
  try {
    if (fs::exists(output) && !fs::is_regular_file(output))
      fail<UsageError>("{} is not a file. Give -o the name of the new model's file", output.string());
    if (fs::exists(output) && fs::exists(model) && fs::equivalent(model, output))
      fail<UsageError>("{} is the float model, which would be lost. Give -o another name", output.string());
    const driver::Staging staging(fs::absolute(output).parent_path());
    driver::Quantizer quantizer(model, staging.path(), options);
    QuantizeReport report = quantizer.run();
    fs::rename(quantizer.quantized_file(), output);
    return report;
  } catch (const fs::filesystem_error& error) {
    driver::fail_to_write(output, error.code());
  }
}

}  // namespace onnx2cpp
