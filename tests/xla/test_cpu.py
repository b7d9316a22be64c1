import pytest

from xla.spaces import (
    US,
    codes,
    event,
    instruction,
    jax_call,
    launch_times,
    load,
    metadata,
    module,
    plane,
    rows,
)


def ran(name, start, duration, run_id=7, hlo_module="jit_f", program_id=1, **stats):
    ids = {"run_id": run_id, "hlo_module": hlo_module, "program_id": program_id}
    return event(name, start, duration, hlo_op=name, **ids, **stats)


def host(**lines):
    return plane("/host:CPU", lines)


def test_an_instruction_lasts_until_its_end_marker(tmp_path):
    run = load(
        tmp_path,
        host(
            one=[ran("dot.1", 10, 2, _p=1), ran("dot.2", 12, 3, _p=2)],
            two=[event("end: dot.1", 90, 1, _c=1), event("Other::Task", 95, 1, _c=2, _ct=5)],
        ),
    )
    assert {name: it["host_ns"] for name, it in rows(run).items()} == {
        "dot.1": 80 * US,
        "dot.2": 3 * US,
    }
    assert codes(run)["unfinished_instructions"] == codes(run)["instructions_queued"] == 1


def test_a_loop_counts_only_when_its_body_was_not_timed(tmp_path):
    events = [ran("while.1", 0, 50), ran("add", 1, 20), ran("add", 25, 20), ran("call.2", 50, 9)]
    run = load(tmp_path, host(worker=events))
    assert {name: it["total_ns"] for name, it in rows(run).items()} == {
        "add": 40 * US,
        "call.2": 9 * US,
    }


def test_a_call_that_runs_its_module_itself_waits(tmp_path):
    run = load(tmp_path, host(python=[*jax_call("f", 0, 100), ran("add", 20, 70)]))
    assert (rows(run)["f"]["calls"], rows(run)["f"]["host_self_ns"]) == (1, 30 * US)
    ledger = run.summary()["ledger"]
    assert (ledger["host_ops_ns"], ledger["waiting_ns"]) == (70 * US, 30 * US)


def test_runs_on_a_worker_find_their_calls_in_order(tmp_path):
    calls = [*jax_call("<lambda>", 0, 10), *jax_call("g", 10, 10), *jax_call("<lambda>", 20, 10)]
    work = [
        ran("add", 40, 5, 1, "jit__lambda"),
        ran("add", 50, 5, 2, "jit_g"),
        ran("add", 60, 5, 3, "jit__lambda"),
    ]
    run = load(tmp_path, host(python=calls, worker=work))
    assert launch_times(run) == [0, 10, 20]
    assert run.summary()["ledger"]["launch_ns"] == 30 * US
    assert "launches_uneven" not in codes(run)


def test_a_run_that_was_launched_before_the_profile_gets_no_call(tmp_path):
    work = [ran("add", 30, 5, 1), ran("add", 40, 5, 2)]
    run = load(tmp_path, host(python=jax_call("f", 0, 10), worker=work))
    assert launch_times(run) == [None, 0]
    assert codes(run)["launches_uneven"] == 1


def test_runs_without_ids_or_calls_are_told_apart_by_repetition(tmp_path):
    work = [ran(name, start, 1, -1) for start, name in enumerate(["dot", "add", "add"] * 2)]
    run = load(tmp_path, host(worker=work))
    assert rows(run)["add"]["calls"] == codes(run)["module_runs_inferred"] == 2


def test_tracing_and_compiling_are_not_launching(tmp_path):
    traced = [event("trace_to_jaxpr_dynamic", 1, 20), event("PjitFunction(inner)", 2, 5)]
    compiled = [event("backend_compile", 30, 60), event("constant_folding", 31, 5)]
    call = [event("PjitFunction(f)", 0, 100), event("PjRtLoadedExecutable::Execute", 95, 4)]
    run = load(tmp_path, host(python=[*call, *traced, *compiled]))
    assert {name: it["total_ns"] for name, it in rows(run, "type").items()} == {
        "XlaCompile": 80 * US,
        "XlaLaunch": 20 * US,
    }
    assert codes(run)["compiled_while_profiling"] == 2


def test_the_gap_between_two_awaits_is_waiting(tmp_path):
    waits = [event("PjRtBuffer::Await", 10, 1, _p=4), event("PjRtBuffer::Await", 69, 1, _c=4)]
    run = load(tmp_path, host(python=[*jax_call("f", 0, 10), *waits]))
    assert run.summary()["ledger"]["waiting_ns"] == 60 * US


def test_an_asynchronous_launch_of_tensorflow_counts_once(tmp_path):
    node = {"name": "cluster_0/run", "kernel_type": "_XlaRun"}
    events = [
        event("ExecutorState::ProcessAsync::Start", 0, 100, _p=1, **node),
        event("CpuExecutable::ExecuteAsyncOnStream", 5, 90),
        ran("dot", 10, 80, -1, "cluster_0"),
        event("ExecutorState::ProcessAsync::Done", 96, 1, _c=1, **node),
    ]
    found = rows(load(tmp_path, host(compute=events)))["cluster_0/run"]
    assert (found["calls"], found["host_self_ns"]) == (1, 20 * US)


def test_two_compilations_of_one_function_stay_apart(tmp_path):
    modules = {
        f"jit_f({number})": module(instruction("fusion", opcode))
        for number, opcode in ((4, "tanh"), (9, "sine"))
    }
    work = [ran("fusion", 0, 1, program_id=9), ran("fusion", 5, 1, program_id=4)]
    run = load(tmp_path, metadata(modules), host(worker=work))
    assert {it.type: it.program for it in run._trace.operators} == {
        "tanh": "jit_f",
        "sine": "jit_f #2",
    }


@pytest.mark.parametrize("modules", [{}, {"jit_f(1)": b"\n\xff\xff"}])
def test_times_survive_a_missing_or_damaged_module(tmp_path, modules):
    run = load(tmp_path, metadata(modules), host(worker=[ran("dot.3", 0, 5)]))
    assert rows(run, "type")["dot"]["total_ns"] == 5 * US
    assert codes(run)["hlo_missing"] == 1
