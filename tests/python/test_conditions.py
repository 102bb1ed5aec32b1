"""What a caller may vary: a promise makes each fault a failure, and without it some are hazards."""

import ctypes
import os
import signal
import threading
import warnings

import ml_dtypes
import numpy as np
import pytest
from gemms import causes, correct, failure_of, product
from numpy.lib.stride_tricks import as_strided

import gemmgate

pytestmark = pytest.mark.filterwarnings("ignore::gemmgate.HazardWarning")

DENSE = {"shapes": "9x32x256", "m": 9, "patterns": "dense"}
EVERY_PROMISE = {
    "m_range": (0, None),
    "stride_multiple": 1,
    "weight_strides": 1,
    "alignment": 4,
    "special_codes": True,
    "large_offsets": True,
    "concurrent": True,
}


def hazards(function, **options):
    return {hazard.id for hazard in gemmgate.check(function, **(DENSE | options)).hazards}


def into_out(a, w, a_scale, w_scale, out):
    out[:] = correct(a, w, a_scale, w_scale)


@pytest.mark.parametrize("function", [correct, into_out])
def test_a_correct_function_has_no_hazard_and_keeps_every_promise(function):
    assert hazards(function) == set()
    assert hazards(function, strict=True, **EVERY_PROMISE) == set()


def test_each_promised_condition_is_really_made():
    seen = []

    def watching(a, w, a_scale, w_scale, out):
        seen.append((len(a), w.ctypes.data % 8, w.strides[0], a.strides[0], threading.get_ident()))
        into_out(a, w, a_scale, w_scale, out)

    gemmgate.check(watching, **DENSE, **EVERY_PROMISE)
    rows, offsets, w_strides, a_strides, threads = map(set, zip(*seen, strict=True))
    assert rows == {0, 9} and offsets == {0, 4} and len(threads) >= 3
    assert any(256 < stride < 4096 for stride in w_strides)
    assert 8 * max(a_strides) >= 2**32


def raises_on_no_rows(a, w, a_scale, w_scale):
    a.view(np.uint8).max()
    return correct(a, w, a_scale, w_scale)


def reads_nan_as_zero(a, w, a_scale, w_scale):
    return correct(np.where(np.isnan(a), a.dtype.type(0), a), w, a_scale, w_scale)


def refuses_nan(a, w, a_scale, w_scale):
    assert not np.isnan(a).any()
    return correct(a, w, a_scale, w_scale)


def has_32_bit_offsets(a, w, a_scale, w_scale):
    offsets = (np.arange(len(a)) * a.strides[0]).astype(np.int32)
    rows = b"".join(ctypes.string_at(a.ctypes.data + int(at), a.shape[1]) for at in offsets)
    return correct(np.frombuffer(rows, a.dtype).reshape(a.shape), w, a_scale, w_scale)


SCRATCH = {}


def shares_scratch(a, w, a_scale, w_scale):
    SCRATCH["sums"] = product(a, w, a_scale, w_scale)
    return gemmgate.round_output(SCRATCH["sums"])


@pytest.mark.parametrize(
    ("function", "options", "hazard", "promise"),
    [
        (raises_on_no_rows, {}, "empty-batch", {"m_range": (0, None)}),
        (reads_nan_as_zero, {"patterns": ["dense", "nanrows"]}, "special-codes", None),
        (refuses_nan, {"patterns": ["dense", "nanrows"]}, "special-codes", None),
        (has_32_bit_offsets, {"stride_multiple": 16}, "large-offsets", None),
        (shares_scratch, {}, "concurrent", None),
    ],
)
def test_a_hazard_fails_once_it_is_promised(function, options, hazard, promise):
    options = DENSE | options
    result = gemmgate.check(function, **options)
    assert [each.id for each in result.hazards] == [hazard]
    assert result.hazards[0] in [each for case in result.cases for each in case.hazards]
    assert "hazard" in str(result).lower()
    failure_of(function, **options, **(promise or {hazard.replace("-", "_"): True}))
    failure_of(function, **options, strict=True)


def test_nothing_unpromised_can_end_the_interpreter():
    def aborting(a, w, a_scale, w_scale):
        if len(a) == 0 or np.isnan(a).any():
            os.abort()
        return correct(a, w, a_scale, w_scale)

    assert hazards(aborting, patterns=["dense", "nanrows"]) == {"empty-batch", "special-codes"}


def test_a_function_that_cannot_run_in_a_fork_is_not_blamed():
    home = os.getpid()

    def homebound(a, w, a_scale, w_scale):
        assert os.getpid() == home
        return correct(a, w, a_scale, w_scale)

    assert hazards(homebound) == set()


@pytest.mark.parametrize(
    "fail", [os.abort, signal.pause, {}.popitem], ids=["dies", "hangs", "raises"]
)
@pytest.mark.parametrize("bound_m", [9, 40])
def test_nor_is_one_that_cannot_run_there_at_some_shapes(monkeypatch, fail, bound_m):
    monkeypatch.setattr("gemmgate._launcher._HANG_SECONDS", 3)
    home = os.getpid()

    def homebound(a, w, a_scale, w_scale):
        if len(a) == bound_m and os.getpid() != home:
            fail()
        return correct(a, w, a_scale, w_scale)

    assert not hazards(homebound, shapes="40x32x256", m=[9, 40], patterns=["dense", "nanrows"])


