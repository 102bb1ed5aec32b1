"""`gemmgate mutate`."""

from pathlib import Path

import pytest
from probed import SOURCE, line
from program import SAMPLE, refused, results, run


def mutants_of(folder):
    return results(folder)["mutants"]


def find(mutants, word, change):
    (mutant,) = [each for each in mutants if (each["line"], each["change"]) == (line(word), change)]
    return mutant


def changed_source(old, new):
    assert old in SOURCE.read_text()
    Path("probed.hip").write_text(SOURCE.read_text().replace(old, new))
    return "probed.hip"


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    return run("mutate", SOURCE, "--compare", "--report", folder), folder


@pytest.fixture
def mutants(scored):
    return mutants_of(scored[1])


def test_the_score_and_the_survivors_are_shown(scored, mutants):
    text, folder = scored
    survivors = [each for each in mutants if not each["killed"]]
    score = f"killed {len(mutants) - len(survivors)} of {len(mutants)} mutants"
    assert text.splitlines()[-1].startswith(score)
    assert 0 < len(survivors) < len(mutants) / 3
    assert text.count("^ ") == len(survivors)
    for mutant in survivors:
        assert mutant["file"] == str(SOURCE)
        assert f"probed.hip:{mutant['line']}\n    {mutant['source']}\n" in text
    for name in ["index.html", "summary.md"]:
        assert score in (folder / name).read_text()
    assert run("report", folder) == text


@pytest.mark.parametrize(
    ("word", "change"),
    [
        ("bound", "`>=` becomes `>`"),
        ("loop", "`<` becomes `<=`"),
        ("store", "the index is one more"),
        ("store", "`*` loses its right factor"),
        ("grid", "the constant 1 is one more"),
    ],
)
def test_a_fault_is_killed(mutants, word, change):
    same = [each for each in mutants if (each["line"], each["change"]) == (line(word), change)]
    assert same and all(each["killed"] and not each["needs_sanitizer"] for each in same)
    assert all(each["killed_by"].startswith("small|") and each["reason"] for each in same)


def test_a_harmless_change_survives(mutants):
    survivor = find(mutants, "grid", "`-` becomes `+`")  # One more block, which does nothing.
    assert not survivor["killed"] and survivor["cases"] > 100


def test_only_lines_that_a_case_runs_are_mutated(mutants):
    lines = {each["line"] for each in mutants}
    assert not lines & {line(word) for word in ["unreached", "rare", "declaration"]}


def test_the_usual_check_misses_a_wrong_rounding(mutants):
    rounding = find(mutants, "store", "the conversion rounds toward zero")
    assert rounding["killed"] and not rounding["caught_usually"]
    assert find(mutants, "loop", "`<` becomes `>=`")["caught_usually"]


def test_a_barrier_is_judged_with_the_sanitizer(mutants):
    barrier = find(mutants, "barrier", "`__syncthreads` is removed")
    assert barrier["killed"] and barrier["needs_sanitizer"] and "race" in barrier["reason"]
    run("mutate", SOURCE, "--lines", line("barrier"), "--no-sanitizer", "--report", "r")
    assert [each["killed"] for each in mutants_of("r")] == [False]


def test_a_vector_file_is_told_what_it_would_miss():
    run("generate", "--shape", "2x32x64", "--weights", "e4m3", "-o", "v.h5")
    text = run("mutate", SOURCE, "--vectors", "v.h5", "--lines", line("bound"), "--report", "r")
    assert not find(mutants_of("r"), "bound", "`>=` becomes `>`")["killed"]
    assert "changes no value in any case" in text


def test_a_mutant_that_hangs_or_crashes_is_killed():
    waits = (
        "  for (volatile int turn = 1; turn != 0; turn = turn & 2) {} assert(n > 0);  // barrier"
    )
    source = changed_source("  __syncthreads();          // barrier", waits)
    run("mutate", source, "--lines", line("barrier"), "--no-sanitizer", "--report", "r")
    assert "no result within" in find(mutants_of("r"), "barrier", "`&` becomes `|`")["reason"]
    assert "assertion" in find(mutants_of("r"), "barrier", "`>` becomes `<=`")["reason"]


def test_a_sample_is_a_part_of_the_whole(mutants):
    run("mutate", SOURCE, "--sample", 6, "--compare", "--report", "r")
    verdict = lambda each: (each["line"], each["column"], each["change"], each["killed"])  # noqa: E731
    sample = set(map(verdict, mutants_of("r")))
    assert len(sample) == 6 and sample < set(map(verdict, mutants))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("float sum = 0;", "float sum = 1;", "fail unmutated, and"),
        ("  __syncthreads();  ", "", "fail unmutated under the sanitizer"),
        ("call.k > 100'000", "call.k > 0", "not tested unmutated"),
    ],
)
def test_a_kernel_that_does_not_pass_unmutated_is_refused(old, new, words):
    assert words in refused("mutate", changed_source(old, new), "--report", "r")
    assert results("r")["summary"]["exit_status"] == 2


def test_a_choice_without_mutants_is_refused():
    message = refused("mutate", SOURCE, "--lines", 1, "--no-sanitizer")
    assert message.endswith("none of the chosen lines both runs and has something to mutate")


@pytest.mark.parametrize("command", [["mutate"], ["build", "--coverage", "-o", "a.so"]])
def test_a_plug_in_is_not_taken_for_a_source(command):
    assert "name the HIP sources" in refused(*command, SAMPLE)


def test_host_code_that_runs_once_is_judged_in_every_configuration():
    Path("a.hip").write_text(
        f"""#include "{SOURCE}"
        int one = 1;
        void second(gemmgate::Call call, bool uses_it) {{
          static const int kDropped = one - one;
          call.k -= uses_it && call.k > 2 ? kDropped : 0;
          launch(call);
        }}
        GEMMGATE_KERNELS {{
          for (const bool uses_it : {{false, true}}) {{
            gemmgate::kernel(uses_it ? "once/b" : "once/a", [=](auto& c) {{ second(c, uses_it); }})
                .m_range(1, 2).n_range(1, 4).k_range(1, 16);
          }}
        }}"""
    )
    options = ["--files", "a.hip", "--lines", 4, "--filter", "once/*", "--no-sanitizer"]
    run("mutate", "a.hip", *options, "--threads", 1, "--report", "r")
    killers = {each["change"]: each["killed_by"].split("|")[0] for each in mutants_of("r")}
    assert killers == {"`-` becomes `+`": "once/b", "the store is removed": ""}


def test_a_member_that_a_mutant_leaves_unset_is_not_set_all_the_same():
    made = "struct Start { float sum; __device__ Start() { sum = 0; } };"
    source = changed_source("float sum = 0;", made + " float sum = [] { return Start(); }().sum;")
    run("mutate", source, "--lines", line("loop") - 1, "--no-sanitizer", "--report", "r")
    assert {each["change"]: each["killed"] for each in mutants_of("r")} == {
        "the store is removed": True
    }
