"""Files as editors, Windows and h5py write them give the same result as clean ones."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from decoder import read_vectors, rewrite, write_outputs
from program import PROGRAM, refused, results, run

SUITE = """seed = 3
[[vectors]]
weights = ["mxfp4"]
shapes = ["2x8x64"]
patterns = ["dense", "wide"]
"""
CONFIG = {"model_type": "llama", "hidden_size": 256, "num_attention_heads": 4}
CONFIG |= {"intermediate_size": 512, "time_step_limit": [0, float("inf")]}
EDITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "spaces": lambda text: "\n" + text.replace("\n", " \t\n  "),
    "no last newline": str.rstrip,
}
SUITE_EDITS = {
    "key order": lambda text: "\n".join(text.split("\n")[:2] + text.split("\n")[:1:-1]),
    "upper case": lambda text: text.replace("mxfp4", "MXFP4").replace("2x8x64", "2X8X64"),
    "spaces in values": lambda text: text.replace("x8x", " x 8 x ").replace("wide", " Wide "),
    "times signs": lambda text: text.replace("x8x", "\u00d78\u00d7"),
    "no lists": lambda text: text.replace('["mxfp4"]', "'mxfp4'"),
}


def generated(*options):
    run("generate", *options, "-o", "v.h5")
    return Path("v.h5").read_bytes()


def written(name, text):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("edit", EDITS | SUITE_EDITS)
def test_suite(edit):
    edited = written("edited.toml", (EDITS | SUITE_EDITS)[edit](SUITE))
    assert generated("--suite", edited) == generated("--suite", written("clean.toml", SUITE))


def test_config():
    text = json.dumps(CONFIG, indent=2) + "\n"
    clean = run("shapes", written("clean.json", text))
    for edit in [*EDITS.values(), lambda _: json.dumps(CONFIG, sort_keys=True)]:
        assert run("shapes", written("edited.json", edit(text))) == clean


def test_upper_case_options():
    clean = generated("--shape", "2x8x64", "--weights", "mxfp4", "--pattern", "wide")
    assert generated("--shape", " 2X8X64", "--weights", "MXFP4", "--pattern", "Wide") == clean


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("patterns", "paterns", "line 5: unknown key 'paterns'"),
        ("seed", "Seed", "line 1: unknown key 'Seed'"),
        ("vectors", "vector", "line 2: unknown key 'vector'"),
        ("mxfp4", "mxpf4", "line 3: unknown weight format 'mxpf4'"),
        ("x64", "x65", "line 4: mxfp4 needs K to be a multiple of 32"),
        ("= 3", "= '3'", "line 1: 'seed' must be a whole number"),
        ('"2x8x64"', "2\u00d78\u00d764", "line 4"),
        ("[[vectors", "[[#vectors", "line 2"),
        ("seed", "a." * 100_000 + "a", "line 1: the limit is 64 dots"),
        ("3", "{a = '''\n#''', " + "b." * 400_000 + "b = 1}", "line 2: the limit is 64 dots"),
        ("3", ("[\n{" + "a." * 64 + "a = ") * 127 + "1" + "}]" * 127, "nested too deeply"),
        ("3", "[" * 100_000, "line 1"),
        ("seed", "s\u00e9ed", "line 1"),
        ("seed ", "seed\u0416", "line 1"),
    ],
    ids=lambda text: text[:12],
)
def test_mistake_in_a_suite(old, new, cause):
    suite = written("suite.toml", EDITS["crlf"](SUITE.replace(old, new)))
    assert cause in refused("generate", "--suite", suite, "-o", "v.h5")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_named(encoding):
    Path("config.json").write_text(json.dumps(CONFIG), encoding=encoding)
    assert "UTF-8, not UTF-16" in refused("shapes", "config.json")
    Path("suite.toml").write_text(SUITE, encoding=encoding)
    assert "UTF-8, not UTF-16" in refused("generate", "--suite", "suite.toml", "-o", "v.h5")
    Path("config.json").write_text('{"a": 1,}')
    assert "UTF" not in refused("shapes", "config.json")


def test_limit_of_json_nesting():
    def config(depth):
        lists = "[" * (depth - 1) + "]" * (depth - 1)
        return written("config.json", json.dumps(CONFIG)[:-1] + f', "x": {lists}}}')

    assert "qkv" in run("shapes", config(64))
    assert "nested more than 64 deep" in refused("shapes", config(65))


def test_output_never_replaces_the_input():
    suite = written("suite.toml", SUITE)
    assert "both the input and the output" in refused("generate", "--suite", suite, "-o", suite)
    assert Path(suite).read_text() == SUITE


def big_endian(data):
    return data.astype(data.dtype.newbyteorder(">"))


def for_strings(convert, integer=np.int64):
    return lambda value: convert(value) if isinstance(value, str) else integer(value)


STORAGE = {
    "plain": {},
    "chunked": {"chunks": True},
    "compressed": {"compression": "gzip", "shuffle": True, "fletcher32": True},
}
REWRITES = STORAGE | {
    "fixed strings": {"attribute": for_strings(np.bytes_, np.uint8)},
    "ascii strings": {"attribute": for_strings(str.encode, np.int32)},
    "padded strings": {"attribute": for_strings(lambda text: np.array(text.encode(), "S400"))},
    "arrays of one": {"attribute": lambda value: [value]},
    "big-endian": {"convert": lambda _, data: big_endian(data)},
    "raw halves": {"convert": lambda _, data: data.view("u2") if data.dtype == "f2" else data},
    "signed words": {"convert": lambda _, data: data.view("i4") if data.dtype == "u4" else data},
    "all doubles": {"convert": lambda name, data: data.astype("f8") if "exp" in name else data},
}


def judged(vectors, outputs):
    run("judge", vectors, outputs, "--report", "report")
    found = results("report")
    return found["vectors"], found["results"]


@pytest.fixture
def clean():
    generated("--shape", "3x8x128", "--weights", "int4", "--pattern", "ties", "--pattern", "normal")
    write_outputs("outputs.h5", read_vectors("v.h5"))
    return judged("v.h5", "outputs.h5")


@pytest.mark.parametrize("manner", REWRITES)
def test_vectors_from_h5py(clean, manner):
    for without in [[], ["checksums"]]:
        rewrite("v.h5", "copy.h5", without=without, **REWRITES[manner])
        assert judged("copy.h5", "outputs.h5") == clean


def test_outputs_from_h5py(clean):
    converts = [big_endian, lambda words: words.view("i2")]
    for manner in [*STORAGE.values(), *({"convert": convert} for convert in converts)]:
        write_outputs("copy.h5", read_vectors("v.h5"), **manner)
        assert judged("v.h5", "copy.h5") == clean


def test_filter_that_only_h5py_has(clean):
    with h5py.File("outputs.h5", "a") as file:
        name = next(iter(file["outputs"]))
        del file["outputs"][name]
        file["outputs"].create_dataset(name, data=np.zeros((3, 8), "u2"), compression="lzf")
    assert "use gzip" in refused("judge", "v.h5", "outputs.h5")


NEWER = "newer HDF5 than this gemmgate"
ADVICE = 'libver=("v110", "v110")'


def save_again(libver, mode="w"):
    """The outputs with checksums, which HDF5 2.0 lays out in a way of its own."""
    with h5py.File("outputs.h5") as old, h5py.File("copy.h5", mode, libver=libver) as new:
        for name, words in old["outputs"].items():
            new.create_dataset(f"outputs/{name}", data=words[()], fletcher32=True)


def judged_or_newer(vectors, outputs, clean):
    """A gemmgate that is built with HDF5 2.0 reads these files."""
    done = subprocess.run([PROGRAM, "judge", vectors, outputs], capture_output=True, text=True)
    if done.returncode == 0:
        assert judged(vectors, outputs) == clean
    else:
        assert NEWER in done.stderr and ADVICE in done.stderr and "damaged" not in done.stderr


def test_file_from_a_newer_hdf5(clean):
    save_again("latest")
    judged_or_newer("v.h5", "copy.h5", clean)
    h5py.File("copy.h5", "w", libver="earliest").close()
    save_again("latest", "a")
    judged_or_newer("v.h5", "copy.h5", clean)
    save_again(("v110", "v110"))
    assert judged("v.h5", "copy.h5") == clean


def test_attribute_from_a_newer_hdf5(clean):
    with h5py.File("v.h5") as old, h5py.File("copy.h5", "w", libver="latest") as new:
        new.attrs["checked"] = True
        new.attrs.update(old.attrs)
        old.copy("vectors", new)
    judged_or_newer("copy.h5", "outputs.h5", clean)


@pytest.mark.parametrize(
    "libver, layout",
    [("earliest", b"\x03\x02\x03"), ("v110", b"\x04\x02"), ("latest", b"\x05\x02")],
)
def test_damaged_version_number_is_not_called_newer(clean, libver, layout):
    """A dataset's layout starts with its version, and with 2 for chunks."""
    save_again(libver)
    content = Path("copy.h5").read_bytes()
    at = content.index(layout, content.index(b"\x10\x00\x00\x00"))
    Path("copy.h5").write_bytes(content[:at] + b"\x06" + content[at + 1 :])
    assert "is damaged" in refused("judge", "v.h5", "copy.h5")


def test_reports_hold_any_bytes_of_a_name(clean):
    name = os.fsdecode(b"\xff\xc0\xaf\xed\xa0\x80\xef\xbf\xbe\xef\xbf\xbf\x01<\xc3\xa9\xe2\x82")
    os.rename("outputs.h5", name)
    run("judge", "v.h5", name, "--report", "r")
    assert "\ufffd&lt;\u00e9\ufffd" in Path("r/index.html").read_text(encoding="utf-8")
    run("judge", "v.h5", name + "absent", "--report", "r", status=2)
    messages = [node.get("message", "") for node in ElementTree.parse("r/junit.xml").iter()]
    assert any("<\u00e9\ufffdabsent" in message for message in messages)
