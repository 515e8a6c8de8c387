#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <array>
#include <cstring>

#include "codegen/llvm/compile.h"
#include "codegen/llvm/lower.h"
#include "compiler/base/status.h"

namespace onnx2cpp::kernel {
namespace {

struct alignas(kAlignment) AlignedBytes {
  std::array<std::byte, kAlignment> bytes;
};

void check(llvm::Error error) {
  if (error) bug("the JIT failed: " + llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

}  // namespace

struct Jit::State {
  /// The one copy of the weights, which aligns them and outlives the module. They never pass through LLVM.
  std::vector<AlignedBytes> weights;
  std::unique_ptr<llvm::orc::LLJIT> jit;
  void* entry = nullptr;
};

Jit::Jit(const Module& module, const Target& target) : state_(std::make_unique<State>()) {
  if (!runs_here(target))
    fail<UsageError>("this CPU cannot run code for {}: use --target native", target.name);
  const std::string object = compile_for_jit(module, target);
  state_->jit = checked(llvm::orc::LLJITBuilder().create());
  llvm::orc::LLJIT& jit = *state_->jit;
  if (!module.weights.empty()) {
    state_->weights.resize((module.weights.size() + kAlignment - 1) / kAlignment);
    std::memcpy(state_->weights.data(), module.weights.data(), module.weights.size());
    const llvm::orc::ExecutorSymbolDef address(llvm::orc::ExecutorAddr::fromPtr(state_->weights.data()),
                                               llvm::JITSymbolFlags::Exported);
    check(jit.getMainJITDylib().define(
        llvm::orc::absoluteSymbols({{jit.mangleAndIntern(module.weights_symbol()), address}})));
  }
  check(jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object, module.name)));
  state_->entry = checked(jit.lookup(exported_name(module))).toPtr<void*>();
}

Jit::~Jit() = default;

void* Jit::entry() const { return state_->entry; }

}  // namespace onnx2cpp::kernel
