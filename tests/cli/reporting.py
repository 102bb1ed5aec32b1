"""What the tests of reports and of nightly runs share."""

import json
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from program import SAMPLE, results, run

ODD_NAME = 'bad/<b>&"odd" name,=1'
HOSTILE = (
    "=1+1\"'><img src=x onerror=alert(1)></script>]]> | `a` *b* [c](https://d.test) @e\x01\n\u00e9"
)


def make_vectors(path="v.h5", shape="9x20x32", *more):
    run("generate", "--shape", shape, "--weights", "e4m3", "--pattern", "dense,normal", "-o", path,
        *more)  # fmt: skip
    return Path(path).resolve()


def gate_arguments(vectors, *filters, plugin=SAMPLE):
    return ["gate", vectors, "--kernels", plugin, *(f"--filter={name}" for name in filters)]


def write_results(folder, data):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / "results.json").write_text(json.dumps(data))
    return folder


def junit(folder):
    """Parses junit.xml, and checks what CI servers rely on: its structure and its counts."""
    root = ElementTree.parse(Path(folder) / "junit.xml").getroot()
    assert root.tag == "testsuites" and {suite.tag for suite in root} == {"testsuite"}
    tags = {"tests": "testcase", "failures": "failure", "errors": "error"}
    for element in [root, *root]:
        assert element.get("name") and float(element.get("time")) >= 0
        for count, tag in tags.items():
            assert int(element.get(count)) == len(element.findall(f".//{tag}"))
    for suite in root:
        assert int(suite.get("skipped")) == len(suite.findall(".//skipped"))
    names = [(case.attrib["classname"], case.attrib["name"]) for case in root.iter("testcase")]
    assert len(set(names)) == len(names)
    return root


def check_verdict(folder, headline, status):
    """Every file of a report folder must tell the same story."""
    summary = results(folder)["summary"]
    assert (summary["verdict"], summary["exit_status"]) == (headline, status)
    root = junit(folder)
    assert (int(root.get("failures")) + int(root.get("errors")) == 0) == (status == 0)
    assert f"<h1>{headline}</h1>" in (Path(folder) / "index.html").read_text()
    assert (Path(folder) / "summary.md").read_text().splitlines()[0].endswith(f": {headline}")


def with_hostile_text(data):
    """The same results, with markup in every text that can come from a user."""
    kept = {"format", "verdict", "weights", "activations", "accumulator", "layout", "output",
            "environment", "rank", "status"}  # fmt: skip

    def spoil(value):
        if isinstance(value, dict) and value.keys() == {"id", "text"}:  # a hazard
            return value | {"text": spoil(value["text"])}
        if isinstance(value, dict):
            return {key: item if key in kept else spoil(item) for key, item in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return HOSTILE + value if isinstance(value, str) and value else value

    surveys = {spoil(name): spoil(survey) for name, survey in data["surveys"].items()}
    return spoil(data) | {"surveys": surveys}
