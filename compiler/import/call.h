// What an operator's lowering sees of its node.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/document.h"
#include "compiler/import/element_types.h"

namespace onnx2cpp::importer {

/// A value, and the model's inputs that its elements depend on.
struct Binding {
  TypedValue typed;
  std::set<std::string> sources;
};

/// What --bound gives: the largest shapes of tensors, by name.
using Bounds = std::map<std::string, std::vector<int64_t>>;

/// One use of an operator. Asking for what the node lacks throws a ModelError that says so.
struct Call {
  ir::Builder* builder = nullptr;
  const NodeDef* node = nullptr;
  int opset = 1;
  std::vector<Binding> arguments;
  Attributes attributes;           ///< The node's, and its schema's defaults.
  const Bounds* bounds = nullptr;  ///< Null inside ONNX's own functions, whose names users do not know.

  /// Lowers the subgraph in an attribute, into the region that is being built.
  std::function<TypedValues(std::string_view attribute, const TypedValues& inputs)> subgraph;
  /// Lowers ONNX's own definition of the operator in terms of others.
  std::function<TypedValues()> function_body;
  /// Tells the user of a choice that was made for them.
  std::function<void(const std::string&)> note;
  /// Numbers the times that this node has drawn random numbers, since a node of a function or of an
  /// unrolled loop is lowered more than once.
  std::function<int64_t()> count_draw;

  int input_count() const { return length(arguments); }
  bool has_input(int position) const;
  const TypedValue& typed_input(int position) const;
  ir::Value input(int position) const { return typed_input(position).value; }
  /// Null if it is omitted.
  ir::Value optional_input(int position) const;
  /// There is at least one.
  ir::Values inputs() const;
  /// An input that has one element, as a scalar.
  ir::Value scalar(int position) const;

  /// An input that must be known at compile time. Throws NeedsConstant if it is not.
  ir::Array constant(int position) const;
  Scalar constant_scalar(int position) const;
  /// Likewise, but it may follow from run-time dimensions.
  std::vector<Dim> dims(int position) const;
  Dim dim(int position) const;
  /// An input that earlier opsets had as an attribute. Empty if the node has neither.
  std::vector<int64_t> ints_from(int position, std::string_view name) const;

  int output_count() const { return length(node->outputs); }
  bool has_output(int position) const {
    return position < output_count() && !node->outputs[position].empty();
  }

  bool has(std::string_view name) const { return attributes.contains(name); }
  const Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
  }
  double real(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }
  std::string text(std::string_view name, const char* fallback) const {
    return has(name) ? text(name) : fallback;
  }
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  /// An integer that must be at least 1.
  int64_t count(std::string_view name) const;
  /// Text that must be one of `choices`. The first stands in for an attribute that is absent.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// Lists are empty where the attribute is absent.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  TypedValue tensor(std::string_view name) const;
};

}  // namespace onnx2cpp::importer
