"""Float layers over a batch, tokens and features, some with quantized weights."""

import math

import ml_dtypes
import numpy as np

import general
from images import CHANNELS, F32, activation
from net import require

FEATURES = (*CHANNELS, 128, 200, 384, 1100)


def start(net, draw):
    shape = [draw.pick(1, 1, 2, 3), draw.pick(1, 1, 2, 3, 7, 16, 25, 33, 70, 130, 257)]
    names, features = [(0, "batch"), (1, "tokens")][draw.between(0, 1) :], draw.pick(*FEATURES)
    kind = draw.pick("floats", "floats", "Gather", "OneHot", "Equal")
    if kind == "floats":
        return net.input(net.normal(*shape, features), names)
    count = draw.pick(2, 5, 33, 300)
    table = net.weights([count, features], 1)
    if kind == "Gather":
        return net("Gather", table, net.input(net.rng.integers(-count, count, shape), names))
    tokens = net.input(net.rng.integers(-count - 2, count + 2, shape), names)
    if kind == "OneHot":
        return net("MatMul", net("OneHot", tokens, np.int64(count), F32([0, 1])), table)
    hot = net("Equal", net("Unsqueeze", tokens, [2]), np.arange(count) + draw.pick(0, 0, 1))
    return net("MatMul", net("Cast", hot, to=1), table)


def linear(net, x, features, shared=False):
    net.spend(x.value.size * features)
    product = net("MatMul", x, net.weights([x.shape[-1], features], x.shape[-1], x, shared))
    return net("Add", product, net.normal(features))


def dense(net, draw, x):
    features = draw.pick(*FEATURES) if draw.chance(0.6) else x.shape[-1]
    return activation(net, draw, linear(net, x, features, draw.chance(0.3)))


def attention(net, draw, x):
    heads, depth = draw.pick(1, 2, 3), draw.pick(1, 4, 7, 16, 32)
    query, key, value = (
        net("Transpose", net("Reshape", linear(net, x, heads * depth), [0, 0, heads, depth]), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = net("Div", net("MatMul", query, key), F32(2 * math.sqrt(depth)))
    if not net.bounded and draw.chance(0.4):
        scores = net("Add", scores, np.triu(np.full(scores.shape[2:], -1e9, F32), 1))
    mixed = net("Transpose", net("MatMul", net("Softmax", scores), value), perm=[0, 2, 1, 3])
    return net("Add", linear(net, net("Reshape", mixed, [0, 0, heads * depth]), x.shape[-1]), x)


def normalize(net, draw, x):
    kind, (scale, bias) = draw.pick("Softmax", "LogSoftmax", "layer", "root"), net.normal(2, x.shape[-1])
    if kind == "layer":
        return net("LayerNormalization", x, scale, bias, epsilon=0.1)
    if kind == "root":
        power = net("ReduceMean", net("Pow", x, F32(2)), [-1])
        return net("Mul", net("Div", x, net("Sqrt", net("Add", power, F32(0.1)))), scale)
    return net(kind, x, axis=draw.pick(2, 1))


def recurrent(net, draw, x):
    kind, gates = draw.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, hidden = draw.pick("forward", "reverse", "bidirectional"), draw.pick(*CHANNELS)
    rows = [1 + (direction == "bidirectional"), gates * hidden]
    net.spend(x.value.size * math.prod(rows))
    states = net(
        kind,
        net("Transpose", x, perm=[1, 0, 2]),
        net.weights([*rows, x.shape[-1]], x.shape[-1], x),
        net.weights([*rows, hidden], 8 * hidden),
        net.normal(rows[0], 2 * rows[1]),
        direction=direction,
        hidden_size=hidden,
        **({"linear_before_reset": draw.pick(0, 1)} if kind == "GRU" else {}),
    )
    return net("Reshape", net("Transpose", states, perm=[2, 0, 1, 3]), [0, 0, rows[0] * hidden])


def block_scales(net, x, shape, bits):
    size = max(float(np.sqrt(np.mean(x.value**2))), 0.5) * math.sqrt(x.shape[-1]) * 2 ** (bits - 1)
    return F32(net.rng.uniform(0.5, 2, shape) / size)


def packed_product(net, draw, x):
    depth, features = x.shape[-1], draw.pick(*FEATURES)
    bits, block = draw.pick(4, 4, 8), draw.pick(16, 32, 128)
    blocks = -(-depth // block)
    net.spend(x.value.size * features)
    zeros = net.rng.integers(0, 256, [features, -(-blocks * bits // 8)], np.uint8)
    return net(
        "com.microsoft::MatMulNBits",
        x,
        net.rng.integers(0, 256, [features, blocks, block * bits // 8], np.uint8),
        block_scales(net, x, [features, blocks], bits),
        zeros if draw.chance(0.5) else None,
        K=depth,
        N=features,
        bits=bits,
        block_size=block,
    )


def dequantized_product(net, draw, x):
    """The weights have a scale for each block of either axis, for each row or column, or one for all."""
    dtype = draw.pick(np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4)
    shape, axis, limits = [x.shape[-1], draw.pick(*FEATURES)], draw.pick(0, 0, 1), ml_dtypes.iinfo(dtype)
    net.spend(x.value.size * shape[1])
    is_transposed, block = draw.chance(0.25), draw.pick(None, 0, 4, 8, 16, 16, 32, 32, 24)
    if is_transposed:
        shape, axis = shape[::-1], 1 - axis
    parameters = [] if block is None else [shape[axis]]
    if block:
        parameters = [-(-extent // block) if i == axis else extent for i, extent in enumerate(shape)]
    codes, zeros = (
        net.rng.integers(limits.min, limits.max + 1, each).astype(dtype) for each in (shape, parameters)
    )
    scales = block_scales(net, x, parameters, limits.bits)
    zeros = zeros if draw.chance(0.5) else None
    weights = net("DequantizeLinear", codes, scales, zeros, axis=axis, block_size=block or 0)
    return net("MatMul", x, net("Transpose", weights) if is_transposed else weights)


def dynamic_product(net, draw, x):
    # Codes of computed floats would be in doubt.
    x = net.layers[0]
    require(x in net.inputs)
    codes, scale, zero = net.many(3, "DynamicQuantizeLinear", x)
    shape = [x.shape[-1], draw.pick(*FEATURES)]
    dtype, weights_zero = draw.pick((np.int8, 0), (np.uint8, 128), (np.uint8, 70))
    weights = (net.rng.integers(-63, 64, shape) * draw.pick(1, 1, 0) + weights_zero).astype(dtype)
    sums = net("MatMulInteger", codes, weights, zero, dtype(weights_zero))
    scales = block_scales(net, x, draw.pick([], shape[1:]), 7)
    return net("Mul", net("Cast", sums, to=1), net("Mul", scale, scales))


LAYERS = [
    *[dense, normalize, attention, packed_product, dequantized_product] * 3,
    *[recurrent, dynamic_product] * 2,
    *general.LAYERS,
]
