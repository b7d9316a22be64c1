import pickle
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from answers import spelled_out
from opclock.model.diagnostics import Diagnostic, Diagnostics
from opclock.model.events import Events
from opclock.model.graph import Graph, Input, Node, Stage
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Interner, Recording
from opclock.query.operators import OperatorsQuery
from opclock.store.entry import Entry, read_entry
from opclock.store.packing import pack, unpack

LEAVES = st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=3)
VALUES = st.recursive(
    LEAVES | st.builds(Lane, st.text(max_size=2)) | st.sampled_from(Stage),
    lambda it: st.lists(it) | st.lists(it).map(tuple) | st.dictionaries(st.integers(0, 9), it),
    max_leaves=20,
)


@given(VALUES)
@settings(max_examples=60, deadline=None)
def test_any_mixture_comes_back_with_its_types(value):
    assert spelled_out(unpack(*pack(value))) == spelled_out(value)


@pytest.mark.parametrize("count", [0, 3, 600_000])
def test_arrays_come_back_from_a_file_whether_read_or_mapped(tmp_path, count):
    table = np.arange(12.0).reshape(3, 4)
    value = [
        Events.of(count, start=np.arange(count)),
        (table.T, table[:, 1], table[:0], np.array(5), np.int32(7), np.array(["a", "bc"])),
        (Interner({Lane("main"): 0}), array("q", [1]), Diagnostics([Diagnostic("a", 2, "b")])),
        OperatorsQuery(by="type", step=3),
    ]
    Entry(value).write(str(tmp_path / "entry"))
    again = read_entry(str(tmp_path / "entry"), mapped=True)
    assert spelled_out(again) == spelled_out(value)
    again[0].start += 1
    assert spelled_out(read_entry(str(tmp_path / "entry"), mapped=True)) == spelled_out(value)


def test_long_lists_of_nodes_and_operators_come_back_from_their_columns():
    names = [f"n{index}" for index in range(100)]
    nodes = [Node(name, "Add", inputs=[Input(name)] * (len(name) % 3)) for name in names]
    recording = Recording("path", "format", graphs=[Graph(nodes)])
    recording.operators.update({Operator(name): index for index, name in enumerate(names)})
    pickled, arrays = pack(recording)
    assert len(arrays) > len(pack(Recording("path", "format"))[1])
    assert spelled_out(unpack(pickled, arrays)) == spelled_out(recording)


def test_what_was_shared_stays_shared():
    inner = Graph([Node("a", "Add")])
    first, second = unpack(*pack([Node(name, "Call", inner=inner) for name in "xy"]))
    assert first.inner is second.inner and first.inner == inner


@pytest.mark.parametrize("value", [object(), len, np.array([None]), range(3)])
def test_what_would_not_come_back_is_refused(value):
    with pytest.raises(TypeError):
        pack(value)


def calling(module, name, *arguments):
    """A pickle that calls the named function."""
    return f"c{module}\n{name}\n".encode() + pickle.dumps(arguments, 0)[:-1] + b"R."


@pytest.mark.parametrize(
    "pickled",
    [
        calling("os", "getcwd"),
        calling("opclock.store.cache", "Path"),
        calling("opclock.store.cache", "key_of"),
        calling("opclock.store.cache", "os.getcwd"),
        calling("opclock.io.source", "Source", "a path"),
        calling("opclock.store.packing", "_empty_instance", "pathlib", "Path"),
    ],
)
def test_a_file_can_call_no_function_and_no_constructor_but_a_records(pickled):
    assert unpack(calling("opclock.model.operators", "Lane", "main"), []) == Lane("main")
    with pytest.raises(TypeError, match="not one of opclock's"):
        unpack(pickled, [])


def test_arrays_are_not_copied():
    events = Events.of(3, start=np.arange(3))
    assert unpack(*pack(events)).start is events.start
