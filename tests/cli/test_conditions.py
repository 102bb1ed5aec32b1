"""What a caller may vary: each condition catches its fault, or shows it as a hazard."""

import pytest
from program import BUILD, results, run

CONDITIONS = BUILD / "tests" / "conditions.so"
SANITIZED = BUILD / "tests" / "conditions-sanitized.so"


@pytest.fixture(autouse=True)
def vectors(in_empty_folder):
    patterns = ["--pattern", "dense", "--pattern", "nanrows"]
    run("generate", "--shape", "33x24x64", "--weights", "e4m3", *patterns, "-o", "v.h5")


def gate(name, *more, status=0, m="33", plugin=CONDITIONS):
    choice = ["--kernels", plugin, "--filter", name, "--m", m]
    run("gate", "v.h5", *choice, "--report", "r", *more, status=status)
    return results("r")["results"]


def hazards(cases):
    return {hazard["id"] for case in cases for hazard in case.get("hazards", [])}


def failures(cases):
    return [case for case in cases if case["verdict"] == "fail"]


@pytest.mark.parametrize("plugin", [CONDITIONS, SANITIZED])
def test_a_correct_kernel_keeps_every_promise(plugin):
    cases = gate("right/everything", "--strict", m="1,2,33", plugin=plugin)
    assert len(cases) == 6
    for case in cases:
        assert case["verdict"] == "pass" and "hazards" not in case and "note" not in case
        # Only an unaligned launch reaches the second kernel.
        assert case["launched"] == ["gemm<(Flaw)0>", "pack_rows"]


def test_a_declared_alignment_replaces_the_one_that_strides_imply():
    assert hazards(gate("right/aligned", "--strict")) == set()


def test_a_capture_that_is_refused_spoils_no_later_case():
    cases = gate("right/waits", "--vector", "*dense*", m="1..4")
    assert len(cases) == 4
    assert all(case["note"].startswith("cannot be captured in a graph") for case in cases)


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        ("declines", ["declined rows that lie", "declined M = 0", "cannot be captured"]),
        ("untried", ["declares large_offsets()", "declares concurrent()", "declares weight_str"]),
    ],
)
def test_every_check_that_was_not_made_has_its_note(name, starts):
    (case,) = gate(f"noted/{name}", "--vector", "*dense*")
    report = run("report", "r")
    for line, start in zip(case["note"].splitlines(), starts, strict=True):
        assert line.startswith(start) and f"noted/{name} {start}" in report


@pytest.mark.parametrize(
    ("name", "check", "cause"),
    [
        ("alignment", "alignment", "alignment"),
        ("implied-alignment", "alignment", "alignment"),
        ("ldw", "strides", "stride-ignored"),
        ("prefetches", "unmapped", "read-past-end"),
        ("caches-weights", "new-weights", "cached-operand"),
        ("keeps-address", "other-buffers", "kept-state"),
        ("keeps-stream", "relaunch", "wrong-stream"),
        ("host-turns", "graph", "graph-replay"),
        ("compute-units", "compute-units", "compute-units"),
    ],
)
def test_a_condition_catches_its_fault_and_names_it(name, check, cause):
    (case,) = gate(f"wrong/{name}", "--vector", "*dense*", status=1)
    assert (case["check"], case["cause"]) == (check, cause)


@pytest.mark.parametrize(
    ("name", "hazard", "check"),
    [
        ("nan-as-zero", "special-codes", "exact"),
        ("traps-on-nan", "special-codes", "crash"),
        ("offsets-32", "large-offsets", "large-offsets"),
        ("shares-scratch", "concurrent", "concurrent"),
        ("empty-grid", "empty-batch", "empty-batch"),
        ("aborts", "empty-batch", "empty-batch"),
    ],
)
def test_a_hazard_fails_once_it_is_promised(name, hazard, check):
    assert hazards(gate(f"hazard/{name}")) == {hazard}
    for cases in gate(f"promised/{name}", status=1), gate(f"hazard/{name}", "--strict", status=1):
        assert {case["check"] for case in failures(cases)} == {check}
        assert hazards(cases) == set()


def test_excused_values_are_no_evidence():
    (case,) = [case for case in gate("hazard/nan-as-zero") if "nanrows" in case["vector"]]
    assert case["verdict"] == "pass" and case["values_excused"]
    assert "special_codes() or --strict" in case["hazards"][0]["text"]
    gate("hazard/nan-as-zero", "--vector", "*nanrows*", status=2)


def test_a_hazards_crash_leaves_the_usual_process_alone():
    # M = 1 passes only in a process that has already seen the case before it.
    gate("hazard/aborts", "--vector", "*dense*", m="1", status=1)
    assert hazards(gate("hazard/aborts", "--vector", "*dense*", m="1,33")) == {"empty-batch"}


def test_an_unwritten_value_is_a_failure_only_if_it_reaches_an_output():
    def sanitize(name, *more, status):
        return gate(name, "--vector", "*dense*", *more, status=status, plugin=SANITIZED)

    assert hazards(sanitize("unwritten/selected-away", status=0)) == {"unwritten-read"}
    (strict,) = sanitize("unwritten/selected-away", "--strict", status=1)
    (compared,) = sanitize("unwritten/compared", status=1)
    assert strict["cause"] == compared["cause"] == "uninitialized"
    gate("unwritten/compared", "--vector", "*dense*")  # its values alone do not show it


@pytest.mark.parametrize("name", ["flags/atomic", "flags/volatile"])
def test_a_flag_that_nobody_clears_fails_with_and_without_the_sanitizer(name):
    # It shows only if a reader's block runs before its writer's, and each case has its own order.
    plain = failures(gate(name, "--vector", "*dense*", m="22..33", status=1))
    assert {(case["check"], case["cause"]) for case in plain} == {
        ("relaunch", "unwritten-workspace")
    }
    (sanitized,) = gate(name, "--vector", "*dense*", status=1, plugin=SANITIZED)
    assert (sanitized["check"], sanitized["cause"]) == ("sanitizer", "uninitialized")


@pytest.mark.parametrize("plugin", [CONDITIONS, SANITIZED])
def test_a_flag_may_be_cleared_by_an_exchange(plugin):
    assert not failures(gate("flags/cleared", plugin=plugin))


@pytest.mark.parametrize(("name", "wrong_m"), [("waits-if-small", 33), ("waits-if-large", 2)])
def test_a_path_that_cannot_be_captured_excuses_no_other(name, wrong_m):
    cases = gate(f"wrong/{name}", "--vector", "*dense*", m="2,33", status=1)
    assert [(case["m"], case["check"]) for case in failures(cases)] == [(wrong_m, "graph")]


def test_a_kernel_that_is_wrong_anyway_gets_no_line_about_special_codes():
    assert hazards(gate("wrong/everywhere", status=1)) == {"special-codes"}
    assert "hazard special-codes" not in run("report", "r", status=1)
    gate("hazard/nan-as-zero")
    assert "hazard special-codes" in run("report", "r")


def test_a_report_can_be_read_back_after_a_hazard_that_left_no_output():
    gate("hazard/traps-on-nan")
    assert "hazard special-codes" in run("report", "r")
