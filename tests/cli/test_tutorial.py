"""Runs the commands of docs/tutorial.md, and looks for each line of output that it shows."""

import os
import re
import subprocess

from program import PROGRAM, ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()


def test_the_commands_print_what_the_page_shows():
    environment = os.environ | {"REPO": str(ROOT), "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    sessions = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL))
    steps = [step.splitlines() for step in sessions.split("$ ")[1:]]
    assert len(steps) > 10
    for command, *shown in steps:
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        fails = any(line.startswith(("FAIL", "CHANGED")) for line in shown)
        assert done.returncode == (1 if fails else 0), command + done.stdout + done.stderr
        for line in shown:
            assert line in done.stdout, command


def test_the_glue_is_that_of_the_example():
    (glue,) = re.findall(r"```cpp\n(.*?)```", PAGE, re.DOTALL)
    assert glue in (ROOT / "examples/tutorial/gemm.hip").read_text()
