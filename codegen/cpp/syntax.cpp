#include "codegen/cpp/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "codegen/ir/spelling.h"

namespace onnx2cpp::kernel::cpp {
namespace {

using fmt::format;

constexpr size_t kColumns = 110;

std::string float_text(Scalar value) {
  const bool is_single = value.type == Type::Float32;
  const double number = value.as_double();
  const auto typed = [&](const std::string& text) { return is_single ? text : format("double({})", text); };
  if (std::isinf(number)) return (number < 0 ? "-" : "") + typed("ONNX2CPP_INFINITY");
  if (value.bits == (is_single ? 0x7fc00000 : 0x7ff8000000000000)) return typed("ONNX2CPP_NAN");
  if (std::isnan(number)) return format("onnx2cpp_bitcast<{}>({:#x}u)", c_type(value.type), value.bits);
  // The shortest digits that read back as the same number.
  const std::string digits = value.str();
  return format("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "",
                is_single ? "f" : "");
}

std::string scalar_text(Scalar value) {
  if (is_float(value.type)) return float_text(value);
  const std::string digits =
      is_unsigned(value.type) && value.bits > 9999 ? format("{:#x}", value.bits) : value.str();
  switch (value.type) {
    case Type::Bool: return value.bits != 0 ? "true" : "false";
    case Type::Int32: return value.as_int() == INT32_MIN ? "INT32_MIN" : digits;
    case Type::UInt32: return digits + "u";
    case Type::UInt64: return format("uint64_t({}u)", digits);
    default:
      if (value.as_int() == INT64_MIN) return "INT64_MIN";
      return value.type == Type::Index ? digits : format("{}({})", c_type(value.type), digits);
  }
}

/// How tightly an expression holds together.
enum Level : uint8_t { Loose, Comparison, Sum, Product, Prefixed, Primary };

struct Infix {
  std::string_view token;
  Level level;
  Level left;  ///< What its operands must be.
  Level right;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"*", Product, Product, Prefixed},
    {"/", Product, Product, Prefixed},
    {"%", Product, Product, Prefixed},
    {"+", Sum, Sum, Product},
    {"-", Sum, Sum, Product},
    {"<", Comparison, Sum, Sum},
    {"<=", Comparison, Sum, Sum},
    {"==", Comparison, Sum, Sum},
    {"!=", Comparison, Sum, Sum},
    {"&&", Loose, Comparison, Comparison},
    {"||", Loose, Comparison, Comparison},
    {"?", Loose, Comparison, Comparison},
    {":", Loose, Comparison, Comparison},
    {"&", Loose, Prefixed, Prefixed},
    {"|", Loose, Prefixed, Prefixed},
    {"^", Loose, Prefixed, Prefixed},
    {"<<", Loose, Prefixed, Prefixed},
    {">>", Loose, Prefixed, Prefixed},
});

/// The operator that `text` starts with, between spaces, or null.
const Infix* leading_infix(std::string_view text) {
  if (!text.starts_with(' ')) return nullptr;
  const auto* found = std::ranges::find(kInfixes, text.substr(1, text.find(' ', 1) - 1), &Infix::token);
  return found == kInfixes.end() ? nullptr : found;
}

int depth_change(char next) {
  if (next == '(' || next == '[') return 1;
  return next == ')' || next == ']' ? -1 : 0;
}

Level level_of(std::string_view expression) {
  Level level = Primary;
  if (std::string_view("-~&").find(expression.front()) != std::string_view::npos) level = Prefixed;
  if (expression.front() == '!') level = Comparison;
  int depth = 0;
  for (size_t at = 0; at < expression.size(); ++at) {
    depth += depth_change(expression[at]);
    if (const Infix* infix = depth == 0 ? leading_infix(expression.substr(at)) : nullptr) {
      level = std::min(level, infix->level);
    }
  }
  return level;
}

/// The last of the least bracketed separators in the later part of `room`, or else the nearest one, or npos.
size_t best_cut(std::string_view text, size_t room, std::string_view separator) {
  size_t best = std::string_view::npos;
  int best_depth = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size() && (at < room || best == std::string_view::npos); ++at) {
    depth += depth_change(text[at]);
    if (!text.substr(at).starts_with(separator)) continue;
    if (best == std::string_view::npos || best < room / 3 || depth <= best_depth) {
      best = at;
      best_depth = depth;
    }
  }
  return best;
}

/// Breaks `text` at separators, which end with a space, to keep its lines within the columns.
std::string wrap(std::string_view text, std::string_view first_prefix, std::string_view later_prefix,
                 std::string_view separator) {
  std::string lines;
  for (std::string_view prefix = first_prefix;; prefix = later_prefix) {
    const size_t room = kColumns - std::min(prefix.size(), kColumns / 2);
    const size_t cut = text.size() > room ? best_cut(text, room, separator) : std::string_view::npos;
    if (cut == std::string_view::npos) return lines + format("{}{}\n", prefix, text);
    lines += format("{}{}\n", prefix, text.substr(0, cut + separator.size() - 1));
    text.remove_prefix(cut + separator.size());
  }
}

}  // namespace

std::string pointee_name(ValueType type) {
  return (type.kind == ValueType::Kind::ConstPointer ? "const " : "") + c_type(type.element);
}

