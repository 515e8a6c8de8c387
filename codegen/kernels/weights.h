#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "codegen/kernels/stage_facts.h"
#include "codegen/kernels/tiling.h"

namespace onnx2cpp::kernel {

/// The little-endian words that a weights file starts with: a mark, the format's version, the file's size
/// and a hash of all that follows its first kAlignment bytes.
using WeightsHeader = std::array<int64_t, 4>;

/// The model's constants as one block of bytes, in the order of first use. Equal ones are stored once.
class WeightPool {
 public:
  /// Growing past `room` bytes would hold two copies for a while, whereas unused room is never touched.
  WeightPool(bool has_header, int64_t room) : bytes_(has_header ? kAlignment : 0) { bytes_.reserve(room); }

  /// Returns the offset of the values, in bytes.
  int64_t add(const ir::Array& values);
  /// Call it last.
  WeightsHeader write_header();
  std::vector<std::byte> take() { return std::move(bytes_); }

 private:
  std::vector<std::byte> bytes_;
  std::unordered_multimap<size_t, int64_t> offsets_by_hash_;
};

/// A constant in the order in which a tiled kernel reads it: for each tile of the column axis, that
/// tile's values for each position of the window in turn, padded to whole vectors.
class Panels {
 public:
  Panels(const StageFacts& facts, const Tiling& tiling, int load);

  ir::Array pack() const;
  /// Where `position` lies, given the start and the width of its tile on the column axis.
  Dim address(std::span<const Dim> position, const Dim& tile_begin, int64_t tile_width) const;
  /// Elements of the next panel, a `line` apart, that spread its reading evenly over `tiles` tiles. The
  /// current one, number `tile`, starts at `corner` and takes `terms` terms at a time.
  std::vector<Dim> ahead(std::span<const Dim> corner, int64_t tile_width, int64_t terms, const Dim& tile,
                         int64_t tiles, int64_t line) const;

 private:
  int64_t padded(int64_t width) const;

  const Tiling& tiling_;
  ir::Array source_;
  ir::Affine source_address_;
  int64_t columns_;
  std::vector<int> outer_axes_, depth_axes_;
  Shape shape_;
  int64_t depth_ = 1;
  ir::Affine outer_address_, depth_position_;
};

}  // namespace onnx2cpp::kernel
