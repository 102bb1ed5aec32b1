"""Watches the processes that gemmgate leaves behind."""

import os
import signal
import time
from pathlib import Path


def eventually(condition):
    """Whether a condition comes true. The wait is far longer than any machine needs."""
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def child_pid():
    """Waits for the id that a test's launcher or compiler writes to child.pid."""
    file = Path("child.pid")
    assert eventually(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_ends(pid):
    if not eventually(lambda: not is_running(pid)):
        os.kill(pid, signal.SIGKILL)
        raise AssertionError(f"process {pid} has outlived gemmgate")
