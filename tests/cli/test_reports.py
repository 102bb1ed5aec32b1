"""The files of a report folder."""

import csv
import shlex
from html.parser import HTMLParser
from pathlib import Path

import pytest
from program import SAMPLE, SAMPLE_NEXT, refused, results, run
from reporting import (
    HOSTILE,
    ODD_NAME,
    check_verdict,
    gate_arguments,
    junit,
    make_vectors,
    with_hostile_text,
    write_results,
)

KERNELS = ["good/plain", "good/declines", "bad/unwritten", ODD_NAME]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def with_class(self, name):
        return [attributes for _, attributes in self.tags if attributes.get("class") == name]

    def markup(self):
        return {(tag, name) for tag, attributes in self.tags for name in ["", *attributes]}


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return make_vectors(tmp_path_factory.mktemp("vectors") / "v.h5")


@pytest.fixture(scope="module")
def failing(vectors):
    folder = vectors.parent / "failing"
    run(*gate_arguments(vectors, *KERNELS), "--report", folder, status=1)
    return folder


@pytest.fixture(scope="module")
def bench(vectors):
    folder = vectors.parent / "bench"
    run(
        "bench",
        vectors,
        "--kernels",
        SAMPLE,
        "--filter",
        "good/plain",
        "--rounds",
        3,
        "--report",
        folder,
    )
    return folder


@pytest.fixture(scope="module")
def audit(vectors):
    folder = vectors.parent / "audit"
    run(
        "audit",
        SAMPLE,
        SAMPLE_NEXT,
        "--vectors",
        vectors,
        "--filter",
        "audit/narrowed",
        "--report",
        folder,
        status=1,
    )
    return folder


def test_results_hold_every_case(failing):
    check_verdict(failing, "FAIL", 1)
    data = results(failing)
    assert (data["format"], data["version"], data["complete"]) == ("gemmgate.results", 1, True)
    assert len(data["results"]) == data["planned"]
    for case in data["results"]:
        assert case["id"] == f"{case['kernel']}|{case['vector']}|m{case['m']}"
        declined = case["kernel"] == "good/declines" and case["m"] == 3
        expected = "fail" if case["kernel"].startswith("bad") else "skip" if declined else "pass"
        assert case["verdict"] == expected
        assert ("reason" in case) == (expected != "pass")
        assert (case["output_hash"] is None) == declined
        assert "relative_error" in case


def test_junit_has_one_test_for_each_case(failing):
    outcomes = {"pass": [], "fail": ["failure"], "skip": ["skipped"]}
    assert {
        (test.get("classname"), test.get("name")): [child.tag for child in test]
        for test in junit(failing).iter("testcase")
    } == {
        (case["kernel"], f"{case['vector']} m={case['m']}"): outcomes[case["verdict"]]
        + ["system-out"] * ("hazards" in case)
        for case in results(failing)["results"]
    }


def test_the_page_explains_the_run(failing):
    data, page = results(failing), Page(failing / "index.html")
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections == ["failures", "hazards", "matrix", "accuracy", "coverage", "provenance"]
    failures = [case for case in data["results"] if case["verdict"] == "fail"]
    assert len(page.with_class("failure")) == len(page.with_class("map")) == len(failures)
    wanted = [case[key] for case in failures for key in ("reason", "repeat")]
    wanted += ["output is 3 times the expected one", "declined: three rows"]
    wanted += [data["subject"][key] for key in ("device", "driver", "compiler", "hash")]
    wanted += [vector["hash"] for vector in data["vectors"]]
    assert [text for text in wanted if text not in page.text] == []
    # The last of 1 x 20 outputs, and the grid of 4 x 8 tiles over 9 x 20.
    assert "m19 0h1" in [attributes.get("d") for _, attributes in page.tags]
    assert "M0 4h20M0 8h20M8 0v9M16 0v9" in [path["d"] for path in page.with_class("grid")]


def test_the_page_refers_to_nothing_outside(failing):
    tags = Page(failing / "index.html").tags
    places = {"#" + attributes["id"] for _, attributes in tags if "id" in attributes}
    links = {attributes.get(key) for _, attributes in tags for key in ("href", "src")}
    assert links - places == {None, "data:,"}


def test_the_command_repeats_the_failure(failing):
    cases = results(failing)["results"]
    case = next(case for case in cases if case["kernel"] == ODD_NAME and "cause" in case)
    run(*shlex.split(case["repeat"])[1:], "--report", "again", status=1)
    assert results("again")["results"] == [case]


@pytest.mark.parametrize(("kind", "status"), [("failing", 1), ("bench", 0), ("audit", 1)])
def test_results_alone_give_the_same_files(kind, status, request):
    folder = request.getfixturevalue(kind)
    run("report", folder, "--report", "again", status=status)
    for file in folder.iterdir():
        assert (Path("again") / file.name).read_text() == file.read_text(), file.name


def test_an_audit_without_a_failing_case_is_still_red(audit):
    assert results(audit)["summary"]["failed"] == 0
    check_verdict(audit, "CHANGED", 1)
    assert ("section", {"id": "audit"}) in Page(audit / "index.html").tags


