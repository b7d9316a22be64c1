import pytest

from built import Built, by_name, codes
from opclock.analysis.operators.grouping import GROUPINGS
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.operators import Operator


@pytest.fixture
def run():
    built = Built()
    for step, at in ((5, 0), (6, 1000)):
        built.step(step, at, at + 500)
        built.op("net/dense/linear", at + 10, at + 210)
        built.op("net/dense/addmm", at + 50, at + 150)
        built.launch(at + 60, at + 80, (at + 100, at + 300), (at + 200, at + 400))
        built.op("gradient_tape/net/dense/mm", at + 300, at + 340)
        built.launch(at + 310, at + 320, (at + 900, at + 1100 + step))
        built.op("adam/add", at + 400, at + 410)
    built.event("stray", 3000, 3007, Kind.KERNEL, "stream", "GPU:0")
    return built.run()


def test_sum_self_and_busy(run):
    rows = by_name(run.ops())
    addmm, linear = rows["net/dense/addmm"], rows["net/dense/linear"]
    assert (addmm["calls"], addmm["host_ns"], addmm["host_self_ns"]) == (2, 200, 200)
    assert (addmm["device_ns"], addmm["device_busy_ns"], addmm["total_ns"]) == (800, 600, 800)
    assert (linear["host_ns"], linear["host_self_ns"], linear["device_ns"]) == (400, 200, None)
    assert (addmm["device"], linear["device"]) == ("GPU:0", "CPU")


# A class holds the modules within it, so its rows overlap.
@pytest.mark.parametrize("by", [by for by in GROUPINGS if by != "class"])
def test_device_work_counts_in_exactly_one_row(run, by):
    rows = run.ops(by)
    assert sum(row["device_ns"] or 0 for row in rows) == run.summary()["kernels"]["sum_ns"] == 1218
    assert rows[-1]["cumulative_share"] == pytest.approx(1)


def test_work_with_no_operator_has_a_row(run):
    assert by_name(run.ops("type"))["(no operator)"]["device_ns"] == 7
    assert codes(run.summary())["work_without_operator"] == 1


def test_a_kernel_counts_under_the_step_that_launched_it(run):
    assert by_name(run.ops("type", step=5))["mm"]["device_ns"] == 205
    assert by_name(run.ops("type", step=6))["mm"]["device_ns"] == 206


def test_per_step_leaves_out_what_ran_outside_the_steps(run):
    rows = by_name(run.ops("type", per_step=True))
    assert (rows["mm"]["calls"], rows["mm"]["device_ns"]) == (1, 205.5)
    assert "(no operator)" not in rows


def test_both_passes_share_a_layer(run):
    layer = by_name(run.ops("scope"))["net/dense"]
    assert (layer["forward_ns"], layer["backward_ns"], layer["host_ns"]) == (1000, 491, 480)
    assert {row["name"] for row in run.ops("phase")} == {
        "forward",
        "backward",
        "optimizer",
        "other",
    }


def test_the_tree_includes_what_is_beneath(run):
    rows = run.ops("scope", tree=True, search="addmm")
    assert [(row["name"], row["depth"]) for row in rows] == [
        ("net", 0),
        ("net/dense", 1),
        ("net/dense/addmm", 2),
    ]
    assert rows[0]["device_ns"] == 1211


def test_what_the_run_lacks_is_an_error_not_an_empty_table(run):
    for asked in ({"step": 7}, {"rank": 1}, {"device": "TPU:0"}, {"by": "colour"}):
        with pytest.raises(QueryError):
            run.ops(**asked)


def test_children_that_overlap_are_subtracted_once():
    built = Built()
    built.op("outer", 0, 100)
    built.op("a", 10, 70)
    built.op("b", 40, 95)
    assert by_name(built.run().ops())["outer"]["host_self_ns"] == 15


