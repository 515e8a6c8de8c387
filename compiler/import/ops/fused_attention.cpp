// ONNX Runtime's attention operators. Their heads are [batch, head, position, feature].
#include <utility>

#include "compiler/import/ops/delegate.h"
#include "compiler/import/ops/quantization.h"

namespace onnx2cpp::importer {
namespace {

struct Heads {
  Value query, key, value;
};

/// From [batch, position, hidden].
Value split_heads(const Call& call, Value x) {
  require_rank(x, 3, "each of the query, the key and the value");
  const Dim count = call.count("num_heads");
  const Dim size = divide_evenly(*call.builder, x.dim(2), count, "the hidden size");
  return transpose(split_axis(x, 2, {count, size}), {0, 2, 1, 3});
}

/// Which keys count, in a shape that broadcasts to that of the `scores`.
Value visible_keys(Value mask, Value scores) {
  const Dim batch = scores.dim(0);
  if (mask.rank() == 2) return unsqueeze(unsqueeze(mask > 0, 1), 1);
  if (mask.rank() == 3) return unsqueeze(mask > 0, 1);
  require_rank(mask, 1, "a mask that is not [batch, keys] or [batch, queries, keys]");
  // It holds where each sequence ends, and then perhaps where each starts.
  const Value key = iota(*mask.builder, scores.dim(3), mask.type());
  const auto part = [&](int number) { return along_axis(slice(mask, 0, batch * number, batch), 0, 4); };
  if (mask.dim(0) == batch) return key < part(0);
  mask.builder->require_equal(mask.dim(0), batch * 2, "the length of a mask with starts and ends");
  return (key < part(0)) & (key >= part(1));
}

/// Gives [batch, position, hidden]. The mask and the bias may be null.
Value attend(const Call& call, const Heads& heads, Value mask, Value bias) {
  const auto& [query, key, value] = heads;
  const double scale = call.real("scale", 0);
  Value scores = matmul(query, transpose(key, {0, 1, 3, 2}));
  scores = scale != 0 ? scores * scale : scores * (1 / sqrt(extent_like(query, query.dim(3))));
  if (bias) scores = scores + broadcast_to(bias, scores.shape());
  if (mask) {
    const Value penalty =
        select(visible_keys(mask, scores), scalar_like(scores, 0), call.real("mask_filter_value", -10000));
    scores = scores + broadcast_to(penalty, scores.shape());
  }
  if (call.flag("unidirectional")) {
    const Value keys = iota(*call.builder, key.dim(2), Type::Int32);
    const Value queries = unsqueeze(iota(*call.builder, query.dim(2), Type::Int32), 1);
    const Value is_future = keys > queries + extent_like(keys, key.dim(2) - query.dim(2));
    scores = select(is_future, std::numeric_limits<float>::lowest(), scores);
  }
  const Value y = transpose(matmul(delegate(call, "Softmax", {scores}), value), {0, 2, 1, 3});
  return reshape(y, {y.dim(0), y.dim(1), y.dim(2) * y.dim(3)});
}

constexpr std::string_view kLimits = "not do_rotary, past_present_share_buffer, or a mask of rank 4";

/// `project` gives the query, the key or the value from a stretch of the weights' columns.
TypedValues self_attention(const Call& call,
                           const std::function<Value(const Dim& first, const Dim& count)>& project,
                           Value mask, Value past, Value bias) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (call.flag(name)) fail("{} is not supported; optimise the model for a CPU", name);
  }
  require_rank(call.input(1), 2, "the weight tensor");
  const Dim columns = call.input(1).dim(1);
  Shape sizes = to_shape(call.integers("qkv_hidden_sizes"));
  if (sizes.empty()) sizes.assign(3, divide_evenly(*call.builder, columns, 3, "the weights' last extent"));
  require_count(sizes.size(), 3, "qkv_hidden_sizes");
  call.builder->require_equal(sizes[0] + sizes[1] + sizes[2], columns, "the sum of qkv_hidden_sizes");
  const auto head = [&](const Dim& first, const Dim& count) {
    call.builder->require_at_most(1, count, "a hidden size");
    const Value x = project(first, count);
    return split_heads(call,
                       call.has_input(2) ? x + slice(reshape(call.input(2), {columns}), 0, first, count) : x);
  };
  Heads heads{head(0, sizes[0]), head(sizes[0], sizes[1]), head(sizes[0] + sizes[1], sizes[2])};
  if (past) {
    call.builder->require_equal(past.dim(0), 2, "the first extent of past");
    heads.key = ir::concat({pick(past, 0, 0), heads.key}, 2);
    heads.value = ir::concat({pick(past, 0, 1), heads.value}, 2);
  }
  const ElementType type = call.typed_input(call.has_input(2) ? 2 : 0).type;
  TypedValues results = {{attend(call, heads, mask, bias), type}};
  if (call.has_output(1))
    results.push_back({ir::concat({unsqueeze(heads.key, 0), unsqueeze(heads.value, 0)}, 0), type});
  return results;
}

TypedValues attention(const Call& call) {
  const auto project = [&](const Dim& first, const Dim& count) {
    return matmul(call.input(0), slice(call.input(1), 1, first, count));
  };
  return self_attention(call, project, call.optional_input(3), call.optional_input(4),
                        call.optional_input(5));
}

TypedValues quantized_attention(const Call& call) {
  const auto project = [&](const Dim& first, const Dim& count) {
    const auto of_columns = [&](int position) {
      return slice(broadcast_to(call.input(position), {call.input(1).dim(1)}), 0, first, count);
    };
    return dequantized_product(call.input(0), {call.scalar(3), call.has_input(6) ? call.scalar(6) : Value()},
                               slice(call.input(1), 1, first, count),
                               {of_columns(4), call.has_input(7) ? of_columns(7) : Value()});
  };
  call.input(2);
  return self_attention(call, project, call.optional_input(5), call.optional_input(8), {});
}

Values multi_head_attention(const Call& call) {
  if (!call.has_input(2) || call.has_input(8) || call.has_input(9))
    fail("packed inputs and shared buffers are not supported; optimise the model for a CPU");
  Dim first_bias = 0;
  const auto head = [&](int position) {
    const Value x = call.input(position);
    if (x.rank() == 4) return x;  // Cross attention keeps these from call to call, with their bias added.
    if (!call.has_input(3)) return split_heads(call, x);
    const Dim first = std::exchange(first_bias, first_bias + x.dim(-1));
    call.builder->require_at_most(first_bias, call.input(3).dim(0), "the length of the bias");
    return split_heads(call, x + slice(call.input(3), 0, first, x.dim(-1)));
  };
  require_rank(call.input(0), 3, "the query");
  Heads heads{head(0), head(1), head(2)};
  if (call.has_input(6)) {
    heads.key = ir::concat({call.input(6), heads.key}, 2);
    heads.value = ir::concat({call.input(7), heads.value}, 2);
  }
  return {attend(call, heads, call.optional_input(4), call.optional_input(5)), heads.key, heads.value};
}

}  // namespace

Operators fused_attention_operators() {
  return {
      {"Attention", attention, kLimits, kMicrosoftDomain},
      {"MultiHeadAttention", multi_head_attention, "not packed inputs, shared buffers or the output qk",
       kMicrosoftDomain},
      {"QAttention", quantized_attention, kLimits, kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
