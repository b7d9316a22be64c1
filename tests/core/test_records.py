import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from opclock.columns.records import Coded, Records
from opclock.model.graph import Edge, Input, MergedNode, Node
from opclock.query.table import sort_rows
from opclock.store.packing import pack, unpack

NAMES = st.sampled_from(["a", "A", "b"])
NODES = st.builds(
    lambda key, op_type, inputs, attributes, ops, call: MergedNode(
        key, (key,), Node(key, op_type, inputs=inputs, attributes=attributes), ops, call=call
    ),
    NAMES,
    NAMES,
    st.lists(NAMES.map(Input), max_size=2),
    st.dictionaries(NAMES, NAMES, max_size=1),
    st.lists(st.integers(0, 9), max_size=2),
    st.none() | st.integers(0, 3),
)


@given(st.lists(NODES, max_size=6), st.booleans())
@settings(max_examples=40, deadline=None)
def test_columns_answer_as_the_list_of_structs_does(nodes, descending):
    records = unpack(*pack(Records.of(MergedNode, nodes)))
    rows = np.arange(len(nodes))
    assert records.pick(rows[::-2]) == nodes[::-2]
    assert records.values("node.type") == [it.node.type for it in nodes]
    assert records.where("ops").tolist() == [bool(it.ops) for it in nodes]
    members = [(row, op) for row, it in enumerate(nodes) for op in it.ops]
    assert list(zip(*records.members("ops"), strict=True)) == members
    for field in ("key", "call"):
        order = records.sorted_rows(rows, field, descending, str.casefold)
        assert records.pick(order) == sort_rows(nodes, field, descending)
    assert list(records) == nodes


def test_what_an_array_does_not_know_is_none():
    columns = {
        "source": np.array([2, -1, 0]),
        "target": Coded([7, 9, 8], np.array([2, 0, 0])),
        "port": Coded.constant(None, 3),
        "bytes": np.array([np.nan, 0.5, 1.5]),
        "crosses": np.array([True, False, False]),
    }
    edges = Records(Edge, 3, columns)
    assert [edges.greatest(field) for field in columns] == [2, 8, None, 1.5, True]
    assert edges.sorted_rows(np.arange(3), "source", descending=False).tolist() == [2, 0, 1]
    assert edges.sorted_rows(np.arange(3), "bytes", descending=True).tolist() == [2, 1, 0]
    assert edges[:2] == [Edge(2, 8, None, None, True), Edge(None, 7, None, 0.5, False)]
