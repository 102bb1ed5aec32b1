"""A run is green only on evidence, and every report shows what was not tested."""

import re
from pathlib import Path

import pytest
from program import SAMPLE, SAMPLE_NEXT, refused, results, run
from reporting import check_verdict, gate_arguments, junit, write_results

REPORTS = ("results.json", "index.html", "summary.md", "junit.xml")


def generate(shape, patterns):
    run("generate", "--shape", shape, "--weights", "e4m3", "--pattern", patterns, "-o", "v.h5")


def gate(*names, status, more=(), plugin=SAMPLE):
    arguments = gate_arguments("v.h5", *names, plugin=plugin)
    return run(*arguments, *more, "--report", "r", status=status)


def every_report_says(*texts):
    for name in REPORTS:
        content = Path("r", name).read_text()
        assert [text for text in texts if text not in content] == [], name


@pytest.mark.parametrize(
    ("accumulator", "shape", "pattern"),
    [
        ("narrow", "8x16x1024", "normal"),
        ("promoted", "2x4x16384", "normal"),
        ("f32", "8x16x256", "order"),
    ],
)
def test_zeros_never_pass(accumulator, shape, pattern):
    generate(shape, pattern)
    assert "tests its values" in gate(f"zeros/{accumulator}", status=2)
    check_verdict("r", "NOT TESTED", 2)
    refused("report", "r")
    generate(shape, pattern + ",dense")
    gate(f"zeros/{accumulator}", status=1)


def test_one_tested_configuration_does_not_carry_another():
    generate("8x16x256", "normal")
    tolerant = ["--tolerance", 0.99]
    gate("good/lossy", status=0, more=tolerant)
    assert "zeros/f32 has no case" in gate("good/lossy", "zeros/f32", status=2, more=tolerant)
    assert results("r")["summary"]["tested_too_little"] == ["zeros/f32"]


def test_order_vectors_are_there_for_their_bits_and_leave_no_gap():
    generate("8x16x1024", "order,dense")
    assert "values untested" not in gate("thin/narrow", status=0)
    assert any(case.get("zeros_would_pass") for case in results("r")["results"])


def test_cases_without_evidence_are_shown_beside_a_pass():
    generate("8x16x1024", "normal,dense")
    text = gate("thin/narrow", status=0)
    assert re.search(r"values untested in \d+ cases.*: normal at K = 1024", text)
    for case in results("r")["results"]:
        assert case.get("zeros_would_pass", False) == ("normal" in case["vector"])
    every_report_says("zeros")


def test_an_audit_of_zeros_against_zeros_is_not_green():
    generate("8x16x256", "order")
    sides = ["audit", SAMPLE, SAMPLE_NEXT, "--vectors", "v.h5", "--filter"]
    assert "tests its values" in refused(*sides, "zeros/f32")
    assert "identical" in run(*sides, "audit/same")
    assert "CHANGED" in run(*sides, "audit/reordered", status=1)


def test_a_case_that_expects_zeros_does_not_vouch_for_an_audit():
    shapes = ["--shape", "4x8x2", "--shape", "4x8x256"]
    run("generate", "--weights", "e4m3", *shapes, "--pattern", "order", "-o", "v.h5")
    sides = ["audit", SAMPLE, SAMPLE_NEXT, "--vectors", "v.h5", "--filter"]
    assert "tests its values" in refused(*sides, "zeros/f32", "--report", "r")
    assert {case["relative_error"] for case in results("r")["results"]} == {0, 1}
    assert "identical" in run(*sides, "audit/same")


def test_a_tolerance_is_a_relative_error_at_long_k_too():
    generate("8x16x4096", "dense,normal")
    assert "the tolerance is 0.02" in gate("thin/lossy", status=1)


@pytest.mark.parametrize("command", ["gate", "bench --shape 4x8x1 --rounds 3"])
def test_a_launcher_that_declines_most_cases_is_not_tested(command):
    arguments = ["--kernels", SAMPLE, "--filter", "thin/only-k1", "--filter", "good/declines"]
    assert "thin/only-k1 gave an output in only" in refused(
        *command.split(), *arguments, "--report", "r"
    )
    check_verdict("r", "NOT TESTED", 2)
    every_report_says("thin/only-k1", "no plan")
    rows = results("r").get("bench", {"rows": []})["rows"]
    assert all((row["rank"] == "failed") == (row["kernel"] == "thin/only-k1") for row in rows)


def test_a_launcher_that_declines_every_ragged_k_passes():
    assert "declined: ragged" in run("gate", "--kernels", SAMPLE, "--filter", "thin/aligned-k")


def test_results_without_the_fields_of_evidence_are_held_to_the_same_rule():
    generate("8x16x1024", "normal")
    gate("zeros/narrow", status=2)
    refused("gate", "--kernels", SAMPLE, "--filter", "thin/only-k1", "--report", "declined")
    for folder, problem in [("r", "tests its values"), ("declined", "an output in only")]:
        data = results(folder)
        del data["values_tested_elsewhere"], data["filters"]
        for case in data["results"]:
            case.pop("skip", None)
            case.pop("zeros_would_pass", None)
        assert problem in refused("report", write_results("old", data))


def test_a_known_crash_in_every_case_is_no_pass():
    generate("8x16x32", "dense")
    Path("known.toml").write_text('[[failure]]\nkernel = "*"\nreason = "r"\nexpires = 2999-01-01')
    for names in (["thin/exits"], ["thin/exits", "good/plain"], ["thin/idle"]):
        text = gate(*names, status=2, more=["--known-failures", "known.toml"])
        assert f"{names[0]} gave an output in only 0" in text
        check_verdict("r", "NOT TESTED", 2)


def test_a_known_failure_where_zeros_would_pass_is_no_evidence():
    generate("8x16x256", "order")
    Path("known.toml").write_text('[[failure]]\nkernel = "*"\nreason = "r"\nexpires = 2999-01-01')
    text = gate("thin/zeros-or-nan", status=2, more=["--known-failures", "known.toml"])
    assert "tests its values" in text and results("r")["summary"]["known"] == 1


def test_an_old_side_that_declined_most_cases_is_not_identical():
    text = run("audit", SAMPLE, "--pair", "thin/only-k1", "audit/reordered", status=1)
    assert "the old side ran only" in text


def test_a_shape_that_was_asked_for_must_run():
    arguments = ["gate", "--kernels", SAMPLE, "--filter", "thin/aligned-k", "--shape", "4x8x64"]
    run(*arguments)
    assert "no case ran at --shape 4x8x65" in refused(*arguments, "--shape", "4x8x65")


def test_a_configuration_that_a_filter_names_must_run():
    generate("8x16x32", "dense")
    names = ["good/plain", "mixed/other-format"]
    assert "mixed/other-format ran no case" in gate(*names, status=2, plugin=SAMPLE_NEXT)
    check_verdict("r", "NOT TESTED", 2)
    assert junit("r").find("testsuite[@name='mixed/other-format']").get("errors") == "1"
    every_report_says("mixed/other-format")
    filters = [f"--filter={name}" for name in names]
    audit = ["audit", SAMPLE_NEXT, SAMPLE_NEXT, "--vectors", "v.h5"]
    assert "mixed/other-format" in refused(*audit, *filters)
    assert "mixed/other-format" in refused("bench", "v.h5", "--kernels", SAMPLE_NEXT, *filters)


def test_a_configuration_whose_format_the_file_lacks_is_shown():
    generate("8x16x32", "dense")
    assert "mixed/other-format" in gate("mixed/*", status=0, plugin=SAMPLE_NEXT)
    check_verdict("r", "PASS", 0)
    every_report_says("mixed/other-format")
