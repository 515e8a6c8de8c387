#include "codegen/kernels/weights.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <string_view>

#include "compiler/ir/evaluator.h"

namespace onnx2cpp::kernel {

int64_t WeightPool::add(const ir::Array& values) {
  const std::span<const std::byte> bytes = values.bytes();
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  // Small constants pack closely, since they fill no vector.
  const auto alignment = std::min<int64_t>(kAlignment, static_cast<int64_t>(std::bit_ceil(bytes.size())));
  for (auto [same, end] = offsets_by_hash_.equal_range(hash); same != end; ++same) {
    const auto stored = std::span(bytes_).subspan(same->second);
    if (stored.size() >= bytes.size() && std::ranges::equal(stored.first(bytes.size()), bytes))
      return same->second;
  }
  const int64_t offset = (std::ssize(bytes_) + alignment - 1) / alignment * alignment;
  bytes_.resize(offset);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  offsets_by_hash_.emplace(hash, offset);
  return offset;
}

WeightsHeader WeightPool::write_header() {
  constexpr int64_t kMark = 0x5050'4332'584E'4E4F;  // "ONNX2CPP"
  constexpr int64_t kVersion = 1;
  bytes_.resize((bytes_.size() + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t));
  // Not std::hash, which may differ between the machines that make the code and the file.
  uint64_t hash = 0;
  for (size_t at = kAlignment; at < bytes_.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes_[at], sizeof(word));
    hash = std::rotl((hash ^ word) * 0x9E37'79B9'7F4A'7C15U, 29);
  }
  const WeightsHeader header{kMark, kVersion, std::ssize(bytes_), static_cast<int64_t>(hash)};
  std::memcpy(bytes_.data(), header.data(), sizeof(header));
  return header;
}

Panels::Panels(const StageFacts& facts, const Tiling& tiling, int load)
    : tiling_(tiling),
      source_(facts.buffer_of(load).values),
      source_address_(facts.stage.formula[load].location.address),
      columns_(facts.extent(tiling.column_axis)),
      shape_(facts.stage.space) {
  for (int axis = 0; axis < facts.stage.output_rank; ++axis) {
    if (axis != tiling.column_axis && source_address_.uses(axis)) outer_axes_.push_back(axis);
  }
  for (const int axis : tiling.window_order) {
    if (!source_address_.uses(axis)) continue;
    depth_axes_.push_back(axis);
    depth_ *= shape_[axis].value();
  }
  const int64_t rest = columns_ % tiling.tile[tiling.column_axis];
  outer_address_ = ir::dense_address(shape_, outer_axes_) * (depth_ * (columns_ - rest + padded(rest)));
  depth_position_ = ir::dense_address(shape_, depth_axes_);
}

int64_t Panels::padded(int64_t width) const {
  const int64_t lanes = tiling_.sum_axis >= 0 ? tiling_.columns_per_sum() : tiling_.lanes_for(width);
  return (width + lanes - 1) / lanes * lanes;
}

Dim Panels::address(std::span<const Dim> position, const Dim& tile_begin, int64_t tile_width) const {
  return outer_address_.at(position) + tile_begin * depth_ +
         depth_position_.at(position) * padded(tile_width) +
         (position[tiling_.column_axis] - tile_begin) * tiling_.sum_lanes;
}

std::vector<Dim> Panels::ahead(std::span<const Dim> corner, int64_t tile_width, int64_t terms,
                               const Dim& tile, int64_t tiles, int64_t line) const {
  const int64_t width = padded(tile_width);
  const int64_t pace = ceil_div(width, tiles).value();
  const Dim first = outer_address_.at(corner) + corner[tiling_.column_axis] * depth_ + depth_ * width +
                    (tile * depth_ + depth_position_.at(corner)) * pace;
  std::vector<Dim> elements;
  for (int64_t offset = 0; offset < terms * pace; offset += line) elements.push_back(first + offset);
  return elements;
}

ir::Array Panels::pack() const {
  const int64_t tile = tiling_.tile[tiling_.column_axis];
  const int64_t element = bytes_of(source_.type());
  const int64_t slab = depth_ * (columns_ - columns_ % tile + padded(columns_ % tile));
  std::vector<int64_t> shape;
  ir::IndexMap position(shape_.size());
  for (const std::vector<int>& axes : {outer_axes_, depth_axes_, {tiling_.column_axis}}) {
    for (const int axis : axes) {
      position[axis] = ir::axis(length(shape));
      shape.push_back(shape_[axis].value());
    }
  }
  const int64_t slabs = element_count(to_shape(shape)).value() / depth_ / columns_;
  ir::Array packed(source_.type(), {slabs * slab});
  const ir::Array spread(Type::Int32, {tiling_.spreads_weights ? slabs * slab : 0});
  // A row holds a tile's columns, each with a group of consecutive terms.
  const int64_t group = tiling_.sum_lanes;
  const int columns = length(shape) - 1;
  if (group > 1) {
    position[tiling_.sum_axis] = position[tiling_.sum_axis] * group + ir::axis(length(shape));
    shape[columns - 1] /= group;
    shape.push_back(group);
  }
  const int64_t depth = depth_ / group;
  for (int64_t begin = 0; begin < columns_; begin += tile) {
    const int64_t width = shape[columns] = std::min(tile, columns_ - begin);
    const ir::Affine address =
        source_address_.through(position) + source_address_.stride(tiling_.column_axis) * begin;
    const ir::Array rows = ir::copy_strided(source_, address, shape);
    const int64_t row_bytes = width * group * element;
    for (int64_t row = 0; row < slabs * depth; ++row) {
      const int64_t start = row / depth * slab + begin * depth_ + row % depth * padded(width) * group;
      std::memcpy(&packed.bytes()[start * element], &rows.bytes()[row * row_bytes], row_bytes);
      for (int64_t lane = 0; tiling_.spreads_weights && lane < width; ++lane)
        spread.bytes()[4 * (start + lane) + lane % 4] = packed.bytes()[start + lane];
    }
  }
  return tiling_.spreads_weights ? spread : packed;
}

}  // namespace onnx2cpp::kernel
