"""Grouped GEMMs in NumPy, each written from the page of its library's routing layout."""

import numpy as np
import pytest

import gemmgate

TILE = 8
SMALL = {"shapes": "21x24x40", "patterns": ["dense", "normal"], "m": [1, 9, 21]}


def product(a, w, a_scale, w_scale, rows, expert):
    weights = gemmgate.decode_weights(w[expert], w_scale[expert], "e4m3")
    return gemmgate.decode_activations(a[rows], a_scale[rows]) @ weights.T


def store(out, rows, values):
    out[rows] = gemmgate.round_output(values, "bf16")


def segments(a, w, a_scale, w_scale, group_ends, out):
    for expert, (start, end) in enumerate(zip([0, *group_ends], group_ends, strict=False)):
        if end > start:
            store(
                out, slice(start, end), product(a, w, a_scale, w_scale, slice(start, end), expert)
            )


def contiguous(a, w, a_scale, w_scale, expert_ids, out):
    for start in range(0, len(a), TILE):
        if expert_ids[start] >= 0:  # It multiplies the padding too, as DeepGEMM does.
            rows = slice(start, start + TILE)
            store(out, rows, product(a, w, a_scale, w_scale, rows, expert_ids[start]))


def masked(a, w, a_scale, w_scale, row_counts, out):
    for expert, count in enumerate(row_counts):
        rows = expert * (len(a) // len(w)) + np.arange(count)
        if count > 0:
            store(out, rows, product(a, w, a_scale, w_scale, rows, expert))


def topk(a, w, a_scale, w_scale, topk_ids, topk_weights, out):
    sums = np.zeros(out.shape)
    for (token, slot), expert in np.ndenumerate(topk_ids):
        if expert >= 0:
            sums[token] += (
                topk_weights[token, slot] * product(a, w, a_scale, w_scale, [token], expert)[0]
            )
    store(out, slice(None), sums)


def tiles(sorted_ids, expert_ids, row_counts):
    return zip(sorted_ids[: row_counts[0]].reshape(-1, TILE), expert_ids, strict=False)


def vllm(a, w, a_scale, w_scale, sorted_ids, expert_ids, row_counts, out):
    for ids, expert in tiles(sorted_ids, expert_ids, row_counts):
        ids = ids[ids < len(out)]
        tokens = ids // (len(out) // len(a))
        out[ids] = 0
        if expert >= 0:
            store(out, ids, product(a, w, a_scale, w_scale, tokens, expert))


def aiter(a, w, a_scale, w_scale, sorted_ids, sorted_weights, expert_ids, row_counts, out):
    sums, top_k = np.zeros(out.shape), len(a) // max(len(out), 1)
    for tile, (ids, expert) in enumerate(tiles(sorted_ids, expert_ids, row_counts)):
        used = (ids & 0xFFFFFF) < row_counts[1]
        tokens, slots = ids[used] & 0xFFFFFF, ids[used] >> 24
        weights = sorted_weights[tile * TILE :][:TILE][used, None]
        sums[tokens] += weights * product(a, w, a_scale, w_scale, tokens * top_k + slots, expert)
    store(out, slice(None), sums)


SUMMED = {"routing_weight": True, "sums_slots": True}
KERNELS = {
    segments: {"experts": "segments"},
    contiguous: {"experts": ("contiguous", TILE)},
    masked: {"experts": "masked"},
    topk: {"experts": "topk", **SUMMED},
    vllm: {"experts": ("vllm", TILE)},
    aiter: {"experts": ("aiter", TILE), "slot_inputs": True, **SUMMED},
}


@pytest.mark.parametrize("gemm", KERNELS, ids=lambda gemm: gemm.__name__)
def test_each_layout_passes_with_every_routing(gemm):
    options = KERNELS[gemm] | {"expert_parallel": True, "m_range": (0, 40), "n_range": (1, 24)}
    result = gemmgate.check(gemm, **options, k_range=(1, 40), select="*-dense-*", m=[1, 40])
    routings = {case["vector"].split("-")[0].split(":")[-1] for case in result.data["results"]}
    assert routings >= {"even", "skewed", "gaps", "one", "ranks"}


@pytest.mark.parametrize("gemm", KERNELS, ids=lambda gemm: gemm.__name__)
def test_each_layout_fails_with_its_experts_swapped(gemm):
    def swapped(a, w, a_scale, w_scale, out, **routing):
        wanted = gemm.__code__.co_varnames[: gemm.__code__.co_argcount]
        taken = {name: routing[name] for name in routing if name in wanted}
        gemm(a, w[::-1], a_scale, w_scale[::-1], out=out, **taken)

    with pytest.raises(gemmgate.GateFailure, match="the wrong expert's weights"):
        gemmgate.check(swapped, **KERNELS[gemm], **SMALL)


def fails(gemm, **options):
    with pytest.raises(gemmgate.GateFailure):
        gemmgate.check(gemm, **({"n_range": (8, 8), "k_range": (32, 32)} | options))


def changed(**changes):
    """`topk`, after some of its inputs went through a function of all of them."""

    def gemm(a, w, a_scale, w_scale, topk_ids, topk_weights, out):
        given = {"a": a, "w": w, "topk_ids": topk_ids, "topk_weights": topk_weights}
        given |= {name: change(**given) for name, change in changes.items()}
        topk(a_scale=a_scale, w_scale=w_scale, out=out, **given)

    return gemm


def test_a_bf16_sum_of_many_slots_shows_one_dropped_product():
    options = KERNELS[topk] | {"top_k_range": (8, 8), "accumulator": "bf16", "m_range": (1, 9)}
    gemm = changed(a=lambda a, **_: np.where(np.arange(2048) < 2047, a, 0).astype(a.dtype))
    fails(gemm, **options, k_range=(2048, 2048), select="*-bf16sums-*")


def test_many_tokens_still_have_several_slots():
    gemm = changed(topk_ids=lambda topk_ids, **_: topk_ids[:, :1].repeat(topk_ids.shape[1], 1))
    fails(gemm, **KERNELS[topk], m_range=(1025, 1025), select="*experts=[24]:*-dense-*")


@pytest.mark.parametrize("most", [(383, 99), (999, 9)])
def test_the_ends_of_declared_ranges_are_tried(most):
    def route(w, topk_ids, **_):
        assert len(w) <= most[0] and topk_ids.shape[1] <= most[1]
        return topk_ids

    ranges = {"expert_range": (1, 384), "top_k_range": (1, 10), "m_range": (1, 2)}
    fails(changed(topk_ids=route), **KERNELS[topk], **ranges)


def test_routing_weights_are_small_too():
    gemm = changed(topk_weights=lambda topk_weights, **_: np.maximum(topk_weights, 0.01))
    fails(gemm, **KERNELS[topk], m_range=(20, 20), select="*-normal-*")


def test_a_kernel_that_skips_tiny_routing_weights_fails():
    gemm = changed(topk_weights=lambda topk_weights, **_: topk_weights * (topk_weights > 1e-9))
    fails(gemm, **KERNELS[topk], m_range=(20, 20), select="*-dense-*")


@pytest.mark.parametrize("narrow", ["bf16", "f16"])
def test_routing_weights_that_are_rounded_are_named(narrow):
    gemm = changed(
        topk_weights=lambda topk_weights, **_: gemmgate.round_output(topk_weights, narrow).astype(
            np.float32
        )
    )
    with pytest.raises(gemmgate.GateFailure, match=f"the routing weight is rounded to {narrow}"):
        gemmgate.check(gemm, **KERNELS[topk], shapes="21x256x40", patterns=["normal"], m=[21])


def test_aiters_list_ends_at_its_count():
    def gemm(a, w, a_scale, w_scale, sorted_ids, sorted_weights, expert_ids, out):
        counts = [len(sorted_ids), len(out)]
        aiter(a, w, a_scale, w_scale, sorted_ids, sorted_weights, expert_ids, counts, out)

    fails(gemm, **KERNELS[aiter], m_range=(20, 20), select="*-dense-*")


def test_sizes_beyond_a_default_vector_are_named():
    sizes = {"expert_range": (256, 256), "n_range": (4096, 4096), "k_range": (7168, 7168)}
    with pytest.raises(gemmgate.Error, match="256 experts of 4096x7168, and a default vector"):
        gemmgate.check(topk, **KERNELS[topk], **sizes)


def test_a_function_that_quantizes_its_input_passes():
    def gemm(a, w, w_scale):
        scale = np.maximum(np.abs(a.astype(np.float32)).max(axis=1, initial=0), 1e-4) / 448
        codes = (a.astype(np.float32) / scale[:, None]).astype(w.dtype)
        sums = (
            gemmgate.decode_activations(codes, scale)
            @ gemmgate.decode_weights(w, w_scale, "e4m3").T
        )
        return gemmgate.round_output(sums, "bf16")

    assert gemmgate.check(gemm, activations="e4m3:from=bf16", **SMALL).passed > 0


@pytest.mark.parametrize(
    "options, message",
    [
        ({"experts": "vllm"}, "needs the rows of its tile"),
        ({"experts": "sglang"}, "unknown routing layout"),
        ({"experts": "segments", "routing_weight": True}, "has no slots"),
        ({"sums_slots": True}, "names no layout"),
        ({"experts": ("vllm", 16, 16)}, "is not a layout"),
        ({"experts": "topk", "top_k_range": (4, 8), "expert_range": (1, 2)}, "at most 2 experts"),
    ],
)
def test_declarations_that_make_no_sense_are_refused(options, message):
    with pytest.raises(gemmgate.Error, match=message):
        gemmgate.check(vllm, **options)


def test_a_function_without_a_routing_is_refused():
    with pytest.raises(gemmgate.Error, match="takes none of group_ends"):
        gemmgate.check(lambda a, w, a_scale, w_scale: None, experts="segments")
