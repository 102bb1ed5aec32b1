"""--shard, and the merge."""

from pathlib import Path

import pytest
from program import SAMPLE, SAMPLE_NEXT, refused, results, run
from reporting import check_verdict, gate_arguments, make_vectors, write_results

KERNELS = ["good/plain", "good/declines", "audit/same"]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return make_vectors(tmp_path_factory.mktemp("vectors") / "v.h5")


def run_shards(arguments, count, folder=Path(), status=0):
    folders = [folder / f"shard-{index}" for index in range(1, count + 1)]
    for index, each in enumerate(folders, 1):
        run(*arguments, "--shard", f"{index}/{count}", "--report", each, status=status)
    return folders


@pytest.fixture(scope="module")
def shards(vectors):
    return run_shards(gate_arguments(vectors, *KERNELS), 3, vectors.parent)


def comparable(report):
    """Each process tries a hazard only until it shows, so shards have it in more cases."""
    kinds = {
        (case["kernel"], hazard["id"])
        for case in report["results"]
        for hazard in case.pop("hazards", [])
    }
    report["summary"]["hazards"] = kinds
    return report | {"started": None, "seconds": None, "checksum": None}


def check_equal_to_whole(arguments, shards, status):
    run(*arguments, "--report", "whole", status=status)
    run("report", *reversed(shards), "--report", "merged", status=status)
    assert comparable(results("merged")) == comparable(results("whole"))


def test_the_merge_equals_the_whole_run(vectors, shards):
    check_equal_to_whole(gate_arguments(vectors, *KERNELS), shards, 0)
    check_verdict("merged", "PASS", 0)


def test_shards_without_a_vector_file():
    arguments = ["gate", "--kernels", SAMPLE, "--filter", "good/plain", "--m", "2,5"]
    shards = run_shards(arguments, 2)
    check_equal_to_whole(arguments, shards, 0)
    run(*arguments, "--seed", 5, "--shard", "2/2", "--report", shards[1])
    assert "another run" in refused("report", *shards)


def test_failures_reach_the_merge(vectors):
    arguments = gate_arguments(vectors, "good/plain", "bad/unwritten")
    run(*arguments, "--report", "whole", status=1)
    run("report", *run_shards(arguments, 2, status=1), "--report", "merged", status=1)
    check_verdict("merged", "FAIL", 1)
    # Each process diagnoses only the first failures of a configuration, so shards diagnose more.
    undiagnosed = dict.fromkeys(["cause", "diagnosis", "map"])
    pairs = zip(results("merged")["results"], results("whole")["results"], strict=True)
    for merged, whole in pairs:
        assert merged | undiagnosed == whole | undiagnosed


def test_the_work_is_even():
    # Up to 16 rows cost the same, so these are above that, and a few are much larger than the rest.
    arguments = gate_arguments(make_vectors("tall.h5", "203x4x16"), "good/plain")
    shards = run_shards([*arguments, "--m", "17..24,201..203"], 3)
    rows = [[case["m"] for case in results(shard)["results"]] for shard in shards]
    assert max(map(len, rows)) - min(map(len, rows)) <= 1
    assert max(map(sum, rows)) < 1.05 * min(map(sum, rows))


def test_an_empty_shard_is_not_green_and_still_merges(vectors):
    arguments = [*gate_arguments(vectors, "good/plain"), "--m", 9]
    shards = [f"shard-{index}" for index in (1, 2, 3)]
    for index, status in [(1, 0), (2, 0), (3, 2)]:
        run(*arguments, "--shard", f"{index}/3", "--report", shards[index - 1], status=status)
    check_verdict(shards[2], "NOT TESTED", 2)
    run("report", *shards, "--report", "merged")
    assert results("merged")["summary"]["passed"] == 2


def test_a_missing_or_repeated_shard(shards):
    assert "shard 2 of 3 is missing" in refused("report", shards[0], shards[2], "--report", "out")
    check_verdict("out", "NOT TESTED", 2)
    assert "missing" in refused("report", shards[0])
    assert "both shard 1 of 3" in refused("report", *shards, shards[0])


def test_an_incomplete_shard(shards):
    data = results(shards[1])
    cut = write_results("cut", data | {"stopped": "interrupted", "results": data["results"][:2]})
    assert "shard 2: interrupted" in refused("report", shards[0], cut, shards[2], "--report", "out")
    check_verdict("out", "INCOMPLETE", 2)


def test_a_refused_shard(vectors, shards):
    run_shards([*gate_arguments(vectors, *KERNELS), "--require-gpu"], 1, status=2)
    assert "GPU" in refused("report", "shard-1", *shards[1:])


@pytest.mark.parametrize(
    "change", ["plug-in", "vectors", "label", "filter", "demands", "known", "count"]
)
def test_a_foreign_shard(vectors, shards, change):
    Path("known.toml").write_text('[[failure]]\nkernel = "*"\nreason = "r"\nexpires = 2999-01-01')
    options = {
        "label": ["--run-id", "other"],
        "filter": ["--filter", "good/scratch"],
        "demands": ["--exact-bits", 20],
        "known": ["--known-failures", "known.toml"],
    }.get(change, [])
    if change == "vectors":
        vectors = make_vectors("other.h5", "9x20x32", "--seed", 7)
    arguments = gate_arguments(
        vectors, *KERNELS, plugin=SAMPLE_NEXT if change == "plug-in" else SAMPLE
    )
    run(*arguments, *options, "--shard", "3/4" if change == "count" else "3/3", "--report", "other")
    assert "another run" in refused("report", *shards[:2], "other")


def test_shards_that_contradict_each_other(shards):
    copy = write_results("copy", results(shards[0]) | {"shard": 3})
    assert "is in two shards" in refused("report", *shards[:2], copy)
    data = results(shards[2])
    data["vectors"][0]["hash"] = "0" * 16
    assert "other data" in refused("report", *shards[:2], write_results("other", data))


def test_an_idle_configuration_shows_at_the_merge(vectors):
    shards = run_shards(gate_arguments(vectors, "good/plain", "good/only-k48"), 2)
    assert "good/only-k48 ran no case" in refused("report", *shards, "--report", "merged")
    check_verdict("merged", "NOT TESTED", 2)


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/2/3"])
def test_bad_shards(vectors, shard):
    assert "I/N" in refused(*gate_arguments(vectors, "good/plain"), "--shard", shard)
