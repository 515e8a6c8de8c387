// Optimises, and writes LLVM IR or an object.
#include "codegen/llvm/compile.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSectionMachO.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/raw_os_ostream.h>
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

/// Object writers go back to fill in sizes, which LLVM's own stream for a std::string does not allow.
class StringStream : public llvm::raw_pwrite_stream {
 public:
  explicit StringStream(std::string& bytes) : raw_pwrite_stream(/*Unbuffered=*/true), bytes_(bytes) {}

 private:
  void write_impl(const char* data, size_t size) override { bytes_.append(data, size); }
  void pwrite_impl(const char* data, size_t size, uint64_t at) override {
    bytes_.replace(at, size, data, size);
  }
  uint64_t current_pos() const override { return bytes_.size(); }

  std::string& bytes_;
};

/// A module on its way through LLVM.
class Compilation {
 public:
  Compilation(const Module& module, const Target& target, const LlvmOptions& options)
      : machine_(make_machine(target, options)), output_(module.name, context_) {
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

  /// The weights are `start`, and then zeros. It does nothing for a module that has none.
  void define_weights(const Module& module, std::string_view start) {
    llvm::GlobalVariable* weights = output_.getNamedGlobal(module.weights_symbol());
    if (weights == nullptr) return;
    llvm::Constant* value = llvm::ConstantDataArray::getString(context_, start, /*AddNull=*/false);
    if (const size_t zeros = module.weights.size() - start.size(); zeros > 0) {
      llvm::Type* rest = llvm::ArrayType::get(llvm::Type::getInt8Ty(context_), zeros);
      value = llvm::ConstantStruct::getAnon({value, llvm::Constant::getNullValue(rest)});
    }
    weights->replaceInitializer(value);
    weights->setLinkage(llvm::GlobalValue::InternalLinkage);
    if (!module.weights_section.empty()) weights->setSection(module.weights_section);
  }

  void print(std::ostream& stream) const { llvm::raw_os_ostream(stream) << output_; }

  std::string object(size_t room = 0) {
    std::string bytes;
    bytes.reserve(room);
    StringStream stream(bytes);
    llvm::legacy::PassManager passes;
    ensure(!machine_->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
           "LLVM cannot write objects for this machine");
    passes.run(output_);
    return bytes;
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

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module output_;
};

std::string_view weights_of(const Module& module) {
  return {reinterpret_cast<const char*>(module.weights.data()), module.weights.size()};
}

}  // namespace

std::function<void(std::ostream&)> llvm_printer(const Module& module, const Target& target,
                                                const LlvmOptions& options) {
  const auto compilation = std::make_shared<Compilation>(module, target, options);
  compilation->define_weights(module, weights_of(module));
  return [compilation](std::ostream& stream) { compilation->print(stream); };
}

std::string compile_object(const Module& module, const Target& target, const LlvmOptions& options) {
  // LLVM would make two more copies of large weights. So it gets a mark and zeros, which they then replace.
  constexpr std::string_view kMark =
      "The model's weights go here, once LLVM has written all the rest of the object.";
  const std::string_view weights = weights_of(module);
  const bool is_marked = weights.size() > kMark.size();
  Compilation compilation(module, target, options);
  compilation.define_weights(module, is_marked ? kMark : weights);
  std::string object = compilation.object(2 * weights.size());
  if (!is_marked) return object;
  const size_t mark = object.find(kMark);
  ensure(mark != std::string::npos && mark == object.rfind(kMark), "an object has one place for its weights");
  weights.copy(&object[mark], weights.size());
  return object;
}

std::string compile_for_jit(const Module& module, const Target& target) {
  return Compilation(module, target, {.triple = llvm::sys::getProcessTriple()}).object();
}

}  // namespace onnx2cpp::kernel
