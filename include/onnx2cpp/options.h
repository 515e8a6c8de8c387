#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "onnx2cpp/model_options.h"

namespace onnx2cpp {

/// Where the weights are: inside the program, or in NAME.weights, which the caller maps.
enum class Weights : uint8_t { Embed, File };

/// How float weights are stored. Narrowing them is lossy.
enum class WeightType : uint8_t { Unchanged, Float16, Int8 };

/// What to spend the others on.
enum class Optimize : uint8_t { Speed, Ram, Size };

constexpr int kMaxThreads = 256;

/// How to compile a model, whatever form the result takes.
struct Options {
  ModelOptions model;
  /// `--name`: the prefix of files and symbols. Empty for the file's stem, made an identifier.
  std::string name;
  /// `--target`: a name, or several joined by commas, of which the code runs the best that its CPU supports.
  std::string target = "native";
  Weights weights = Weights::Embed;
  WeightType weight_type = WeightType::Unchanged;
  /// `--arithmetic float16`: whether dense products multiply and add in float16, which is lossy.
  bool float16_arithmetic = false;
  Optimize optimize = Optimize::Speed;
  /// `--max-ram`: the most bytes of workspace and state together.
  std::optional<int64_t> max_ram;
  /// `--threads`: how many threads to split work for, from 1 to `kMaxThreads`.
  int threads = 1;
  /// `--profile`: whether the code calls the context's profiling hook around its layers.
  bool profile = false;
  /// `--tile-rows`: if not zero, chains of layers run this many rows at a time.
  int tile_rows = 0;
  /// `--dump-after`: the `stage_names()` after which `dump` is given the IR.
  std::set<std::string> dump_after;
  std::function<void(std::string_view stage, std::string_view text)> dump;
  /// If set, it is told of each long step as that starts, such as "optimising".
  std::function<void(std::string_view activity)> progress;
};

enum class Emit : uint8_t { Cpp, Llvm, Object };

/// The form of generated files.
struct EmitOptions {
  Emit kind = Emit::Cpp;
  std::string triple;     ///< `--triple`, for Llvm and Object. Empty for the target's usual one.
  std::string float_abi;  ///< `--float-abi`, likewise.
  std::string
      weights_section;     ///< `--weights-section`: the linker section of embedded weights, if not the usual.
  bool self_test = false;  ///< `--self-test`: whether to add NAME_self_test().
  /// `--input`: its values, by the name of an input. The other inputs get seeded ones.
  std::map<std::string, Tensor> self_test_inputs;
};

}  // namespace onnx2cpp
