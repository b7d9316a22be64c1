"""What XPlane profiles say beyond times: tensors, costs, messages, launches and devices."""

import pytest

import opclock
from opclock.model.arguments import Arguments, Tensor
from opclock.model.devices import Device
from opclock.readers.tensorflow.kernel_details import launch_arguments
from xla.spaces import arguments, event, load, plane

GIB_5 = 5 * 2**30


@pytest.fixture(scope="module")
def tpu(corpus):
    return opclock.load(corpus / "xplane" / "tpu-inference.xplane.pb")


def test_a_tpu_states_its_peaks_costs_and_messages(tpu):
    first, *others = tpu._trace.devices
    assert (first.model, first.peak_flops_per_s, len(others)) == ("TPU v6 Lite", 918e12, 3)
    assert first.peak_bytes_per_s == pytest.approx(1.638e12, rel=1e-3)
    (fusion,) = arguments(tpu, "loop fusion")
    assert (fusion.flops, fusion.bytes_accessed) == (GIB_5 // 4, 2 * GIB_5)
    assert fusion.source.endswith(".py:29")
    (reduce,) = arguments(tpu, "all-reduce")
    assert (reduce.collective, reduce.message_bytes, reduce.group_size) == ("all-reduce", GIB_5, 2)


def test_the_graph_of_a_tpu_draws_each_copy_once_and_in_its_direction(tpu):
    graph = tpu._trace.graph
    crossings = [
        (graph.nodes[edge.target].key, graph.nodes[edge.target].on_device, edge.bytes)
        for edge in graph.edges
        if edge.crosses
    ]
    to_device = [(f"copy-done{suffix}", True, GIB_5) for suffix in ("", ".2", ".4")]
    to_host = [(f"copy-done{suffix}", False, GIB_5) for suffix in (".1", ".3", ".5")]
    assert sorted(crossings) == sorted(to_device + to_host)


def test_the_kernels_of_a_library_call_have_its_tensors_once(corpus):
    trace = opclock.load(corpus / "xplane" / "jax-mi300-conv.xplane.pb")._trace
    events = trace.events
    convolves = [
        row
        for row in range(len(events))
        if events.op[row] >= 0 and "convForward" in trace.operators[events.op[row]].type
    ]
    described = [row for row in convolves if trace.arguments_of(row).inputs]
    assert described == sorted(set(events.call[convolves].tolist())) != convolves
    assert "dim_labels" in dict(trace.arguments_of(described[0]).attributes)
    # The bandwidth that it records is half of the chip's.
    assert trace.devices[0] == Device("GPU:0", "", 206141652992, 304, (9, 4))


def test_an_instruction_without_its_module_is_described_by_its_text(tmp_path):
    part, whole = "bf16[8,128]{1,0:T(8,128)}", "bf16[32,128]{1,0:T(8,128)}"
    start = f"%s = ({part}, {whole}) all-gather-start({part} %x), replica_groups={{{{0,1,2,3}}}}"
    done = f"%d = {whole} all-gather-done(({part}, {whole}) %s)"
    custom = f"%c = {part} custom-call({part} %x), operand_layout_constraints={{{whole}}}"
    lines = {"XLA Ops": [event(start, 0, 1), event(done, 1, 5), event(custom, 6, 1)]}
    run = load(tmp_path, plane("/device:TPU:0", lines, {custom: {"flops": 0}}))
    (sent,), (awaited,) = arguments(run, "all-gather-start"), arguments(run, "all-gather-done")
    assert (sent.message_bytes, sent.result_bytes, sent.group_size) == (2048, 8192, 4)
    assert (awaited.collective, awaited.message_bytes) == ("all-gather", None)
    (kernel,) = arguments(run, "custom-call")
    assert (kernel.inputs, kernel.flops) == ((Tensor("bfloat16", (8, 128)),), None)


def test_tensorflow_records_inputs_at_its_highest_level(tmp_path):
    node = event("sum:Einsum", 0, 5, shape="(half[2,3];;float_ref[])", equation="(ij,->i)")
    assert arguments(load(tmp_path, plane("/host:CPU", {"main": [node]})), "Einsum") == [
        Arguments(
            (Tensor("float16", (2, 3)), None, Tensor("float32", ())),
            attributes=(("equation", "ij,->i"),),
        )
    ]


@pytest.mark.parametrize(
    ("details", "registers", "shared", "occupancy"),
    [
        ("regs:48 shm:0", 48, 0, None),
        ("regs:32 static_shared:16 dynamic_shared:1024 occ_pct:37.5", 32, 1040, 0.375),
        ("private_mem:4 group_mem:8192 occ_pct:0", None, 8192, None),
        ("regs:2191500840 shm:32462", None, None, None),
    ],
)
def test_the_details_of_a_launch(details, registers, shared, occupancy):
    assert launch_arguments(f"{details} grid:24,128,1 block:256,1,1") == Arguments(
        grid=(24, 128, 1),
        block=(256, 1, 1),
        registers=registers,
        shared_memory_bytes=shared,
        occupancy=occupancy,
    )
