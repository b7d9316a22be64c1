"""A line is parsed in pieces, which is what lets one of over 2 GB open."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opclock.readers.xplane import line
from opclock.schemas import message_class

LOOKS_LIKE_EVENTS = b"\x22\x02\x08\x01" * 5
EVENTS = st.lists(st.binary(max_size=40) | st.just(b"\x08\x01") | st.just(LOOKS_LIKE_EVENTS))


def split(data, piece_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line, "PIECE_SIZE", piece_size)
        patch.setattr(line, "_WALKED", 3)
        found = line.Line(memoryview(data))
    return found, [event for batch in found.batches() for event in batch]


def encoded(events):
    fields = {"id": 7, "name": b"a", "timestamp_ns": 5, "display_name": b"shown"}
    return message_class("XLine")(events=events, **fields).SerializeToString()


@given(EVENTS, st.integers(1, 64))
def test_pieces_of_any_size_give_the_events_of_the_whole(events, piece_size):
    found, read = split(encoded(events), piece_size)
    assert read == events
    assert (found.id, found.name, found.timestamp_ns, found.is_damaged) == (7, "shown", 5, False)


def test_a_cut_costs_only_the_event_that_it_touches():
    events = [bytes([8, number]) for number in range(100)]
    found, read = split(encoded(events)[: 7 + 4 * 60 + 2], 32)
    assert found.is_damaged
    assert read == events[:60]
