"""scripts/check-silicon, with the emulator in the place of the card."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from program import BUILD, PROGRAM, ROOT

HAS_GFX950 = (BUILD / "tests/emulator/test_emulator_gfx950.bin").exists()

# The card runs the probes as the emulator does, and the smoke gate is left out.
GEMMGATE = """#!/usr/bin/env bash
case "$*" in
  *"--backend hip") {program} "${{@:1:5}}" --backend cpu --arch {gpu} ;;
  generate*|gate*) ;;
  *) {program} "$@" ;;
esac
"""


def check(gpu, arithmetic):
    Path("gemmgate").write_text(GEMMGATE.format(program=PROGRAM, gpu=gpu))
    Path("gemmgate").chmod(0o755)
    environment = os.environ | {"GEMMGATE": "./gemmgate", "HIPEMU_ARITHMETIC": arithmetic}
    command = [ROOT / "scripts/check-silicon", "found.tar.gz"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("gpu", "arithmetic"), [("gfx1100", "modelled")] + [("gfx950", "plain")] * HAS_GFX950
)
def test_a_card_that_agrees(gpu, arithmetic):
    done = check(gpu, arithmetic)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r" (\d\d) of \1 agree", done.stdout)
    with tarfile.open("found.tar.gz") as archive:
        assert archive.extractfile("silicon/probes-card.txt").readline() == f"# {gpu}\n".encode()
    again = check(gpu, arithmetic)
    assert (again.returncode, again.stderr) == (2, "check-silicon: found.tar.gz exists already\n")


@pytest.mark.parametrize("gpu", ["gfx1201", "gfx942", "gfx90a"])
def test_a_card_that_rounds_in_another_way(gpu):
    done = check(gpu, "plain")
    assert done.returncode == 1, done.stdout + done.stderr
    differing = [line.split()[1] for line in done.stdout.splitlines() if "differs:" in line]
    assert differing
    assert all(name.endswith(":rounding") for name in differing)
    assert tarfile.is_tarfile("found.tar.gz")
