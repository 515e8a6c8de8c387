#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {

class Builder;

/// A tensor in a graph that is being built. `ops.h` has NumPy-like functions on it.
struct Value {
  Builder* builder = nullptr;
  const Node* node = nullptr;

  explicit operator bool() const { return node != nullptr; }
  Type type() const { return node->type; }
  const Shape& shape() const { return node->shape; }
  int rank() const { return node->rank(); }
  /// A negative axis counts from the end. Throws ShapeError if there is no such axis.
  const Dim& dim(int axis) const;
  Value operand(int position) const { return {builder, node->operands[position]}; }
};

using Values = std::vector<Value>;

/// What one trip of a loop yields.
struct Trip {
  Values carried;
  Values stacked;
};

/// Makes graphs in a canonical form: as each node is added, constants and shape arithmetic are
/// folded, views are composed and an equal node that exists is used instead.
/// Operands that do not fit throw ShapeError; types that do not fit throw ModelError.
class Builder {
 public:
  Builder();
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Sets where the nodes that follow come from.
  void set_origin(std::shared_ptr<const Origin> origin) { origin_ = std::move(origin); }

  Value parameter(Type type, Shape shape);
  Value constant(Array values);
  Value constant(Scalar value) { return constant(Array(value)); }
  /// Pins `x` if it is a constant of more than a few 8-bit integers. See Constant::pinned.
  Value pin(Value x);
  /// A tensor of static `shape` that holds `values`.
  Value extents(std::vector<Dim> values, const std::vector<int64_t>& shape, Type type = Type::Int64);
  Value index(const Dim& extent);
  Value view(Value x, Shape shape, IndexMap map);
  /// `shape` is explicit: it has no -1, and 0 means empty.
  Value reshape(Value x, const Shape& shape);
  Value concat(const Values& parts, int axis);
  /// The operands must have one shape. Only Cast and Bitcast take a `type`.
  Value map(Op op, Values operands, std::optional<Type> type = {});
  Value reduce(Op combine, Value x, Shape shape, Shape window, IndexMap map);
  Value contract(Value left, Value right, Shape shape, Shape window, IndexMap left_map, IndexMap right_map,
                 std::optional<Type> type = {});
  /// The indices are integers of one shape, which is the result's.
  Value gather(Value data, IndexMap map, std::vector<int> axes, const Values& indices);

  /// The indices are integers of the updates' shape, and are clamped into range.
  Value scatter(Value data, Value updates, IndexMap map, std::vector<int> axes, const Values& indices,
                std::optional<Op> combine = {});
  Value prefix(Op combine, Value x, int axis);
  /// The extent that `count`, an integer tensor of one element, holds. It makes a new symbol unless the
  /// value follows from other extents. Outside [least, most] the run ends with BadShape.
  Dim bind(Value count, int64_t least, int64_t most);
  /// Whether the extent has a value only inside the innermost region.
  bool is_local(const Dim& extent) const;
  Values call(External external, const Values& operands);

  /// Makes the run end with `failure` unless every element of `ok` is true.
  void check(Value ok, Status failure);
  /// Throws ShapeError, naming `what`, if it can never hold, and adds a check if it may not.
  void require_at_most(const Dim& a, const Dim& b, std::string_view what);
  /// The same for equality. Returns the simpler of the two.
  Dim require_equal(const Dim& a, const Dim& b, std::string_view what);

  /// Builds only the chosen branch if `condition`, which has one element, is known. Otherwise a
  /// branch that throws ShapeError becomes a failure at run time, and a warning. Results must agree in
  /// type and rank; an extent on which the branches differ becomes a new symbol.
  Values branch(Value condition, const std::function<Values()>& if_true,
                const std::function<Values()>& if_false);
  /// Returns the last carried values, then the stacked ones. `body` gets the trip's number.
  Values loop(const Dim& trips, const Values& initial,
              const std::function<Trip(const Dim& counter, const Values& carried)>& body);

  /// Like `loop`, but a trip starts only while the first carried value, a Bool scalar, is true. Stacked
  /// values have one row for each trip that ran. Without any, `most_trips` may be as large as 2^31 - 1.
  Values loop_while(const Dim& most_trips, const Values& initial,
                    const std::function<Trip(const Dim& counter, const Values& carried)>& body);
  /// Adds a Loop as it is: a conditional one has `trips` rows in each stacked value.
  Values raw_loop(const Dim& trips, bool conditional, const Values& initial,
                  const std::function<Trip(const Dim& counter, const Values& carried)>& body);

  /// The counters of the loops whose bodies are being built, outermost first.
  std::vector<Dim> loop_counters() const;

  /// Adds any primitive that has no region, as the function for its kind would.
  Value add(const Primitive& primitive, Type type, const Shape& shape, const Values& operands);

  /// Returns the graph without the nodes that neither a result nor a check needs.
  Graph finish(const Values& results);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Scope;
  struct Region;

  /// The value as a node of the innermost region, captured or copied if it is an outer one.
  const Node* local(const Node* node, size_t depth);
  const Node* insert(Node node, size_t depth);
  /// Adds the node as it is, or its folded value.
  Value emit(Primitive primitive, Type type, Shape shape, const Values& operands);
  /// Runs `body` in a new region, which stays open to more nodes until it is closed.
  Region open_region(const std::function<Values()>& body);
  void reopen(Region& region, const std::function<void()>& body);
  std::shared_ptr<const Graph> close(Region& region, Values& operands);
  std::array<Region, 2> open_branches(const std::function<Values()>& if_true,
                                      const std::function<Values()>& if_false);
  Values results_of(Value owner, const std::vector<std::pair<Type, Shape>>& types);
  Value fit(Value x, const Shape& shape, std::string_view what);
  Value as_indices(Value indices, const Shape& shape, const Dim& extent);
  Value merge(Value x, const std::vector<int>& group_sizes);
  Value filled(Scalar value, const Shape& shape);

  std::vector<std::unique_ptr<Scope>> scopes_;
  std::shared_ptr<const Origin> origin_;
  std::vector<std::string> warnings_;
  int symbol_count_ = 0;
};

/// The values, if they are known at compile time.
std::optional<Array> known_array(Value x);
/// The elements as expressions over extents, if `x` is a small tensor of such whole numbers.
std::optional<std::vector<Dim>> known_dims(Value x);

}  // namespace onnx2cpp::ir
