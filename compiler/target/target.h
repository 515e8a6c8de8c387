// Targets as data. Passes and generators read these facts, and never a target's name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2cpp {

enum class Architecture : uint8_t { Generic, X86, AArch64 };

struct Target {
  std::string name;
  std::string description;
  Architecture architecture = Architecture::Generic;
  /// The extensions that code may use, spelled as GCC and LLVM spell them, such as "avx2".
  std::vector<std::string> features;
  std::string llvm_tuning;  ///< The CPU that LLVM schedules for.

  /// 32-bit lanes in the widest and narrowest vectors. Each power of two between them exists too.
  /// Both are 1 without vectors.
  int max_lanes = 1;
  int min_lanes = 1;
  int vector_registers = 16;
  bool in_order =
      false;  ///< Some of its CPUs wait for each result, unless the compiler puts other work between.
  bool fused_multiply_add = false;
  bool multiply_by_lane = false;  ///< A multiply-add can take one lane of a vector as its factor.
  bool masked_access = false;     ///< Loads and stores can stop after a number of lanes given at run time.
  bool repeating_loads = false;   ///< One load can repeat two or four elements across a vector.
  bool masked_narrow_access = false;  ///< So can those of 8- and 16-bit elements.
  /// One instruction adds the products of four bytes to each lane.
  bool dot_product = false;
  /// Whether such products take the activations as unsigned. Weights are always signed.
  bool unsigned_activations = false;
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{256} << 10;

  bool has(std::string_view feature) const;
};

/// Every named target. `native` is not among them.
const std::vector<Target>& all_targets();
/// Also takes "native". Throws UsageError for an unknown name.
Target find_target(std::string_view name);
/// Whether this machine can run the target's code.
bool runs_here(const Target& target);

}  // namespace onnx2cpp
