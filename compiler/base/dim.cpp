#include "compiler/base/dim.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/base/check.h"

namespace onnx2cpp {
namespace {

using Atom = Dim::Atom;
using Term = Dim::Term;
using Factor = std::shared_ptr<const Atom>;

[[noreturn]] void overflow() { fail("a size or an index does not fit in 64 bits"); }

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

int64_t floor_quotient(int64_t a, int64_t positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

/// Higher degrees first, then by name. Multiplying keeps this order, which division relies on.
int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size() ? -1 : 1;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = a.factors[i]->text.compare(b.factors[i]->text); order != 0) return order;
  }
  return 0;
}

bool factor_less(const Factor& a, const Factor& b) { return a->text < b->text; }

/// The terms, with the constant as one that has no factors.
std::vector<Term> all_terms(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  return terms;
}

std::string bracketed(const Dim& dim) {
  const std::string text = dim.str();
  return text.find_first_of(" */") == std::string::npos ? text : "(" + text + ")";
}

}  // namespace

struct DimAlgebra {
  static Dim sum_of(std::vector<Term> terms) {
    std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
    Dim sum;
    std::vector<Term> merged;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        sum.constant_ = checked_add(sum.constant_, term.coefficient);
      } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
        merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
    return sum;
  }

  static Dim of_atom(Atom atom) {
    if (atom.min == atom.max) return atom.min;
    return sum_of({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }
};

namespace {

struct Interval {
  int64_t min, max;
};

/// Bounds that treat each use of an atom as independent of the others.
Interval simple_bounds(const Dim& dim) {
  Interval sum{dim.constant_term(), dim.constant_term()};
  for (const Term& term : dim.terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const Factor& factor : term.factors) {
      const auto [low, high] = std::minmax(
          {checked_multiply(product.min, factor->min), checked_multiply(product.min, factor->max),
           checked_multiply(product.max, factor->min), checked_multiply(product.max, factor->max)});
      product = {low, high};
    }
    sum = {checked_add(sum.min, product.min), checked_add(sum.max, product.max)};
  }
  return sum;
}

/// Opens up to `depth` atoms, so that `h - 2 * (h / 2)` and `n - min(n, 4)` are seen not to be negative.
int64_t least_value(const Dim& dim, int depth) {
  const int64_t simple = simple_bounds(dim).min;
  if (depth == 0 || dim.terms().size() < 2) return simple;
  const Term* longest = nullptr;
  for (const Term& term : dim.terms()) {
    const Atom& atom = *term.factors[0];
    const bool opens = term.factors.size() == 1 && atom.kind != Atom::Kind::Symbol &&
                       (atom.kind != Atom::Kind::FloorDiv || atom.right.is_constant());
    // The longest is the outermost, whose operands may cancel against the other terms.
    if (opens && (longest == nullptr || atom.text.size() > longest->factors[0]->text.size())) longest = &term;
  }
  if (longest == nullptr) return simple;
  const Atom& atom = *longest->factors[0];
  const int64_t factor = longest->coefficient;
  const Dim rest = dim - DimAlgebra::sum_of({*longest});
  if (atom.kind == Atom::Kind::FloorDiv) {
    const int64_t divisor = atom.right.value();
    const Dim scaled = rest * divisor + (atom.left - (factor > 0 ? divisor - 1 : 0)) * factor;
    return std::max(simple, -floor_quotient(-least_value(scaled, depth - 1), divisor));
  }
  const int64_t left = least_value(rest + atom.left * factor, depth - 1);
  const int64_t right = least_value(rest + atom.right * factor, depth - 1);
  const bool either = (atom.kind == Atom::Kind::Min) == (factor > 0);
  return std::max(simple, either ? std::min(left, right) : std::max(left, right));
}

constexpr int kBoundDepth = 4;

Dim floor_div_by_constant(const Dim& a, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  const int64_t carried = floor_quotient(a.constant_term(), divisor);
  Dim quotient = DimAlgebra::sum_of(whole) + carried;
  if (rest.empty()) return quotient;

  for (Term& term : rest) term.coefficient /= common;
  const int64_t offset = (a.constant_term() - carried * divisor) / common;
  divisor /= common;
  const Atom& inner = *rest[0].factors[0];
  if (rest.size() == 1 && rest[0].coefficient == 1 && rest[0].factors.size() == 1 &&
      inner.kind == Atom::Kind::FloorDiv && inner.right.is_constant()) {
    return quotient + floor_div(inner.left + inner.right * offset, inner.right * divisor);
  }
  const Dim dividend = DimAlgebra::sum_of(rest) + offset;
  return quotient + DimAlgebra::of_atom({Atom::Kind::FloorDiv, dividend, divisor,
                                         fmt::format("({}/{})", bracketed(dividend), divisor),
                                         floor_quotient(dividend.min(), divisor),
                                         floor_quotient(dividend.max(), divisor)});
}

Dim extreme(Atom::Kind kind, Dim a, Dim b) {
  const bool least = kind == Atom::Kind::Min;
  if (always_at_most(a, b)) return least ? a : b;
  if (always_at_most(b, a)) return least ? b : a;
  if (b.str() > a.str()) std::swap(a, b);
  const auto choose = [&](int64_t x, int64_t y) { return least ? std::min(x, y) : std::max(x, y); };
  return DimAlgebra::of_atom({kind, a, b, fmt::format("{}({}, {})", least ? "min" : "max", a, b),
                              choose(a.min(), b.min()), choose(a.max(), b.max())});
}

}  // namespace

