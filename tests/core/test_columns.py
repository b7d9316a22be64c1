"""The array algorithms, each against the obvious loop."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from built import Built
from opclock.columns.arrays import NONE, latest_before, match, number_groups, sorted_by
from opclock.columns.hierarchy import nearest
from opclock.columns.intervals import busy_by, union
from opclock.decode import lockstep, wire
from opclock.model.events import Kind
from opclock.readers.common.pairing import pair_in_order, pair_nested

small = st.integers(0, 3)
spans = st.lists(st.tuples(small, st.integers(0, 60), st.integers(0, 25)), max_size=80)


def columns(rows, width):
    return np.array(rows, np.int64).reshape(-1, width).T


@given(spans, st.integers(-5, 90), st.integers(0, 50))
def test_unions_cover_the_instants_that_any_interval_covers(rows, first, length):
    group, start, duration = columns(rows, 3)
    instants = [{t for g, s, d in rows if g == it for t in range(s, s + d)} for it in range(4)]
    assert busy_by(group, start, start + duration, 4).tolist() == list(map(len, instants))
    whole = union(start, start + duration)
    asked = set(range(first, first + length)) & set().union(*instants)
    assert whole.covered(np.array([first]), np.array([first + length])) == len(asked)


@given(spans)
def test_the_parent_is_the_innermost_enclosing_event(rows):
    built = Built()
    for lane, start, duration in rows:
        built.event("e", start, start + duration, Kind.CONTAINER, lane=str(lane % 2))
    events = built.trace().events
    end = events.end
    for row in range(len(events)):
        around = [
            i for i in range(row) if events.lane[i] == events.lane[row] and end[i] >= end[row]
        ]
        assert events.parent[row] == max(around, default=NONE)
        assert all(events.start[i] <= events.start[row] for i in around)


def test_a_very_deep_stack_nests_and_is_walked():
    built = Built()
    depth = 50_000
    for level in range(depth):
        built.event("e", level, 2 * depth - level, Kind.CONTAINER)
    parent = built.trace().events.parent
    assert (parent == np.arange(-1, depth - 1)).all()
    assert (nearest(parent, np.arange(depth) == 7)[7:] == 7).all()


@given(st.lists(st.tuples(small, st.sampled_from([-1, 0, 5, 2**40])), max_size=40))
def test_groups_are_numbered_in_sorted_order(rows):
    group, first = number_groups(*columns(rows, 2))
    distinct = sorted(set(rows))
    assert [distinct[it] for it in group] == rows
    assert first.tolist() == [rows.index(it) for it in distinct]


@given(st.lists(st.tuples(small, small), unique=True), st.lists(st.tuples(small, small)))
def test_latest_before_stays_in_its_group(entries, asked):
    found = latest_before(*columns(entries, 2), *columns(asked, 2))
    for (group, time), index in zip(asked, found, strict=True):
        earlier = [it for it in entries if it[0] == group and it[1] <= time]
        assert index == (entries.index(max(earlier)) if earlier else NONE)


@given(st.lists(st.tuples(small, st.booleans()), max_size=40))
def test_starts_pair_with_ends_as_a_queue_or_a_stack_would(rows):
    key, is_end = columns(rows, 2)
    for pair, taken in ((pair_in_order, 0), (pair_nested, -1)):
        waiting, expected = {it: [] for it in range(4)}, set()
        for row, (name, ends) in enumerate(rows):
            if not ends:
                waiting[name].append(row)
            elif waiting[name]:
                expected.add((waiting[name].pop(taken), row))
        assert set(zip(*pair(key, is_end == 1), strict=True)) == expected


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, wire_type, value):
    bodies = {0: varint(value), 1: value.to_bytes(8, "little"), 2: b"\3abc", 5: b"\1\0\0\0"}
    return varint(number << 3 | wire_type) + bodies[wire_type]


fields = st.builds(
    field,
    st.integers(1, 40),
    st.sampled_from([0, 1, 2, 5]),
    st.integers(0, 64).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1)),
)


@given(st.lists(st.tuples(st.lists(fields, max_size=5).map(b"".join), small), max_size=12))
def test_lockstep_reads_what_one_message_at_a_time_reads(cases):
    messages = [data[: len(data) - cut // 2] for data, cut in cases]
    damaged = np.zeros(len(messages), np.bool_)
    found = [[] for _ in messages]
    for message, number, value, _ in lockstep.walk(*lockstep.pack(messages), damaged):
        for index, *pair in zip(message, number, value, strict=True):
            found[index].append(tuple(pair))
    for data, own, is_damaged in zip(messages, found, damaged, strict=True):
        assert is_damaged == (not wire.is_whole(data))
        if not is_damaged:
            assert own == [(n, 3 if t == 2 else wire.signed(v)) for n, t, v in wire.fields(data)]


@given(st.lists(st.tuples(st.integers(-1, 5), st.integers(-9, 9) | st.integers(-(2**62), 2**62))))
def test_sorting_and_searching_by_group_agree_whether_or_not_the_keys_can_be_packed(pairs):
    group, time = np.array(pairs, np.int64).reshape(-1, 2).T
    assert list(zip(*sorted_by(group, time), strict=True)) == sorted(pairs)
    expected = [
        max(((t, i) for i, (g, t) in enumerate(pairs) if g == own and t < at), default=(0, -1))[1]
        for own, at in pairs
    ]
    assert latest_before(group, time, group, time - 1).tolist() == expected


@given(st.lists(st.integers(-1, 6), max_size=5), st.lists(st.integers(-3, 9), max_size=20))
def test_match_finds_the_first_of_each_key(keys, wanted):
    found = match(np.array(keys, np.int64), np.array(wanted, np.int64))
    assert found.tolist() == [keys.index(it) if it in keys else NONE for it in wanted]
