#pragma once

namespace llvm {
class Function;
}

namespace onnx2cpp::kernel {

/// The function that takes the operands of an Op::Parallel of `task`, and does its work. The first request
/// adds it to the task's module.
llvm::Function* parallel_caller(llvm::Function& task);

}  // namespace onnx2cpp::kernel
