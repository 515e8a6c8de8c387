// The graph IR: whole tensors, computed by a few primitives. `evaluator.h` defines what they mean.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "compiler/base/dim.h"
#include "compiler/base/scalar.h"
#include "compiler/base/status.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/array.h"

namespace onnx2cpp::ir {

struct Graph;

/// An input of the graph.
struct Parameter {
  int position = 0;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  Array values;
  /// A pinned constant does not count as known, so what is computed from it stays in the graph. That
  /// keeps quantized weights recognisable until the pass that needs them.
  bool pinned = false;
  bool operator==(const Constant&) const = default;
};

/// A small tensor of whole numbers that follow from extents, such as the result of Shape.
struct Extents {
  std::vector<Dim> values;
  bool operator==(const Extents&) const = default;
};

/// The Int64 vector 0, 1, 2, ...
struct Index {
  bool operator==(const Index&) const = default;
};

/// result[i] = operand[map(i)], which is always in range. It transposes, slices, broadcasts and
/// splits axes.
struct View {
  IndexMap map;
  bool operator==(const View&) const = default;
};

/// Joins neighbouring axes, which no View can: result axis k holds `group_sizes[k]` of the operand's.
struct Merge {
  std::vector<int> group_sizes;
  bool operator==(const Merge&) const = default;
};

struct Concat {
  int axis = 0;
  bool operator==(const Concat&) const = default;
};

/// One scalar operation on operands that all have the result's shape.
struct Map {
  Op op = Op::Add;
  bool operator==(const Map&) const = default;
};

/// result[i] combines operand[map(i, w)] over all w in `window`, whose axes follow the result's.
/// Positions outside the operand are left out, which is how pooling pads.
struct Reduce {
  Op combine = Op::Add;
  Shape window;
  IndexMap map;
  bool operator==(const Reduce&) const = default;
};

/// result[i] sums left[maps[0](i, w)] * right[maps[1](i, w)] over all w in `window`. Positions
/// outside an operand are left out. Every matrix product and convolution is one. An operand may be
/// of a narrower integer type than the result, and is then converted to it.
struct Contract {
  Shape window;
  std::array<IndexMap, 2> maps;
  bool operator==(const Contract&) const = default;
};

/// Multiplies small blocks of its Float32 operand by a Float64 matrix along each of their axes, as Winograd's
/// convolutions do. Both maps take the axes of `blocks`, and then one axis for each matrix: its columns for
/// the operand, which is zero outside its range, and its rows for the result, outside which they are dropped.
struct Transform {
  Shape blocks;  ///< The last is the best one for vectors.
  std::vector<Array> matrices;
  IndexMap source, target;
  bool operator==(const Transform&) const = default;
};

/// result[i] = data[map(i)], except that the coordinate on `axes[k]` is operand k + 1 at i, clamped
/// into range. `map` is zero on those axes.
struct Gather {
  IndexMap map;
  std::vector<int> axes;
  bool operator==(const Gather&) const = default;
};

/// The first operand, with element i of the second written at map(i), or combined with what is there.
/// As in Gather, further operands give the coordinates on `axes`. Without `combine`, any one of several
/// writes to a position may last.
struct Scatter {
  IndexMap map;
  std::vector<int> axes;
  std::optional<Op> combine;
  bool operator==(const Scatter&) const = default;
};

/// Each element combined with all those before it along `axis`.
struct Prefix {
  Op combine = Op::Add;
  int axis = 0;
  bool operator==(const Prefix&) const = default;
};

/// Gives `symbol` the value of its Int64 scalar operand, for the rest of its graph. A value outside the
/// symbol's bounds ends the run with BadShape. It has no value of its own.
struct Bind {
  Dim symbol;
  bool operator==(const Bind&) const = default;
};

/// Calls a C function that the user links, with the operands and results dense and row-major. A status
/// other than zero ends the run. Read it with Result.
struct External {
  std::string function;
  std::vector<std::pair<Type, Shape>> results;
  std::vector<Dim> extents;  ///< Passed after the tensors.
  bool operator==(const External&) const = default;
};

/// Ends the run with `failure` unless its Bool scalar operand is true. It has no value.
struct Check {
  Status failure = Status::BadShape;
  bool operator==(const Check&) const = default;
};

/// Operands: the condition, the first branch's parameters, the second branch's. Read it with Result.
struct If {
  std::array<std::shared_ptr<const Graph>, 2> branches;
  bool operator==(const If&) const = default;
};

/// Runs `body` once for each value of the symbol `counter` below `trips`. The operands are the body's
/// parameters. The first `carried` of its results replace the first parameters for the next trip,
/// and the others are stacked along a new first axis. Read it with Result.
struct Loop {
  std::shared_ptr<const Graph> body;
  Dim trips;
  std::string counter;
  int carried = 0;
  /// Whether the first carried value is a Bool scalar that must be true for a trip to start. What the
  /// remaining trips would have stacked is then unspecified.
  bool conditional = false;
  bool operator==(const Loop&) const = default;
};

/// One result of an If, a Loop or an External.
struct Result {
  int position = 0;
  bool operator==(const Result&) const = default;
};

using Primitive =
    std::variant<Parameter, Constant, Extents, Index, View, Merge, Concat, Map, Reduce, Contract, Transform,
                 Gather, Scatter, Prefix, Bind, External, Check, If, Loop, Result>;

/// The ONNX node that a node came from. Both fields are text from the model.
struct Origin {
  std::string name;
  std::string op_type;
};

struct Node {
  Primitive primitive;
  std::vector<const Node*> operands;
  Type type = Type::Bool;
  Shape shape;
  std::shared_ptr<const Origin> origin;
  int id = 0;  ///< Its position in its graph.

