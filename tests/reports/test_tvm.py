import json
import re

import pytest

MEANS = {"conv": 1_250_500, "split": 120_125, "relu": 32_850}


def test_each_repeat_is_a_step(read, sample):
    report = read(sample("tvm-debug-table.txt"))
    assert report.run.summary()["steps"] == 3
    assert report.totals(per_step=True) == MEANS
    assert report.totals(step=2) == {"conv": 1_300_750, "split": 120_250, "relu": 34_850}
    assert not report.notes


@pytest.mark.parametrize("damaged", ["[1200.25, 1250.5, ...]", "[1200.25, 1250.5, 9300.75]"])
def test_damaged_repeats_leave_the_means(read, sample, damaged):
    report = read(sample("tvm-debug-table.txt").replace("[1200.25, 1250.5, 1300.75]", damaged))
    assert report.totals() == MEANS
    assert "repeats_unusable" in report.notes


def test_repeats_printed_by_numpy_2(read, sample):
    text = sample("tvm-debug-table.txt")
    wrapped = re.sub(r"(?<=[\[ ])(\d+\.\d+)(?=[,\]])", r"np.float64(\1)", text)
    assert read(wrapped).rows() == read(text).rows()


def test_nodes_that_share_a_name_and_a_time_both_count(read):
    header = "Node Name  Ops  Time(us)  Time(%)  Shape  Inputs  Outputs\n"
    row = read(header + "a  f  1.5  50.0  (1, 2)  1  2\n" * 4).rows()["a"]
    assert (row["calls"], row["total_ns"]) == (2, 3_000)


@pytest.mark.parametrize(("name", "row"), [("debug-table", "relu"), ("report", "fused_argsort")])
def test_rows_that_fall_short_of_the_total(read, sample, name, row):
    text = re.sub(rf"(?m)^{row} .*\n", "", sample(f"tvm-{name}.txt"))
    assert "rows_missing" in read(text).notes


def edges_of(graph):
    return {
        (graph.nodes[it.source].key, graph.nodes[it.target].key): it.bytes for it in graph.edges
    }


def test_the_table_finds_its_nodes_in_the_dumped_graph(read, sample):
    graph = read(sample("tvm-debug-table.txt"), sample("tvm-graph-dump.json")).trace.graph
    assert graph.matched_share == 1
    assert edges_of(graph) == {
        ("data", "conv"): 768,
        ("weight", "conv"): 648,
        ("conv", "split"): 1536,
        ("split", "relu"): None,
    }


def test_the_compiled_graph_knows_which_output_is_read(read, sample):
    graph = json.loads(sample("tvm-graph-dump.json"))
    inputs = ([], [], [[0, 0, 0], [1, 0, 0]], [[2, 0, 0]], [[3, 1, 0]])
    for node, read_ones in zip(graph["nodes"], inputs, strict=True):
        node.update(op="tvm_op" if read_ones else "null", inputs=read_ones)
    merged = read(sample("tvm-debug-table.txt"), json.dumps(graph)).trace.graph
    assert edges_of(merged)["split", "relu"] == 1024


@pytest.mark.parametrize("suffix", ["txt", "csv", "json"])
def test_profiling_report(read, sample, suffix):
    report = read(sample(f"tvm-report.{suffix}"))
    fields = ("device", "calls", "host_ns", "device_ns", "copy_ns")
    assert {key: [row[it] for it in fields] for key, row in report.rows().items()} == {
        "fused_nn_dense": ["GPU:0", 2, None, 3_250_500, None],
        "VM::DeviceCopy": ["GPU:0", 1, None, None, 400_500],
        "fused_argsort": ["CPU", 1, 49_000, None, None],
    }
    assert "fused_nn_dense float32[1, 64], float32[8, 64]" in report.rows("shape")
    assert not report.notes


def test_an_operator_named_sum_does_not_close_the_report(read, sample):
    assert read(sample("tvm-report.txt").replace("fused_argsort", "sum")).totals()["sum"] == 49_000


def test_device_totals_are_not_operators_without_a_sum_row(read, sample):
    text = sample("tvm-report.txt")
    assert read(re.sub(r"(?m)^Sum .*\n", "", text)).totals() == read(text).totals()


def test_early_reports_put_the_shapes_before_the_count(read):
    report = read(
        "Name  Duration (us)  Percent  Argument Shapes  Count  Device\n"
        "add  10.00  50.00  float32[2], float32[2]  3  cpu0\n"
        "VM::AllocStorage  2.00  10.00    4  cpu0\n"
    )
    assert [row["calls"] for row in report.rows().values()] == [3, 4]