def test_a_lock_does_not_stall_overlapping_calls():
    lock = threading.Lock()

    def locking(*operands):
        with lock:
            return shares_scratch(*operands)

    assert hazards(locking, concurrent=True) == set()


def test_a_discarded_read_past_the_end_meets_an_unmapped_page():
    def prefetching(a, w, a_scale, w_scale):
        ctypes.string_at(w.ctypes.data + w.size, 1024)
        return correct(a, w, a_scale, w_scale)

    assert "crashed" in str(failure_of(prefetching, **DENSE))


def test_state_that_outlives_a_call():
    prepared = {}
    pool = np.empty((9, 32), ml_dtypes.bfloat16)

    def caching(a, w, a_scale, w_scale):
        return correct(a, prepared.setdefault(w.ctypes.data, w.copy()), a_scale, w_scale)

    def pooling(a, w, a_scale, w_scale):
        pool[: len(a)] = correct(a, w, a_scale, w_scale)
        return pool[: len(a)]

    assert causes(failure_of(caching, **DENSE)) == {"cached-operand"}
    failure_of(pooling, **DENSE)


def test_placements_are_tried_only_where_declared():
    def dense_weights(a, w, a_scale, w_scale):
        codes = as_strided(w.view(np.uint8), strides=(w.shape[1], 1))
        return correct(a, codes.view(w.dtype), a_scale, w_scale)

    def rounds_down(a, w, a_scale, w_scale):
        codes = ctypes.string_at(w.ctypes.data // 16 * 16, w.size)
        return correct(a, np.frombuffer(codes, w.dtype).reshape(w.shape), a_scale, w_scale)

    assert hazards(dense_weights) == hazards(rounds_down, alignment=16) == set()
    assert causes(failure_of(dense_weights, weight_strides=16, **DENSE)) == {"stride-ignored"}
    assert causes(failure_of(rounds_down, alignment=8, **DENSE)) == {"alignment"}


def test_a_fold_is_tested_as_far_as_it_declares():
    def folding(lost):
        def gemm(a, w, a_scale, w_scale, w_ref):
            scales = np.where(lost(w_ref.astype(int) - w_scale), 0, w_scale).astype(np.uint8)
            return gemmgate.round_output(product(a, w, a_scale, scales, "mxfp4"))

        return gemm

    keeps_14, has_hole = folding(lambda d: d > 14), folding(lambda d: d // 2 == 5)
    options = {"weights": "mxfp4", "select": ["*-spread*", "*-ties-*"], "m": 1}
    assert [each.id for each in gemmgate.check(keeps_14, **options).hazards] == ["scale-spread"]
    assert not gemmgate.check(keeps_14, binades=14, **options).hazards
    with pytest.raises(gemmgate.GateFailure, match="spread14"):
        gemmgate.check(has_hole, binades=14, **options)


@pytest.mark.parametrize("where", [{"select": "*-spread*"}, {"shapes": "8x72x256"}])
def test_every_fold_must_keep_each_code_for_8_binades(where):
    def loses_one_entry(a, w, a_scale, w_scale, w_ref):
        is_far = np.repeat((w_ref.astype(int) - w_scale == 8).T, 16, axis=1)
        for nibble in (0x0F, 0xF0):
            w = np.where(is_far & (w & nibble == 0x11 & nibble), w & (0xFF - nibble), w)
        return gemmgate.round_output(product(a, w, a_scale, w_scale, "mxfp4"))

    failure = failure_of(loses_one_entry, weights="mxfp4", m=8, **where)
    cases = failure.result.cases
    assert any("-spread8-" in case.vector and case.verdict == "fail" for case in cases)


def test_fail_fast_stops_at_the_first_failure():
    def zeros(a, w):
        return np.zeros((len(a), len(w)), np.uint16)

    assert failure_of(zeros).result.failed > 1
    assert failure_of(zeros, fail_fast=True).result.failed == 1


def test_a_single_case_with_a_hazard_passes_and_shows_it():
    (case,) = gemmgate.cases(shapes="9x32x256", m=9, patterns=["dense", "nanrows"])[1:]
    for function in (refuses_nan, reads_nan_as_zero):
        assert [each.id for each in gemmgate.check(function, case).hazards] == ["special-codes"]


def test_a_hazard_warns_and_is_never_raised():
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("error")
        gemmgate.check(raises_on_no_rows, **DENSE)
    assert [(each.category, each.filename) for each in shown] == [
        (gemmgate.HazardWarning, __file__)
    ]


def test_a_promise_is_tested_at_a_chosen_shape():
    assert not gemmgate.check(reads_nan_as_zero, shapes="9x32x256", m=9).hazards
    assert "nanrows" in str(failure_of(reads_nan_as_zero, special_codes=True))
