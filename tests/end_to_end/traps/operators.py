"""Corners of single operators."""

import numpy as np

from traps.builder import INT64_MAX, INT64_MIN, Builder, Case, f32, i32, i64, trap
from traps.reference import conv2d, conv_transpose1d, log_softmax, lstm, sigmoid


@trap
def conv_same_padding_strided(g: Builder) -> Case:
    """Each auto_pad mode meets strides and odd padding (numpy: the reference missizes it)."""
    x, w = g.random(1, 2, 6, 7), g.random(3, 2, 3, 4)
    operands = g.input(x), g.const(w)
    pads = {"SAME_UPPER": [0, 1, 1, 2], "SAME_LOWER": [1, 2, 0, 1], "VALID": [0, 0, 0, 0]}
    outputs = [g.op("Conv", *operands, strides=[2, 3], auto_pad=mode) for mode in pads]
    expected = [conv2d(x, w, each)[..., ::2, ::3] for each in pads.values()]
    return g.case(*outputs, expected=expected)


@trap
def conv_same_padding_dilated(g: Builder) -> Case:
    """SAME padding is sized by the dilated kernel (numpy: ONNX Runtime refuses it)."""
    x, w = g.random(1, 2, 6, 7), g.random(3, 2, 3, 2)
    y = g.op("Conv", g.input(x), w, dilations=[2, 3], auto_pad="SAME_UPPER")
    return g.case(y, expected=[conv2d(x, w, pads=[2, 1, 2, 2], dilations=[2, 3])])


@trap
def convtranspose_derived_padding(g: Builder) -> Case:
    """auto_pad and output_shape imply uneven cropping (numpy: the reference cannot run it)."""
    x, w = g.random(1, 2, 5), g.random(2, 3, 3)
    operands = g.input(x), g.const(w)
    upper = g.op("ConvTranspose", *operands, strides=[2], auto_pad="SAME_UPPER")
    lower = g.op("ConvTranspose", *operands, strides=[2], auto_pad="SAME_LOWER")
    sized = g.op("ConvTranspose", *operands, strides=[2], output_shape=[8])
    full = conv_transpose1d(x, w, stride=2)
    return g.case(upper, lower, sized, expected=[full[..., :-1], full[..., 1:], full[..., 2:-1]])


@trap
def averagepool_ceil_overhang(g: Builder) -> Case:
    """With ceil_mode the divisor counts declared padding at most, never the overhang."""
    x = g.input(g.random(1, 2, 8, 6, low=1, high=2))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    pools = [g.op("AveragePool", x, count_include_pad=flag, **window) for flag in (0, 1)]
    return g.case(*pools, opset=19)


@trap
def maxpool_dilated_with_indices(g: Builder) -> Case:
    """Dilated MaxPool skips its padding, and its indices run over batch and channels too."""
    x = g.input(g.distinct(2, 2, 5, 6, low=-4, high=-1))
    window = {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 1, 0, 1], "strides": [1, 2]}
    return g.case(*g.multi("MaxPool", x, outs=["y", "indices"], **window))


@trap
def resize_coordinate_modes(g: Builder) -> Case:
    """Resize maps with the given scale rather than the size ratio, in each coordinate mode."""
    x, empty = g.input(g.random(1, 2, 5, 7)), g.const(f32([]))

    def to_size(height: int, width: int, mode: str, coordinates: str, **more: str) -> str:
        sizes = i64([1, 2, height, width])
        more["coordinate_transformation_mode"] = coordinates
        return g.op("Resize", x, "", "", sizes, mode=mode, **more)

    return g.case(
        g.op("Resize", x, empty, f32([1, 1, 1.7, 0.65]), mode="linear"),
        to_size(8, 4, "linear", "align_corners"),
        to_size(1, 10, "linear", "pytorch_half_pixel"),
        to_size(8, 9, "nearest", "asymmetric", nearest_mode="floor"),
        to_size(7, 3, "nearest", "half_pixel"),
    )


