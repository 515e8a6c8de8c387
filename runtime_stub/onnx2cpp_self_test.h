// The work of every NAME_self_test. Valid as C99 and as C++11.
//
// It compares bits with integer arithmetic, so that the flags under test cannot make it lenient.
#ifndef ONNX2CPP_SELF_TEST_H
#define ONNX2CPP_SELF_TEST_H

#include "onnx2cpp_runtime.h"

#ifdef __cplusplus
#define ONNX2CPP_BYTES(address) static_cast<unsigned char*>(address)
#define ONNX2CPP_NUMBER(address) reinterpret_cast<uintptr_t>(address)
#else
#define ONNX2CPP_BYTES(address) ((unsigned char*)(address))
#define ONNX2CPP_NUMBER(address) ((uintptr_t)(address))
#endif

// Every `stride`th element of an output must lie between the next ones of `least` and `most`, which have its
// type.
typedef struct onnx2cpp_expected {
  size_t offset;  // Of the output, in the workspace.
  size_t count, stride;
  unsigned bits;
  uint64_t sign;      // An element's sign bit, or 0.
  uint64_t infinity;  // Of a float type, or 0.
  const uint64_t* least;
  const uint64_t* most;
} onnx2cpp_expected;

// A number that grows with the element whose bits start `packed`. All NaNs come last.
static inline uint64_t onnx2cpp_rank(const onnx2cpp_expected* type, uint64_t packed) {
  const uint64_t bits = packed & (UINT64_MAX >> (64 - type->bits));
  const uint64_t magnitude = bits & ~type->sign;
  if (type->infinity == 0) return bits ^ type->sign;
  if (magnitude > type->infinity) return UINT64_MAX;
  return bits == magnitude ? type->sign + magnitude : type->sign - magnitude;
}

static inline bool onnx2cpp_is_right(const onnx2cpp_expected* expected, const unsigned char* output) {
  const size_t per_word = 64 / expected->bits;
  for (size_t i = 0; i < expected->count; ++i) {
    const size_t index = i / per_word;
    const size_t shift = i % per_word * expected->bits;
    const size_t element = i * expected->stride;
    uint64_t found = 0;
    for (size_t at = 8; at-- > 0;) found = found << 8 | output[element / per_word * 8 + at];
    const uint64_t rank = onnx2cpp_rank(expected, found >> element % per_word * expected->bits);
    if (rank < onnx2cpp_rank(expected, expected->least[index] >> shift)) return false;
    if (rank > onnx2cpp_rank(expected, expected->most[index] >> shift)) return false;
  }
  return true;
}

typedef struct onnx2cpp_test {
  onnx2cpp_status (*invoke)(const onnx2cpp_context*, const void* const*, void* const*, int64_t*);
  int calls;
  size_t workspace_bytes, state_bytes, output_count, dim_count;
  const void* const* inputs;
  const onnx2cpp_expected* expected;
  const int64_t* expected_dims;
  void** outputs;  // Room for the pointers.
  int64_t* dims;   // With those that the caller sets.
} onnx2cpp_test;

static inline onnx2cpp_status onnx2cpp_run_test(const onnx2cpp_context* given, const onnx2cpp_test* test) {
  if (!given || !given->workspace || ONNX2CPP_NUMBER(given->workspace) % ONNX2CPP_ALIGNMENT != 0)
    return ONNX2CPP_BAD_WORKSPACE;
  onnx2cpp_context context = *given;
  context.seed = 0;
  unsigned char* const workspace = ONNX2CPP_BYTES(context.workspace);
  // So that what an earlier test left there cannot pass for a result.
  for (size_t i = 0; i < test->workspace_bytes; ++i) workspace[i] = 0xa5;
  for (size_t i = 0; i < test->output_count; ++i) test->outputs[i] = workspace + test->expected[i].offset;

  onnx2cpp_status status = ONNX2CPP_OK;
  if (test->state_bytes > 0) status = onnx2cpp_clear_state(&context, test->state_bytes);
  for (int call = 0; call < test->calls && status == ONNX2CPP_OK; ++call)
    status = test->invoke(&context, test->inputs, test->outputs, test->dims);
  onnx2cpp_clear_state(&context, test->state_bytes);
  if (status != ONNX2CPP_OK) return status;

  bool is_right = true;
  for (size_t i = 0; i < test->dim_count; ++i) is_right = is_right && test->dims[i] == test->expected_dims[i];
  for (size_t i = 0; i < test->output_count; ++i)
    is_right = is_right && onnx2cpp_is_right(&test->expected[i], workspace + test->expected[i].offset);
  return is_right ? ONNX2CPP_OK : ONNX2CPP_SELF_TEST_FAILED;
}

#endif  // ONNX2CPP_SELF_TEST_H
