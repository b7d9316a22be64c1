import pytest

import opclock
from built import by_name, opclock_json
from kineto_calls import H100, call, run_of, write_calls
from offload_files import HEADER, pair, write_device, write_host
from opclock.analysis.efficiency.chips import find_chip
from opclock.model.devices import Device
from opclock.query.filters import Filter
from opclock.query.registry import views

SQUARE = [4096, 4096]
MATMUL = call("aten::mm", SQUARE, SQUARE, us=200)
FLOPS = 2 * 4096**3


def test_each_row_says_what_bounds_it_and_what_the_roof_would_save(tmp_path):
    add, tiny = call("aten::add", SQUARE, [4096], 1, us=40), call("aten::mul", [8], [8], us=3)
    rows = by_name(run_of(tmp_path, MATMUL, add, tiny).ops("type"))
    matmul, added = rows["aten::mm"], rows["aten::add"]
    assert (matmul["flops"], matmul["bytes_accessed"]) == (FLOPS, 3 * 2 * 4096**2)
    assert matmul["flops_per_s"] == pytest.approx(FLOPS / 200e-6)
    assert matmul["peak_share"] == pytest.approx(FLOPS / 200e-6 / 989.4e12)
    assert matmul["saving_ns"] == round(200_000 - FLOPS / 989.4e3)
    assert added["bytes_accessed"] == 2 * (2 * 4096**2 + 4096)
    assert added["roof_share"] == pytest.approx(added["bytes_accessed"] / 40e-6 / 3350e9)
    assert [row["bound"] for row in rows.values()] == ["compute", "memory", "latency"]


def test_latency_does_not_explain_a_long_call_with_little_work(tmp_path):
    assert run_of(tmp_path, call("aten::mul", [8], [8], us=120)).ops()[0]["bound"] == "memory"


def test_a_total_with_an_unknown_part_is_unknown_but_its_rate_is_not(tmp_path):
    (row,) = run_of(tmp_path, MATMUL, call("custom::gemm", SQUARE, us=600)).ops("kind")
    assert (row["flops"], row["counted_share"]) == (None, 0.25)
    assert row["flops_per_s"] == pytest.approx(FLOPS / 200e-6)


def test_a_call_whose_kernel_was_lost_has_flops_but_no_rate(tmp_path):
    lost = call("aten::bmm", [1, *SQUARE], [1, *SQUARE], kernel=None)
    row = by_name(run_of(tmp_path, MATMUL, lost).ops("type"))["aten::bmm"]
    assert (row["flops"], row["flops_per_s"]) == (FLOPS, None)


@pytest.mark.parametrize(
    "unfit",
    [
        call("aten::mm", [4, 5], [6, 7]),
        call("aten::mm", [4, 5]),
        call("aten::mm", [2**40, 2**40], [2**40, 2**40]),
        call("aten::add", [4, 5], [3]),
        call("aten::cudnn_convolution", [1, 3, 8, 8], [4, 3, 3, 3], "", "", ""),
        call("aten::cudnn_convolution", [1, 3, 8, 8], [4, 3, 3, 3], 0, 0, 1),
        call("aten::_scaled_dot_product_flash_attention", *[[1, 2, 8, 4]] * 3, 0.0, ""),
    ],
)
def test_inputs_that_do_not_fit_the_formula_give_no_figure(tmp_path, unfit):
    (row,) = run_of(tmp_path, unfit).ops()
    assert (row["flops"], row["counted_share"]) == (None, 0)


@pytest.mark.parametrize(
    ("queries", "keys", "scores"), [(64, 64, 64 * 64 / 2), (16, 64, 16 * 64 - 16 * 16 / 2)]
)
def test_flash_attentions_causal_mask_ends_at_the_last_key(tmp_path, queries, keys, scores):
    tensors = [2, queries, 8, 32], [2, keys, 2, 32], [2, keys, 2, 32]
    attention = call("aten::_flash_attention_forward", *tensors, "", "", queries, keys, 0.0, True)
    assert run_of(tmp_path, attention).ops()[0]["flops"] == 2 * 8 * scores * 4 * 32


