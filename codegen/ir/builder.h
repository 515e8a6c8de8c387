#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/ir/kernel.h"
#include "compiler/base/dim.h"

namespace onnx2cpp::kernel {

class Builder;

/// An instruction's value, with operators for writing formulas.
struct Value {
  Builder* builder = nullptr;
  Id id = -1;

  explicit operator bool() const { return builder != nullptr; }
  const Instruction& instruction() const;
  ValueType type() const { return instruction().type; }
  int lanes() const { return type().lanes; }
  /// The number in every lane, if it is a literal.
  std::optional<Scalar> literal() const;
};

using Values = std::vector<Value>;

/// Builds one function. It reuses an equal instruction that is in scope, unless that reads a variable
/// or writable memory, and `finish` drops what is unused. Instructions stay in the order given, which
/// generators use to bound the number of live registers.
class Builder {
 public:
  Builder(std::string name, Function::Role role, ValueType result = {});

  Value parameter(std::string name, ValueType type);
  Value literal(Scalar value, int lanes = 1);
  Value literal(ValueType type, double value);
  /// Adds any instruction but Parameter, For and If. Its operands are Ids in this function.
  Value add(Instruction instruction);
  Value add(Op op, ValueType type, const Values& operands, int64_t immediate = 0);
  /// A lane-by-lane operation whose type follows from its operands. Scalars among vectors are splat.
  Value compute(Op op, Values operands, int64_t immediate = 0);
  /// Cast, Bitcast or Truncate.
  Value convert(Op op, Value x, Type to);
  /// Leaves a value that already has `lanes` as it is.
  Value splat(Value x, int lanes);
  Value extract(Value x, int lane);

  /// Gives a symbol its Index value, for the rest of the current block.
  void bind(const std::string& symbol, Value value);
  /// Computes a Dim as an Index.
  Value index(const Dim& dim);
  /// Moves `count` consecutive elements, or one for each lane if it is absent.
  Value load(Value pointer, const Dim& position, int lanes = 1, const std::optional<Dim>& count = {});
  void store(Value pointer, const Dim& position, Value x, const std::optional<Dim>& count = {});
  /// Any memory operation at `position`, with the operands that follow its pointer and index.
  Value access(Op op, ValueType type, Value pointer, const Dim& position, const Values& rest = {});

  Value variable(std::string name, Value first);
  void assign(Value variable, Value x);
  void comment(std::string text);
  Value call(std::string function, ValueType result, const Values& arguments);
  /// Runs `function(arguments..., task)` for each task below the Int32 `count`. See Op::Parallel.
  void parallel(std::string function, Value context, Value count, const Values& arguments);

  void loop(std::string name, Value begin, Value end, int64_t step, const std::function<void(Value)>& body);
  /// Counts from `begin` to below `end`. The counter is a bounded symbol, or a constant for one trip.
  void loop(const std::string& name, const Dim& begin, const Dim& end,
            const std::function<void(const Dim&)>& body);
  void branch(Value condition, const std::function<void()>& if_true,
              const std::function<void()>& if_false = nullptr);

  const Function& function() const { return function_; }
  Function finish();

 private:
  struct Scope {
    Block block;
    std::unordered_map<std::string, Id> reusable;
    std::map<std::string, Value> symbols;
  };

  Id append(Instruction instruction);
  Block build_block(const std::function<void()>& body);
  bool is_reusable(const Instruction& instruction) const;
  Value atom(const Dim::Atom& atom);

  Function function_;
  std::vector<Scope> scopes_;
};

/// A Value, or a number that takes the type of the other operands.
struct Operand {
  Operand(Value x) : value(x) {}    // NOLINT(google-explicit-constructor)
  Operand(double x) : number(x) {}  // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
};

/// `compute` on operands of which at least one, a Select's condition aside, is a Value.
Value apply(Op op, const std::vector<Operand>& operands);

inline Value operator-(Value x) { return apply(Op::Neg, {x}); }
inline Value operator~(Value x) { return apply(Op::Not, {x}); }
inline Value operator+(const Operand& a, const Operand& b) { return apply(Op::Add, {a, b}); }
inline Value operator-(const Operand& a, const Operand& b) { return apply(Op::Sub, {a, b}); }
inline Value operator*(const Operand& a, const Operand& b) { return apply(Op::Mul, {a, b}); }
inline Value operator/(const Operand& a, const Operand& b) { return apply(Op::Div, {a, b}); }
inline Value operator&(const Operand& a, const Operand& b) { return apply(Op::And, {a, b}); }
inline Value operator|(const Operand& a, const Operand& b) { return apply(Op::Or, {a, b}); }
inline Value operator^(const Operand& a, const Operand& b) { return apply(Op::Xor, {a, b}); }
inline Value operator<<(const Operand& a, const Operand& b) { return apply(Op::ShiftLeft, {a, b}); }
inline Value operator>>(const Operand& a, const Operand& b) { return apply(Op::ShiftRight, {a, b}); }
inline Value operator<(const Operand& a, const Operand& b) { return apply(Op::Less, {a, b}); }
inline Value operator>(const Operand& a, const Operand& b) { return apply(Op::Less, {b, a}); }
inline Value operator<=(const Operand& a, const Operand& b) { return apply(Op::LessEqual, {a, b}); }
inline Value operator>=(const Operand& a, const Operand& b) { return apply(Op::LessEqual, {b, a}); }
inline Value equal(const Operand& a, const Operand& b) { return apply(Op::Equal, {a, b}); }
inline Value fma(const Operand& a, const Operand& b, const Operand& c) { return apply(Op::Fma, {a, b, c}); }
inline Value select(Value condition, const Operand& if_true, const Operand& if_false) {
  return apply(Op::Select, {condition, if_true, if_false});
}

}  // namespace onnx2cpp::kernel
