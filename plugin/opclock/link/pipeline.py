"""The order of linking."""

from opclock.link.attribution import attribute_work
from opclock.link.blocking import link_host_waits
from opclock.link.clocks import align_clocks
from opclock.link.combine import combine, without_duplicates
from opclock.link.communication import mark_communication
from opclock.link.executions import place_executions
from opclock.link.fusions import scope_fused_nodes
from opclock.link.graph import merge_graphs
from opclock.link.layers import describe_operators
from opclock.link.lost_work import report_lost_work
from opclock.link.nesting import sort_and_nest
from opclock.link.repetition import infer_steps
from opclock.link.scopes import scope_by_nesting
from opclock.link.steps import assign_steps, find_device_steps, find_steps, find_windows
from opclock.link.work import assign_kinds
from opclock.model.recording import Recording
from opclock.model.trace import Trace


def link(recordings: list[Recording]) -> Trace:
    """Make one trace of a run's recordings, which are used up."""
    recordings = without_duplicates(recordings)
    graphs = [graph for recording in recordings for graph in recording.graphs]
    trace, parts = combine(recordings)
    align_clocks(trace, parts)
    find_steps(trace, parts)
    place_executions(trace, parts, graphs)
    find_device_steps(trace, parts)
    find_windows(trace, parts)
    sort_and_nest(trace)
    scope_by_nesting(trace)
    trace.events.forget("sequence")
    attribute_work(trace)
    link_host_waits(trace)
    report_lost_work(trace)
    infer_steps(trace)
    assign_steps(trace)
    scope_fused_nodes(trace, graphs)
    describe_operators(trace)
    merge_graphs(trace, graphs)
    mark_communication(trace)
    assign_kinds(trace)
    return trace
