"""What a failing run leads with, and what it advises."""

import math
import re
from pathlib import Path

import pytest
from program import FAULTS, SAMPLE, results, run


def gate(name, plugin=SAMPLE):
    return run("gate", "--kernels", plugin, "--filter", name, "--report", "r", status=1)


def test_counters_left_set_are_not_put_down_to_a_shape():
    text = gate("odd/counter-left-set")
    assert "leaves them set" in text and "declare" not in text
    assert results("r")["summary"]["notes"] == []


def test_a_note_on_failing_shapes_points_at_the_fault_and_not_around_it():
    gate("tails/odd-column-unwritten", FAULTS)
    (note,) = results("r")["summary"]["notes"]
    assert "N is not a multiple of 2" in note and "declare" not in note


def test_every_report_leads_with_the_smallest_failing_case_and_gives_the_cause():
    terminal = gate("bad/short-sum")
    data = results("r")
    shapes = {vector["id"]: vector["shape"] for vector in data["vectors"]}
    smallest = min(
        case["m"] * shapes[case["vector"]]["n"] * shapes[case["vector"]]["k"]
        for case in data["results"]
        if case["verdict"] == "fail"
    )
    for text in (terminal, Path("r/summary.md").read_text(), Path("r/index.html").read_text()):
        first = re.search(r"bad/short-sum  \w+ (\d+)x(\d+)x(\d+)", text)
        assert math.prod(map(int, first.groups())) == smallest
        assert "is missing from the sum" in text


@pytest.mark.parametrize("buffer", ["a_scale", "w_scale"])
def test_a_read_past_the_end_names_its_buffer(buffer):
    assert f"so it reads past the end of {buffer}," in gate(f"overreads/{buffer}")
