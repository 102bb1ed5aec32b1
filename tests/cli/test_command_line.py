"""How words become options, and what happens to standard output."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from program import PROGRAM, SAMPLE, refused, results, run
from reporting import check_verdict, gate_arguments, make_vectors

COMMANDS = ["generate", "gate", "judge", "audit", "bench", "build", "import", "shapes", "report",
            "selftest", "mutate", "shrink", "inspect", "list"]  # fmt: skip
PLAIN = ["--kernels", SAMPLE, "--filter", "good/plain"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    gate = gate_arguments(make_vectors(folder / "v.h5"), "good/plain")
    for night in ["nights/1", "nights/2", "tonight"]:
        run(*gate, "--report", folder / night)
    for shard in [1, 2]:
        run(*gate, "--shard", f"{shard}/2", "--report", folder / f"shards/{shard}")
    return folder


@pytest.fixture
def files(made):
    """Leaves v.h5, two nights, tonight's report and two shards in the working folder."""
    shutil.copytree(made, ".", dirs_exist_ok=True)


def finished(*arguments, **options):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_takes_another_as_its_value(command):
    names = re.findall(r"^  (?:-\w,)?(--[\w-]+) [^ ]", run(command, "--help"), re.MULTILINE)
    assert "--threads" in names
    for name in names:
        assert f"{name} has an empty value" in refused(command, f"{name}=", "--verbose", "--help")
        for follower in ["--verbose", "-v", "--threads=1", "--verbos", "--"]:
            assert f"{name} needs a value" in refused(command, "--help", name, follower, "x")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--run-id= --require-gpu", "--run-id has an empty value"),
        ("--run-id --require-gpu", "--run-id needs a value"),
        ("--run-id v.h5", "names a vector file"),
        ("--require-gpu=", "empty value"),
    ],
)
def test_an_unset_variable_does_not_make_a_pass(files, words, cause):
    assert cause in refused("gate", *PLAIN, *words.split())


def test_empty_values_of_short_options_and_lists():
    generate = ["generate", "--shape", "4x8x16"]
    assert "-vo needs a value" in refused(*generate, "--weights=e4m3", "-vo", "--seed=1")
    assert "empty value" in refused(*generate, "--weights", ",", "--pattern=dense", "-o", "v.h5")
    assert os.listdir() == []
    run(*generate, "--weights=e4m3,", "-vov.h5")
    assert os.listdir() == ["v.h5"]


@pytest.mark.parametrize("words", ["--filter -dash", "--filter --dash", "--filter=-dash",
                                   "--filter=--help", "--filter -vector"])  # fmt: skip
def test_a_value_may_start_with_a_dash(words):
    value = re.split("[ =]", words)[1]
    assert f"matches --filter {value};" in refused("list", SAMPLE, *words.split())


@pytest.mark.parametrize(
    "words", ["--m 1 --m 2", "--seed 1 --seed 2", "--report a --report b", "--run-id a --run-id b"]
)
def test_a_single_value_is_not_given_twice(words):
    assert f"{words.split()[0]} takes one value" in refused("gate", *PLAIN, *words.split())


@pytest.mark.parametrize(
    "words",
    [
        "--history nights v.h5",
        "--history=nights v.h5",
        "--history nights/1 nights/2 v.h5",
        "--history nights -- v.h5",
        "v.h5 --history nights/1 nights/2/results.json",
    ],
)
def test_history_leaves_the_vector_file_to_the_gate(files, words):
    assert "against 2 earlier runs" in run("gate", *words.split(), *PLAIN, "--report", "out")
    assert results("out")["vector_file"] == "v.h5"


def test_history_never_hides_an_argument(files):
    shutil.copy("v.h5", "vectors")
    run("gate", "--history", "nights", "vectors", *PLAIN, "--report", "out")
    assert results("out")["vector_file"] == "vectors"
    Path("damaged").write_text("not HDF5")
    assert "damaged holds none" in refused("gate", *PLAIN, "--history", "nights", "damaged")
    assert "v.h5 holds none" in refused("gate", *PLAIN, "--history", "v.h5")
    assert "too many" in refused("gate", "v.h5", *PLAIN, "--history", "nights", SAMPLE)
    Path("empty").mkdir()
    assert "empty holds no results" in run("gate", "v.h5", *PLAIN, "--history", "nights", "empty")


def test_a_damaged_night_or_a_stray_file_is_only_a_note(files):
    Path("nights/2/results.json").write_text("")
    Path("nights/job.log").write_text("started")
    nights = ["nights/1", "nights/2/results.json", "nights/job.log"]
    text = run("gate", "v.h5", *PLAIN, "--history", *nights)
    assert "against 1 earlier run" in text and text.count("left out of the history") == 2


def test_history_before_the_arguments_of_other_commands(files):
    assert "2 earlier runs" in run("report", "--history", "nights/1", "nights/2", "tonight")
    assert "put it last" in refused("report", "--history", "nights", "shards/1", "shards/2")
    assert "put it last" in refused("report", "--history", "nights", "tonight", "--report", "out")
    audit = ["audit", "--filter=good/plain", "--vectors=v.h5", "--history", "nights"]
    assert "identical" in run(*audit, SAMPLE, SAMPLE)
    assert "put it last" in refused(*audit, "tonight", SAMPLE)
    assert "o.h5: No such" in refused("judge", "--history", "nights", "v.h5", "o.h5", "-v")


