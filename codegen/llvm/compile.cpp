// Chooses the machine, optimises, and writes LLVM IR or an object.
#include "codegen/llvm/compile.h"

#include <fmt/format.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

#include "codegen/llvm/lower.h"

namespace onnx2cpp::kernel {
namespace {

/// Generators have already tiled, unrolled and vectorised, so this only tidies up.
constexpr const char* kPasses =
    "function(sroa,simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

llvm::Triple choose_triple(const Target& target, const LlvmOptions& options) {
  std::string usual = llvm::sys::getProcessTriple();
  if (target.architecture == Architecture::X86) usual = "x86_64-unknown-linux-gnu";
  if (target.architecture == Architecture::AArch64) usual = "aarch64-unknown-linux-gnu";
  llvm::Triple triple(llvm::Triple::normalize(options.triple.empty() ? usual : options.triple));
  if (target.architecture == Architecture::Generic) {
    const bool is_known =
        triple.isX86() || triple.isAArch64() || triple.isARM() || triple.isThumb() || triple.isWasm();
    if (!is_known || !triple.isLittleEndian()) {
      throw UsageError(fmt::format(
          "--triple {:?} is not little-endian x86, Arm or WebAssembly: use --emit cpp for other CPUs",
          options.triple));
    }
  } else if (triple.getArch() != llvm::Triple(usual).getArch()) {
    throw UsageError(
        fmt::format("--triple {:?} does not fit --target {}: use one such as {}, or another target",
                    options.triple, target.name, usual));
  }
  return triple;
}

/// Sets the calling convention for floats, and gives the features that it needs.
std::string choose_float_abi(const llvm::Triple& triple, const std::string& abi,
                             llvm::TargetOptions& options) {
  if (!abi.empty() && abi != "soft" && abi != "softfp" && abi != "hard") {
    throw UsageError(fmt::format("unknown --float-abi {:?}: use soft, softfp or hard", abi));
  }
  if (!triple.isARM() && !triple.isThumb()) {
    if (abi.starts_with("soft")) fail<UsageError>("{} has only --float-abi hard", triple.str());
    return "";
  }
  const bool is_hard = abi.empty() ? triple.isHardFloatABI() : abi == "hard";
  options.FloatABIType = is_hard ? llvm::FloatABI::Hard : llvm::FloatABI::Soft;
  if (!is_hard && abi != "softfp") return "+soft-float";
  // The least FPU of each kind of core.
  return llvm::ARM::parseArchProfile(triple.getArchName()) == llvm::ARM::ProfileKind::M ? "+vfp4d16sp"
                                                                                        : "+vfp2";
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target, const LlvmOptions& options) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  const llvm::Triple triple = choose_triple(target, options);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr)
    fail<UsageError>("this build of LLVM cannot compile for {}: {}", triple.str(), error);
  llvm::TargetOptions settings;
  const std::string features = choose_float_abi(triple, options.float_abi, settings);
  // Kernels name their own features. On 32-bit x86, SSE2 avoids the x87's wider rounding.
  std::string_view cpu = "generic";
  if (triple.isX86()) cpu = triple.isArch64Bit() ? "x86-64" : "pentium4";
  const bool is_hosted = triple.getOS() != llvm::Triple::UnknownOS && !triple.isWasm();
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, settings, is_hosted ? llvm::Reloc::PIC_ : llvm::Reloc::Static));
}

/// A module on its way through LLVM.
class Compilation {
 public:
  Compilation(const Module& module, const Target& target, const LlvmOptions& options)
      : module_(module), machine_(make_machine(target, options)), output_(module.name, context_) {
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
