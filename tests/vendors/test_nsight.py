"""Nsight Systems. The files are constructed, except those of the corpus."""

import gzip
import os
import sqlite3
import sys
from contextlib import closing

import pytest

import opclock
from opclock.decode import sqlite_tables
from opclock.model.dependencies import DependencyKind
from opclock.store.discovery import search
from opclock.store.loading import load_paths
from vendors.constructed import CUPTI, US, Export, global_id, training_export


@pytest.fixture
def training(tmp_path):
    return training_export().save(tmp_path / "train.sqlite")


def by_name(rows, field):
    return {row["name"]: row[field] for row in rows}


def codes(run):
    return {note["code"]: note["count"] for note in run.summary()["diagnostics"]}


def recorded_edges(trace):
    edges, name = trace.dependencies, lambda row: trace.strings[trace.events.name[row]]
    columns = zip(edges.source, edges.target, edges.kind, edges.inferred, strict=True)
    return {(name(a), name(b), kind) for a, b, kind, inferred in columns if not inferred}


@pytest.mark.parametrize("rows_per_batch", [3, 1000])
def test_ranges_are_operators_steps_and_regions(training, monkeypatch, rows_per_batch):
    monkeypatch.setattr(sqlite_tables, "_ROWS_PER_BATCH", rows_per_batch)
    run = opclock.load(training)
    rows = run.ops(by="type")
    assert by_name(rows, "calls") == {"aten::mm": 2, "MmBackward0": 2, "aten::copy_": 2}
    assert by_name(rows, "device_ns")["aten::mm"] == 200 * US
    assert by_name(rows, "flops")["aten::mm"] == 2 * 2 * 64 * 32 * 16
    assert by_name(run.ops(by="phase"), "device_ns")["backward"] == 400 * US
    assert by_name(run.ops(by="region"), "device_ns")["head"] == 200 * US
    copies = run.summary(step=1)["copies"]["h2d"]
    assert (copies["count"], copies["bytes"]) == (1, 4096)


def test_kernels_have_their_geometry_and_the_device_that_the_process_saw(training):
    trace = load_paths([str(training)])
    [kernel] = [found for found in trace.arguments if found.grid]
    assert (kernel.grid, kernel.block) == ((8, 2, 1), (128, 1, 1))
    assert (kernel.registers, kernel.shared_memory_bytes) == (64, 1040)
    assert [(gpu.name, gpu.cores) for gpu in trace.devices] == [("GPU:0", 132)]
    assert {lane.name for lane in trace.lanes} == {"python 1", "Thread 2", "Stream 7"}
    assert trace.origin_ns == 1_700_000_000 * 10**9 + 1000 * US


def test_a_wait_follows_the_latest_record_of_its_event(tmp_path):
    export = Export()
    for at, name in ((1, "early"), (3, "awaited"), (5, "late")):
        export.launch(name, 10 * at, 100 * at, 100 * at + 50, at)
    for correlation in (2, 4, 20):
        export.on_stream("CUDA_EVENT", 0, 0, correlation, eventId=9)
    export.call("cudaStreamWaitEvent_v3020", 60, 61, 6)
    export.on_stream("SYNCHRONIZATION", 60, 61, 6, stream=8, eventId=9)
    export.launch("consumer", 70, 360, 400, 7, stream=8)
    export.call("cudaEventSynchronize_v3020", 80, 355, 8)
    export.on_stream("SYNCHRONIZATION", 80, 355, 8, stream=2**32 - 1, eventId=9)
    export.call("cudaStreamSynchronize_v3020", 360, 555, 9)
    export.on_stream("SYNCHRONIZATION", 360, 555, 9, eventId=2**32 - 1)
    assert recorded_edges(load_paths([str(export.save(tmp_path / "waits.sqlite"))])) == {
        ("awaited", "consumer", DependencyKind.STREAM_WAIT),
        ("awaited", "cudaEventSynchronize", DependencyKind.HOST_WAIT),
        ("late", "cudaStreamSynchronize", DependencyKind.HOST_WAIT),
    }


