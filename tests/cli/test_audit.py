"""audit and bench."""

import csv
import os
import re
import subprocess
from pathlib import Path

from program import BUNDLED, PROGRAM, ROOT, SAMPLE, SAMPLE_NEXT, refused, results, run

STATUSES = {
    "audit/same": "identical",
    "audit/reordered": "changed",
    "audit/breaks": "broken",
    "audit/mended": "fixed",
    "audit/narrowed": "changed",
    "audit/new": "added",
    "audit/old": "removed",
}


def audit(*arguments, status):
    text = run("audit", *arguments, "--report", "r", status=status)
    return text, {entry["kernel"]: entry for entry in results("r")["audit"]["entries"]}


def statuses(entries):
    return {name: entry["status"] for name, entry in entries.items()}


def test_each_configuration_gets_its_status():
    text, entries = audit(SAMPLE, SAMPLE_NEXT, "--filter", "audit/*", status=1)
    assert statuses(entries) == STATUSES
    reordered = entries["audit/reordered"]
    assert 0 < reordered["changed_words"] < reordered["words"] and reordered["most_ulps"] > 0
    assert "still correct" in reordered["detail"] and "order" in reordered["detail"]
    assert "no longer runs" in entries["audit/narrowed"]["detail"]
    assert "does not cover the GPU compiler" in text and "same binary" not in text


def test_either_side_may_be_an_earlier_run():
    only = ["--filter", "audit/*"]
    run("gate", "--kernels", SAMPLE, *only, "--report", "old", status=1)
    run("gate", "--kernels", SAMPLE_NEXT, *only, "--report", "new", status=1)
    for sides in [("old/results.json", SAMPLE_NEXT), (SAMPLE, "new"), ("old", "new")]:
        assert statuses(audit(*sides, *only, status=1)[1]) == STATUSES
    run("generate", "--for", SAMPLE, *only, "--seed", 5, "-o", "other.h5")
    assert "no case in common" in refused("audit", "old", SAMPLE, "--vectors", "other.h5", *only)


def test_a_change_passes_only_when_it_is_allowed():
    sides = [SAMPLE, SAMPLE_NEXT, "--filter"]
    audit(*sides, "audit/same", status=0)
    audit(*sides, "audit/reordered", status=1)
    audit(*sides, "audit/reordered", "--allow", "changed", status=0)
    audit(*sides, "audit/breaks", "--allow", "changed,fixed,added,removed", status=1)
    assert "--allow" in refused("audit", *sides, "audit/breaks", "--allow", "broken")


def test_allowing_a_fix_does_not_allow_other_changes():
    sides = [SAMPLE, SAMPLE_NEXT, "--filter", "mixed/mended-and-reordered", "--allow"]
    text, _ = audit(*sides, "fixed", status=1)
    assert "also changed: other bits in" in text
    audit(*sides, "changed", status=1)
    audit(*sides, "fixed,changed", status=0)


def test_an_added_configuration_is_gated_or_not_allowed():
    run("gate", "--kernels", SAMPLE, "--filter", "audit/same", "--report", "old")
    chosen = ["--filter", "audit/same", "--filter", "mixed/other-format", "--allow", "added"]
    entries = audit("old", SAMPLE_NEXT, *chosen, status=1)[1]
    assert statuses(entries) == {"audit/same": "identical", "mixed/other-format": "broken"}
    run("generate", "--shape", "4x8x50", "--weights", "e4m3", "-o", "v.h5")
    assert "not gated" in audit(SAMPLE, SAMPLE_NEXT, *chosen, "--vectors", "v.h5", status=1)[0]


def test_a_configuration_that_the_baseline_never_ran_is_not_passed_over():
    only = ["--filter", "*/decode/split1"]
    run("generate", "--shape", "4x16x128", "--weights", "int4", "--pattern", "dense", "-o", "v.h5")
    run("gate", "v.h5", "--kernels", BUNDLED, *only, "--report", "old")
    entries = audit("old", BUNDLED, *only, "--m", 4, status=1)[1]
    assert statuses(entries)["mxfp4/decode/split1"] == "added"


def test_lowered_demands_of_a_recorded_side_are_shown():
    only = ["--filter", "audit/same"]
    run("gate", "--kernels", SAMPLE, *only, "--tolerance", 0.1, "--report", "lax")
    assert "--tolerance 0.1" in audit("lax", SAMPLE, *only, status=0)[0]
    assert "--tolerance 0.1" in audit(SAMPLE, "lax", *only, status=0)[0]
    assert results("r")["tolerance"] == 0.1
    assert "no vector matches" in refused("audit", "lax", "lax", "--vector", "absent")
    assert "--vectors" in refused("audit", "lax", "lax", "--vectors", "absent.h5")


