"""Scatters, sorts, loops and extents that depend on data, against ONNX Runtime."""

from itertools import product

import numpy as np
import onnx
import pytest

from command import Generated, onnx2cpp, write_model
from differential import BAD_INDEX, BAD_SHAPE, Example, build_selected, floats, parse
from program import Program

RNG = np.random.default_rng(0)
HUGE = 2**63 - 1
EXAMPLES = {}


def example(name, text, runs, options="", refusals=(), opset=18):
    EXAMPLES[name] = Example(parse(f"{name} {text}", opset), runs, options, list(refusals))


def noise(*shape):
    return RNG.standard_normal(shape)


def ties(*shape):
    return RNG.integers(-3, 4, shape)


def boxes(*shape):
    corners = RNG.random((*shape, 2))
    return np.concatenate([corners, corners + RNG.uniform(-0.1, 0.4, corners.shape)], -1)


# Scatters

example(
    "scatter_elements",
    """(float[n, 20] x, int64[n, 9] i, float[n, 9] u) => (float[] sum, float[] most) {
        sum = ScatterElements<axis = 1, reduction = "add">(x, i, u)
        most = ScatterElements<axis = -1, reduction = "max">(x, i, u)
    }""",
    [(noise(n, 20), ties(n, 9), noise(n, 9)) for n in (1, 5)],
    "--dim n=1..5",
    [(BAD_INDEX, (noise(1, 20), [[20] * 9], noise(1, 9)))],
)
example(
    "scatter_rows",
    """(float[6, 5, 19] x, int64[n, 2] i, float[n, 19] u) => (float[] y) {
        y = ScatterND<reduction = "add">(x, i, u)
    }""",
    [(noise(6, 5, 19), ties(n, 2), noise(n, 19)) for n in (0, 1, 12)],
    "--dim n=0..12",
    [(BAD_INDEX, (noise(6, 5, 19), [[0, -6]], noise(1, 19)))],
)
example(
    "scatter_boxes",
    """(float[4, 5, 3] x, float[4, 3] u) => (float[] y)
    <int64[4, 2] box = {1, 2, 1, 3, 2, 2, 2, 3}, int64[4, 2] row = {-2, 1, -2, 2, -2, 3, -2, 4},
     int64[4, 2] shuffled = {1, 2, 2, 2, 1, 3, 2, 3}> {
        a = ScatterND(x, box, u)
        b = ScatterND<reduction = "mul">(a, row, u)
        y = ScatterND<reduction = "add">(b, shuffled, u)
    }""",
    [(noise(4, 5, 3), noise(4, 3))],
)
example(
    "unpool",
    """(float[1, 2, 5, 7] x) => (float[] y) {
        pooled, where = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, where, shape)
    }""",
    [(noise(1, 2, 5, 7),)],
)
example(
    "running_sums",
    """(float[n, 21] x) => (float[] down, float[] back) <int64 rows = {0}, int64 columns = {-1}> {
        down = CumSum<exclusive = 1, reverse = 1>(x, rows)
        back = CumSum<reverse = 1>(x, columns)
    }""",
    [(noise(n, 21),) for n in (1, 2, 9)],
    "--dim n=0..9",
)

# Selections

example(
    "non_zero",
    """(float[n, 3, 7] x) => (int64[] where, float[] values, float[] total) {
        where = NonZero(x)
        rows = Transpose(where)
        values = GatherND(x, rows)
        total = ReduceSum(values)
    }""",
    [(ties(4, 3, 7),), (np.zeros((2, 3, 7)),), (np.ones((4, 3, 7)),)],
    "--dim n=1..4",
)
example(
    "compress",
    """(float[3, 40] x, bool[n] keep) => (float[] y) { y = Compress<axis = 1>(x, keep) }""",
    [(noise(3, 40), ties(n) > 0) for n in (1, 17, 30)],
    "--dim n=1..40 --bound y=3x20",
    [(BAD_SHAPE, (noise(3, 40), [True] * 21))],
)
example(
    "top_few",
    """(float[n, 3] x) => (float[] y, int64[] i) <int64[1] k = {4}> { y, i = TopK<axis = 0>(x, k) }""",
    [(ties(n, 3),) for n in (4, 5, 70)] + [(np.full((6, 3), value),) for value in (np.inf, -np.inf)],
    "--dim n=1..70",
    [(BAD_SHAPE, (ties(3, 3),))],
)
for kind in ("float", "double", "int64"):
    example(
        f"top_many_{kind}",
        f"""({kind}[2, n] x, int64[1] k) => ({kind}[] y, int64[] i) {{ y, i = TopK<largest = 0>(x, k) }}""",
        [(ties(2, n) * ties(2, n), [k]) for n, k in ((1, 1), (2, 2), (33, 0), (129, 129), (300, 250))],
        "--dim n=1..300",
        [(BAD_SHAPE, (ties(2, 5), [6]))],
    )
