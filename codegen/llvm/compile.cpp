// Optimises, and writes LLVM IR or an object.
#include "codegen/llvm/compile.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSectionMachO.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include "codegen/llvm/lower.h"
#include "codegen/llvm/machine.h"

namespace onnx2cpp::kernel {
namespace {

/// Generators have already tiled, unrolled and vectorised, so this only tidies up.
constexpr const char* kPasses =
    "function(sroa,simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

/// LLVM would end the process over a section that Mach-O cannot name.
void check_section(const std::string& name, const llvm::Triple& triple) {
  if (name.empty() || !triple.isOSBinFormatMachO()) return;
  llvm::StringRef segment, section;
  unsigned attributes = 0, stub_size = 0;
  bool has_attributes = false;
  if (llvm::Error error = llvm::MCSectionMachO::ParseSectionSpecifier(name, segment, section, attributes,
                                                                      has_attributes, stub_size))
    fail<UsageError>("--weights-section {:?}: {}, such as __TEXT,__model", name,
                     llvm::toString(std::move(error)));
}

/// A module on its way through LLVM.
class Compilation {
 public:
  Compilation(const Module& module, const Target& target, const LlvmOptions& options)
      : module_(module), machine_(make_machine(target, options)), output_(module.name, context_) {
    check_section(module.weights_section, machine_->getTargetTriple());
    output_.setTargetTriple(machine_->getTargetTriple());
    output_.setDataLayout(machine_->createDataLayout());
    if (machine_->isPositionIndependent()) output_.setPICLevel(llvm::PICLevel::BigPIC);
    lower(module, target, output_);
    for (llvm::Function& function : output_) {
      if (function.isDeclaration()) continue;
      // So that NAME.ll means the same to any tool that compiles it.
      function.addFnAttr("target-cpu", machine_->getTargetCPU());
      const llvm::StringRef features = machine_->getTargetFeatureString();
      if (!features.empty()) function.addFnAttr("target-features", features);
    }
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(output_, &stream)) bug("the LLVM IR is invalid: " + problems);
    optimize();
  }

  Compilation& with_weights() {
    if (llvm::GlobalVariable* weights = output_.getNamedGlobal(module_.weights_symbol())) {
      const llvm::ArrayRef bytes(reinterpret_cast<const uint8_t*>(module_.weights.data()),
                                 module_.weights.size());
      weights->setInitializer(llvm::ConstantDataArray::get(context_, bytes));
      weights->setLinkage(llvm::GlobalValue::InternalLinkage);
      if (!module_.weights_section.empty()) weights->setSection(module_.weights_section);
    }
    return *this;
  }

  std::string text() const {
    std::string text;
    llvm::raw_string_ostream(text) << output_;
    return text;
  }

  std::string object() {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    ensure(!machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
           "LLVM cannot write objects for this machine");
    passes.run(output_);
    return std::string(bytes);
  }

 private:
  void optimize() {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
    llvm::ModulePassManager passes;
    if (llvm::Error error = builder.parsePassPipeline(passes, kPasses)) bug(llvm::toString(std::move(error)));
    passes.run(output_, modules);
  }

  const Module& module_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module output_;
};

}  // namespace

std::string print_llvm(const Module& module, const Target& target, const LlvmOptions& options) {
  return Compilation(module, target, options).with_weights().text();
}

std::string compile_object(const Module& module, const Target& target, const LlvmOptions& options) {
  return Compilation(module, target, options).with_weights().object();
}

std::string compile_for_jit(const Module& module, const Target& target) {
  return Compilation(module, target, {.triple = llvm::sys::getProcessTriple()}).object();
}

}  // namespace onnx2cpp::kernel