  int rank() const { return length(shape); }
  /// The primitive if it is a `T`, or else null.
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&primitive);
  }
  template <typename... T>
  bool is() const {
    return (std::holds_alternative<T>(primitive) || ...);
  }
  bool has_value() const { return !is<Check, Bind, If, Loop, External>(); }
  bool is_map(Op op) const { return is<Map>() && as<Map>()->op == op; }
};

/// Nodes in an order in which they can run. A graph uses no node of another: a region gets the
/// outer values that it needs as parameters, and has its own copy of constants.
struct Graph {
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<const Node*> parameters;
  std::vector<const Node*> results;
};

/// The result's axes followed by the window's, if the node has one. For a Transform: blocks, rows, columns.
Shape iteration_space(const Node& node);
/// For each node id, the nodes that have it as an operand, once per use. Null stands for a result.
std::vector<std::vector<const Node*>> users_of(const Graph& graph);
/// Looks through a View.
inline const Node& viewed(const Node& node) { return node.is<View>() ? *node.operands[0] : node; }
/// A loop's counter as a Dim.
inline Dim counter_symbol(const std::string& name, const Dim& trips) {
  return Dim::symbol(name, 0, std::max<int64_t>(trips.max() - 1, 0));
}
/// Whether the values are known at compile time: a Constant, a static Index or a static View of one.
bool is_known(const Node& node);
/// The value of a node whose elements are all the same known number.
std::optional<Scalar> uniform_value(const Node& node);
/// Whether the node has its operand's elements in the same row-major order.
bool only_reshapes(const Node& node);
/// For a View that only reorders axes and adds or drops those of extent 1: the map that undoes it.
std::optional<IndexMap> inverse_permutation(const Node& node);
/// For a Merge: the position in its result of each position in its operand.
IndexMap split_map(const Node& merge);
/// The primitive with the symbols that `values` names replaced. Regions are left as they are.
Primitive substitute(Primitive primitive, const std::map<std::string, Dim>& values);

std::string to_string(const Graph& graph);
/// Throws InternalError if the graph breaks a rule stated in this file.
void verify(const Graph& graph);

/// Joins lambdas into one visitor for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace onnx2cpp::ir
