"""Seeded random models, the tester itself, and patterns that once went wrong."""

import numpy as np
import pytest

import cases
from cases import Case, Settings
from choices import shrink
from command import missing
from images import F32
from net import Net
from routes import assert_right, can_run

SEEDS = [("object", seed) for seed in range(45)] + [("arm_object", seed) for seed in range(50, 70)]
SEEDS += [(route, 100 + k) for k, route in enumerate(sorted(set(cases.ROUTES)))]


def check(case, folder):
    if not can_run(case.settings):
        if case.settings.route in cases.EMULATED:
            missing(f"the tools for {case.settings.target}")
        pytest.skip(f"needs a CPU that runs {case.settings.target}")
    assert_right(case, folder / "case")


@pytest.mark.parametrize(("route", "seed"), SEEDS)
def test_random_model(route, seed, tmp_path):
    check(cases.from_seed(seed, [route])[1], tmp_path)


def test_one_wrong_code_is_noticed(tmp_path):
    net = Net()
    codes = net("QuantizeLinear", net.input(net.normal(100)), F32(1 / 16), np.int8(0))
    codes.value[57] += 1
    with pytest.raises(AssertionError, match=r"wrong values: 1 of .* from \[57\]"):
        check(Case(net, [codes], Settings()), tmp_path)


def test_shrinking_keeps_only_what_fails():
    def has_pool(case):
        return case is not None and any(node.op_type == "MaxPool" for node in case.model.graph.node)

    samples = map(cases.from_seed, range(1000))
    records = next(records for records, case in samples if has_pool(case) and len(case.model.graph.node) > 15)
    small = cases.build(shrink(records, lambda trial: has_pool(cases.build(trial))))
    assert has_pool(small) and len(small.model.graph.node) <= 4
    assert (small.settings.route, small.settings.threads, small.settings.tile_rows) == ("jit", 1, 0)


