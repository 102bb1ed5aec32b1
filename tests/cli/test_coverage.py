"""`build --coverage`: what the gate then reports, and the shapes that it then finds."""

import shutil
import subprocess
from pathlib import Path

import pytest
from probed import SOURCE, line
from program import ROOT, refused, results, run

EXAMPLES = ROOT / "examples"


def build(output, *arguments, source=SOURCE):
    run("build", source, "--coverage", "-o", output, *arguments)
    return output


def lcov(folder):
    """The count of each line, by the name of its file."""
    files = {}
    for record in (Path(folder) / "coverage.lcov").read_text().splitlines():
        key, _, value = record.partition(":")
        if key == "SF":
            counts = files[Path(value).name] = {}
        elif key == "DA":
            number, count = map(int, value.split(","))
            counts[number] = count
    return files


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built") / "probed.so")


@pytest.fixture(scope="module")
def whole(plugin):
    folder = plugin.parent / "whole"
    return run("gate", "--kernels", plugin, "--report", folder, "--verbose"), folder


def test_the_gate_reaches_every_line_of_the_examples():
    library = [EXAMPLES / "dispatcher/library.cu", "--", f"-I{EXAMPLES / 'own_kernel'}"]
    for name, more in [("own_kernel", []), ("dispatcher", library)]:
        build("a.so", *more, source=EXAMPLES / name / "gate.hip")
        run("gate", "--kernels", "a.so", "--report", name)
        files = lcov(name)
        assert set(files) == {"gate.hip", "fp8_gemm.h"} | ({"library.cu"} if more else set())
        assert len(files["fp8_gemm.h"]) > 25
        assert all(count > 0 for counts in files.values() for count in counts.values())


def test_unreached_lines_of_both_sides_are_reported(whole):
    text, folder = whole
    counts = lcov(folder)["probed.hip"]
    assert {number for number, count in counts.items() if count == 0} >= {
        line("unreached"),
        line("host"),
    }
    assert counts[line("store")] == 2 and counts[line("declaration")] > 0
    assert line("impossible") not in counts
    assert f"probed.hip:{line('unreached')}: never runs\n" in text
    assert f"probed.hip:{line('condition')}: the condition at column 7 is never true\n" in text
    summary = next(each for each in text.splitlines() if each.startswith("coverage: "))
    assert f"{sum(count > 0 for count in counts.values())} of {len(counts)} lines" in summary
    assert summary in (folder / "summary.md").read_text()
    page = (folder / "index.html").read_text()
    assert f"<tr class=missed><th>{line('unreached')}<td><code>    sum = -sum + 1;" in page


def test_an_instantiation_that_differs_is_named(whole):
    gaps = [
        each for each in whole[0].splitlines() if each.startswith(f"probed.hip:{line('wide')}:")
    ]
    assert len(gaps) == 1 and "never runs in" in gaps[0]
    assert "gemm<true>" in gaps[0] and "gemm<false>" not in gaps[0]


