"""From one night to the next: case ids, known failures and trends."""

import copy
import re
from pathlib import Path

import pytest
from program import SAMPLE, SAMPLE_NEXT, refused, results, run
from reporting import check_verdict, gate_arguments, junit, make_vectors, write_results


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return make_vectors(tmp_path_factory.mktemp("vectors") / "v.h5")


@pytest.fixture(scope="module")
def passing(vectors):
    run(*gate_arguments(vectors, "good/plain"), "--report", vectors.parent / "passing")
    return results(vectors.parent / "passing")


def gate_with_known(vectors, kernel, entry, status):
    Path("known.toml").write_text("[[failure]]\n" + entry.replace("; ", "\n"))
    return run(
        *gate_arguments(vectors, kernel),
        "--m",
        "4,9",
        "--known-failures",
        "known.toml",
        "--report",
        "out",
        status=status,
    )


def test_case_ids_do_not_depend_on_their_company(passing):
    vectors = make_vectors("more.h5", "9x20x32", "--shape", "5x8x16")
    run(*gate_arguments(vectors, "good/plain", "audit/same", plugin=SAMPLE_NEXT), "--report", "out")
    hashes = {case["id"]: case["output_hash"] for case in results("out")["results"]}
    assert "good/plain|e4m3-dense-9x20x32|m9" in hashes
    assert all(hashes[case["id"]] == case["output_hash"] for case in passing["results"])


@pytest.mark.parametrize("date", ["2999-01-01", '"2999-01-01"'])
def test_a_known_failure_is_shown_and_does_not_fail(vectors, date):
    text = gate_with_known(
        vectors, "bad/unwritten", f'kernel = "bad/*"; reason = "last tile"; expires = {date}', 0
    )
    assert "4 known failures" in text and "last tile (until 2999-01-01)" in text
    check_verdict("out", "PASS", 0)
    assert {case["verdict"] for case in results("out")["results"]} == {"fail"}
    assert all("last tile" in each.get("message") for each in junit("out").iter("skipped"))
    run("report", "out")


def test_a_known_failure_covers_only_its_cases(vectors):
    gate_with_known(
        vectors,
        "bad/unwritten",
        'kernel = "bad/unwritten"; vector = "*dense*"; m = [9]; reason = "r"; expires = 2999-01-01',
        1,
    )
    known = [case["id"] for case in results("out")["results"] if "known" in case]
    assert known == ["bad/unwritten|e4m3-dense-9x20x32|m9"]


@pytest.mark.parametrize("named", ['cause = "missing-k"', 'check = ["exact", "bound", "floor"]'])
def test_a_known_failure_that_says_what_it_is_excuses_no_new_crash(vectors, named):
    entry = f'[[failure]]\nkernel = "*"\n{named}\nreason = "r"\nexpires = 2999-01-01'
    Path("known.toml").write_text(entry)
    options = ["--known-failures", "known.toml", "--report", "out"]
    run(*gate_arguments(vectors, "bad/short-sum"), *options)
    text = run(*gate_arguments(vectors, "thin/wrong-and-aborts"), *options, status=1)
    cases = results("out")["results"]
    assert {case["check"] for case in cases if "known" not in case} == {"crash"}
    assert "does not excuse" in text
    run("report", "out", status=1)


def test_a_known_failure_expires(vectors):
    text = gate_with_known(
        vectors, "bad/unwritten", 'kernel = "*"; reason = "r"; expires = 2020-02-29', 1
    )
    assert "expired on 2020-02-29" in text
    check_verdict("out", "FAIL", 1)


@pytest.mark.parametrize(("day", "status"), [("2020-02-29", 0), ("2020-03-01", 1)])
def test_a_known_failure_holds_through_its_last_day(passing, day, status):
    data = copy.deepcopy(passing) | {"started": f"{day}T23:59:59Z", "shards": 2}
    data["known_failures"] = [{"kernel": "*", "reason": "r", "expires": "2020-02-29"}]
    data["results"][0].update(verdict="fail", reason="wrong")
    empty = data | {"shard": 2, "planned": 0, "results": []}
    run("report", write_results("1", data), write_results("2", empty), status=status)


