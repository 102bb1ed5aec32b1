"""Plug-ins that misbehave by accident: who is blamed, and what is left behind."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest
from processes import assert_ends, child_pid
from program import BUILD, PROGRAM, refused, results, run

ACCIDENTS = BUILD / "tests" / "accidents.so"


@pytest.fixture(autouse=True)
def vectors(in_empty_folder):
    run("generate", "--shape", "5x8x16", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")


def arguments(name, *more, m="5"):
    choice = ["--kernels", ACCIDENTS, "--filter", name, "--m", m]
    return ["gate", "v.h5", *choice, "--report", "r", *more]


def gate(name, *more, status, m="5", **options):
    """Returns what went to standard error, and a case of each configuration."""
    command = [PROGRAM, *arguments(name, *more, m=m)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert done.returncode == status, done.stdout + done.stderr[-2000:]
    return done.stderr, {case["kernel"]: case for case in results("r")["results"]}


def limit(which, size):
    return lambda: resource.setrlimit(which, (size, size))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("size/minus-one", "size function for its workspace returned -1 at 5x8x16"),
        ("size/negative", "size function for its workspace returned -160 at 5x8x16"),
        ("size/huge", f"size function for its workspace returned {1 << 50} at 5x8x16"),
        ("size/counters", "size function for its counters returned -4 at 5x8x16"),
        ("size/throws", "a size function threw: no table"),
        ("empty-launcher", "was given an empty launcher"),
        ("empty-repack", "its repacker for w returned no bytes"),
    ],
)
def test_a_bad_declaration_is_named_and_the_run_goes_on(name, reason):
    _, cases = gate(name, "--filter", "right", status=1)
    assert reason in cases[name]["reason"] and "crash" not in cases[name]["reason"]
    assert cases["right"]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("name", "cause", "reason"),
    [
        ("size/crashes", "crash", "Floating point exception in a size function"),
        ("closes-descriptors", "crash", "closed file descriptors that it did not open"),
        ("deadlock", "hang", "deadlock: every running block waits"),
        ("asserts-no-deadlock", "crash", "crashed: Aborted"),
    ],
)
def test_a_crash_is_named_for_what_it_is(name, cause, reason):
    _, cases = gate(name, "--filter", "right", status=1)
    assert cases[name]["cause"] == cause and reason in cases[name]["reason"]
    assert cases["right"]["verdict"] == "pass"


@pytest.mark.parametrize("name", ["memory/killed", "memory/workspace", "memory/many-blocks"])
def test_running_out_of_memory_is_not_the_kernels_crash(name):
    one_gigabyte = limit(resource.RLIMIT_AS, 1 << 30)
    assert "out of memory" in refused(*arguments(name, "--threads", 1), preexec_fn=one_gigabyte)


def test_many_blocks_pass_where_there_is_memory():
    gate("memory/many-blocks", status=0)


def test_no_limit_on_memory_makes_a_right_kernel_fail():
    outcomes = set()
    for megabytes in range(24, 500, 12):
        done = subprocess.run(
            [PROGRAM, *arguments("right")],
            capture_output=True,
            text=True,
            preexec_fn=limit(resource.RLIMIT_AS, megabytes << 20),
        )
        assert done.returncode == 0 or (done.returncode == 2 and "memory" in done.stderr), done
        outcomes.add(done.returncode)
    assert 2 in outcomes


def test_a_thread_that_cannot_start_is_not_a_failed_kernel(monkeypatch):
    monkeypatch.setenv("OMP_STACKSIZE", "2G")
    command = ["generate", "--shape=256x256x1024", "--weights=e4m3", "--threads=2", "-o", "big.h5"]
    assert "out of memory" in run(*command, status=2, preexec_fn=limit(resource.RLIMIT_AS, 1 << 30))


def test_a_launch_that_was_queued_behind_a_failure_is_not_waited_for():
    choice = ["--kernels", ACCIDENTS, "--filter", "wrong-then-hangs", "--timeout", "1000"]
    command = [PROGRAM, "gate", "v.h5", *choice, "--report", "r"]
    assert subprocess.run(command, capture_output=True, timeout=100).returncode == 1
    assert Path("hung").exists()
    (failed,) = [case for case in results("r")["results"] if case["verdict"] == "fail"]
    assert failed["m"] == 3 and "never written" in failed["reason"]


@pytest.mark.parametrize(
    ("call", "check"),
    [(0, "bound"), (1, "relaunch"), (2, "bound"), (3, "strides"), (4, "alignment"), (5, None)],
)
def test_one_bad_call_fails_also_where_the_device_compares_outputs(call, check, monkeypatch):
    """The `order` case has five launches. Only an exhaustive case has all of its downloaded."""
    Path("suite.toml").write_text(
        "".join(
            f'[[vectors]]\nweights = "e4m3"\nshapes = ["{shape}"]\npatterns = ["{pattern}"]\n'
            for shape, pattern in [("5x8x16", "dense"), ("5x8x32", "order")]
        )
    )
    run("generate", "--suite", "suite.toml", "-o", "two.h5")
    monkeypatch.setenv("SPOILED_CALL", str(call))
    choice = ["--kernels", ACCIDENTS, "--filter", "one-bad-call", "--report", "r"]
    run("gate", "two.h5", *choice, status=1 if check else 0)
    failed = [case for case in results("r")["results"] if case["verdict"] == "fail"]
    assert [(case["m"], case["check"]) for case in failed] == ([(5, check)] if check else [])


def test_ordinary_output_is_shown_even_after_a_flood():
    errors, _ = gate("output/flood", "--filter", "output/ordinary", m="1..5", status=0)
    assert len(errors) < 1_100_000
    assert errors.count("the rest of what output/flood prints is left out") == 1
    assert all(f"launched at M = {m}" in errors for m in range(1, 6))


def test_a_crash_shows_what_it_last_printed():
    errors, cases = gate("output/flood-and-crash", m="1..5", status=1)
    assert len(errors) < 1_100_000
    assert errors.count("tile 7 is missing\ngiving up") == 5
    assert "it last printed: giving up" in cases["output/flood-and-crash"]["reason"]


def test_endless_output_is_not_stored():
    """The limit on the size of a file also holds for one in memory, and a write past it fails."""
    small_files = limit(resource.RLIMIT_FSIZE, 4 << 20)
    errors, cases = gate("output/endless", "--timeout", "2", status=1, preexec_fn=small_files)
    assert cases["output/endless"]["cause"] == "hang"
    assert len(errors) < 1_010_000


@pytest.mark.parametrize("name", ["child/forked", "child/of-a-shell"])
def test_children_end_with_the_run(name):
    gate(name, status=0)
    assert_ends(child_pid())


def test_a_child_does_not_hide_a_crash():
    _, cases = gate("child/and-crash", status=1)
    assert_ends(child_pid())
    assert "crashed: Aborted" in cases["child/and-crash"]["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_children_end_when_gemmgate_is_stopped(number):
    with subprocess.Popen([PROGRAM, *arguments("child/and-hang")]) as process:
        child = child_pid()
        process.send_signal(number)
    assert_ends(child)


def test_a_forked_child_does_not_become_a_second_worker():
    errors, _ = gate("child/returns", "--timeout", "5", m="1..5", status=0)
    assert errors.count("forked a child that returned") == 2  # in the worker, and in its spare


@pytest.mark.parametrize(
    ("accident", "cause"),
    [
        ("load-hangs", "did not load within 10 seconds"),
        ("load-exits", "ends the process while it loads (exit status 0)"),
    ],
)
def test_a_plugin_that_does_not_load(accident, cause, monkeypatch):
    monkeypatch.setenv("ACCIDENT", accident)
    assert cause in refused(*arguments("right", "--timeout", 1), timeout=100)


def test_a_short_timeout_allows_a_slow_start(monkeypatch):
    monkeypatch.setenv("ACCIDENT", "load-is-slow")
    gate("right", "--timeout", "2", status=0)


@pytest.mark.parametrize(
    ("accident", "what"), [("unload-crashes", "crashed (Aborted)"), ("unload-hangs", "hung")]
)
def test_trouble_after_the_last_launch_is_a_warning(accident, what, monkeypatch):
    monkeypatch.setenv("ACCIDENT", accident)
    assert f"accidents.so {what} after its last launch" in gate("right", status=0)[0]
