"""A random model with the settings to compile it with, and the inputs to run it on."""

import random
from dataclasses import dataclass

import numpy as np

import codes
import images
import sequences
from choices import Choices
from emulation.toolchains import BOARD_BYTES, MICROCONTROLLERS
from net import ORT_ERRORS, Net, UnfitError, outer_names, reference
from values import with_special_values

HOST_TARGETS = ("generic", "x86-64-v2", "x86-64-v3", "x86-64-v3", "x86-64-v4", "icelake-server")
WITH_FLOAT16 = ("cortex-a55", "cortex-a76", "cortex-a710", "neoverse-v1")
ARM_TARGETS = ("cortex-a53", *WITH_FLOAT16, "cortex-a7", "cortex-m0", *["cortex-m4", "cortex-m55"] * 2)
EMULATED = {"arm_object": ARM_TARGETS, "arm_cpp": ARM_TARGETS, "wasm_object": ("wasm32",)}
# The C++ compiler takes ten times longer than the rest.
ROUTES = (
    *["jit"] * 8,
    *["object"] * 14,
    *["arm_object"] * 8,
    *["evaluator", "wasm_object"] * 2,
    *["cpp", "address", "thread", "arm_cpp"],
)
MOST_LAYERS = 7


@dataclass
class Settings:
    route: str = "jit"
    target: str = "native"
    threads: int = 1
    tile_rows: int = 0
    weight_type: str = ""
    optimize: str = "speed"
    arithmetic: str = "float32"

    @staticmethod
    def drawn(draw, routes, has_float_weights):
        route = draw.pick(*routes)
        if route == "opencl":
            narrow = draw.pick(*[""] * 6, "float16", "int8") if has_float_weights else ""
            return Settings(route, route, weight_type=narrow, optimize=draw.pick(*["speed"] * 5, "size"))
        target = draw.pick(*EMULATED.get(route, HOST_TARGETS))
        threads = draw.pick(2, 3) if route == "thread" else draw.pick(1, 1, 1, 1, 2, 3)
        return Settings(
            route,
            target,
            1 if target in (*MICROCONTROLLERS, "wasm32") else threads,
            draw.pick(0, 0, 0, 1, 1, 2, 3, 5),
            draw.pick(*[""] * 6, "float16", "int8") if has_float_weights and route != "evaluator" else "",
            draw.pick("speed", "speed", "speed", "ram", "ram", "size"),
            "float16" if has_float_weights and target in WITH_FLOAT16 and draw.chance(0.3) else "float32",
        )

    def most_work(self):
        """In multiply-adds, so that no route takes much longer to run a model than to compile it."""
        if self.route == "evaluator":
            return 2e6
        if self.route.startswith("arm"):
            return 5e6
        is_slow = self.target == "generic" or self.route not in ("jit", "object", "cpp")
        return 2e7 if is_slow else 6e8


@dataclass
class Run:
    inputs: list
    expected: list | None  # None for special values, on which runtimes differ.
    may_be_refused: bool = False


class Case:
    def __init__(self, net, outputs, settings):
        self.net, self.outputs, self.settings = net, outputs, settings
        self.model = net.model(outputs)
        self.bounds = {
            name: extent
            for tensor, shape in net.inputs.items()
            for name, extent in zip(shape, tensor.shape, strict=True)
            if isinstance(name, str)
        }

    def options(self, threads):
        settings = self.settings
        options = ["--target", settings.target, "--threads", threads, "--tile-rows", settings.tile_rows]
        options += ["--optimize", settings.optimize, "--arithmetic", settings.arithmetic]
        options += ["--weight-type", settings.weight_type] * bool(settings.weight_type)
        return [*map(str, options), *(f"--dim={name}=1..{most}" for name, most in self.bounds.items())]

    def runs(self):
        """At the largest extents, at two smaller ones if they are bounded, and on special values."""
        inputs = [each.value for each in self.net.inputs]
        yield Run(inputs, [each.value for each in self.outputs])
        rng = np.random.default_rng(0)
        for _ in range(2 if self.bounds else 0):
            extents = {name: rng.integers(1, most + 1) for name, most in self.bounds.items()}
            feeds = {
                each.name: each.value[(..., *(slice(extents.get(extent)) for extent in shape))].copy()
                for each, shape in self.net.inputs.items()
            }
            try:
                expected = reference(self.model).run(None, feeds)
            except ORT_ERRORS:
                expected = None
            # Computed extents do not broadcast, and a window must fit its padded input.
            yield Run(list(feeds.values()), expected, may_be_refused=True)
        if self.settings.route not in ("jit", "evaluator"):
            yield Run([with_special_values(rng, each) for each in inputs], None, may_be_refused=True)


def add_layer(net, draw, family, outputs):
    layer = draw.pick(*family.LAYERS)
    x = net.earlier(draw, lambda _: True) if draw.chance(0.15) else net.layers[-1]
    is_output = draw.chance(0.12)
    count = len(net.nodes)
    try:
        y = layer(net, draw, x)
    except UnfitError:
        del net.nodes[count:]
        return
    (outputs if y.in_doubt else net.layers).append(y)
    if is_output and not y.in_doubt:
        outputs.append(y)


def build(records, rng=None, routes=ROUTES):
    """The case that `records` describe, which `rng` fills in. None if it has no layer."""
    draws = [Choices(record, rng) for record in records]
    family = draws[1].pick(images, images, images, sequences, codes, codes)
    settings = Settings.drawn(draws[0], routes, family is not codes)
    net, outputs = Net(settings.most_work(), draws[0].chance(0.2), settings.target in MICROCONTROLLERS), []
    try:
        net.layers.append(family.start(net, draws[1]))
    except UnfitError:
        return None
    for draw in draws[2:]:
        add_layer(net, draw, family, outputs)
    if (
        settings.target in MICROCONTROLLERS
        and sum(each.value.nbytes for each in net.tensors.values()) > BOARD_BYTES // 3
    ):
        return None
    read = {name for node in net.nodes for name in outer_names(node)}
    outputs += [each for each in net.layers[1:] if each.name not in read and each not in outputs]
    return Case(net, outputs, settings) if outputs else None


def from_seed(seed, routes=ROUTES, most_layers=MOST_LAYERS):
    """The records, and their case."""
    rng = random.Random(seed)
    while True:
        records = [[] for _ in range(2 + rng.randint(1, most_layers))]
        if case := build(records, rng, routes):
            return records, case
