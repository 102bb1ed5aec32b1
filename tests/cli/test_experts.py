"""Grouped GEMMs: their vectors against NumPy, their files, and what the gate says of a fault."""

import re

import decoder
import h5py
import ml_dtypes
import numpy as np
import pytest
from program import BUILD, BUNDLED, FAULTS, refused, results, run

SEGMENTS = ["--experts", 5]
ROUTED = [*SEGMENTS, "--top-k", 3]
FORMS = {
    "segments": SEGMENTS,
    "routed": ROUTED,
    "unweighted": [*ROUTED, "--slots", "unweighted"],
    "second-gemm": [*ROUTED, "--slots", "summed,inputs"],
}
FORMATS = [
    *["e4m3", "mxfp4", "mxfp4-folded", "int4", "trellis2", "bf16", "nvfp4", "mxfp6", "q4_k", "i8"],
    *["e4m3:block=tensor", "e4m3:block=32x128", "u4:scale=f16:block=1x64:zero=block:offset=f16"],
]


def generate(*options, shape="21x48x256", weights="e4m3"):
    run("generate", "--shape", shape, "--weights", weights, *options, "-o", "v.h5")
    return decoder.read_vectors("v.h5")


def product(vector, sizes=False):
    def dense(part):
        a, w, bias = decoder.activations(part), decoder.weights(part), decoder.bias(part)
        return np.abs(a) @ np.abs(w).T + np.abs(bias) if sizes else a @ w.T + bias

    return decoder.as_output(vector, decoder.over_experts(vector, dense))


def save_outputs(outputs):
    with h5py.File("o.h5", "w") as file:
        for name, output in outputs.items():
            file[f"outputs/{name}"] = output.astype(ml_dtypes.bfloat16).view(np.uint16)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", FORMATS)
def test_expected_values_follow_from_the_stored_operands(weights, form):
    vectors = generate(*FORMS[form], "--bias", "bf16", weights=weights)
    for vector in vectors.values():
        slack = 0 if vector["exact_bits"] else 2.0**-44 * product(vector, sizes=True)
        assert (np.abs(vector["expected"] - product(vector)) <= slack).all()
    dense = [each for each in vectors.values() if each["pattern"] == "dense"]
    assert form == "second-gemm" or all(each["exact_bits"] for each in dense)
    assert all(len({expert.tobytes() for expert in each["w"]}) == 5 for each in dense)


def test_experts_differ_in_the_scale_of_their_whole_tensor():
    for weights, dataset in [("e4m3:block=tensor", "w_scale"), ("nvfp4", "w_global")]:
        for vector in generate(*SEGMENTS, weights=weights).values():
            assert (np.diff(vector[dataset][:, 0]) != 0).all()


def test_the_default_routings_are_hostile():
    vectors = generate("--experts", 8, "--pattern", "dense", shape="100x8x32")
    sizes = {
        re.search(r"experts=8:(\w+)", name)[1]: list(np.diff(vector["group_ends"], prepend=0))
        for name, vector in vectors.items()
    }
    assert [size == 0 for size in sizes["gaps"]] == [1, 0, 1, 1, 0, 0, 0, 1]
    assert sizes["one"] == [0] * 7 + [100]
    assert sizes["tiles16"][:5] == [16, 17, 1, 15, 32]
    assert max(sizes["skewed"]) > 50 and "ranks" not in sizes


@pytest.mark.parametrize("form", FORMS)
def test_a_right_output_passes_and_one_with_another_expert_is_named(form):
    vectors = generate(*FORMS[form], "--routing", "even,ranks", "--pattern", "dense,normal")
    save_outputs({name: product(vector) for name, vector in vectors.items()})
    assert "4 passed" in run("judge", "v.h5", "o.h5")

    for vector in vectors.values():
        vector["w"][2], vector["w_scale"][2] = vector["w"][4], vector["w_scale"][4]
    save_outputs({name: product(vector) for name, vector in vectors.items()})
    run("judge", "v.h5", "o.h5", "--report", "r", status=1)
    for case in results("r")["results"]:
        assert case["cause"] == "wrong-expert"
        assert re.search(r"weights of experts? [\d, ]*4", case["diagnosis"])
        assert "expert 2" in case["where"]


def test_one_dropped_product_in_a_sum_of_slots_fails():
    vectors = generate(
        *FORMS["second-gemm"], "--routing", "even", "--pattern", "dense", shape="9x48x4096"
    )
    ((name, vector),) = vectors.items()
    vector["a"][4, 1000] = 0
    save_outputs({name: product(vector)})
    assert "token 1, experts " in run("judge", "v.h5", "o.h5", status=1)


def test_outputs_may_have_a_dimension_for_the_slots_and_may_not_be_their_sum():
    vectors = generate(*ROUTED, "--pattern", "normal")
    save_outputs({name: product(each).reshape(21, 3, 48) for name, each in vectors.items()})
    run("judge", "v.h5", "o.h5")
    save_outputs({name: product(each).reshape(21, 3, 48).sum(1) for name, each in vectors.items()})
    assert "--slots summed" in refused("judge", "v.h5", "o.h5")


def test_rows_past_the_last_segment_may_hold_anything():
    ((name, vector),) = generate(*SEGMENTS, "--routing", "ranks", "--pattern", "dense").items()
    output = product(vector)
    output[vector["group_ends"][-1] :] = np.nan
    save_outputs({name: output})
    run("judge", "v.h5", "o.h5")


def save_operands(vector, **changes):
    datasets = {key: value for key, value in vector.items() if isinstance(value, np.ndarray)}
    with h5py.File("in.h5", "w") as file:
        for key, value in (datasets | changes | {"expected": None}).items():
            if value is not None:
                file[key] = value
    return ["import", "in.h5", "--weights", "e4m3", "-o", "imported.h5"]


