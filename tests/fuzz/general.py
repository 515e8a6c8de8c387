"""Float layers over any axis of any tensor."""

import numpy as np
from onnx import helper

from net import require


def any_axis(draw, x):
    return draw.between(0, x.rank - 1)


def crop(net, draw, x):
    axis = any_axis(draw, x)
    half = (x.shape[axis] + 1) // 2
    first, end, step = draw.pick(
        (0, half, 1), (1, 9999, 1), (0, -1, 1), (2, -2, 1), (0, 9999, 2), (-1, -9999, -1)
    )
    return net("Slice", x, [first], [end], [axis], [step])


def swap_axes(net, draw, x):
    order, a, b = list(range(x.rank)), any_axis(draw, x), any_axis(draw, x)
    order[a], order[b] = b, a
    return net("Transpose", x, perm=order)


def gather(net, draw, x):
    axis = any_axis(draw, x)
    indices = net.rng.integers(-x.shape[axis], x.shape[axis], draw.pick(1, 5, x.shape[axis]))
    return net("Gather", x, net.input(indices) if draw.chance(0.5) else indices, axis=axis)


def gate(net, draw, x):
    axis = any_axis(draw, x)
    require(x.shape[axis] % 2 == 0)
    return net("Mul", *net.many(2, "Split", net("Tanh", x), axis=axis, num_outputs=2))


def center(net, draw, x):
    summary = net(draw.pick("ReduceMean", "ReduceMax"), x, [any_axis(draw, x)])
    return net("Sub", x, summary) if draw.chance(0.7) else summary


def running_total(net, draw, x):
    axis = any_axis(draw, x)
    total = net("CumSum", x, np.int64(axis), exclusive=draw.pick(0, 1), reverse=draw.pick(0, 1))
    return net("Div", total, np.float32(x.shape[axis]))


def scale(net, draw, x):
    """By a constant or an input that varies along some of the axes."""
    values = net.normal(*(extent if not net.bounded and draw.chance(0.4) else 1 for extent in x.shape))
    operator = draw.pick("Mul", "Add", "Sub", "Div")
    if operator == "Div":
        values = np.copysign(1, values) + values
    other = net.input(values) if draw.chance(0.3) else values
    return net(operator, other, x) if operator != "Div" and draw.chance(0.3) else net(operator, x, other)


def narrow_integers(net, draw, x):
    """Adds the result of some 8-bit and 16-bit arithmetic, which wraps."""
    require(not net.bounded)
    types = np.int8, np.uint8, np.int16, np.uint16

    def any_values(dtype, shape):
        return net.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)

    y = net.input(any_values(draw.pick(*types), x.shape))
    for _ in range(draw.between(1, 4)):
        operator = draw.pick("Mul", "Add", "Sub", "Cast", "Abs", "BitwiseNot", "BitwiseXor", "Max", "Div")
        if operator == "Cast":
            y = net("Cast", y, to=helper.np_dtype_to_tensor_dtype(np.dtype(draw.pick(*types))))
        elif operator in ("Abs", "BitwiseNot"):
            y = net(operator, y)
        elif operator == "Div":
            y = net("Div", y, y.value.dtype.type(draw.pick(2, 7, 100)))
        else:
            y = net(operator, y, any_values(y.value.dtype.type, draw.pick(x.shape[-1:], ())))
    return net("Add", x, net("Div", net("Cast", y, to=1), np.float32(np.iinfo(y.value.dtype).max)))


def joinable(net, draw, x):
    """An axis, and an earlier layer that differs from `x` only along it."""
    axis = draw.pick(1, 1, 1, 1, *range(x.rank))

    def fits(other):
        return other.rank == x.rank and np.array_equal(np.delete(other.shape, axis), np.delete(x.shape, axis))

    return axis, net.earlier(draw, fits)


def concatenate(net, draw, x):
    axis, other = joinable(net, draw, x)
    return net("Concat", *draw.pick([x, other], [other, x], [x, other, x]), axis=axis)


def skip(net, draw, x):
    other = net.earlier(draw, lambda each: each is not x and each.shape == x.shape)
    return net(draw.pick("Add", "Sub", "Max"), x, other)


def interleave(net, draw, x):
    require(not net.bounded)
    axis = any_axis(draw, x)
    parts = [net("Unsqueeze", each, [axis + 1]) for each in [x, net("Abs", x)] * draw.pick(1, 2)]
    return net("Reshape", net("Concat", *parts, axis=axis + 1), [*x.shape[:axis], -1, *x.shape[axis + 1 :]])


LAYERS = [
    *[crop, skip, concatenate, scale] * 2,
    *[swap_axes, gather, gate, center, running_total, interleave, narrow_integers],
]