def test_blocking_on_the_device_is_not_self_time():
    built = Built()
    built.op("copy_", 0, 100)
    built.launch(10, 90, (20, 80), kind=Kind.H2D, value=64)
    built.op("item", 100, 200)
    built.event("synchronize", 110, 190, Kind.WAIT)
    rows = by_name(built.run().ops())
    assert (rows["copy_"]["host_self_ns"], rows["copy_"]["total_ns"]) == (40, 100)
    assert rows["item"]["host_self_ns"] == 20


def test_launches_are_host_time_of_an_operator_with_no_host_event():
    built = Built()
    for at in (0, 20):
        built.launch(at, at + 5, (at + 10, at + 18), op=Operator("conv", "Conv2D"))
    (row,) = built.run().ops()
    assert (row["calls"], row["host_ns"], row["device_ns"]) == (1, 10, 16)


def test_percentiles_are_of_single_calls():
    built = Built()
    for index in range(1, 102):
        built.op("op", index * 1000, index * 1000 + index)
    (row,) = built.run().ops()
    statistics = [row[f"{it}_ns"] for it in ("min", "p50", "p90", "p99", "max", "mean")]
    assert statistics == [1, 51, 91, 100, 101, 51]


def test_stalls_have_a_row_of_their_own_in_every_grouping():
    built = Built()
    built.event("mm", 0, 10, Kind.KERNEL, "tensor", "chip", op=Operator("a/mm", "MatMul"))
    built.event("wait", 0, 90, Kind.STALL, "sync", "chip", op=Operator("waits", "Wait"))
    run = built.run()
    for by in GROUPINGS:
        assert sorted(row["device_busy_ns"] for row in run.ops(by)) == [10, 90]


@pytest.mark.parametrize(
    ("name", "scope", "phase"),
    [
        ("gradients/conv1/Conv2D_grad/Conv2DBackpropInput", "conv1", "backward"),
        ("training/Adam/gradients/a/b/MatMul_grad/MatMul_1", "a/b", "backward"),
        ("StatefulPartitionedCall/net/c/Relu", "net/c", "forward"),
        (
            "while/body/_1/while/cond/then/_2/while/cond/StatefulPartitionedCall/gradient_tape/n/Mul",
            "n",
            "backward",
        ),
        ("sgd_1_1/mul", "sgd_1_1", "optimizer"),
        ("Adam/update_w/mul", "Adam/update_w", "optimizer"),
    ],
)
def test_layer_and_phase_come_from_the_name(name, scope, phase):
    built = Built()
    built.op(name, 0, 1)
    (operator,) = built.trace().operators
    assert (operator.scope, operator.phase) == (scope, phase)


def test_gradients_and_reads_join_the_layer_of_the_node_that_they_serve():
    layers = {
        "net/conv/Relu": "net/conv",
        "net/conv/convolution/ReadVariableOp": "net/conv",
        "gradient_tape/net/conv/convolution/Conv2DBackpropFilter": "net/conv",
        "net/Add": "net",
        "gradient_tape/net/reshape/Reshape": "net/reshape",
        "Cast_7": "",
        "Cast_7/ReadVariableOp": "",
        "net/bn/moments/mean": "net/bn",
        "net/bn/batchnorm/mul_1": "net/bn",
        "gradient_tape/net/bn/batchnorm/add_1/Sum": "net/bn",
        "net/bn/Cast_2/ReadVariableOp": "net/bn",
        "gradient_tape/net/bn/moments/mean/Tile": "net/bn",
        "net/dense/Gelu/Erf": "net/dense",
        "gradient_tape/net/dense/MatMul/MatMul_1": "net/dense",
        "net/batchnorm/moments/mean": "net/batchnorm",
        "net/batchnorm/batchnorm/add": "net/batchnorm",
        "net/batchnorm/mul": "net/batchnorm",
        "other/batchnorm/FusedBatchNormV3": "other/batchnorm",
    }
    built = Built()
    for at, name in enumerate(layers):
        built.op(name, at, at + 1)
    assert {it.name: it.scope for it in built.trace().operators} == layers


def test_background_operators_are_input():
    built = Built()
    built.op("decode", 0, 9, flags=Flag.BACKGROUND)
    assert [row["name"] for row in built.run().ops("phase")] == ["input"]
