"""The cut, the grouping and the schedule, against exhaustive search and worked examples."""

import random
from itertools import pairwise, product

import pytest

from opclock.analysis.plan.cut import minimum_cut
from opclock.analysis.plan.grouping import group_calls, paying_calls, solve
from opclock.analysis.plan.problem import ON_HOST, Problem, Transfer
from opclock.analysis.plan.schedule import RESOURCES, schedule

H = ON_HOST


def problem_of(host, device, transfers, **more):
    waits_for = [[it.source for it in transfers if node in it.targets] for node in range(len(host))]
    return Problem(host, device, transfers, waits_for, **more)


def chain(host, device, copy=0, **more):
    links = [Transfer(node, (node + 1,), copy, copy) for node in range(len(host) - 1)]
    return problem_of(host, device, links, **more)


def random_problem(seed):
    """Of 1 to 12 nodes. Times range from nanoseconds to hours, far beyond 32 bits."""
    draw = random.Random(seed)
    count, most = 1 + seed % 12, draw.choice([3, 1000, 2**31, 10**13])

    def time():
        return draw.randint(0, draw.choice([3, most, most]))

    def readers(source):
        later = range(source + 1, count)
        return tuple(draw.sample(later, draw.randint(1, min(3, len(later)))))

    sources = [node for node in range(count - 1) for _ in range(draw.randint(0, 2))]
    nodes = draw.sample(range(count), count)
    return problem_of(
        [time() for _ in range(count)],
        [time() for _ in range(count)],
        [Transfer(node, readers(node), time() // 3, time() // 3) for node in sources],
        fixed={node: draw.random() < 0.5 for node in nodes[2 : 2 + draw.randint(0, 3)]},
        ties=[nodes[:2]] if count > 1 and draw.random() < 0.3 else [],
        call_ns=time() // 4,
        resident=draw.random() < 0.3,
    )


def is_allowed(problem, sides):
    pinned = all(sides[node] == side for node, side in problem.fixed.items())
    return pinned and all(len({sides[node] for node in tie}) == 1 for tie in problem.ties)


def compute_plus_transfer(problem, sides):
    total = sum((problem.device_ns if it else problem.host_ns)[n] for n, it in enumerate(sides))
    for source, targets, h2d, d2h, _ in problem.transfers:
        if any(sides[target] != sides[source] for target in targets):
            total += d2h if sides[source] else h2d
    return total


def test_the_cut_equals_exhaustive_search():
    for seed in range(240):
        problem = random_problem(seed)
        every = product((False, True), repeat=len(problem))
        best = min(compute_plus_transfer(problem, it) for it in every if is_allowed(problem, it))
        cut = minimum_cut(problem, [bool(seed >> node & 1) for node in range(len(problem))])
        assert is_allowed(problem, cut.on_device), seed
        assert compute_plus_transfer(problem, cut.on_device) == cut.cost_ns == best, seed


def test_solutions_obey_the_constraints_and_the_bound_and_can_run():
    for seed in range(240):
        problem = random_problem(seed)
        placement, bound = solve(problem, [H] * len(problem))
        assert is_allowed(problem, [call != H for call in placement]), seed
        whole = sum(problem.cost(placement))
        assert whole >= bound, seed
        tasks, latency = run = schedule(problem, placement)
        assert max(map(run.busy_ns, RESOURCES.values())) <= latency <= whole, seed
        assert sum(task.duration_ns for task in tasks) == whole, seed
        for resource in set(RESOURCES.values()):
            own = [it for it in tasks if RESOURCES[it.kind] == resource and it.duration_ns]
            assert all(a.start_ns + a.duration_ns <= b.start_ns for a, b in pairwise(own)), seed
        task_of = {node: it for it in tasks if it.kind in ("host", "device") for node in it.nodes}
        for node, sources in enumerate(problem.waits_for):
            for earlier in {task_of[source] for source in sources} - {task_of[node]}:
                assert earlier.start_ns + earlier.duration_ns <= task_of[node].start_ns, seed


def test_a_tensor_with_many_readers_is_copied_once():
    fan = problem_of([0, 5, 5, 5], [0, 1, 1, 1], [Transfer(0, (1, 2, 3), 10, 10)], fixed={0: False})
    assert minimum_cut(fan, [False] * 4) == ([False, True, True, True], 13)


@pytest.mark.parametrize("preferred", [[False, True], [True, False]])
def test_a_tie_moves_nothing(preferred):
    assert minimum_cut(problem_of([7, 7], [7, 7], []), preferred).on_device == preferred


def test_a_path_through_the_host_splits_a_call():
    diamond = problem_of([1] * 3, [1] * 3, [Transfer(0, (1, 2), 0, 0), Transfer(1, (2,), 0, 0)])
    assert group_calls(diamond, [True, False, True]) == [0, H, 1]


def test_weights_join_the_call_that_reads_them():
    edges = [Transfer(1, (2,), 0, 0), Transfer(2, (3,), 0, 0), Transfer(0, (3,), 0, 0)]
    problem = problem_of([1] * 4, [1] * 4, edges)
    assert group_calls(problem, [True, True, False, True]) == [1, 0, H, 1]


@pytest.mark.parametrize(("call_ns", "expected"), [(5, [0, H, 1]), (20, [0, H, H])])
def test_a_call_must_pay_for_itself(call_ns, expected):
    problem = chain([100, 1, 12], [1, 1, 1], copy=1, fixed={1: False}, call_ns=call_ns)
    assert paying_calls(problem, [True, False, True]) == expected


def test_calls_that_share_a_variable_go_back_together():
    problem = chain([100, 1, 2], [1, 1, 1], fixed={1: False}, ties=[[0, 2]], call_ns=20)
    assert paying_calls(problem, [True, False, True]) == [0, H, 1]


def test_an_island_is_filled_to_save_a_call():
    problem = chain([100, 1, 100], [1, 9, 1], copy=1, call_ns=30)
    assert solve(problem, [H] * 3) == ([0, 0, 0], 5)


def test_the_host_works_beside_a_call():
    edges = [Transfer(0, (1, 2), 3, 3), Transfer(2, (3,), 4, 4), Transfer(1, (3,), 0, 0)]
    problem = problem_of([10, 20, 0, 5], [0, 0, 30, 0], edges, call_ns=2)
    run = schedule(problem, [H, H, 0, H])
    assert run.latency_ns == 10 + 2 + 3 + 30 + 4 + 5
    assert [run.busy_ns(it) for it in ("cpu", "link", "device")] == [37, 7, 30]


@pytest.mark.parametrize(("resident", "copies"), [(False, 4), (True, 2)])
def test_a_tensor_between_calls_passes_through_the_host_unless_it_stays(resident, copies):
    edges = [Transfer(0, (1,), 1, 1), Transfer(0, (2,), 1, 1), Transfer(1, (2,), 1, 1)]
    assert problem_of([0] * 3, [0] * 3, edges, resident=resident).cost([0, H, 1])[2] == copies
