"""Causes of faults that the planted ones do not cover. causes.hip names each after its cause."""

import re

import pytest
from program import BUILD, ROOT, results, run

CAUSES = BUILD / "tests" / "causes.so"
SOURCE = (ROOT / "tests" / "cli" / "causes.hip").read_text()
FAULTS = re.findall(r'add\("((?!unpromised)[\w-]+/[\w-]+)"', SOURCE)


def gate(name, *more, status=1):
    run("gate", *more, "--kernels", CAUSES, "--filter", name, "--report", "r", status=status)
    return results("r")["results"]


def causes(cases):
    return {case["cause"] for case in cases if case.get("cause")}


def diagnosis(name, pattern, shape="33x40x256", weights="e4m3"):
    run("generate", "--shape", shape, "--weights", weights, "--pattern", pattern, "-o", "v.h5")
    (case,) = gate(name, "v.h5", "--m", shape.split("x")[0])
    return case["diagnosis"]


@pytest.mark.parametrize("name", FAULTS)
def test_some_case_names_the_cause_and_none_names_another(name):
    assert causes(gate(name)) == {name.split("/")[0]}


def test_each_path_gets_its_own_cause():
    cases = gate("two-paths")
    assert causes(case for case in cases if case["m"] <= 8) == {"zero-output"}
    assert causes(case for case in cases if case["m"] > 8) == {"gain"}


def test_probes_tell_what_the_kernel_really_took():
    assert "row 0 takes that of 1, 1 takes that of 2, 2 takes that of 0" in diagnosis(
        "scale-row/rotated", "wide"
    )
    assert "0.5 as 0.75" in diagnosis("code-value/e2m1-subnormal", "wide", weights="mxfp4")
    moves = re.findall(r"(\d+) meets weight (\d+)", diagnosis("misplaced-k/rotated", "readback"))
    assert moves and all(int(met) == int(k) // 3 * 3 + (int(k) + 1) % 3 for k, met in moves)


def test_regular_weights_do_not_make_a_decoder_look_like_an_index():
    text = diagnosis("zero-point/twos-complement", "readback", "33x64x512", "int4")
    assert "two's complement" in text


def test_a_cached_operand_is_named():
    texts = [case["diagnosis"] for case in gate("cached-operand/scales") if case.get("cause")]
    assert any("ignores new bytes in w_scale at the old address" in text for text in texts)


def test_a_kernel_that_does_not_repeat_is_never_said_to_race():
    assert causes(gate("last-split-wins")) == {"race"}
    cases = gate("last-split-wins-unrepeatable")
    assert causes(cases) <= {"missing-k"}
    assert not any("race" in case.get("diagnosis", "") for case in cases)


@pytest.mark.parametrize(
    ("name", "text"),
    [("nan", "a NaN in a gives a number"), ("e8m0-zero", "E8M0 0"), ("spread", "fold")],
)
def test_a_hazard_has_its_cause_too(name, text):
    cases = gate(f"unpromised/{name}", status=0)
    assert any(text in hazard["text"] for case in cases for hazard in case.get("hazards", []))