example(
    "unique_values",
    """(float[n] x) => (float[] y, int64[] i, int64[] inverse, int64[] counts) {
        y, i, inverse, counts = Unique<sorted = 0>(x)
    }""",
    [(ties(n) * ties(n) + 0,) for n in (1, 9, 200)] + [(noise(200),)],
    "--dim n=1..200",
)
example(
    "unique_columns",
    """(int64[2, 30] x) => (int64[] y, int64[] i, int64[] inverse, int64[] counts) {
        y, i, inverse, counts = Unique<axis = 1>(x)
    }""",
    [(ties(2, 30),)],
)
example(
    "suppression",
    """(float[2, n, 4] boxes, float[2, 3, n] scores, int64[1] most, float[1] overlap, float[1] least)
    => (int64[] corners, int64[] centres) {
        corners = NonMaxSuppression(boxes, scores, most, overlap, least)
        centres = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap)
    }""",
    [
        (boxes(2, n), ties(2, 3, n), [most], [0.3], [least])
        for n, most, least in ((1, 5, 0), (60, 7, 0), (60, HUGE, -9), (37, 0, 0), (37, 9, 9))
    ],
    "--dim n=1..60",
)
example(
    "adaptive_regions",
    """(float[2, 3, 9, 11] x, float[n, 4] rois, int64[n] images) => (float[] mean, float[] most) {
        mean = RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5>(x, rois, images)
        most = RoiAlign<output_height = 2, output_width = 2, mode = "max",
                        coordinate_transformation_mode = "output_half_pixel">(x, rois, images)
    }""",
    [(noise(2, 3, 9, 11), [[1, 2, 17, 9], [3, 3, 3, 3], [-8, -5, 60, 70], [4, 4, 5, 6]], [0, 1, 1, 0])],
    "--dim n=1..4",
)

# Extents

