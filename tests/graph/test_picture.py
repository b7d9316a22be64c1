import pytest

from graph.drafts import CALL, graph, ran, trace_of, write_chain, write_offload
from opclock.analysis.operators.scope_tree import scope_tree
from opclock.analysis.operators.table import operator_rows
from opclock.analysis.subset import WHOLE_RUN
from opclock.link.pipeline import link
from opclock.model.operators import Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.query.graph import QUERIES, GraphFilter
from opclock.store.loading import load_paths


@pytest.fixture(scope="module")
def offload(tmp_path_factory):
    return load_paths([str(write_offload(tmp_path_factory.mktemp("offload")))])


def picture(trace, **query):
    return QUERIES["graph"](trace, GraphFilter(**query))


def links_of(shown):
    return {(shown.boxes[it.source].label, shown.boxes[it.target].label): it for it in shown.links}


def node_keys(shown):
    return {box.key for box in shown.boxes if box.kind == "node"}


def test_it_opens_on_the_call_with_its_copies(offload):
    shown = picture(offload)
    assert {"net/conv", "net/relu", CALL} < node_keys(shown)
    crossing = {
        pair: (it.crossing, it.copies[0][1]) for pair, it in links_of(shown).items() if it.copies
    }
    assert crossing == {("resize", "conv"): ("h2d", 8192), ("relu", "post"): ("d2h", 128)}
    assert shown.hot_spots[0].key == "net/conv"


def test_numbers_equal_the_tables(offload):
    rows = {("node", row.key): row for row in operator_rows(offload)}
    rows |= {(it.by, it.key): it for it in scope_tree(offload, WHOLE_RUN, None)[""]}
    boxes = [box for box in picture(offload).boxes if box.kind in ("node", "scope") and box.timed]
    assert len(boxes) == 8
    for box in boxes[1:]:
        for column in ("calls", "host_self_ns", "device_busy_ns", "copy_ns", "total_ns", "device"):
            assert getattr(box, column) == getattr(rows[box.by, box.key], column)


def test_a_group_counts_overlapping_kernels_once(offload):
    boxes = picture(offload).boxes
    assert sum(box.device_busy_ns or 0 for box in boxes if box.kind == "node") == 9_000_000
    assert [box.device_busy_ns for box in boxes if box.kind == "call"] == [8_000_000]


def test_a_selection_is_revealed_only_on_request(offload):
    chosen = {"open": ("",), "by": "node", "key": "post/boxes/top"}
    closed = picture(offload, **chosen)
    assert [box.label for box in closed.boxes if box.id == closed.focus] == ["post"]
    revealed = picture(offload, reveal=True, **chosen)
    assert [box.key for box in revealed.boxes if box.id == revealed.focus] == ["post/boxes/top"]


def test_a_type_marks_its_members_and_a_scope_stays_closed(offload):
    by_type = picture(offload, by="type", key="Conv2D", reveal=True)
    assert [box.key for box in by_type.boxes if box.selected and not box.open] == ["net/conv"]
    by_scope = picture(offload, open=("",), by="scope", key="post/boxes", reveal=True)
    (focus,) = (box for box in by_scope.boxes if box.id == by_scope.focus)
    assert (focus.key, focus.open, focus.selected) == ("post/boxes", False, 2)


def test_a_folded_node_can_be_found_and_shown(offload):
    assert "pre/size" not in node_keys(picture(offload))
    assert "pre/size" in node_keys(picture(offload, detail="all", open=(">pre",)))
    assert picture(offload, search="CONST pre").matches == ["pre/size"]
    assert "pre/size" in node_keys(picture(offload, by="node", key="pre/size", reveal=True))


def test_edges_lead_through_folded_nodes_whose_time_is_told():
    lines = ("a = Exp()", "read = Identity(a)", "never = Cast(read)", "b = Exp(never)")
    calls = [ran("a", "Exp", 5000), ran("read", "Identity", 7), ran("b", "Exp", 5000)]
    trace = trace_of(calls, graph(*lines))
    shown = picture(trace)
    assert list(links_of(shown)) == [("a", "b")]
    assert (shown.boxes[0].folded, shown.boxes[0].folded_ns) == (1, 7)
    assert list(links_of(picture(trace, detail="timed"))) == [("a", "read"), ("read", "b")]


def test_a_long_flat_chain_is_cut_into_parts(tmp_path):
    trace = load_paths([str(write_chain(tmp_path, [f"n{index}" for index in range(5000)]))])
    whole, *parts = picture(trace, open=("",)).boxes
    assert len(parts) == 8
    assert sum(part.total_ns for part in parts) == whole.total_ns
    shown = picture(trace, by="node", key="n4321", reveal=True)
    assert ("n4321", "n4322") in links_of(shown)
    assert len(shown.boxes) < 100


def test_a_report_without_call_counts_keeps_its_times():
    report = Recording("report", "sketch")
    report.reported.append(ReportedTime(report.operators[Operator("conv")], calls=0, host_ns=70))
    assert [box.total_ns for box in picture(link([report])).boxes] == [70, 70]
