#include "codegen/select/table.h"

#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

namespace onnx2cpp::kernel {
namespace {

void add_row(const Rows& rows, const RowKey& key, std::string cpp, std::string llvm) {
  if (!rows.feature.empty() && !rows.table.target.has(rows.feature)) return;
  rows.table.rows[key] = {std::move(cpp), llvm.empty() ? portable_llvm(key) : std::move(llvm), rows.feature};
}

}  // namespace

const Spelling* Table::find(const RowKey& key) const {
  const auto found = rows.find(key);
  return found == rows.end() ? nullptr : &found->second;
}

const Table& table_for(const Target& target) {
  static std::mutex mutex;
  static std::map<std::tuple<Architecture, std::vector<std::string>, bool>, Table> tables;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = tables.try_emplace({target.architecture, target.features, target.has_caches});
  Table& table = entry->second;
  if (is_new) {
    table.target = target;
    add_scalar_rows(table);
    if (target.architecture == Architecture::X86) add_x86_rows(table);
    if (target.architecture == Architecture::Arm) add_thumb_rows(table);
    if (target.architecture == Architecture::AArch64 || target.has("neon")) add_neon_rows(table);
    if (target.has("mve.fp")) add_helium_rows(table);
    if (target.architecture == Architecture::Wasm) add_wasm_rows(table);
    if (target.has("sve")) add_sve_rows(table);
    if (target.is_gpu()) add_gpu_rows(table);
  }
  return table;
}

void Rows::add(Op op, std::string cpp, std::string llvm) const {
  add(op, kGeneral, std::move(cpp), std::move(llvm));
}

void Rows::add(Op op, int variant, std::string cpp, std::string llvm) const {
  const bool compares = op == Op::Equal || op == Op::Less || op == Op::LessEqual;
  add_row(*this, {op, type, compares ? Type::Bool : type, lanes, variant}, std::move(cpp), std::move(llvm));
}

void Rows::convert(Op op, Type result, std::string cpp, std::string llvm) const {
  add_row(*this, {op, type, result, lanes}, std::move(cpp), std::move(llvm));
}

std::string comma_list(int count, const std::function<std::string(int)>& item) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + item(i);
  return text;
}

std::string operand_list(char sign, int first, int count) {
  return comma_list(count, [&](int i) { return sign + std::to_string(first + i); });
}

int source_lane(Op op, int lanes, int lane) {
  if (op == Op::Evens || op == Op::Odds) return 2 * lane + (op == Op::Odds ? 1 : 0);
  return (op == Op::ZipHigh ? lanes / 2 : 0) + lane / 2 + lane % 2 * lanes;
}

}  // namespace onnx2cpp::kernel
