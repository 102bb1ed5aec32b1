"""The gate finds a launcher's paths with no declaration, and says which it did not run."""

import pytest
from program import BUILD, results, run

DISPATCHERS = BUILD / "tests" / "dispatchers-cpu.so"


def gate(folder, kernel, *arguments, status=0):
    options = ["--kernels", DISPATCHERS, "--filter", kernel, "--report", folder]
    return run("gate", *arguments, *options, status=status), results(folder)


def paths_of(report, kernel):
    return report["surveys"][kernel]["paths"]


@pytest.fixture(scope="module")
def fifteen(tmp_path_factory):
    return gate(tmp_path_factory.mktemp("fifteen"), "fifteen")


def test_every_kernel_of_a_dispatcher_is_launched(fifteen):
    text, report = fifteen
    launched = {name for case in report["results"] for name in case.get("launched", [])}
    assert len(launched) == 15
    assert launched == set(report["subject"]["compiled_kernels"])
    assert report["summary"]["unlaunched_kernels"] == []
    assert "paths: 15 found, 15 run" in text


def test_a_case_launches_the_kernels_of_its_path(fifteen):
    report = fifteen[1]
    paths = paths_of(report, "fifteen")
    for case in report["results"]:
        assert set(paths[case["path"] - 1]["kernels"]) <= set(case["launched"]), case["id"]


def test_list_shows_the_switches_as_they_are_written():
    text = run("list", DISPATCHERS, "--filter", "fifteen")
    assert text.count("\nfifteen  path ") == 15
    for words in [
        "M <= 16, K % 256 == 0",
        "17 <= M <= 32",
        "N = 2112, K = 7168",
        "Prefill<32, 128, 256>",
    ]:
        assert words in text


@pytest.mark.parametrize("table", ["array", "map", "hash", "padded", "cached"])
def test_the_one_wrong_row_of_a_table_fails(tmp_path, table):
    text, report = gate(tmp_path, f"table/{table}", "--fail-fast", status=1)
    assert "N=1096 K=2368" in text and ("remembers shapes" in text) == (table == "cached")
    shapes = {vector["id"]: vector["shape"] for vector in report["vectors"]}
    failed = [shapes[case["vector"]] for case in report["results"] if case["verdict"] == "fail"]
    assert {(shape["n"], shape["k"]) for shape in failed} == {(1096, 2368)}


@pytest.mark.parametrize(
    ("kernel", "low", "high"),
    [("cell", 49, 56), ("straight", 33, 40), ("by-m/hash", 203, 203), ("by-m/log2", 2048, 4095)],
)
def test_a_wrong_cell_between_switches_fails(tmp_path, kernel, low, high):
    report = gate(tmp_path, kernel, "--fail-fast", status=1)[1]
    assert all(low <= case["m"] <= high for case in report["results"] if case["verdict"] == "fail")


def test_a_failure_names_its_path_and_can_be_repeated(tmp_path):
    text = gate(tmp_path, "aligned", "--fail-fast", status=1)[0]
    path_line = next(line for line in text.splitlines() if line.lstrip().startswith("path: "))
    assert "N % 128 == 0, K % 512 == 0: memset" in path_line
    command = next(line for line in text.splitlines() if "repeat: " in line).split()[2:]
    assert path_line in run(*command, status=1)


def test_a_path_that_is_too_costly_is_named_in_every_report(tmp_path):
    text, report = gate(tmp_path, "costly")
    assert "16385x16385x16448" in report["summary"]["costly_paths"]["costly"][-1]
    files = [(tmp_path / name).read_text() for name in ["index.html", "summary.md", "junit.xml"]]
    for written in [text, *files]:
        assert "16385x16385x16448" in written
        assert "never launched" in written


def test_a_vector_file_is_told_the_paths_that_it_misses(tmp_path):
    vectors = tmp_path / "v.h5"
    run("generate", "--shape", "20x72x256", "--weights", "e4m3", "-o", vectors)
    text, report = gate(tmp_path / "report", "fifteen", vectors)
    assert "paths: 15 found, 2 run" in text and "generate --for" in text
    assert len(report["summary"]["unreached_paths"]["fifteen"]) == 13
    assert len(report["summary"]["unlaunched_kernels"]) == 13


def test_generate_for_stores_what_the_gate_would_run(tmp_path):
    vectors = tmp_path / "v.h5"
    run("generate", "--for", DISPATCHERS, "--filter", "remembers", "-o", vectors)
    stored = gate(tmp_path / "stored", "remembers", vectors)[1]
    made = gate(tmp_path / "made", "remembers")[1]
    assert len(paths_of(made, "remembers")) == 2
    assert stored["summary"]["unreached_paths"] == {}
    assert {case["id"] for case in stored["results"]} == {case["id"] for case in made["results"]}


def test_a_launcher_that_needs_the_device_keeps_its_declared_edges(tmp_path):
    text, report = gate(tmp_path, "waits")
    assert "cannot be dry-run" in text
    assert {99, 100, 101} <= {case["m"] for case in report["results"]}


def test_a_few_shapes_that_need_the_device_cost_no_other_path(tmp_path):
    text, report = gate(tmp_path, "waits-at-times")
    assert [path["opaque"] for path in paths_of(report, "waits-at-times")] == [True, False, False]
    assert "any that lie hidden in path 1" in text


@pytest.mark.parametrize("kernel", ["table/hash", "remembers"])
def test_a_plan_that_rests_on_the_launchers_memory_is_the_same_in_every_run(tmp_path, kernel):
    few = ["--vector", "*-ties-*"]
    surveys = [gate(tmp_path, kernel, *few)[1]["surveys"] for _ in range(4)]
    assert surveys == [surveys[0]] * 4


def test_an_audit_sees_another_count_of_splits_in_one_row():
    text = run("audit", DISPATCHERS, "--pair", "retuned/before", "retuned/after", status=1)
    assert "changed" in text and "96x1536" in text


def test_a_launcher_that_uses_up_the_memory_of_its_dry_runs_is_still_gated(tmp_path):
    assert "ran out of memory" in gate(tmp_path, "hoards", "--vector", "*-ties-*")[0]
