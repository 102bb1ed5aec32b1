"""Each fault of a Python function fails, and is named."""

import ctypes
import platform

import ml_dtypes
import numpy as np
import pytest
from gemms import SMALL, causes, correct, failure_of, product
from numpy.lib.stride_tricks import as_strided

import gemmgate
from gemmgate._arrays import NumpyArrays


def one_row_more(array):
    return as_strided(array, (len(array) + 1, *array.shape[1:]))


def test_missing_k_is_named_and_the_repeat_line_repeats_it():
    def short(a, w, a_scale, w_scale):
        return correct(a[:, :128], w[:, :128], a_scale, w_scale)

    failure = failure_of(short, patterns="dense", seed=3)
    assert isinstance(failure, AssertionError)
    assert "k = 128..255 is missing" in str(failure)
    assert 'repeat: add select="e4m3-dense-9x32x256-seed3", m=9' in str(failure)
    with pytest.raises(gemmgate.GateFailure) as again:
        gemmgate.check(short, select="e4m3-dense-9x32x256-seed3", m=9)
    assert again.value.result.cases == failure.result.cases


def test_truncation_fails_unless_a_tolerance_is_declared():
    def truncating(a, w, a_scale, w_scale):
        bits = product(a, w, a_scale, w_scale).astype(np.float32).view(np.uint32)
        return (bits >> 16).astype(np.uint16)

    assert "truncat" in str(failure_of(truncating))
    assert "tolerance of 0.01" in str(gemmgate.check(truncating, tolerance=0.01, **SMALL))


def test_out_is_poisoned():
    def lazy(a, w, a_scale, w_scale, out):
        out[:-1] = correct(a, w, a_scale, w_scale)[:-1]

    def adding(a, w, a_scale, w_scale, out):
        with np.errstate(invalid="ignore"):
            out += correct(a, w, a_scale, w_scale)

    assert "never-written" in causes(failure_of(lazy))
    assert "dirty-output" in causes(failure_of(adding))


def test_write_past_out():
    def spilling(a, w, a_scale, w_scale, out):
        out[:] = correct(a, w, a_scale, w_scale)
        one_row_more(out.view(np.uint16))[-1, 3] = 0

    assert "first at row M + 0, column 3" in str(failure_of(spilling))


def test_write_before_an_input():
    def spilling(a, w, a_scale, w_scale):
        one_row_more(w_scale[::-1])[-1] = 0
        return correct(a, w, a_scale, w_scale)

    assert "wrote 1 byte before the start of w_scale" in str(failure_of(spilling))


@pytest.mark.parametrize("victim", ["a", "w", "a_scale", "w_scale"])
def test_written_input_fails_that_case_alone(victim):
    def writing(a, w, a_scale, w_scale):
        output = correct(a, w, a_scale, w_scale)
        if len(a) == 9:
            locals()[victim].view(np.uint8).flat[5] ^= 0x10
        return output

    failure = failure_of(writing, m=[9, 4], patterns="dense")
    assert f"wrote to {victim}, first at byte 5" in str(failure)
    assert [case.verdict for case in failure.result.cases] == ["fail", "pass"]


@pytest.mark.parametrize("victim", ["a", "w"])
def test_read_past_an_input(victim):
    def reading(a, w, a_scale, w_scale):
        operand = locals()[victim]
        beyond = one_row_more(operand.view(np.uint8))[-1, :1].view(operand.dtype).astype(float)
        return gemmgate.round_output(product(a, w, a_scale, w_scale) + beyond)

    failure = failure_of(reading, patterns="dense")
    assert causes(failure) == {"read-past-end"}
    assert f"past the end of {victim}," in str(failure)


def test_cached_result():
    cache = {}

    def caching(a, w, a_scale, w_scale):
        return cache.setdefault(a.shape, correct(a, w, a_scale, w_scale))

    assert "on a second launch" in str(failure_of(caching, patterns="dense"))


