#include "codegen/llvm/lower.h"

#include <fmt/format.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <map>
#include <memory>
#include <unordered_map>

#include "codegen/ir/spelling.h"
#include "codegen/llvm/parallel.h"
#include "compiler/base/status.h"

namespace onnx2cpp::kernel {
namespace {

/// Writes instructions from their spellings. Each distinct one is parsed once, as a small function to copy.
class Speller {
 public:
  explicit Speller(llvm::Module& output) : output_(output) {}

  llvm::Value* emit(llvm::IRBuilder<>& builder, const Function& function, const Instruction& instruction,
                    llvm::Type* result, llvm::ArrayRef<llvm::Value*> operands) {
    const auto typed = [&](int position) {
      return fmt::format("{} %{}", text_of(operands[position]->getType()), position);
    };
    std::string source = "(";
    for (int i = 0; i < length(operands); ++i) source += (i == 0 ? "" : ", ") + typed(i);
    source +=
        ") {;" +
        fill_spelling(instruction.spelling->llvm, function, instruction, [&](const Placeholder& placeholder) {
          return placeholder.letter == 'R' ? text_of(result) : typed(placeholder.operand);
        });
    std::unique_ptr<llvm::Module>& parsed = patterns_[text_of(result) + source];
    if (!parsed) parsed = parse(source, result);
    return copy(builder, *parsed->getFunction("pattern"), operands);
  }

 private:
  const std::string& text_of(llvm::Type* type) {
    std::string& text = type_texts_[type];
    if (text.empty()) llvm::raw_string_ostream(text) << *type;
    return text;
  }

  std::unique_ptr<llvm::Module> parse(std::string source, llvm::Type* result) {
    if (!result->isVoidTy()) source.insert(source.rfind(';') + 1, "%result = ");
    std::ranges::replace(source, ';', '\n');
    source = fmt::format("define void @pattern{}\nret void\n}}", source);
    llvm::SMDiagnostic error;
    auto parsed = llvm::parseAssemblyString(source, error, output_.getContext(), nullptr);
    if (!parsed) bug(fmt::format("LLVM cannot read a spelling: {}\n{}", error.getMessage().str(), source));
    return parsed;
  }

  llvm::Value* copy(llvm::IRBuilder<>& builder, llvm::Function& pattern,
                    llvm::ArrayRef<llvm::Value*> operands) {
    llvm::SmallDenseMap<llvm::Value*, llvm::Value*, 16> copies;
    for (llvm::Argument& argument : pattern.args()) copies[&argument] = operands[argument.getArgNo()];
    llvm::Instruction* last = nullptr;
    for (llvm::Instruction& original : pattern.front()) {
      if (original.isTerminator()) break;
      last = builder.Insert(original.clone());
      copies[&original] = last;
      for (llvm::Use& use : last->operands()) {
        if (auto* callee = llvm::dyn_cast<llvm::Function>(use.get())) {
          use.set(output_.getOrInsertFunction(callee->getName(), callee->getFunctionType()).getCallee());
        } else if (llvm::Value* replacement = copies.lookup(use.get())) {
          use.set(replacement);
        }
      }
    }
    return last;
  }

  llvm::Module& output_;
  std::unordered_map<llvm::Type*, std::string> type_texts_;
  std::unordered_map<std::string, std::unique_ptr<llvm::Module>> patterns_;
};

/// A dot cannot be part of a C name, so no layer's name can hide a library function.
std::string internal_name(const Module& module, const std::string& function) {
  return module.name + "." + function;
}

class FunctionLowering {
 public:
  FunctionLowering(const Module& module, const Function& function, llvm::Module& output, Speller& speller)
      : module_(module),
        function_(function),
        output_(output),
        speller_(speller),
        builder_(output.getContext()),
        values_(function.instructions.size()) {}

