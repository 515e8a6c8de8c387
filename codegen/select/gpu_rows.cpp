// OpenCL C has no templates, so these rows replace those that use one. The stub's headers give OpenCL C the
// casts of C++, and CUDA the `as_` functions of OpenCL C.
#include <fmt/format.h>

#include "codegen/select/table.h"

namespace onnx2cpp::kernel {
namespace {

constexpr const char* kNoLlvm = "unreachable";

struct Dialect {
  std::array<const char*, 3> numbers;  ///< By WorkItemNumber.
  const char* barrier;
};

constexpr Dialect kOpenCl{{"get_global_id(0)", "get_local_id(0)", "get_group_id(0)"},
                          "barrier(CLK_LOCAL_MEM_FENCE)"};
constexpr Dialect kCuda{{"blockIdx.x * blockDim.x + threadIdx.x", "threadIdx.x", "blockIdx.x"},
                        "__syncthreads()"};

std::string opencl_type(Type type) {
  if (is_float(type)) return type == Type::Float32 ? "float" : "double";
  return fmt::format("{}{}", is_unsigned(type) ? "u" : "", bytes_of(type) == 8 ? "long" : "int");
}

void respell(const RowKey& key, std::string& text) {
  if (key.op == Op::Min || key.op == Op::Max) {
    const bool is_int = key.type == Type::Int32 || key.type == Type::Index;
    text = is_int ? fmt::format("{}($0, $1)", key.op == Op::Min ? "min" : "max")
                  : fmt::format("$0 {} $1 ? $0 : $1", key.op == Op::Min ? '<' : '>');
  }
  if (key.op == Op::Bitcast && key.type != key.result)
    text = fmt::format("as_{}($0)", opencl_type(key.result));
  constexpr std::string_view kHostIndex = "ptrdiff_t";
  if (text.starts_with(kHostIndex)) text.replace(0, kHostIndex.size(), "int32_t");
}

}  // namespace

void add_gpu_rows(Table& table) {
  std::erase_if(table.rows, [](const auto& row) { return row.first.variant == kAsBytes; });
  for (auto& [key, spelling] : table.rows) respell(key, spelling.cpp);
  for (const Type type : {Type::Float32, Type::Float64}) {
    const Rows rows{table, type};
    rows.add(Op::Abs, "fabs($0)", kNoLlvm);
    rows.add(Op::Sqrt, "sqrt($0)", kNoLlvm);
    rows.add(Op::Floor, "floor($0)", kNoLlvm);
    rows.add(Op::Ceil, "ceil($0)", kNoLlvm);
    rows.add(Op::Round, "rint($0)", kNoLlvm);
    rows.add(Op::Rem, "fmod($0, $1)", kNoLlvm);
  }
  if (table.target.has("opencl")) Rows{table, Type::Float32}.add(Op::Div, "onnx2cpp_divide($0, $1)", kNoLlvm);
  const Dialect& dialect = table.target.has("cuda") ? kCuda : kOpenCl;
  for (int which = 0; which < length(dialect.numbers); ++which)
    Rows{table, Type::Index}.add(Op::WorkItem, which, fmt::format("int32_t({})", dialect.numbers[which]),
                                 kNoLlvm);
  Rows{table, ValueType().element}.add(Op::Barrier, dialect.barrier, kNoLlvm);
}

}  // namespace onnx2cpp::kernel
