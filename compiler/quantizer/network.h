// A float model's main graph, with what quantizing it needs to know about its tensors.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/import/document.h"
#include "compiler/ir/model.h"

namespace onnx2cpp::quantizer {

using importer::NodeDef;

struct Constant {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

struct Network {
  /// Each after those that it reads from. A MatMul here may have a bias as a third input.
  std::vector<NodeDef> nodes;
  std::vector<std::string> outputs;
  std::map<std::string, int> ranks;           ///< Of the float32 tensors that depend on the inputs.
  std::map<std::string, Constant> constants;  ///< The finite float32 tensors that do not.
  std::set<std::string> added_constants;      ///< Those that the file does not have.
  std::set<std::string> kept_nodes;           ///< The names of the nodes that stay in float.
  std::set<std::string> taken_names;

  bool is_activation(const std::string& tensor) const { return ranks.contains(tensor); }
  const Constant* constant(const std::string& tensor) const;
  /// A name like `hint` that no tensor has.
  std::string new_name(std::string hint);
  std::string add_constant(const std::string& hint, Constant constant);
  /// For each tensor that is no output and that one node alone reads, the position of that node.
  std::map<std::string, size_t> sole_readers() const;
};

/// The tensors that `make_network` needs to know about.
std::vector<std::string> tensors_to_describe(const importer::GraphDef& graph);
/// `described` is the same graph, imported with those tensors as its outputs.
Network make_network(const importer::GraphDef& graph, const ir::Model& described);

/// What quantization makes of an operator.
enum class Role : uint8_t {
  Float,       ///< Nothing.
  Product,     ///< It multiplies its first two inputs, and sums. These are what quantization speeds up.
  Arithmetic,  ///< Its result has a range of its own.
  Clamp,       ///< The same, and the layer before it can share that range.
  Move,        ///< Its results stay within the range of its first input.
};

Role role_of(const NodeDef& node);
/// The number of leading inputs that hold the data that it computes with, as opposed to settings or a bias.
size_t operand_count(const NodeDef& node);

/// "" for one that is omitted.
std::string input_of(const NodeDef& node, size_t position);
int64_t int_attribute(const NodeDef& node, std::string_view name, int64_t fallback);
float float_attribute(const NodeDef& node, std::string_view name, float fallback);

/// How the constant second input of a product relates to the channels of its result.
struct Weights {
  const Constant* tensor = nullptr;
  int axis = 0;         ///< The one that has a scale for each position.
  int64_t groups = 1;   ///< A ConvTranspose uses each such position for one channel of each group.
  int result_axis = 1;  ///< The axis of the channels in the result.

  int64_t positions() const { return tensor->shape[axis]; }
  int64_t channels() const { return positions() * groups; }
  int64_t position_of(int64_t element) const;
  int64_t channel_of(int64_t element) const;
};

std::optional<Weights> weights_of(const Network& network, const NodeDef& node);

}  // namespace onnx2cpp::quantizer
