"""The planted faults, through the ordinary gate."""

import re
from collections import Counter
from pathlib import Path

from program import BUILD, FAULTS, ROOT, run


def test_the_docs_give_the_figures_that_selftest_prints():
    text = run("selftest", "--kernels", FAULTS)
    caught, faults, by_l2 = re.search(r"caught (\d+) of (\d+) .* (\d+)\n", text).groups()
    right, with_cause, wrong = re.search(r"(\d+) of (\d+) rightly.* (\d+) wrongly", text).groups()
    alarms, controls = re.search(r"(\d+) false alarms? on (\d+) correct", text).groups()
    assert caught == faults and wrong == alarms == "0" and int(right) >= 0.85 * int(with_cause)

    page = (ROOT / "docs/verdict.md").read_text()
    table = page[page.index("| Planted faults | Emulator |") :].split("\n\n")[0]
    assert dict(re.findall(r"^\| (.+?) \| (.+?) \|", table, re.MULTILINE)) == {
        "Planted faults": "Emulator",
        "Command": "`gemmgate selftest`",
        "Caught": f"{caught} of {faults}",
        "Caught by a relative-L2 limit of 5e-3": by_l2,
        "Cause named rightly, of those that change values": f"{right} of {with_cause}",
        "Cause named wrongly": wrong,
        "False alarms": f"{alarms} of {controls}",
    }
    assert f"There are {int(faults) + text.count('not run:')} faults." in page
    for kind, count in Counter(re.findall(r"^([a-z-]+)/", text, re.MULTILINE)).items():
        assert f"| `{kind}` | {count} |" in page
    assert f"all {caught} planted faults" in " ".join((ROOT / "README.md").read_text().split())


def test_a_grid_that_is_rounded_up_to_the_compute_units_still_shows_its_tile():
    assert "; tile 16x32" in run("list", "--kernels", FAULTS, "--filter", "control/e4m3")


def test_a_weak_vector_file_is_shown_to_miss_faults():
    run("generate", "--shape", "16x32x128", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")
    names = ["tails/k-tail-dropped", "scales/wrong-column", "encodings/zero-point"]
    filters = [word for name in names for word in ("--filter", name)]
    text = run("selftest", "v.h5", "--kernels", FAULTS, *filters, status=1)
    assert re.search(r"k-tail-dropped +MISSED", text)
    assert re.search(r"zero-point +MISSED: no int4 vector", text)
    assert re.search(r"wrong-column +exact on dense", text)


def test_the_bundled_kernels_are_clean_under_the_sanitizer():
    formats = [
        'weights = ["e4m3", "mxfp4", "int4", "mxfp4-folded", "trellis2", "trellis3", "f16"]',
        'weights = "e4m3:block=128x128"\nactivations = "e4m3:block=1x128"',
        'weights = ["e4m3", "e4m3:block=128x128"]\nexperts = 3',
        'weights = "u4:scale=f16:block=1x128:zero=block"\nactivations = "f16"\nbias = "f16"',
    ]
    table = '[[vectors]]\nshapes = "17x48x384"\npatterns = "wide"\n{}\n'
    Path("suite.toml").write_text("".join(map(table.format, formats)))
    run("generate", "--suite", "suite.toml", "-o", "v.h5")
    text = run("gate", "v.h5", "--sanitize", "--m", 17)
    assert "sanitized" in text and "not exercised" not in text
    assert "gemmgate's own kernels" in text


def test_the_sanitizer_fails_a_kernel_whose_values_are_right():
    run("generate", "--shape", "5x32x64", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")
    gate = ["gate", "v.h5", "--filter", "memory/discarded-global-read", "--kernels"]
    run(*gate, FAULTS)
    text = run(*gate, BUILD / "lib/gemmgate/faults-cpu-sanitize.so", "--sanitize", status=1)
    assert re.search(r"\.hpp:\d+", text) and "a_scale" in text
