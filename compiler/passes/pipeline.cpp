#include "compiler/passes/pipeline.h"

#include <array>
#include <limits>

#include "compiler/passes/passes.h"

namespace onnx2cpp::passes {
namespace {

struct GraphPass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph&, const Target&);
  bool (*applies)(const Options&) = nullptr;
};

struct SchedulePass {
  std::string_view name;
  void (*run)(ir::Schedule&, const Target&, const Options&);
};

template <ir::Graph (*Pass)(const ir::Graph&)>
ir::Graph for_any_target(const ir::Graph& graph, const Target& /*target*/) {
  return Pass(graph);
}

constexpr auto kGraphPasses = std::to_array<GraphPass>({
    {"fold-padding", for_any_target<fold_padding>},
    {"quantize-weights", for_any_target<quantize_weights>,
     [](const Options& options) { return options.weight_type == WeightType::Int8; }},
    {"quantize", quantize},
    {"sink-views", for_any_target<sink_views>},
    {"remove-channels", for_any_target<remove_channels>},
    {"fold-scales", for_any_target<fold_scales>},
    {"crop-results", for_any_target<crop_results>},
    {"cheapen-arithmetic", for_any_target<cheapen_arithmetic>},
    {"unflatten-products", for_any_target<unflatten_products>},
    // It makes weights larger, and would magnify the error of narrow ones.
    {"winograd", winograd,
     [](const Options& options) {
       return options.weight_type == WeightType::Unchanged && !options.float16_arithmetic &&
              options.optimize == Optimize::Speed;
     }},
    {"split-sums", split_sums, [](const Options& options) { return options.optimize == Optimize::Speed; }},
});

constexpr std::string_view kBuildStages = "build-stages";

constexpr auto kSchedulePasses = std::to_array<SchedulePass>({
    {"halve-operands",
     [](ir::Schedule& schedule, const Target& target, const Options& options) {
       if (options.float16_arithmetic && target.half_arithmetic) halve_operands(schedule);
     }},
    {"order-stages",
     [](ir::Schedule& schedule, const Target&, const Options& options) {
       if (options.optimize == Optimize::Ram) order_stages(schedule);
     }},
    {"tile-rows",
     [](ir::Schedule& schedule, const Target& target, const Options& options) {
       const int rows = options.tile_rows == 0 && options.optimize == Optimize::Ram ? 1 : options.tile_rows;
       if (rows > 0 || (target.has_caches && options.optimize == Optimize::Speed))
         tile_rows(schedule, target, rows, options.threads);
     }},
    {"overwrite-operands",
     [](ir::Schedule& schedule, const Target&, const Options& options) {
       if (options.optimize == Optimize::Ram) overwrite_operands(schedule);
     }},
    {"simplify-stages",
     [](ir::Schedule& schedule, const Target&, const Options&) { simplify_stages(schedule); }},
    {"group-bytes",
     [](ir::Schedule& schedule, const Target& target, const Options&) { group_bytes(schedule, target); }},
    {"halve-products",
     [](ir::Schedule& schedule, const Target&, const Options& options) {
       if (options.float16_arithmetic) halve_products(schedule);
     }},
    {"lay-out-constants",
     [](ir::Schedule& schedule, const Target& target, const Options&) {
       if (target.is_microcontroller()) lay_out_constants(schedule);
       if (target.is_gpu()) put_columns_last(schedule);
     }},
    {"halve-weights",
     [](ir::Schedule& schedule, const Target&, const Options& options) {
       if (options.weight_type == WeightType::Float16) halve_weights(schedule);
     }},
    {"plan-memory", [](ir::Schedule& schedule, const Target&, const Options&) { plan_memory(schedule); }},
});

template <typename Ir>
void finish_pass(std::string_view name, const Ir& result, const Options& options) {
  if (options.observe) options.observe(name, [&] { return to_string(result); });
  verify(result);
}

ir::Schedule run_passes(const ir::Graph& graph, const Target& target, const Options& options) {
  verify(graph);
  ir::Graph rewritten;
  const ir::Graph* latest = &graph;
  for (const GraphPass& pass : kGraphPasses) {
    if (pass.applies == nullptr || pass.applies(options)) {
      rewritten = pass.run(*latest, target);
      latest = &rewritten;
    }
    finish_pass(pass.name, *latest, options);
  }
  ir::Schedule schedule = build_stages(rewritten, options.state_count);
  rewritten = {};
  finish_pass(kBuildStages, schedule, options);
  for (const SchedulePass& pass : kSchedulePasses) {
    pass.run(schedule, target, options);
    finish_pass(pass.name, schedule, options);
  }
  return schedule;
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  names.reserve(kGraphPasses.size() + 1 + kSchedulePasses.size());
  for (const GraphPass& pass : kGraphPasses) names.push_back(pass.name);
  names.push_back(kBuildStages);
  for (const SchedulePass& pass : kSchedulePasses) names.push_back(pass.name);
  return names;
}

ir::Schedule schedule_graph(const ir::Graph& graph, const Target& target, const Options& options) {
  // From the fastest to the smallest. Whole layers with no scratch are what tiles of very many rows come to.
  std::vector<Options> attempts{options};
  for (const int rows : {1 << 20, 16, 8, 4, 2, 1}) {
    if (!options.max_ram) break;
    attempts.push_back(options);
    attempts.back().tile_rows = rows;
    if (options.optimize == Optimize::Speed) attempts.back().optimize = Optimize::Ram;
  }
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const Options& attempt : attempts) {
    ir::Schedule schedule = run_passes(graph, target, attempt);
    const int64_t bytes = schedule.workspace_bytes + schedule.state_bytes;
    if (!options.max_ram || bytes <= *options.max_ram) return schedule;
    least = std::min(least, bytes);
  }
  fail("--max-ram {} is too little: the least workspace and state for {} is {} bytes", *options.max_ram,
       target.name, least);
}

}  // namespace onnx2cpp::passes