  llvm::Function* run() {
    std::vector<llvm::Type*> types;
    for (const Id id : function_.parameters) types.push_back(type_of(function_[id].type));
    const bool is_exported = &function_ == &module_.functions.back();
    if (function_.role == Function::Role::External) {
      return llvm::Function::Create(llvm::FunctionType::get(type_of(function_.result), types, false),
                                    llvm::Function::ExternalLinkage, function_.name, output_);
    }
    result_ = llvm::Function::Create(
        llvm::FunctionType::get(type_of(function_.result), types, false),
        is_exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage,
        is_exported ? exported_name(module_) : internal_name(module_, function_.name), output_);
    for (llvm::Argument& argument : result_->args()) {
      const Id id = function_.parameters[argument.getArgNo()];
      argument.setName(function_[id].name);
      values_[id] = &argument;
    }
    builder_.SetInsertPoint(new_block("entry"));
    lower_block(function_.body);
    if (result_->getReturnType()->isVoidTy()) {
      builder_.CreateRetVoid();
    } else {
      builder_.CreateUnreachable();
    }
    return result_;
  }

 private:
  llvm::Type* element_type(Type type) {
    switch (type) {
      case Type::Bool: return builder_.getInt1Ty();
      case Type::Float32: return builder_.getFloatTy();
      case Type::Float64: return builder_.getDoubleTy();
      case Type::Index: return builder_.getIntPtrTy(output_.getDataLayout());
      default: return builder_.getIntNTy(8 * bytes_of(type));
    }
  }

  llvm::Type* type_of(ValueType type) {
    if (type.kind == ValueType::Kind::None) return builder_.getVoidTy();
    if (type.is_pointer()) return builder_.getPtrTy();
    llvm::Type* element = element_type(type.element);
    return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
  }

  llvm::Constant* constant(ValueType type, uint64_t bits) {
    const llvm::APInt pattern =
        llvm::APInt(64, bits).zextOrTrunc(element_type(type.element)->getScalarSizeInBits());
    if (!is_float(type.element)) return llvm::ConstantInt::get(type_of(type), pattern);
    return llvm::ConstantFP::get(type_of(type),
                                 llvm::APFloat(element_type(type.element)->getFltSemantics(), pattern));
  }

  llvm::Constant* index(int64_t value) { return constant(number(Type::Index), value); }
  llvm::BasicBlock* new_block(const llvm::Twine& name) {
    return llvm::BasicBlock::Create(output_.getContext(), name, result_);
  }

  llvm::Value* value(Id id) {
    const Instruction& instruction = function_[id];
    switch (instruction.op) {
      case Op::Literal: return constant(instruction.type, instruction.literal.bits);
      case Op::Global: return output_.getNamedGlobal(instruction.name);
      case Op::Variable: return builder_.CreateLoad(type_of(instruction.type), values_[id]);
      default: return values_[id];
    }
  }

  /// As onnx2cpp_fresh does in C++. Otherwise a microcontroller keeps each address on its stack.
  llvm::Value* fresh(llvm::Value* pointer) {
    if (function_.role != Function::Role::Kernel || !output_.getTargetTriple().isThumb()) return pointer;
    auto* const type = llvm::FunctionType::get(pointer->getType(), {pointer->getType()}, false);
    llvm::CallInst* call = builder_.CreateCall(llvm::InlineAsm::get(type, "", "=r,0", false), {pointer});
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    return call;
  }

  /// Not `inbounds`: the index alone may point outside the tensor, where the immediate brings it back.
  llvm::Value* advance(llvm::Type* element, llvm::Value* pointer, llvm::Value* count, int64_t immediate) {
    pointer = builder_.CreateGEP(element, pointer, count);
    return immediate == 0 ? pointer : builder_.CreateGEP(element, pointer, index(immediate));
  }

