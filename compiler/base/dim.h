// Integers that may be known only at run time, but always within known bounds.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnx2cpp {

/// A polynomial over bounded symbols, quotients, minima and maxima, kept in a canonical form.
/// Extents, offsets, loop counters and addresses are all Dims. Overflow throws ModelError.
class Dim {
 public:
  struct Atom;
  struct Term {
    int64_t coefficient = 1;
    std::vector<std::shared_ptr<const Atom>> factors;
  };

  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  /// A symbol is known by its name, which must be a C identifier.
  static Dim symbol(const std::string& name, int64_t min, int64_t max);

  bool is_constant() const { return terms_ == nullptr; }
  /// The value of a Dim that is constant.
  int64_t value() const;
  /// Bounds that always hold, but that need not be reached.
  int64_t min() const;
  int64_t max() const;

  /// A Dim is `constant_term()` plus the sum of its `terms()`.
  int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const;

  /// Replaces the symbols that `values` names.
  Dim substitute(const std::map<std::string, Dim>& values) const;
  void collect_symbols(std::map<std::string, Dim>& symbols) const;
  std::string str() const;
  /// The name of the symbol in a Dim that has just one.
  const std::string& name() const;

  /// Whether both are the same expression. Different expressions may still have equal values.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

 private:
  friend struct DimAlgebra;
  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max };
  Kind kind = Kind::Symbol;
  Dim left, right;   ///< The operands, unless it is a symbol.
  std::string text;  ///< The symbol's name or the printed form, which identifies the atom.
  int64_t min = 0, max = 0;
};

inline Dim operator-(const Dim& a) { return a * -1; }
inline Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
/// Rounds down. A divisor that is not constant counts as at least 1.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
inline Dim modulo(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }
/// The quotient, where `b` divides `a` as a polynomial.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
inline Dim clamp(const Dim& x, const Dim& low, const Dim& high) { return min(max(x, low), high); }

/// Whether a <= b for all values of the symbols. False also means "could not tell".
bool always_at_most(const Dim& a, const Dim& b);
inline bool always_less(const Dim& a, const Dim& b) { return always_at_most(a + 1, b); }

using Shape = std::vector<Dim>;

Dim element_count(const Shape& shape);
bool is_static(const Shape& shape);
Shape to_shape(std::span<const int64_t> extents);
/// The extents of a shape that is static.
std::vector<int64_t> static_extents(const Shape& shape);
/// Such as "1x3xheightx64", with products and sums in brackets; "scalar" for rank 0.
std::string to_string(const Shape& shape);

/// Lets fmt print a Dim.
inline std::string format_as(const Dim& dim) { return dim.str(); }

}  // namespace onnx2cpp
