"""Patterns that invite a wrong optimisation."""

import numpy as np
from onnx import TensorProto

from traps.builder import Builder, Case, f32, i64, trap


@trap
def pad_before_maxpool(g: Builder) -> Case:
    """Zeros added by Pad win over negative values, unlike MaxPool's own padding."""
    x = g.input(g.distinct(1, 2, 6, 6, low=-3, high=-0.5))
    padded = g.op("Pad", x, i64([0, 0, 1, 1, 0, 0, 1, 1]))
    return g.case(g.op("MaxPool", padded, kernel_shape=[3, 3], strides=[2, 2]))


@trap
def pad_before_averagepool(g: Builder) -> Case:
    """Zeros added by Pad count towards the average while the pool's own padding does not."""
    x = g.input(g.random(1, 2, 5, 6, low=1, high=2))
    padded = g.op("Pad", x, i64([0, 0, 1, 0, 0, 0, 0, 1]))
    return g.case(g.op("AveragePool", padded, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))


@trap
def batchnorm_on_shared_weights(g: Builder) -> Case:
    """Three Convs share weights and bias, and two of them feed different BatchNormalizations."""
    w, b = g.const(g.random(4, 3, 3, 3)), g.const(g.random(4))
    convs = [g.op("Conv", g.input(g.random(1, 3, 5, 5), f"x{i}"), w, b) for i in range(3)]
    return g.case(g.batch_norm(convs[0], 4), g.batch_norm(convs[1], 4), convs[2])


@trap
def batchnorm_after_scaled_gemm(g: Builder) -> Case:
    """Folding BatchNormalization into Gemm has to respect alpha, beta and transB."""
    x = g.input(g.random(3, 5))
    y = g.op("Gemm", x, g.random(5, 5), g.random(5), alpha=0.75, beta=-1.5, transB=1)
    return g.case(g.batch_norm(y, 5))


@trap
def batchnorm_after_grouped_convtranspose(g: Builder) -> Case:
    """A grouped ConvTranspose with output_padding keeps its output channels on weight axis 1."""
    x, w, b = g.input(g.random(1, 4, 3, 4)), g.random(4, 2, 3, 3), g.random(4)
    y = g.op("ConvTranspose", x, w, b, group=2, strides=[2, 2], pads=[1] * 4, output_padding=[1, 0])
    return g.case(g.batch_norm(y, 4))


@trap
def fusible_intermediates_are_outputs(g: Builder) -> Case:
    """Every stage of a Conv, BatchNormalization, Relu chain is also a graph output."""
    conv = g.op("Conv", g.input(g.random(1, 2, 5, 5)), g.random(3, 2, 3, 3), g.random(3))
    normalised = g.batch_norm(conv, 3)
    return g.case(g.op("Relu", normalised), conv, normalised)


@trap
def reshaped_view_outlives_update(g: Builder) -> Case:
    """Working in place on either a tensor or its reshaped view would corrupt the other."""
    x = g.input(g.random(2, 6))
    source = g.op("Mul", x, g.random(6, low=1, high=2))
    view, flat = g.op("Reshape", source, i64([3, 4])), g.op("Flatten", source, axis=0)
    rectified, negated = g.op("Relu", view), g.op("Neg", source)
    late = g.op("Add", g.op("Reshape", negated, i64([1, 12])), g.op("Exp", flat))
    return g.case(rectified, late, g.op("Sub", x, source))


@trap
def conv_then_constants_along_width(g: Builder) -> Case:
    """Constants as long as the channel count broadcast along width or height, not channels."""
    x = g.input(g.random(1, 2, 4, 4))
    added = g.op("Add", g.op("Conv", x, g.random(4, 2, 1, 1)), g.random(4))
    scaled = g.op("Mul", g.op("Conv", x, g.random(4, 1, 1, 1), group=2), g.random(4, 1))
    return g.case(g.op("Relu", added), scaled)


@trap
def transposes_before_matmul(g: Builder) -> Case:
    """Only a swap of the last two axes is a matrix transpose; the default perm is not."""
    x, w = g.input(g.random(3, 3, 3)), g.const(g.random(3, 3))
    perms = (None, [1, 0, 2], [0, 2, 1])
    return g.case(*(g.op("MatMul", g.op("Transpose", x, perm=perm), w) for perm in perms))


@trap
def transposes_that_do_not_cancel(g: Builder) -> Case:
    """Permutations compose in order, and moving one past a broadcast changes the axis."""
    x = g.input(g.random(3, 3, 3))
    chained = g.op("Transpose", g.op("Transpose", x, perm=[1, 0, 2]), perm=[0, 2, 1])
    scaled = g.op("Mul", g.op("Transpose", x, perm=[1, 2, 0]), f32([1, -2, 4]))
    return g.case(chained, g.op("Transpose", scaled, perm=[2, 0, 1]))


@trap
def lossy_cast_chains(g: Builder) -> Case:
    """Round trips through int32 and bool lose information and cannot be removed."""
    x = g.input(f32([-7.7, -1.3, -0.4, 0.0, 0.6, 2.8, 256.3]))
    vias = (TensorProto.INT32, TensorProto.BOOL)
    return g.case(*(g.op("Cast", g.op("Cast", x, to=via), to=TensorProto.FLOAT) for via in vias))


@trap
def neutral_constants_that_matter(g: Builder) -> Case:
    """Zeros and ones still act when they widen the shape or come first in Sub and Div."""
    x = g.input(g.random(4, low=2, high=3))
    results = [
        g.op("Add", x, np.zeros((3, 1), np.float32)),
        g.op("Mul", x, np.ones((1, 1, 1), np.float32)),
        g.op("Sub", f32(0), x),
        g.op("Div", f32(1), x),
    ]
    return g.case(*(g.op("Sin", result) for result in results))


@trap
def layernorm_pattern_over_channels(g: Builder) -> Case:
    """A spelled-out layer normalisation reduces axis 1 instead of the last axis."""
    x = g.input(g.random(2, 4, 4, 4))
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[1]))
    variance = g.op("ReduceMean", g.op("Pow", centred, f32(2)), axes=[1])
    normalised = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, f32(0.01))))
    return g.case(g.op("Add", g.op("Mul", normalised, g.random(4, 1, 1)), g.random(4, 1, 1)))
