// The kernel IR: functions of structured loops over scalars and vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/base/scalar.h"

namespace onnx2cpp::kernel {

/// Vectors hold Float32, Int32, UInt32 or Bool. A vector of Bool is a mask over 32-bit lanes.
struct ValueType {
  enum class Kind : uint8_t { None, Number, Pointer, ConstPointer };
  Kind kind = Kind::None;
  Type element = Type::UInt8;
  int lanes = 1;

  bool is_pointer() const { return kind == Kind::Pointer || kind == Kind::ConstPointer; }
  bool operator==(const ValueType&) const = default;
};

inline ValueType number(Type element, int lanes = 1) { return {ValueType::Kind::Number, element, lanes}; }
inline ValueType pointer(Type element) { return {ValueType::Kind::Pointer, element, 1}; }
inline ValueType const_pointer(Type element) { return {ValueType::Kind::ConstPointer, element, 1}; }

// Operands are in brackets, and `n` is the instruction's immediate. A memory operation starts at
// element `index + n` of its pointer, and needs only the element's alignment. Its value may have
// another element type than the pointer, to move four 8-bit elements as one 32-bit lane.
// clang-format off
#define ONNX2CPP_KERNEL_OPS(X)                                                                       \
  X(Fma)          /* (a, b, c): a * b + c, rounded once or twice */                                  \
  X(FmaLane)      /* (a, b, c): a * lane n of b + c. Made by selection */                            \
  X(PickMin)      /* (a, b): a < b ? a : b. Made by selection */                                     \
  X(PickMax)      /* (a, b): a > b ? a : b. Made by selection */                                     \
  X(Scale)        /* (a, b): a * 2^b for a whole float b in [-252, 254]. Made by selection */        \
  X(Truncate)     /* (a): a float that is in range, to an integer. Made by selection */              \
  X(Nearest)      /* (a): Truncate or Cast of Round(a), to Int32. Made by selection */               \
  X(Dot)          /* (sum, a, b): adds to each Int32 lane the products of its four bytes in a and */ \
                  /* b, which are Int32 too. b's are signed, and a's are if n is 1 */                \
  X(DotLane)      /* (sum, a, b): signed Dot with lane n of b, or a scalar. Made by selection */     \
  X(DotPairs)     /* (sum, w, a, b): in each four lanes, adds to lane 2i the products of the signed */ \
                  /* bytes in w's lanes 2i and 2i + 1 with a's first two, and to lane 2i + 1, b's */ \
  X(PackHalves)   /* (a, b): their Int32 lanes in turn, each clamped to a signed half of a lane */   \
  X(AddHalves)    /* (a, b): adds signed halves, and clamps */                                       \
  X(PackBytes)    /* (a, b): their signed halves in turn, each clamped to a signed byte */           \
  X(DotAll)       /* (sum, a, b): adds to the Int32 scalar the products of all the signed bytes */   \
                  /* of a and b, which are Int32 of any one width */                                 \
  X(ToFloat16)    /* (floats): the bits of each as a float16, in an Int32 */                         \
  X(FmaFloat16)   /* (sum, a, b): sum + a * b, where each Int32 holds two float16 */                 \
  X(SumFloat16)   /* (pairs): the Float32 sum of the two float16 in each Int32 */                    \
  X(WidenPair)    /* (word): its bytes n and n + 2, sign-extended to 16-bit halves. n is 0 or 1. */  \
                  /* This and the next three take and give Int32 scalars */                          \
  X(WidenPairAdd) /* (halves, word): adds WidenPair to the halves, each of which wraps */            \
  X(DualMultiplyAdd) /* (sum, a, b): adds the products of the low and of the high signed halves */   \
  X(HalfMultiplyAdd) /* (sum, a, b): adds the product of one signed half of each: a's high */        \
                  /* one if n & 1, and b's if n & 2 */                                               \
  X(MultiplyHighAdd) /* (sum, a, b): sum + MultiplyHigh(a, b) */                                     \
  X(SaturateSigned) /* (a[, literal shift]): a >> shift, clamped to n bits. Made by selection */     \
  X(SaturateUnsigned) /* the same, to [0, 2^n - 1]. Made by selection */                             \
  X(AddScalar)    /* (vector, scalar): Add of a Splat. Made by selection, as are the next four */    \
  X(SubScalar)    /* (vector, scalar) */                                                             \
  X(MulScalar)    /* (vector, scalar) */                                                             \
  X(FmaScalar)    /* (vector, scalar, vector) */                                                     \
  X(FmaOntoScalar) /* (vector, scalar, vector): the vectors' product, plus the scalar */            \
  X(WorkItem)     /* (): on a GPU, the Index that the WorkItemNumber n names */                      \
  X(Barrier)      /* (): waits for the whole group, and shows it all stores to group memory */       \
  X(Splat)        /* (scalar) */                                                                     \
  X(SplatLane)    /* (vector): lane n in every lane */                                               \
  X(Pack)         /* (one scalar for each lane) */                                                   \
  X(Extract)      /* (vector): lane n */                                                             \
  X(ZipLow)       /* (a, b): a0 b0 a1 b1 ... from the low halves */                                  \
  X(ZipHigh)      /* (a, b): the same from the high halves */                                        \
  X(Evens)        /* (a, b): a0 a2 ... b0 b2 ... */                                                  \
  X(Odds)         /* (a, b): a1 a3 ... b1 b3 ... */                                                  \
  X(Shuffle)      /* (a, b, an Int32 literal for each lane): those lanes, counted through both */    \
  X(Load)         /* (pointer, index) */                                                             \
  X(LoadFirst)    /* (pointer, index, count): touches only `count` lanes, and zeroes the others. */  \
                  /* 0 < count <= lanes; a literal unless the target has masked access */            \
  X(LoadStrided)  /* (pointer, index, count, stride): `count` is a literal; other lanes hold any */  \
                  /* number. It may read the elements between its lanes, but none beyond them */     \
  X(LoadIndexed)  /* (pointer, index, Int32 vector of further offsets) */                            \
  X(LoadNarrow)   /* (pointer, index, count): 8- or 16-bit integers or Bool, each extended to an */  \
                  /* Int32 lane. Otherwise like LoadFirst, but `count` may be all the lanes */       \
  X(LoadHalf)     /* (pointer to UInt16, index): a float16 for each lane, exactly, as Float32 */     \
  X(LoadRepeated) /* (pointer, index, count): the first 2 or 4 elements, again and again */          \
  X(Store)        /* (pointer, index, value) */                                                      \
  X(StoreFirst)   /* (pointer, index, value, count) */                                               \
  X(StoreNarrow)  /* (pointer, index, value, count): the low 8 or 16 bits of each Int32 lane */      \
  X(StoreStrided) /* (pointer, index, value, count, stride): touches nothing but its lanes */        \
  X(Prefetch)     /* (pointer, index): into the second-level cache. Any address is allowed */        \
  X(Literal)      /* `literal` in every lane. It stands in no block */                               \
  X(Parameter)    /* the function's parameter n. It stands in no block */                            \
  X(Global)       /* the address of the module's global `name`. It stands in no block */             \
  X(GroupMemory)  /* (): n elements that a group shares, named `name`. In a kernel's own block */    \
  X(Offset)       /* (pointer, index): the pointer `index + n` bytes on, of any pointer type */      \
  X(LoadPointer)  /* (pointer): pointer n of an array of pointers */                                 \
  X(Address)      /* (pointer): as an Index */                                                       \
  X(Variable)     /* (first value). As an operand it is the variable's value at that point */        \
  X(Assign)       /* (variable, value) */                                                            \
  X(For)          /* (begin, end): runs `body` while it is below `end`, in steps of n > 0. As an */  \
                  /* operand it is the counter */                                                    \
  X(If)           /* (Bool): runs `body` or `otherwise` */                                           \
  X(Call)         /* (arguments): of the module's function `name`, which may be External */          \
  X(CallLibrary)  /* (arguments): of the C math function `name`. Made by selection */                \
  X(CallHook)     /* (function pointer, user pointer, Int32): of a `void (*)(void*, int32_t)` */     \
  X(Parallel)     /* (context, Int32 count, arguments): calls the Driver `name`, which has no */     \
                  /* result, with them and each Int32 below `count`, through the context's */        \
                  /* parallel_for, or in turn if that is null. Arguments are pointers or Index */    \
  X(CpuSupported) /* (): whether this CPU has the features of the target `name`, or if that is */    \
                  /* empty, those that the kernels need. Selection expands it */                     \
  X(Cpuid)        /* (leaf, subleaf): x86's register n, or an ArmRegister. Made by selection */      \
  X(Xgetbv)       /* (): x86's enabled register state, as UInt32. Made by selection */               \
  X(Break)        /* (): leaves the innermost For. Last in its block */                              \
  X(Return)       /* (Int32), last in its block */                                                   \
  X(Comment)      /* `name` is the text */
// clang-format on

/// The scalar operations, which work lane by lane and keep their numbers, and then the kernel's own.
/// On Index, Div and Rem have a positive divisor.
enum class Op : uint8_t {
#define ONNX2CPP_ENUMERATOR(name) name,
  ONNX2CPP_SCALAR_OPS(ONNX2CPP_ENUMERATOR) ONNX2CPP_KERNEL_OPS(ONNX2CPP_ENUMERATOR)
#undef ONNX2CPP_ENUMERATOR
};

inline Op to_kernel_op(onnx2cpp::Op op) { return static_cast<Op>(op); }
inline bool is_scalar_op(Op op) { return op <= Op::Select; }
std::string_view name_of(Op op);
/// Whether it changes memory, a variable or the flow of control, or is otherwise a statement.
bool has_effect(Op op);

enum WorkItemNumber : uint8_t { InLaunch, InGroup, OfGroup };

/// How each back end writes one machine operation.
struct Spelling {
  std::string cpp;
  std::string llvm;
  std::string feature;  ///< What the CPU needs for it, or empty if its architecture always has that.
};

/// The position of an instruction in its function.
using Id = int;
using Block = std::vector<Id>;

struct Instruction {
  Op op = Op::Comment;
  ValueType type;
  std::vector<Id> operands;
  int64_t immediate = 0;
  Scalar literal;
  /// For a Parameter, Variable or For, an identifier to name it after. It need not be unique.
  std::string name;
  Block body, otherwise;
  const Spelling* spelling = nullptr;  ///< Set by selection.
};

struct Function {
  enum class Role : uint8_t {
    Kernel,    ///< Uses the target's features and is never inlined. What it writes through one pointer
               ///< parameter it touches through no other, and it reads each byte as one type.
    Driver,    ///< Uses no optional feature, and may be given pointers that alias.
    External,  ///< Has no body: the user defines it, with C linkage, and NAME.h declares it.
    Entry,     ///< A Driver with C linkage and the parameters of the contract's NAME_invoke.
  };
  std::string name;  ///< An identifier that is unique in the module.
  /// Comments are lines of any text, from a model too: printers must escape them.
  std::vector<std::string> comment;
  Role role = Role::Kernel;
  ValueType result;
  std::vector<Id> parameters;
  std::vector<Instruction> instructions;
  Block body;
  std::string target;  ///< The name of its target, in a module that has code for several.
  int group_size = 0;  ///< Of a GPU's kernel whose work-items cooperate. Otherwise any will do.

