// Runs many small kernels as one program, through each back end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "codegen/ir/builder.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel::test {

using Numbers = std::vector<Scalar>;

/// One way from a selected module to running code.
struct Route {
  enum class Kind : uint8_t { Jit, Object, Cpp };
  Kind kind = Kind::Jit;
  std::string target;
  std::string compiler;  ///< With its flags. It only links an Object.
  std::string emulator;
  bool has_hook = false;  ///< Whether the context's parallel_for is `run_backwards`, or null.
  std::string linker;     ///< With its flags, if the compiler does not link too.
};

/// The JIT and GCC for a target that runs here; an object and the cross compiler, emulated, otherwise.
std::vector<Route> routes_for(const std::string& target);
/// Clang for a target of 32-bit Arm.
Route clang_route_for(const std::string& target);
/// Empty where the tool is not installed.
std::string gcc();
std::string clang();
/// Skips the test if the command's tool is not installed, so that it starts with a space.
void require_tool(const std::string& command);
constexpr std::string_view kStrictFlags = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror";

struct Outcome {
  int status = 0;
  std::string output;
};

/// Runs the selected module "subject" on one input and one output, which starts as `output`.
/// It skips the test if the route's tools or CPU are missing.
Outcome run(const Module& module, const Route& route, const std::string& input, std::string output);

/// Adds the entry, which checks the CPU and then hands its input and output, as bytes, to `body`.
void add_entry(Module& module, const std::function<void(Builder&, Value input, Value output)>& body);

/// A selected module with one kernel, which stores `formula` of the first two vectors of its input.
Module module_of(const std::string& target_name, Type type,
                 const std::function<Value(Value, Value)>& formula);

struct Case {
  std::string name;
  std::vector<Numbers> inputs;
  /// Where it holds nothing, the kernel must leave the output alone.
  std::vector<std::optional<Scalar>> expected;
  /// Writes the kernel, given a pointer to each input and one to the output.
  std::function<void(Builder&, const Values& inputs, Value output)> body;
  double ulps = 0;
  double absolute = 0;    ///< A difference that is always allowed.
  bool any_zero = false;  ///< Whether a zero may have the other sign.
  /// Whether the last input is the last bytes of `tail_numbers()`, with unreadable memory after it.
  bool reads_tail = false;
  /// If so, a target may flush its subnormal numbers. Compilers make vectors of such loops over scalars too.
  bool is_elementwise = false;
};

/// 1, 2, 3 and so on, as Int32.
const Numbers& tail_numbers();

/// A Case whose kernel applies `formula` to the inputs, `lanes` elements at a time. They are padded to suit.
Case elementwise(std::string name, int lanes, std::vector<Numbers> inputs,
                 const std::function<Value(const Values&)>& formula,
                 const std::function<Scalar(const Numbers&)>& reference);

/// Checks every case, in one program for each route.
void check(const std::vector<Case>& cases, const std::vector<Route>& routes);

/// 1, and the lane counts of the target's vectors.
std::vector<int> widths_of(const Target& target);
/// Numbers at which operations on the type tend to go wrong.
Numbers edge_values(Type type);
/// Two lists that together hold every pair of `values`.
std::vector<Numbers> all_pairs(const Numbers& values);

}  // namespace onnx2cpp::kernel::test
