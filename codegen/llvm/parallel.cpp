#include "codegen/llvm/parallel.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "compiler/base/status.h"

namespace onnx2cpp::kernel {
namespace {

/// Adds a function with no result beside `task`, and starts `builder` in it.
llvm::Function* begin_function(llvm::IRBuilder<>& builder, llvm::Function& task, const char* suffix,
                               llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), parameters, false),
                             llvm::Function::InternalLinkage, task.getName() + suffix, task.getParent());
  function->addFnAttr(llvm::Attribute::NoUnwind);
  builder.SetInsertPoint(llvm::BasicBlock::Create(builder.getContext(), "entry", function));
  return function;
}

/// What the hook calls: `void (void* closure, int32_t index)`.
llvm::Function* add_unpacker(llvm::Function& task, llvm::StructType* layout) {
  llvm::IRBuilder<> builder(task.getContext());
  llvm::Function* unpacker =
      begin_function(builder, task, ".unpack", {builder.getPtrTy(), builder.getInt32Ty()});
  std::vector<llvm::Value*> arguments;
  for (unsigned i = 0; i < layout->getNumElements(); ++i) {
    arguments.push_back(builder.CreateLoad(layout->getElementType(i),
                                           builder.CreateStructGEP(layout, unpacker->getArg(0), i)));
  }
  arguments.push_back(unpacker->getArg(1));
  builder.CreateCall(&task, arguments);
  builder.CreateRetVoid();
  return unpacker;
}

void run_in_turn(llvm::IRBuilder<>& builder, llvm::Function* unpacker, llvm::Value* closure,
                 llvm::Value* count) {
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* body = llvm::BasicBlock::Create(builder.getContext(), "task.loop", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder.getContext(), "task.done", before->getParent());
  builder.CreateCondBr(builder.CreateICmpSGT(count, builder.getInt32(0)), body, after);
  builder.SetInsertPoint(body);
  llvm::PHINode* index = builder.CreatePHI(builder.getInt32Ty(), 2, "task");
  builder.CreateCall(unpacker, {closure, index});
  llvm::Value* next = builder.CreateNSWAdd(index, builder.getInt32(1));
  index->addIncoming(builder.getInt32(0), before);
  index->addIncoming(next, body);
  builder.CreateCondBr(builder.CreateICmpSLT(next, count), body, after);
  builder.SetInsertPoint(after);
}

}  // namespace

llvm::Function* parallel_caller(llvm::Function& task) {
  constexpr const char* kSuffix = ".parallel";
  if (llvm::Function* known = task.getParent()->getFunction(task.getName().str() + kSuffix)) return known;
  const llvm::ArrayRef<llvm::Type*> packed = task.getFunctionType()->params().drop_back();
  llvm::StructType* layout = llvm::StructType::get(task.getContext(), packed);
  llvm::Function* unpacker = add_unpacker(task, layout);

  llvm::IRBuilder<> builder(task.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  std::vector<llvm::Type*> parameters = {pointer, builder.getInt32Ty()};
  parameters.insert(parameters.end(), packed.begin(), packed.end());
  llvm::Function* caller = begin_function(builder, task, kSuffix, parameters);
  llvm::Value* count = caller->getArg(1);
  llvm::Value* closure = builder.CreateAlloca(layout, nullptr, "closure");
  for (unsigned i = 0; i < packed.size(); ++i)
    builder.CreateStore(caller->getArg(2 + i), builder.CreateStructGEP(layout, closure, i));

  const auto field = [&](ContextField which) {
    return builder.CreateLoad(
        pointer, builder.CreateConstGEP1_32(pointer, caller->getArg(0), static_cast<unsigned>(which)));
  };
  llvm::Value* hook = field(ContextField::ParallelFor);
  auto* serial = llvm::BasicBlock::Create(task.getContext(), "serial", caller);
  auto* hooked = llvm::BasicBlock::Create(task.getContext(), "hooked", caller);
  builder.CreateCondBr(builder.CreateIsNull(hook), serial, hooked);
  builder.SetInsertPoint(serial);
  run_in_turn(builder, unpacker, closure, count);
  builder.CreateRetVoid();
  builder.SetInsertPoint(hooked);
  auto* signature =
      llvm::FunctionType::get(builder.getVoidTy(), {pointer, pointer, pointer, builder.getInt32Ty()}, false);
  builder.CreateCall(signature, hook, {field(ContextField::User), unpacker, closure, count});
  builder.CreateRetVoid();
  return caller;
}

}  // namespace onnx2cpp::kernel
