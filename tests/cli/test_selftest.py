"""The planted faults, through the ordinary gate."""

import re

from program import BUILD, FAULTS, run


def test_every_fault_is_caught_and_no_cause_is_wrong():
    text = run("selftest", "--kernels", FAULTS)
    caught, faults, by_l2 = map(int, re.search(r"caught (\d+) of (\d+) .* (\d+)\n", text).groups())
    right, named, wrong = map(
        int, re.search(r"(\d+) of (\d+) rightly.* (\d+) wrongly", text).groups()
    )
    assert caught == faults >= 30 and 0 < by_l2 < faults / 2
    assert right >= 0.8 * named and wrong == 0
    assert "0 false alarms on 5 correct kernels" in text


def test_a_weak_vector_file_is_shown_to_miss_faults():
    run("generate", "--shape", "16x32x128", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")
    names = ["tails/k-tail-dropped", "scales/wrong-column", "encodings/zero-point"]
    filters = [word for name in names for word in ("--filter", name)]
    text = run("selftest", "v.h5", "--kernels", FAULTS, *filters, status=1)
    assert re.search(r"k-tail-dropped +MISSED", text)
    assert re.search(r"zero-point +MISSED: no int4 vector", text)
    assert re.search(r"wrong-column +exact on dense", text)


def test_the_bundled_kernels_are_clean_under_the_sanitizer():
    formats = "e4m3,mxfp4,int4,mxfp4-folded,trellis2,trellis3,f16"
    run("generate", "--shape", "17x48x384", "--weights", formats, "--pattern", "wide", "-o", "v.h5")
    text = run("gate", "v.h5", "--sanitize", "--m", 17)
    assert "sanitized" in text and "not exercised" not in text
    assert "gemmgate's own kernels" in text


def test_the_sanitizer_fails_a_kernel_whose_values_are_right():
    run("generate", "--shape", "5x32x64", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")
    gate = ["gate", "v.h5", "--filter", "memory/discarded-global-read", "--kernels"]
    run(*gate, FAULTS)
    text = run(*gate, BUILD / "lib/gemmgate/faults-cpu-sanitize.so", "--sanitize", status=1)
    assert re.search(r"\.hpp:\d+", text) and "a_scale" in text
