// Capacities for extents that depend on data: those that follow from the graph, and those of --bound.
#pragma once

#include <optional>

#include "compiler/import/call.h"

namespace onnx2cpp::importer {

/// An extent that may be larger than this counts as having no bound.
constexpr int64_t kLargestCapacity = int64_t{1} << 28;

/// Throws UsageError if --bound names something that no node computes, or has a negative extent.
void check_bounds(const Document& document, const Bounds& bounds);

/// What --bound gives for one axis of an output that has `rank`, which is -1 if it is not yet known.
std::optional<int64_t> given_bound(const Call& call, int output, int axis, int rank);
/// `x`, the value of `output`, within its --bound if it has one. A run that exceeds it fails.
ir::Value within_bound(const Call& call, int output, ir::Value x);
/// Asks for a --bound. It throws NeedsConstant where making the model's inputs constants would also do:
/// that is, those behind the node's inputs at `positions`.
[[noreturn]] void fail_as_unbounded(const Call& call, int output, const std::vector<int>& positions);

/// The greatest value that an element of `x` can have, if the way it is computed limits it.
std::optional<int64_t> upper_bound(ir::Value x);
/// The elements of a small tensor as Int64 scalars. Those that do not depend on data come out known,
/// even where others do.
ir::Values elements_of(ir::Value x);

/// The value of an integer scalar, if it is a constant or follows from extents.
std::optional<Dim> known_dim(ir::Value x);
/// The value of an integer scalar as an extent, of at most `bound` unless it is known. `positions` are
/// the node's inputs that it comes from. It decides an extent of the node's first output.
Dim to_extent(const Call& call, const std::vector<int>& positions, ir::Value x, std::optional<int64_t> bound);
/// An input that lists the last extents of the first output, whose rank is at least `rank`.
Shape shape_input(const Call& call, int position, int rank = 0);

}  // namespace onnx2cpp::importer