@trap
def slice_extreme_bounds(g: Builder) -> Case:
    """Slice clamps int64 extremes, walks backwards and takes steps longer than the axis."""
    x = g.input(g.random(4, 7))
    return g.case(
        g.op("Slice", x, i64([-1]), i64([INT64_MIN]), i64([-1]), i64([-1])),
        g.op("Slice", x, i64([INT64_MAX, 1]), i64([0, INT64_MAX]), i64([1, 0]), i64([-4, 2])),
        g.op("Slice", x, i64([INT64_MIN, -3]), i64([-1, 2**32 + 1])),
        g.op("Slice", x, i64([2]), i64([INT64_MAX]), "", i64([2**40])),
    )


@trap
def gather_negative_indices(g: Builder) -> Case:
    """Negative indices count from the end, whether constant, scalar or supplied at run time."""
    x = g.input(g.random(3, 5))
    indices = g.input(i32([[-1, 0], [-5, 3], [2, -2]]), "indices")
    return g.case(
        g.op("Gather", x, indices, axis=-1),
        g.op("Gather", x, i64(-2)),
        g.op("GatherElements", x, indices, axis=1),
    )


@trap
def softmax_before_opset_13(g: Builder) -> Case:
    """Old Softmax spans all axes from `axis` on (numpy: the reference uses the new rule)."""
    x = g.random(2, 3, 4, 2, low=-2, high=2)
    outputs = g.op("Softmax", g.input(x)), g.op("Softmax", "x", axis=2)
    expected = [np.exp(log_softmax(x, axes)) for axes in ((1, 2, 3), (2, 3))]
    return g.case(*outputs, opset=11, expected=expected)


@trap
def opset_6_broadcast_axis(g: Builder) -> Case:
    """Opset 6 aligns the second operand at `axis` (numpy: neither evaluator implements it)."""
    x, bias, gain = g.random(2, 3, 3, 3), g.random(3), g.random(2, 3)
    added = g.op("Add", g.input(x), bias, broadcast=1, axis=1)
    y = g.op("Mul", added, gain, broadcast=1, axis=0)
    return g.case(y, opset=6, expected=[(x + bias[:, None, None]) * gain[:, :, None, None]])


@trap
def gemm_bias_shapes(g: Builder) -> Case:
    """Gemm broadcasts a row, column, single-element or scalar bias over a square result."""
    x, w = g.input(g.random(5, 3)), g.const(g.random(3, 5))
    biases = [g.random(*shape) for shape in ((3,), (3, 1), (1,), ())]
    return g.case(*(g.op("Gemm", x, w, bias, transA=1, transB=1) for bias in biases))


@trap
def lstm_bidirectional_sequence_lens(g: Builder) -> Case:
    """The backward pass starts at each sequence's own end (numpy: the reference lacks this)."""
    x, lengths = g.random(5, 3, 2), [5, 2, 3]
    w, r, b = g.random(2, 16, 2), g.random(2, 16, 4), g.random(2, 32)
    h0, c0 = g.random(2, 3, 4), g.random(2, 3, 4)
    operands = (g.input(x), w, r, b, g.input(i32(lengths), "lengths"), h0, c0)
    outputs = g.multi("LSTM", *operands, outs=["y", "h", "c"], hidden_size=4, direction="bidirectional")
    return g.case(*outputs, expected=lstm(x, w, r, b, h0, c0, lengths))