  const Instruction& operator[](Id id) const { return instructions[id]; }
};

/// What the host must know to run a module on a GPU.
struct LaunchPlan {
  std::vector<std::string> sites;  ///< The kernel of each place that launches one.
  bool waits = false;              ///< Whether the host reads results of the device between launches.
  bool defers_checks = false;  ///< Whether kernels leave a status in the workspace's last kAlignment bytes.
  int state_extents = 0;       ///< The host keeps these.
};

struct Module {
  std::string name;                 ///< The model's identifier.
  std::vector<Function> functions;  ///< Callees come first, and the entry is last.
  /// The constant global `weights_symbol()`, aligned to kAlignment. It is absent if empty.
  std::vector<std::byte> weights;
  std::string weights_section;  ///< The linker section that they go in. Empty for the usual one.
  /// Private Int32 globals that start as zero, and that threads may race to set to the same value.
  std::vector<std::string> flags;
  LaunchPlan launches;

  std::string weights_symbol() const { return name + "_weights"; }
};

/// The function's parameters and body. Its name and comment are left out, so equal code prints alike.
std::string code_to_string(const Function& function);
std::string to_string(const Module& module);
/// Throws InternalError if a value is used out of scope or with the wrong type.
void verify(const Function& function);

}  // namespace onnx2cpp::kernel
