"""A Chrome trace from any other tool."""

from opclock.io.source import ReadOptions, Source
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.chrome.decoding import Args, Layout, read_table
from opclock.readers.chrome.table import ASYNC_BEGIN, UNNAMED, Sort
from opclock.readers.common.labels import Label

FORMAT = "chrome-trace"

_LAYOUT = Layout(Args)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    table, _ = read_table(source, recording.diagnostics, _LAYOUT)
    threads = table.thread_names(it.track for it in table.sorts)
    # Asynchronous spans mostly wrap work that threads record too, unless they are all there is.
    has_threads = any(it.phase != ASYNC_BEGIN for it in table.sorts)

    def label(sort: Sort) -> Label:
        name = sort.name or UNNAMED
        if sort.phase == ASYNC_BEGIN and has_threads:
            return Label(Kind.CONTAINER, name, detail=sort.category)
        operator = Operator(name, name, scope="", phase="other", in_graph=False)
        return Label(Kind.OPERATOR, name, operator, detail=sort.category)

    def lane(sort: Sort) -> Lane:
        if sort.phase == ASYNC_BEGIN:
            return Lane(f"{threads[sort.track]}, asynchronous", nests=False)
        return Lane(threads[sort.track])

    table.add_to(recording, table.columns(recording, label, lane))
    recording.diagnostics.add(
        "unknown_producer",
        f"{source.path} is a Chrome trace from a tool that opclock does not know, so each span "
        "counts as a host operator. Do not rely on the split between host and device.",
    )
    return [recording]
