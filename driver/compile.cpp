#include "driver/compile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/kernels/program.h"
#include "codegen/select/select.h"
#include "compiler/import/import.h"
#include "compiler/import/spelling.h"
#include "compiler/passes/pipeline.h"
#include "driver/address_space.h"
#include "driver/describe.h"
#include "driver/describe_plan.h"
#include "driver/gpu_files.h"
#include "driver/inputs.h"
#include "driver/names.h"
#include "driver/target_list.h"
#include "onnx2cpp/catalog.h"

namespace onnx2cpp::driver {
namespace {

void check_options(const Options& options, const std::string& name) {
  for (const auto* functions : {&options.model.custom_ops, &options.model.custom_nodes}) {
    for (const auto& [key, function] : *functions) check_function_name(function, name);
  }
  if (options.tile_rows < 0) fail<UsageError>("--tile-rows must not be negative");
  if (options.threads < 1 || options.threads > kMaxThreads)
    fail<UsageError>("--threads must be from 1 to {}, not {}", kMaxThreads, options.threads);
  check_gpu_options(options, parse_targets(options.target).targets.front());
  const std::vector<std::string> stages = stage_names();
  for (const std::string& stage : options.dump_after) {
    if (std::ranges::count(stages, stage) == 0) {
      fail<UsageError>("--dump-after: there is no stage {:?}{}. The stages are {}", stage,
                       importer::suggestion(stage, {stages.begin(), stages.end()}), fmt::join(stages, ", "));
    }
  }
}

}  // namespace

void announce(const Options& options, std::string_view activity) {
  if (options.progress) options.progress(activity);
}

void check_import(const std::filesystem::path& file, const Options& options) {
  check_options(options, model_name(options.name, file));
  import_model(file, with_converted_constants(file, options.model));
}

Compilation compile(const std::filesystem::path& file, const Options& options, Graph graph) {
  const std::string name = model_name(options.name, file);
  check_options(options, name);
  const TargetList list = parse_targets(options.target);
  if (options.float16_arithmetic && std::ranges::none_of(list.targets, &Target::half_arithmetic)) {
    fail<UsageError>(
        "--arithmetic float16 needs a target that has it, such as cortex-a55 or cortex-a76, and {:?} does "
        "not",
        options.target);
  }
  const auto observe = [&](std::string_view stage, const std::function<std::string()>& print) {
    if (options.dump && options.dump_after.contains(std::string(stage))) options.dump(stage, print());
  };

  announce(options, "reading the model");
  ir::Model model = import_model(file, with_converted_constants(file, options.model));
  observe("import", [&] { return to_string(model.graph); });

  announce(options, "optimising");
  std::vector<kernel::Variant> variants;
  for (const Target& target : list.targets) {
    variants.push_back(
        {target, passes::schedule_graph(
                     model.graph, target,
                     {options.tile_rows, length(model.signature.states), observe, options.threads,
                      options.weight_type, options.optimize, options.max_ram, options.float16_arithmetic})});
  }

  announce(options, "generating kernels");
  if (graph == Graph::Free) model.graph = {};
  const bool weights_in_file = options.weights == Weights::File;
  kernel::Program program = kernel::generate_program(
      variants, model.signature,
      {name, options.profile, weights_in_file, options.threads, options.optimize == Optimize::Size});
  observe("kernels", [&] { return to_string(program.module); });

  const Target& target = list.targets.front();
  program.module = kernel::select_instructions(std::move(program.module), target);
  observe("select", [&] { return to_string(program.module); });

  Report report = describe(model, program);
  check_address_space(file, target, report, program.module);
  for (const kernel::Variant& variant : variants) report.plans.push_back(describe_plan(variant, report));
  variants.clear();  // Frees their copy of the weights.
  check_gpu_kernels(program.module, target, report);
  report.target = list.names();
  report.notes.insert(report.notes.end(), list.notes.begin(), list.notes.end());
  report.threads = options.threads;
  report.profile = options.profile;
  for (const auto& [output, input] : options.model.states)
    std::ranges::find(report.states, input, &StateInfo::name)->output = output;
  describe_quantization(file, report);
  std::vector<std::byte> weights_file;
  if (weights_in_file) {
    report.weights_file = name + ".weights";
    weights_file.swap(program.module.weights);
  }
  return {target, std::move(model), std::move(program.module), std::move(report), std::move(weights_file)};
}

}  // namespace onnx2cpp::driver
