"""A Chrome trace from any other tool."""

from opclock.io.source import ReadOptions, Source
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import Args, Layout
from opclock.readers.chrome.table import ASYNC_BEGIN, UNNAMED, EventType
from opclock.readers.common.labels import Label

FORMAT = "chrome-trace"

_LAYOUT = Layout(Args)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    table, _ = read_table(source, recording.diagnostics, _LAYOUT)
    threads = table.thread_names(event_type.track for event_type in table.types)
    # Asynchronous spans mostly wrap work that threads record too, unless they are all there is.
    has_threads = any(event_type.phase != ASYNC_BEGIN for event_type in table.types)

    def label(event_type: EventType) -> Label:
        name = event_type.name or UNNAMED
        if event_type.phase == ASYNC_BEGIN and has_threads:
            return Label(Kind.CONTAINER, name, detail=event_type.category)
        operator = Operator(name, name, scope="", phase="other", in_graph=False)
        return Label(Kind.OPERATOR, name, operator, detail=event_type.category)

    def lane(event_type: EventType) -> Lane:
        if event_type.phase == ASYNC_BEGIN:
            return Lane(f"{threads[event_type.track]}, asynchronous", nests=False)
        return Lane(threads[event_type.track])

    table.add_to(recording, table.columns(recording, label, lane))
    recording.diagnostics.add(
        "unknown_producer",
        f"{source.path} is a Chrome trace from a tool that opclock does not know, so each span "
        "counts as a host operator. Do not rely on the split between host and device.",
    )
    return [recording]
