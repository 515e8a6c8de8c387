// Targets as data. Passes and generators read these facts, and never a target's name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2cpp {

/// Arm is the 32-bit one: Cortex-M and ARMv7-A.
enum class Architecture : uint8_t { Generic, X86, AArch64, Arm, Wasm, Gpu };

struct Target {
  std::string name;
  std::string description;
  Architecture architecture = Architecture::Generic;
  /// The extensions that code may use, spelled as GCC and LLVM spell them, such as "avx2".
  std::vector<std::string> features;
  std::string llvm_tuning;  ///< The CPU that LLVM schedules for.
  std::string triple;       ///< The system that its objects are usually for. Empty for this machine's.

  /// 32-bit lanes in the widest and narrowest vectors. Each power of two between them exists too.
  /// Both are 1 without vectors.
  int max_lanes = 1;
  int min_lanes = 1;
  int vector_registers = 16;
  int scalar_registers = 13;  ///< The general registers that a kernel can use.
  /// Some of its CPUs wait for each result, unless the compiler puts other work between.
  bool in_order = false;
  bool has_fpu = true;  ///< Without one, each float operation is a call into the compiler's library.
  bool flushes_subnormals = false;  ///< Arithmetic on float vectors takes and gives zero in their place.
  bool fused_multiply_add = false;
  bool multiply_by_lane = false;  ///< A multiply-add can take one lane of a vector as its factor.
  /// Vector Add, Sub, Mul and Fma can take a Splat or a literal from a general register.
  bool multiply_by_scalar = false;
  bool masked_access = false;    ///< Loads and stores can stop after a number of lanes given at run time.
  bool repeating_loads = false;  ///< One load can repeat two or four elements across a vector.
  bool masked_narrow_access = false;  ///< So can those of 8- and 16-bit elements.
  /// One instruction adds the products of four bytes to each lane.
  bool dot_product = false;
  bool matrix_product = false;   ///< DotPairs is one instruction.
  bool half_arithmetic = false;  ///< FmaFloat16 is one instruction.
  /// PackHalves, AddHalves and PackBytes exist, and a Cast of Round to Int32 is one instruction.
  bool saturating_packs = false;
  bool paired_loads = false;  ///< One instruction loads two vectors that lie side by side.
  /// Whether such products take the activations as unsigned. Weights are always signed.
  bool unsigned_activations = false;
  /// WidenPair, DualMultiplyAdd and their kin are one instruction each: Arm's DSP extension.
  bool dual_multiply = false;
  bool vector_dot_to_scalar = false;  ///< DotAll is one instruction.
  /// Without caches, all memory is equally near: the sizes below mean nothing, and Prefetch is dropped.
  bool has_caches = true;
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{256} << 10;

  /// On a GPU: the work-items of a group that share memory, and about how many keep the device busy.
  int group_size = 1;
  int busy_items = 1;

  bool has(std::string_view feature) const;
  bool is_gpu() const { return architecture == Architecture::Gpu; }
  /// Whether Index is sure to have only 32 bits.
  bool is_32_bit() const {
    return architecture == Architecture::Arm || architecture == Architecture::Wasm || is_gpu();
  }
  /// Whether it is a Cortex-M.
  bool is_microcontroller() const { return triple.starts_with("thumb"); }
};

/// Every named target. `native` is not among them.
const std::vector<Target>& all_targets();
/// Also takes "native". Throws UsageError for an unknown name.
Target find_target(std::string_view name);
/// Whether this machine can run the target's code.
bool runs_here(const Target& target);

}  // namespace onnx2cpp
