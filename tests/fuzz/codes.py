"""Quantized layers over images.

Most scales are powers of two. Sums are then exact in any order, and codes must equal the reference's, even
at ties. A Cortex-M may round those up, so its convolutions get even weights and odd biases, and have none.
"""

import math

import numpy as np

import general
import images
from images import F32
from net import require

LARGEST_EXACT = 2**24


def parameters(x):
    return F32(x.scale), x.value.dtype.type(x.zero)


def as_codes(x, scale, zero, in_doubt=False):
    x.scale, x.zero, x.in_doubt = float(scale), int(zero), in_doubt
    return x


def zero_point(draw, dtype):
    limits = np.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    return dtype(draw.pick(0, middle, limits.min, middle - 37, middle + 10, limits.max))


def choose_parameters(draw, floats, dtype):
    """For a range that may clip the largest values."""
    step = max(float(np.abs(floats).max()), 1e-3) / 2 ** (np.iinfo(dtype).bits - draw.pick(1, 1, 0))
    scale = step if draw.chance(0.08) else 2.0 ** round(math.log2(step))
    return F32(scale), zero_point(draw, dtype)


def is_power_of_two(*scales):
    return all(math.frexp(scale)[0] == 0.5 for scale in scales)


def is_in_doubt(net, floats, scale, exact):
    steps = np.float64(floats) / scale
    if exact and is_power_of_two(scale):
        return net.ties_vary and (net.bounded or bool(np.any(steps % 1 == 0.5)))
    return net.bounded or bool(np.any(np.abs(steps % 1 - 0.5) < 3e-4 + 1e-5 * np.abs(steps).max()))


def quantize(net, draw, y, like, exact=True):
    """`like` is the layer's input, whose type, and perhaps parameters, the result takes."""
    dtype = like.value.dtype.type if not draw.chance(0.1) else draw.pick(np.int8, np.uint8)
    scale, zero = choose_parameters(draw, y.value, dtype)
    if 0.25 <= scale / like.scale <= 4 and draw.chance(0.6):
        scale, zero = parameters(like)
    in_doubt = is_in_doubt(net, y.value, scale, exact and is_power_of_two(like.scale))
    return as_codes(net("QuantizeLinear", y, scale, zero), scale, zero, in_doubt)


def dequantize(net, x):
    return net("DequantizeLinear", x, *parameters(x))


def start(net, draw):
    shape, dtype = images.image_shape(draw), draw.pick(*[np.int8, np.uint8] * 4, np.int16, np.uint16)
    names, zero, limits = images.image_names(draw, len(shape)), zero_point(draw, dtype), np.iinfo(dtype)
    scale = F32(2.0 ** (3 - limits.bits))
    if draw.chance(0.5):
        floats = net.input(np.round(net.normal(*shape) * 2 / scale * 4) * scale / 4, names)
        return as_codes(net("QuantizeLinear", floats, scale, zero), scale, zero)
    return as_codes(net.input(net.rng.integers(limits.min, limits.max + 1, shape, dtype), names), scale, zero)


def weight_codes(net, draw, shape, axis, largest=127):
    """Codes, scales and zero points. Some channels may be dead, as training leaves them."""
    require(math.prod(shape) < 400_000)
    dtype, count = draw.pick(np.int8, np.int8, np.uint8), [shape[axis]] * draw.chance(0.5)
    middle, largest = (128, 127) if dtype == np.uint8 else (0, largest)
    zeros = np.full(count, middle + draw.pick(0, 0, 0, 5, -20))
    if count and draw.chance(0.15):
        zeros += net.rng.integers(-9, 10, count)
    along = [-1 if i == axis else 1 for i in range(len(shape))]
    codes = middle + net.rng.integers(-largest - 1, largest + 1, shape) // draw.pick(1, 1, 4)
    for dead_axis in (0, 1):
        if draw.chance(0.3):
            is_dead = net.rng.random([n if i == dead_axis else 1 for i, n in enumerate(shape)]) < 0.6
            codes = np.where(is_dead, zeros.reshape(along), codes)
    if net.ties_vary:
        codes -= np.fmod(codes - zeros.reshape(along), 2)
    scales = F32(2.0 ** net.rng.integers(-10, -8, count))
    return codes.astype(dtype), scales, zeros.astype(dtype)


def bias_codes(net, count):
    return net.rng.integers(-9000, 9000, count, np.int32) | np.int32(net.ties_vary)


def sums_are_exact(x, weights, zeros, axis):
    centered = np.moveaxis(weights, axis, -1).astype(int) - zeros
    largest = np.abs(centered).reshape(-1, centered.shape[-1]).sum(0).max()
    return x.value.itemsize == 1 and largest * 255 < LARGEST_EXACT // 2


def clamp(net, draw, y):
    kind = draw.pick(None, "Relu", "Clip")
    if kind == "Clip":
        return net("Clip", y, F32(draw.pick(0, -1, 0.25)), F32(draw.pick(6, 1)))
    return net(kind, y) if kind else y


