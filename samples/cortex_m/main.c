// Classifies a handwritten digit on a Cortex-M, and shows the cycles that each layer took.
#include <inttypes.h>
#include <stdio.h>

#include "classifier.h"

extern const unsigned char pixels[CLASSIFIER_INPUT_IMAGE_ELEMENTS];

// All the memory that the model uses, a little stack aside.
static unsigned char workspace[CLASSIFIER_WORKSPACE_BYTES] __attribute__((aligned(ONNX2CPP_ALIGNMENT)));
static float image[CLASSIFIER_INPUT_IMAGE_ELEMENTS];
static float probabilities[CLASSIFIER_OUTPUT_PROBABILITIES_ELEMENTS];

// The Data Watchpoint and Trace unit counts cycles from the Cortex-M3 up. In QEMU it stays at zero.
#define DEMCR (*(volatile uint32_t*)0xE000EDFC)
#define DWT_CTRL (*(volatile uint32_t*)0xE0001000)
#define DWT_CYCCNT (*(volatile uint32_t*)0xE0001004)
#define DWT_LAR (*(volatile uint32_t*)0xE0001FB0)

static bool start_cycle_counter(void) {
#if __ARM_ARCH_ISA_THUMB >= 2
  DEMCR |= 1U << 24;
  DWT_LAR = 0xC5ACCE55;  // A Cortex-M7 starts with the unit locked.
  DWT_CTRL |= 1;
  const uint32_t first = DWT_CYCCNT;
  return DWT_CYCCNT != first;
#else
  return false;
#endif
}

typedef struct {
  int32_t layer;  // The one that is running, or -1.
  uint32_t start;
  uint32_t cycles[CLASSIFIER_LAYER_COUNT];
} Profile;

// The model calls this before each run of a layer, and with -1 after the last.
static void on_layer(void* user, int32_t layer) {
  Profile* profile = user;
  if (profile->layer >= 0) profile->cycles[profile->layer] += DWT_CYCCNT - profile->start;
  profile->layer = layer;
  profile->start = DWT_CYCCNT;
}

int main(void) {
  for (int i = 0; i < CLASSIFIER_INPUT_IMAGE_ELEMENTS; ++i) image[i] = (float)pixels[i] / 255;

  Profile profile = {.layer = -1};
  const onnx2cpp_context context = {
      .workspace = workspace, .profile = start_cycle_counter() ? on_layer : NULL, .user = &profile};
  const onnx2cpp_status status = classifier_run(&context, image, probabilities);
  if (status != ONNX2CPP_OK) {
    printf("digits: %s\n", onnx2cpp_status_text(status));
    return 1;
  }

  int digit = 0;
  for (int i = 1; i < CLASSIFIER_OUTPUT_PROBABILITIES_ELEMENTS; ++i) {
    if (probabilities[i] > probabilities[digit]) digit = i;
  }
  printf("Prediction: %d, with probability %d%%\n", digit, (int)(100 * probabilities[digit]));
  printf("Memory:     %d bytes of workspace, %d bytes of constant weights\n", (int)sizeof workspace,
         (int)CLASSIFIER_WEIGHT_BYTES);
  if (!context.profile) {
    printf("Cycles:     this CPU has no cycle counter\n");
    return 0;
  }
  // classifier.json says what each layer is.
  for (int layer = 0; layer < CLASSIFIER_LAYER_COUNT; ++layer)
    printf("Layer %2d:   %" PRIu32 " cycles\n", layer, profile.cycles[layer]);
  return 0;
}