def test_genhtml_reads_the_lcov_file(whole):
    command = ["genhtml", "--branch-coverage", whole[1] / "coverage.lcov", "-o", "html"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    counts = lcov(whole[1])["probed.hip"].values()
    assert f"({sum(count > 0 for count in counts)} of {len(counts)} lines)" in done.stdout
    assert "WARNING" not in done.stderr


def test_the_search_reaches_a_branch_that_the_usual_shapes_miss(plugin):
    run("build", SOURCE, "--backend", "cpu", "-o", "wrong.so", "--", "-DRARE_GAIN=2")
    run("gate", "--kernels", "wrong.so")
    run("generate", "--for", "wrong.so", "-o", "usual.h5")
    text = run("gate", "usual.h5", "--kernels", plugin, "--verbose")
    assert f"probed.hip:{line('rare')}: never runs\n" in text

    build("covered.so", "--", "-DRARE_GAIN=2")
    assert "x371" in run("gate", "--kernels", "covered.so", "--report", "r", status=1)
    assert lcov("r")["probed.hip"][line("rare")] > 0
    found = results("r")["surveys"]["small"]["steered_to"]
    assert any(shape["k"] == 371 and shape["n"] % 7 == 5 for shape in found)

    run("generate", "--for", "covered.so", "-o", "found.h5")
    assert "x371" in run("gate", "found.h5", "--kernels", "wrong.so", status=1)


def test_shards_merge_to_the_coverage_of_the_whole(plugin, whole):
    count = 5
    for shard in range(1, count + 1):
        command = ["gate", "--kernels", plugin, "--shard", f"{shard}/{count}"]
        assert "coverage:" not in run(*command, "--report", f"s{shard}")
    run("report", *(f"s{shard + 1}" for shard in range(count)), "--report", "merged")
    assert results("merged")["coverage"] == results(whole[1])["coverage"]
    assert lcov("merged") == lcov(whole[1])
    assert any(lcov(f"s{shard + 1}") != lcov("merged") for shard in range(count))


def test_probes_change_no_bit(plugin):
    run("build", SOURCE, "--backend", "cpu", "-o", "plain.so")
    assert "identical" in run("audit", "plain.so", plugin)


def test_a_run_without_coverage_takes_the_old_file_away(whole):
    shutil.copytree(whole[1], "r")
    run("build", SOURCE, "--backend", "cpu", "-o", "plain.so")
    assert "coverage:" not in run("gate", "--kernels", "plain.so", "--shape=2x3x4", "--report", "r")
    assert not Path("r/coverage.lcov").exists()


def test_the_lcov_file_of_another_tool_is_kept(plugin):
    Path("r").mkdir()
    Path("r/coverage.lcov").write_text("TN:\nSF:a.c\n")
    assert "coverage.lcov" in refused("gate", "--kernels", plugin, "--shape=2x3x4", "--report", "r")
    assert Path("r/coverage.lcov").read_text() == "TN:\nSF:a.c\n"


@pytest.mark.parametrize(
    ("options", "files"),
    [
        ([], {"gate.hip"}),
        (["--files", "fp8_gemm.h"], {"fp8_gemm.h"}),
        (["--files", "library/*", "--files", "gate.hip"], {"gate.hip", "fp8_gemm.h"}),
    ],
)
def test_a_system_header_is_left_out_unless_it_is_named(options, files):
    Path("library").mkdir()
    shutil.copy(EXAMPLES / "own_kernel/fp8_gemm.h", "library")
    shutil.copy(EXAMPLES / "own_kernel/gate.hip", ".")
    build("a.so", *options, "--", "-isystem", "library", source="gate.hip")
    run("gate", "--kernels", "a.so", "--shape", "3x5x64", "--report", "r")
    assert set(lcov("r")) == files


@pytest.mark.parametrize(("start", "end"), [(b"\xef\xbb\xbf", b"\r\n"), (b"/* \xe9 */", b"\r")])
def test_a_source_from_another_editor_has_the_same_lines(whole, start, end):
    Path("my dir").mkdir()
    source = Path("my dir/probed.hip")
    source.write_bytes(start + SOURCE.read_bytes().replace(b"\n", end))
    build("a.so", source=source)
    source.unlink()  # The plug-in has the text that it was built from.
    run("gate", "--kernels", "a.so", "--report", "r")
    assert lcov("r") == lcov(whole[1])
    page = Path("r/index.html").read_text()
    assert f"<th>{line('unreached')}<td><code>    sum = -sum + 1;  // unreached</code>" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--backend", "cuda"], "needs the cpu back end"),
        (["--executable"], "needs a plug-in"),
        (["--files", "typo.h"], "matches --files typo.h"),
    ],
)
def test_a_build_that_could_report_nothing_is_refused(options, words):
    assert words in refused("build", SOURCE, "--coverage", "-o", "a.so", *options)
    assert not Path("a.so").exists()


def test_code_that_shares_a_block_or_a_place_is_told_apart():
    Path("body.inc").write_text("if (call.n > 1000)\n  flag = 1;\n")
    launcher = """
        #define CHECK_SIZES if (call.k > 0) flag = 2; if (call.k > 1000) flag = 3
        int flag;
        void require(bool holds) { if (!holds) gemmgate::Call::decline("no"); }
        void checked(const gemmgate::Call& call) {
          CHECK_SIZES;
          #include "body.inc"
          if (!(call.n > 0 && call.k > 0)) return;
          if (call.k != 1) return launch(call);
          require(false);
          flag = 4;
        }
        GEMMGATE_KERNEL("checked", checked).m_range(1, 2).n_range(1, 4).k_range(1, 16);
    """
    Path("a.hip").write_text(f'#include "{SOURCE}"{launcher}')
    build("a.so", "--files", "a.hip", "--files", "body.inc", source="a.hip")
    text = run("gate", "--kernels", "a.so", "--filter", "checked", "--verbose")
    assert [each for each in text.splitlines() if each.startswith(("a.hip:", "body.inc:"))] == [
        "a.hip:4: the condition at column 41 is never true",
        "a.hip:6: the condition at column 11 is never false",
        "a.hip:6: the condition at column 11 is never true (2)",
        "a.hip:8: the condition at column 24 is never false",
        "a.hip:8: the condition at column 38 is never false",
        "a.hip:11: never runs",
        "body.inc:1: the condition at column 12 is never true",
        "body.inc:2: never runs",
    ]


@pytest.mark.parametrize("flag", ["-fuse-ld=lld-19", f"-ffile-prefix-map={ROOT}=/src"])
def test_flags_of_a_real_build_change_nothing(whole, flag):
    run("gate", "--kernels", build("a.so", "--", flag), "--report", "r")
    assert lcov("r") == lcov(whole[1])
