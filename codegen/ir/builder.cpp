#include "codegen/ir/builder.h"

#include <algorithm>
#include <ranges>

namespace onnx2cpp::kernel {
namespace {

bool stands_in_no_block(Op op) { return op == Op::Literal || op == Op::Parameter || op == Op::Global; }

std::string key_of(const Instruction& instruction) {
  std::string key;
  const auto append = [&](auto field) { key.append(reinterpret_cast<const char*>(&field), sizeof(field)); };
  append(instruction.op);
  append(instruction.type.kind);
  append(instruction.type.element);
  append(instruction.type.lanes);
  append(instruction.immediate);
  append(instruction.literal.bits);
  for (const Id operand : instruction.operands) append(operand);
  return key + instruction.name;
}

/// Drops the instructions that nothing needs. Going backwards meets each use before its definition.
void drop_unused(Function& function, Block& block, std::vector<bool>& used) {
  for (const Id id : block | std::views::reverse) {
    Instruction& instruction = function.instructions[id];
    drop_unused(function, instruction.body, used);
    drop_unused(function, instruction.otherwise, used);
    if (instruction.op == Op::For || instruction.op == Op::If) {
      used[id] = !instruction.body.empty() || !instruction.otherwise.empty();
    } else if (has_effect(instruction.op)) {
      used[id] = true;
    }
    if (!used[id]) continue;
    for (const Id operand : instruction.operands) used[operand] = true;
  }
  std::erase_if(block, [&](Id id) { return !used[id]; });
}

}  // namespace

const Instruction& Value::instruction() const { return builder->function()[id]; }

std::optional<Scalar> Value::literal() const {
  return instruction().op == Op::Literal ? std::optional(instruction().literal) : std::nullopt;
}

Builder::Builder(std::string name, Function::Role role, ValueType result) : scopes_(1) {
  function_.name = std::move(name);
  function_.role = role;
  function_.result = result;
}

Id Builder::append(Instruction instruction) {
  function_.instructions.push_back(std::move(instruction));
  return length(function_.instructions) - 1;
}

Value Builder::parameter(std::string name, ValueType type) {
  const Id id = append({.op = Op::Parameter,
                        .type = type,
                        .immediate = length(function_.parameters),
                        .name = std::move(name)});
  function_.parameters.push_back(id);
  return {this, id};
}

Value Builder::literal(Scalar value, int lanes) {
  return add({.op = Op::Literal, .type = number(value.type, lanes), .literal = value});
}

Value Builder::literal(ValueType type, double value) {
  return literal(Scalar::from_double(type.element, value), type.lanes);
}

bool Builder::is_reusable(const Instruction& instruction) const {
  if (has_effect(instruction.op) || instruction.op == Op::Variable) return false;
  if (instruction.op >= Op::Load && instruction.op < Op::Store &&
      function_[instruction.operands[0]].type.kind == ValueType::Kind::Pointer) {
    return false;
  }
  return std::ranges::none_of(instruction.operands, [&](Id id) { return function_[id].op == Op::Variable; });
}

Value Builder::add(Instruction instruction) {
  const bool in_block = !stands_in_no_block(instruction.op);
  if (is_reusable(instruction)) {
    std::string key = key_of(instruction);
    for (const Scope& scope : scopes_) {
      if (const auto found = scope.reusable.find(key); found != scope.reusable.end())
        return {this, found->second};
    }
    (in_block ? scopes_.back() : scopes_.front())
        .reusable.emplace(std::move(key), length(function_.instructions));
  }
  const Id id = append(std::move(instruction));
  if (in_block) scopes_.back().block.push_back(id);
  return {this, id};
}

Value Builder::add(Op op, ValueType type, const Values& operands, int64_t immediate) {
  Instruction instruction{.op = op, .type = type, .immediate = immediate};
  for (const Value& operand : operands) instruction.operands.push_back(operand.id);
  return add(std::move(instruction));
}

Value Builder::compute(Op op, Values operands, int64_t immediate) {
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes();
  for (Value& operand : operands) operand = splat(operand, lanes);
  const bool compares = op == Op::Equal || op == Op::Less || op == Op::LessEqual;
  const Type element = compares ? Type::Bool : operands[op == Op::Select ? 1 : 0].type().element;
  return add(op, number(element, lanes), operands, immediate);
}

Value Builder::convert(Op op, Value x, Type to) {
  return x.type().element == to ? x : add(op, number(to, x.lanes()), {x});
}

Value Builder::splat(Value x, int lanes) {
  if (x.lanes() == lanes) return x;
  ensure(x.lanes() == 1, "vectors of different widths are mixed");
  if (const std::optional<Scalar> value = x.literal()) return literal(*value, lanes);
  return add(Op::Splat, number(x.type().element, lanes), {x});
}

Value Builder::extract(Value x, int lane) {
  if (x.lanes() == 1) return x;
  if (const std::optional<Scalar> value = x.literal()) return literal(*value);
  return add(Op::Extract, number(x.type().element), {x}, lane);
}

void Builder::bind(const std::string& symbol, Value value) { scopes_.back().symbols[symbol] = value; }

Value Builder::atom(const Dim::Atom& atom) {
  using Kind = Dim::Atom::Kind;
  if (atom.kind == Kind::Symbol) {
    for (const Scope& scope : scopes_ | std::views::reverse) {
      if (const auto found = scope.symbols.find(atom.text); found != scope.symbols.end())
        return found->second;
    }
    bug("the symbol " + atom.text + " has no value");
  }
  if (atom.kind != Kind::FloorDiv) {
    return compute(atom.kind == Kind::Min ? Op::Min : Op::Max, {index(atom.left), index(atom.right)});
  }
  // GCC leaves a division in the loop in which it finds it, and then cannot see that addresses advance
  // evenly.
  std::map<std::string, Dim> symbols;
  atom.left.collect_symbols(symbols);
  const auto is_needed = [&](const auto& symbol) { return scopes_.back().symbols.contains(symbol.first); };
  if (atom.right.is_constant() && scopes_.size() > 1 && std::ranges::none_of(symbols, is_needed)) {
    Scope inner = std::move(scopes_.back());
    scopes_.pop_back();
    const Id owner = scopes_.back().block.back();
    scopes_.back().block.pop_back();
    const Value quotient = this->atom(atom);
    scopes_.back().block.push_back(owner);
    scopes_.push_back(std::move(inner));
    return quotient;
  }
  // Division truncates, so the dividend is first raised by whole divisors until it cannot be negative.
  const Dim divisor = max(atom.right, 1);
  const Dim raised = ceil_div(std::max<int64_t>(-atom.left.min(), 0), divisor.min());
  const Value dividend = index(atom.left + raised * divisor);
  const Value quotient = dividend / index(divisor);
  return raised == 0 ? quotient : quotient - index(raised);
}

Value Builder::index(const Dim& dim) {
  const auto number = [&](int64_t value) { return literal(Scalar::from_int(Type::Index, value)); };
  std::vector<Dim::Term> terms(dim.terms().begin(), dim.terms().end());
  // Long strides belong to outer loops. Adding them first lets neighbouring addresses share the sum.
  std::ranges::stable_sort(terms, std::greater(), &Dim::Term::coefficient);
  if (dim.constant_term() != 0) {
    const bool leads = !terms.empty() && terms[0].coefficient < 0;
    terms.insert(leads ? terms.begin() : terms.end(), {dim.constant_term(), {}});
  }
  Value sum;
  for (const Dim::Term& term : terms) {
    const int64_t coefficient = sum ? std::abs(term.coefficient) : term.coefficient;
    Value product;
    for (const auto& factor : term.factors) {
      const Value next = atom(*factor);
      product = product ? product * next : next;
    }
    if (!product) {
      product = number(coefficient);
    } else if (coefficient != 1) {
      product = product * number(coefficient);
    }
    sum = sum ? compute(term.coefficient < 0 ? Op::Sub : Op::Add, {sum, product}) : product;
  }
  return sum ? sum : number(0);
}

Value Builder::access(Op op, ValueType type, Value pointer, const Dim& position, const Values& rest) {
  Values operands{pointer, index(position - position.constant_term())};
  operands.insert(operands.end(), rest.begin(), rest.end());
  return add(op, type, operands, position.constant_term());
}

Value Builder::load(Value pointer, const Dim& position, int lanes, const std::optional<Dim>& count) {
  const ValueType type = number(pointer.type().element, lanes);
  if (!count || *count == lanes) return access(Op::Load, type, pointer, position);
  return access(Op::LoadFirst, type, pointer, position, {index(*count)});
}

void Builder::store(Value pointer, const Dim& position, Value x, const std::optional<Dim>& count) {
  if (!count || *count == x.lanes()) {
    access(Op::Store, {}, pointer, position, {x});
  } else {
    access(Op::StoreFirst, {}, pointer, position, {x, index(*count)});
  }
}

Value Builder::variable(std::string name, Value first) {
  return add({.op = Op::Variable, .type = first.type(), .operands = {first.id}, .name = std::move(name)});
}

void Builder::assign(Value variable, Value x) { add(Op::Assign, {}, {variable, x}); }

void Builder::comment(std::string text) { add({.op = Op::Comment, .name = std::move(text)}); }

Value Builder::call(std::string function, ValueType result, const Values& arguments) {
  Instruction instruction{.op = Op::Call, .type = result, .name = std::move(function)};
  for (const Value& argument : arguments) instruction.operands.push_back(argument.id);
  return add(std::move(instruction));
}

void Builder::parallel(std::string function, Value context, Value count, const Values& arguments) {
  Instruction instruction{
      .op = Op::Parallel, .operands = {context.id, count.id}, .name = std::move(function)};
  for (const Value& argument : arguments) instruction.operands.push_back(argument.id);
  add(std::move(instruction));
}

Block Builder::build_block(const std::function<void()>& body) {
  scopes_.emplace_back();
  if (body) body();
  Block block = std::move(scopes_.back().block);
  scopes_.pop_back();
  return block;
}

void Builder::loop(std::string name, Value begin, Value end, int64_t step,
                   const std::function<void(Value)>& body) {
  const Value counter = add({.op = Op::For,
                             .type = number(Type::Index),
                             .operands = {begin.id, end.id},
                             .immediate = step,
                             .name = std::move(name)});
  Block block = build_block([&] { body(counter); });
  function_.instructions[counter.id].body = std::move(block);
}

void Builder::loop(const std::string& name, const Dim& begin, const Dim& end,
                   const std::function<void(const Dim&)>& body) {
  if (always_at_most(end, begin)) return;
  const int64_t first = begin.min();
  const int64_t last = end.max() - 1;
  if (end - begin == 1) {
    body(begin);
    return;
  }
  const std::string symbol = name + "_depth" + std::to_string(scopes_.size());
  const Value from = index(begin);
  loop(name, from, index(end), 1, [&](Value counter) {
    bind(symbol, counter);
    body(Dim::symbol(symbol, first, last));
  });
}

void Builder::branch(Value condition, const std::function<void()>& if_true,
                     const std::function<void()>& if_false) {
  const Id id = add(Op::If, {}, {condition}).id;
  Block body = build_block(if_true);
  Block otherwise = build_block(if_false);
  function_.instructions[id].body = std::move(body);
  function_.instructions[id].otherwise = std::move(otherwise);
}

Function Builder::finish() {
  function_.body = std::move(scopes_.front().block);
  std::vector<bool> used(function_.instructions.size());
  drop_unused(function_, function_.body, used);
  verify(function_);
  return std::move(function_);
}

Value apply(Op op, const std::vector<Operand>& operands) {
  const auto typed = std::find_if(operands.begin() + (op == Op::Select ? 1 : 0), operands.end(),
                                  [](const Operand& operand) { return static_cast<bool>(operand.value); });
  ensure(typed != operands.end(), "all operands are plain numbers");
  Builder& builder = *typed->value.builder;
  Values values;
  for (const Operand& operand : operands) {
    values.push_back(operand.value ? operand.value : builder.literal(typed->value.type(), operand.number));
  }
  return builder.compute(op, values);
}

}  // namespace onnx2cpp::kernel
