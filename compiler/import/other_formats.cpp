#include "compiler/import/other_formats.h"

#include <array>
#include <fstream>
#include <span>
#include <string>

namespace onnx2cpp::importer {
namespace {

struct Format {
  size_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr auto kPlaceholders = std::to_array<Format>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the real file; fetch that with `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the real file; fetch that with `git annex get`"},
});

constexpr std::string_view kPickle =
    "a Python pickle, such as a PyTorch checkpoint; export it with torch.onnx.export";
constexpr std::string_view kWebPage = "a web page; download the raw file that it shows";

constexpr auto kFormats = std::to_array<Format>({
    {4, "TFL3", "a TensorFlow Lite model; convert it with `python -m tf2onnx.convert --tflite`"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "PK\3\4",
     "a zip archive, as PyTorch, Keras and numpy.savez write; export a model to ONNX, as with "
     "torch.onnx.export, and save a tensor with numpy.save"},
    {0, "\x80\2", kPickle},
    {0, "\x80\3", kPickle},
    {0, "\x80\4", kPickle},
    {0, "\x80\5", kPickle},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it with tf2onnx"},
    {0, "GGUF", "a GGUF file; export the original model to ONNX"},
    {8, "{\"", "a safetensors file, which has only weights; export the model to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it"},
    {0, "\x93NUMPY", "a NumPy array, which is read only as a tensor, and by a name that ends in .npy"},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<!doctype", kWebPage},
    {0, "<html", kWebPage},
});

std::string_view explain(const std::filesystem::path& file, std::span<const Format> formats) {
  std::string start(32, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  for (const auto& [offset, magic, explanation] : formats) {
    if (start.substr(offset).starts_with(magic)) return explanation;
  }
  return {};
}

}  // namespace

std::string_view explain_placeholder(const std::filesystem::path& file) {
  return explain(file, kPlaceholders);
}

std::string_view explain_other_format(const std::filesystem::path& file) {
  const std::string_view placeholder = explain_placeholder(file);
  return placeholder.empty() ? explain(file, kFormats) : placeholder;
}

}  // namespace onnx2cpp::importer
