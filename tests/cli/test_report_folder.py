"""A report folder speaks of the last run in it, however that run ended."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from program import PROGRAM, refused, results, run
from reporting import check_verdict, gate_arguments, make_vectors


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
    ],
)
def test_a_refusal_replaces_a_green_report(vectors, green, options, cause):
    Path("out/bench.csv").write_text("old")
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