def test_ranges_of_xla_and_tensorflow_are_operators(tmp_path):
    export = Export()
    export.domain("TSL", 1)
    export.domain("tensorflow-core", 2)
    for at, program in ((100, "jit_train"), (200, "jit_eval")):
        module = f"XlaModule:#prefix=jit(f)/net,hlo_module={program},program_id={at}#"
        export.range(None, at, at + 50, domainId=1, textId=export.string(module))
        thunk = "Thunk:#name=dense/dot[a=(1, 2)],hlo_op=gemm_fusion.1,unique_hlo_op_id=4#"
        export.range(thunk, at + 10, at + 20, domainId=1)
        export.launch("gemm", at + 12, at + 30, at + 40, at)
    export.range("net/conv/Conv2D:Conv2D", 300, 320, domainId=1)
    export.range("Relu: net/conv/Relu", 330, 340, domainId=2)
    export.range("load:Images", 350, 360)
    trace = load_paths([str(export.save(tmp_path / "xla.sqlite"))])
    assert {(op.name, op.type, op.program, op.scope) for op in trace.operators} == {
        ("gemm_fusion.1", "fusion", "jit_train(100)", "net/dense"),
        ("gemm_fusion.1", "fusion", "jit_eval(200)", "net/dense"),
        ("net/conv/Conv2D", "Conv2D", "", "net/conv"),
        ("net/conv/Relu", "Relu", "", "net/conv"),
    }


def test_processes_with_colliding_ids_are_ranks_and_a_launcher_is_not(tmp_path):
    export = Export()
    for export.pid, operator in ((9, "aten::add"), (8, "aten::mul")):
        export.range(f"{operator}, op_id = 1", 10, 20)
        export.launch("kernel", 12, 30, 30 + export.pid, 1)
    export.pid = 2
    export.range("spawn", 1, 100)
    export.range("never popped", 2, None)
    run = opclock.load(export.save(tmp_path / "job.sqlite"))
    assert by_name(run.ops(rank=0), "device_ns") == {"aten::mul": 8 * US}
    assert by_name(run.ops(rank=1), "device_ns") == {"aten::add": 9 * US}
    assert codes(run) == {"merged_processes": 1, "processes_left_out": 1, "range_not_closed": 1}


def test_a_file_for_each_rank_is_one_job(tmp_path):
    for rank in (2, 10):
        training_export().save(tmp_path / f"report_rank{rank}.sqlite")
    assert load_paths([str(tmp_path)]).ranks == [2, 10]


def test_only_a_table_of_kernels_with_few_columns_is_enough(tmp_path):
    export = Export()
    export.tables.clear()
    name = export.string("old")
    export.add(f"{CUPTI}KERNEL", start=5, end=25, deviceId=0, streamId=1, shortName=name)
    assert by_name(opclock.load(export.save(tmp_path / "old")).ops(), "device_ns") == {"old": 20}


def test_nothing_is_written_to_or_beside_it(tmp_path):
    path = training_export().save(tmp_path / "a b?#%.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma journal_mode = wal")
    before = path.read_bytes(), tmp_path.stat().st_mtime_ns
    assert opclock.load(path).summary()["kernels"]["count"] == 4
    assert (path.read_bytes(), tmp_path.stat().st_mtime_ns) == before


def test_it_is_read_gzipped(training):
    packed = training.with_suffix(".gz")
    packed.write_bytes(gzip.compress(training.read_bytes()))
    assert opclock.load(packed).ops() == opclock.load(training).ops()


def test_it_is_recognised_when_its_tables_are_listed_past_the_head(tmp_path):
    with closing(sqlite3.connect(tmp_path / "large")) as database, database:
        for number in range(40):
            database.execute(f"create table filler{number} ({'column' * 600})")
    training_export().save(tmp_path / "large")
    assert b"StringIds" not in (tmp_path / "large").read_bytes()[: 1 << 16]
    assert opclock.load(tmp_path / "large").summary()["kernels"]["count"] == 4