def test_a_recorded_side_is_held_to_require_gpu(files):
    assert "not recorded on a GPU" in refused("audit", "nights/1", "nights/2", "--require-gpu")


@pytest.mark.parametrize(
    "words",
    [
        f"gate v.h5 --kernels {SAMPLE} --filter good/plain --seed 3",
        "audit nights/1 nights/2 --rounds 5",
        "audit nights/1 nights/2 --shape 4x8x16",
        "generate --shape 4x8x16 --weights e4m3 -o o.h5 --m 9",
        "generate --shape 4x8x16 --weights e4m3 -o o.h5 --tp 2",
        "audit nights/1 nights/2 --timeout 5",
        "generate --shape 4x8x16 --weights e4m3 -o o.h5 --filter x",
        "generate --shape 4x8x16 --weights e4m3 -o o.h5 --layer x",
        "inspect v.h5 --tensor x",
    ],
)
def test_an_option_without_effect_gets_a_note(files, words):
    done = finished(*shlex.split(words))
    assert done.returncode == 0 and f"note: {words.split()[-2]} has no effect" in done.stderr


def test_help():
    overview = run("help")
    assert overview == run("--help")
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert run("help", command) == run(command, "--help") == run("--help", command)
        assert f"gemmgate {command} [OPTIONS]" in run(command, "-h")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("gate --kernel mine.so", "did you mean --kernels?"),
        ("gate --require_gpu", "did you mean --require-gpu?"),
        ("gate -kernels mine.so", "did you mean --kernels?"),
        ("gate --known=k.toml", "did you mean --known-failures?"),
        ("generate --otu v.h5", "did you mean --out?"),
        ("gaet", "did you mean gate?"),
        ("help audti", "did you mean audit?"),
        ("version", "did you mean --version?"),
        ("gate --frobnicate", "see `gemmgate help gate`"),
    ],
)
def test_a_misspelt_word_gets_a_suggestion(words, advice):
    assert refused(*words.split()).endswith(advice)


def offered_by_bash(line):
    words = line.split(" ")
    script = f"""{run("completion", "bash")}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        read -r _ _ _ _ function _ < <(complete -p gemmgate)
        $function gemmgate {shlex.join(words[:-3:-1])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return subprocess.check_output(["bash", "-c", script], text=True).split()


def offered_by_fish(line):
    script = run("completion", "fish") + f"complete -C {shlex.quote(line)}"
    text = subprocess.check_output(["fish", "--no-config", "-c", script], text=True)
    return [row.split("\t")[0] for row in text.splitlines()]


@pytest.mark.parametrize("shell", ["bash", "fish"])
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gemmgate ge", ["generate"]),
        ("gemmgate help sel", ["selftest"]),
        ("gemmgate gate --req", ["--require-gpu"]),
        ("gemmgate list --req", []),
        ("gemmgate gate vec", ["vectors.h5"]),
        ("gemmgate gate --kernels mi", ["mine.so"]),
        ("gemmgate gate --seed mi", []),
        ("gemmgate generate --weights trel", ["trellis2", "trellis3"]),
    ],
)
def test_completion(shell, line, offered):
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed")
    for name in ["vectors.h5", "mine.so"]:
        Path(name).touch()
    assert {"bash": offered_by_bash, "fish": offered_by_fish}[shell](line) == offered


@pytest.mark.skipif(shutil.which("zsh") is None, reason="zsh is not installed")
def test_zsh_takes_its_completion():
    script = "autoload compinit; compinit -Du\n" + run("completion", "zsh")
    command = ["zsh", "-fec", script + "print $_comps[gemmgate]"]
    assert subprocess.check_output(command, text=True) == "_gemmgate\n"


@pytest.fixture(params=["full", "closed"])
def lost_output(request):
    """Options for subprocess with which each write to standard output fails."""
    with open("/dev/full", "w") as full:
        yield {"stdout": full} if request.param == "full" else {"preexec_fn": lambda: os.close(1)}


@pytest.mark.parametrize(
    "words",
    ["--version", "--help", "gate --help", f"list {SAMPLE} --filter good/*", "inspect v.h5"],
)
def test_lost_output_is_an_error(files, lost_output, words):
    done = finished(*shlex.split(words), **lost_output)
    assert done.returncode == 2
    assert re.fullmatch("gemmgate: cannot write to standard output: .*\n", done.stderr)


@pytest.mark.parametrize(
    ("kernel", "verdict", "status"), [("good/plain", "INCOMPLETE", 2), ("bad/unwritten", "FAIL", 1)]
)
def test_lost_output_costs_no_report(files, lost_output, kernel, verdict, status):
    done = finished(*gate_arguments("v.h5", kernel), "--report=out", **lost_output)
    assert done.returncode == status and done.stderr.count("standard output") == 1
    check_verdict("out", verdict, status)
    assert len(results("out")["results"]) == results("out")["planned"]


def test_lost_output_does_not_alter_the_results_that_are_read(files, lost_output):
    before = results("tonight")
    assert finished("report", "tonight", "--report", "tonight", **lost_output).returncode == 2
    assert results("tonight") == before


def test_a_reader_that_leaves_early_is_no_error():
    read, write = os.pipe()
    os.close(read)
    done = finished("list", SAMPLE, "--filter", "good/*", stdout=write)
    os.close(write)
    assert (done.returncode, done.stderr) == (0, "")
