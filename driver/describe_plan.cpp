#include "driver/describe_plan.h"

#include <algorithm>

#include "compiler/passes/plan_memory.h"

namespace onnx2cpp::driver {
namespace {

using Kind = ir::Buffer::Kind;

void add_once(std::vector<int>& layers, int layer) {
  if (layers.empty() || layers.back() != layer) layers.push_back(layer);
}

class PlanDescriber {
 public:
  PlanDescriber(const kernel::Variant& variant, const Report& report)
      : schedule_(variant.schedule), report_(report), plan_{variant.target.name, schedule_.workspace_bytes} {}

  PlanInfo run() && {
    const std::vector<std::pair<int, int>> lives = passes::live_stages(schedule_);
    for (const ir::Buffer& buffer : schedule_.buffers) {
      BufferInfo info = describe(buffer);
      info.live = {lives[plan_.buffers.size()].first, lives[plan_.buffers.size()].second};
      plan_.buffers.push_back(std::move(info));
    }
    visit(schedule_.steps, false);
    std::erase_if(plan_.buffers, [](const BufferInfo& buffer) {
      return buffer.kind.empty() || (buffer.readers.empty() && buffer.writers.empty());
    });
    return std::move(plan_);
  }

 private:
  /// A constant gets no kind.
  BufferInfo describe(const ir::Buffer& buffer) {
    switch (buffer.kind) {
      case Kind::Input: return port("input", report_.inputs.at(buffer.port));
      case Kind::Output: return port("output", report_.outputs.at(buffer.port));
      case Kind::State:
        return {"state", report_.states.at(states_++).name, buffer.offset, buffer.aligned_bytes()};
      case Kind::Workspace:
        return {"workspace", "", buffer.offset, buffer.aligned_bytes() * buffer.copies, buffer.ring_rows};
      default: return {};
    }
  }

  static BufferInfo port(const char* kind, const TensorInfo& tensor) {
    return {kind, tensor.name, 0, tensor.max_bytes()};
  }

  void visit(const ir::Steps& steps, bool in_chain) {
    for (const ir::Step& step : steps) {
      if (const auto* stage = std::get_if<ir::Stage>(&step.action)) add_layer(*stage);
      if (const auto* loop = std::get_if<ir::LoopStep>(&step.action)) {
        const int first = layers_;
        visit(loop->body, in_chain || loop->tiles_rows);
        if (!in_chain) (loop->tiles_rows ? plan_.chains : plan_.loops).push_back({first, layers_});
      }
      if (const auto* choice = std::get_if<ir::IfStep>(&step.action)) {
        for (const ir::Steps& branch : choice->branches) visit(branch, in_chain);
      }
    }
  }

  void add_layer(const ir::Stage& stage) {
    for (const ir::Expression& value : stage.formula) {
      if (value.kind == ir::Expression::Kind::Load)
        add_once(plan_.buffers[value.location.buffer].readers, layers_);
    }
    plan_.buffers[stage.output.buffer].writers.push_back(layers_++);
  }

  const ir::Schedule& schedule_;
  const Report& report_;
  PlanInfo plan_;
  int layers_ = 0;
  int states_ = 0;
};

}  // namespace

PlanInfo describe_plan(const kernel::Variant& variant, const Report& report) {
  return PlanDescriber(variant, report).run();
}

}  // namespace onnx2cpp::driver