def test_promises_are_held_to():
    generator = np.random.default_rng(0)

    def shuffling(a, w, a_scale, w_scale):
        order = generator.permutation(a.shape[1])
        terms = a.astype(np.float32)[:, None, order] * w.astype(np.float32)[None, :, order]
        total = terms.cumsum(axis=2)[:, :, -1].astype(np.float64)
        return gemmgate.round_output(total * a_scale[:, None] * w_scale)

    def dense_rows(a, w, a_scale, w_scale, out):
        words = correct(a, w, a_scale, w_scale).view(np.uint16)
        as_strided(out.view(np.uint16), strides=words.strides)[:] = words

    assert "declare repeatable=False" in str(failure_of(shuffling, patterns="order"))
    gemmgate.check(shuffling, repeatable=False, **SMALL)
    gemmgate.check(dense_rows, **SMALL)
    assert causes(failure_of(dense_rows, stride_multiple=16)) == {"stride-ignored"}
    gemmgate.check(correct, stride_multiple=16, batch_invariant=True, **SMALL)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda c: c.astype(np.float32),
            "returned float32, and its output is declared as bfloat16",
        ),
        (lambda c: c.view(np.float16), "returned float16"),
        (lambda c: c.view(">u2"), "returned >u2"),
        (lambda c: c.T, "returned the shape [32, 9], not [9, 32]"),
        (lambda c: c.ravel(), "returned the shape [288]"),
        (lambda c: c[:1], "returned the shape [1, 32]"),
        (lambda c: c.tolist(), "returned list"),
        (lambda c: None, "returned NoneType"),
    ],
)
def test_result_is_never_converted(spoil, message):
    failure = failure_of(lambda *operands: spoil(correct(*operands)), patterns="dense")
    assert message in str(failure)


def test_returned_array_must_agree_with_out():
    def two_answers(a, w, a_scale, w_scale, out):
        out[:] = correct(a, w, a_scale, w_scale)
        return np.zeros(out.shape, ml_dtypes.bfloat16)

    assert "returned an array with other contents" in str(failure_of(two_answers))


def test_exception_fails_its_case_and_keeps_its_traceback():
    def raising(a, w, a_scale, w_scale):
        if len(a) == 9:
            raise KeyError("no tuning")
        return correct(a, w, a_scale, w_scale)

    failure = failure_of(raising, m=[9, 4], patterns="dense")
    assert "it raised KeyError: 'no tuning' (test_faults.py:" in str(failure)
    assert isinstance(failure.__cause__, KeyError)
    assert (failure.result.failed, failure.result.passed) == (1, 1)


def test_device_fault_fails_its_case_and_ends_the_run(monkeypatch):
    def lost(*_):
        raise RuntimeError("illegal memory access")

    def faulting(*operands):  # as on a GPU, where every later call fails too
        monkeypatch.setattr(NumpyArrays, "finish", lost)
        monkeypatch.setattr(NumpyArrays, "upload", lost)

    text = str(failure_of(faulting))
    assert "crashed: illegal memory access" in text and "INCOMPLETE" in text
    assert "cannot launch: illegal memory access after 1 of 9 cases" in text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the constant is x86's")
def test_rounding_mode_of_the_caller_does_not_reach_the_vectors():
    libm, toward_zero = ctypes.CDLL("libm.so.6"), 0xC00
    modes = set()

    def watching(a, w, a_scale, w_scale):
        mode = libm.fegetround()
        modes.add(mode)
        libm.fesetround(0)
        output = correct(a, w, a_scale, w_scale)
        libm.fesetround(mode)
        return output

    usual = gemmgate.check(correct, patterns="normal", **SMALL)
    libm.fesetround(toward_zero)
    try:
        result = gemmgate.check(watching, patterns="normal", **SMALL)
        modes.add(libm.fegetround())
    finally:
        libm.fesetround(0)
    assert result.data["vectors"] == usual.data["vectors"]
    assert modes == {toward_zero}
