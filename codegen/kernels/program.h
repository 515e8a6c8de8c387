#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/ir/kernel.h"
#include "compiler/ir/model.h"
#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// One call of a kernel in the model, for reports. Figures are at the largest extents, and cover all
/// the trips of the loops around it.
struct Layer {
  std::string function;                                    ///< Layers with identical code share one.
  std::string kind;                                        ///< Such as "depthwise".
  std::string description;                                 ///< Its shapes.
  std::vector<std::shared_ptr<const ir::Origin>> origins;  ///< The main one comes first.
  int64_t multiply_adds = 0;
  int64_t bytes_moved = 0;  ///< The sizes of its operands and result.
  std::string target;
};

struct Program {
  Module module;
  std::vector<Layer> layers;  ///< Those of each variant in turn.
  int64_t workspace_bytes = 0;
  int64_t state_bytes = 0;  ///< All zeros is the state after a reset.
};

struct ProgramOptions {
  std::string name;  ///< An identifier: the prefix of the module's symbols.
  /// Whether to call the context's profiling hook, if it is set: with a layer's position before each
  /// call of its kernel, and with -1 after the last.
  bool profile = false;
  /// Whether the weights come from the context. `Module::weights` is then the file's content, which
  /// starts with a header that the entry checks, and the code has no Global for it.
  bool weights_in_file = false;
  int threads = 1;
  bool favors_size = false;  ///< Whether to leave loops rolled up.
};

/// The model as scheduled for one target.
struct Variant {
  Target target;
  ir::Schedule schedule;
};

/// Generates a kernel for each stage, packs the weights for them and adds the entry, which runs the first
/// variant that the CPU supports. Variants share the workspace, the state and equal weights.
Program generate_program(std::span<const Variant> variants, const ir::Signature& signature,
                         const ProgramOptions& options);

}  // namespace onnx2cpp::kernel
