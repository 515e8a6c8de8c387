// Classifies the handwritten digit on standard input: a 28x28 binary PGM image, white on black.
#include <stdio.h>

#include "classifier.h"

// All the memory that the model uses. Nothing has to be set up before the first call.
static _Alignas(ONNX2CPP_ALIGNMENT) unsigned char workspace[CLASSIFIER_WORKSPACE_BYTES];
static float image[CLASSIFIER_INPUT_IMAGE_ELEMENTS];
static float probabilities[CLASSIFIER_OUTPUT_PROBABILITIES_ELEMENTS];

static bool read_image(void) {
  int header_length = 0;
  if (scanf("P5 28 28 255%n", &header_length) == EOF || header_length == 0) return false;
  getchar();  // The blank that ends the header.
  for (int i = 0; i < CLASSIFIER_INPUT_IMAGE_ELEMENTS; ++i) {
    const int pixel = getchar();
    if (pixel == EOF) return false;
    image[i] = (float)pixel / 255;
  }
  return true;
}

int main(void) {
  if (!read_image()) {
    fprintf(stderr, "Usage: digits < IMAGE.pgm, for a 28x28, 8-bit, binary image without comments\n");
    return 2;
  }

  const onnx2cpp_context context = {.workspace = workspace};
  const onnx2cpp_status status = classifier_run(&context, image, probabilities);
  if (status != ONNX2CPP_OK) {
    fprintf(stderr, "digits: %s\n", onnx2cpp_status_text(status));
    return 1;
  }

  int digit = 0;
  for (int i = 1; i < CLASSIFIER_OUTPUT_PROBABILITIES_ELEMENTS; ++i) {
    if (probabilities[i] > probabilities[digit]) digit = i;
  }
  printf("Prediction: %d, with probability %.3f\n", digit, probabilities[digit]);
  return 0;
}