@pytest.mark.parametrize("form", FORMS)
def test_import_finds_the_form_from_the_datasets(form):
    (vector,) = generate(*FORMS[form], "--routing", "ranks", "--pattern", "wide").values()
    indices = "group_ends" if form == "segments" else "topk_ids"
    command = save_operands(vector, **{indices: vector[indices].astype(np.int64)})  # as in PyTorch
    run(*command, *(["--slots", "summed"] if form == "second-gemm" else []))
    (imported,) = decoder.read_vectors("imported.h5").values()
    np.testing.assert_array_equal(imported["expected"], vector["expected"])


def test_routings_that_make_no_sense_are_refused():
    (vector,) = generate(*ROUTED, "--routing", "even", "--pattern", "dense").values()
    ids = vector["topk_ids"]
    assert "w has 5 experts" in refused(*save_operands(vector, topk_ids=ids + 1))
    assert "twice" in refused(*save_operands(vector, topk_ids=ids[:, [0, 1, 1]]))
    assert "whole numbers" in refused(*save_operands(vector, topk_ids=ids + 0.5))
    assert "topk_ids" in refused(*save_operands(vector, topk_ids=ids[1:]))
    assert "leading dimension" in refused(*save_operands(vector, w=vector["w"][0]))
    assert "stacked experts need" in refused(*save_operands(vector, topk_ids=None))
    assert "would be ignored" in refused(*save_operands(vector, group_ends=np.arange(5)))
    counts = np.array([9, 3, 4, 3, 2])
    assert "running sum" in refused(
        *save_operands(vector, topk_ids=None, topk_weights=None, group_ends=counts)
    )


@pytest.mark.parametrize(
    "options, message",
    [
        (["--top-k", 2], "needs a number of experts"),
        (["--experts", 2, "--top-k", 3], "cannot have 3 of 2 experts"),
        ([*SEGMENTS, "--slots", "summed"], "give them a top-k"),
        ([*ROUTED, "--slots", "added"], "unweighted, summed or inputs"),
        ([*ROUTED, "--pattern", "slotorder"], "needs summed slots"),
        (["--routing", "gaps"], "goes with --experts"),
        ([*SEGMENTS, "--activations", "e4m3:block=128x128"], "use block=1x128"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    command = ["generate", "--shape", "8x8x32", "--weights", "e4m3", "-o", "v.h5"]
    assert message in refused(*command, *options)


def test_a_changed_routing_is_damage():
    ((name, _),) = generate(*ROUTED, "--routing", "even", "--pattern", "dense").items()
    with h5py.File("v.h5", "r+") as file:
        ids = file[f"vectors/{name}/topk_ids"]
        ids[0] = ids[0][::-1]
    assert "damaged" in refused("inspect", "v.h5")


def test_a_kernel_runs_only_on_vectors_of_its_form():
    generate(*ROUTED, "--pattern", "dense")
    error = refused("gate", "v.h5", "--kernels", BUNDLED, "--filter", "e4m3/grouped/*")
    assert "routed experts" in error and "experts in segments" in error


def test_a_failure_names_its_slot_and_repeats_and_shrinks():
    kernel = ["--kernels", FAULTS, "--filter", "experts/first-scales"]
    generate("--experts", 9, "--top-k", 3, "--bias", "bf16", "--pattern", "dense")
    text = run("gate", "v.h5", *kernel, status=1)
    assert re.search(r"first at row \d+ \(token \d+, slot \d, expert \d\)", text)
    assert "the wrong expert's scales" in text

    run("shrink", "v.h5", *kernel, "-o", "small.h5")
    (small,) = decoder.read_vectors("small.h5").values()
    assert small["w"].shape[0] == 2 and small["topk_ids"].shape[1] == 1
    np.testing.assert_array_equal(small["expected"], product(small))


def test_an_id_alone_makes_its_vector_again():
    kernel = ["--kernels", FAULTS, "--filter", "experts/four-slots"]
    text = run("gate", *kernel, "--fail-fast", status=1)
    vector, m = re.search(r"--vector (\S+) --m (\d+)", text).groups()
    assert "slot" in run("gate", *kernel, "--vector", vector.strip("'"), "--m", m, status=1)


def test_the_first_failure_is_one_that_can_show_its_cause():
    text = run(
        "gate", "--kernels", FAULTS, "--filter", "experts/weight-by-token", "--fail-fast", status=1
    )
    assert "routing weight" in text.partition("cause: ")[2]


def test_the_bundled_grouped_kernels_pass_every_routing():
    for weights in ("e4m3", "fp8-block"):
        generate(
            *SEGMENTS,
            "--routing",
            "even,gaps,one,tiles64,ranks",
            "--pattern",
            "dense,nanrows",
            shape="200x136x160",
            weights=weights,
        )
        text = run(
            "gate",
            "v.h5",
            "--kernels",
            BUNDLED,
            "--filter",
            f"*{weights[:3]}*/grouped/*",
            "--m",
            "1,65,200",
            "--strict",
        )
        assert "30 passed" in text


@pytest.mark.parametrize(
    "control, form",
    [
        ("vllm-experts", "routed"),
        ("aiter-experts", "second-gemm"),
        ("segments", "segments"),
        ("masked", "segments"),
    ],
)
def test_each_layout_is_clean_under_the_sanitizer(control, form):
    generate(
        *FORMS[form], "--bias", "bf16", "--routing", "ranks", "--pattern", "dense", shape="21x40x72"
    )
    plugin = BUILD / "lib/gemmgate/faults-cpu-sanitize.so"
    run(
        "gate",
        "v.h5",
        "--kernels",
        plugin,
        "--filter",
        f"control/{control}",
        "--sanitize",
        "--strict",
        "--m",
        "1,21",
    )
