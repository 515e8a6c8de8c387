#include "driver/manifest.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "onnx2cpp/catalog.h"
#include "onnx2cpp/verify.h"

namespace onnx2cpp {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kGenerator = "onnx2cpp";

/// Protobuf does not check that names are UTF-8, which JSON has to be. Escapes keep them from steering a
/// terminal.
std::string print(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Json tensors_json(const std::vector<TensorInfo>& tensors, const std::vector<DimInfo>& dims) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json shape = Json::array();
    for (size_t axis = 0; axis < tensor.dims.size(); ++axis) {
      const std::optional<size_t> dim = tensor.dims[axis];
      shape.push_back(dim ? Json(dims[*dim].name) : Json(tensor.max_shape[axis]));
    }
    list.push_back({{"name", tensor.name},
                    {"identifier", tensor.identifier},
                    {"type", name_of(tensor.type)},
                    {"shape", shape},
                    {"bytes", tensor.max_bytes()}});
    if (tensor.quantization) {
      list.back()["scale"] = tensor.quantization->scale;
      list.back()["zero_point"] = tensor.quantization->zero_point;
    }
    const Json labels = std::visit([](const auto& each) { return Json(each); }, tensor.labels);
    if (!labels.empty()) list.back()["labels"] = labels;
  }
  return list;
}

Json dims_json(const std::vector<DimInfo>& dims) {
  Json list = Json::array();
  for (const DimInfo& dim : dims) {
    list.push_back({{"name", dim.name},
                    {"identifier", dim.identifier},
                    {"min", dim.bounds.min},
                    {"max", dim.bounds.max},
                    {"step", dim.bounds.step},
                    {"from_caller", dim.from_caller}});
  }
  return list;
}

Json containers_json(const Report& report) {
  Json list = Json::array();
  for (const Container& container : report.containers) {
    Json& entry = list.emplace_back(Json{{"name", container.name},
                                         {"port", container.is_input ? "input" : "output"},
                                         {"sequence", container.is_sequence},
                                         {"optional", container.is_optional},
                                         {"tensors", container.tensors}});
    if (container.length_dim) entry["length"] = report.dims[*container.length_dim].name;
    if (container.presence_dim) entry["presence"] = report.dims[*container.presence_dim].name;
  }
  return list;
}

Json states_json(const std::vector<StateInfo>& states) {
  Json list = Json::array();
  for (const StateInfo& state : states) {
    Json least = Json::array(), most = Json::array();
    for (const Extent& extent : state.shape) {
      least.push_back(extent.min);
      most.push_back(extent.max);
    }
    list.push_back({{"name", state.name},
                    {"output", state.output},
                    {"type", name_of(state.type)},
                    {"min_shape", least},
                    {"max_shape", most}});
  }
  return list;
}

Json layers_json(const std::vector<LayerInfo>& layers) {
  Json list = Json::array();
  for (const LayerInfo& layer : layers) {
    Json nodes = Json::array();
    for (const NodeInfo& node : layer.nodes)
      nodes.push_back({{"name", node.name}, {"op_type", node.op_type}});
    list.push_back({{"function", layer.function},
                    {"target", layer.target},
                    {"kind", layer.kind},
                    {"shapes", layer.shapes},
                    {"nodes", nodes},
                    {"multiply_adds", layer.multiply_adds},
                    {"bytes_moved", layer.bytes_moved}});
  }
  return list;
}

Json range_json(const LayerRange& range) { return {{"begin", range.begin}, {"end", range.end}}; }

template <typename Item>
Json list_json(const std::vector<Item>& items, Json (*item_json)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(item_json(item));
  return list;
}

Json buffer_json(const BufferInfo& buffer) {
  return {{"kind", buffer.kind},       {"name", buffer.name},           {"offset", buffer.offset},
          {"bytes", buffer.bytes},     {"ring_rows", buffer.ring_rows}, {"live", range_json(buffer.live)},
          {"writers", buffer.writers}, {"readers", buffer.readers}};
}

Json plan_json(const PlanInfo& plan) {
  return {{"target", plan.target},
          {"workspace_bytes", plan.workspace_bytes},
          {"buffers", list_json(plan.buffers, buffer_json)},
          {"chains", list_json(plan.chains, range_json)},
          {"loops", list_json(plan.loops, range_json)}};
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json comparison_json(const Comparison& comparison) {
  return {{"tensor", comparison.tensor},
          {"largest_error", comparison.largest_error},
          {"mismatch", text_or_null(comparison.mismatch)}};
}

Json trial_json(const Trial& trial) {
  return {{"description", trial.description},
          {"passed", trial.passed()},
          {"failure", text_or_null(trial.failure)},
          {"comparisons", list_json(trial.comparisons, comparison_json)}};
}

Json summary_json(const Report& report) {
  return {{"name", report.name},
          {"generator", kGenerator},
          {"version", version()},
          {"target", report.target},
          {"threads", report.threads},
          {"inputs", tensors_json(report.inputs, report.dims)},
          {"outputs", tensors_json(report.outputs, report.dims)},
          {"dims", dims_json(report.dims)},
          {"containers", containers_json(report)},
          {"states", states_json(report.states)},
          {"workspace_bytes", report.workspace_bytes},
          {"state_bytes", report.state_bytes},
          {"weight_bytes", report.weight_bytes},
          {"weights_file", text_or_null(report.weights_file)},
          {"multiply_adds", report.multiply_adds()},
          {"outside_symbols", report.outside_symbols}};
}

}  // namespace

std::string to_json(const Report& report, const std::optional<Timing>& timing) {
  Json json = summary_json(report);
  json["notes"] = report.notes;
  json["warnings"] = report.warnings;
  json["layers"] = layers_json(report.layers);
  json["plans"] = list_json(report.plans, plan_json);
  if (timing) {
    json["runs"] = timing->runs;
    json["best_seconds"] = timing->best_seconds;
    json["median_seconds"] = timing->median_seconds;
    for (size_t layer = 0; layer < timing->layer_seconds.size(); ++layer) {
      json["layers"][layer]["seconds"] = timing->layer_seconds[layer];
    }
  }
  return print(json);
}

std::string to_json(const Verification& verification) {
  return print({{"passed", verification.passed()},
                {"trials", list_json(verification.trials, trial_json)},
                {"notes", verification.notes},
                {"warnings", verification.warnings}});
}

namespace driver {

std::string print_manifest(const Report& report, const std::vector<std::string>& files) {
  Json json = summary_json(report);
  json["files"] = files;
  if (report.profile) json["layers"] = layers_json(report.layers);
  return print(json);
}

std::optional<std::set<std::string>> read_listed_files(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file)) return std::nullopt;
  Json json = Json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json["generator"] != kGenerator) return std::nullopt;
  std::set<std::string> files;
  for (const Json& entry : json["files"]) {
    if (entry.is_string()) files.insert(entry.get<std::string>());
  }
  return files;
}

}  // namespace driver
}  // namespace onnx2cpp
