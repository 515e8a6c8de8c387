// RNN, GRU and LSTM: one product over all steps of the input, then a loop for each direction.
#include <algorithm>

#include "compiler/import/ops/activations.h"

namespace onnx2cpp::importer {
namespace {

enum Input : uint8_t { X, W, R, B, SequenceLens, InitialH, InitialC, Peepholes };

/// One direction's weights and activations.
struct Direction {
  const Call* call = nullptr;
  int number = 0;
  Dim hidden;
  std::vector<Activation> activations;

  /// This direction's part of an input, or null.
  Value parameter(Input input) const {
    return call->has_input(input) ? pick(call->input(input), 0, number) : Value();
  }
  /// `count` gates' worth of the last axis, from gate `first`.
  Value gates(Value x, int first, int count = 1) const {
    return slice(x, x.rank() - 1, hidden * first, hidden * count);
  }
  /// `state` times the recurrence weights of some gates.
  Value recur(Value state, int first, int count) const {
    return matmul(state, gates(transpose(parameter(R), {1, 0}), first, count));
  }
  Value activate(int which, Value x) const {
    return activations[which](call->has("clip") ? clip(x, -call->real("clip"), call->real("clip")) : x);
  }
};

struct Cell {
  int gate_count = 1;
  int state_count = 1;
  std::vector<std::string> default_activations;
  /// The next states, hidden one first, given the input's share of the gates, with biases.
  Values (*step)(const Direction& direction, Value input, const Values& states) = nullptr;
  /// How many gates' recurrence biases can be added ahead of the loop.
  int early_biases = gate_count;
};

Values rnn_step(const Direction& d, Value input, const Values& states) {
  return {d.activate(0, d.recur(states[0], 0, 1) + input)};
}

Values gru_step(const Direction& d, Value input, const Values& states) {
  const Value h = states[0];
  const bool linear_first = d.call->flag("linear_before_reset");
  const Value product = d.recur(h, 0, linear_first ? 3 : 2);
  const Value update = d.activate(0, d.gates(product, 0) + d.gates(input, 0));
  const Value reset = d.activate(0, d.gates(product, 1) + d.gates(input, 1));
  Value recurrent = linear_first ? d.gates(product, 2) : d.recur(reset * h, 2, 1);
  if (linear_first) recurrent = reset * (d.parameter(B) ? recurrent + d.gates(d.parameter(B), 5) : recurrent);
  return {(1 - update) * d.activate(1, recurrent + d.gates(input, 2)) + update * h};
}

Values lstm_step(const Direction& d, Value input, const Values& states) {
  enum Gate : uint8_t { In, Out, Forget, Candidate };
  const Value all = d.recur(states[0], 0, 4) + input;
  const Value peepholes = d.parameter(Peepholes);
  const auto gate = [&](Gate which, Value cell) {
    return d.activate(
        0, peepholes ? d.gates(all, which) + d.gates(peepholes, which) * cell : d.gates(all, which));
  };
  const Value in = gate(In, states[1]);
  const Value forget = d.call->flag("input_forget") ? 1 - in : gate(Forget, states[1]);
  const Value cell = forget * states[1] + in * d.activate(1, d.gates(all, Candidate));
  return {gate(Out, cell) * d.activations[2](cell), cell};
}

/// Those of all directions. Each takes as many of the listed parameters as it needs.
std::vector<Activation> read_activations(const Call& call, const Cell& cell, int directions) {
  std::vector<std::string> names = call.texts("activations");
  if (names.empty()) {
    for (int i = 0; i < directions; ++i) names = join(names, cell.default_activations);
  }
  const size_t needed = directions * cell.default_activations.size();
  if (names.size() < needed) require_count(names.size(), needed, "activations");
  const std::vector<double> alphas = call.reals("activation_alpha");
  const std::vector<double> betas = call.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    Activation& activation = activations.emplace_back(find_activation(name));
    if (activation.parameter_count >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameter_count >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

void require_shape(const Call& call, Input input, const Shape& shape, std::string_view what) {
  if (!call.has_input(input)) return;
  require_rank(call.input(input), length(shape), what);
  for (int axis = 0; axis < length(shape); ++axis)
    call.builder->require_equal(call.input(input).dim(axis), shape[axis], what);
}

/// Layout 1 has the batch first in the data and the states.
Value swap_if_batch_first(const Call& call, Value x) { return call.flag("layout") ? move_axis(x, 0, 1) : x; }

/// Each sequence's length, as a column, or null if all are whole.
Value read_lengths(const Call& call, const Dim& steps) {
  if (!call.has_input(SequenceLens)) return {};
  const Value lengths = call.input(SequenceLens);
  const auto known = known_dims(lengths);
  if (known && std::ranges::count(*known, steps) == length(*known)) return {};
  check_range(lengths, 0, steps);
  return unsqueeze(lengths, 1);
}

/// The input's share of every gate at every step.
Value project_input(const Direction& d, const Cell& cell, Value x) {
  const Value product = matmul(x, transpose(d.parameter(W), {1, 0}));
  const Value biases = d.parameter(B);
  if (!biases) return product;
  const Value early = d.gates(biases, cell.gate_count, cell.early_biases);
  const Value padded = pad(early, 0, 0, d.hidden * (cell.gate_count - cell.early_biases), scalar_like(x, 0));
  return product + (d.gates(biases, 0, cell.gate_count) + padded);
}

/// Returns the last states, then the hidden state at every step.
Values run_direction(const Direction& d, const Cell& cell, Value x, bool backward) {
  const Call& call = *d.call;
  const Dim steps = x.dim(0);
  const Value inputs = project_input(d, cell, x);
  const Value lengths = read_lengths(call, steps);
  Values initial;
  for (int i = 0; i < cell.state_count; ++i) {
    const Value given = call.optional_input(InitialH + i);
    initial.push_back(given
                          ? reshape(pick(swap_if_batch_first(call, given), 0, d.number), {x.dim(1), d.hidden})
                          : broadcast_to(scalar_like(x, 0), {x.dim(1), d.hidden}));
  }
  Values results = call.builder->loop(steps, initial, [&](const Dim& counter, const Values& states) {
    const Dim time = backward ? steps - 1 - counter : counter;
    Values next = cell.step(d, pick(inputs, 0, time), states);
    if (!lengths) return ir::Trip{next, {next[0]}};
    const Value active = extent_like(lengths, time) < lengths;
    const Value output = select(active, next[0], 0);
    for (int i = 0; i < cell.state_count; ++i) next[i] = select(active, next[i], states[i]);
    return ir::Trip{next, {output}};
  });
  if (backward) results.back() = flip(results.back(), 0);
  return results;
}

Values recurrent(const Call& call, const Cell& cell) {
  require_rank(call.input(X), 3, "X");
  const Value x = swap_if_batch_first(call, call.input(X));
  // ONNX misspells the default of the first GRU.
  const std::string_view direction = call.text("direction", "") == "foward"
                                         ? "forward"
                                         : call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const Dim hidden = call.input(R).dim(-1);
  const Dim width = hidden * cell.gate_count;
  const Shape state =
      call.flag("layout") ? Shape{x.dim(1), directions, hidden} : Shape{directions, x.dim(1), hidden};
  require_rank(call.input(W), 3, "W");
  require_shape(call, W, {directions, width, x.dim(2)}, "W");
  require_shape(call, R, {directions, width, hidden}, "R");
  require_shape(call, B, {directions, width * 2}, "B");
  require_shape(call, SequenceLens, {x.dim(1)}, "sequence_lens");
  require_shape(call, InitialH, state, "initial_h");
  require_shape(call, InitialC, state, "initial_c");
  require_shape(call, Peepholes, {directions, hidden * 3}, "P");

  const std::vector<Activation> activations = read_activations(call, cell, directions);
  const int per_direction = length(cell.default_activations);
  Values sequences;
  std::vector<Values> last_states(cell.state_count);
  for (int number = 0; number < directions; ++number) {
    const auto first = activations.begin() + number * per_direction;
    const Direction d{&call, number, hidden, {first, first + per_direction}};
    const Values results = run_direction(d, cell, x, number == 1 || direction == "reverse");
    sequences.push_back(unsqueeze(results.back(), 1));
    for (int i = 0; i < cell.state_count; ++i) last_states[i].push_back(unsqueeze(results[i], 0));
  }
  const Value y = concat(sequences, 1);
  Values outputs = {call.flag("layout") ? move_axis(y, 2, 0) : y};
  for (const Values& parts : last_states) outputs.push_back(swap_if_batch_first(call, concat(parts, 0)));
  return outputs;
}

Values gru(const Call& call) {
  return recurrent(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step, call.flag("linear_before_reset") ? 2 : 3});
}

Values lstm(const Call& call) { return recurrent(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }

Values rnn(const Call& call) { return recurrent(call, {1, 1, {"Tanh"}, rnn_step}); }

}  // namespace

Operators recurrent_operators() { return {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}}; }

}  // namespace onnx2cpp::importer
