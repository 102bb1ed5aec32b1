"""A plug-in that asks for a layout on each side. tests/python checks every layout's bytes."""

import pytest
from program import BUILD, results, run

KERNELS = BUILD / "tests" / "layouts.so"


def test_right_kernels_pass_under_all_conditions():
    run("gate", "--kernels", KERNELS, "--filter", "right/*", "--report", "r")
    cases = [case for case in results("r")["results"] if case["verdict"] != "skip"]
    assert {case["kernel"] for case in cases} == {"right/block", "right/8"}
    assert {case["m"] % 4 for case in cases} == {0, 1, 2, 3}


@pytest.mark.parametrize("name", ["forgets-plus-one/block", "ignores-padding/8"])
def test_faults_fail(name):
    assert "FAIL" in run("gate", "--kernels", KERNELS, "--filter", name, "--fail-fast", status=1)


def test_list_shows_the_layout_and_its_multiples():
    listed = run("list", "--kernels", KERNELS)
    assert "layout=gptq+tma-scales:a" in listed and "N%8" in listed
