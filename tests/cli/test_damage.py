"""Damaged and oversized input, and writes that cannot finish."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from decoder import read_vectors, rewrite, write_outputs
from program import DATA, PROGRAM, refused, results, run
from safetensors.numpy import save

ID = "int4-ties-3x8x128"
# GEMMGATE_FLIPS=100000 flips every byte.
FLIPS = int(os.environ.get("GEMMGATE_FLIPS", 80))


def modest_limits():
    """Two seconds of processor time, which a busy machine does not use up, and 512 MB."""
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


def refusal(*arguments):
    line = refused(*arguments, "--threads", 1, preexec_fn=modest_limits, timeout=60)
    assert "out of memory" not in line
    return line


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    run("generate", "--shape", "3x8x128", "--weights", "int4", "--pattern", "ties", "-o", "v.h5")
    write_outputs("outputs.h5", read_vectors("v.h5"))


def test_truncation():
    run("judge", "v.h5", "outputs.h5", "--report", ".")
    checkpoint = save({"weight": np.ones((8, 128), "f2")})
    for content, command in [
        (Path("v.h5").read_bytes(), ["gate", "cut"]),
        (Path("outputs.h5").read_bytes(), ["judge", "v.h5", "cut"]),
        (Path("results.json").read_bytes().rstrip(), ["report", "cut"]),
        ((DATA / "prefill_vectors.bin").read_bytes(), ["import", "cut", "-o", "new.h5"]),
        (checkpoint, ["import", "cut", "--tensor", "weight", "--weights", "int4", "-o", "new.h5"]),
    ]:
        for size in [0, 5, 9, 40, len(content) // 3, len(content) // 2, len(content) - 1]:
            Path("cut").write_bytes(content[:size])
            assert "cut" in refusal(*command)
    assert not list(Path().glob("*new.h5*"))


@pytest.mark.parametrize("writer", ["gemmgate", "h5py"])
def test_flipped_bytes_in_a_vector_file(writer):
    def outcome():
        command = [PROGRAM, "judge", "flipped.h5", "outputs.h5", "--threads", "1", "--report", "r"]
        done = subprocess.run(command, capture_output=True, preexec_fn=modest_limits, timeout=60)
        if done.returncode == 2 and len(done.stderr.splitlines()) == 1:
            return "refused"
        assert done.returncode == 0, done.stderr
        return results("r")["vectors"], results("r")["results"]

    rewrite("v.h5", "h5py.h5", compression="gzip")
    content = Path("v.h5" if writer == "gemmgate" else "h5py.h5").read_bytes()
    Path("flipped.h5").write_bytes(content)
    clean = outcome()
    assert clean != "refused"
    # Most of a small file is unused space, which is all zeros.
    used = [at for at in range(len(content)) if any(content[max(at - 7, 0) : at + 1])]
    draw = random.Random(1)
    for at in draw.sample(used, min(FLIPS, len(used))):
        flipped = bytearray(content)
        flipped[at] ^= draw.choice([0x01, 0x10, 0x80, 0xFF])
        Path("flipped.h5").write_bytes(flipped)
        assert outcome() in ["refused", clean], f"byte {at}"


@pytest.mark.parametrize("name", ["a", "a_scale", "w", "w_scale", "expected"])
def test_changed_data_with_and_without_checksums(name):
    with h5py.File("v.h5", "a") as file:
        data = file[f"vectors/{ID}/{name}"]
        data[...] = (data[()].view("u1") ^ 1).view(data.dtype)
    assert f"{ID}/{name} is damaged" in refusal("gate", "v.h5")
    rewrite("v.h5", "bare.h5", without=["checksums"])
    assert ID in refusal("gate", "bare.h5")


@pytest.mark.parametrize(
    "place, key, value, cause",
    [
        ("/", "version", 3, "format version 3"),
        ("/", "count", 2, "count says 2 vectors"),
        ("/", "format", "other", "not a vector file"),
        (f"vectors/{ID}", "exact_bits", 0, "do not match their checksum"),
        (f"vectors/{ID}", "exact_bits", "14", "should be an integer"),
        (f"vectors/{ID}", "weights", "int3", "unknown weight format 'int3'"),
        (f"vectors/{ID}", "repeat_to", 1 << 60, "past the limit"),
    ],
)
def test_changed_attribute(place, key, value, cause):
    with h5py.File("v.h5", "a") as file:
        file[place].attrs[key] = value
    assert cause in refusal("gate", "v.h5")


def test_newer_results_file():
    Path("new.json").write_text(json.dumps(results(DATA / "version1") | {"version": 2}))
    assert "format version 2" in refusal("report", "new.json")


@pytest.mark.parametrize(
    "shape, storage, cause",
    [
        ((1 << 40, 128), {"chunks": (64, 128)}, "too large"),
        ((1 << 20, 1 << 20), {"chunks": (64, 128)}, "too large"),
        ((1 << 20, 4096), {}, "incomplete"),
        ((1 << 20, 4096), {"chunks": (64, 128), "compression": "gzip"}, "incomplete"),
        ((3, 128), {"external": [("elsewhere.bin", 0, 384)]}, "another file"),
    ],
)
def test_dataset_that_the_file_does_not_hold(shape, storage, cause):
    with h5py.File("v.h5", "a") as file:
        del file[f"vectors/{ID}/a"]
        file.create_dataset(f"vectors/{ID}/a", shape, "u1", **storage)
    assert cause in refusal("gate", "v.h5")


def test_small_dataset_in_a_huge_chunk():
    with h5py.File("outputs.h5", "w") as file:
        storage = {"chunks": (1 << 15, 1 << 15), "maxshape": (None, None), "compression": "gzip"}
        output = file.create_dataset(f"outputs/{ID}", (3, 8), "u2", **storage)
        output.id.write_direct_chunk((0, 0), bytes(100))
    assert "incomplete" in refusal("judge", "v.h5", "outputs.h5")


def test_chunk_shape_that_the_data_does_not_fill():
    write_outputs("outputs.h5", read_vectors("v.h5"), fletcher32=True)
    content = Path("outputs.h5").read_bytes()
    chunk, wider = (np.array([3, width, 2], "<u4").tobytes() for width in [8, 10])
    Path("outputs.h5").write_bytes(content.replace(chunk, wider))
    assert "incomplete" in refusal("judge", "v.h5", "outputs.h5")


def test_declared_sizes_in_other_files():
    def header(shape, length=0):
        entry = {"dtype": "F32", "shape": shape, "data_offsets": [0, 4]}
        text = json.dumps({"weight": entry}).encode() + b"    "
        return (len(text) + length).to_bytes(8, "little") + text + bytes(4)

    def prefill(*numbers):
        return np.array([0xE5C7A002, *numbers], "<u4").tobytes()

    for content, cause in [
        (header([1, 1], 1 << 62), "its header claims"),
        (header([1, 1], -1), "take 4 of its 5 bytes"),
        (header([1 << 40, 1 << 40]), "impossibly large"),
        (header([1 << 16, 1 << 16]), "and it has 4"),
        (prefill(0xFFFFFFFF), "truncated"),
        (prefill(1, 2, 65536, 65536, 65536), "truncated"),
        (prefill(1, 2, 1 << 30, 16, 16), "too large"),
    ]:
        Path("input").write_bytes(content)
        tensor = ["--tensor", "weight"] * (b"weight" in content)
        assert cause in refusal("import", "input", *tensor, "-o", "new.h5")
    Path("deep.json").write_text("[" * 100_000)
    assert "nested" in refusal("shapes", "deep.json")
    os.truncate("deep.json", 1 << 31)
    assert "the limit is" in refusal("shapes", "deep.json")


@pytest.mark.parametrize("shape", ["1x1x2000000", "1000000x1000000x1", "1x1x" + "9" * 30])
def test_shape_past_the_limit(shape):
    assert "limit" in refusal("generate", "--shape", shape, "--weights", "e4m3", "-o", "new.h5")


def test_full_disk():
    """A limit on the size of files makes a write fail in the same way."""
    command = ["generate", "--shape", "8x64x256", "--weights", "int4", "-o"]
    run(*command, "whole.h5")
    whole, before, names = Path("whole.h5").stat().st_size, Path("v.h5").read_bytes(), os.listdir()
    for size in [0, 100, 3000, whole // 3, whole // 2, whole - 3000, whole - 1]:

        def limit(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        for output in ["v.h5", "new.h5"]:
            assert f"cannot write {output}" in refused(*command, output, preexec_fn=limit)
        assert Path("v.h5").read_bytes() == before
        assert set(os.listdir()) == set(names)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_during_generate(number):
    before = Path("v.h5").read_bytes()
    command = [PROGRAM, "generate", "--shape", "1024x2048x4096", "--weights", "int4", "-o", "v.h5"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not any(file.stat().st_size > 1 << 20 for file in Path().glob(".v.h5.*")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(number)
        message = process.communicate()[1]
    assert Path("v.h5").read_bytes() == before
    left = list(Path().glob(".v.h5.*"))
    if number == signal.SIGKILL:
        assert [file.suffix for file in left] == [".partial"]
        refusal("inspect", left[0])
    else:
        assert (process.returncode, left) == (2, [])
        assert "interrupted" in message