def convolve(net, x, channels, taps):
    weights = net.weights([channels, x.shape[1], taps, taps], x.shape[1] * taps**2)
    return net("Conv", x, weights, pads=[taps // 2] * 4)


def two_convolutions_share_their_strips(net):
    x = net.input(net.normal(1, 32, 12, 200))
    return net("Mul", convolve(net, x, 32, 3), convolve(net, x, 32, 3)), {}


def strips_end_in_fewer_rows(net):
    scores = net("Softmax", net.input(net.normal(4, 200, 300)))
    return net("MatMul", net("Slice", scores, [0], [2], [0]), net.normal(300, 8)), {}


def tasks_read_a_concatenation_that_was_begun_before_them(net):
    early = convolve(net, net.input(net.normal(1, 8, 121, 61)), 2, 1)
    x = net("Relu", convolve(net, net("Softmax", net.input(net.normal(1, 64, 121, 61)), axis=2), 64, 1))
    joined = net("Concat", early, convolve(net, x, 64, 3), axis=1)
    return convolve(net, net("Add", convolve(net, joined, 64, 1), x), 2, 1), {"tile_rows": 1, "threads": 2}


def a_convolution_counts_a_mask(net):
    mask = np.zeros((1, 16, 40, 40), F32)
    mask[..., :13, :17] = 1
    counts = net("Conv", net.input(mask), F32(net.rng.integers(1, 3, (16, 16, 3, 3))), pads=[1] * 4)
    return net("Greater", counts, F32(0)), {}


def whole_sums_are_divided(net):
    sums = net(
        "MatMul", net.input(F32(41 * net.rng.integers(0, 9, (64, 8)))), F32(net.rng.integers(0, 4, (8, 8)))
    )
    return net("Floor", net("Div", sums, F32(41))), {}


def a_whole_root_divides(net):
    roots = np.arange(1, 200, dtype=F32)[:, None]
    return net(
        "Floor", net("Div", net.input(roots * F32([1, 2, 3, 4])), net("Sqrt", net.input(roots**2)))
    ), {}


def a_last_channel_is_scalar_code(net):
    x = net(
        "Conv", net.input(net.normal(3, 65, 37, 7)), net.weights([65, 1, 5, 5], 25), group=65, pads=[2] * 4
    )
    return convolve(net, x, 65, 5), {"route": "cpp", "tile_rows": 1, "threads": 2}


def a_constant_is_taken_from_a_bias(net):
    biased = net("Add", convolve(net, net.input(net.normal(1, 4, 5, 5)), 8, 3), net.normal(8, 1, 1))
    return net("Sub", biased, net.normal(8, 1, 1)), {}


def constant_channels_meet_padding(net):
    """Half of the channels are just their bias, but the padding around them is zero."""

    def layer(x, weights, pad):
        zero = np.int8(0)
        scales = F32(1), np.uint8(0), weights, F32(1), zero, F32(64), np.uint8(0)
        return net("QLinearConv", x, *scales, np.full(len(weights), 640, np.int32), pads=[pad] * 4)

    first, second = (net.rng.integers(-3, 4, (16, 16, taps, taps), np.int8) for taps in (1, 3))
    first[::2] = 0
    x = net.input(net.rng.integers(0, 256, (1, 16, 5, 5), np.uint8))
    return layer(layer(x, first, 0), second, 1), {}


def a_product_of_bytes_wraps_before_it_is_compared(net):
    x = net.input(net.rng.integers(-128, 128, 100, np.int8))
    return net("Max", net("Mul", x, x), x), {}


def a_few_codes_are_stored_apart(net):
    def codes_of(x, scale):
        return net("QuantizeLinear", x, F32(scale), np.int8(0))

    x = net(
        "DequantizeLinear",
        net.input(net.rng.integers(-128, 128, (1, 7, 1, 4), np.int8)),
        F32(2**-5),
        np.int8(-128),
    )
    weights = net("DequantizeLinear", net.rng.integers(-128, 128, (3, 7, 3, 3), np.int8), F32(2**-10))
    y = net("DequantizeLinear", codes_of(net("Conv", x, weights, pads=[1] * 4), 0.03), F32(0.03), np.int8(0))
    return codes_of(net("Concat", y, y, axis=2), 2**-5), {"route": "arm_object", "target": "neoverse-v1"}


def a_running_total_takes_one_step(net):
    total = net("CumSum", convolve(net, net.input(net.normal(3, 1, 3, 90)), 17, 1), np.int64(2), exclusive=1)
    return net("Div", total, F32(3)), {"tile_rows": 1}


def a_ring_is_written_two_rows_at_a_time(net):
    x = net("DequantizeLinear", net.input(net.rng.integers(-128, 128, (1, 65, 1), np.int8)), F32(2**-5))
    weights = net("DequantizeLinear", net.rng.integers(-128, 128, (65, 7, 5), np.int8), F32(2**-9))
    y = net("ConvTranspose", x, weights, pads=[1, 0], strides=[2])
    return net("QuantizeLinear", y, F32(2**-5), np.int8(0)), {"optimize": "ram"}


@pytest.mark.parametrize(
    "pattern",
    [
        two_convolutions_share_their_strips,
        strips_end_in_fewer_rows,
        tasks_read_a_concatenation_that_was_begun_before_them,
        a_convolution_counts_a_mask,
        whole_sums_are_divided,
        a_whole_root_divides,
        a_last_channel_is_scalar_code,
        a_constant_is_taken_from_a_bias,
        constant_channels_meet_padding,
        a_product_of_bytes_wraps_before_it_is_compared,
        a_few_codes_are_stored_apart,
        a_running_total_takes_one_step,
        a_ring_is_written_two_rows_at_a_time,
    ],
)
def test_pattern(pattern, tmp_path):
    net = Net()
    output, settings = pattern(net)
    check(Case(net, [output], Settings(**{"target": "x86-64-v3"} | settings)), tmp_path)
