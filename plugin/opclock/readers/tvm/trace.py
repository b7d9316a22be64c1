"""The trace of TVM's debug executor. Its timestamps only add up mean times, so it is a report."""

import re

from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.operators import Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import Args, Layout
from opclock.readers.tvm import graph as tvm_graph

FORMAT = "tvm-debug-trace"
FUNCTION = r"tvmgen_|fused?_"

_GRAPH_DUMP = "_tvmdbg_graph_dump.json"
_LAYOUT = Layout(Args, pairs_in_file_order=True)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True, digest_of="tvm-debug-table")
    table, _ = read_table(source, recording.diagnostics, _LAYOUT)
    graphs = _graph_beside(source, options)
    types = {
        node.name: node.type for dump in graphs for graph in dump.graphs for node in graph.nodes
    }
    for index, duration in zip(table.type_index.tolist(), table.duration.tolist(), strict=True):
        name = table.types[index].name
        # Inputs and weights are listed too, with no time.
        if duration > 0 or (duration == 0 and re.match(FUNCTION, name)):
            operator = Operator(name, types.get(name, name), scope="")
            recording.reported.append(
                ReportedTime(recording.operators[operator], total_ns=duration)
            )
    recording.diagnostics.add(
        "negative_duration",
        f"{source.path}: nodes that end before they start were left out. Record again.",
        int((table.duration < 0).sum()),
    )
    return [recording, *graphs]


def _graph_beside(source: Source, options: ReadOptions) -> list[Recording]:
    """Read the graph dump beside the trace: only it says which function each node runs."""
    dump = next(
        (sibling for sibling in source.siblings() if sibling.name.startswith(_GRAPH_DUMP)), None
    )
    try:
        return tvm_graph.READERS[0].read(dump, options) if dump else []
    except (InputError, LookupError, ValueError):
        return []
