"""Each fault is planted in an otherwise healthy run."""

import pytest

import opclock
from built import Built
from opclock.model.events import Flag, Kind
from opclock.model.graph import Graph, Input, Node
from opclock.model.operators import Operator

MS = 1_000_000


def training(planted=None):
    """A step of 100 ms: four kernels back to back, or with 20 ms of the fault between them."""
    built, pause = Built(), 20 * MS if planted else 0
    built.step(0, 0, 100 * MS + pause)
    built.op("next_batch", 0, MS // 2, Kind.INPUT)
    for index in range(4):
        late = pause if index >= 2 else 0
        start = index * 25 * MS + late
        launch = start - MS // 10 if late else (index + 5) * MS // 10
        built.op(f"mm{index}", launch, launch + 50_000)
        built.launch(launch + 1, launch + 9_000, (max(start, launch + 10_000), start + 25 * MS))
    if planted:
        planted(built, 50 * MS, 50 * MS + pause - MS // 5)
    return built


def device_work(kind, hidden=False, **columns):
    def plant(built, start, end):
        built.op("cause", 2 * MS, 3 * MS)
        built.launch(2 * MS, 2 * MS + 9, (start, end), kind=kind, stream="other", **columns)
        if hidden:
            built.launch(2 * MS + 10, 2 * MS + 19, (start, end))

    return plant


def slow_input(built, start, end):
    built.op("next_batch", start, end, Kind.INPUT)


def sync(built, start, end):
    built.op("item", 2 * MS, start + 1000)
    built.event("cudaStreamSynchronize", 2 * MS + 1, start + 500, Kind.WAIT)


def blocked_copy(built, start, end):
    built.op("item", 2 * MS, start + 1000)
    built.launch(2 * MS + 1, start + 500, (start, start + 400), kind=Kind.D2H, flags=Flag.PAGEABLE)


def transposes(name):
    def plant(built, start, end):
        built.op("conv", 2 * MS, 3 * MS)
        built.event("launch", 2 * MS, 2 * MS + 9, Kind.LAUNCH, correlation=99)
        built.event(name, start, end, Kind.KERNEL, "stream", "GPU:0", correlation=99)

    return plant


def host_node(between):
    def plant(built, start, end):
        built.op("nms", start, end)
        nodes = [Node(f"mm{i}", f"mm{i}", inputs=[Input(f"mm{i - 1}")][:i]) for i in range(4)]
        nodes.append(Node("nms", "nms", inputs=[Input("mm1")]))
        nodes[2].inputs = [Input("nms" if between else "mm1")]
        built.recording.graphs.append(Graph(nodes))

    return plant


def found(built):
    return {finding["code"]: finding for finding in built.run().overview()["findings"]}


def test_a_healthy_run_has_no_findings():
    assert found(training()) == {}


@pytest.mark.parametrize(
    ("code", "planted", "operator"),
    [
        ("input_bound", slow_input, "next_batch"),
        ("exposed_copies", device_work(Kind.H2D, value=10**8, flags=Flag.PINNED), "cause"),
        ("pageable_copies", device_work(Kind.H2D, value=10**8, flags=Flag.PAGEABLE), "cause"),
        ("exposed_communication", device_work(Kind.COLLECTIVE), "cause"),
        ("blocking_sync", sync, "item"),
        ("blocking_sync", blocked_copy, "item"),
        ("layout_transposes", transposes("cudnn::nchwToNhwcKernel"), "conv"),
        ("cpu_island", host_node(between=True), "nms"),
    ],
)
def test_a_planted_fault_is_found_with_its_cause_and_its_cost(code, planted, operator):
    findings = found(training(planted))
    assert list(findings) == [code]
    assert findings[code]["link"]["key"] == operator
    assert findings[code]["saving_ns"] == pytest.approx(20 * MS, rel=0.03)


@pytest.mark.parametrize(
    "harmless",
    [
        device_work(Kind.H2D, hidden=True, flags=Flag.PINNED),
        device_work(Kind.H2D, hidden=True, flags=Flag.PAGEABLE),
        device_work(Kind.COLLECTIVE, hidden=True),
        transposes("sgemm"),
        host_node(between=False),
        lambda built, start, end: built.op(
            "prefetch", start, end, Kind.INPUT, flags=Flag.BACKGROUND
        ),
        lambda built, start, end: built.event(
            "cudaDeviceSynchronize", 99 * MS, 120 * MS, Kind.WAIT
        ),
    ],
)
def test_the_same_work_is_no_finding_where_it_costs_nothing(harmless):
    assert found(training(harmless)) == {}


@pytest.mark.parametrize(("kernel_ns", "codes"), [(3_000, ["launch_bound"]), (29_000, [])])
def test_many_short_kernels_are_launch_bound(kernel_ns, codes):
    built = Built()
    for at in range(0, 3 * MS, 30_000):
        built.op("add", at, at + 25_000)
        built.launch(at + 5_000, at + 12_000, (at + 15_000, at + 15_000 + kernel_ns))
    overview = built.run().overview()
    assert [finding["code"] for finding in overview["findings"]] == codes
    reasons = [row["reason"] for row in overview["costly_launches"]]
    assert ["too little work to pay for a launch" in text for text in reasons] == [True] * len(
        codes
    )


def test_a_few_long_host_operators_are_host_bound():
    built = Built()
    built.event("mm", 0, 40 * MS, Kind.KERNEL, "engine", "chip", op=Operator("mm", "MatMul"))
    built.op("nms", 40 * MS, 100 * MS)
    assert found(built)["host_bound"]["link"] == {"view": "operators", "key": "nms"}


def test_one_launch_that_blocks_is_not_many_small_ones():
    built = Built()
    built.launch(0, 400 * MS, (400 * MS, 400 * MS + 5000))
    [finding] = found(built).values()
    assert finding["code"] == "host_bound" and "blocked" in finding["advice"]


def test_a_host_that_ran_no_operator_is_not_told_to_move_them():
    built = Built()
    for start in (0, 500 * MS):
        built.launch(start, start + MS, (start + MS, start + 40 * MS))
    finding = found(built)["host_bound"]
    assert finding["link"]["view"] == "timeline" and "Move" not in finding["advice"]


@pytest.mark.parametrize(("slow_calls", "code"), [(1, "start_up"), (4, "host_bound")])
def test_a_slow_runtime_call_is_start_up_only_if_it_does_not_come_again(slow_calls, code):
    built, now = Built(), 0
    for index in range(4):
        slow = 50 * MS if index < slow_calls else 1000
        built.op("conv", now, now + slow + 20_000)
        built.event("cudaMalloc", now + 1, now + slow, Kind.RUNTIME)
        now += slow
        built.launch(now + 1, now + 9_000, (now + 10_000, now + MS))
        now += MS
    [finding] = found(built).values()
    assert (finding["code"], finding["link"]["key"]) == (code, "conv")
    assert "cudaMalloc" in finding["evidence"]
    assert finding["saving_ns"] == pytest.approx(slow_calls * 50 * MS, rel=0.01)


@pytest.mark.parametrize(("launched_ms", "code"), [(1, "queued_work"), (49, "host_bound")])
def test_one_long_gap_is_the_hosts_only_if_the_launch_came_late(launched_ms, code):
    built = Built()
    built.launch(0, 9_000, (10_000, MS))
    short_kernels = [(at, at + 5_000) for at in range(50 * MS, 51 * MS, 5_000)]
    built.launch(launched_ms * MS, launched_ms * MS + 9_000, *short_kernels)
    assert list(found(built)) == [code]


@pytest.mark.parametrize(("lost", "codes"), [(1, ["launch_bound"]), (50, [])])
def test_lost_kernels_qualify_or_withhold_a_finding_on_idle_time(lost, codes):
    built = Built()
    for index, at in enumerate(range(0, 3 * MS, 30_000), 1):
        built.event("cudaLaunchKernel", at, at + 7_000, Kind.LAUNCH, correlation=index)
        if index > lost:
            built.event(
                "add", at + 9_000, at + 12_000, Kind.KERNEL, "s", "GPU:0", correlation=index
            )
    findings = found(built)
    assert list(findings) == codes
    assert all("partial data" in finding["evidence"] for finding in findings.values())


def test_a_real_recompilation_is_found_in_its_step(run_program):
    run = opclock.load(run_program("recompiling"))
    finding = run.overview()["findings"][0]
    assert finding["code"] == "compilation" and "is in step 4" in finding["evidence"]
    assert "recompiling" in finding["advice"]
    assert "compilation" not in {other["code"] for other in run.overview(step=5)["findings"]}


def test_bert_on_an_h100_is_host_bound(corpus):
    overview = opclock.load(corpus / "kineto/bert-h100.json.gz").overview()
    assert overview["findings"][0]["title"] == "Host-bound: the GPU is idle 93% of the time"


def test_keras_with_a_slow_input_pipeline_is_input_bound(run_program):
    finding = opclock.load(run_program("slow_input")).overview()["findings"][0]
    assert (finding["code"], finding["link"]["key"][:15]) == ("input_bound", "IteratorGetNext")
