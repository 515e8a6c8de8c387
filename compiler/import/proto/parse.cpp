// Parses a file, unless that would pass a limit.
#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <fstream>

#include "compiler/base/check.h"
#include "compiler/import/limits.h"
#include "compiler/import/other_formats.h"
#include "compiler/import/proto/convert.h"

namespace onnx2cpp::importer {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;
using Wire = protobuf::internal::WireFormatLite;

/// Counts a file's messages without building them: two bytes of it can become hundreds in memory.
class Census {
 public:
  explicit Census(protobuf::io::ZeroCopyInputStream& stream) : input_(&stream) {}

  /// Returns false at the first damage, which it leaves to the parser to report.
  bool visit(const protobuf::Descriptor* type, int outer_graphs) {
    kMessages.check(++messages_);
    if (type == node_type_) kNodes.check(++nodes_);
    if (type == graph_type_) kNesting.check(outer_graphs++);
    while (const uint32_t tag = input_.ReadTag()) {
      const protobuf::FieldDescriptor* field = type->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      const bool is_message = field != nullptr && field->message_type() != nullptr &&
                              Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
      if (!(is_message ? enter(field->message_type(), outer_graphs) : Wire::SkipField(&input_, tag)))
        return false;
    }
    return input_.ConsumedEntireMessage();
  }

 private:
  bool enter(const protobuf::Descriptor* type, int outer_graphs) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size)) return false;
    const auto [limit, levels_left] = input_.IncrementRecursionDepthAndPushLimit(size);
    return levels_left >= 0 && visit(type, outer_graphs) && input_.DecrementRecursionDepthAndPopLimit(limit);
  }

  protobuf::io::CodedInputStream input_;
  const protobuf::Descriptor* node_type_ = onnx::NodeProto::descriptor();
  const protobuf::Descriptor* graph_type_ = onnx::GraphProto::descriptor();
  int64_t messages_ = 0;
  int64_t nodes_ = 0;
};

void check_limits(const fs::path& file, const protobuf::Message& message) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(file, error));
  if (size > kFileBytes.most) refuse_other_format(file);
  kFileBytes.check(size);
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  protobuf::io::FileInputStream stream(descriptor);
  stream.SetCloseOnDelete(true);
  Census(stream).visit(message.GetDescriptor(), 0);
}

}  // namespace

void refuse_other_format(const fs::path& file) {
  const std::string_view explanation = explain_other_format(file);
  if (!explanation.empty()) fail("this is {}", explanation);
}

void parse_file(const fs::path& file, std::string_view kind, protobuf::Message& message) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (status.type() == fs::file_type::not_found) fail("there is no such file");
  if (fs::is_directory(status)) fail("this is a folder; name the ONNX {} file itself", kind);
  if (!error && !fs::is_regular_file(status)) fail("this is a pipe or a device; save the {} in a file", kind);
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("the file cannot be opened; check its permissions");
  if (stream.peek() == std::ifstream::traits_type::eof()) fail("the file is empty");
  check_limits(file, message);
  if (message.ParseFromIstream(&stream)) return;
  refuse_other_format(file);
  fail("the file is truncated, damaged or not an ONNX {}; download or export it again", kind);
}

}  // namespace onnx2cpp::importer