  void lower_loop(Id id, llvm::Value* begin, llvm::Value* end) {
    const Instruction& loop = function_[id];
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* body = new_block(loop.name + ".loop");
    llvm::BasicBlock* after = new_block(loop.name + ".done");
    builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
    builder_.SetInsertPoint(body);
    llvm::PHINode* counter = builder_.CreatePHI(begin->getType(), 2, loop.name);
    values_[id] = counter;
    loop_exits_.push_back(after);
    lower_block(loop.body);
    loop_exits_.pop_back();
    llvm::Value* next = builder_.CreateNSWAdd(counter, index(loop.immediate));
    counter->addIncoming(begin, before);
    counter->addIncoming(next, builder_.GetInsertBlock());
    // With an equality, LLVM can drop the counter and test an address instead.
    const auto test = loop.immediate == 1 ? llvm::CmpInst::ICMP_NE : llvm::CmpInst::ICMP_SLT;
    builder_.CreateCondBr(builder_.CreateICmp(test, next, end), body, after);
    after->moveAfter(builder_.GetInsertBlock());
    builder_.SetInsertPoint(after);
  }

  void lower_branch(const Instruction& branch, llvm::Value* condition) {
    llvm::BasicBlock* if_true = new_block("then");
    llvm::BasicBlock* if_false = new_block("else");
    llvm::BasicBlock* after = new_block("joined");
    builder_.CreateCondBr(condition, if_true, if_false);
    for (const auto& [start, block] :
         {std::pair(if_true, &branch.body), std::pair(if_false, &branch.otherwise)}) {
      builder_.SetInsertPoint(start);
      lower_block(*block);
      builder_.CreateBr(after);
    }
    after->moveAfter(builder_.GetInsertBlock());
    builder_.SetInsertPoint(after);
  }

  llvm::Value* lower_variable(const Instruction& variable, llvm::Value* first) {
    llvm::BasicBlock& entry = result_->getEntryBlock();
    llvm::Value* slot =
        llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(first->getType(), nullptr, variable.name);
    builder_.CreateStore(first, slot);
    return slot;
  }

  llvm::FunctionType* signature(const Instruction& call, llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return llvm::FunctionType::get(type_of(call.type), types, false);
  }

  llvm::Value* lower_spelled(const Instruction& instruction, llvm::MutableArrayRef<llvm::Value*> operands) {
    // Only Linux lets a program read AArch64's feature register. Elsewhere every feature is assumed.
    const llvm::Triple& triple = output_.getTargetTriple();
    if (instruction.op == Op::Cpuid && triple.isAArch64() && !triple.isOSLinux())
      return builder_.getInt32(UINT32_MAX);
    if (instruction.op >= Op::Load && instruction.op <= Op::Prefetch) {
      llvm::Type* element = element_type(function_[instruction.operands[0]].type.element);
      operands[0] = advance(element, operands[0], operands[1], instruction.immediate);
    }
    return speller_.emit(builder_, function_, instruction, type_of(instruction.type), operands);
  }

  llvm::Value* lower_instruction(Id id) {
    const Instruction& instruction = function_[id];
    if (instruction.op == Op::Assign) {
      return builder_.CreateStore(value(instruction.operands[1]), values_[instruction.operands[0]]);
    }
    llvm::SmallVector<llvm::Value*> operands;
    for (const Id operand : instruction.operands) operands.push_back(value(operand));
    if (instruction.spelling != nullptr) return lower_spelled(instruction, operands);
    llvm::Type* pointer = builder_.getPtrTy();
    switch (instruction.op) {
      case Op::Comment: return nullptr;
      case Op::For: lower_loop(id, operands[0], operands[1]); return nullptr;
      case Op::If: lower_branch(instruction, operands[0]); return nullptr;
      case Op::Variable: return lower_variable(instruction, operands[0]);
      case Op::Offset:
        return fresh(advance(builder_.getInt8Ty(), operands[0], operands[1], instruction.immediate));
      case Op::LoadPointer:
        return builder_.CreateLoad(pointer,
                                   builder_.CreateGEP(pointer, operands[0], index(instruction.immediate)));
      case Op::Address: return builder_.CreatePtrToInt(operands[0], type_of(instruction.type));
      case Op::Call: {
        llvm::Function* own = output_.getFunction(internal_name(module_, instruction.name));
        return builder_.CreateCall(own != nullptr ? own : output_.getFunction(instruction.name), operands);
      }
      case Op::CallLibrary: {
        llvm::CallInst* call = builder_.CreateCall(
            output_.getOrInsertFunction(instruction.name, signature(instruction, operands)), operands);
        // LLVM would otherwise swap in related functions, which the manifest does not list.
        call->addFnAttr(llvm::Attribute::NoBuiltin);
        return call;
      }
      case Op::CallHook: {
        const auto arguments = llvm::ArrayRef(operands).drop_front();
        return builder_.CreateCall(signature(instruction, arguments), operands[0], arguments);
      }
      case Op::Parallel:
        return builder_.CreateCall(
            parallel_caller(*output_.getFunction(internal_name(module_, instruction.name))), operands);
      case Op::Break:
        builder_.CreateBr(loop_exits_.back());
        builder_.SetInsertPoint(new_block("left"));
        return nullptr;
      case Op::Return:
        builder_.CreateRet(operands[0]);
        builder_.SetInsertPoint(new_block("returned"));
        return nullptr;
      default: bug(fmt::format("{} has not been selected", name_of(instruction.op)));
    }
  }

