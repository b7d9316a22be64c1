"""SQL gives the numbers that the commands give."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opclock
from opclock.model.errors import QueryError
from opclock.query import sql
from opclock.query.registry import DOWNLOADS, QUERIES
from opclock.query.sql_views import SQL_VIEWS, TABLES
from opclock.store.loading import load_paths

TESTS = Path(__file__).parents[1]
NSIGHT = TESTS / "samples" / "nsight-constructed.sqlite"


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "opclock", "sql", *words], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "sample",
    [NSIGHT.name, "kineto-cpu.json", "kineto-gpu.json", "xla-gpu.xplane.pb", "tfprof-op.txt"],
)
def test_the_views_add_up_to_the_summary_and_the_operator_table(sample):
    run = opclock.load(TESTS / "samples" / sample)
    [kernels] = run.sql("select count(*) as count, sum(duration_ns) as sum_ns from kernels")
    stated = run.summary()["kernels"] or {}
    assert [kernels[name] or 0 for name in kernels] == [stated.get(name) or 0 for name in kernels]
    fields = ("calls", "host_self_ns", "device_ns", "copy_ns", "total_ns")
    sums = ", ".join(f"sum({field}) as {field}" for field in fields)
    assert {
        row.pop("type"): row for row in run.sql(f"select type, {sums} from operators group by 1")
    } == {
        row["name"]: {field: row[field] for field in fields}
        for row in run.ops(by="type")
        if row["calls"]
    }
    for name, view in SQL_VIEWS.items():
        described = run.sql(f"describe {name}")
        assert [row["column_name"] for row in described] == [field.name for field in view.fields]
        assert len(run.sql(f"from {name}")) == run.sql(f"select count(*) n from {name}")[0]["n"]


def test_arguments_flops_and_links_are_columns():
    run = opclock.load(NSIGHT)
    query = """select k.grid, k.registers, k.occupancy, l.name, k.start_ns - l.start_ns as delay_ns,
        o.flops, o.bytes_accessed from kernels k join events l on l.id = k.launch
        join operators o on o.id = k.call where o.type = 'aten::mm'"""
    assert run.sql(query, step=1) == [
        {
            "grid": [8, 2, 1],
            "registers": 64,
            "occupancy": None,
            "name": "cudaLaunchKernel",
            "delay_ns": 10_000,
            "flops": 2 * 64 * 32 * 16,
            "bytes_accessed": None,
        }
    ]
    assert run.sql("select distinct kind, bytes, host_memory from copies") == [
        {"kind": "h2d", "bytes": 4096, "host_memory": "pinned"}
    ]
    assert [row["duration_ns"] for row in run.sql("from steps")] == [500_000, 500_000]
    assert [row["kind"] for row in run.sql("from dependencies", step=0)] == ["host_wait"]
    with pytest.raises(QueryError, match="no step 7"):
        run.sql("from steps", step=7)


def test_an_allocation_lacks_the_end_that_was_not_recorded(tmp_path):
    def memory(at, address, size):
        args = {"Device Type": 0, "Device Id": -1, "Addr": address, "Bytes": size}
        return {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": at, "args": args}

    operator = {"ph": "X", "cat": "cpu_op", "name": "aten::empty", "pid": 1, "tid": 1}
    events = [operator | {"ts": 10, "dur": 9}, memory(11, 1, 64), memory(12, 2, 32)]
    events += [memory(15, 1, -64), memory(16, 3, -8)]
    (tmp_path / "trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    rows = opclock.load(tmp_path).sql("from allocations order by bytes")
    assert [(row["name"], row["start_ns"], row["end_ns"]) for row in rows] == [
        (None, None, 6000),
        ("aten::empty", 2000, None),
        ("aten::empty", 1000, 5000),
    ]


def test_the_events_are_not_copied():
    trace = load_paths([str(NSIGHT)])

    class Connection:
        def register(self, name, table):
            self.table = table

        def execute(self, statement):
            pass

    sql._register(connection := Connection(), "_events", TABLES["_events"](trace))
    for name in ("start", "duration", "name", "cause"):
        held = connection.table[name].chunk(0).to_numpy()
        assert np.shares_memory(held, getattr(trace.events, name))


def test_any_result_can_be_shown():
    query = "select 1 a, 2 a, 1.5 d, 0.001 small, 1/0 nothing, date '2020-01-02' t_ns, 3 as depth"
    rows = opclock.load(NSIGHT).sql(query)
    assert list(rows[0].values()) == [1, 2, 1.5, 0.001, None, "2020-01-02", 3]
    assert repr(rows).splitlines()[-1].split() == ["1", "2", "1.5", "0.001", "–", "2020-01-02", "3"]


def test_the_manuals_queries_have_answers_on_real_traces(corpus):
    runs = [
        opclock.load(corpus / path)
        for path in ("kineto/vit-h100.json.gz", "nsight/pytorch-2gpu.sqlite")
    ]
    queries = re.findall(
        r'opclock sql \S+ "(.*?)"', (TESTS.parent / "docs/sql.md").read_text(), re.S
    )
    assert [any(run.sql(query) for run in runs) for query in queries] == [True] * 5


def test_the_command_prints_rows_the_schema_and_errors():
    done = command(NSIGHT, "select '=' || name as name from kernels limit 1", "--format", "csv")
    assert done.stdout == "name\n'=sgemm\n"
    rows = json.loads(command("--schema", "--format", "json").stdout)["rows"]
    assert {row["view"] for row in rows} == set(SQL_VIEWS)
    done = command(NSIGHT, "select missing from kernels")
    assert done.returncode == 2 and '"missing"' in done.stderr and "--schema" in done.stderr


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(QueryError, match=re.escape("pip install 'opclock[sql]'")):
        opclock.load(NSIGHT).sql("select 1")


def test_no_route_runs_sql():
    assert not [route for route in (*QUERIES, *DOWNLOADS) if "sql" in route]
