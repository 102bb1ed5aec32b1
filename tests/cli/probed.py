"""Finds the lines of probed.hip."""

from program import ROOT

SOURCE = ROOT / "tests" / "cli" / "probed.hip"


def line(word):
    lines = SOURCE.read_text().splitlines()
    (number,) = [i + 1 for i, text in enumerate(lines) if text.endswith(f"// {word}")]
    return number