@pytest.mark.parametrize(("kind", "status"), [("failing", 1), ("bench", 0), ("audit", 1)])
def test_names_stay_text(kind, status, request):
    folder = request.getfixturevalue(kind)
    source = write_results("in", with_hostile_text(results(folder)))
    assert "\x01" not in run("report", source, "--report", "out", status=status)
    shown = HOSTILE.replace("\x01", "\ufffd")
    page = Page("out/index.html")
    assert shown in page.text
    assert page.markup() <= Page(folder / "index.html").markup() | {
        ("aside", ""),
        ("li", ""),
        ("ul", ""),
    }
    assert shown.replace("\n", " ") in next(junit("out").iter("testcase")).get("name")
    markdown = Path("out/summary.md").read_text()
    assert {tag for tag, _ in Page("out/summary.md").tags} <= {"details", "summary", "code"}
    assert not any(syntax in markdown for syntax in ("`a`", "*b*", "[c]", "| `", "\x01"))
    prose = [line for line in markdown.splitlines() if "<code>" not in line]
    assert not any("@e" in line or "https://" in line for line in prose)


def test_csv_holds_numbers_and_no_formula(bench):
    data = with_hostile_text(results(bench))
    run("report", write_results("in", data), "--report", "out")
    with open("out/bench.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for row, measured in zip(rows, data["bench"]["rows"], strict=True):
        assert row["kernel"] == "'" + measured["kernel"].replace("\x01\n", "  ")
        assert float(row["microseconds"]) == pytest.approx(measured["timing"]["microseconds"], 1e-5)
        assert row["emulator"] == "true"
    assert rows


def test_a_file_name_that_is_not_utf8(vectors):
    name = "caf\udce9.h5"
    Path(name).write_bytes(vectors.read_bytes())
    run(*gate_arguments(name, "bad/unwritten"), "--m", 9, "--report", "out", status=1)
    check_verdict("out", "FAIL", 1)


def test_a_large_run_fits_a_comment_and_leads_with_new_failures(failing):
    data = results(failing)
    kernel, case = (
        data["subject"]["configurations"][-1],
        next(case for case in data["results"] if case["verdict"] == "fail"),
    )
    names = [f"kernel/{index}" for index in range(2000)]
    data["subject"]["configurations"] = [
        kernel | {"name": name, "tolerance": 0.1} for name in names
    ]
    data["results"] = [case | {"kernel": name} for name in names]
    waiver = {"reason": "waived", "expires": "2999-01-01"}
    data["known_failures"] = [waiver | {"kernel": name} for name in names[:-1]]
    run("report", write_results("in", data | {"planned": len(names)}), "--report", "out", status=1)
    markdown = Path("out/summary.md").read_text()
    assert len(markdown) < 65536  # GitHub's limit
    assert markdown.split("**")[1].startswith("kernel/1999")


def first_failure(data):
    return next(case for case in data["results"] if case["verdict"] == "fail")


def test_only_an_entry_excuses_a_failure(failing):
    data = results(failing)
    data["results"] = [case | {"known": "says who"} for case in data["results"]]
    run("report", write_results("in", data), status=1)


def test_results_that_were_edited_or_laid_out_again_can_be_read(failing):
    lines = (failing / "results.json").read_text().splitlines()
    Path("crlf.json").write_bytes("\r\n".join(lines).encode())
    Path("edited.json").write_text("\n".join(line for line in lines if '"checksum"' not in line))
    for name in ("crlf.json", "edited.json"):
        run("report", name, status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(version=2), "version 2"),
        (lambda data: data.update(format="other"), "not a results file"),
        (lambda data: data["results"].pop(), "planned"),
        (lambda data: data["results"][0].update(verdict="fine"), "verdict 'fine'"),
        (lambda data: data["results"][0].update(kernel="other"), "not listed"),
        (lambda data: data["results"][0].update(output_hash=None), "without an output"),
        (lambda data: data["results"][1].update(data["results"][0]), "twice"),
        (lambda data: data.pop("shards"), "no 'shards'"),
        (lambda data: data.update(command="audit"), "no 'audit'"),
        (lambda data: first_failure(data).update(verdict="pass"), "a failure's fields"),
    ],
)
def test_damaged_results_are_refused(failing, change, message):
    data = results(failing)
    change(data)
    assert message in refused("report", write_results("in", data))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"m":9,"output', '"m":9"output', "not valid JSON"),
        ('"verdict":"pass"', '"verdict":1', "damaged"),
        ('"exact_bits": 24', '"exact_bits": 20', "checksum"),
        ('"wrong":0', '"wronf":0', "checksum"),
        ("\n]\n}\n", "\n", "not valid JSON"),
    ],
)
def test_a_damaged_line_is_refused(failing, old, new, message):
    Path("in.json").write_text((failing / "results.json").read_text().replace(old, new, 1))
    assert message in refused("report", "in.json")
