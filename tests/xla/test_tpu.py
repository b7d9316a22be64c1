import pytest

from xla.spaces import US, codes, event, jax_call, launch_times, load, operators, plane, rows

ON_DEVICE, ON_HOST = "bf16[8,128]{1,0:T(8,128)}", "bf16[8,128]{1,0:T(8,128)S(5)}"
IN_VMEM = "bf16[8,128]{1,0:T(8,128)S(1)}"
FUSION = f"%fusion.1 = {ON_DEVICE} fusion({ON_DEVICE} %x), kind=kOutput, calls=%fused.1"


def text(name, opcode):
    return f"%{name} = {ON_DEVICE} {opcode}({ON_DEVICE} %x)"


def copy(number, target, source):
    both = f"({target}, {source}, u32[]{{:S(2)}})"
    return (
        f"%copy-start.{number} = {both} copy-start({source} %x)",
        f"%copy-done.{number} = {target} copy-done({both} %copy-start.{number})",
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    fetch, prefetch = copy(1, ON_DEVICE, ON_HOST), copy(2, IN_VMEM, ON_DEVICE)
    spill = copy(3, ON_HOST, ON_DEVICE)
    lines = {
        "Steps": [event("41", 100, 200)],
        "XLA Modules": [event("jit_f(18446744073709551000)", 100, 200, _ct=12, _c=-5)],
        "XLA Ops": [
            event(fetch[0], 100, 1),
            event(prefetch[0], 101, 1),
            event(text("while.4", "while"), 110, 50),
            event(FUSION, 110, 20),
            event(FUSION, 135, 20),
            event(fetch[1], 160, 10),
            event(prefetch[1], 170, 4),
            event(text("all-reduce.1", "all-reduce"), 200, 30),
            event(text("infeed", "infeed"), 230, 8),
            event(spill[0], 240, 1),
            event(spill[1], 241, 14),
        ],
        "Async XLA Ops": [event(fetch[0], 100, 70), event(prefetch[0], 101, 73)],
        "Framework Ops": [event("dense/dot_general", 110, 45)],
    }
    shared = {FUSION: {"hlo_category": "convolution fusion", "tf_op": "jit(f)/dense/dot_general:"}}
    transfer = "tpu::System::TransferToDevice"
    host = {
        "main": [*jax_call("f", 0, 30, _pt=5, _p=1), *jax_call("f", 40, 30, _pt=5, _p=2)],
        "py_xla_execute": [
            event("Scheduled TfrtTpuLoadedExecutable::Execute", 2, 25, _ct=5, _c=1),
            event("Acquire semaphore", 3, 20),
            event("tpu::System::Execute", 24, 2, _pt=7, _p=1),
        ],
        "pjrt-tpu-tasks": [
            event(transfer, 72, 2, size=4096, _pt=7, _p=2),
            event(f"{transfer}=>IssueEvent", 75, 2, _ct=7, _c=2),
            event(f"{transfer}=>IssueEvent=>Done", 90, 9, _ct=7, _c=2),
            event("tpu::System::Execute=>IssueSequencedEvent", 91, 5, _ct=7, _c=1),
            event("DoEnqueueProgram", 92, 2, _pt=12, _p=-5),
        ],
    }
    return load(
        tmp_path_factory.mktemp("tpu"),
        plane("/device:TPU:0", lines, shared),
        plane("/device:TPU:1", {"XLA Ops": []}),
        plane("/device:CUSTOM:Megascale Trace", {}),
        plane("/host:CPU", host),
    )


def test_loops_copies_and_derived_lines_are_not_kernels(run):
    summary = run.summary()
    assert summary["kernels"] == {"count": 4, "sum_ns": 78 * US, "busy_ns": 78 * US}
    assert summary["ledger"]["device_compute_ns"] == 40 * US
    assert summary["ledger"]["communication_ns"] == 30 * US


def test_copies_have_their_direction_and_bytes(run):
    copies = run.summary()["copies"]
    assert copies["h2d"] == {"count": 2, "sum_ns": (70 + 15) * US, "bytes": 2048 + 4096}
    assert copies["d2h"] == {"count": 1, "sum_ns": 15 * US, "bytes": 2048}
    assert copies["d2d"] == {"count": 1, "sum_ns": 4 * US, "bytes": None}
    assert codes(run)["copy_time_estimated"] == 2


def test_a_module_finds_its_call_across_three_threads(run):
    assert launch_times(run) == [0]


def test_waiting_for_room_in_the_queue_is_not_launching(run):
    assert rows(run)["f"]["host_self_ns"] == (60 - 20) * US


def test_the_events_describe_an_instruction_whose_module_is_missing(run):
    found = operators(run)["fusion.1"]
    assert (found.type, found.scope, found.shape) == ("convolution fusion", "dense", "bf16[8,128]")


def test_the_device_marks_the_steps_if_the_host_does_not(run):
    assert [step.number for step in run._trace.steps] == [41]


def test_only_an_unknown_device_with_events_is_reported(run, tmp_path):
    assert "unknown_device" not in codes(run)
    other = plane("/device:CUSTOM:NPU", {"core": [event("conv", 0, 5)]})
    host = plane("/host:CPU", {"main": [event("add:AddV2", 0, 5)]})
    assert codes(load(tmp_path, host, other))["unknown_device"] == 1


@pytest.mark.parametrize(("own_us", "reported"), [(100, None), (108, 1)])
def test_a_clock_of_the_device_that_disagrees_is_reported(tmp_path, own_us, reported):
    fusion = event(FUSION, 0, 100, device_duration_ps=own_us * 10**6)
    run = load(tmp_path, plane("/device:TPU:0", {"XLA Ops": [fusion]}))
    assert run.summary()["kernels"]["sum_ns"] == 100 * US
    assert codes(run).get("tpu_clocks_differ") == reported
