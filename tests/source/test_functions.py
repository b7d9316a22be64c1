"""Time by function, on traces built by hand and on other people's."""

import pytest

import opclock
from built import Built, by_name
from opclock.model.arguments import Arguments
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.operators import Operator
from opclock.query.event_facts import event_facts

MS = 1_000_000
MAIN, WALK = "train.py(1): main", "train.py(9): walk"


def frame(built, name, start, end, **more):
    built.event(name, start, end, Kind.BOOKKEEPING, flags=Flag.FRAME, **more)


def test_recursion_counts_once_and_libraries_fold():
    built = Built()
    frame(built, MAIN, 0, 1000)
    frame(built, WALK, 100, 900)
    frame(built, WALK, 200, 800)
    frame(built, "torch/nn/functional.py(5): relu", 300, 700)
    built.op("relu", 400, 600)
    built.launch(450, 500, (500, 530))
    run = built.run()
    fields = ("calls", "host_ns", "python_ns", "operators_ns", "device_ns")
    rows = {row["name"]: [row[field] for field in fields] for row in run.source()}
    assert rows == {MAIN: [1, 1000, 200, 200, 30], WALK: [2, 800, 600, 200, 30]}
    assert by_name(run.source(libraries=True))[WALK]["python_ns"] == 400

    facts = [event_facts(run._trace, event) for event in range(len(run._trace.events))]
    assert (facts[0].kind, facts[0].called_from) == ("frame", ())
    assert (facts[-1].kind, facts[-1].called_from) == ("kernel", (WALK, WALK, MAIN))


def test_a_function_s_operators_can_be_scaled():
    built = Built()
    frame(built, MAIN, 0, 1000)
    built.op("before", 0, 100)
    frame(built, WALK, 100, 900)
    frame(built, "torch/nn/functional.py(5): relu", 150, 700)
    built.op("relu", 200, 600)
    built.op("after", 900, 1000)
    run = built.run()
    savings = [run.whatif(f"function:{name}=0.5")["saving_ns"] for name in (WALK, "walk", "main")]
    assert savings == [200, 200, 300]
    assert run.whatif("function:walk=0.5")["notes"][0].endswith("not its own Python time.")
    with pytest.raises(QueryError, match="a function 'wlak'; there is 'walk'"):
        run.whatif("function:wlak=0.5")


def test_libraries_are_shown_where_there_is_nothing_else():
    built = Built()
    frame(built, "keras/src/trainer.py(5): fit", 0, 100)
    built.op("relu", 40, 60)
    assert [row["python_ns"] for row in built.run().source() if row["calls"]] == [80]


def test_autograds_thread_works_for_the_frame_and_region_that_wait_for_it():
    built = Built()
    built.step(0, 0, 1000)
    frame(built, MAIN, 0, 1000)
    built.event("backward", 100, 900, Kind.CONTAINER, flags=Flag.REGION)
    frame(built, "<built-in method run_backward of torch._C._EngineBase object>", 200, 800)
    built.op("MmBackward0", 300, 700, lane="autograd", flags=Flag.BACKWARD)
    built.event("launch", 400, 450, Kind.LAUNCH, "autograd", correlation=1)
    built.event("gemm", 450, 550, Kind.KERNEL, "stream", "GPU:0", correlation=1)
    pinning = Operator("pin_memory", "pin_memory", in_graph=False)
    built.event("pin_memory", 110, 150, Kind.OPERATOR, "loader", op=pinning)
    run = built.run()
    main, region = by_name(run.source())[MAIN], by_name(run.ops("region"))["backward"]
    assert (main["python_ns"], main["operators_ns"], main["device_ns"]) == (400, 600, 100)
    assert (region["host_self_ns"], region["outside_ns"], region["device_ns"]) == (400, 400, 100)


def test_a_blocking_read_names_its_line():
    built = Built()
    built.step(0, 0, 20 * MS)
    built.launch(0, 1000, (1000, 10 * MS))
    line = Arguments(stack=(MAIN, "train.py(31): log_loss", "torch/_tensor.py(9): __float__"))
    built.op("aten::item", 2000, 10 * MS + 2000, arguments=line)
    built.event("cudaStreamSynchronize", 3000, 10 * MS + 1000, Kind.WAIT)
    built.launch(15 * MS, 15 * MS + 1000, (15 * MS + 1000, 20 * MS))
    findings = {finding["code"]: finding for finding in built.run().overview()["findings"]}
    assert findings["blocking_sync"]["evidence"].endswith("comes from train.py(31): log_loss.")


def test_stacks_noted_on_operators(corpus):
    run = opclock.load(corpus / "kineto/resnet50-2021-06-v100-four-workers.json.gz")
    rows = by_name(run.source())
    forward = rows["resnet50_profiler_api.py(46): <module>"]
    assert forward["calls"] is None and forward["python_ns"] is None
    outermost = [row for name, row in rows.items() if name.endswith(("<module>", ")"))]
    assert sum(row["device_ns"] for row in outermost) == run.summary()["kernels"]["sum_ns"]


def test_xlas_source_lines(corpus):
    rows = opclock.load(corpus / "xplane/jax-mi300-conv.xplane.pb").source()
    largest = max(rows, key=lambda row: row["device_ns"])
    assert largest["name"].endswith("generate_conv_trace.py:23")
