#include "compiler/target/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/base/check.h"

namespace onnx2cpp {
namespace {

constexpr int64_t kKiB = 1024;

/// A target that has everything in `base`, and more features.
Target extend(Target base, std::string name, std::string description, std::string tuning,
              const std::vector<std::string>& features = {}) {
  base.name = std::move(name);
  base.description = std::move(description);
  base.llvm_tuning = std::move(tuning);
  base.features.insert(base.features.end(), features.begin(), features.end());
  return base;
}

Target with_caches(Target target, int64_t l1_kib, int64_t l2_kib) {
  target.l1_bytes = l1_kib * kKiB;
  target.l2_bytes = l2_kib * kKiB;
  return target;
}

Target out_of_order(Target target) {
  target.in_order = false;
  return target;
}

Target with_dot_product(Target target) {
  target.dot_product = true;
  return target;
}

Target with_triple(Target target, std::string triple) {
  target.triple = std::move(triple);
  return target;
}

std::vector<Target> cortex_m_targets() {
  const auto core = [](const Target& base, const char* name, const char* description, const char* triple,
                       const std::vector<std::string>& features = {}) {
    return with_triple(extend(base, name, description, name, features), triple);
  };
  const Target thumb{.architecture = Architecture::Arm,
                     .vector_registers = 0,
                     .scalar_registers = 7,
                     .in_order = true,
                     .has_fpu = false,
                     .unsigned_activations = true,
                     .has_caches = false};
  const Target m0 = core(thumb, "cortex-m0", "Arm Cortex-M0 and M0+", "thumbv6m-none-eabi");
  Target m3 = core(m0, "cortex-m3", "Arm Cortex-M3", "thumbv7m-none-eabi", {"thumb2"});
  m3.scalar_registers = 13;
  Target m4 = core(m3, "cortex-m4", "Arm Cortex-M4, with DSP instructions", "thumbv7em-none-eabihf", {"dsp"});
  m4.vector_registers = 32;  // Those of the FPU, of one lane each.
  m4.has_fpu = m4.dual_multiply = true;
  const Target m7 = core(m4, "cortex-m7", "Arm Cortex-M7, with DSP instructions", "thumbv7em-none-eabihf");
  const Target m33 =
      core(m4, "cortex-m33", "Arm Cortex-M33, with DSP instructions", "thumbv8m.main-none-eabihf");
  const char* const helium = "thumbv8.1m.main-none-eabihf";
  Target m55 = core(m4, "cortex-m55", "Arm Cortex-M55, with Helium", helium, {"mve.fp"});
  m55.max_lanes = m55.min_lanes = 4;
  m55.vector_registers = 8;
  m55.unsigned_activations = false;
  m55.flushes_subnormals = m55.fused_multiply_add = m55.multiply_by_scalar = true;
  m55.masked_access = m55.masked_narrow_access = m55.vector_dot_to_scalar = true;
  Target m85 = with_caches(core(m55, "cortex-m85", "Arm Cortex-M85, with Helium", helium), 32, 32);
  m85.has_caches = true;
  return {m0, m3, m4, m7, m33, m55, m85};
}

Target cortex_a7() {
  return {.name = "cortex-a7",
          .description = "32-bit Arm Cortex-A7 and later, with NEON and VFPv4",
          .architecture = Architecture::Arm,
          .features = {"thumb2", "dsp", "vfp4", "neon"},
          .llvm_tuning = "cortex-a7",
          .triple = "armv7a-unknown-linux-gnueabihf",
          .max_lanes = 4,
          .min_lanes = 4,
          .in_order = true,
          .flushes_subnormals = true,
          .fused_multiply_add = true,
          .multiply_by_lane = true,
          .dual_multiply = true};
}

Target wasm32() {
  return {.name = "wasm32",
          .description = "WebAssembly with 128-bit SIMD",
          .architecture = Architecture::Wasm,
          .features = {"simd128"},
          .llvm_tuning = "generic",
          .triple = "wasm32-unknown-unknown",
          .max_lanes = 4,
          .min_lanes = 4,
          .unsigned_activations = true};
}

Target gpu(const char* name, const char* description, int group_size, int busy_items) {
  return {.name = name,
          .description = description,
          .architecture = Architecture::Gpu,
          .features = {name},
          .has_caches = false,
          .group_size = group_size,
          .busy_items = busy_items};
}

std::vector<Target> gpu_targets() {
  // Mobile GPUs allow few work-items in a group that uses many registers.
  return {gpu("opencl", "Any GPU with OpenCL 1.2", 64, 4096),
          gpu("cuda", "NVIDIA GPUs, with CUDA", 256, 16384)};
}

std::vector<Target> targets_of_64_bits() {
  const Target sse{.architecture = Architecture::X86,
                   .triple = "x86_64-unknown-linux-gnu",
                   .max_lanes = 4,
                   .min_lanes = 4,
                   .unsigned_activations = true};
  const Target v2 =
      extend(sse, "x86-64-v2", "x86-64 with SSE4.2", "x86-64-v2", {"ssse3", "sse4.1", "sse4.2"});
  Target v3 =
      extend(v2, "x86-64-v3", "x86-64 with AVX2 and FMA", "x86-64-v3", {"avx", "avx2", "fma", "f16c"});
  v3.l2_bytes = 512 * kKiB;
  v3.max_lanes = 8;
  v3.fused_multiply_add = true;
  v3.masked_access = true;
  v3.repeating_loads = true;
  Target v4 = with_caches(extend(v3, "x86-64-v4", "x86-64 with AVX-512", "x86-64-v4",
                                 {"avx512f", "avx512dq", "avx512bw", "avx512vl"}),
                          32, 1024);
  v4.max_lanes = 16;
  v4.vector_registers = 32;
  v4.masked_narrow_access = true;

  const Target neon{.name = "aarch64",
                    .description = "Any 64-bit Arm CPU, with NEON",
                    .architecture = Architecture::AArch64,
                    .features = {"neon"},
                    .llvm_tuning = "generic",
                    .triple = "aarch64-unknown-linux-gnu",
                    .max_lanes = 4,
                    .min_lanes = 4,
                    .vector_registers = 32,
                    .scalar_registers = 29,
                    .in_order = true,
                    .fused_multiply_add = true,
                    .multiply_by_lane = true,
                    .saturating_packs = true,
                    .paired_loads = true};

  const auto vnni = [&](const char* name, const std::string& cpu) {
    return with_dot_product(extend(v4, name, cpu + ", with AVX-512 and VNNI", name, {"avx512vnni"}));
  };
  const auto dot = [&](const char* name, const std::string& cpu) {
    Target target = extend(neon, name, cpu + ", with NEON and dot products", name, {"dotprod", "fullfp16"});
    target.half_arithmetic = true;
    return with_dot_product(target);
  };
  const Target a76 = with_caches(out_of_order(dot("cortex-a76", "Arm Cortex-A76")), 64, 512);
  Target a710 = extend(a76, "cortex-a710", "Arm Cortex-A710 and later, with NEON and 8-bit matrix products",
                       "cortex-a710", {"i8mm"});
  a710.matrix_product = true;
  Target v1 = with_caches(
      extend(a710, "neoverse-v1", "Arm Neoverse V1, with SVE of exactly 256 bits", "neoverse-v1", {"sve"}),
      64, 1024);
  v1.max_lanes = v1.min_lanes = 8;
  v1.masked_access = v1.masked_narrow_access = v1.repeating_loads = true;
  v1.multiply_by_lane = v1.saturating_packs = v1.paired_loads = false;
  return {v2,
          v3,
          v4,
          with_caches(vnni("icelake-server", "Intel Ice Lake and later"), 48, 1280),
          vnni("znver4", "AMD Zen 4 and later"),
          neon,
          extend(neon, "cortex-a53", "Arm Cortex-A53, with NEON", "cortex-a53"),
          with_caches(dot("cortex-a55", "Arm Cortex-A55"), 32, 128),
          a76,
          a710,
          v1};
}

std::vector<Target> make_targets() {
  std::vector<Target> targets = {
      {.name = "generic", .description = "Plain C++ for any CPU", .llvm_tuning = "generic"}};
  for (const std::vector<Target>& group :
       {targets_of_64_bits(), {cortex_a7()}, cortex_m_targets(), {wasm32()}, gpu_targets()})
    targets.insert(targets.end(), group.begin(), group.end());
  return targets;
}

/// What this machine is.
struct Host {
  Architecture architecture = Architecture::Generic;
  std::map<std::string, bool> features;
  std::string likeliest_target;  ///< Decides between targets that have the same features.
};

Host detect_host() {
#if defined(__x86_64__)
#define ONNX2CPP_FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  return {Architecture::X86,
          {ONNX2CPP_FEATURE("ssse3"), ONNX2CPP_FEATURE("sse4.1"), ONNX2CPP_FEATURE("sse4.2"),
           ONNX2CPP_FEATURE("avx"), ONNX2CPP_FEATURE("avx2"), ONNX2CPP_FEATURE("fma"),
           ONNX2CPP_FEATURE("avx512f"), ONNX2CPP_FEATURE("avx512dq"), ONNX2CPP_FEATURE("avx512bw"),
           ONNX2CPP_FEATURE("avx512vl"), ONNX2CPP_FEATURE("avx512vnni"), ONNX2CPP_FEATURE("f16c")},
          __builtin_cpu_is("amd") ? "znver4" : "icelake-server"};
#undef ONNX2CPP_FEATURE
#elif defined(__aarch64__) && defined(__linux__)
  return {Architecture::AArch64,
          {{"neon", true},
           {"dotprod", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
           {"fullfp16", (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0},
           {"i8mm", (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
           {"sve", (prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK) == 32}},
          "cortex-a76"};
#elif defined(__aarch64__)
  return {Architecture::AArch64, {{"neon", true}}, "aarch64"};
#else
  return {};
#endif
}

const Host& host() {
  static const Host kHost = detect_host();
  return kHost;
}

Target native_target() {
  const auto rank = [](const Target& target) {
    return std::pair(runs_here(target) ? length(target.features) : -1,
                     target.name == host().likeliest_target);
  };
  Target target = *std::ranges::max_element(all_targets(), {}, rank);
#ifdef _SC_LEVEL1_DCACHE_SIZE
  // The C library answers 0 where it does not know.
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
  return target;
}

}  // namespace

bool Target::has(std::string_view feature) const {
  return std::ranges::find(features, feature) != features.end();
}

const std::vector<Target>& all_targets() {
  static const std::vector<Target> kTargets = make_targets();
  return kTargets;
}

Target find_target(std::string_view name) {
  if (name == "native") return native_target();
  std::vector<std::string> names;
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  throw UsageError(fmt::format("unknown target {:?}: use native, {}", name, fmt::join(names, ", ")));
}

bool runs_here(const Target& target) {
  if (target.architecture == Architecture::Generic) return true;
  return target.architecture == host().architecture &&
         std::ranges::all_of(target.features, [](const std::string& feature) {
           const auto found = host().features.find(feature);
           return found != host().features.end() && found->second;
         });
}

}  // namespace onnx2cpp
