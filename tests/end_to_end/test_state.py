"""--state: outputs that come back as the next call's inputs."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import corpus
from command import Generated, execute, find_folder, onnx2cpp, write_model
from generated import SharedLibrary, StatusError
from program import HOST_CXX, STRICT
from test_generated_code import CPP11, build

FRAMES = 200
BAD_SHAPE, BAD_STATE = "5", "7"

SUM = """sum (float[2] x, float[2] total) => (float[2] y, float[2] next) {
    next = Add(total, x)
    y = Add(next, total)
}"""

# Attention of each new token to all so far. The mask has the dimension that MASK stands for.
CACHE = """cache (float[2, tokens, 4] x, float[MASK] mask, float[2, past, 4] keys, float[2, past, 4] values)
    => (float[2, tokens, 4] y, float[2, ?, 4] all_keys, float[2, ?, 4] all_values) {
    all_keys = Concat<axis = 1>(keys, x)
    squares = Mul(x, x)
    all_values = Concat<axis = 1>(values, squares)
    transposed = Transpose<perm = [0, 2, 1]>(all_keys)
    scores = MatMul(x, transposed)
    whole_mask = WHOLE
    masked = Add(scores, whole_mask)
    weights = Softmax(masked)
    y = MatMul(weights, all_values)
}"""
TOTAL_MASK = CACHE.replace("MASK", "total").replace("WHOLE", "Identity(mask)")
PAST_MASK = CACHE.replace("MASK", "past").replace(
    "whole_mask = WHOLE",
    """count = Shape<start = 1, end = 2>(x)
    zeros = ConstantOfShape(count)
    whole_mask = Concat<axis = 0>(mask, zeros)""",
)
CACHE_STATES = ["--state=all_keys=keys", "--state=all_values=values"]
CACHE_OPTIONS = [*CACHE_STATES, "--dim=past=0..12", "--dim=tokens=1..4"]


def load(model, *options):
    Generated(model, "net", *options)
    return SharedLibrary(Path("net/net.json"), [HOST_CXX, *STRICT])


@pytest.mark.parametrize("emit", ["cpp", "object"])
@pytest.mark.parametrize("name", ["silero_vad", "dtln_1", "gtcrn"])
def test_streaming_model_tracks_onnx_runtime(name, emit):
    model = corpus.Model(find_folder("ONNX2CPP_MODELS") / name)
    states, shapes = dict(model.about["state"]), model.about["shapes"]
    options = [f"--state={output}={input}" for output, input in states.items()]
    options += [f"--shape={input}={'x'.join(map(str, shapes[input]))}" for input in shapes if shapes[input]]
    library = load(model.path, *options, "--emit", emit)
    names = [output.name for output in model.proto.graph.output]
    kept = {input: np.zeros(shapes[input], np.float32) for input in states.values()}
    for frame in range(FRAMES):
        feeds = model.feeds(frame) | kept
        expected = dict(zip(names, model.expected(feeds), strict=True))
        kept = {input: expected.pop(output) for output, input in states.items()}
        assert model.agrees(library.run(feeds), list(expected.values())), f"frame {frame}"


@pytest.mark.parametrize("emit", ["cpp", "object"])
@pytest.mark.parametrize("mask_covers", ["total", "past"])
def test_a_cache_grows_until_it_is_full(mask_covers, emit):
    model = write_model(TOTAL_MASK if mask_covers == "total" else PAST_MASK)
    more = ["--dim=total=1..16"] if mask_covers == "total" else []
    library = load(model, *CACHE_OPTIONS, *more, "--emit", emit)
    assert [port["name"] for port in library.manifest["inputs"] + library.manifest["outputs"]] == [
        "x",
        "mask",
        "y",
    ]
    assert library.manifest["states"][0]["max_shape"] == [2, 12, 4]
    session, rng = ort.InferenceSession(model), np.random.default_rng(0)

    def feeds(past, tokens):
        mask = rng.random(past + tokens if mask_covers == "total" else past, np.float32)
        return {"x": rng.standard_normal((2, tokens, 4), np.float32), "mask": mask}

    for _ in range(2):
        keys = values = np.zeros((2, 0, 4), np.float32)
        for tokens in (3, 1, 4, 1, 2, 1):
            past = keys.shape[1]
            # A call that is refused leaves the stream as it was.
            with pytest.raises(StatusError, match=BAD_SHAPE):
                library.run(feeds(past + 1, 2))
            given = feeds(past, tokens)
            expected, keys, values = session.run(None, given | {"keys": keys, "values": values})
            np.testing.assert_allclose(library.run(given)[0], expected, rtol=1e-4, atol=1e-6)
        with pytest.raises(StatusError, match=BAD_SHAPE):
            library.run(feeds(12, 1))
        library.reset()

    library.state[:] = 0xFF
    with pytest.raises(StatusError, match=BAD_STATE):
        library.run(feeds(0, 1))


def test_a_window_slides():
    model = write_model("""window (float[1] x, float[n] last) => (float y, float[?] next)
        <int64[1] start = {-3}, int64[1] end = {100}> {
        joined = Concat<axis = 0>(last, x)
        next = Slice(joined, start, end)
        y = ReduceSum<keepdims = 0>(joined)
    }""")
    library = load(model, "--state=next=last", "--dim=n=0..3")
    assert [library.run({"x": [2.0**i]})[0] for i in range(6)] == [1, 3, 7, 15, 30, 60]


def test_states_may_swap():
    model = write_model("""swap (float[1] a, float[1] b, float[1] x) => (float[1] y, float[1] sum) {
        y = Identity(a)
        both = Add(a, b)
        sum = Add(both, x)
    }""")
    library = load(model, "--state=b=a", "--state=sum=b")
    assert [library.run({"x": [i == 0]})[0][0] for i in range(8)] == [0, 0, 1, 1, 2, 3, 5, 8]


def test_a_quantized_state_starts_at_its_zero_point():
    model = write_model("""sum (float[2] x, int8[2] total) => (float[2] y, int8[2] next)
        <float scale = {0.5}, int8 zero = {-100}> {
        earlier = DequantizeLinear(total, scale, zero)
        y = Add(earlier, x)
        next = QuantizeLinear(y, scale, zero)
    }""")
    library = load(model, "--state=next=total")
    assert [library.run({"x": [1, 30]})[0].tolist() for _ in range(3)] == [[1, 30], [2, 60], [3, 90]]


def test_reset_from_c():
    body = """
        static unsigned char block[NET_STATE_BYTES + 2 * ONNX2CPP_ALIGNMENT];
        unsigned char* const state = block + (0 - (uintptr_t)block) % ONNX2CPP_ALIGNMENT;
        const float x[2] = {1, 2};
        float y[2];
        onnx2cpp_context context = {0};
        context.workspace = WORKSPACE;
        assert(net_reset(&context) == ONNX2CPP_BAD_STATE && net_run(&context, x, y) == ONNX2CPP_BAD_STATE);
        context.state = state + 4;
        assert(net_run(&context, x, y) == ONNX2CPP_BAD_STATE);
        context.state = state;
        state[3] = state[NET_STATE_BYTES] = 99;
        for (int stream = 0; stream < 2; ++stream) {
            assert(net_reset(&context) == ONNX2CPP_OK);
            assert(net_run(&context, x, y) == ONNX2CPP_OK && y[0] == 1 && y[1] == 2);
            assert(net_run(&context, x, y) == ONNX2CPP_OK && y[0] == 3 && y[1] == 6);
        }
        assert(state[NET_STATE_BYTES] == 99);"""
    execute(build(Generated(write_model(SUM), "net", "--state=next=total"), body))


def test_each_object_owns_its_state():
    body = """
        static net_model first;
        net_model second;
        const float x[2] = {1, 2};
        float y[2];
        assert(first.run(x, y) == ONNX2CPP_OK && first.run(x, y) == ONNX2CPP_OK && y[1] == 6);
        assert(second.run(x, y) == ONNX2CPP_OK && y[1] == 2);
        first.reset();
        assert(first.run(x, y) == ONNX2CPP_OK && y[1] == 2);
        assert(second.run(x, y) == ONNX2CPP_OK && y[1] == 6);"""
    execute(build(Generated(write_model(SUM), "net", "--state=next=total"), body, CPP11))


def write_set(number, inputs, outputs):
    folder = Path(f"data/test_data_set_{number}")
    folder.mkdir(parents=True, exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for position, array in enumerate(arrays):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(np.float32(array)), folder / f"{kind}_{position}.pb"
            )


def test_verify_takes_data_with_the_states():
    command = ["verify", write_model(SUM), "--state=next=total", "--test-data=data"]
    write_set(0, [[1, 2], [10, 20]], [[21, 42], [11, 22]])
    assert "call 3" in onnx2cpp(*command).stdout
    write_set(1, [[1, 2], [10, 20]], [[21, 42], [11, 23]])
    assert '"next"' in onnx2cpp(*command, status=1).stderr


def test_verify_takes_data_without_the_states_as_a_stream():
    command = ["verify", write_model(SUM), "--state=next=total", "--test-data=data"]
    write_set(0, [[1, 2]], [[1, 2]])
    write_set(1, [[5, 5]], [[7, 9]])
    onnx2cpp(*command)
    write_set(1, [[5, 5]], [[5, 5]])
    onnx2cpp(*command, status=1)


def test_commands_take_a_cache():
    model = write_model(CACHE.replace("MASK", "1").replace("WHOLE", "Identity(mask)"))
    assert "call 3" in onnx2cpp("verify", model, *CACHE_OPTIONS, "--per-layer").stdout
    # It fills up every three calls.
    assert "median" in onnx2cpp("bench", model, *CACHE_OPTIONS, "--seconds=0.01", "--per-layer").stdout

    np.save("x.npy", np.full((2, 1, 4), 3))
    np.save("mask.npy", [0])
    run = ["run", model, *CACHE_OPTIONS, "--input=x=x.npy", "--input=mask=mask.npy"]
    onnx2cpp(*run)
    assert np.all(np.load("net_outputs/y.npy") == 9)
    assert "leave out --state" in onnx2cpp(*run, "--input=keys=x.npy", status=2).stderr


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (SUM, ["--state=total=next"], "--state next=total"),
        (SUM, ["--state=nothing=total"], "not a tensor"),
        (SUM, ["--state=next=nothing"], "not an input"),
        (SUM, ["--state=next=total", "--state=y=total"], "two tensors"),
        (SUM, ["--state=next=total", "--const=total=1,2"], "constant"),
        (SUM.replace("[2]", "[n]"), ["--state=next=total", "--dim=n=1..4"], "never changes"),
        (PAST_MASK, [*CACHE_STATES, "--dim=past=5", "--dim=tokens=1"], "--dim past=0..255"),
        (PAST_MASK, ["--state=all_keys=mask", "--dim=past=5", "--dim=tokens=1"], "does not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_wrong_state_is_explained(model, options, message):
    assert message in onnx2cpp(write_model(model), *options, status=2).stderr
