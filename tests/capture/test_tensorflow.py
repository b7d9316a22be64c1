"""The scenarios are in programs/tensorflow_loops.py."""

import pytest

import opclock
from opclock.store.loading import load_paths


@pytest.fixture(scope="module")
def runs(run_scenarios):
    return run_scenarios("tensorflow_loops")


def steps(run):
    return [step.number for step in load_paths([str(run.logdir)]).steps]


def calls(run, operator_type):
    rows = opclock.load(run.logdir).ops(by="type")
    return sum(row["calls"] for row in rows if operator_type in row["name"])


def codes(run):
    return [found["code"] for found in opclock.load(run.logdir).summary()["diagnostics"]]


@pytest.mark.parametrize(
    "name", ["periodic", "already_run", "other_profiler_first", "other_profiler_second"]
)
def test_seeded_losses_are_identical(runs, name):
    assert runs[name].result == runs["unprofiled"].result


def test_tensorflow_can_still_be_configured_after_a_writer_is_made(runs):
    assert runs["configured_after_the_writer"].result == 2


def test_each_window_is_a_capture_with_its_graph(runs, manifests, step_times):
    run = runs["periodic"]
    assert run.warnings == []
    assert steps(run) == [2, 3, 7, 8]
    assert [len(manifest["files"]) for manifest in manifests(run.logdir)] == [3, 3]
    assert opclock.load(run.logdir).summary()["graph"]["matched_share"] >= 0.95
    scalars = step_times(run.logdir)
    assert [step for step, _ in scalars["opclock/step_time_ms"]] == list(range(12))
    assert [step for step, _ in scalars["opclock/profiled_step_time_ms"]] == [2, 3, 7, 8]


def test_a_function_that_ran_before_gets_the_graph_as_written(runs):
    assert "graph_not_recorded" in codes(runs["already_run"])
    assert load_paths([str(runs["already_run"].logdir)]).graph.edges


def test_shapes_are_those_of_the_trace_that_ran(runs):
    nodes = load_paths([str(runs["retraced"].logdir)]).graph.nodes
    (gram,) = (merged.node for merged in nodes if merged.node.name == "gram")
    assert gram.outputs[0].shape == (5, 5)


def test_the_default_schedule_follows_the_first_step_of_eager_code(runs):
    assert steps(runs["eager"]) == list(range(5010, 5016))
    assert calls(runs["eager"], "MatMul") == 6


@pytest.mark.parametrize("name", ["other_profiler_first", "other_profiler_second"])
def test_another_profiler_gives_one_warning_and_keeps_its_profile(runs, name):
    (warning,) = runs[name].warnings
    assert "another profiler" in warning
    assert opclock.load(runs[name].logdir / "theirs").ops(by="type")


def test_profiling_resumes_after_the_other_profiler(runs, manifests):
    assert len(manifests(runs["other_profiler_second"].logdir)) == 1


def test_a_full_disk_gives_one_warning(runs):
    run = runs["full_disk"]
    if run.result is None:
        pytest.skip("needs resource limits")
    assert run.result == runs["unprofiled"].result
    (warning,) = run.warnings
    assert "cannot save" in warning
    assert not list(run.logdir.glob("plugins/opclock/*"))


def test_the_users_exception_passes_through_and_the_steps_so_far_are_kept(runs):
    run = runs["exception"]
    assert run.result == "the user's"
    assert steps(run) == [1, 2]
    assert "step_failed" in codes(run)


def test_every_session_run_of_a_profiled_step_is_recorded_once(runs):
    run = runs["session"]
    assert run.result == [False, False, True, True, False, False]
    assert calls(run, "MatMul") == 4
    assert steps(run) == [2, 3]


@pytest.mark.parametrize("name", ["session_beside_a_profiler", "own_run_metadata"])
def test_traced_sessions_never_collide_with_a_profiler(runs, name):
    assert calls(runs[name], "MatMul") == 1


def test_workers_that_share_a_folder_keep_their_ranks(runs):
    trace = load_paths([str(runs["workers"].logdir)])
    assert [(step.rank, step.number) for step in trace.steps] == [(0, 2), (0, 3), (2, 2), (2, 3)]
    assert trace.world_size == 3


def test_queued_work_counts_in_the_steps_that_queued_it(runs):
    run = runs["asynchronous"]
    assert run.warnings == []
    trace = load_paths([str(run.logdir)])
    ends = trace.events.end[trace.events.name == trace.strings.index("EagerKernelExecute")]
    # Five products in each of the two steps, and the wait.
    assert len(ends) == 11
    assert ends[:10].max() <= trace.steps[-1].end
