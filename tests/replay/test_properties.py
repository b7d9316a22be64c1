"""What must hold for any run, and agreement with programs that are changed and run again."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from built import Built
from opclock.analysis.replay.chains import chains_of
from opclock.analysis.replay.critical_path import slack_of_calls
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.schedule import (
    last_points,
    replay,
    slack_of_stretches,
    times_of_points,
)
from opclock.analysis.replay.selections import ACTIVITIES
from opclock.columns import blocks
from opclock.memo import Results
from opclock.model.events import COPIES, HOST_WORK, KERNELS
from opclock.query.whatif import WhatIfQuery, whatif
from opclock.store.loading import load_paths
from simulated_gpu import random_program, simulate

stretches = st.tuples(st.integers(0, 300), st.integers(0, 80))
seeded = settings(derandomize=True, deadline=None, max_examples=60)


@st.composite
def random_traces(draw):
    """Events anywhere, so they overlap, and kernels may start before their launches."""
    built, unit = Built(), draw(st.sampled_from([1, 20_000]))
    built.op("first", 0, unit)
    for number, start in enumerate(sorted(draw(st.sets(st.integers(0, 6))))):
        built.step(number, 50 * start * unit, (50 * start + draw(st.integers(1, 50))) * unit)
    for start, length in draw(st.lists(stretches, max_size=12)):
        kind, lane = draw(st.sampled_from(HOST_WORK)), draw(st.sampled_from(["main", "worker"]))
        built.op(f"op{length % 3}", start * unit, (start + length) * unit, kind, lane=lane)
    for (start, length), (delay, running) in draw(
        st.lists(st.tuples(stretches, stretches), max_size=8)
    ):
        began = max(start + delay - 20, 0)
        built.launch(
            start * unit,
            (start + length) * unit,
            (began * unit, (began + running) * unit),
            kind=draw(st.sampled_from((*KERNELS, *COPIES))),
            stream=draw(st.sampled_from(["a", "b"])),
        )
    return built.trace()


def predicted(trace, *scale, **more):
    return whatif(trace, WhatIfQuery(scale=scale, **more))


@seeded
@given(random_traces())
def test_a_factor_of_one_changes_nothing(trace):
    answer = predicted(trace, *(f"{what}=1" for what in ACTIVITIES), picture=True)
    assert answer.predicted_ns == answer.replayed_ns
    assert answer.replayed_ns <= answer.measured_ns


@seeded
@given(random_traces(), st.sampled_from(list(ACTIVITIES)), st.floats(0, 1))
def test_a_speed_up_saves_between_nothing_and_the_time_that_it_takes_away(trace, what, factor):
    answer = predicted(trace, f"{what}={factor}", picture=True)
    [row] = answer.rows
    assert 0 <= answer.saving_ns <= row.suggested_ns <= row.time_ns
    parts = [
        getattr(answer.predicted_ledger, name) or 0
        for name in answer.predicted_ledger.__struct_fields__
    ]
    assert (sum(parts), min(parts) >= 0) == (answer.predicted_ns, True)


@seeded
@given(random_traces())
def test_no_named_change_lengthens_the_run(trace):
    for change in ("cuda-graph", "prefetch", "hide-copies", "no-sync", "no-straggler"):
        assert predicted(trace, change=(change,)).saving_ns >= 0


@seeded
@given(random_traces(), st.randoms(use_true_random=False))
def test_slack_is_exactly_how_much_longer_a_stretch_may_take(trace, draw):
    graph, [end] = dependency_graph(trace), last_points(trace).values()
    point = draw.choice(np.flatnonzero(graph.length > 0).tolist())
    slack = int(slack_of_stretches(trace)[point])
    later = []
    for extra in (0, slack, slack + 7):
        length = graph.length.astype(np.int64)
        length[point] += extra
        later.append(times_of_points(trace, replay(trace, length))[end])
    assert np.diff(later).tolist() == [0, 7]


@seeded
@given(random_traces(), st.integers(0, 99))
def test_series_give_the_times_that_going_edge_by_edge_gives(trace, seed):
    chains, length = chains_of(trace), dependency_graph(trace).length
    schedule = replay(trace, length * np.random.default_rng(seed).integers(0, 4, len(length)))
    began = chains.earliest.copy()
    for _ in began:
        np.maximum.at(began, chains.target, began[chains.source] + schedule.weight)
    assert schedule.began.tolist() == began.tolist()


@settings(seeded, max_examples=25)
@given(random_traces())
def test_the_size_of_a_block_changes_no_answer(trace):
    def answers():
        trace.results = Results()
        changed = predicted(trace, "host=1000", "python=0.3", change=("cuda-graph",))
        return changed, slack_of_calls(trace).tolist()

    whole = answers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ROWS", 3)
        assert answers() == whole


CHANGES = [
    {"kernel:gemm": 0.25},
    {"kernel:softmax": 3},
    {"input": 0},
    {"host": 0.5},
    {"host": 4, "kernel:add": 0.1},
    {"communication": 0.2, "kernel:gemm": 2},
]


def errors(folder, programs, **recording):
    measured = simulate(programs, folder=folder, **recording)
    trace = load_paths([str(folder)])
    assert predicted(trace, "host=1").replayed_ns == pytest.approx(measured, rel=1e-6)
    return [
        predicted(trace, *(f"{what}={factor}" for what, factor in factors.items())).predicted_ns
        / simulate(programs, factors)
        - 1
        for factors in CHANGES
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_prediction_agrees_with_the_changed_program(tmp_path, seed):
    assert errors(tmp_path, [random_program(seed, streams=3)]) == pytest.approx([0] * 6, abs=0.002)


@pytest.mark.parametrize("seed", range(8))
def test_so_it_does_where_the_waits_between_streams_are_inferred(tmp_path, seed):
    found = errors(tmp_path, [random_program(seed)], records_waits=False)
    assert found == pytest.approx([0] * 6, abs=0.002)


@pytest.mark.parametrize("offset_us", [0, 7_000, -900])
def test_so_it_does_across_ranks_whatever_their_clocks_say(tmp_path, offset_us):
    programs = [random_program(seed, collectives=True) for seed in (1, 3)]
    assert errors(tmp_path, programs, offset_us=offset_us) == pytest.approx([0] * 6, abs=0.002)
