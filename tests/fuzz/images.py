"""Float layers over a batch, channels and one to three spatial axes."""

import math

import numpy as np

import general
from net import require

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 8, 12, 15, 16, 16, 17, 24, 31, 32, 32, 33, 40, 48, 64, 65, 96)
SIDES = (1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 15, 16, 17, 23, 24, 28, 31, 33)
F32 = np.float32


def image_shape(draw):
    """Small ones meet the borders' code. The others are enough for chains, strips, threads and split sums."""
    kind = draw.pick("small", "small", "line", "volume", "tall", "tall", "wide", "wide", "deep")
    channels = draw.pick(*CHANNELS) if kind != "deep" else draw.pick(129, 200, 256, 300, 520)
    if kind == "line":
        sides = [draw.pick(*SIDES, 64, 100, 257, 1000, 2050)]
    elif kind in ("volume", "deep"):
        sides = [draw.between(1, 10) for _ in range(3 if kind == "volume" else 2)]
    elif kind == "small":
        sides = [draw.pick(*SIDES), draw.pick(*SIDES)]
    else:
        sides = [draw.between(40, 150), draw.between(8, 50)]
        if kind == "wide":
            sides = [draw.between(4, 36), draw.between(90, 300)]
        channels = draw.pick(1, 3, 16, 16, 17, 24, 32, 32)
    return [draw.pick(1, 1, 1, 1, 2, 3), channels, *sides]


def image_names(draw, rank):
    return [(axis, f"n{axis}") for axis in (0, *range(2, rank)) if draw.chance(0.6)]


def start(net, draw):
    shape = image_shape(draw)
    value, names = net.normal(*shape), image_names(draw, len(shape))
    if not draw.chance(0.2):
        return net.input(value, names)
    last = net.input(np.moveaxis(value, 1, -1).copy(), [(max(axis - 1, 0), name) for axis, name in names])
    return net("Transpose", last, perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])


