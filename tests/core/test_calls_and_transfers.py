import numpy as np
import pytest

import opclock
from built import Built, by_name, codes, opclock_json
from built import opclock as command
from offload_files import CALL, HEADER, pair, write_device, write_host
from opclock.analysis.transfers.link_fit import fit_link
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.units import parse_bandwidth


def test_a_call_is_split_into_parts_that_add_up(tmp_path):
    write_host(tmp_path)
    rows = (
        pair(0, 100, op="", engine="dma", more=",h2d,8000")
        + pair(100, 700, more=",,")
        + pair(700, 900, op="net/topk", engine="cpu", more=",cpu,")
        + pair(900, 1100, more=",,")
        + pair(1100, 1160, op="", engine="dma", more=",d2h,40")
    )
    write_device(tmp_path, HEADER.replace("cycle", "cycle,kind,bytes") + rows)
    (row,) = opclock.load(tmp_path).calls()
    assert (row["executions"], row["execution_ns"], row["inner_cpu_ns"]) == (1, 500_000, 100_000)
    assert (row["h2d_ns"], row["d2h_ns"], row["remainder_ns"]) == (50_000, 30_000, 420_000)
    assert list(row["parts"].values()) == [50_000, 400_000, 100_000, 30_000, 420_000]
    assert [(it["name"], it["utilisation"]) for it in row["engines"]] == [("tensor", 0.8)]
    assert "50.00 µs is copying in" in row["explanation"]
    assert sum(row["total_ns"] for row in opclock.load(tmp_path).ops()) == 1_150_000


@pytest.mark.parametrize(("call_us", "remainder"), [(2500, 100_000), (2300, None)])
def test_executions_are_inferred_from_the_batch(tmp_path, call_us, remainder):
    write_host(tmp_path, call_us=call_us, batch=7)
    write_device(tmp_path, HEADER + pair(0, 1200))
    run = opclock.load(tmp_path)
    (row,) = run.calls()
    assert (row["executions"], row["estimated"], row["remainder_ns"]) == (4, True, remainder)
    assert "batch 7 on a program compiled for 2" in row["explanation"]
    assert ("must have overlapped" in row["explanation"]) == (remainder is None)
    call = by_name(run.ops())[CALL]
    assert (call["host_self_ns"], call["estimated"]) == (remainder or 0, True)


def test_a_call_with_no_device_profile_is_not_split(tmp_path):
    write_host(tmp_path)
    run = opclock.load(tmp_path)
    (row,) = run.calls()
    assert row["executions"] is row["execution_ns"] is row["remainder_ns"] is None
    assert "offload_not_profiled" in codes(run.summary())


def test_copies_around_a_call_are_shown_but_not_subtracted():
    built = Built()
    built.op("write", 0, 30, Kind.H2D, value=8)
    built.op("execute", 100, 200, Kind.WAIT, flags=Flag.OFFLOAD, correlation=1)
    built.event("program", 120, 190, Kind.EXECUTION, "core", "chip", correlation=1)
    built.op("read", 210, 215, Kind.D2H, value=8)
    (row,) = built.run().calls()
    assert (row["h2d_ns"], row["h2d_outside_ns"], row["d2h_ns"], row["remainder_ns"]) == (
        30,
        30,
        5,
        30,
    )


def test_a_call_that_only_enqueues_may_be_shorter_than_its_execution():
    built = Built()
    built.op("jit_f", 0, 50, Kind.LAUNCH, flags=Flag.OFFLOAD)
    built.launch(10, 20, (60, 500))
    built.launch(30, 40, (510, 900))
    (row,) = built.run().calls()
    assert (row["executions"], row["execution_ns"], row["remainder_ns"]) == (1, 840, 50)
    assert not row["blocking"] and not row["overlapped"]


def test_the_batched_corpus_run_is_explained_in_words(corpus):
    words = " ".join(command("calls", corpus / "constructed/offload-batched").stdout.split())
    assert "batch 8 on a program compiled for 2" in words
    assert "4 overlapping executions of 19.75 ms" in words


def test_exposed_time_is_what_no_kernel_hides():
    built = Built()
    built.op("mm", 0, 10)
    built.launch(1, 2, (100, 200))
    built.op("to", 10, 20)
    built.launch(11, 12, (50, 150), kind=Kind.H2D, stream="in", value=1000, flags=Flag.PINNED)
    built.launch(13, 14, (190, 290), kind=Kind.H2D, stream="in", flags=Flag.PAGEABLE)
    (row,) = built.run().transfers("operator")
    assert (row["name"], row["count"], row["sum_ns"], row["exposed_ns"]) == ("to", 2, 200, 140)
    assert (row["bytes"], row["bytes_per_second"], row["memory"]) == (None, 1e10, "mixed")


def test_unrecorded_copies_are_estimated_from_the_graph(tmp_path):
    write_host(tmp_path, batch=8)
    write_device(tmp_path, HEADER + pair(0, 100))
    result = opclock_json("transfers", tmp_path, "--by", "tensor", "--bandwidth", "2GB/s")
    fed = by_name(result["rows"])["pre:0"]
    assert (fed["direction"], fed["bytes"], fed["sum_ns"], fed["estimated"]) == (
        "h2d",
        32_000,
        16_000,
        True,
    )
    assert "copies_estimated" in codes(result)
    assert by_name(opclock.load(tmp_path).transfers("tensor"))["pre:0"]["sum_ns"] is None


def test_the_fit_finds_latency_and_bandwidth_despite_a_stall():
    size = np.repeat([64, 4096, 10**6, 10**8], 5)
    duration = 3000 + size // 10
    duration[7] *= 500
    fit = fit_link("h2d", size, duration)
    assert (fit.latency_ns, fit.bytes_per_second) == pytest.approx((3000, 1e10), rel=0.001)


def test_the_fit_claims_nothing_that_the_copies_cannot_show():
    one_size = fit_link("h2d", np.full(9, 10**6), np.arange(9) + 10**5)
    assert one_size.latency_ns is one_size.bytes_per_second is None
    tiny = fit_link("d2h", np.array([1, 4, 8]), np.array([2000, 2100, 2050]))
    assert (tiny.latency_ns, tiny.bytes_per_second) == (2050, None)


def test_bandwidths_are_read_in_the_usual_units():
    spelled = ("12GB/s", "1.2e10", "96 Gbit/s", "12000MB/s", "12000000000.0")
    assert {parse_bandwidth(text) for text in spelled} == {12e9}
    assert parse_bandwidth("1GiB/s") == 2**30
    with pytest.raises(QueryError):
        parse_bandwidth("fast")
