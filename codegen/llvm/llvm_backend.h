// Turns selected modules into LLVM IR, objects and running code. Only this component sees LLVM.
#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <string>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

struct LlvmOptions {
  std::string triple;     ///< Empty for the target's usual system; for `generic`, this machine's.
  std::string float_abi;  ///< "soft", "softfp", "hard", or empty for the triple's own.
};

/// What prints NAME.ll: optimised, with the weights. It outlives the module.
std::function<void(std::ostream&)> llvm_printer(const Module& module, const Target& target,
                                                const LlvmOptions& options);

/// The bytes of NAME.o, with the weights.
std::string compile_object(const Module& module, const Target& target, const LlvmOptions& options);

/// A module compiled into this process, for a target that `runs_here`.
class Jit {
 public:
  Jit(const Module& module, const Target& target);
  ~Jit();
  Jit(const Jit&) = delete;
  Jit& operator=(const Jit&) = delete;

  /// The address of the module's last function, valid while this object lives.
  void* entry() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx2cpp::kernel