EDGES = (-HUGE - 1, -8, -2, 0, 3, 7)
example(
    "slices",
    """(float[2, 7] x, int64[1] start, int64[1] end, int64[1] step) => (float[] any, float[] back)
    <int64[1] axes = {1}, int64[1] minus_two = {-2}> {
        any = Slice(x, start, end, axes, step)
        back = Slice(x, start, end, axes, minus_two)
    }""",
    [(noise(2, 7), [a], [b], [step]) for a, b, step in product((*EDGES, HUGE), EDGES, (2, -3))],
    refusals=[(BAD_SHAPE, (noise(2, 7), [0], [1], [0]))],
)
example(
    "split",
    """(float[7, 2] x, int64[2] sizes) => (float[] a, float[] b) { a, b = Split(x, sizes) }""",
    [(noise(7, 2), sizes) for sizes in ((0, 7), (4, 3))],
    refusals=[(BAD_SHAPE, (noise(7, 2), (4, 4)))],
)
example(
    "ranges",
    """(int64 start, int64 limit, int64 delta) => (int64[] y) { y = Range(start, limit, delta) }""",
    [(0, 10, 1), (9, -3, -5), (4, 4, 2), (5, 1, 3), (1, 5, -3)],
    "--bound y=10",
    [(BAD_SHAPE, (0, 11, 1)), (BAD_SHAPE, (0, 1, 0))],
)
example(
    "bounded_by_the_graph",
    """(bool[12] mask, float[1, 3] x) => (int64[] counted, float[] rows)
    <int64 zero = {0}, int64 one = {1}, int64[1] three = {3}> {
        ones = Cast<to = 7>(mask)
        count = ReduceSum(ones)
        limit = Squeeze(count)
        counted = Range(zero, limit, one)
        shape = Concat<axis = 0>(count, three)
        rows = Expand(x, shape)
    }""",
    [(mask, noise(1, 3)) for mask in (ties(12) > 0, [False] * 12, [True] * 12)],
)
example(
    "given_shapes",
    """(float[1, 3] x, int64[2] shape, int64 depth)
    => (float[] filled, float[] tiled, float[] resized, float[] hot)
    <int64[2] index = {1, -1}, float[2] values = {0, 5}> {
        filled = ConstantOfShape<value = float[1] {2}>(shape)
        tiled = Tile(x, shape)
        resized = Resize<mode = "linear">(x, , , shape)
        hot = OneHot(index, depth, values)
    }""",
    [(noise(1, 3), shape, depth) for shape, depth in (((1, 1), 2), ((4, 5), 6), ((2, 3), 3))],
    "--bound filled=4x5 --bound tiled=4x15 --bound resized=4x5 --bound hot=2x6",
    [(BAD_SHAPE, (noise(1, 3), (5, 1), 2)), (BAD_SHAPE, (noise(1, 3), (1, -1), 2))],
)
example(
    "reshapes",
    """(float[4, 6] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }""",
    [(noise(4, 6), shape) for shape in ((3, 8), (-1, 2), (0, -1))],
    "--bound y=12x8",
    [(BAD_SHAPE, (noise(4, 6), (5, 5))), (BAD_SHAPE, (noise(4, 6), (-1, -1)))],
)
example(
    "pads",
    """(float[4, 5] x, int64[4] pads) => (float[] filled, float[] mirrored) <float fill = {7}> {
        filled = Pad(x, pads, fill)
        mirrored = Pad<mode = "reflect">(x, pads)
    }""",
    [(noise(4, 5), pads) for pads in ((0, 0, 0, 0), (2, 1, 2, 3), (-1, 2, 1, -1))],
    "--bound filled=8x9 --bound mirrored=8x9",
    [(BAD_SHAPE, (noise(4, 5), (3, 0, 2, 0)))],
)

# Loops

DOUBLING = """(int64 trips, float[2] x) => (float[] y {outputs}) <bool go = {{1}}> {{
    y {names} = Loop(trips, go, x) <body = step (int64 i, bool on, float[2] a)
    => (bool more, float[2] b {each}) <float limit = {{100}}> {{
        b = Add(a, a)
        peak = ReduceMax<keepdims = 0>(b)
        more = Less(peak, limit)
    }}>
}}"""
STACKING = DOUBLING.format(outputs=", float[] peaks", names=", peaks", each=", float peak")
example(
    "loop_until",
    DOUBLING.format(outputs="", names="", each=""),
    [(trips, (1, 0.01)) for trips in (0, 3, HUGE)],
)
example(
    "loop_stacks",
    STACKING,
    [(3, (1, 2)), (HUGE, (1, 2)), (6, (0, 0))],
    "--bound peaks=6",
    [(BAD_SHAPE, (7, (0, 0)))],
)
GROWING = """(float[{first}, 2] x, int64 count) => (float[] y, float[] z)
<bool go = {{1}}, int64 most = {{6}}> {{
    trips = Min(count, most)
    y, z = Loop({trips}, go, x, x) <body = step (int64 i, bool on, float[?, 2] a, float[?, 2] b)
    => (bool more, float[?, 2] c, float[?, 2] d)
    <int64[1] rows = {{0}}, int64[1] last = {{-3}}, int64[1] end = {{99}}> {{
        more = Identity(on)
        total = ReduceSum(a, rows)
        {growth}
    }}>
}}"""
APPEND = "c = Concat<axis = 0>(a, total) d = Concat<axis = 0>(total, b)"
for name, growth in {
    "loop_appends": APPEND,
    "loop_doubles": "c = Concat<axis = 0>(a, a) d = Concat<axis = 0>(a, total)",
    "loop_slides": "e = Concat<axis = 0>(a, total) c = Slice(e, last, end) d = Mul(b, total)",
}.items():
    example(
        name,
        GROWING.format(first="n", trips="trips", growth=growth),
        [(noise(n, 2), count) for n, count in ((1, 0), (2, 1), (2, 9))],
        "--dim n=1..2",
    )
