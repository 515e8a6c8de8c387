// Classifies a handwritten digit with the code that onnx2cpp generated from model.onnx.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "classifier.h"

namespace {

constexpr int kSide = 28;
using Image = std::array<float, kSide * kSide>;  // From 0 for paper to 1 for ink.
using Probabilities = std::array<float, 10>;

// All the memory that the model writes to, its output aside.
alignas(ONNX2CPP_ALIGNMENT) unsigned char workspace[CLASSIFIER_WORKSPACE_BYTES];

onnx2cpp_status classify(const Image& image, Probabilities& probabilities) {
  onnx2cpp_context context = {};
  context.workspace = workspace;
  return classifier_run(&context, image.data(), probabilities.data());
}

std::optional<Image> read_pgm(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic, comment;
  int width = 0, height = 0, white = 0;
  file >> magic;
  while ((file >> std::ws).peek() == '#') std::getline(file, comment);
  file >> width >> height >> white;
  file.ignore();
  if (magic != "P5" || width != kSide || height != kSide || white != 255) return std::nullopt;
  Image image;
  for (float& pixel : image) pixel = static_cast<float>(file.get()) / 255;
  if (!file) return std::nullopt;
  return image;
}

// A character is about twice as tall as it is wide, so each stands for two rows.
void draw(const Image& image) {
  constexpr std::string_view kShades = " .:+#@";
  for (int row = 0; row < kSide; row += 2) {
    for (int column = 0; column < kSide; ++column) {
      const float ink = (image[row * kSide + column] + image[(row + 1) * kSide + column]) / 2;
      std::putchar(kShades[static_cast<size_t>(ink * (kShades.size() - 0.5f))]);
    }
    std::putchar('\n');
  }
}

double best_microseconds(const Image& image, int runs) {
  using Clock = std::chrono::steady_clock;
  Probabilities probabilities;
  auto best = Clock::duration::max();
  for (int run = 0; run < runs; ++run) {
    const auto start = Clock::now();
    classify(image, probabilities);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::micro>(best).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "Usage: digits IMAGE.pgm\n");
    return 2;
  }
  const std::optional<Image> image = read_pgm(argv[1]);
  if (!image) {
    std::fprintf(stderr, "digits: cannot read %s as a 28x28, 8-bit, binary PGM image\n", argv[1]);
    return 1;
  }

  Probabilities probabilities;
  if (const onnx2cpp_status status = classify(*image, probabilities); status != ONNX2CPP_OK) {
    std::fprintf(stderr, "digits: %s\n", onnx2cpp_status_text(status));
    return 1;
  }
  const auto digit = std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin();

  constexpr int kRuns = 200;
  draw(*image);
  std::printf("Prediction: %td, with probability %.3f\n", digit, probabilities[digit]);
  std::printf("Speed:      %.1f microseconds, the best of %d runs\n", best_microseconds(*image, kRuns),
              kRuns);
  std::printf("Memory:     %zu bytes of workspace, %zu bytes of constant weights, no heap\n",
              sizeof workspace, size_t{CLASSIFIER_WEIGHT_BYTES});
  return 0;
}
