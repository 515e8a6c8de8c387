"""Runs a case through a back end, and judges the results."""

import re
import shutil

import numpy as np
import onnx

from cases import EMULATED
from command import Generated, onnx2cpp, runs_here
from emulation import toolchains
from linking import QuickProgram
from program import HOST, StatusError, cross_toolchain, with_sanitizers

# As a share of an output's largest magnitude, or of 1. Layers keep their results near 1.
TOLERANCES = {"": 1e-4, "float16": 1e-2, "int8": 0.15}
FLOAT16_ARITHMETIC_TOLERANCE = 0.03
SANITIZERS = {"address": with_sanitizers(), "thread": with_sanitizers("thread")}
REFUSALS = re.compile(r"dimension|shape|extent|index", re.IGNORECASE)


def toolchain_for(settings):
    if settings.route in EMULATED:
        return cross_toolchain(settings.target)
    return SANITIZERS.get(settings.route, HOST)


def can_run(settings):
    if settings.route not in EMULATED:
        return settings.route == "opencl" or runs_here(settings.target)
    try:
        return bool(toolchains.toolchain_for(settings.target))
    except toolchains.MissingToolError:
        return False


def input_options(case, inputs, folder):
    for tensor, array in zip(case.net.inputs, inputs, strict=True):
        np.save(folder / f"{tensor.name}.npy", array)
        yield f"--input={tensor.name}={folder / tensor.name}.npy"


def compiled(case, threads, folder):
    """A function from inputs to outputs."""
    route, model, options = case.settings.route, folder / "net.onnx", case.options(threads)

    def through_jit(inputs):
        words = ["run", model, "-o", folder / "outputs", *options, *input_options(case, inputs, folder)]
        result = onnx2cpp(*words, status=None)
        if result.returncode == 2 and REFUSALS.search(result.stderr):
            raise StatusError(result.stderr)
        assert result.returncode == 0, f"exit status {result.returncode}: {result.stderr}"
        return [np.load(folder / "outputs" / f"{each.name}.npy") for each in case.outputs]

    if route in ("jit", "evaluator", "opencl"):
        return through_jit
    emit = "object" if route.endswith("object") else "cpp"
    generated = Generated(model, folder / f"threads_{threads}", "--emit", emit, *options)
    program = QuickProgram([generated], folder / f"program_{threads}", toolchain_for(case.settings))

    def between_guards(inputs):
        outputs = program.run(generated, inputs)
        if not program.toolchain.emulator:
            program.run(generated, inputs, at_start=True)
        return outputs

    return between_guards


def assert_close(case, tensor, actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"wrong shape: {tensor.name} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    )
    if expected.dtype.kind == "f":
        allowed = TOLERANCES[case.settings.weight_type]
        allowed += FLOAT16_ARITHMETIC_TOLERANCE * (case.settings.arithmetic == "float16")
        allowed *= np.abs(expected).max(initial=1)
    else:
        allowed = int(tensor.in_doubt)
    errors = np.abs(actual.astype(np.float64) - expected)
    wrong = np.argwhere(~(errors <= allowed))
    assert len(wrong) == 0, (
        f"wrong values: {len(wrong)} of {tensor.name}{expected.shape} from {wrong[0]} to {wrong[-1]},"
        f" by up to {errors.max():g} where {allowed:g} is allowed"
    )


def assert_like_evaluator(case, folder):
    inputs = input_options(case, [each.value for each in case.net.inputs], folder)
    largest = max(np.abs(each.value.astype(float)).max(initial=1) for each in case.outputs)
    is_float = case.outputs[0].value.dtype.kind == "f"
    allowed = TOLERANCES[""] * largest if is_float else max(each.in_doubt for each in case.outputs)
    options = case.options(case.settings.threads)
    onnx2cpp("verify", folder / "net.onnx", *options, *inputs, "--rtol=0", f"--atol={allowed:g}")


def assert_right(case, folder):
    """Leaves the model and its generated code in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "net.onnx")
    run_model = compiled(case, case.settings.threads, folder)
    compares_bits = case.settings.threads > 1 and case.settings.route not in SANITIZERS
    run_serially = compiled(case, 1, folder) if compares_bits else None
    for run in case.runs():
        try:
            outputs = run_model(run.inputs)
        except StatusError as error:
            assert run.may_be_refused, f"failure status: {error}"
            continue
        if run.expected is None:
            continue
        for tensor, actual, expected in zip(case.outputs, outputs, run.expected, strict=True):
            assert_close(case, tensor, actual, expected)
        for tensor, a, b in zip(
            case.outputs, outputs, run_serially(run.inputs) if run_serially else outputs, strict=True
        ):
            assert a.tobytes() == b.tobytes(), f"other bits with threads: {tensor.name}"
    if case.settings.route == "evaluator":
        assert_like_evaluator(case, folder)
