"""Sequences, optionals and strings beyond ONNX's tests: one build of each model against ONNX Runtime."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from command import Generated, in_parallel, onnx2cpp
from program import Program, StatusError
from values import all_tensors, named_tensors

BAD_INDEX, BAD_SHAPE = 2, 5
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def strings(*texts):
    return np.array(texts, object)


def words(count, letters, longest):
    return strings(
        *("".join(RANDOM.choice(list(letters), RANDOM.integers(longest + 1))) for _ in range(count))
    )


def each(**choices):
    """Every combination of values for the inputs."""
    return [
        {
            name: value if value is None or isinstance(value, list) else np.asarray(value)
            for name, value in zip(choices, values, strict=True)
        }
        for values in itertools.product(*choices.values())
    ]


def save(text, file="net.onnx"):
    onnx.save(
        onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 20, "ai.onnx.ml": 3]>\n' + text), file
    )
    return Path(file)


@dataclass
class Case:
    text: str
    options: str
    feeds: list


RAGGED = {"a": [floats(2)], "b": [floats(3)], "c": [floats(1)]}
BOTH = [False, True]
ROWS = [floats(1, 3), floats(4, 3), floats(200, 3)]


def split_case(attributes, letters):
    return Case(
        f"g (string[n] x) => (string[n, ?] y, int64[n] z) {{ y, z = StringSplit{attributes}(x) }}",
        "--shape x=1..40x9",
        each(x=[words(40, letters, 9), words(3, letters, 4), strings("")]),
    )


def n_gram_case(kind, pool, mode, x):
    return Case(
        f"""g ({kind}[2, n] x) => (float[2, 8] y) {{
            y = TfIdfVectorizer<mode = "{mode}", min_gram_length = 1, max_gram_length = 3, max_skip_count = 2,
                ngram_counts = [0, 3, 9], ngram_indexes = [7, 1, 2, 3, 4, 5, 6, 0],
                    pool_{kind}s = {json.dumps(pool)},
                weights = [0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>(x)
        }}""",
        "--dim n=1..60" + (" --dim x_bytes=3" if kind == "string" else ""),
        each(x=[x.reshape(2, -1), x[:2].reshape(2, 1), x[:8].reshape(2, 4)]),
    )


CASES = {
    "ragged_at_run_time_positions": Case(
        """g (float[2] a, float[3] b, float[1] c, int64 i, int64 j) => (seq(float[]) s, float[?] y) {
            two = SequenceConstruct(a, b)
            three = SequenceInsert(two, c, i)
            s = SequenceErase(three, j)
            y = SequenceAt(three, j)
        }""",
        "",
        each(**RAGGED, i=range(-2, 3), j=range(-3, 3)),
    ),
    "stack_at_run_time_positions": Case(
        """g (float[n, 3] x, float[3] a, int64 i, int64 j) => (float[3, ?] y, float[3] z, int64 count) {
            rows = SplitToSequence<keepdims = 0>(x)
            longer = SequenceInsert(rows, a, i)
            shorter = SequenceErase(longer, j)
            y = ConcatFromSequence<axis = -1, new_axis = 1>(shorter)
            z = SequenceAt(longer, j)
            count = SequenceLength(longer)
        }""",
        "--dim n=1..2000",
        each(x=ROWS, a=[floats(3)], i=[-1, 0, 1], j=[-2, -1, 0, 1]),
    ),
    "split_by_a_run_time_size": Case(
        """g (float[2, n] x, int64 size) => (seq(float[]) s, float[2, n] y) {
            s = SplitToSequence<axis = 1>(x, size)
            y = ConcatFromSequence<axis = 1>(s)
        }""",
        "--dim n=1..5",
        each(x=[floats(2, 5), floats(2, 2)], size=[1, 2, 5, 9]),
    ),
    "branches_of_different_lengths": Case(
        """g (bool p, float[2] a, float[3] b, float[1] c) => (seq(float[]) s, float[?] y, float[2] z) {
            s, z = If(p) <
                then_branch = t () => (seq(float[]) s1, float[2] z1)
                    { s1 = SequenceConstruct(b) z1 = Neg(a) },
                else_branch = e () => (seq(float[]) s2, float[2] z2)
                    { s2 = SequenceConstruct(a, b, c) z2 = Abs(a) }>
            longer = SequenceInsert(s, c)
            y = ConcatFromSequence<axis = 0>(longer)
        }""",
        "",
        each(p=BOTH, **RAGGED),
    ),
    "loop_that_appends": Case(
        """g (float[n, 3] x)
                => (float[?] y, float[3] total, float[n, 3] scanned) <float[3] zero = {0, 0, 0}> {
            rows = SplitToSequence<keepdims = 0>(x)
            count = SequenceLength(rows)
            first = SequenceConstruct(zero)
            s, total, scanned = Loop(count, "", first, zero) <body = b (int64 i, bool go, seq(float[]) old,
                    float[3] sum)
                    => (bool on, seq(float[]) new, float[3] next, float[3] row) {
                on = Identity(go)
                row = SequenceAt(rows, i)
                next = Add(sum, row)
                half = SequenceInsert(old, row)
                new = SequenceInsert(half, next)
            }>
            y = ConcatFromSequence<axis = 0>(s)
        }""",
        "--dim n=1..2000",
        each(x=ROWS),
    ),
    "loop_that_filters": Case(
        """g (float[n, 3] x) => (float[?, 3] y) <int64[1] axes = {0}, float zero = {0}, int64 one = {1}> {
            rows = SplitToSequence<keepdims = 0>(x, one)
            count = SequenceLength(rows)
            none = SequenceEmpty()
            s = Loop(count, "", none) <body = b (int64 i, bool go, seq(float[]) old)
                    => (bool on, seq(float[]) new) {
                on = Identity(go)
                row = SequenceAt(rows, i)
                sum = ReduceSum<keepdims = 0>(row)
                keep = Greater(sum, zero)
                new = If(keep) <
                    then_branch = t () => (seq(float[]) s1) { s1 = SequenceInsert(old, row) },
                    else_branch = e () => (seq(float[]) s2) { s2 = Identity(old) }>
            }>
            last = ReduceMax<keepdims = 0>(x, axes)
            all = SequenceInsert(s, last)
            y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
        }""",
        "--dim n=1..200",
        each(x=[*ROWS, -np.ones((2, 3), np.float32)]),
    ),
    "loop_that_reads_its_sequence": Case(
        """g (float[3] a, int64 trips) => (float[?, 3] y) <int64 end = {-1}> {
            first = SequenceConstruct(a)
            s = Loop(trips, "", first) <body = b (int64 i, bool go, seq(float[]) old)
                    => (bool on, seq(float[]) new) {
                on = Identity(go)
                last = SequenceAt(old, end)
                next = Add(last, a)
                new = SequenceInsert(old, next)
            }>
            y = ConcatFromSequence<axis = 0, new_axis = 1>(s)
        }""",
        "--bound s=301x3",
        each(a=[floats(3)], trips=[0, 1, 300]),
    ),
    "ragged_loop_that_ends_early": Case(
        """g (float[4] x, float limit) => (seq(float[]) s, float[?] sums) <int64 four = {4}, bool yes = {1},
                int64[1] zero = {0}, int64[1] one = {1}> {
            none = SequenceEmpty()
            s, sums = Loop(four, yes, none) <body = b (int64 i, bool go, seq(float[]) old)
                    => (bool on, seq(float[]) new, float sum) {
                end = Add(i, one)
                part = Slice(x, zero, end)
                sum = ReduceSum<keepdims = 0>(part)
                on = Less(sum, limit)
                new = SequenceInsert(old, part)
            }>
        }""",
        "",
        each(x=[np.ones(4, np.float32)], limit=np.float32([0, 2.5, 9])),
    ),
    "map_over_a_stack": Case(
        """g (float[n, 3] x, float[3] a) => (float[n, 3] y) {
            rows = SplitToSequence(x)
            s = SequenceMap(rows, a) <body = b (float[1, 3] row, float[3] by)
                    => (float[1, 3] out) { out = Mul(row, by) }>
            y = ConcatFromSequence<axis = 0>(s)
        }""",
        "--dim n=1..2000",
        each(x=ROWS, a=[floats(3)]),
    ),
    "optional_input": Case(
        """g (optional(float[1, 2, 4, 4]) x, optional(float16[2]) h, float[2, 2, 1, 1] w)
                => (optional(float[1, 2, 4, 4]) y, bool has) {
            given = OptionalHasElement(x)
            has = OptionalHasElement(h)
            y = If(given) <
                then_branch = t () => (optional(float[1, 2, 4, 4]) y1) {
                    image = OptionalGetElement(x)
                    mixed = Conv(image, w)
                    y1 = Optional(mixed)
                },
                else_branch = e () => (optional(float[1, 2, 4, 4]) y2)
                    { y2 = Optional<type = float[1, 2, 4, 4]>() }>
        }""",
        "",
        each(x=[None, floats(1, 2, 4, 4)], h=[None, np.ones(2, np.float16)], w=[floats(2, 2, 1, 1)]),
    ),
    "optional_through_a_loop": Case(
        """g (optional(float[3]) x, float[3] a, int64 trips) => (optional(float[3]) y) {
            y = Loop(trips, "", x) <body = b (int64 i, bool go, optional(float[3]) old)
                    => (bool on, optional(float[3]) new) {
                on = Identity(go)
                given = OptionalHasElement(old)
                next = If(given) <
                    then_branch = t () => (float[3] sum)
                        { last = OptionalGetElement(old) sum = Add(last, a) },
                    else_branch = e () => (float[3] first) { first = Identity(a) }>
                new = Optional(next)
            }>
        }""",
        "",
        each(x=[None, floats(3)], a=[floats(3)], trips=[0, 1, 500]),
    ),
    "strings_that_move": Case(
        """g (string[n] x, int64[3] i) => (string[?, ?] y, string[3] z, int64[2] shape)
                <string[2] known = {"", "a longer one"}, string wanted = {"ab"}, int64[1] axes = {0},
                    int64[2] twice = {2, 1}> {
            all = Concat<axis = -1>(known, x)
            row = Unsqueeze(all, axes)
            tiled = Tile(row, twice)
            y = Transpose(tiled)
            shape = Shape(y)
            picked = Gather(all, i)
            same = Equal(picked, wanted)
            longer = StringConcat(picked, picked)
            z = Where(same, picked, longer)
        }""",
        "--shape x=1..5x1..4",
        each(x=[strings("ab"), strings("é", "", "abcd", "ab")], i=[np.array([2, -1, 1])]),
    ),
    "strings_in_a_sequence": Case(
        """g (string[2] x, bool p) => (string[?] y) <string[1] other = {"something"}> {
            parts = SplitToSequence<axis = -1>(x)
            s = If(p) <
                then_branch = t () => (seq(string) s1) { s1 = SequenceInsert(parts, other) },
                else_branch = e () => (seq(string) s2) { s2 = Identity(parts) }>
            y = ConcatFromSequence<axis = -1>(s)
        }""",
        "--dim x_bytes=4",
        each(x=[strings("a", "bcde")], p=BOTH),
    ),
    "integers_as_strings": Case(
        """g (int64[6] a, uint64[2] b, int8[3] c) => (string[6] x, string[2] y, string[3] z) {
            x = Cast<to = 8>(a)
            y = Cast<to = 8>(b)
            z = CastLike(c, x)
        }""",
        "",
        each(
            a=[np.int64([0, 9, 10, -100, -(2**63), 2**63 - 1])],
            b=[np.uint64([1, 2**64 - 1])],
            c=[np.int8([-128, 127, -1])],
        ),
    ),
    "split_at_spaces": split_case("", "ab  "),
    "split_at_spaces_once": split_case("<maxsplit = 1>", "ab  "),
    "split_at_a_comma_twice": split_case('<delimiter = ",", maxsplit = 2>', "a,"),
    "split_at_an_overlapping_delimiter": split_case('<delimiter = "aba">', "ab"),
    "stop_words": Case(
        """g (string[n] x) => (string[?] y) {
            y = StringNormalizer<stopwords = ["a", "Ab"], case_change_action = "UPPER", locale = "C">(x)
        }""",
        "--shape x=1..50x3",
        each(x=[words(50, "aAbB{", 3), strings("A", "aB"), strings("z")]),
    ),
    "n_grams_of_integers": n_gram_case(
        "int64", [1, -2, 3, 1, 1, -2, 0, 3, 1, 1, -2, 0, 0, 0, 1], "TFIDF", RANDOM.integers(-2, 4, 120)
    ),
    "n_grams_of_strings": n_gram_case(
        "string",
        ["a", "ab", "", "a", "a", "b", "a", "ab", "b", "a", "a", "b", "b", "", "a"],
        "IDF",
        words(120, "ab", 3),
    ),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")

    def generate(name):
        case = CASES[name]
        return Generated(
            save(case.text, folder / f"{name}.onnx"), folder / name, *case.options.split(), name=name
        )

    return Program(in_parallel(generate, CASES), folder)


def run(program, name, feed):
    model = program.models[list(CASES).index(name)]
    given = {}
    for input_name, value in feed.items():
        given |= named_tensors(input_name, value)
    return program.run(model, [given.get(port["name"]) for port in model.manifest["inputs"]])


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(program, name):
    session = onnxruntime.InferenceSession(save(CASES[name].text))
    for feed in CASES[name].feeds:
        expected = all_tensors(session.run(None, feed))
        actual = run(program, name, feed)
        assert [(array.dtype, array.shape) for array in actual] == [
            (array.dtype, array.shape) for array in expected
        ], feed
        for ours, theirs in zip(actual, expected, strict=True):
            if ours.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
            else:
                np.testing.assert_array_equal(ours, theirs, str(feed))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_evaluator(name):
    onnx2cpp("verify", save(CASES[name].text), *CASES[name].options.split())


@pytest.mark.parametrize(
    ("name", "change", "status"),
    [
        ("ragged_at_run_time_positions", {"i": 3}, BAD_INDEX),
        ("ragged_at_run_time_positions", {"j": -4}, BAD_INDEX),
        ("stack_at_run_time_positions", {"j": 2}, BAD_INDEX),
        ("split_by_a_run_time_size", {"size": 0}, BAD_SHAPE),
        ("loop_that_reads_its_sequence", {"trips": 301}, BAD_SHAPE),
    ],
)
def test_bad_data_gives_a_status(program, name, change, status):
    with pytest.raises(StatusError, match=str(status)):
        run(program, name, CASES[name].feeds[0] | {key: np.array(value) for key, value in change.items()})


@pytest.mark.parametrize(
    ("text", "options", "status", "message"),
    [
        ("g (seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }", "", 2, "--shape x=LENGTH"),
        (
            "g (seq(float[2]) x) => (float[2] y) { y = Neg(x) }",
            "--shape x=2",
            3,
            "is a sequence, but must be a tensor",
        ),
        ("g (float[2] x) => (int64 y) { y = SequenceLength(x) }", "", 3, "needs a sequence"),
        ("g (string[2] x) => (string[2] y) { y = Identity(x) }", "", 2, "--dim x_bytes=N"),
        ("g (string[2] x) => (string[2] y) { y = Max(x, x) }", "--dim x_bytes=2", 3, "does not take strings"),
        ("g (float[2] x) => (string[2] y) { y = Cast<to = 8>(x) }", "", 3, "cannot give strings"),
    ],
)
def test_refusals(text, options, status, message):
    assert message in onnx2cpp(save(text), *options.split(), status=status).stderr


def test_run_reads_and_writes_strings():
    model = save("g (string[2] x, string[2] z) => (string[2] y) { y = StringConcat(x, z) }")
    np.save("x.npy", np.array(["né", "😀"]))
    np.save("z.npy", np.array([b"", b"cd"]))
    arguments = ["run", model, "--input", "x=x.npy", "-o", "out"]
    onnx2cpp(*arguments, "--input", "z=z.npy")
    assert np.char.decode(np.load("out/y.npy"), "utf-8").tolist() == ["né", "😀cd"]
    onnx2cpp(*arguments, "--const", "z=one,two", "--dim", "x_bytes=9")
    assert np.char.decode(np.load("out/y.npy"), "utf-8").tolist() == ["néone", "😀two"]
    assert "has 4 bytes" in onnx2cpp(*arguments, "--const", "z=,", "--dim", "x_bytes=3", status=2).stderr


def test_run_takes_sequences_and_leaves_out_what_is_absent():
    model = save(
        """g (seq(float[]) x, optional(float[2]) o) => (seq(float[]) y, optional(float[2]) p) {
            y = SequenceErase(x)
            p = Identity(o)
        }"""
    )
    elements = [floats(2), floats(1, 3), floats(1)]
    Path("x.pb").write_bytes(numpy_helper.from_list(elements).SerializeToString())
    onnx2cpp("run", model, "--input", "x=x.pb", "-o", "out")
    assert sorted(file.name for file in Path("out").iterdir()) == ["y_0.npy", "y_1.npy"]
    np.testing.assert_array_equal(np.load("out/y_1.npy"), elements[1])


@pytest.mark.parametrize(("count", "status"), [(1, 1), (2, 0), (3, 1)])
def test_verify_compares_the_length_of_a_sequence(count, status):
    x = floats(2)
    Path("input_0.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    Path("output_0.pb").write_bytes(numpy_helper.from_list([x] * count).SerializeToString())
    model = save("g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }")
    onnx2cpp("verify", model, "--test-data", ".", "--per-layer", status=status)
