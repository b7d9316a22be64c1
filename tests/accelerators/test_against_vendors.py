"""opclock's numbers against those of the vendors' own tools, on real captures."""

import csv
import gzip
import json
import shutil
from collections import Counter

import numpy as np
import pytest

import opclock
from accelerators import neuron_files as files
from accelerators.looks import column, events_of, trace_of
from built import codes
from opclock.columns.intervals import union
from opclock.model.events import Kind

CAPTURES = ("baseline_bf16_s512", "fused_bf16_s512", "fused_fp32_s1024")


def export_of(corpus, capture):
    return json.loads(gzip.decompress((corpus / f"neuron/{capture}.json.gz").read_bytes()))


@pytest.mark.parametrize("capture", CAPTURES)
def test_every_exported_instruction_is_in_the_raw_file(corpus, capture):
    exported = Counter(
        (f"{it['subgroup']} (core {int(it['subgraph'][2:])})", it["timestamp"], it["duration"])
        for it in export_of(corpus, capture)["instruction"]
    )
    raw = events_of(trace_of(corpus / f"neuron/{capture}.ntff"), Kind.KERNEL, Kind.STALL)
    assert len(exported) > 400
    assert Counter((it["lane"], it["start"], it["duration"]) for it in raw) == exported


@pytest.mark.parametrize("capture", CAPTURES)
def test_busy_time_agrees_for_each_engine(corpus, capture):
    [summary] = export_of(corpus, capture)["summary"]
    work = events_of(trace_of(corpus / f"neuron/{capture}.json.gz"), Kind.KERNEL)
    for engine in ("Tensor", "Scalar", "GpSimd", "Vector", "Sync"):
        own = [it for it in work if it["lane"].startswith(engine)]
        start, duration = np.array(column(own, "start")), np.array(column(own, "duration"))
        vendor = summary[f"{engine.lower()}_engine_active_time"] * 1e9
        assert union(start, start + duration).total == pytest.approx(vendor, rel=0.01)


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_raw_file_and_its_export_count_once(corpus, capture):
    summary = opclock.load(corpus / "neuron", run=capture).summary()
    assert summary["kernels"]["count"] == len(export_of(corpus, capture)["instruction"])


def test_a_real_profile_is_not_of_the_real_system_traces_run(corpus, tmp_path):
    shutil.copytree(corpus / "neuron/system-trace", tmp_path, dirs_exist_ok=True)
    profile = (corpus / "neuron/fused_bf16_s512.ntff").read_bytes()
    summary = opclock.load(files.write(tmp_path, {"profile.ntff": profile})).summary()
    assert "different_run" in codes(summary)


@pytest.mark.parametrize("clock_hz", [None, 1.35e9], ids=["measured", "given"])
@pytest.mark.parametrize("report", ["integral-image", "large"])
def test_firmware_cycles_agree_with_the_vendors_duration(corpus, report, clock_hz):
    path = corpus / f"tenstorrent/{report}.ops.csv"
    with path.open(newline="") as file:
        rows = [it for it in csv.DictReader(file) if it["DEVICE FW DURATION [ns]"]]
    rows.sort(key=lambda it: int(it["DEVICE FW START CYCLE"]))
    converted = column(events_of(trace_of(path, clock_hz=clock_hz), Kind.DEVICE_NOTE), "duration")
    vendor = [int(it["DEVICE FW DURATION [ns]"]) for it in rows]
    assert converted == pytest.approx(vendor, rel=0.002, abs=2)
