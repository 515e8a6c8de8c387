#pragma once

#include <optional>
#include <vector>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {

/// Finds where one instruction can do the work of several.
class Fuser {
 public:
  Fuser(const Function& function, const Table& table);

  /// What replaces `instruction` and some of its operands, if the target has that. Where it takes a scalar,
  /// it may be given a literal vector.
  std::optional<Instruction> fuse(const Instruction& instruction) const;

 private:
  using Fused = std::optional<Instruction>;

  Fused by_lane(const Instruction& product) const;
  Fused by_scalar(const Instruction& instruction) const;
  Fused into_sum(const Instruction& sum) const;
  Fused to_nearest(const Instruction& conversion) const;

  Fused saturation(const Instruction& outer) const;

  Fused if_present(Op op, ValueType type, std::vector<Id> operands, int64_t immediate = 0) const;
  /// Whether `id` is an `op` whose operands still have the same values wherever it is used.
  bool can_see_through(Id id, Op op) const;
  std::optional<int64_t> literal(Id id) const;

  const Function& function_;
  const Table& table_;
  std::vector<Id> last_assignments_;  ///< By the variable's Id.
};

}  // namespace onnx2cpp::kernel