std::string type_name(ValueType type, const Target& target) {
  if (type.kind == ValueType::Kind::None) return "void";
  if (target.is_gpu() && type.element == Type::Index) type.element = Type::Int32;
  // OpenCL C does not say how large a bool is.
  if (target.is_gpu() && type.is_pointer() && type.element == Type::Bool) type.element = Type::UInt8;
  if (type.is_pointer()) return pointee_name(type) + "*";
  if (type.lanes == 1) return c_type(type.element);
  if (target.architecture == Architecture::Wasm) return "v128_t";
  if (target.has("sve"))
    return type.element == Type::Bool
               ? "svbool_t"
               : format("sv{}", is_float(type.element) ? "float32_t" : c_type(type.element));
  if (target.architecture != Architecture::X86) {
    if (type.element == Type::Bool && target.has("mve.fp")) return "mve_pred16_t";
    if (type.element == Type::Float32) return "float32x4_t";
    return type.element == Type::Int32 ? "int32x4_t" : "uint32x4_t";
  }
  if (type.element == Type::Bool && target.has("avx512vl"))
    return format("__mmask{}", std::max(type.lanes, 8));
  return format("__m{}{}", 32 * type.lanes, is_integer(type.element) ? "i" : "");
}

std::string variable_type_name(ValueType type, const Target& target) {
  if (target.architecture == Architecture::X86 && type.lanes > 1 && is_integer(type.element)) {
    return format("onnx2cpp_i32x{}", type.lanes);
  }
  return type_name(type, target);
}

std::string literal_text(Scalar value, int lanes, const Target& target) {
  if (target.is_gpu() && is_float(value.type) && std::isnan(value.as_double()))
    return format("as_{}({:#x}u)", c_type(value.type), value.bits);
  if (lanes == 1) return scalar_text(value);
  const bool is_mask = value.type == Type::Bool;
  if (is_mask && target.has("mve.fp")) return value.bits != 0 ? "mve_pred16_t(0xffff)" : "mve_pred16_t(0)";
  if (is_mask && target.has("sve")) return value.bits != 0 ? "svptrue_b32()" : "svpfalse_b()";
  if (target.architecture != Architecture::X86) {
    if (is_mask) value = Scalar::from_int(Type::UInt32, -value.as_int());
    if (target.architecture == Architecture::Wasm) {
      const char kind = is_float(value.type) ? 'f' : value.type == Type::Int32 ? 'i' : 'u';
      return format("wasm_{}32x4_splat({})", kind, scalar_text(value));
    }
    const std::string_view suffix = is_float(value.type) ? "f32" : value.type == Type::Int32 ? "s32" : "u32";
    return format("{}_n_{}({})", target.has("sve") ? "svdup" : "vdupq", suffix, scalar_text(value));
  }
  const std::string mm = lanes == 4 ? "_mm" : format("_mm{}", 32 * lanes);
  if (is_mask && target.has("avx512vl")) {
    return format("{}({:#x})", type_name(number(Type::Bool, lanes), target),
                  (value.bits << lanes) - value.bits);
  }
  if (is_mask) return format("{0}_castsi{1}_ps({0}_set1_epi32({2}))", mm, 32 * lanes, -value.as_int());
  if (is_float(value.type)) return format("{}_set1_ps({})", mm, scalar_text(value));
  std::string lane = scalar_text(value);
  if (value.type == Type::UInt32)
    lane = value.bits > INT32_MAX ? format("int32_t({})", lane) : lane.substr(0, lane.size() - 1);
  return format("{}_set1_epi32({})", mm, lane);
}

std::string comment_lines(std::string_view text, std::string_view indent) {
  if (text.empty()) return format("{}//\n", indent);
  // A backslash at the end of a line, or the trigraph for one, would make the next line a comment too.
  std::string safe;
  for (const char next : text) {
    const bool is_plain = next >= ' ' && next <= '~' && next != '\\' && !(next == '?' && safe.ends_with('?'));
    safe += is_plain ? std::string(1, next) : format("\\x{:02x}", static_cast<unsigned char>(next));
  }
  const std::string prefix = format("{}// ", indent);
  return wrap(safe, prefix, prefix + "  ", " ");
}

std::string code_lines(std::string_view text, std::string_view indent) {
  return wrap(text, indent, format("{}    ", indent), ", ");
}

std::string as_operand(std::string expression, std::string_view before, std::string_view after) {
  Level needed = Loose;
  if (before.ends_with('-') || before.ends_with('~') || before.ends_with('!') || after.starts_with('['))
    needed = Primary;
  if (const Infix* infix = leading_infix(after)) needed = std::max(needed, infix->left);
  if (before.ends_with(' ')) {
    const size_t start = before.rfind(' ', before.size() - 2);
    const Infix* infix = start == std::string_view::npos ? nullptr : leading_infix(before.substr(start));
    if (infix != nullptr) needed = std::max(needed, infix->right);
  }
  if (needed > Loose && level_of(expression) < needed) return format("({})", expression);
  return expression;
}

std::string weights_struct(const Module& module) { return module.weights_symbol() + "_bytes"; }

}  // namespace onnx2cpp::kernel::cpp
