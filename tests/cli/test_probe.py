"""The process that walks an HDF5 file before gemmgate opens it."""

from pathlib import Path

import pytest
from decoder import rewrite
from program import refused, run


@pytest.mark.parametrize("name", ["bad.h5", "/dev/stdin"])
def test_a_file_that_crashes_hdf5_is_refused_under_any_name(name):
    run("generate", "--shape", "5x8x16", "--weights", "e4m3", "--pattern", "dense", "-o", "v.h5")
    rewrite("v.h5", "bad.h5")
    content = bytearray(Path("bad.h5").read_bytes())
    # The heap of strings has no checksum. This makes its first string longer than the heap.
    content[content.index(b"GCOL") + 25] ^= 0x80
    Path("bad.h5").write_bytes(content)
    with open("bad.h5") as file:
        assert f"{name} is damaged" in refused("inspect", name, stdin=file)
