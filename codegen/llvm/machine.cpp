// Chooses the triple, the CPU and the calling convention that LLVM compiles for.
#include "codegen/llvm/machine.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

namespace onnx2cpp::kernel {
namespace {

bool is_arm(const llvm::Triple& triple) { return triple.isARM() || triple.isThumb(); }

bool is_microcontroller(const llvm::Triple& triple) {
  return llvm::ARM::parseArchProfile(triple.getArchName()) == llvm::ARM::ProfileKind::M;
}

llvm::Triple choose_triple(const Target& target, const LlvmOptions& options) {
  const llvm::Triple usual(
      llvm::Triple::normalize(target.triple.empty() ? llvm::sys::getProcessTriple() : target.triple));
  llvm::Triple triple =
      options.triple.empty() ? usual : llvm::Triple(llvm::Triple::normalize(options.triple));
  if (target.architecture == Architecture::Generic) {
    const bool is_known = triple.isX86() || triple.isAArch64() || is_arm(triple) || triple.isWasm();
    if (!is_known || !triple.isLittleEndian()) {
      fail<UsageError>(
          "--triple {:?} is not little-endian x86, Arm or WebAssembly: use --emit cpp for other CPUs",
          options.triple);
    }
    return triple;
  }
  // GCC's triples, such as arm-none-eabi, leave the kind of core to other flags.
  const bool names_no_core = is_arm(triple) && triple.getSubArch() == llvm::Triple::NoSubArch;
  if (is_arm(usual) && names_no_core && triple.isLittleEndian()) triple.setArchName(usual.getArchName());
  const bool fits = target.is_microcontroller() ? is_arm(triple) && triple.getSubArch() == usual.getSubArch()
                    : is_arm(usual)             ? is_arm(triple) && !is_microcontroller(triple)
                                                : triple.getArch() == usual.getArch();
  if (!fits || !triple.isLittleEndian()) {
    fail<UsageError>("--triple {:?} does not fit --target {}: use one such as {}, or another target",
                     options.triple, target.name, target.triple);
  }
  return triple;
}

/// "soft", "softfp" or "hard".
std::string choose_float_abi(const Target& target, const llvm::Triple& triple, std::string abi) {
  if (!abi.empty() && abi != "soft" && abi != "softfp" && abi != "hard")
    fail<UsageError>("unknown --float-abi {:?}: use soft, softfp or hard", abi);
  if (!is_arm(triple)) {
    if (abi.starts_with("soft")) fail<UsageError>("{} has only --float-abi hard", triple.str());
    return "hard";
  }
  const bool has_vectors = target.max_lanes > 1;
  if (abi.empty()) abi = triple.isHardFloatABI() ? "hard" : has_vectors ? "softfp" : "soft";
  if (abi != "soft" && !target.has_fpu)
    fail<UsageError>("{} has no FPU, so it has only --float-abi soft", target.name);
  if (abi == "soft" && has_vectors)
    fail<UsageError>("the vectors of {} need its FPU: use --float-abi softfp or hard", target.name);
  return abi;
}

/// What 32-bit Arm code may use, besides or instead of what its CPU has.
std::string arm_features(const Target& target, const llvm::Triple& triple, const std::string& abi) {
  if (abi == "soft") return "+soft-float";
  // The least FPU of each kind of core. Many a Cortex-M7 has single precision only.
  if (target.architecture == Architecture::Generic)
    return is_microcontroller(triple) ? "+vfp4d16sp" : "+vfp2";
  return target.max_lanes == 1 ? "-fp64" : "";
}

}  // namespace

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target, const LlvmOptions& options) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  llvm::Triple triple = choose_triple(target, options);
  const std::string abi = choose_float_abi(target, triple, options.float_abi);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr)
    fail<UsageError>("this build of LLVM cannot compile for {}: {}", triple.str(), error);

  llvm::TargetOptions settings;
  std::string features = target.architecture == Architecture::Wasm ? "+simd128" : "";
  if (is_arm(triple)) {
    settings.FloatABIType = abi == "hard" ? llvm::FloatABI::Hard : llvm::FloatABI::Soft;
    features = arm_features(target, triple, abi);
    // A Cortex-M0 traps unaligned accesses, and LLVM leaves it to its caller to say so.
    if (triple.getSubArch() == llvm::Triple::ARMSubArch_v6m) features += ",+strict-align";
  }
  // Where CPUs are told apart at run time, kernels name their own features. On 32-bit x86, SSE2 avoids the
  // x87's wider rounding.
  std::string cpu = target.architecture == Architecture::Arm ? target.llvm_tuning : "generic";
  if (triple.isX86()) cpu = triple.isArch64Bit() ? "x86-64" : "pentium4";
  const bool is_hosted = triple.getOS() != llvm::Triple::UnknownOS && !triple.isWasm();
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, settings, is_hosted ? llvm::Reloc::PIC_ : llvm::Reloc::Static));
}

}  // namespace onnx2cpp::kernel
