// The operations that a target has instructions for, and how each back end writes them.
//
// In a C++ spelling, `$0` is operand 0, `#0` is its number if it is an integer literal, and `$n` is the
// immediate. `$p` is the address of a memory operation, as a pointer to the element type that it moves, and
// `$e` is the element there. Semicolons separate statements.
//
// An LLVM spelling is instructions, separated by semicolons, of which the last gives the result. `%0` is
// operand 0, `$0` is the same after its type, and `$R` is the result's type. `#0` and `$n` are as above.
// Operand 0 of a memory operation is its address.
#pragma once

#include <array>
#include <compare>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "codegen/ir/kernel.h"
#include "compiler/target/target.h"

namespace onnx2cpp::kernel {

/// A row's variant narrows what it applies to. It is one of these, or a number that is not negative: the
/// literal count of a partial or narrow access, or the immediate of an operation on lanes, bytes or halves.
constexpr int kGeneral = -1;
constexpr int kInRange = -2;    ///< An integer division that cannot trap, or a shift by less than the width.
constexpr int kByLiteral = -3;  ///< A shift by a literal that is less than the width, saturated too.
constexpr int kAsBytes = -4;    ///< An access to memory that may have another type, and any alignment.
constexpr int kAtomic = -5;     ///< An access to one of the module's flags.
constexpr int kByScalar = -6;   ///< A DotLane whose last operand is a scalar.

/// What Cpuid reads on AArch64: 32 bits of an ID register, or whether SVE's vectors have 256 bits.
enum ArmRegister : uint8_t { Isar0, Isar1, Pfr0, HasSve256 };

struct RowKey {
  Op op;
  Type type;  ///< Of the first operand; for Select, of the value; for memory operations, of what is moved.
  Type result;
  int lanes = 1;
  int variant = kGeneral;

  auto operator<=>(const RowKey&) const = default;
};

/// What LoadNarrow and StoreNarrow have rows for. Bool moves as UInt8.
constexpr std::array kNarrowTypes = {Type::Int8, Type::UInt8, Type::Int16, Type::UInt16};
constexpr std::array kArmLaneTypes = {Type::Float32, Type::Int32, Type::UInt32};

struct Table {
  Target target;
  std::map<RowKey, Spelling> rows;

  /// Null if there is no such row.
  const Spelling* find(const RowKey& key) const;
};

/// It lives as long as the program, since instructions point into it.
const Table& table_for(const Target& target);

/// Adds rows for one type and width, if the target has `feature` or that is empty. A row replaces an earlier
/// one. Where the LLVM spelling is left out, it is LLVM's own instruction for the operation.
struct Rows {
  Table& table;
  Type type;
  int lanes = 1;
  std::string feature;

  void add(Op op, std::string cpp, std::string llvm = {}) const;
  void add(Op op, int variant, std::string cpp, std::string llvm = {}) const;
  void convert(Op op, Type result, std::string cpp, std::string llvm = {}) const;
  Rows of(Type other) const { return {table, other, lanes, feature}; }
  Rows with(std::string other) const { return {table, type, lanes, std::move(other)}; }
};

void add_scalar_rows(Table& table);
void add_x86_rows(Table& table);
/// For AArch64, and for ARMv7.
void add_neon_rows(Table& table);
/// The scalar instructions of 32-bit Arm.
void add_thumb_rows(Table& table);
void add_helium_rows(Table& table);
void add_wasm_rows(Table& table);
void add_sve_rows(Table& table);
/// Changes the scalar rows into what both OpenCL C and CUDA take.
void add_gpu_rows(Table& table);

/// What ends the names of NEON's and Helium's intrinsics for a vector of `type`, such as "f32".
std::string_view arm_suffix(Type type);
/// Adds the row whose intrinsic is `name`, with the suffix of the rows' type.
void add_arm_row(const Rows& rows, Op op, std::string_view name, std::string_view operands,
                 int variant = kGeneral);
/// What NEON and Helium spell alike for vectors of 32-bit numbers.
void add_arm_vector_rows(const Rows& rows);

/// Adds the rows of ToFloat16, FmaFloat16 and SumFloat16, given their C++.
void add_float16_rows(const Rows& real, std::string narrow, std::string multiply_add, std::string sum);

/// The spelling in LLVM's instructions that are the same on every target.
std::string portable_llvm(const RowKey& key);
/// A Dot whose even and odd bytes are widened for `intrinsic`, which adds the products of 16-bit pairs.
std::string dot_by_halves_llvm(int lanes, bool is_signed, std::string_view intrinsic);

/// `item(0), item(1), ...` for `count` items.
std::string comma_list(int count, const std::function<std::string(int)>& item);
/// Such as "$0, $1, $2", with `sign` before each number from `first` on.
std::string operand_list(char sign, int first, int count);
/// The lane of its two operands, counted through both, that `lane` of a Zip, Evens or Odds comes from.
int source_lane(Op op, int lanes, int lane);

}  // namespace onnx2cpp::kernel