def test_unusable_databases_are_refused_with_the_cause(training, tmp_path):
    (tmp_path / "cut.sqlite").write_bytes(training.read_bytes()[:-3000])
    Export().save(tmp_path / "empty.sqlite")
    for name, table in (("foreign.sqlite", "trials"), ("amd.db", "rocpd_string")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(f"create table {table} (id)")
    causes = {
        "cut.sqlite": "cut short, at",
        "empty.sqlite": "no CUDA or NVTX events",
        "foreign.sqlite": "an SQLite database, in no format that opclock reads",
        "amd.db": "--output-format json",
    }
    for name, cause in causes.items():
        with pytest.raises(opclock.InputError, match=f"{name}.*{cause}"):
            opclock.load(tmp_path / name)


@pytest.fixture
def report(tmp_path, monkeypatch):
    """With nothing on PATH but the folder ``bin``."""
    for folder in ("bin", "reports"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "reports" / "train.nsys-rep").write_bytes(b"\1closed" * 10_000)
    return tmp_path / "reports" / "train.nsys-rep"


def stand_in_for_nsys(tmp_path, program):
    (tmp_path / "bin" / "nsys").write_text(f"#!{sys.executable}\nimport shutil, sys\n{program}")
    (tmp_path / "bin" / "nsys").chmod(0o755)


def test_a_report_without_nsys_is_refused_with_the_command(report):
    with pytest.raises(opclock.InputError, match=r"nsys export --type sqlite train\.nsys-rep"):
        opclock.load(report)


def test_a_report_is_exported_once_and_the_export_is_not_kept(report, training, tmp_path):
    log = tmp_path / "log"
    stand_in_for_nsys(
        tmp_path,
        f"assert sys.argv[1:5] + sys.argv[6:] == 'export --type sqlite --output {report}'.split()\n"
        f"print(shutil.copy('{training}', sys.argv[5]), file=open('{log}', 'a'))",
    )
    for _ in range(2):
        assert opclock.load(report).ops() == opclock.load(training).ops()
    [export] = log.read_text().splitlines()
    assert not os.path.exists(export) and os.listdir(report.parent) == [report.name]
    assert opclock.load(report, training).summary()["kernels"]["count"] == 4


def test_a_failed_export_gives_the_tools_words(report, tmp_path):
    stand_in_for_nsys(tmp_path, "sys.exit('The report is of a newer version.')")
    with pytest.raises(opclock.InputError, match=r"train\.nsys-rep.*of a newer version"):
        opclock.load(report)


def test_beside_its_export_a_report_is_not_needed(report):
    export = training_export().save(report.with_suffix(".sqlite"))
    [run] = search(str(report.parent)).runs
    assert [file.path for file in run.files] == [str(export)]


def test_a_launch_into_a_full_queue_is_a_wait(tmp_path):
    export = Export()
    export.kernel("launched before the recording", 10, 900, 1)
    export.range("aten::add, op_id = 1", 20, 920)
    export.call("cudaLaunchKernel_v7000", 25, 910, 2)
    export.call("Command Buffer Full", 30, 905, 2, table="OVERHEAD")
    export.kernel("add", 2000, 2010, 2)
    export.add("ThreadNames", nameId=export.string("python"), globalTid=global_id(7, 1))
    rows = opclock.load(export.save(tmp_path / "full.sqlite")).ops()
    assert by_name(rows, "host_self_ns")["aten::add"] == (900 - 875) * US


def test_a_real_graph_launch_is_one_kernel_and_its_waits_are_recorded(corpus):
    trace = load_paths([str(corpus / "nsight/cuda-graph.sqlite")])
    assert recorded_edges(trace) == {
        (name, "cudaStreamSynchronize", DependencyKind.HOST_WAIT)
        for name in ("add_one(const float *, float *, int)", "CUDA graph 1")
    }
    [gpu] = trace.devices
    assert (gpu.model, gpu.cores) == ("NVIDIA GeForce RTX 3060", 28)