def qdq_product(net, draw, x, operator, shape, axis, attributes):
    weights, scales, zeros = weight_codes(net, draw, shape, axis)
    operands = [dequantize(net, x), net("DequantizeLinear", weights, scales, zeros, axis=axis)]
    if operator == "Conv" and draw.chance(0.7):
        operands.append(net("DequantizeLinear", bias_codes(net, shape[0]), scales * F32(x.scale), axis=0))
    y = clamp(net, draw, net(operator, *operands, **attributes))
    return quantize(net, draw, y, x, sums_are_exact(x, weights, zeros, axis))


def integer_product(net, draw, x, operator, shape, axis, attributes):
    # On AVX2, ONNX Runtime saturates sums of products with larger signed weights.
    weights, scales, zeros = weight_codes(net, draw, shape, axis, largest=63)
    exact = sums_are_exact(x, weights, zeros, axis) and is_power_of_two(x.scale)
    if not zeros.shape and draw.chance(0.3):
        sums = net(f"{operator}Integer", x, weights, parameters(x)[1], zeros, **attributes)
        return quantize(net, draw, net("Mul", net("Cast", sums, to=1), scales * F32(x.scale)), x, exact)
    typical = x.scale * scales.max() * math.sqrt(weights.size / shape[axis]) * 20_000
    scale, zero = choose_parameters(draw, typical, x.value.dtype.type)
    bias = [bias_codes(net, shape[0])] * (operator == "Conv")
    y = net(f"QLinear{operator}", x, *parameters(x), weights, scales, zeros, scale, zero, *bias, **attributes)
    may_tie = net.ties_vary and not bias
    return as_codes(y, scale, zero, may_tie or not (exact and is_power_of_two(scale)))


def convolution(net, draw, x):
    shape, attributes = images.convolution_form(net, draw, x)
    return draw.pick(qdq_product, qdq_product, integer_product)(net, draw, x, "Conv", shape, 0, attributes)


def separable(net, draw, x):
    """An expansion and a depthwise layer, or two dense ones, between which dead channels can go."""
    channels, count = draw.pick(8, 12, 17, 32, 48), x.rank - 2
    net.spend(x.value.size * channels * 4)
    wide = qdq_product(net, draw, x, "Conv", [channels, x.shape[1], *[1] * count], 0, {})
    require(not wide.in_doubt)
    if draw.chance(0.6):
        attributes = {"group": channels, "pads": [draw.pick(1, 0)] * 2 * count}
        wide = qdq_product(net, draw, wide, "Conv", [channels, 1, *[3] * count], 0, attributes)
        require(not wide.in_doubt)
    return convolution(net, draw, wide)


def transposed(net, draw, x):
    shape, attributes = images.transposed_form(net, draw, x)
    return qdq_product(net, draw, x, "ConvTranspose", shape, 1, attributes)


def matrix_product(net, draw, x):
    require(not net.bounded)
    if draw.chance(0.5):
        x = as_codes(net("Reshape", x, [x.shape[0], 1, -1]), x.scale, x.zero)
    shape = [x.shape[-1], draw.pick(*images.CHANNELS)]
    net.spend(x.value.size * shape[1])
    return draw.pick(qdq_product, qdq_product, integer_product)(net, draw, x, "MatMul", shape, 1, {})


def move(net, draw, x):
    floats = dequantize(net, x)
    layer = draw.pick(
        images.pool,
        images.resize,
        images.pad,
        images.shuffle,
        general.crop,
        general.gather,
        general.interleave,
    )
    exact_kind = {images.pool: ["MaxPool"], images.resize: ["nearest"]}.get(layer, [])
    return quantize(net, draw, layer(net, draw, floats, *exact_kind), x)


def function(net, draw, x):
    kind = draw.pick("Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Softmax", "GlobalAveragePool", "Swish")
    floats = dequantize(net, x)
    y = net("Mul", floats, net("Sigmoid", floats)) if kind == "Swish" else net(kind, floats)
    # Errors in a function's small results are relative to 1.
    require(np.abs(y.value).max() > 0.1)
    return quantize(net, draw, y, x, exact=False)


def combine(net, draw, x):
    other = net.earlier(draw, lambda each: each.shape == x.shape)
    y = clamp(net, draw, net(draw.pick("Add", "Add", "Mul"), dequantize(net, x), dequantize(net, other)))
    exact = is_power_of_two(other.scale) and x.value.itemsize == other.value.itemsize == 1
    return quantize(net, draw, y, x, exact)


def concatenate(net, draw, x):
    axis, other = general.joinable(net, draw, x)
    y = net("Concat", dequantize(net, x), dequantize(net, other), axis=axis)
    return quantize(net, draw, y, x, is_power_of_two(other.scale))


LAYERS = [
    *[convolution] * 6,
    *[separable, move] * 2,
    *[transposed, matrix_product, function, combine, concatenate],
]
