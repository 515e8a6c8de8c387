// The schedule: which loop nests run in which order, and where each tensor lies.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/graph.h"

namespace onnx2cpp::ir {

struct Buffer {
  enum class Kind : uint8_t { Input, Output, Constant, Workspace, State };
  Kind kind = Kind::Workspace;
  Type type = Type::Float32;
  Dim size;       ///< In elements.
  Dim row_pitch;  ///< The stride of its outermost axis.
  int port = 0;   ///< Which input or output it is.
  Array values;   ///< Of a constant.
  /// If not zero, the buffer holds only this many rows, and row r lies at r modulo that.
  int64_t ring_rows = 0;
  int64_t offset = 0;  ///< In the workspace or the state, in bytes.

  int64_t slack_bytes = 0;  ///< After its end, which may be read.
  int copies = 1;           ///< More than one if each task of a parallel loop has its own.
  int64_t strips = 1;       ///< A chain makes and uses its rows in this many parts, each in the same memory.
  bool lasts_one_trip = false;  ///< Of its chain, so others of the chain may share its memory.

  /// Of one copy.
  int64_t aligned_bytes() const;
};

/// Where the positions of some space lie in memory.
struct Location {
  int buffer = -1;
  Affine address;             ///< In elements, as if the buffer were no ring.
  std::optional<Affine> row;  ///< The coordinate on the buffer's outermost axis, where that is affine.

  Location through(const IndexMap& map) const;
  bool operator==(const Location&) const = default;
};

/// One value of a stage's formula. Operands are positions of earlier values.
struct Expression {
  enum class Kind : uint8_t {
    Literal,
    Coordinate,  ///< `coordinate`, as `type`.
    /// Of `location`, moved on by each operand, which is in range, times its lookup stride. A Float32 that
    /// is loaded from a buffer of UInt16 is a float16 there.
    Load,
    Compute,   ///< `op` on the operands.
    Reduce,    ///< Combines its operand over the window with `op`.
    Contract,  ///< Sums the product of its two operands over the window.
  };
  Kind kind = Kind::Literal;
  Type type = Type::Float32;
  Op op = Op::Add;
  std::vector<int> operands;
  Scalar literal;
  Affine coordinate;
  Location location;
  std::vector<Dim> lookup_strides;

  /// Of a Contract: each operand is a word of four 8-bit factors. The first is loaded from a buffer of those,
  /// or is two words from a buffer of Int16.
  bool multiplies_bytes = false;

  bool is_reduction() const { return kind == Kind::Reduce || kind == Kind::Contract; }
  bool operator==(const Expression&) const = default;
};

/// A position in a window counts only if 0 <= coordinate < limit.
struct Guard {
  Affine coordinate;
  Dim limit;
};

/// Weighs each term of a sum by the entry of a Float64 matrix at its coordinates on two axes.
struct Factor {
  int output_axis = 0;
  int window_axis = 0;
  Array matrix;
};

/// The part of one output axis that a stage computes.
struct RowRange {
  int axis = 0;
  Dim begin, end;
  int64_t most = 0;  ///< A bound on end - begin.
};

/// One loop nest. At each position of its output axes it stores the last value of its formula, which
/// holds at most one reduction over the window axes. What follows the reduction is its epilogue.
struct Stage {
  Shape space;  ///< The output axes, then the window's.
  int output_rank = 0;
  std::vector<Expression> formula;
  std::vector<Guard> guards;
  std::vector<Factor> factors;  ///< A Transform has one for each window axis.
  std::vector<Guard> crops;     ///< Of a Transform: results are stored only where these hold.
  Location output;
  /// As a Load's operands and lookup strides do, these move the store.
  std::vector<int> output_lookups;
  std::vector<Dim> output_lookup_strides;
  /// Whether it may read what it writes, which a reduction's terms never do.
  bool in_place = false;
  int serial_axis = -1;                                ///< Along which each result needs the one before.
  std::optional<RowRange> rows;                        ///< Absent if it computes everything at once.
  std::vector<std::shared_ptr<const Origin>> origins;  ///< The main one comes first.
  std::string description;                             ///< Its operands' and result's shapes.

  int rank() const { return length(space); }
  /// The position of the reduction in the formula, or -1.
  int reduction() const;
  /// For each value of the formula, whether it changes along `axis`.
  std::vector<bool> varies_along(int axis) const;
  /// Every Affine over its axes, the locations' rows aside.
  std::vector<Affine> affines() const;
  /// The work of a contraction at the largest extents, padding included.
  int64_t multiply_adds() const;
  /// Renames the axes: `map` gives each present one in terms of `new_space`.
  void change_space(Shape new_space, int new_output_rank, const IndexMap& map);
};

struct Step;
using Steps = std::vector<Step>;

/// A Bool in memory, or a whole number that is true unless it is zero.
using Condition = std::variant<Location, Dim>;

struct CheckStep {
  Condition condition;
  Status failure = Status::BadShape;
};

struct IfStep {
  Condition condition;
  std::array<Steps, 2> branches;
};

constexpr const char* kTask = "task";

struct LoopStep {
  std::string counter;  ///< The name of a symbol.
  Dim trips;
  Steps body;
  std::optional<Location> condition;  ///< A Bool that must be true for a trip to start.
  bool tiles_rows = false;            ///< Its trips are tiles of rows, so its buffers may outlive a trip.
  /// If given, this many tasks run the loop at once, each with its number in the symbol `kTask`.
  std::optional<int> tasks;
};

/// Gives a symbol the Int64 at `source`, or ends the run if that is out of its bounds.
struct BindStep {
  Dim symbol;
  Location source;
};

/// Calls a function of the user's.
struct CallStep {
  std::string function;
  std::vector<Location> inputs, outputs;
  std::vector<Dim> extents;
};

struct Step {
  std::variant<Stage, CheckStep, IfStep, LoopStep, BindStep, CallStep> action;
};

struct Schedule {
  std::vector<Buffer> buffers;
  Steps steps;
  int64_t workspace_bytes = 0;
  int64_t state_bytes = 0;
};

/// Visits the stages in order, those inside branches and loops too.
void for_each_stage(Steps& steps, const std::function<void(Stage&)>& action);
/// Visits the locations that the step itself reads or writes, and with `deep` those of the steps inside it.
void for_each_location(Step& step, bool deep, const std::function<void(Location&)>& action);
/// The buffers that those locations are in, once each.
std::vector<int> buffers_of(const Step& step, bool deep = true);

std::string to_string(const Schedule& schedule);
/// Throws InternalError if a formula is malformed or a static access leaves its buffer.
void verify(const Schedule& schedule);

}  // namespace onnx2cpp::ir
