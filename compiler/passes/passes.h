// The passes, in the order in which `pipeline.cpp` runs them. Each has a source file of its name.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/ir/schedule.h"
#include "compiler/target/target.h"

namespace onnx2cpp::passes {

/// Turns padding that only adds neutral elements into the out-of-range positions of a window.
ir::Graph fold_padding(const ir::Graph& graph);

/// For `--weight-type int8`: makes float weights 8-bit codes, with a scale for each channel or table row.
ir::Graph quantize_weights(const ir::Graph& graph);

/// Turns quantized layers, in whichever form the model has them, into products of 8-bit codes with one
/// requantization each. `quantized_values.h` has its rules.
ir::Graph quantize(const ir::Graph& graph, const Target& target);

/// Moves reshapes and transposes after elementwise operations, where they cancel or cost nothing and
/// no longer separate a convolution from its bias and activation.
ir::Graph sink_views(const ir::Graph& graph);

/// Removes the channels between 8-bit products that are constant, or that only zero weights read.
ir::Graph remove_channels(const ir::Graph& graph);

/// Moves constant factors, such as BatchNormalization's, into weights, and adds up biases.
ir::Graph fold_scales(const ir::Graph& graph);

/// Computes only the part of a product, or of an elementwise result, that slices of it read.
ir::Graph crop_results(const ir::Graph& graph);

/// Avoids what CPUs are slow at: subnormal weights, repeated divisions and products with one-hot vectors.
ir::Graph cheapen_arithmetic(const ir::Graph& graph);

/// Lets a product sum over the axes that a Flatten joined, so that their layout is free.
ir::Graph unflatten_products(const ir::Graph& graph);

/// Computes dense convolutions with fewer multiplications, where that is quicker and exact enough.
ir::Graph winograd(const ir::Graph& graph, const Target& target);

/// Cuts a product with constant weights into several over parts of its channels: where it is too deep for the
/// cache, and where some channels are the same at every pixel.
ir::Graph split_sums(const ir::Graph& graph, const Target& target);

/// Fuses nodes into stages (`fusion.h`), lays out their results (`layout.h`) and lets producers write
/// straight into concatenations, reshapes and outputs.
ir::Schedule build_stages(const ir::Graph& graph, int state_count);

/// For `--arithmetic float16`: stores as float16 what products with constant weights read.
void halve_operands(ir::Schedule& schedule);

/// For `--optimize ram`: runs first whichever stage frees the most, if that lowers the peak.
void order_stages(ir::Schedule& schedule);

/// Runs chains of stages a few rows at a time, through ring buffers. See Options::tile_rows.
/// The chains are the same for any number of tasks, and so then are the results.
void tile_rows(ir::Schedule& schedule, const Target& target, int forced_rows, int tasks);

/// For `--optimize ram`: lets a stage store over an operand that it is the last to read.
void overwrite_operands(ir::Schedule& schedule);

/// Orders each stage's axes as memory does, stores constants in that order and joins contiguous axes.
void simplify_stages(ir::Schedule& schedule);
/// In the same file, for GPUs: stores weights so that neighbouring work-items read neighbouring ones.
void put_columns_last(ir::Schedule& schedule);

/// Makes 8-bit products take four terms at a time, as dot-product instructions do.
void group_bytes(ir::Schedule& schedule, const Target& target);

/// For `--arithmetic float16`: makes the products that read float16 multiply and add two terms at a time in
/// it.
void halve_products(ir::Schedule& schedule);

/// For microcontrollers: puts a sum's biases and scales side by side, where one register points to both,
/// and stores the few weights of a depthwise layer as the floats that it multiplies.
void lay_out_constants(ir::Schedule& schedule);

/// For `--weight-type float16`: stores the weights of products, and wide tables, in half the bytes.
void halve_weights(ir::Schedule& schedule);

/// Gives each workspace and state buffer an offset. Buffers that are never live together share memory.
void plan_memory(ir::Schedule& schedule);

}  // namespace onnx2cpp::passes
