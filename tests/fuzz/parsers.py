"""Runs libFuzzer on what onnx2cpp parses. What it learns and what fails stay in the output folder."""

import argparse
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import cases
from command import ROOT, Generated, execute, find_program, write_model
from operator_cases.registry import CASES
from traps.builder import Builder

FUZZER = ROOT / "build/bin/fuzz_parsers"
LARGEST_MODEL = 8000

OPTIONS_MODEL = """g (float[batch, n] x, float[batch, n] h, int64[2] shape, int8 k)
=> (float[?, ?] y, float[?, ?] next, int64[?, ?] found) {
    next = Add(x, h)
    e = Exp(next)
    y = Expand(e, shape)
    gain = Cast<to = 1>(k)
    scaled = Mul(x, gain)
    found = NonZero(scaled)
}"""
OPTIONS = [
    "dn=1..8:2\ndbatch=2\ncshape=2,1\nck=-3\nnnet\ntx86-64-v3,generic",
    "sx=1x4\nsh=1x1..4\nby=8x4\nbfound=2x3\nSnext=h\ntcortex-m4",
    "dn=4\nCExp=mine\nOe=float32[1,n]\noe",
    "dn=0..4\nCAdd=mine\nOAdd=input0\nonext\nofound",
]


def backend_models():
    """ONNX's tests, and again with all inputs but the first as initializers, so that they can change."""
    for file in sorted(Path(os.environ["ONNX2CPP_ONNX_TEST_DATA"]).glob("*/*/model.onnx")):
        model = onnx.load(file)
        yield model
        for position, value in enumerate(model.graph.input):
            data = file.parent / f"test_data_set_0/input_{position}.pb"
            if position > 0 and value.type.HasField("tensor_type") and data.exists():
                model.graph.initializer.append(onnx.load_tensor(data))
                model.graph.initializer[-1].name = value.name
        yield model


def model_seeds():
    own = [build(Builder(build.__name__)).model for build in CASES]
    own += [cases.from_seed(seed)[1].model for seed in range(100)]
    for models in (backend_models(), own):
        yield from (model.SerializeToString() for model in models if model.ByteSize() < LARGEST_MODEL)


def tensor_seeds():
    numbers = np.arange(6).reshape(2, 3)
    for dtype in ("f2", ">f4", "f8", "i1", "u8", "?", "S3", "<U2", ">U2"):
        for array in (numbers.astype(dtype), numbers.astype(dtype).T):
            np.save(file := io.BytesIO(), array)
            yield file.getvalue()
    for dtype in ("f2", "f4", "i8", "?", "U2"):
        yield numpy_helper.from_array(numbers.astype(dtype)).SerializeToString()


def option_seeds():
    write_model(OPTIONS_MODEL, "options.onnx")
    return map(str.encode, OPTIONS)


def weights_seeds():
    """It builds the program too, since that is generated code."""
    model = write_model("g (float[4] x) => (float[4] y) <float[4] w = {1, 2, 3, 4}> { y = Mul(x, w) }")
    code = Generated(model, "net", "--weights=file", "--target=generic")
    weights = Path("net/net.weights").read_bytes()
    Path("file.c").write_text(
        f"const unsigned char weights_file[] = {{{', '.join(map(str, weights))}}};\n"
        "const unsigned long weights_file_bytes = sizeof weights_file;\n"
    )
    sources = [*code.files(".cpp"), "-xc", "file.c", Path(__file__).with_suffix("") / "weights_header.c"]
    clang = find_program("clang++-22", "clang++")
    execute(clang, "-O1", "-fsanitize=fuzzer,address,undefined", "-Inet", *sources, "-o", "fuzz_weights")
    return [weights[:64]]


# Each subject's seeds, its longest input and its program.
SUBJECTS = {
    "importer": (model_seeds, LARGEST_MODEL, FUZZER),
    "model": (model_seeds, LARGEST_MODEL, FUZZER),
    "tensor": (tensor_seeds, 400, FUZZER),
    "options": (option_seeds, 200, FUZZER),
    "weights": (weights_seeds, 64, "./fuzz_weights"),
}


def fuzz(subject, seconds, flags):
    """Whether it found no fault."""
    seeds, longest, program = SUBJECTS[subject]
    Path("corpus").mkdir(exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds())):
        Path(f"corpus/seed_{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20", "-rss_limit_mb=4000"]
    environment = os.environ | {"ONNX2CPP_FUZZ": subject}
    # These settings double the speed.
    environment.setdefault("ASAN_OPTIONS", "malloc_context_size=0:detect_stack_use_after_return=0")
    flags = ["-entropic=0", "-print_funcs=0", "-print_final_stats=1", *flags]
    result = subprocess.run([program, "corpus", *limits, *flags], env=environment)
    return result.returncode == 0 and not any(Path().glob("bug-*"))


def main():
    parser = argparse.ArgumentParser(
        prog="./dev fuzz parsers",
        description=__doc__,
        epilog="Other flags go to libFuzzer.",
        allow_abbrev=False,
    )
    parser.add_argument("--only", nargs="+", choices=SUBJECTS, default=list(SUBJECTS), help="default: all")
    parser.add_argument("--seconds", type=int, default=300, help="for each (default: 300)")
    parser.add_argument("--output", type=Path, default=ROOT / "build/fuzz", help="default: build/fuzz")
    arguments, flags = parser.parse_known_args()
    output, failed = arguments.output.resolve(), []
    for subject in arguments.only:
        (output / subject).mkdir(parents=True, exist_ok=True)
        os.chdir(output / subject)
        if not fuzz(subject, arguments.seconds, flags):
            failed.append(subject)
            print(f"Fuzzing {subject} found a fault. Its input is in {output / subject}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