Dim Dim::symbol(const std::string& name, int64_t min, int64_t max) {
  ensure(min <= max, "a symbol has no value");
  return DimAlgebra::of_atom({Atom::Kind::Symbol, 0, 0, name, min, max});
}

int64_t Dim::value() const {
  ensure(is_constant(), "an extent is not constant");
  return constant_;
}

const std::string& Dim::name() const {
  ensure(!is_constant() && terms()[0].factors[0]->kind == Atom::Kind::Symbol, "an extent is no symbol");
  return terms()[0].factors[0]->text;
}

int64_t Dim::min() const { return is_constant() ? constant_ : least_value(*this, kBoundDepth); }
int64_t Dim::max() const { return is_constant() ? constant_ : -least_value(-*this, kBoundDepth); }

std::span<const Term> Dim::terms() const { return terms_ ? *terms_ : std::span<const Term>(); }

Dim Dim::substitute(const std::map<std::string, Dim>& values) const {
  if (is_constant() || values.empty()) return *this;
  const auto replace = [&](const Factor& atom) {
    if (atom->kind == Atom::Kind::Symbol) {
      const auto found = values.find(atom->text);
      return found != values.end() ? found->second : DimAlgebra::sum_of({{1, {atom}}});
    }
    const Dim left = atom->left.substitute(values);
    const Dim right = atom->right.substitute(values);
    if (atom->kind != Atom::Kind::FloorDiv) return extreme(atom->kind, left, right);
    return floor_div(left, right.is_constant() ? onnx2cpp::max(right, 1) : right);
  };
  Dim sum = constant_;
  for (const Term& term : terms()) {
    Dim product = term.coefficient;
    for (const Factor& factor : term.factors) product *= replace(factor);
    sum += product;
  }
  return sum;
}

void Dim::collect_symbols(std::map<std::string, Dim>& symbols) const {
  for (const Term& term : terms()) {
    for (const Factor& atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) symbols.emplace(atom->text, DimAlgebra::sum_of({{1, {atom}}}));
      atom->left.collect_symbols(symbols);
      atom->right.collect_symbols(symbols);
    }
  }
}

std::string Dim::str() const {
  if (is_constant()) return fmt::to_string(constant_);
  std::string text;
  for (const Term& term : all_terms(*this)) {
    std::string product = fmt::to_string(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
    if (product == "1" && !term.factors.empty()) product.clear();
    for (const Factor& factor : term.factors) product += (product.empty() ? "" : "*") + factor->text;
    if (term.coefficient < 0) {
      text += text.empty() ? "-" : " - ";
    } else if (!text.empty()) {
      text += " + ";
    }
    text += product;
  }
  return text;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms(), [](const Term& x, const Term& y) {
           return x.coefficient == y.coefficient && compare_factors(x, y) == 0;
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a.is_constant() ? b : a;
  if (!a.is_constant() && !b.is_constant()) {
    std::vector<Term> terms = *a.terms_;
    terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
    sum = DimAlgebra::sum_of(std::move(terms));
  }
  sum.constant_ = checked_add(a.constant_, b.constant_);
  return sum;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(a.constant_, b.constant_);
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  std::vector<Term> products;
  const std::vector<Term> right = all_terms(b);
  for (const Term& x : all_terms(a)) {
    for (const Term& y : right) {
      Term& product = products.emplace_back(checked_multiply(x.coefficient, y.coefficient));
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), factor_less);
    }
  }
  return DimAlgebra::sum_of(std::move(products));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail<ShapeError>("an extent is divided by zero");
  if (b.is_constant()) {
    return b.value() > 0 ? floor_div_by_constant(a, b.value()) : floor_div_by_constant(-a, (-b).value());
  }
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  const int64_t least = std::max<int64_t>(b.min(), 1);
  const int64_t most = std::max(b.max(), least);
  return DimAlgebra::of_atom({Atom::Kind::FloorDiv, a, b, fmt::format("({}/{})", bracketed(a), bracketed(b)),
                              floor_quotient(a.min(), a.min() < 0 ? least : most),
                              floor_quotient(a.max(), a.max() < 0 ? most : least)});
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return -a;
  const Term leading = all_terms(b).front();
  Dim quotient;
  for (Dim rest = a; rest != 0;) {
    const Term top = all_terms(rest).front();
    if (top.coefficient % leading.coefficient != 0 ||
        !std::ranges::includes(top.factors, leading.factors, factor_less)) {
      return std::nullopt;
    }
    Term part{top.coefficient / leading.coefficient, {}};
    std::ranges::set_difference(top.factors, leading.factors, std::back_inserter(part.factors), factor_less);
    const Dim step = DimAlgebra::sum_of({part});
    quotient += step;
    rest = rest - step * b;
  }
  return quotient;
}

Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::Max, a, b); }

bool always_at_most(const Dim& a, const Dim& b) {
  // Comparing bounds first avoids subtracting the extreme constants that Slice is given.
  const Interval left = simple_bounds(a);
  const Interval right = simple_bounds(b);
  if (left.max <= right.min) return true;
  return left.min <= right.max && (b - a).min() >= 0;
}

Dim element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Dim(1), std::multiplies());
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

Shape to_shape(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

std::vector<int64_t> static_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.value());
  return extents;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : "x") + bracketed(dim);
  return shape.empty() ? "scalar" : text;
}

}  // namespace onnx2cpp
