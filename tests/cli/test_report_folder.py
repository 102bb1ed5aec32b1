"""A report folder speaks of the last run in it, however that run ended."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from program import DATA, PROGRAM, SAMPLE, refused, results, run
from reporting import check_verdict, gate_arguments, make_vectors

BENCH_HEADER = (
    "m,n,k,plugin,kernel,microseconds,spread,tflops,gigabytes_per_second,rank,emulator,note\n"
)
REPORTS = ["results.json", "index.html", "summary.md", "junit.xml"]
STRANGERS = {
    "results.json": '{"nights": [{"format": "gemmgate.results"}]}',
    "previous.json": '{"accuracy": 0.9}',
    "index.html": "<!doctype html><title>Nightly: gemmgate gate</title>",
    "summary.md": "### gemmgate notes\n",
    "junit.xml": '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="pytest"/>',
    "bench.csv": "m,n,k,milliseconds\n",
}


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = make_vectors(tmp_path_factory.mktemp("vectors") / "v.h5")
    run(*gate_arguments(path, "good/plain"), "--report", path.parent / "green")
    return path


@pytest.fixture
def green(vectors):
    """Leaves a passing report in the folder `out`."""
    shutil.copytree(vectors.parent / "green", "out")
    check_verdict("out", "PASS", 0)
    return results("out")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def green_files(folder):
    """The reports that speak of a pass."""
    texts = {name: data.decode() for name, data in contents(folder).items() if name in REPORTS}
    return [
        name
        for name, text in texts.items()
        if (
            'failures="0" errors="0"' in text.splitlines()[1] if "junit" in name else "PASS" in text
        )
    ]


def disk_of(size):
    """A limit on the size of files makes a write fail as a full disk does."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@contextmanager
def hanging_gate(vectors, *options, until):
    """A gate that hangs at M = 3, from the moment when its results satisfy `until`."""
    command = [PROGRAM, *gate_arguments(vectors, "bad/hangs"), "--timeout=500", "--report=out"]
    process = subprocess.Popen([*command, *options], start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(FileNotFoundError):
                if until(results("out")) and Path("out/junit.xml").exists():
                    break
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--require-gpu"], "GPU"),
        (["--filter", "absent"], "matches --filter absent"),
        (["--vector", "absent"], "no vector matches"),
        (["--history", "absent"], "cannot read absent"),
        (["--m", "100"], "no case ran"),
        (["--m", "x"], "--m"),
        (["--run-id=", "--require-gpu"], "--run-id has an empty value"),
        (["--run-id", "--require-gpu"], "--run-id needs a value"),
        (["--known-failures", ""], "--known-failures has an empty value"),
        (["--tolerance", "2"], "--tolerance"),
        (["--kernels", "other.so"], "--kernels takes one value"),
    ],
)
def test_a_refusal_replaces_a_green_report(vectors, green, options, cause):
    Path("out/bench.csv").write_text(BENCH_HEADER)
    assert cause in refused(*gate_arguments(vectors, "good/plain"), *options, "--report", "out")
    check_verdict("out", "NOT TESTED", 2)
    assert cause in results("out")["summary"]["problem"]
    assert not Path("out/bench.csv").exists()
    refused("report", "out")


def test_older_results_are_kept_until_a_run_completes(vectors, green):
    arguments = [*gate_arguments(vectors, "good/plain"), "--report", "out", "--history", "out"]
    old = Path("out/results.json").read_text()
    for _ in range(2):
        refused(*arguments, "--require-gpu")
        assert Path("out/previous.json").read_text() == old
    assert "against 1 earlier run" in run(*arguments)
    check_verdict("out", "PASS", 0)
    assert not Path("out/previous.json").exists()