@trap
def lstm_batch_first(g: Builder) -> Case:
    """Layout 1 moves the batch axis of data and states (numpy: neither evaluator runs it)."""
    x, h0, c0 = g.random(3, 3, 2), g.random(3, 1, 4), g.random(3, 1, 4)
    w, r, b = g.random(1, 16, 2), g.random(1, 16, 4), g.random(1, 32)
    operands = (g.input(x), w, r, b, "", g.input(h0, "h0"), g.input(c0, "c0"))
    outputs = g.multi("LSTM", *operands, outs=["y", "h", "c"], hidden_size=4, layout=1)
    y, h, c = lstm(x.swapaxes(0, 1), w, r, b, h0.swapaxes(0, 1), c0.swapaxes(0, 1), [3, 3, 3])
    return g.case(*outputs, expected=[y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


@trap
def gru_linear_before_reset(g: Builder) -> Case:
    """Two GRUs share their weights and differ only in linear_before_reset."""
    x = g.input(g.random(4, 2, 3))
    weights = [g.const(g.random(*shape)) for shape in ((1, 15, 3), (1, 15, 5), (1, 30))]
    grus = [g.op("GRU", x, *weights, hidden_size=5, linear_before_reset=flag) for flag in (0, 1)]
    return g.case(*grus)


@trap
def empty_tensors(g: Builder) -> Case:
    """Tensors without elements appear as an input, an intermediate and an output."""
    x, past = g.input(g.random(2, 3)), g.input(g.random(2, 0), "past")
    nothing = g.op("Relu", g.op("Slice", x, i64([2]), i64([2]), i64([1])))
    joined = g.op("Concat", past, x, nothing, axis=1)
    return g.case(joined, g.op("ReduceSum", nothing, i64([1])), nothing)


@trap
def scalar_tensors(g: Builder) -> Case:
    """Rank-0 tensors serve as an input, a Constant, a left operand and outputs."""
    x, gain = g.input(g.random(2, 3, low=1, high=2)), g.input(f32(-1.75), "gain")
    numerator = g.op("Sub", g.op("Constant", value_float=0.5), gain)
    ratio = g.op("Div", numerator, x)
    total = g.op("ReduceSum", ratio, keepdims=0)
    return g.case(ratio, total, g.op("Unsqueeze", total, i64([0])), g.op("Less", gain, total))


@trap
def integer_division_signs(g: Builder) -> Case:
    """Div truncates; Mod takes the divisor's sign, or with fmod the dividend's."""
    a = g.input(i32([11, -11, 11, -11, 12, -12, 0, -1]), "a")
    b = g.input(i32([4, 4, -4, -4, -3, 3, -5, 7]), "b")
    by_input = g.op("Div", a, b), g.op("Mod", a, b), g.op("Mod", a, b, fmod=1)
    return g.case(*by_input, g.op("Div", a, i32(8)), g.op("Mod", a, i32(8)))


@trap
def activations_of_large_values(g: Builder) -> Case:
    """Results stay finite where exp overflows or vanishes (numpy: the reference's do not)."""
    x = f32([[-900, -120, -3, 0.5, 95, 700], [-503, -502, -501, -500, -499, -504]])
    expected = {
        "Sigmoid": sigmoid(x),
        "Tanh": np.tanh(x),
        "Softplus": np.logaddexp(0, x),
        "Elu": np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
        "Softmax": np.exp(log_softmax(x, (1,))),
        "LogSoftmax": log_softmax(x, (1,)),
    }
    source = g.input(x)
    return g.case(*(g.op(name, source) for name in expected), expected=list(expected.values()))


@trap
def non_finite_and_extreme_constants(g: Builder) -> Case:
    """Infinite, NaN, tiny and extreme constants survive being written out as source code."""
    x = g.input(g.random(6, low=0.5, high=0.9))
    special = g.op("Mul", x, f32([np.inf, -np.inf, np.nan, 3.4028235e38, -1e-30, 1]))
    rescaled = g.op("Mul", special, g.input(f32([1, 1, 1, 1e-37, 1e30, 1]), "gain"))
    limits = g.op("Add", g.input(i64([1, -1]), "step"), i64([INT64_MIN, INT64_MAX]))
    return g.case(rescaled, g.op("IsNaN", special), g.op("IsInf", special), limits)


@trap
def nan_through_min_and_max(g: Builder) -> Case:
    """Min and Max return NaN when either operand is NaN, also against a single element."""
    a = g.input(f32([np.nan, 1, -np.inf, 3, np.inf]), "a")
    b = g.input(f32([2, np.nan, -4, -1, 5]), "b")
    return g.case(g.op("Min", a, b), g.op("Max", a, b), g.op("Min", a, f32([2])))
