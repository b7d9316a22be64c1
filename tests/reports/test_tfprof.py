import pytest

from opclock import InputError

TIMES = "total execution time | accelerator execution time | cpu execution time"
OP_VIEW = f"""node name | requested bytes | {TIMES} | op occurrence (run|defined)
Conv2D     2.50MB (100.00%, 80.00%),  1.20sec (100.00%, 75.00%),  1.10sec (100.00%, 100.00%), \
100.25ms (100.00%, 20.00%),  12|14
ReluGrad   625B (20.00%, 20.00%),  400.00ms (25.00%, 25.00%),  0us (0.00%, 0.00%), \
400.00ms (80.00%, 80.00%),  1|1
"""
SCOPE_VIEW = f"""node name | {TIMES}
_TFProfRoot (--/9.07ms, --/6.00ms, --/3.07ms)
  net (0us/9.00ms, 0us/6.00ms, 0us/3.00ms)
    net/conv (40us/7.00ms, 0us/6.00ms, 40us/1.00ms)
      net/conv/Conv2D (6.96ms/6.96ms, 6.00ms/6.00ms, 960us/960us)
    net/head (0us/2.00ms, 0us/0us, 0us/2.00ms)
"""


def test_op_view_reads_each_cell_in_its_own_unit(read):
    report = read(OP_VIEW)
    conv, relu = report.rows("type").values()
    assert (conv["calls"], conv["device_ns"], conv["host_ns"]) == (12, 1_100_000_000, 100_250_000)
    assert (relu["device_ns"], relu["host_ns"]) == (None, 400_000_000)
    assert (conv["memory_bytes"], relu["memory_bytes"]) == (None, 625)
    assert report.totals("phase")["backward"] == 400_000_000
    assert report.run.summary()["steps"] == 1
    assert not report.notes


def test_op_view_says_when_rows_are_missing(read):
    assert "75.0%" in read(OP_VIEW[: OP_VIEW.index("ReluGrad")]).notes["rows_missing"]


@pytest.mark.parametrize("indented", [True, False])
def test_scope_view_counts_each_time_once_and_keeps_what_is_hidden(read, indented):
    report = read(SCOPE_VIEW if indented else SCOPE_VIEW.replace("  ", ""))
    assert report.totals() == {
        "net/conv/Conv2D": 6_960_000,
        "net/head/(not listed)": 2_000_000,
        "(not listed)": 70_000,
        "net/conv": 40_000,
    }
    assert "calls_not_printed" in report.notes
    assert report.rows()["net/conv"]["mean_ns"] is None


@pytest.mark.parametrize("indented", [True, False])
def test_recorded_views_of_one_profile_agree(read, sample, indented):
    by_op, by_scope = read(sample("tfprof-op.txt")), read(sample("tfprof-scope.txt"))
    graph_view = sample("tfprof-graph.txt")
    assert read(graph_view if indented else graph_view.replace("  ", "")).totals() == (
        by_scope.totals()
    )
    for op_type in ("MatMul", "Conv2D", "Tanh", "Reshape"):
        one, other = by_op.rows("type")[op_type], by_scope.rows("type")[op_type]
        assert (one["calls"], one["device"]) == (other["calls"], "CPU")
        assert one["total_ns"] == pytest.approx(other["total_ns"], abs=10_000)
    assert not by_op.notes and not by_scope.notes


def test_early_reports_have_one_time_and_no_header(read):
    report = read("tfprof> scope -select micros\n_TFProfRoot (0us/30us)\n  a/b (30us/30us)\n")
    row = report.rows()["a/b"]
    assert (row["total_ns"], row["host_ns"]) == (30_000, None)


def test_a_report_without_times_does_not_hide_the_one_before(read):
    parameters = "node name | # parameters\n_TFProfRoot (--/4 params)\n  w (2x2, 4/4 params)\n"
    assert read(OP_VIEW + parameters).totals() == read(OP_VIEW).totals()
    with pytest.raises(InputError, match=r"no times\. Add 'micros'"):
        read(parameters)


def test_code_view_is_refused(read):
    with pytest.raises(InputError, match="code view"):
        read("_TFProfRoot (0us/30us)\n  train.py:12:main (30us/30us)\n")


def test_a_row_that_lost_a_time_is_refused(read):
    with pytest.raises(InputError, match="line 2: 'Conv2D' has 2 times"):
        read(OP_VIEW.replace("1.10sec", "1.10"))