def test_a_shape_that_cannot_be_timed_is_named_and_loses_nothing():
    names = ["--filter", "good/declines", "--filter", "audit/breaks", "--rounds", 3]
    shapes = ["--shape", "3x8x16", "--shape", "4x8x16", "--shape", "4x80x16"]
    text, entries = audit(SAMPLE, SAMPLE_NEXT, *names, "--time", *shapes, status=1)
    assert entries["audit/breaks"]["status"] == "broken"
    assert [each["shape"]["m"] for each in entries["good/declines"]["timings"]] == [4]
    assert "not timed at 3x8x16" in text and "not timed at 4x80x16" in text
    assert "good/declines|e4m3-normal-4x8x16|m4" in {case["id"] for case in results("r")["results"]}
    bench = ["bench", "--kernels", SAMPLE, "--filter", "good/declines", "--rounds", 3]
    assert "nothing was timed at 4x80x16" in run(*bench, *shapes)
    assert "nothing was timed" in refused(*bench, *shapes[:2])
    assert "--vector" in refused(*bench, "--vector", "*dense*")


def test_an_audit_that_leaves_a_configuration_out_is_not_green():
    run("generate", "--shape", "4x8x50", "--weights", "e4m3", "-o", "v.h5")
    names = ["--filter", "audit/same", "--filter", "good/only-k48"]
    assert "only-k48 ran no case" in refused("audit", SAMPLE, SAMPLE, "--vectors", "v.h5", *names)


def test_a_binary_against_itself_is_flagged_and_unwritten_is_no_match():
    text, _ = audit(SAMPLE, SAMPLE, "--filter", "audit/same", status=0)
    assert "same binary" in text
    entry = audit(SAMPLE, SAMPLE, "--filter", "bad/unwritten", status=1)[1]["bad/unwritten"]
    cases = results("r")["results"]
    unwritten = sum(case.get("check") == "poison" for case in cases)
    assert entry["status"] == "failing" and entry["changed_words"] == unwritten > 200


def test_a_pair_tells_split_counts_apart_but_not_epilogues():
    _, entries = audit(BUNDLED, "--pair", "int4/decode/split1", "int4/decode/split4", status=1)
    assert list(statuses(entries).values()) == ["changed"]
    pair = ["int4/prefill/128x128/predicated", "int4/prefill/128x128/fast"]
    text, entries = audit(BUNDLED, "--pair", *pair, "--time", "--rounds", 3, status=0)
    assert [len(entry["timings"]) for entry in entries.values()] == [1]
    assert "gain" in text and "say nothing about speed on a GPU" in text


def test_the_documented_bisect_recipe_finds_the_commit():
    (recipe,) = re.findall(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/audit.md").read_text(), re.S)
    Path("bisect.sh").write_text(recipe)
    source = (ROOT / "tests/cli/sample.hip").read_text()
    source = source[: source.index("GEMMGATE_KERNELS")]
    environment = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}

    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.check_output(command, text=True, env=environment)

    git("init", "-q")
    for step, backwards in enumerate(["false", "false", "true", "true"]):
        kernel = f'GEMMGATE_KERNELS {{ add("gemm", Variant{{{backwards}}}); }}  // {step}\n'
        Path("gate.hip").write_text(source + kernel)
        git("add", "gate.hip")
        git("commit", "-qm", f"step {step}")
        if step == 0:
            run("build", "gate.hip", "--backend", "cpu", "-o", "good.so")
    git("bisect", "start", "HEAD", "HEAD~3")
    git("bisect", "run", "sh", "bisect.sh")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "step 2\n"


def test_bench_ranks_across_plugins_and_never_ranks_a_failure():
    plugins = ["--kernels", SAMPLE, "--kernels", SAMPLE_NEXT]
    names = ["--filter", "audit/breaks", "--filter", "good/scratch", "--reference", "good/plain"]
    text = run("bench", *plugins, *names, "--shape", "8x32x64", "--report", "r", status=1)
    rows = list(csv.DictReader(Path("r/bench.csv").read_text().splitlines()))
    assert len(rows) == len(results("r")["bench"]["rows"]) == 6
    assert [(row["plugin"], row["kernel"]) for row in rows if row["rank"] == "failed"] == [
        (str(SAMPLE_NEXT), "audit/breaks")
    ]
    times = [float(row["microseconds"]) for row in rows[:-1]]
    assert times == sorted(times) and rows[0]["rank"] == "best" and rows[-1]["microseconds"] == ""
    assert abs(float(rows[0]["tflops"]) * times[0] * 1e6 / (2 * 8 * 32 * 64) - 1) < 1e-4
    assert "the reference, good/plain" in text and "say nothing about speed on a GPU" in text


def test_bench_does_not_rank_a_kernel_that_is_wrong_only_at_another_shape():
    arguments = ["--kernels", SAMPLE, "--filter", "bad/throws", "--shape", "8x32x64"]
    assert "best" not in run("bench", *arguments, status=1)
    assert "accepts" in refused("bench", "--kernels", SAMPLE, "--shape", "8x64x64")