example(
    "loop_grows_to_bound",
    GROWING.format(first=0, trips="count", growth=APPEND),
    [(noise(0, 2), count) for count in (1, 5)],
    "--bound y=5x2",
    [(BAD_SHAPE, (noise(0, 2), 6))],
)
example(
    "loop_stacks_slices",
    """(float[9] x, int64[3, 1] starts) => (float[] y) <int64 trips = {3}, bool go = {1}> {
        y = Loop(trips, go) <body = step (int64 i, bool on)
        => (bool more, float[?] part) <int64[1] two = {2}> {
            more = Identity(on)
            start = Gather(starts, i)
            end = Add(start, two)
            part = Slice(x, start, end)
        }>
    }""",
    [(noise(9), [[4], [0], [7]])],
    refusals=[(BAD_SHAPE, (noise(9), [[4], [8], [0]]))],
)
example(
    "scan_lengths",
    """(int64[3] lengths, float[3, 2] first, float[3, 4, 2] x) => (float[] last, float[] sums) {
        last, sums = Scan(lengths, first, x) <num_scan_inputs = 1,
        body = step (float[2] a, float[2] b) => (float[2] c, float[2] d) { c = Add(a, b) d = Identity(c) }>
    }""",
    [((4, 1, 3), noise(3, 2), noise(3, 4, 2))],
    refusals=[(BAD_SHAPE, ((5, 1, 3), noise(3, 2), noise(3, 4, 2)))],
    opset=8,
)


@pytest.fixture(scope="module")
def examples(request, tmp_path_factory):
    return build_selected(request, EXAMPLES, tmp_path_factory.mktemp("examples"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(examples, name):
    examples.assert_right(name)


@pytest.mark.parametrize("extent", [6, 600])
def test_nan_is_the_greatest(extent):
    text = f"top (float[{extent}] x, int64[1] k) => (float[] y, int64[] i) {{ y, i = TopK(x, k) }}"
    model = Generated(write_model(text), "net", "--emit", "object")
    x = np.resize(floats(-0.0, np.nan, np.inf, 0, -np.nan, -np.inf), extent)
    _, order = Program([model], "program").run(model, [x, np.array([extent])])
    assert order.tolist() == sorted(range(extent), key=lambda i: (0, 0) if np.isnan(x[i]) else (1, -x[i]))


@pytest.mark.parametrize(
    ("name", "tensor"),
    [("ranges", "y"), ("reshapes", "y"), ("loop_stacks", "peaks"), ("loop_grows_to_bound", "y")],
)
def test_missing_bound_is_named(name, tensor):
    onnx.save(EXAMPLES[name].model, "net.onnx")
    assert f"--bound {tensor}=SHAPE" in onnx2cpp("net.onnx", status=3).stderr


@pytest.mark.parametrize(
    ("bound", "complaint"),
    [("z=3x20", "no node"), ("y=20", "rank"), ("y=2x20", "too small"), ("y=3x1..20", "largest")],
)
def test_wrong_bound(bound, complaint):
    onnx.save(EXAMPLES["compress"].model, "net.onnx")
    assert complaint in onnx2cpp("net.onnx", "--dim", "n=40", "--bound", bound, status=2).stderr


def test_bound_sets_the_capacity():
    onnx.save(EXAMPLES["compress"].model, "net.onnx")
    manifest = Generated("net.onnx", "net", "--dim", "n=40", "--bound", "y=3x20").manifest
    (dim,), (output,) = manifest["dims"], manifest["outputs"]
    assert (dim["min"], dim["max"], dim["from_caller"]) == (0, 20, False)
    assert (output["shape"], output["bytes"]) == ([3, dim["name"]], 3 * 20 * 4)
