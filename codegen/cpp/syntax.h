// The small pieces of C++ text: types, literals, comments and brackets.
#pragma once

#include <string>
#include <string_view>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel::cpp {

std::string type_name(ValueType type, const Target& target);
/// The type of a variable, which needs a cast to and from `type_name` where it differs.
std::string variable_type_name(ValueType type, const Target& target);
/// What a pointer points to, such as "const float".
std::string pointee_name(ValueType type);
/// An expression of exactly that value and type, except that an Index is a plain number.
std::string literal_text(Scalar value, int lanes, const Target& target);

/// Whole lines of comment that no text can break out of.
std::string comment_lines(std::string_view text, std::string_view indent = {});
/// Whole lines, broken after commas where they are long.
std::string code_lines(std::string_view text, std::string_view indent = {});

/// The expression, in brackets if it needs them between `before` and `after`, or if compilers suggest them.
std::string as_operand(std::string expression, std::string_view before, std::string_view after);

/// The name of the struct that holds the weights.
std::string weights_struct(const Module& module);

}  // namespace onnx2cpp::kernel::cpp