@pytest.mark.parametrize(
    ("kernel", "precision", "peak"),
    [("ampere_sgemm_128x64_nn", "float32", 67e12), ("sm90_xmma_gemm_tf32f32", "tf32", 494.7e12)],
)
def test_the_kernel_decides_the_peak_of_a_float32_matmul(tmp_path, kernel, precision, peak):
    matmul = call("aten::mm", SQUARE, SQUARE, dtype="float", kernel=kernel, us=4000)
    (row,) = run_of(tmp_path, matmul).roofline()
    assert row["precision"] == precision
    assert row["peak_share"] == pytest.approx(FLOPS / 4e-3 / peak)


def test_an_unknown_chip_has_rates_and_no_roof_until_one_is_given(tmp_path):
    path = write_calls(tmp_path / "trace.json", MATMUL, device={"name": "Prototype 9"})
    (row,) = opclock.load(path).ops()
    assert row["flops_per_s"] == pytest.approx(FLOPS / 200e-6)
    assert [row[field] for field in ("peak_share", "bound", "saving_ns")] == [None] * 3
    (given,) = opclock.load(path).ops(peak_flops=1e15, peak_bandwidth="10GB/s")
    assert (given["peak_share"], given["bound"]) == (pytest.approx(FLOPS / 200e9), "memory")
    answer = opclock_json("roofline", path, "--peak-flops", "1 PFLOP/s", "--peak-bandwidth", "1e10")
    assert answer["rows"][0]["roof_share"] == given["roof_share"]
    assert "a cache" in answer["notes"][-1]
    with pytest.raises(ValueError, match="'989' is not a peak rate"):
        opclock.load(path).roofline(peak_flops="989")


@pytest.mark.parametrize(
    ("device", "chip"),
    [
        (Device("GPU:0", H100["name"] + " MIG 1g.10gb"), None),
        (Device("GPU:0", "NVIDIA A100-SXM4-40GB"), "A100 40GB"),
        (Device("GPU:0", "NVIDIA A100-PG509-200", 42297524224, 108), "A100 40GB"),
        (Device("GPU:0", "NVIDIA A10G"), None),
        (Device("GPU:0", "AMD Instinct MI300X", cores=38), None),
        (Device("GPU:0", "", 206141652992, 304, (9, 4)), "MI300X"),
        (Device("GPU:0", "", 8 * 2**30, 40, (7, 5)), None),
        (Device("TPU:0", "TPU v5 Lite"), "TPU v5e"),
        (Device("neuron:0", "trn2.3xlarge"), "Trainium2"),
    ],
)
def test_a_chip_is_known_only_if_it_is_whole_and_certain(device, chip):
    assert getattr(find_chip(device), "name", None) == chip


def test_kernels_without_an_operator_leave_the_operators_total_standing(corpus):
    matmul = by_name(opclock.load(corpus / "kineto/qwen-mi300x.json.gz").ops("kind"))["matmul"]
    assert matmul["flops"] == pytest.approx(5515196140480, rel=0.001)
    assert matmul["counted_share"] == pytest.approx(0.69, abs=0.01)


def test_no_real_run_exceeds_its_devices_peak(corpus):
    with_peaks = 0
    for path in [*corpus.glob("kineto/*.gz"), *corpus.glob("xplane/*")]:
        run = opclock.load(path)
        rows = [*run.roofline("shape"), *run.roofline("node")]
        shares = [row["peak_share"] for row in rows if row["peak_share"]]
        assert max(shares, default=0) < 1, path
        with_peaks += bool(shares)
    assert with_peaks >= 10


def test_a_program_without_shapes_is_offered_no_roofline(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER + pair(0, 800))
    run = opclock.load(tmp_path)
    assert not run.roofline()
    assert "roofline" not in views(run._trace, Filter()).names
