import pytest

import opclock
from kineto_calls import call, run_of

SQUARE = [4096, 4096]
CODES = ("slow_precision", "unaligned_sizes", "unfused_chains")


def findings_of(run):
    return {found["code"]: found for found in run.overview()["findings"] if found["code"] in CODES}


@pytest.mark.parametrize(
    ("kernel", "way", "kept"),
    [
        ("ampere_sgemm_128x64_nn", "in float32", 67 / 989.4),
        ("cutlass_80_tensorop_s1688gemm_256x64_16x4_nn_align4", "in TF32", 0.5),
        ("ampere_fp16_sgemm_fp16_128x64_nn", "in 16 bits, but off the matrix units", 67 / 989.4),
    ],
)
def test_a_slow_precision_is_told_by_each_kernels_name(tmp_path, kernel, way, kept):
    slow = call("aten::mm", SQUARE, SQUARE, dtype="float", kernel=kernel, us=4000)
    fast = call("aten::bmm", [1, *SQUARE], [1, *SQUARE], kernel="nvjet_tst_128x256", us=9000)
    found = findings_of(run_of(tmp_path, slow, fast))
    assert list(found) == ["slow_precision"]
    assert found["slow_precision"]["title"].endswith(way)
    assert found["slow_precision"]["saving_ns"] == round(4e6 * (1 - kept))
    assert found["slow_precision"]["link"]["key"] == "aten::mm"


@pytest.mark.parametrize(
    ("columns", "kernel", "is_found"),
    [(50257, "gemm_tn_align1", True), (50257, "gemm_tn_align8", False), (50304, "_align1", False)],
)
def test_an_odd_size_is_blamed_only_where_the_kernel_shows_it(tmp_path, columns, kernel, is_found):
    matmul = call("aten::mm", [4096, 768], [768, columns], kernel=kernel, us=3000)
    found = findings_of(run_of(tmp_path, matmul))
    assert list(found) == ["unaligned_sizes"] * is_found
    assert not is_found or "has 50,257" in found["unaligned_sizes"]["evidence"]


def test_a_chain_is_memory_bound_calls_of_one_size_in_a_row(tmp_path):
    scale, shift = call("aten::mul", SQUARE, SQUARE, us=90), call("aten::add", SQUARE, 1, us=70)
    chain = findings_of(run_of(tmp_path / "chain", scale, shift, shift))["unfused_chains"]
    assert chain["saving_ns"] == pytest.approx(140_000, abs=1)  # The replay rounds each call.
    assert "aten::mul → aten::add → aten::add" in chain["evidence"]
    matmul, smaller = call("aten::mm", SQUARE, SQUARE), call("aten::add", [4096, 2048], 1, us=70)
    assert not findings_of(run_of(tmp_path / "apart", scale, matmul, shift, smaller))
    tiny = call("aten::add", [8], [8], us=70)
    assert not findings_of(run_of(tmp_path / "tiny", tiny, tiny, tiny))


@pytest.mark.parametrize(
    ("trace", "codes"),
    [
        ("kineto/qwen-mi300x.json.gz", {"unfused_chains"}),
        ("kineto/vit-h100.json.gz", set()),
        ("xplane/keras-gpu", {"slow_precision"}),
    ],
)
def test_real_runs(corpus, trace, codes):
    assert findings_of(opclock.load(corpus / trace)).keys() == codes
