#include "compiler/ir/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/ir/memory_check.h"

namespace onnx2cpp::ir {
namespace {

template <typename AnyStep, typename Action>
void visit_locations(AnyStep& step, bool deep, const Action& action) {
  const auto visit_all = [&](auto& steps) {
    if (!deep) return;
    for (auto& inner : steps) visit_locations(inner, deep, action);
  };
  const auto visit_condition = [&](auto& condition) {
    if (auto* location = std::get_if<Location>(&condition)) action(*location);
  };
  if (auto* stage = std::get_if<Stage>(&step.action)) {
    action(stage->output);
    for (auto& value : stage->formula) {
      if (value.kind == Expression::Kind::Load) action(value.location);
    }
  } else if (auto* check = std::get_if<CheckStep>(&step.action)) {
    visit_condition(check->condition);
  } else if (auto* choice = std::get_if<IfStep>(&step.action)) {
    visit_condition(choice->condition);
    for (auto& branch : choice->branches) visit_all(branch);
  } else if (auto* loop = std::get_if<LoopStep>(&step.action)) {
    if (loop->condition) action(*loop->condition);
    visit_all(loop->body);
  } else if (auto* bind = std::get_if<BindStep>(&step.action)) {
    action(bind->source);
  } else if (auto* call = std::get_if<CallStep>(&step.action)) {
    for (auto& location : call->inputs) action(location);
    for (auto& location : call->outputs) action(location);
  }
}

std::string describe(const Location& location) {
  return fmt::format("b{}[{}]", location.buffer, location.address.str());
}

std::string describe(const Condition& condition) {
  return std::visit(Overloaded{[](const Location& location) { return describe(location); },
                               [](const Dim& dim) { return dim.str(); }},
                    condition);
}

std::string describe(const Expression& value) {
  switch (value.kind) {
    case Expression::Kind::Literal: return value.literal.str();
    case Expression::Kind::Coordinate: return value.coordinate.str();
    case Expression::Kind::Load: return describe(value.location);
    case Expression::Kind::Compute: return std::string(name_of(value.op));
    case Expression::Kind::Reduce: return fmt::format("reduce {}", name_of(value.op));
    case Expression::Kind::Contract: return "contract";
  }
  bug("unknown kind of expression");
}

std::string print(const Stage& stage, const std::string& indent) {
  const auto window = stage.space.begin() + stage.output_rank;
  std::string text = fmt::format("{}stage {}", indent, to_string(Shape(stage.space.begin(), window)));
  if (window != stage.space.end()) text += " over " + to_string(Shape(window, stage.space.end()));
  if (stage.rows)
    text += fmt::format(" for i{} from {} to {}", stage.rows->axis, stage.rows->begin, stage.rows->end);
  if (!stage.origins.empty())
    text += fmt::format("  # {:?} {:?}", stage.origins[0]->op_type, stage.origins[0]->name);
  text += "\n";
  for (const Guard& guard : stage.guards) {
    text += fmt::format("{}  where 0 <= {} < {}\n", indent, guard.coordinate.str(), guard.limit);
  }
  for (const Guard& crop : stage.crops)
    text += fmt::format("{}  stored where 0 <= {} < {}\n", indent, crop.coordinate.str(), crop.limit);
  for (const Factor& factor : stage.factors)
    text += fmt::format("{}  times a matrix at i{}, i{}\n", indent, factor.output_axis, factor.window_axis);
  for (int i = 0; i < length(stage.formula); ++i) {
    text += fmt::format("{}  %{} = {}", indent, i, describe(stage.formula[i]));
    for (const int operand : stage.formula[i].operands) text += fmt::format(" %{}", operand);
    text += fmt::format(" : {}\n", name_of(stage.formula[i].type));
  }
  text += indent + "  store " + describe(stage.output);
  for (const int lookup : stage.output_lookups) text += fmt::format(" %{}", lookup);
  return text + "\n";
}

std::string print(const Steps& steps, const std::string& indent) {
  const std::string inner = indent + "  ";
  std::string text;
  for (const Step& step : steps) {
    text += std::visit(
        Overloaded{
            [&](const Stage& stage) { return print(stage, indent); },
            [&](const CheckStep& check) { return indent + "check " + describe(check.condition) + "\n"; },
            [&](const IfStep& choice) {
              return fmt::format("{0}if {1}\n{2}{0}else\n{3}", indent, describe(choice.condition),
                                 print(choice.branches[0], inner), print(choice.branches[1], inner));
            },
            [&](const BindStep& bind) {
              return fmt::format("{}bind {} to {}\n", indent, bind.symbol, describe(bind.source));
            },
            [&](const CallStep& call) {
              return fmt::format("{}call {} on buffers {}\n", indent, call.function, buffers_of(step));
            },
            [&](const LoopStep& loop) {
              return fmt::format("{}for {} below {}{}{}\n{}", indent, loop.counter, loop.trips,
                                 loop.condition ? " while " + describe(*loop.condition) : "",
                                 loop.tasks ? fmt::format(" in each of {} tasks", *loop.tasks) : "",
                                 print(loop.body, inner));
            },
        },
        step.action);
  }
  return text;
}

void verify(const Stage& stage, const std::vector<Buffer>& buffers) {
  const auto check_access = [&](const Location& location, Type type, bool guarded) {
    const Buffer& buffer = buffers.at(location.buffer);
    ensure(buffer.type == type || (bytes_of(buffer.type) <= 2 && type == Type::Int32) ||
               (buffer.type == Type::UInt16 && type == Type::Float32),
           "a stage uses a buffer as another type");
    ensure(buffer.ring_rows == 0 || location.row, "a ring is used without a row");
    if (!guarded && is_static(stage.space) && location.address.is_static() && buffer.size.is_constant()) {
      ensure(location.address.stays_within(buffer.size + buffer.slack_bytes, stage.space),
             "a stage leaves its buffer");
    }
  };
  for (const Affine& affine : stage.affines())
    ensure(affine.rank() <= stage.rank(), "a stage uses an unknown axis");
  for (int i = 0; i < length(stage.formula); ++i) {
    const Expression& value = stage.formula[i];
    for (const int operand : value.operands) ensure(operand >= 0 && operand < i, "a formula is out of order");
    ensure(!value.is_reduction() || i == stage.reduction(), "a stage has two reductions");
    if (value.kind == Expression::Kind::Load)
      check_access(value.location, value.type, !stage.guards.empty() || !stage.crops.empty());
  }
  for (int axis = stage.output_rank; axis < stage.rank(); ++axis) {
    ensure(!stage.varies_along(axis).back() && !stage.output.address.uses(axis),
           "a result depends on the window");
  }
  const Buffer::Kind written = buffers.at(stage.output.buffer).kind;
  ensure(written != Buffer::Kind::Input && written != Buffer::Kind::Constant,
         "a stage writes to read-only memory");
  check_access(stage.output, stage.formula.back().type, !stage.crops.empty());
}

template <typename StepList, typename Action>
void visit_stages(StepList& steps, const Action& action) {
  for (auto& step : steps) {
    if (auto* stage = std::get_if<Stage>(&step.action)) action(*stage);
    if (auto* loop = std::get_if<LoopStep>(&step.action)) visit_stages(loop->body, action);
    if (auto* choice = std::get_if<IfStep>(&step.action)) {
      for (auto& branch : choice->branches) visit_stages(branch, action);
    }
  }
}

}  // namespace

int64_t Buffer::aligned_bytes() const {
  const Dim bytes = Dim((ring_rows > 0 ? row_pitch * ring_rows : size).max()) * bytes_of(type) + slack_bytes;
  return (ceil_div(bytes, kAlignment) * kAlignment).value();
}

Location Location::through(const IndexMap& map) const {
  return {buffer, address.through(map), row ? std::optional(row->through(map)) : std::nullopt};
}

int Stage::reduction() const {
  const auto found = std::ranges::find_if(formula, &Expression::is_reduction);
  return found == formula.end() ? -1 : static_cast<int>(found - formula.begin());
}

std::vector<bool> Stage::varies_along(int axis) const {
  const bool guarded =
      std::ranges::any_of(guards, [&](const Guard& guard) { return guard.coordinate.uses(axis); }) ||
      std::ranges::count(factors, axis, &Factor::output_axis) > 0;
  std::vector<bool> varies;
  for (const Expression& value : formula) {
    const bool inherited = std::ranges::any_of(value.operands, [&](int operand) { return varies[operand]; });
    if (value.is_reduction()) {
      varies.push_back(axis < output_rank && (inherited || guarded));
    } else {
      varies.push_back(inherited || value.coordinate.uses(axis) || value.location.address.uses(axis));
    }
  }
  return varies;
}

std::vector<Affine> Stage::affines() const {
  std::vector<Affine> all{output.address};
  for (const Guard& guard : guards) all.push_back(guard.coordinate);
  for (const Guard& crop : crops) all.push_back(crop.coordinate);
  for (const Factor& factor : factors)
    all.insert(all.end(), {axis(factor.output_axis), axis(factor.window_axis)});
  for (const Expression& value : formula) {
    if (value.kind == Expression::Kind::Coordinate) all.push_back(value.coordinate);
    if (value.kind == Expression::Kind::Load) all.push_back(value.location.address);
  }
  return all;
}

int64_t Stage::multiply_adds() const {
  const bool contracts = reduction() >= 0 && formula[reduction()].kind == Expression::Kind::Contract;
  return contracts ? element_count(space).max() * (formula[reduction()].multiplies_bytes ? 4 : 1) : 0;
}

void Stage::change_space(Shape new_space, int new_output_rank, const IndexMap& map) {
  space = std::move(new_space);
  output_rank = new_output_rank;
  output = output.through(map);
  for (Guard& guard : guards) guard.coordinate = guard.coordinate.through(map);
  for (Guard& crop : crops) crop.coordinate = crop.coordinate.through(map);
  for (Factor& factor : factors) {
    for (int* each : {&factor.output_axis, &factor.window_axis}) *each = map[*each].rank() - 1;
  }
  for (Expression& value : formula) {
    value.coordinate = value.coordinate.through(map);
    value.location = value.location.through(map);
  }
  if (rows) rows->axis = map[rows->axis].rank() - 1;
  if (serial_axis >= 0) serial_axis = map[serial_axis].rank() - 1;
}

void for_each_stage(Steps& steps, const std::function<void(Stage&)>& action) { visit_stages(steps, action); }

void for_each_location(Step& step, bool deep, const std::function<void(Location&)>& action) {
  visit_locations(step, deep, action);
}

std::vector<int> buffers_of(const Step& step, bool deep) {
  std::vector<int> buffers;
  visit_locations(step, deep, [&](const Location& location) { buffers.push_back(location.buffer); });
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  return buffers;
}

std::string to_string(const Schedule& schedule) {
  static constexpr std::array kKinds = {"input", "output", "constant", "workspace", "state"};
  std::vector<bool> used(schedule.buffers.size());
  for (const Step& step : schedule.steps) {
    for (const int buffer : buffers_of(step)) used[buffer] = true;
  }
  std::string text;
  for (int i = 0; i < length(schedule.buffers); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    if (!used[i]) continue;
    text += fmt::format("b{} = {} {} {}", i, kKinds.at(static_cast<size_t>(buffer.kind)),
                        name_of(buffer.type), buffer.size);
    if (buffer.ring_rows > 0)
      text += fmt::format(", a ring of {} rows of {}", buffer.ring_rows, buffer.row_pitch);
    if (buffer.kind == Buffer::Kind::Workspace && schedule.workspace_bytes > 0)
      text += fmt::format(", at byte {}", buffer.offset);
    text += "\n";
  }
  return text + print(schedule.steps, "");
}

void verify(const Schedule& schedule) {
  visit_stages(schedule.steps, [&](const Stage& stage) { verify(stage, schedule.buffers); });
  check_memory_plan(schedule);
}

}  // namespace onnx2cpp::ir
