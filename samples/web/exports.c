// What JavaScript sees of the model: the addresses of its tensors, and a call.
#include "classifier.h"

#define EXPORT(name) __attribute__((export_name(name)))

static unsigned char workspace[CLASSIFIER_WORKSPACE_BYTES] __attribute__((aligned(ONNX2CPP_ALIGNMENT)));
static float image[CLASSIFIER_INPUT_IMAGE_ELEMENTS];
static float probabilities[CLASSIFIER_OUTPUT_PROBABILITIES_ELEMENTS];

EXPORT("image") float* image_address(void) { return image; }
EXPORT("probabilities") float* probabilities_address(void) { return probabilities; }

EXPORT("run") onnx2cpp_status run(void) {
  onnx2cpp_context context = {0};
  context.workspace = workspace;
  return classifier_run(&context, image, probabilities);
}
