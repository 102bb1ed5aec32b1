"""generate, gate, list and shrink, on right and on wrong kernels."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import h5py
import pytest
from program import BUNDLED, FAULTS, PROGRAM, SAMPLE, SAMPLE_NEXT, refused, results, run


def generate(shape="9x12x48", weights="e4m3", *more):
    run("generate", "--shape", shape, "--weights", weights, *more, "-o", "v.h5")


def gate(name, *more, status=0, plugin=SAMPLE):
    arguments = ["gate", "v.h5", "--kernels", plugin, "--filter", name, "--report", "r", *more]
    return run(*arguments, status=status), results("r")["results"]


def test_the_smoke_suite_passes_on_every_bundled_configuration():
    run("generate", "--suite", "smoke", "-o", "v.h5")
    text, cases = gate("*", plugin=BUNDLED)
    listed = {line.split()[0] for line in run("list", BUNDLED).splitlines()[1:-1]}
    assert {case["kernel"] for case in cases} == listed >= {"int4/decode/split4"}
    assert {case["verdict"] for case in cases} == {"pass"}
    assert all(case["launched"] and case["output_hash"] for case in cases)
    assert len(text.splitlines()) <= 40


def test_the_same_seed_makes_the_same_file():
    def made(*options):
        generate("40x600x1024", "mxfp4", *options)
        return Path("v.h5").read_bytes()

    assert made("--threads", 1) == made("--threads", 3) != made("--seed", 1)


def test_repacking_declining_environment_scratch_and_tolerance():
    text = run("gate", "--kernels", SAMPLE, "--filter", "good/*", "--report", "r")
    skips = {case["reason"] for case in results("r")["results"] if case["verdict"] == "skip"}
    assert "declined: three rows" in skips
    assert "good/lossy declares a relative tolerance of 0.02" in text
    assert results("r")["summary"]["unreached"].keys() <= {"good/lossy", "good/declines"}


def test_the_callers_environment_does_not_leak_in(monkeypatch):
    monkeypatch.setenv("SAMPLE_FLAG", "1")
    generate()
    gate("good/flag-*")


def test_a_wrong_kernel_fails_with_its_cause_and_a_command_that_repeats_it():
    text = run("gate", "--kernels", SAMPLE, "--filter", "bad/short-sum", status=1)
    assert "is missing from the sum (explains all" in text
    command = next(line for line in text.splitlines() if "repeat:" in line)
    again = run(*shlex.split(command)[2:], status=1)
    assert "0 passed, 1 failed" in again and "is missing from the sum" in again


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("bad/throws", "no plan for 3"),
        ("bad/aborts", "crashed: Aborted"),
        ("bad/exits", "crashed: exit status 0"),
        ("bad/hangs", "hung: no result after 5 seconds"),
    ],
)
def test_a_crash_or_hang_is_one_failed_case_and_the_run_goes_on(name, reason):
    generate("9x12x48", "e4m3", "--pattern", "dense")
    _, cases = gate(name, "--timeout", 5, status=1)
    failed = [case for case in cases if case["verdict"] != "pass"]
    assert [case["m"] for case in failed] == [3] and reason in failed[0]["reason"]
    assert cases[-1]["m"] == 1


def test_one_unwritten_output_fails_every_case():
    generate()
    _, cases = gate("bad/unwritten", status=1)
    assert {(case["cause"], case["wrong"]) for case in cases if "cause" in case} == {
        ("never-written", 1)
    }
    assert {case["verdict"] for case in cases} == {"fail"}


def test_a_launcher_without_a_stream_must_say_so_and_keep_to_the_null_stream():
    generate("9x12x48", "e4m3", "--pattern", "dense")
    gate("good/no-stream")
    assert "needs default_stream()" in gate("bad/no-stream", status=1)[0]
    assert gate("bad/own-stream", status=1)[1][0]["cause"] == "wrong-stream"


def test_repacked_activations_reach_the_kernel():
    generate()
    gate("bad/half-repacked", status=1)


def test_what_a_launcher_wrote_before_it_declined_is_not_blamed_on_the_next():
    generate()
    gate("odd/scribbles-and-declines", "--filter", "audit/same")


def test_a_counter_that_is_cleared_on_another_stream_fails():
    generate("9x12x48", "e4m3", "--pattern", "dense")
    gate("odd/counter-cleared-elsewhere", status=1)


def test_a_failure_that_needs_earlier_launches_says_so():
    generate("4x8x16", "e4m3", "--shape", "4x8x32", "--pattern", "dense")
    assert "passes in a new process" in gate("odd/keeps-first-k", status=1)[0]
    assert "new process" not in gate("bad/short-sum", status=1)[0]


def test_a_shape_needs_no_file():
    arguments = ["gate", "--kernels", SAMPLE, "--filter", "bad/short-sum", "--shape"]
    text = run(*arguments, "6x10x50", "--report", "r", status=1)
    assert {vector["id"].split("-")[2] for vector in results("r")["vectors"]} == {"6x10x50"}
    command = next(line for line in text.splitlines() if "repeat:" in line)
    assert "0 passed, 1 failed" in run(*shlex.split(command)[2:], status=1)
    assert "N = 99 is above 40" in refused(*arguments, "6x99x50")
    narrow = ["--kernels", SAMPLE_NEXT, "--filter", "audit/narrowed"]
    assert "M = 6 is above 4" in refused("gate", *narrow, "--shape", "6x10x50")
    generate()
    assert "own shapes" in refused(*arguments, "6x10x50", "v.h5")


def test_a_closed_pipe_costs_no_report():
    generate()
    read, write = os.pipe()
    os.close(read)
    command = [PROGRAM, "gate", "v.h5", "--kernels", SAMPLE, "--filter=bad/unwritten", "-v"]
    assert subprocess.run([*command, "--report=r"], stdout=write).returncode == 1
    assert results("r")["complete"]


def test_a_tolerance_is_not_a_free_pass():
    generate("40x40x48")
    gate("bad/too-lossy", status=1)


def test_lowered_demands_are_reported():
    generate()
    text, cases = gate("good/plain", "--exact-bits", 14)
    rules = {case["vector"].split("-")[1]: case["rule"] for case in cases}
    assert (rules["dense"], rules["wide"]) == ("exact", "bound")
    assert "--exact-bits 14" in text


def test_a_run_that_tested_nothing_is_not_green():
    generate("4x8x128", "int4")
    assert "no case ran: the vectors are e4m3 x int4" in refused(
        "gate", "v.h5", "--kernels", SAMPLE
    )
    generate("4x8x50")
    idle = refused("gate", "v.h5", "--kernels", SAMPLE, "--filter", "good/*")
    assert "good/only-k48 ran no case" in idle and "K = 50 is not a multiple of 48" in idle
    plain = ["--filter", "good/plain"]
    assert "only 4 rows" in refused("gate", "v.h5", "--kernels", SAMPLE, *plain, "--m", 5)


def test_edges_that_no_vector_reached_are_listed_until_vectors_are_derived():
    generate("9x16x48", "e4m3", "--pattern", "normal")
    text, _ = gate("good/plain")
    assert "some k untested by exact cases at K = 48" in text and "N ragged" in text
    run("generate", "--for", SAMPLE, "--filter", "good/plain", "-o", "v.h5")
    assert "not reached" not in gate("good/plain")[0]


def test_rows_repeat_past_the_stored_ones():
    Path("s.toml").write_text(
        '[[vectors]]\nweights = "e4m3"\nshapes = "7x9x16"\npatterns = "dense"\nrepeat_to = 100\n'
    )
    run("generate", "--suite", "s.toml", "-o", "v.h5")
    assert [case["outputs"] for case in gate("good/plain")[1]] == [900]
    assert "row 99, column 8" in gate("bad/unwritten", status=1)[0]


def test_a_folding_kernel_is_gated_against_true_mxfp4():
    generate("40x64x512", "mxfp4", "--pattern", "spread")
    gate("control/mxfp4", plugin=FAULTS)
    text, _ = gate("encodings/fold-flushes-early", status=1, plugin=FAULTS)
    assert "the MXFP4 fold flushes blocks more than 5 binades" in text


def test_shrink_takes_rows_off_a_vector_whose_rows_repeat():
    text = run("shrink", "--kernels", FAULTS, "--filter", "tails/last-band-unclamped")
    before, after = re.search(r"shrank (\d+)x\S+ to (\d+)x", text).groups()
    assert 128 < int(after) < int(before)


def test_shrink_writes_a_small_vector_that_still_fails():
    generate("70x200x1250", "e4m3", "--pattern", "dense")
    name = "tails/k-tail-dropped"
    text = run("shrink", "v.h5", "--kernels", FAULTS, "--filter", name, "--m", 70, "-o", "s.h5")
    with h5py.File("s.h5") as small:
        (vector,) = small["vectors"].values()
        assert vector["expected"].size * vector["a"].shape[1] < 70 * 200 * 1250 / 1000
    command = next(line for line in text.splitlines() if "repeat:" in line)
    assert "is missing from the sum" in run(*shlex.split(command)[2:], status=1)
    passing = ["--kernels", FAULTS, "--filter", "control/e4m3"]
    assert "nothing to shrink" in refused("shrink", "s.h5", *passing)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("generate --shape 0x8x8 --weights e4m3 -o o.h5", "impossible"),
        ("generate --shape 8x8 --weights e4m3 -o o.h5", "MxNxK"),
        ("generate --shape 8x8x100 --weights int4 -o o.h5", "multiple of 128"),
        ("generate --shape 8x8x8 --weights fp6 -o o.h5", "unknown weight format 'fp6'"),
        ("generate --shape 8x8x8 --weights e4m3 --pattern x -o o.h5", "unknown pattern 'x'"),
        ("generate --shape 8x8x8 -o o.h5", "--weights"),
        ("generate --suite smoke -o no/such/o.h5", "No such file"),
        ("generate -o o.h5", "exactly one of"),
        ("gate absent.h5", "absent.h5"),
        ("gate text", "not an HDF5 file"),
        ("gate half.so", "after --kernels"),
        ("build a.hip -I . -o a.so", "after --"),
        ("gate --kernels text", "not a plug-in"),
        ("gate --kernels absent.so", "absent.so"),
        ("gate --kernels half.so", "half.so"),
        ("gate --kernels ''", "empty"),
        ("gate --filter nothing", "no configuration"),
        ("gate --vector *dense* --vector typo*", "no vector matches --vector typo*"),
        ("gate --m 99999999999999999999", "--m"),
        ("gate --m 1,x", "--m"),
        ("gate --shard 0/2", "shard"),
        ("gate --tolerance nan", "tolerance"),
        (f"gate --kernels {SAMPLE} --sanitize", "--sanitize needs"),
        ("gate --frobnicate", "--frobnicate"),
        ("frobnicate", "unknown command"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    Path("text").write_text("hello " * 100)
    Path("half.so").write_bytes(SAMPLE.read_bytes()[:20000])
    assert cause in refused(*shlex.split(arguments))
    assert sorted(path.name for path in Path().iterdir()) == ["half.so", "text"]
