"""No command replaces a file that it reads, or one that it did not write."""

import json
import os
import shutil
from pathlib import Path

import h5py
import pytest
from program import SAMPLE, refused, results, run
from reporting import check_verdict, gate_arguments, make_vectors

LLAMA = {"model_type": "llama", "hidden_size": 32, "intermediate_size": 32, "vocab_size": 32,
         "num_attention_heads": 2, "num_hidden_layers": 1}  # fmt: skip
SHRINK = "shrink --kernels mine.so --filter bad/short-sum"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    gate = gate_arguments(make_vectors(folder / "v.h5"), "good/plain")
    run(*gate, "--report", folder / "base")
    for shard in [1, 2]:
        run(*gate, "--shard", f"{shard}/2", "--report", folder / f"shards/{shard}")
    shutil.copytree(folder / "base", folder / "stopped")
    refused(*gate, "--require-gpu", "--report", folder / "stopped")
    shutil.copy(SAMPLE, folder / "mine.so")
    (folder / "model").mkdir()
    (folder / "model/config.json").write_text(json.dumps(LLAMA))
    (folder / "suite.toml").write_text("[[vectors]]")
    (folder / "kernel.hip").write_text("// A kernel.")
    return folder


@pytest.fixture(autouse=True)
def files(made, in_empty_folder):
    shutil.copytree(made, ".", dirs_exist_ok=True)
    os.symlink("base", "linked")
    os.symlink("base/results.json", "baseline.json")
    os.symlink("v.h5", "link.h5")
    os.link("v.h5", "hard.h5")


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "audit base/results.json mine.so --filter good/plain --report base",
        "audit base mine.so --filter good/plain --report ./base/",
        "audit mine.so base --filter good/plain --report base",
        "audit baseline.json mine.so --filter good/plain --report base",
        "audit base mine.so --filter good/plain --report linked",
        "audit stopped/previous.json mine.so --filter good/plain --report stopped",
        "report shards/1 shards/2 --report shards/1",
        "report stopped/previous.json --report stopped",
        "gate base/results.json --report base",
        "gate --kernels base/index.html --report base",
        "gate --known-failures base/summary.md --report base",
        "judge v.h5 base/junit.xml --report base",
        "bench --kernels mine.so --kernels base/index.html --report base",
        "audit mine.so mine.so --vectors base/junit.xml --report base",
        f"{SHRINK} v.h5 -o v.h5",
        f"{SHRINK} v.h5 -o link.h5",
        f"{SHRINK} hard.h5 -o v.h5",
        f"{SHRINK} v.h5 -o mine.so",
        "generate --suite suite.toml -o suite.toml",
        "generate --for mine.so -o mine.so",
        "generate --model model/config.json --weights e4m3 -o model/config.json",
        "generate --model model --weights e4m3 -o model/config.json",
        "import v.h5 -o link.h5",
        "import model --tensor x --captured v.h5 -o v.h5",
        "build kernel.hip -o kernel.hip",
    ],
)
def test_an_input_is_not_an_output(words):
    before = snapshot()
    assert "is both the input and the output" in refused(*words.split())
    assert snapshot() == before


@pytest.mark.parametrize("output", ["kernel.hip", "suite.toml", "operands.h5"])
@pytest.mark.parametrize(
    "words",
    [f"{SHRINK} v.h5", "generate --shape 4x8x16 --weights e4m3", "import v.h5", "build other.hip"],
)
def test_an_output_does_not_replace_another_kind_of_file(words, output):
    Path("other.hip").write_text("")
    with h5py.File("operands.h5", "w") as file:
        file["a"] = [1]
    before = snapshot()
    assert output in refused(*words.split(), "-o", output)
    assert snapshot() == before


def test_the_older_results_do_not_become_an_input_on_the_way():
    before = snapshot()
    refused("audit", "base/previous.json", "mine.so", "--filter=good/plain", "--report", "base")
    assert snapshot() == before


def test_a_vector_file_with_the_name_of_a_report():
    shutil.copy("v.h5", "base/index.html")
    refused(*gate_arguments("base/index.html", "good/plain"), "--report", "base")
    assert Path("base/index.html").read_bytes() == Path("v.h5").read_bytes()


def test_a_folder_may_be_its_own_source_or_history():
    before = results("base")
    Path("base/index.html").unlink()
    run("report", "base", "--report", "linked")
    check_verdict("base", "PASS", 0)
    assert results("base") == before
    gate = [*gate_arguments("v.h5", "good/plain"), "--report", "base", "--history"]
    for history in ["base", "base/results.json"]:
        assert "against 1 earlier run" in run(*gate, history)


def test_the_default_output_of_shrink_replaces_only_a_vector_file():
    Path("repro.h5").write_text("notes")
    assert "name the output with -o" in refused(*SHRINK.split(), "v.h5")
    assert Path("repro.h5").read_text() == "notes"
    run(*SHRINK.split(), "v.h5", "-o", "repro.h5")
    run(*SHRINK.split(), "v.h5")
    assert "shrunk" in run("inspect", "repro.h5")
    assert "is both the input and the output" in refused(*SHRINK.split(), "repro.h5")