def test_results_that_a_command_reads_stay_in_place(green):
    refused("report", "out", "absent", "--report", "out")
    assert results("out") == green
    assert "<error" in Path("out/junit.xml").read_text()
    run("report", "out/results.json", "--report", "out")
    check_verdict("out", "PASS", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_finished_cases(vectors, green, number):
    def has_a_checkpoint(data):
        return (
            data["results"]
            and not data["complete"]
            and "INCOMPLETE" in Path("out/index.html").read_text()
            and "bad/hangs" in Path("out/junit.xml").read_text()
        )

    with hanging_gate(vectors, until=has_a_checkpoint) as process:
        os.killpg(process.pid, number)
        assert process.wait(120) == (-number if number == signal.SIGKILL else 2)
    check_verdict("out", "INCOMPLETE", 2)
    data = results("out")
    assert not data["complete"] and 0 < len(data["results"]) < data["planned"]
    assert {case["verdict"] for case in data["results"]} == {"pass"}
    assert f"after {len(data['results'])} of {data['planned']} cases" in refused("report", "out")
    refused(*gate_arguments(vectors, "good/plain"), "--require-gpu", "--report", "out")
    assert json.loads(Path("out/previous.json").read_text()) == green


def test_a_kill_before_the_first_case(vectors, green):
    with hanging_gate(vectors, "--m=3", until=lambda data: not data["complete"]) as process:
        process.kill()
    check_verdict("out", "NOT TESTED", 2)


def test_a_folder_that_cannot_be_made(vectors):
    Path("out").write_text("a file")
    assert "folder out" in refused(*gate_arguments(vectors, "good/plain"), "--report", "out")
    assert Path("out").read_text() == "a file"


@pytest.mark.parametrize("size", [0, 100, 2000])
def test_a_disk_that_is_full_from_the_start_leaves_no_pass(vectors, green, size):
    assert sorted(green_files("out")) == sorted(REPORTS)
    arguments = [*gate_arguments(vectors, "good/plain"), "--report", "out"]
    assert "cannot write" in refused(*arguments, preexec_fn=disk_of(size))
    assert green_files("out") == []
    assert json.loads(Path("out/previous.json").read_text()) == green


def test_a_disk_that_fills_at_the_end_leaves_no_pass(vectors):
    run(*gate_arguments(vectors, "good/plain"), "--m=1", "--report", "small")
    sizes = {name: len(data) for name, data in contents("small").items()}
    room = sizes["index.html"] - 100
    assert sizes["results.json"] < room
    line = refused("report", "small", "--report", "out", preexec_fn=disk_of(room))
    assert "cannot write" in line and "index.html" in line
    check_verdict("out", "NOT TESTED", 2)


def test_a_write_that_fails_during_the_run_leaves_no_pass(vectors, green):
    def has_a_checkpoint(data):
        return data["results"] and not data["complete"]

    with hanging_gate(vectors, until=has_a_checkpoint) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
        process.terminate()
        assert process.wait(120) == 2
    assert green_files("out") == []


def test_a_full_disk_spares_the_results_that_are_read(green):
    refused("report", "out", "--report", "out", preexec_fn=disk_of(0))
    assert list(contents("out")) == ["results.json"] and results("out") == green


def test_a_second_run_in_one_folder_is_refused(vectors):
    second = [*gate_arguments(vectors, "bad/unwritten"), "--report", "out"]
    with hanging_gate(vectors, "--m=3", until=lambda data: True) as first:
        before = contents("out")
        assert "another run" in refused(*second)
        assert contents("out") == before
        first.kill()  # Its worker is in a group of its own, and does not get this signal.
        first.wait()
        run(*second, status=1)
    assert sorted(contents("out")) == sorted(REPORTS)


def test_a_folder_that_cannot_be_locked_is_used(vectors):
    Path("out/.gemmgate.lock").mkdir(parents=True)
    run(*gate_arguments(vectors, "good/plain"), "--report", "out")
    check_verdict("out", "PASS", 0)


@pytest.mark.parametrize("name", REPORTS)
def test_a_file_of_someone_else_is_never_replaced(vectors, green, name):
    Path("mine").mkdir()
    for folder in ["mine", "out"]:
        Path(folder, name).write_text(STRANGERS[name])
        line = refused(*gate_arguments(vectors, "good/plain"), "--report", folder)
        assert f"{folder}/{name} is not a file that gemmgate wrote" in line
        assert Path(folder, name).read_text() == STRANGERS[name]
    assert list(contents("mine")) == [name]
    Path("out", name).unlink()
    assert green_files("out") == []


@pytest.mark.parametrize("name", ["bench.csv", "previous.json"])
def test_a_file_of_someone_else_that_is_not_in_the_way_is_left_alone(vectors, green, name):
    Path("out", name).write_text(STRANGERS[name])
    arguments = [*gate_arguments(vectors, "good/plain"), "--report", "out", "--history", "out"]
    refused(*arguments, "--require-gpu")
    assert "against 1 earlier run" in run(*arguments)
    assert sorted(contents("out")) == sorted([*REPORTS, name])
    assert Path("out", name).read_text() == STRANGERS[name]


def test_times_replace_only_gemmgates_times():
    bench = ["bench", "--kernels", SAMPLE, "--filter=good/plain", "--shape=4x8x16", "--rounds=3"]
    for _ in range(2):
        run(*bench, "--report", "times")
    assert Path("times/bench.csv").read_text().startswith(BENCH_HEADER)
    Path("out").mkdir()
    Path("out/bench.csv").write_text(STRANGERS["bench.csv"])
    for command in [bench, ["report", "times"]]:
        assert "out/bench.csv" in refused(*command, "--report", "out")
        assert Path("out/bench.csv").read_text() == STRANGERS["bench.csv"]


@pytest.mark.parametrize("keep", [0, 1, 20, 150])
def test_reports_that_were_cut_off_are_replaced(vectors, green, keep):
    for name, data in contents("out").items():
        Path("out", name).write_bytes(data[:keep] + bytes(50))
    run(*gate_arguments(vectors, "good/plain"), "--report", "out")
    check_verdict("out", "PASS", 0)


def test_results_of_any_layout_or_release_are_replaced(vectors, green):
    text = Path("out/results.json").read_text()
    old = (DATA / "version1" / "results.json").read_text()
    for variant in [json.dumps(green, sort_keys=True), "damage" + text[20:], old]:
        Path("out/results.json").write_text(variant)
        run(*gate_arguments(vectors, "bad/unwritten"), "--report", "out", status=1)
        check_verdict("out", "FAIL", 1)