  void lower_block(const Block& block) {
    for (const Id id : block) values_[id] = lower_instruction(id);
  }

  const Module& module_;
  const Function& function_;
  llvm::Module& output_;
  Speller& speller_;
  llvm::IRBuilder<> builder_;
  llvm::Function* result_ = nullptr;
  std::vector<llvm::BasicBlock*> loop_exits_;
  std::vector<llvm::Value*> values_;  ///< By Id. A variable's is its address.
};

void add_kernel_attributes(llvm::Function& kernel, const Target& target) {
  kernel.addFnAttr(llvm::Attribute::NoInline);
  for (llvm::Argument& argument : kernel.args()) {
    if (argument.getType()->isPointerTy()) argument.addAttr(llvm::Attribute::NoAlias);
  }
  // On 32-bit Arm and WebAssembly, the whole module has the target's features.
  if (target.architecture == Architecture::Generic || target.is_32_bit()) return;
  std::string features;
  for (const std::string& feature : target.features) features += (features.empty() ? "+" : ",+") + feature;
  kernel.addFnAttr("target-features", features);
  kernel.addFnAttr("tune-cpu", target.llvm_tuning);
  // In units of 128 bits.
  if (target.has("sve")) kernel.addFnAttr(llvm::Attribute::getWithVScaleRangeArgs(kernel.getContext(), 2, 2));
  if (target.architecture != Architecture::X86) return;
  // Tuning for Intel CPUs would otherwise split 512-bit vectors in two.
  const std::string bits = std::to_string(32 * target.max_lanes);
  kernel.addFnAttr("prefer-vector-width", bits);
  kernel.addFnAttr("min-legal-vector-width", bits);
}

}  // namespace

std::string exported_name(const Module& module) {
  const Function& last = module.functions.back();
  return last.role == Function::Role::Entry ? module.name + "_invoke" : last.name;
}

void lower(const Module& module, const Target& target, llvm::Module& output) {
  llvm::IRBuilder<> types(output.getContext());
  if (!module.weights.empty()) {
    output.getOrInsertGlobal(module.weights_symbol(),
                             llvm::ArrayType::get(types.getInt8Ty(), module.weights.size()));
    llvm::GlobalVariable* weights = output.getNamedGlobal(module.weights_symbol());
    weights->setConstant(true);
    weights->setAlignment(llvm::Align(kAlignment));
  }
  for (const std::string& name : module.flags) {
    output.getOrInsertGlobal(name, types.getInt32Ty());
    llvm::GlobalVariable* flag = output.getNamedGlobal(name);
    flag->setInitializer(types.getInt32(0));
    flag->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  Speller speller(output);
  for (const Function& function : module.functions) {
    llvm::Function* lowered = FunctionLowering(module, function, output, speller).run();
    lowered->addFnAttr(llvm::Attribute::NoUnwind);
    if (function.role == Function::Role::Kernel) add_kernel_attributes(*lowered, target_of(function, target));
  }
}

}  // namespace onnx2cpp::kernel