@pytest.mark.parametrize(
    ("kernel", "note"), [("good/*", "now passes"), ("gone", "matches no case")]
)
def test_a_stale_known_failure_is_reported(vectors, kernel, note):
    assert note in gate_with_known(
        vectors, "good/plain", f'kernel = "{kernel}"; reason = "r"; expires = 2999-01-01', 0
    )
    for name in ("results.json", "index.html", "summary.md"):
        assert note in Path("out", name).read_text()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('kernel = "*"; expires = 2999-01-01', "reason"),
        ('kernel = "*"; reason = " "; expires = 2999-01-01', "reason"),
        ('kernel = "*"; reason = "r"', "expires"),
        ('kernel = "*"; reason = "r"; expires = "2999-02-30"', "not a date"),
        ('kernel = "*"; reason = "r"; expires = "never"', "not a date"),
        ('kernel = " "; reason = "r"; expires = 2999-01-01', "kernel"),
        ('kernel = "*"; m = []; reason = "r"; expires = 2999-01-01', "m"),
        ('kernel = "*"; vectors = "a"; reason = "r"; expires = 2999-01-01', "vectors"),
        ('kernel = "*"; cause = "typo"; reason = "r"; expires = 2999-01-01', "known: missing-k"),
        ('kernel = "*"; check = ["typo"]; reason = "r"; expires = 2999-01-01', "known: exact"),
        ("kernel = ", "known.toml"),
    ],
)
def test_bad_known_failures(vectors, entry, message):
    error = gate_with_known(vectors, "bad/unwritten", entry, 2)
    assert message in error and "known.toml" in error


def test_trends_of_a_real_change(vectors):
    kernels = ["audit/same", "audit/breaks", "audit/mended"]
    for night, plugin in [("nights/1", SAMPLE), ("nights/2", SAMPLE_NEXT)]:
        Path("nights").mkdir(exist_ok=True)
        text = run(
            *gate_arguments(vectors, *kernels, plugin=plugin),
            "--m",
            9,
            "--report",
            night,
            "--history",
            "nights",
            status=1,
        )
    assert (
        "against 1 earlier run: 2 new failures, 2 fixed, bits changed in 2 configurations" in text
    )
    assert "new failures: audit/breaks|" in text and "fixed: audit/mended|" in text
    assert "<mark>new</mark>" in Path("nights/2/index.html").read_text()
    assert "2 new failures, 2 fixed" in Path("nights/2/summary.md").read_text()


def write_night(passing, day, vector_hash="v", **first_case):
    data = copy.deepcopy(passing) | {"started": f"2020-01-{day:02}T02:00:00Z"}
    data["results"][0].update(first_case)
    data["vectors"][0]["hash"] = vector_hash
    return write_results(f"nights/{99 - day}", data)  # the names give the wrong order


def test_the_first_night_of_changed_bits(passing):
    for day, bits in enumerate("aabbcd", 1):
        write_night(passing, day, output_hash=bits)
    text = run("report", "nights/94", "--history", "nights")
    assert "against 4 earlier runs" in text  # neither itself nor a later one
    assert re.findall(r"first changed on (\S+),", text) == ["2020-01-03T02:00:00Z"]


def test_a_crash_or_other_data_is_no_change_of_bits(passing):
    write_night(passing, 1)
    write_night(passing, 2, verdict="fail", reason="crashed", output_hash=None)
    assert "0 new failures, 1 fixed, bits changed in 0" in run(
        "report", write_night(passing, 3), "--history", "nights"
    )
    tonight = write_night(passing, 4, vector_hash="other", output_hash="other")
    assert "0 fixed, bits changed in 0" in run("report", tonight, "--history", "nights")


def test_history_skips_refused_nights_and_names_damaged_ones(vectors, passing):
    refused(*gate_arguments(vectors, "good/plain"), "--require-gpu", "--report", "nights/refused")
    write_night(passing, 1)
    arguments = [*gate_arguments(vectors, "good/plain"), "--history", "nights"]
    assert "against 1 earlier run:" in run(*arguments)
    Path("nights/98/results.json").write_text("{")
    assert "left out of the history: nights/98/results.json" in run(*arguments)
