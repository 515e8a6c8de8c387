// Matrix products.
#include <algorithm>
#include <locale>
#include <map>
#include <ranges>

#include "compiler/import/messages.h"
#include "compiler/import/ops/activations.h"

namespace onnx2cpp::importer {
namespace {

Value matrix_input(const Call& call, int position, std::string_view transposed) {
  Value x = call.input(position);
  // FusedMatMul may have the batch axes between the matrix's two.
  if (call.flag(position == 0 ? "transBatchA" : "transBatchB")) x = move_axis(x, 0, -2);
  return call.flag(transposed) && x.rank() > 1 ? move_axis(x, x.rank() - 1, x.rank() - 2) : x;
}

Value scaled_product(const Call& call) {
  return scaled(matmul(matrix_input(call, 0, "transA"), matrix_input(call, 1, "transB")),
                call.real("alpha", 1));
}

Value gemm(const Call& call) {
  require_rank(call.input(0), 2, "A");
  require_rank(call.input(1), 2, "B");
  const Value product = scaled_product(call);
  const double beta = call.real("beta", 1);
  if (!call.has_input(2) || beta == 0) return product;
  return product + broadcast_to(scaled(call.input(2), beta), product.shape());
}

Value fused_gemm(const Call& call) {
  return fused_activation(call, gemm(call),
                          join(call.reals("activation_alpha"), call.reals("activation_beta")));
}

/// One for each axis: a letter, or for an axis under "..." its negative position among those.
using Labels = std::vector<int>;

struct Term {
  Value value;
  Labels labels;
};

bool has_label(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      labels = join(labels, axis_range(-ellipsis_rank, 0));
      i += 2;
    } else if (std::isalpha(text[i], std::locale::classic())) {
      labels.push_back(text[i]);
    } else {
      fail("its equation has the invalid term {}", quote(text));
    }
  }
  return labels;
}

std::vector<Term> parse_operands(std::string_view text, const Values& inputs) {
  require_count(inputs.size(), std::ranges::count(text, ',') + 1, "the list of inputs");
  std::vector<Term> terms;
  for (const Value input : inputs) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), term.size() + 1));
    terms.push_back({input, parse_labels(term, input.rank() - length(parse_labels(term, 0)))});
    require_rank(input, length(terms.back().labels), "the operand " + quote(term));
  }
  return terms;
}

/// Without "->", the result has the axes under "..." and then, in order, the letters that occur once.
Labels result_labels(std::optional<std::string_view> text, const std::vector<Term>& terms) {
  std::map<int, int> uses;
  for (const Term& term : terms) {
    for (const int label : term.labels) ++uses[label];
  }
  Labels labels;
  if (text) {
    labels = parse_labels(*text, uses.empty() ? 0 : -uses.begin()->first);
    for (const int label : labels) {
      if (uses.erase(label) == 0)
        fail("its equation's result has a letter twice, or one that no operand has");
    }
    return labels;
  }
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) labels.push_back(label);
  }
  return labels;
}

/// Multiplies one or two terms, and sums over the labels that are not `kept`.
Term contract_terms(std::vector<Term> terms, const Labels& kept) {
  ir::Builder& builder = *terms[0].value.builder;
  Labels space = kept;
  Shape extents(kept.size(), 1);
  std::vector<IndexMap> maps;
  for (const auto& [value, labels] : terms) {
    IndexMap& map = maps.emplace_back();
    for (int axis = 0; axis < length(labels); ++axis) {
      const int position = static_cast<int>(std::ranges::find(space, labels[axis]) - space.begin());
      if (position == length(space)) {
        space.push_back(labels[axis]);
        extents.emplace_back(1);
      }
      extents[position] = broadcast_shapes(builder, {extents[position]}, {value.dim(axis)})[0];
      map.push_back(value.dim(axis) == 1 ? Affine() : ir::axis(position));
    }
  }
  for (auto& [value, labels] : terms) {
    for (int axis = 0; axis < length(labels); ++axis)
      value = stretch(value, axis, extents[std::ranges::find(space, labels[axis]) - space.begin()]);
  }
  const Shape shape(extents.begin(), extents.begin() + length(kept));
  const Shape window(extents.begin() + length(kept), extents.end());
  if (terms.size() == 2)
    return {builder.contract(terms[0].value, terms[1].value, shape, window, maps[0], maps[1]), kept};
  if (window.empty()) return {builder.view(terms[0].value, shape, maps[0]), kept};
  return {builder.reduce(Op::Add, terms[0].value, shape, window, maps[0]), kept};
}

Value einsum(const Call& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Term> terms = parse_operands(equation.substr(0, arrow), call.inputs());
  const Labels result = result_labels(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), terms);
  while (terms.size() > 2) {
    Labels needed = result;
    for (const Term& later : terms | std::views::drop(2)) needed = join(needed, later.labels);
    Labels kept;
    for (const int label : join(terms[0].labels, terms[1].labels)) {
      if (has_label(needed, label) && !has_label(kept, label)) kept.push_back(label);
    }
    terms[1] = contract_terms({terms[0], terms[1]}, kept);
    terms.erase(terms.begin());
  }
  return contract_terms(terms, result).value;
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", [](const Call& call) { return matmul(call.input(0), call.input(1)); }},
      {"FusedGemm", fused_gemm, "", kMicrosoftDomain},
      {"FusedMatMul", scaled_product, "", kMicrosoftDomain},
  };
}

}  // namespace onnx2cpp::importer