def window(draw, x):
    """The attributes of a convolution or a pool: mostly the usual ones, and otherwise any."""
    count = x.rank - 2
    if not draw.chance(0.45):
        taps = draw.pick(1, 3, 3, 3, 5)
        strides = [draw.pick(1, 1, 1, 2)] * count
        return {"kernel_shape": [taps] * count, "pads": [taps // 2] * 2 * count, "strides": strides}
    kernel = [draw.pick(1, 2, 3, 3, 4, 5, 7, *([9, 13, 31] if count == 1 else [])) for _ in range(count)]
    dilations = [draw.pick(1, 1, 1, 2, 3) for _ in kernel]
    reach = [(taps - 1) * dilation for taps, dilation in zip(kernel, dilations, strict=True)]
    pads = [draw.pick(0, each // 2, each // 2, each, 1) for each in reach * 2]
    for axis, extent in enumerate(x.shape[2:]):
        pads[axis] += max(reach[axis] + 1 - extent - pads[axis] - pads[axis + count], 0)
    strides = [draw.pick(1, 1, 1, 2, 3) for _ in kernel]
    return {"kernel_shape": kernel, "pads": pads, "strides": strides, "dilations": dilations}


def convolution_form(net, draw, x):
    """The weights' shape, and the attributes."""
    channels, attributes = x.shape[1], window(draw, x)
    group = draw.pick(1, 1, 1, 1, channels, math.gcd(channels, 12))
    if draw.chance(0.6):
        each = draw.pick(*CHANNELS) if group == 1 else draw.pick(1, 1, 2, 3, 8)
    else:
        each = channels // group
    shape = [each * group, channels // group, *attributes["kernel_shape"]]
    net.spend(math.prod(shape) * x.value.size // channels // math.prod(attributes["strides"]))
    return shape, attributes | {"group": group}


def transposed_form(net, draw, x):
    channels, count = x.shape[1], x.rank - 2
    group = draw.pick(1, 1, channels)
    strides = [draw.pick(1, 2, 2, 3) for _ in range(count)]
    kernel = [draw.pick(stride, 2 * stride, 3, 1, 5) for stride in strides]
    shape = [channels, draw.pick(*CHANNELS[:17]) if group == 1 else 1, *kernel]
    net.spend(math.prod(shape) * x.value.size // channels)
    return shape, {
        "group": group,
        "strides": strides,
        "pads": [draw.between(0, (taps - 1) // 2) for taps in kernel * 2],
        "output_padding": [draw.between(0, stride - 1) for stride in strides],
        "dilations": [draw.pick(1, 1, 1, 2) for _ in kernel],
    }


def activation(net, draw, x):
    kind = draw.pick(None, None, "Relu", "Relu", "Clip", "LeakyRelu", "HardSwish", "Tanh", "Gelu", "Swish")
    if kind == "Clip":
        return net("Clip", x, F32(0), F32(draw.pick(6, 1)))
    if kind == "Swish":
        return net("Mul", x, net("Sigmoid", x))
    return net(kind, x) if kind else x


def product(net, draw, x, shape, attributes):
    weights = net.weights(shape, math.prod(shape[1:]), x, shared=draw.chance(0.3))
    if draw.chance(0.1):
        weights = net.constant(np.where(net.normal(*shape) > 1, F32(1e-41), weights.value))
    elif draw.chance(0.05):
        weights = net.input(weights.value)
    return net("Conv", x, weights, net.normal(shape[0]) if draw.chance(0.7) else None, **attributes)


def convolution(net, draw, x):
    y = product(net, draw, x, *convolution_form(net, draw, x))
    if draw.chance(0.15):
        scale, bias, mean = net.normal(3, y.shape[1])
        y = net("BatchNormalization", y, scale, bias, mean, 1 + mean**2)
    return activation(net, draw, y)


def same_size(net, draw, x, channels, taps):
    shape = [channels, x.shape[1], *[taps] * (x.rank - 2)]
    net.spend(math.prod(shape) * x.value.size // x.shape[1])
    return product(net, draw, x, shape, {"pads": [taps // 2] * 2 * (x.rank - 2)})


def residual_block(net, draw, x):
    inner = net("Relu", same_size(net, draw, x, draw.pick(*CHANNELS), draw.pick(1, 3, 3)))
    return activation(net, draw, net("Add", same_size(net, draw, inner, x.shape[1], draw.pick(1, 3, 3)), x))


def branches(net, draw, x):
    """As in Inception, DenseNet and gated convolutions."""
    channels, taps = draw.pick(*CHANNELS), draw.pick(1, 3, 3, 3)
    first = activation(net, draw, same_size(net, draw, x, channels, taps))
    join = draw.pick("dense", "Concat", "Mul")
    if join == "dense":
        return net("Concat", *draw.pick([x, first], [first, x]), axis=1)
    second = same_size(net, draw, x, channels, draw.pick(taps, taps, 1))
    return (
        net("Concat", first, second, axis=1) if join == "Concat" else net("Mul", net("Tanh", first), second)
    )


def transposed(net, draw, x):
    shape, attributes = transposed_form(net, draw, x)
    weights = net.weights(shape, shape[0] // attributes["group"] * math.prod(shape[2:]), x)
    return activation(net, draw, net("ConvTranspose", x, weights, **attributes))


def pool(net, draw, x, kind=None):
    kind, attributes = kind or draw.pick("MaxPool", "AveragePool"), window(draw, x)
    # A window of nothing but padding has no defined result.
    require(set(attributes.get("dilations", [1])) == {1})
    if kind == "AveragePool":
        attributes["count_include_pad"] = draw.pick(0, 1)
    return net(kind, x, **attributes)


def resize(net, draw, x, mode=None):
    mode = mode or draw.pick("nearest", "linear")
    scales = F32([1, 1, *(draw.pick(2, 2, 2, 1, 4, 0.5) for _ in x.shape[2:])])
    # ONNX Runtime departs from ONNX where it aligns the corners of a length that is not whole.
    kind = draw.pick(
        "asymmetric", "half_pixel", *["align_corners"] * (mode == "linear" and 0.5 not in scales)
    )
    return net(
        "Resize", x, None, scales, mode=mode, coordinate_transformation_mode=kind, nearest_mode="floor"
    )


def pad(net, draw, x):
    before, after = ([0, draw.pick(0, 0, 0, 3), *(draw.between(0, 2) for _ in x.shape[2:])] for _ in range(2))
    mode = draw.pick("constant", "constant", "edge", "reflect")
    return net("Pad", x, before + after, F32(draw.pick(0, 0, 1)), mode=mode)


def shuffle(net, draw, x):
    if x.rank == 4 and draw.chance(0.5):
        return net(draw.pick("DepthToSpace", "SpaceToDepth"), x, blocksize=2)
    if net.bounded or draw.chance(0.3):
        return net("Transpose", x, perm=[0, 1, *reversed(range(2, x.rank))])
    groups = net("Reshape", x, [x.shape[0], draw.pick(2, 3, 4), -1, *x.shape[2:]])
    return net("Reshape", net("Transpose", groups, perm=[0, 2, 1, *range(3, x.rank + 1)]), x.shape)


def squeeze_and_excite(net, draw, x):
    squeezed = net("Relu", same_size(net, draw, net("GlobalAveragePool", x), draw.pick(*CHANNELS), 1))
    return net(
        "Mul", x, net(draw.pick("Sigmoid", "HardSigmoid"), same_size(net, draw, squeezed, x.shape[1], 1))
    )


def global_context(net, draw, x):
    """As in DeepLab, some channels are the same at every pixel."""
    context = net("Expand", net("GlobalAveragePool", x), net("Shape", x))
    joined = net("Concat", *draw.pick([x, context], [context, x]), axis=1)
    return convolution(net, draw, joined)


def normalize(net, draw, x):
    if draw.chance(0.5):
        return net("Softmax", x, axis=draw.between(1, x.rank - 1))
    return net("InstanceNormalization", x, *net.normal(2, x.shape[1]), epsilon=0.1)


def classify(net, draw, x):
    features = net("Flatten", net("GlobalAveragePool", x) if net.bounded or draw.chance(0.5) else x)
    weights = net.weights([draw.pick(*CHANNELS), features.shape[1]], features.shape[1], features)
    return net("Unsqueeze", net("Gemm", features, weights, transB=1), [2])


def choose(net, draw, x):
    def branch():
        return net.subgraph(lambda: [activation(net, draw, same_size(net, draw, x, 16, draw.pick(1, 3)))])

    return net("If", net.input(draw.chance(0.5)), then_branch=branch(), else_branch=branch())


def repeat(net, draw, x):
    def body(_, going_on, carried):
        return [going_on, net("Tanh", same_size(net, draw, carried, x.shape[1], draw.pick(1, 3)))]

    graph = net.subgraph(body, np.int64(0), True, x.value)
    return net("Loop", np.int64(draw.between(1, 3)), True, x, body=graph)


LAYERS = [
    *[convolution] * 12,
    *[residual_block, branches] * 4,
    *general.LAYERS,
    *[transposed, pool, resize, pad, shuffle, squeeze_and_excite, global_context, normalize, classify],
    *[choose, repeat],
]
