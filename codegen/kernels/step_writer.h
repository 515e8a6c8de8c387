#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/ir/builder.h"
#include "codegen/kernels/program.h"
#include "codegen/kernels/stage_kernel.h"
#include "codegen/kernels/weights.h"

namespace onnx2cpp::kernel {

/// What all the functions of one variant add to.
struct Workshop {
  const Variant& variant;
  const ProgramOptions& options;
  Program& program;
  WeightPool& weights;
  bool weights_are_cold = false;
  std::unordered_map<std::string, std::string> names_by_code;
};

/// Writes steps into one function: the model's driver, or a task that it runs in parallel.
class StepWriter {
 public:
  /// Declares the function's first parameters, the context and the workspace.
  StepWriter(Workshop& workshop, Builder& builder);

  /// Declares the next parameter as the pointer to an input or an output.
  Value add_port(ir::Buffer::Kind kind, int port, Type type);
  void bind(const std::string& symbol, Value value);
  /// `repeats` is how often the loops around them run the steps, for reports.
  void write(const ir::Steps& steps, int64_t repeats);
  void call_hook(int layer);
  Value context() const { return context_; }

 private:
  bool on_gpu() const { return workshop_.variant.target.is_gpu(); }
  void write_check(const ir::CheckStep& check);
  void write_loop(const ir::LoopStep& loop, int64_t repeats);
  void write_call(const ir::CallStep& call);
  void write_stage(const ir::Stage& stage, int64_t repeats);
  void call_kernel(const std::string& name, const StageKernel& kernel);
  /// Runs what `body` writes in each of `tasks` tasks. It may touch only `buffers`.
  void write_tasks(int tasks, const std::vector<int>& buffers, const std::function<void(StepWriter&)>& body);
  Value point_at(const PointerArgument& argument, ValueType type);
  Value read(const ir::Location& scalar, Type type);
  Value holds(const ir::Condition& condition);

  Workshop& workshop_;
  const std::vector<ir::Buffer>& buffers_;
  Builder& builder_;
  Value context_, workspace_;
  std::map<std::pair<ir::Buffer::Kind, int>, Value> ports_;
  std::vector<std::pair<std::string, Value>> symbols_;
  Value task_;  // Null outside a task.
  bool in_chain_ = false;
};

}  // namespace onnx2cpp::kernel
