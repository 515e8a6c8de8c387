#include "codegen/kernels/stage_kernel.h"

#include <algorithm>

#include "codegen/kernels/gpu_kernels.h"
#include "codegen/kernels/loop_nest.h"
#include "codegen/kernels/planners.h"

namespace onnx2cpp::kernel {
namespace {

Tiling plan(const StageFacts& facts) {
  if (facts.target.is_gpu()) return Tiling(facts.stage);
  if (facts.has_blocks()) return plan_blocks(facts);
  if (std::optional<Tiling> tiling = plan_scalar_sums(facts)) return *tiling;
  return facts.stage.reduction() < 0 ? plan_elementwise(facts) : plan_reduction(facts);
}

class KernelWriter {
 public:
  KernelWriter(const StageFacts& facts, std::string name, int tasks)
      : facts_(facts),
        stage_(facts.stage),
        tiling_(plan(facts)),
        builder_(std::move(name), Function::Role::Kernel) {
    share_loop(tiling_, facts, tasks);
  }

  StageKernel run() {
    for (int i = 0; i < length(stage_.formula); ++i) {
      const ir::Expression& value = stage_.formula[i];
      if (value.kind == ir::Expression::Kind::Load && !reads_output(value)) add_operand(i);
      if (value.kind == ir::Expression::Kind::Coordinate) need_symbols(value.coordinate);
      for (const Dim& stride : value.lookup_strides) need_symbols(stride);
    }
    add_pointer(-1, stage_.output, "output", pointer(facts_.buffers[stage_.output.buffer].type), false);
    for (const Dim& stride : stage_.output_lookup_strides) need_symbols(stride);
    for (int i = 0; i < length(stage_.formula); ++i) {
      if (!reads_output(stage_.formula[i])) continue;
      memory_[i] = memory_[-1];
      need_symbols(stage_.formula[i].location.address - memory_[i].base);
    }
    for (const auto* guards : {&stage_.guards, &stage_.crops}) {
      for (const ir::Guard& guard : *guards) {
        need_symbols(guard.coordinate);
        need_symbols(guard.limit);
      }
    }
    if (tiling_.tasks > 1) need_symbols(Dim::symbol(ir::kTask, 0, tiling_.tasks - 1));

    std::vector<Span> box;
    for (const Dim& extent : stage_.space) {
      need_symbols(extent);
      box.push_back({0, extent});
    }
    if (facts_.target.is_gpu()) return for_gpu();
    for (const auto& [name, symbol] : symbols_) add_index(name, name, symbol);
    std::optional<Dim> row_count;
    if (stage_.rows && stage_.rows->most == 1) {
      // A loop over one row would only take registers.
      add_index("row", "row_", stage_.rows->begin);
      box[stage_.rows->axis] = {
          Dim::symbol("row_", 0, std::max<int64_t>(stage_.space[stage_.rows->axis].max() - 1, 1))};
      row_count = stage_.rows->end - stage_.rows->begin;
    } else if (stage_.rows) {
      // An empty range may lie beyond either end.
      const Dim begin = Dim::symbol("first_row_", 0, std::max<int64_t>(stage_.rows->begin.max(), 1));
      const Dim end = Dim::symbol("end_row_", std::min<int64_t>(stage_.rows->end.min(), 0),
                                  stage_.space[stage_.rows->axis].max());
      add_index("first_row", "first_row_", stage_.rows->begin);
      add_index("end_row", "end_row_", stage_.rows->end);
      box[stage_.rows->axis] = {begin, end - begin};
    }
    emit_loop_nest(builder_, facts_, tiling_, memory_, box);
    return {builder_.finish(), std::move(arguments_), tiling_.tasks, row_count};
  }

 private:
  StageKernel for_gpu() {
    // A dimension may be named like one of the GPU languages' many keywords and functions.
    for (const auto& [name, symbol] : symbols_) add_index("the_" + name, name, symbol);
    const Launch launch = emit_for_gpu(builder_, facts_, memory_);
    StageKernel kernel{
        .function = builder_.finish(), .arguments = std::move(arguments_), .work_items = launch.items};
    kernel.function.group_size = launch.group_size;
    return kernel;
  }

  /// Such a load shares the output's pointer, since the others promise not to overlap with that.
  bool reads_output(const ir::Expression& value) const {
    return stage_.in_place && value.location.buffer == stage_.output.buffer;
  }

  Type pointee(int load) const {
    const Type stored = facts_.buffer_of(load).type;
    if (!facts_.has_aligned_groups(load)) return stored;
    return stored == Type::Int16 ? Type::Int64 : Type::Int32;
  }

  void add_operand(int load) {
    const ir::Expression& value = stage_.formula[load];
    const bool in_terms = facts_.is_in(StageFacts::Part::Terms, load);
    const bool is_constant = facts_.buffer_of(load).kind == ir::Buffer::Kind::Constant;
    std::string name = "input";
    if (is_constant) name = in_terms ? "weights" : "constants";
    if (std::ranges::count(tiling_.panels, load) == 0) {
      add_pointer(load, value.location, name, const_pointer(pointee(load)),
                  in_terms && !stage_.guards.empty());
      return;
    }
    const Type packed = tiling_.spreads_weights ? Type::Int32 : facts_.buffer_of(load).type;
    memory_[load] = {builder_.parameter(name, const_pointer(packed)), 0};
    arguments_.emplace_back(PointerArgument{value.location.buffer, 0, Panels(facts_, tiling_, load).pack()});
  }

  void add_pointer(int value, const ir::Location& location, const std::string& name, ValueType type,
                   bool guarded) {
    // The first position of a padded window, or of a ring, need not lie in the buffer.
    const ir::Buffer& buffer = facts_.buffers[location.buffer];
    const Dim base = guarded || buffer.ring_rows > 0 ? Dim(0) : location.address.offset();
    need_symbols(location.address - base);
    if (buffer.ring_rows > 0) {
      need_symbols(*location.row);
      need_symbols(buffer.row_pitch);
    }
    for (const auto& [other, memory] : memory_) {
      if (value >= 0 && stage_.formula[other].location.buffer == location.buffer &&
          (memory.base - base).is_constant() && memory.pointer.type() == type &&
          std::ranges::count(tiling_.panels, other) == 0) {
        memory_[value] = memory;
        return;
      }
    }
    memory_[value] = {builder_.parameter(name, type), base};
    arguments_.emplace_back(PointerArgument{location.buffer, base});
  }

  void add_index(const std::string& name, const std::string& symbol, const Dim& value) {
    builder_.bind(symbol, builder_.parameter(name, number(Type::Index)));
    arguments_.emplace_back(value);
  }

  void need_symbols(const ir::Affine& affine) { affine.collect_symbols(symbols_); }

  const StageFacts& facts_;
  const ir::Stage& stage_;
  Tiling tiling_;
  Builder builder_;
  std::map<int, Memory> memory_;
  std::map<std::string, Dim> symbols_;
  std::vector<std::variant<PointerArgument, Dim>> arguments_;
};

}  // namespace

StageKernel generate_kernel(const StageFacts& facts, std::string name, int most_tasks) {
  return KernelWriter(facts, std::move(name), most_tasks).run();
}

}  // namespace onnx2cpp::kernel
